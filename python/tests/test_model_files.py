"""Model files, with and without Python classes, and the command line."""

import json

import pytest
from models import MM1_PATH, Sink, build_shop, run_model

import imminent as im

SHOP = """
until = 1000
warm_up = 10
parameters = { scale = 1 }

[components]
arrivals = { type = "job_generator", interval = "exponential(3)" }
cpu = { type = "parts.py:Processor", service = "2.5 * scale" }
stats = { type = "transducer" }

[couplings]
"arrivals.output" = "cpu.job"
"cpu.done" = "stats.solved"
"""

PARTS = """
import imminent as im
from models import Clock, Processor, Sink, Source

class Configured(Clock):
    def __init__(self, period: float, label: str, is_on=False, **others):
        super().__init__(period)
        self.arguments = [period, label, is_on, others]

class Broken(Clock):
    def __init__(self):
        raise LookupError("no such machine")
"""


@pytest.fixture
def write_model(tmp_path):
    def write(text):
        (tmp_path / "parts.py").write_text(PARTS)
        (tmp_path / "model.toml").write_text(text)
        return tmp_path / "model.toml"

    return write


def test_a_file_gives_the_results_of_the_command_line(run_python):
    summary = json.loads(
        run_python("-m", "imminent", "run", MM1_PATH, "--until=2000", "--seed=7", "--json").stdout
    )
    assert run_model(im.load(MM1_PATH), 2000, seed=7).results() == summary["results"]


def test_a_class_in_a_file_equals_the_model_in_python(write_model):
    model = im.load(write_model(SHOP), parameters={"scale": 0.5})
    assert (model.until, model.warm_up, model.parameters) == (1000, 10, {"scale": "0.5"})
    expected = run_model(build_shop(service=1.25), 1000, warm_up=10).results()
    assert run_model(model).results() == run_model(model).results() == expected


def test_arguments_follow_the_annotations(write_model):
    path = write_model("""
        parameters = { mean = 4 }
        [components.unit]
        type = "parts.py:Configured"
        count = 2
        period = "i + 1"
        label = "mean"
        is_on = true
        sizes = [1, "mean / 8", { name = "fast" }]
        service = "exponential(mean)"
    """)
    arguments = im.Simulation(im.load(path)).state("unit[1]").arguments
    assert repr(arguments) == repr(
        [2.0, "mean", True, {"sizes": [1, 0.5, {"name": "fast"}], "service": "exponential(4)"}]
    )


def test_ports_of_an_instance_can_be_coupled(write_model):
    path = write_model("""
        components.source = { type = "parts.py:Source", messages = ["a", "b"] }
        components.sink = { type = "parts.py:Sink" }
        couplings."source.output" = "sink.input"
    """)
    assert run_model(im.load(path)).state("sink").received == [(1, "a"), (2, "b")]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "service =",
            "servise =",
            r"model\.toml:8: `Processor` has no parameter `servise`; did you mean `service`",
        ),
        ("* scale", "* scael", r"model\.toml:8: .*did you mean `scale`"),
        (":Processor", ":Procesor", "defines no class or function `Procesor`"),
        ("parts.py", "part.py", r"cannot read `.*part\.py`"),
        ('"cpu.job"', '"cpu.jobs"', "`cpu` has no input `jobs`; did you mean `job`"),
        ('"transducer"', '"parts.py:Processor", service = 1', "no input `solved`"),
    ],
)
def test_errors_name_their_cause(write_model, old, new, message):
    with pytest.raises(im.BuildError, match=message):
        im.load(write_model(SHOP.replace(old, new)))


def test_the_exception_of_a_constructor_keeps_its_type(write_model):
    with pytest.raises(LookupError, match="no such machine") as caught:
        im.load(write_model('components.unit = { type = "parts.py:Broken" }'))
    assert caught.value.__notes__[0].endswith("model.toml:1")


def test_a_file_is_a_component_and_takes_input_tables(write_model, tmp_path):
    path = write_model("""
        inputs = ["x"]
        outputs = ["y"]
        components.wait = { type = "delay", delay = 2 }
        couplings = { x = "wait.input", "wait.output" = "y" }
    """)
    top, sink = im.Coupled(inputs={"x": float}), Sink()
    line = top.add("line", im.load(path))
    top.connect(top.ports.x, line.x)
    top.connect(line.y, top.add("sink", sink).input)
    (tmp_path / "x.csv").write_text("time,value\n1,5\n")
    run_model(im.Scenario(top, inputs={"x": tmp_path / "x.csv"}))
    assert sink.received == [(3, 5)]


def test_the_commands_accept_python_classes(write_model, run_python, tmp_path):
    path = write_model(SHOP)
    command = ("-m", "imminent")
    expected = run_model(im.load(path)).results()
    for options in ([], ["--parts=2"]):
        assert json.loads(run_python(*command, "run", path, "--json", *options).stdout)["results"] == expected
    table = run_python(
        *command, "sweep", path, "--vary=scale=0.5,1", "--replications=3", "--threads=2"
    ).stdout
    assert table.rstrip() == repr(im.sweep(path, vary={"scale": [0.5, 1]}, replications=3))
    assert run_python(*command, "check", path).stdout.splitlines()[-1].startswith("passed")
    assert "Processor" in run_python(*command, "diagram", path, "-o", "-").stdout
    process = run_python(*command, "run", path, "--real-time", "--place=a=cpu", "--place=b=*", exit_code=2)
    assert "cannot run on nodes" in process.stderr
    assert (
        "named in the model file"
        in run_python(*command, "run", path, "--outputs=parts.py", exit_code=2).stderr
    )
    assert (tmp_path / "parts.py").read_text() == PARTS


def test_a_new_project_runs_the_commands_of_its_readme(run_python, tmp_path):
    run_python("-m", "imminent", "new", "--python", ".")
    commands = [
        it[2:].split("#")[0].split()
        for it in (tmp_path / "README.md").read_text().splitlines()
        if it[:2] == "$ "
    ]
    outputs = [
        run_python(*(command[1:] if command[0] == "python" else ["-m", *command])).stdout
        for command in commands
        if "view" not in command
    ]
    assert ["stats.turnaround" in output for output in outputs] == [True, True, True, False]
    assert "2 passed" in outputs[-1]
    assert (
        "has no parameter `servise`" in run_python("model.py", "run", "--set=servise=1", exit_code=2).stderr
    )
    assert "Usage" in run_python("model.py", "walk", exit_code=2).stderr


def test_a_script_shows_the_traceback_of_its_model(run_python):
    code = """
        import imminent as im
        from models import Clock

        class Divider(Clock):
            def internal(self):
                self.count = 1 / self.count

        im.main(Divider)
    """
    errors = run_python("run", code=code, exit_code=1).stderr
    assert "`model` failed in `internal` at time 1: ZeroDivisionError" in errors
    assert "self.count = 1 / self.count" in errors
    assert "to repeat it: python script.py run" in run_python("sweep", code=code, exit_code=1).stderr
