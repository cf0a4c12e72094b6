"""Dynamic structure, the clock and initial elapsed time."""

import copy
import gc
import json
import pickle
import weakref

import pytest
from models import run_model

import imminent as im
from imminent.process import CoupledEnvironment, Resource


class Ticker(im.Atomic):
    outputs = {"output": float}

    def initialize(self, setup):
        self.clock, self.start, self.random = setup.clock(), setup.now, setup.random()

    def time_advance(self):
        return 1

    def output(self, y):
        y.output.send(self.start)

    def internal(self):
        self.latest = (self.clock.now, self.random.random())

    def results(self, end, out):
        out.report("start", self.start)


class Script(im.Atomic):
    """Calls one function at each of the times 1, 2, and so on."""

    inputs = {"input": float}
    outputs = {"text": str}

    def __init__(self, *actions):
        self.actions, self.received, self.wait, self.is_due = list(actions), [], 1.0, False

    def time_advance(self):
        return self.wait if self.actions else im.INFINITY

    def internal(self):
        self.wait, self.is_due = 1.0, True

    def external(self, elapsed, x):
        self.wait -= elapsed
        self.received += [(x.now, it) for it in x.input]

    def change_structure(self, structure):
        if self.is_due:
            self.is_due = False
            self.actions.pop(0)(self, structure)


def build_script(*actions):
    model = im.Coupled(outputs={"output": float}, dynamic=True)
    model.add("script", Script(*actions))
    return model


def list_paths(simulation):
    return [it.path for it in simulation.components()]


def add_ticker(script, structure):
    script.ticker = structure.add("ticker", Ticker())
    structure.connect(script.ticker.output, structure.own.input, delay=0.5)


def remove_ticker(script, structure):
    assert script.ticker in structure
    structure.remove(script.ticker)
    assert script.ticker not in structure


def add_line(script, structure):
    line = im.Coupled(outputs={"output": im.Job})
    source = line.add("source", im.blocks.JobGenerator(interval="exponential(0.5)"))
    tickers = line.add_many("ticker", 2, lambda _: Ticker())
    line.connect(tickers[1].output, line.add("tally", im.blocks.Tally()).input, delay=0.25)
    line.connect(source.output, line.ports.output)
    script.jobs = structure.add("line", line).output
    # Only the couplings say that these carry jobs.
    first, second = (structure.add("delay", im.blocks.Delay(delay=1.5)) for _ in range(2))
    structure.connect(first.output, second.input)
    structure.connect(script.jobs, first.input)
    structure.connect(second.output, structure.add("stats", im.blocks.Transducer()).solved)
    script.first = first


def disconnect_line(script, structure):
    structure.disconnect(script.jobs, script.first.input)


def wait(script, structure):
    pass


def test_a_component_starts_when_it_is_added_and_its_messages_outlive_it():
    simulation = run_model(build_script(add_ticker, wait, remove_ticker, add_ticker), 6)
    assert simulation.state("script").received == [(2.5, 1), (3.5, 1), (5.5, 4)]
    assert list_paths(simulation) == ["script", "ticker[1]"]
    assert repr(simulation.state("script").ticker).startswith("<Handle ticker[1] ")
    assert simulation.state("ticker[1]").latest[0] == 6
    results = simulation.results()
    assert [results[f"ticker[*].{it}"] for it in ("count", "start.min", "start.max")] == [2, 1, 4]


def test_blocks_and_coupled_models_can_be_added():
    results = run_model(build_script(add_line), 100).results()
    assert results["stats[*].turnaround.mean"] == 3
    assert results["line[*].tally.count.sum"] == 98


def test_a_nested_requester_removes_the_child_that_contains_it():
    def leave(script, structure):
        with pytest.raises(im.BuildError, match="no direct child"):
            _ = structure.own
        structure.remove_self()
        structure.remove_self()

    model, group = im.Coupled(dynamic=True), im.Coupled()
    group.add("script", Script(leave))
    group.add("ticker", Ticker())
    model.add("group", group)
    assert list_paths(run_model(model, 2)) == []


def test_a_handle_from_building_stays_valid_in_a_copy():
    model = im.Coupled(dynamic=True)
    ticker = model.add("ticker", Ticker())
    model.add("script", Script(lambda _, structure: structure.remove(ticker)))
    assert list_paths(run_model(copy.deepcopy(model), 2)) == ["script"]


@pytest.mark.parametrize("time", [1.5, 2, 3.25, 5])
def test_a_restored_run_continues_bit_for_bit(time):
    def build():
        return build_script(add_line, add_ticker, wait, remove_ticker, add_ticker, disconnect_line)

    expected = run_model(build(), 20)
    actual = run_model(build(), 20, restore=run_model(build(), time, checkpoints=True).save())
    assert actual.results() == expected.results()
    assert [(it.path, it.description) for it in actual.components()] == [
        (it.path, it.description) for it in expected.components()
    ]


def test_a_handle_equals_its_pickle():
    model = im.Coupled()
    first, second = (model.add(name, Ticker()) for name in "ab")
    assert {first: 1, second: 2}[pickle.loads(pickle.dumps(second))] == 2
    assert first != im.Coupled().add("a", Ticker())


def connect_twice(script, structure):
    add_ticker(script, structure)
    structure.connect(script.ticker.output, structure.own.input, delay=0.5)


def add_with_select(script, structure):
    structure.add("group", im.Coupled(select=min))


@pytest.mark.parametrize(
    ("action", "error", "message"),
    [
        (lambda it, s: s.remove(it.ticker), im.BuildError, r"`ticker\[0\]` has been removed"),
        (lambda it, s: s.connect(it.ticker.output, s.own.input), im.BuildError, "has been removed"),
        (lambda _, s: s.remove(im.Coupled().add("a", Ticker())), im.BuildError, "another coupled model"),
        (lambda _, s: s.remove(s.ports), im.BuildError, "cannot be removed from within"),
        (lambda _, s: s.connect(s.own.text, s.ports.output), TypeError, "sends str, but .* takes float"),
        (lambda _, s: s.connect(s.own.input, s.ports.output), im.BuildError, "is an input"),
        (lambda _, s: s.add("a.b", Ticker()), im.BuildError, "cannot be a component's name"),
        (lambda _, s: s.add("a", Ticker), TypeError, "not the class"),
        (lambda it, s: s.add("a", it), im.BuildError, "already a component"),
        (
            lambda _, s: s.disconnect(s.add("a", Ticker()).output, s.own.input),
            im.SimulationError,
            "not coupled",
        ),
        (connect_twice, im.SimulationError, "more than once"),
        (add_with_select, im.SimulationError, "only Classic DEVS"),
        (lambda _, s: (s.add("a", Ticker()), 1 / 0), ZeroDivisionError, "division"),
    ],
)
def test_an_invalid_change_is_an_exception_and_the_states_stay_readable(action, error, message):
    simulation = im.Simulation(build_script(add_ticker, remove_ticker, action))
    with pytest.raises(error, match=message):
        simulation.run(5)
    assert simulation.now == 3
    assert simulation.component("script").description.startswith("Script(")
    assert "script" in list_paths(simulation)


def test_a_structure_expires_after_its_call():
    kept = []
    simulation = run_model(build_script(lambda _, structure: kept.append(structure)), 2)
    (structure,) = kept
    own = structure.own
    calls = [
        lambda: structure.add("a", Ticker()),
        lambda: structure.remove(own),
        structure.remove_self,
        lambda: own in structure,
        lambda: structure.connect(im.Coupled().add("a", Ticker()).output, own.input),
    ]
    for call in calls:
        with pytest.raises(RuntimeError, match="only while `change_structure` runs"):
            call()
    assert list_paths(simulation) == ["script"]


def test_a_requester_outside_a_dynamic_model_is_rejected():
    with pytest.raises(im.BuildError, match=r"dynamic=True"):
        im.Simulation(Script())


def test_a_removed_model_is_freed():
    simulation = run_model(build_script(add_ticker, remove_ticker), 1)
    reference = weakref.ref(simulation.state("ticker[0]"))
    simulation.run(3)
    gc.collect()
    assert reference() is None


def test_the_commands_follow_the_structure(run_python, tmp_path):
    code = """
        import imminent as im
        from test_dynamic_structure import add_line, add_ticker, build_script, remove_ticker

        def build():
            return im.Scenario(build_script(add_line, add_ticker, remove_ticker), until=20)

        if __name__ == "__main__":
            im.main(build)
    """

    def run(arguments, exit_code=0):
        return run_python(*arguments.split(), code=code, exit_code=exit_code)

    expected = json.loads(run("run --json --trace full.txt").stdout)["results"]
    assert all(it in (tmp_path / "full.txt").read_text() for it in ("ticker[0] added", "ticker[0] removed"))
    run("run --until 2.5 --save half")
    assert json.loads(run("run --json --restore half").stdout)["results"] == expected
    assert json.loads(run("run --json --parts 2").stdout)["results"] == expected
    assert "passed" in run("check").stdout
    assert "stats[*].solved.sum" in run("sweep --replications 2").stdout
    assert "dynamic structure" in run("run --trace run.vcd", exit_code=2).stderr
    assert not list(tmp_path.glob("run.vcd*"))


class Started(Ticker):
    def __init__(self, elapsed):
        self.elapsed = elapsed

    def initialize(self, setup):
        super().initialize(setup)
        setup.set_elapsed(self.elapsed)
        self.setup = setup


def test_initial_elapsed_time_shortens_the_first_time_advance():
    simulation = run_model(Started(0.75), 2)
    assert simulation.state("model").latest[0] == 1.25
    with pytest.raises(RuntimeError, match="only while `initialize` runs"):
        simulation.state("model").setup.set_elapsed(0)
    with pytest.raises(im.SimulationError, match="exceeds its time advance"):
        im.Simulation(Started(2))


@pytest.mark.parametrize("starts_at_now", [False, True])
def test_an_added_environment_runs_on_the_clock_of_the_model(starts_at_now):
    def add_environment(script, structure):
        def work():
            with desk.request() as request:
                yield request
                yield first_timeout
            env.send("output", env.now)

        env = CoupledEnvironment(structure.now if starts_at_now else 0, outputs={"output": float})
        desk, first_timeout = Resource(env), env.timeout(3)
        env.monitor("desk", desk)
        env.process(work())
        structure.connect(structure.add("env", env).output, structure.own.input)

    simulation = run_model(build_script(wait, add_environment), 8)
    assert simulation.state("script").received == [(5, 5)]
    assert simulation.results()["env[*].desk.utilization.mean"] == 0.5
