"""Classic DEVS."""

import pytest
from models import run_model

import imminent as im


class Buzzer(im.Atomic):
    """Sends once at time 1, unless input arrives first."""

    inputs = {"heard": float}
    outputs = {"said": float}
    elapsed, has_finished = None, False

    def time_advance(self):
        return im.INFINITY if self.has_finished else 1

    def output(self, y):
        y.said.send(1)

    def internal(self):
        self.has_finished = True

    def external(self, elapsed, x):
        self.elapsed, self.has_finished = elapsed, True

    def results(self, end, out):
        out.report("elapsed", self.elapsed)


class Pair(im.Coupled):
    def __init__(self, **options):
        super().__init__(**options)
        first, second = self.add("first", Buzzer()), self.add("second", Buzzer())
        self.connect(first.said, second.heard)
        self.connect(second.said, first.heard)


class ReversedPair(Pair):
    def select(self, names):
        return names[-1]


@pytest.mark.parametrize(
    ("build", "receiver"), [(Pair, "second"), (ReversedPair, "first"), (lambda: Pair(select=max), "first")]
)
def test_the_selected_component_preempts_an_imminent_receiver(build, receiver):
    results = run_model(build(), 2, classic=True).results()
    assert {key: it for key, it in results.items() if it is not None} == {f"{receiver}.elapsed": 1}


def test_the_tools_take_a_classic_scenario():
    scenario = im.Scenario(ReversedPair(), classic=True)
    assert im.check(scenario).passed
    assert list(im.sweep(scenario, replications=2).replications["first.elapsed"]) == [1, 1]


def test_an_invalid_select_is_an_exception():
    with pytest.raises(im.BuildError, match="classic=True"):
        im.Simulation(ReversedPair())
    with pytest.raises(TypeError, match="must be a function"):
        Pair(select="first")
    with pytest.raises(ValueError, match=r'one of \["first", "second"\], not 0'):
        run_model(Pair(select=lambda _: 0), 2, classic=True)
    with pytest.raises(ZeroDivisionError):
        run_model(Pair(select=lambda _: 1 / 0), 2, classic=True)


def test_the_commands_run_a_classic_scenario_on_one_thread(run_python):
    code = """
        import imminent as im
        from test_classic import ReversedPair

        im.main(lambda: im.Scenario(ReversedPair(), classic=True, until=2))
    """
    trace = run_python("run", "--trace", "-", code=code).stdout
    assert "first external" in trace
    assert "ties: none" in run_python("check", "--ties", code=code).stdout
    assert "Classic DEVS" in run_python("run", "--parts", "2", code=code, exit_code=2).stderr
