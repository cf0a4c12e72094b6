"""An FMU that the package exports, with FMPy and the `fmu` block as its importers."""

import os
import subprocess
import sys

import fmpy
import numpy
import pytest
from fmpy.validation import validate_fmu

import imminent as im

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the package exports FMUs only on Linux")

MODEL = """
until = 20
inputs = ["jobs"]
outputs = ["done", "sample"]
parameters = { service = 2, limit = inf }

[components]
desk = { type = "server", service = "service" }
clock = { type = "schedule", events = [[15, 1]] }
noise = { type = "function", formula = "uniform(0, 1)" }
late = { type = "schedule", events = [[17.5, 1]] }
limiter = { type = "function", formula = "input", when = "t > limit" }
end = { type = "stop" }

[couplings]
"jobs" = "desk.input"
"desk.output" = "done"
"clock.output" = "noise.input"
"noise.output" = "sample"
"late.output" = "limiter.input"
"limiter.output" = "end.input"
"""

JOBS = numpy.array([(0, 0), (1, 0), (1, 3), (20, 3)], dtype=[("time", float), ("jobs_count", numpy.int64)])


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    """Return a directory with `queue.toml`, `queue.fmu`, and its contents in `extracted`."""
    path = tmp_path_factory.mktemp("fmu")
    (path / "queue.toml").write_text(MODEL)
    command = [sys.executable, "-m", "imminent", "export-fmu", "queue.toml", "--results", "desk.wait"]
    search_path = os.pathsep.join(sys.path)
    subprocess.run(command, cwd=path, check=True, env={**os.environ, "PYTHONPATH": search_path})
    fmpy.extract(path / "queue.fmu", path / "extracted")
    return path


def simulate(directory, **options):
    return fmpy.simulate_fmu(str(directory / "extracted"), input=JOBS, output_interval=1, **options)


def find_completion_times(rows):
    return rows["time"][1:][numpy.diff(rows["done_count"]) > 0].tolist()


def test_fmpy_finds_no_problem(directory):
    assert validate_fmu(str(directory / "queue.fmu")) == []


def test_fmpy_runs_the_model_without_python(directory, monkeypatch):
    for name in list(os.environ):
        monkeypatch.delenv(name)
    rows = simulate(directory, start_values={"service": 3})
    assert find_completion_times(rows) == [4, 7, 10]
    assert rows[-1]["time"] == 20
    assert rows[-1]["desk.wait"] == 3


@pytest.mark.parametrize("use_event_mode", [False, True])
def test_a_step_returns_early_at_an_output(directory, use_event_mode):
    options = {"early_return_allowed": True, "use_event_mode": use_event_mode}
    rows = simulate(directory, start_values={"service": 1.25}, **options)
    assert find_completion_times(rows) == [2.25, 3.5, 4.75]


def test_the_model_can_end_the_simulation(directory):
    assert 17 <= simulate(directory, start_values={"limit": 10})[-1]["time"] <= 18


def test_a_seed_gives_the_same_numbers_as_in_the_model_file(directory):
    samples = [simulate(directory, start_values={"seed": seed})[-1]["sample"] for seed in (1, 7)]
    for seed, sample in zip((1, 7), samples, strict=True):
        command = [sys.executable, "-m", "imminent", "run", directory / "queue.toml", f"--seed={seed}"]
        rows = subprocess.run([*command, "--outputs=-"], check=True, capture_output=True, text=True).stdout
        assert float(rows.split(",")[-1]) == sample
    assert samples[0] != samples[1]


def test_an_invalid_parameter_is_logged(directory):
    messages = []
    with pytest.raises(Exception, match="fmi3ExitInitializationMode"):
        simulate(directory, start_values={"service": -1}, logger=lambda *fields: messages.append(fields[-1]))
    assert b"`service`" in messages[0]


def test_the_block_runs_the_fmu(directory):
    model = im.Coupled()
    source = model.add("source", im.blocks.Schedule(events=[[0.5, 2]]))
    queue = model.add("queue", im.blocks.Fmu(file=directory / "queue.fmu", step=1, parameters={"service": 3}))
    model.connect(source.output, queue.jobs_count)
    simulation = im.Simulation(model)
    for until, expected in [(3, 0), (4, 1), (7, 2)]:
        simulation.run(until=until)
        assert simulation.results()["queue.done_count"] == expected


def test_a_model_with_python_code_is_not_exported(run_python, tmp_path):
    (tmp_path / "idle.py").write_text("import imminent as im\nclass Idle(im.Atomic):\n    pass\n")
    (tmp_path / "model.toml").write_text('components.idle.type = "idle.py:Idle"')
    process = run_python("-m", "imminent", "export-fmu", "model.toml", exit_code=2)
    assert "an FMU contains no Python" in process.stderr
