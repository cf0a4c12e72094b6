"""The table of models and options in docs/command-line.md: each cell works, or is rejected before the run."""

import json

import pytest

SCRIPT = """
    import os, random, sys
    import imminent as im
    import imminent.process as simpy
    from imminent.pypdevs.DEVS import AtomicDEVS
    from models import Clock

    class Walker(AtomicDEVS):
        def timeAdvance(self):
            return random.random()

    def wait(env):
        while True:
            yield env.timeout(1)

    def build():
        kind = os.environ["KIND"]
        model = im.Coupled(dynamic=kind == "dynamic")
        jobs = model.add("jobs", im.blocks.JobGenerator(interval="exponential(1)"))
        model.connect(jobs.output, model.add("desk", im.blocks.Server(service=0.5)).input)
        env = simpy.Environment()
        env.process(wait(env))
        model.add("own", {"process": env, "pypdevs": Walker("own")}.get(kind, Clock(1)))
        return im.Scenario(model, until=20, classic=kind == "classic")

    for line in sys.argv[1:]:
        sys.argv[1:] = line.split()
        try:
            im.main(build)
        except SystemExit as exit:
            for stream in (sys.stdout, sys.stderr):
                print(f"exit {exit.code}", end="\\f", file=stream, flush=True)
"""

COMMANDS = {
    "plain": "run --json",
    "threads": "run --json --parts 2",
    "nodes": "run --json --place a=*",
    "save": "run --json --steps 5 --save run.checkpoint",
    "restore": "run --json --restore run.checkpoint",
    "visits": "run --json --visits visits.csv",
    "vcd": "run --json --trace trace.vcd",
    "sweep": "sweep --replications 2 --threads 1",
    "report": "report",
    "fmu": "export-fmu",
    # This is last, since its thread must end before the interpreter does.
    "live": "run --json --real-time 10000 --view --no-open",
}

REJECTED = {
    "atomic": {},
    "dynamic": {"vcd": "dynamic structure", "live": "dynamic structure"},
    "classic": {"threads": "Classic DEVS"},
    "process": {"save": "cannot be saved", "restore": "run.checkpoint"},
    "pypdevs": {},
}


@pytest.mark.parametrize("kind", REJECTED)
def test_each_option_works_or_is_rejected(kind, run_python, monkeypatch):
    monkeypatch.setenv("KIND", kind)
    process = run_python(*COMMANDS.values(), code=SCRIPT)
    reasons = {"nodes": "Python code", "fmu": "no Python", **REJECTED[kind]}
    summaries = []
    for name, stdout, stderr in zip(
        COMMANDS, process.stdout.split("\f"), process.stderr.split("\f"), strict=False
    ):
        assert stdout.endswith("exit 2" if name in reasons else "exit 0"), (name, stderr)
        assert reasons.get(name, "") in stderr
        if stdout.startswith("{") and name != "save":
            summary = json.loads(stdout.splitlines()[0])
            summaries.append((summary["transitions"], summary["results"]))
    assert len(summaries) >= 4
    assert summaries == summaries[:1] * len(summaries)


def test_the_command_in_a_sweep_repeats_a_run_that_uses_the_global_generator(run_python):
    code = """
        import random
        import imminent as im

        class Draw(im.Atomic):
            def __init__(self):
                self.first = random.random()

            def time_advance(self):
                return im.INFINITY

            def results(self, end, out):
                out.report("first", self.first)

        im.main(lambda: Draw())
    """
    row = run_python("sweep", "--replications", 2, "--csv", code=code).stdout.splitlines()[-1].split(",")
    summary = json.loads(run_python(*row[-1].split()[1:], "--json").stdout)
    assert summary["results"] == {"model.first": float(row[2])}
