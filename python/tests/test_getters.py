"""A `time_advance` that only returns an attribute needs no frame, and must give what a call would."""

import builtins
import cProfile
import itertools
import pstats
import sys
import traceback
import types

import pytest

import imminent as im
from imminent._getters import find_attribute_path

EXPRESSIONS = ["self.sigma", "self.state.sigma", "PERIOD", "settings.period", "2", "2.5", "1000"]


def create_model(expression, change):
    """Return a model that records the time of each transition, and the result of `time_advance` after it."""
    scope = {"PERIOD": 1.0, "settings": types.ModuleType("settings")}
    scope["settings"].period = 1.0
    exec(f"def time_advance(self):\n    'A docstring.'\n    return {expression}", scope)

    class Base(im.Atomic):
        time_advance = scope["time_advance"]

        def __init__(self):
            self.sigma, self.state, self.times, self.advances = 1.0, types.SimpleNamespace(sigma=1.0), [], []

        def output(self, y):
            self.times.append(y.now)

        def internal(self):
            if len(self.times) == 10:
                change(self, scope)
            self.advances.append(self.time_advance())

    return type("Model", (Base,), {})()


def assign_values(model, scope):
    model.sigma = model.state.sigma = scope["PERIOD"] = scope["settings"].period = 3


def assign_in_dictionary(model, scope):
    vars(model)["sigma"] = 3.0


def replace_dictionary(model, scope):
    model.__dict__ = {**vars(model), "sigma": 3.0}


def assign_after_many_attributes(model, scope):
    for index in range(50):
        setattr(model, f"attribute{index}", index)
    model.sigma = 3.0


def expose_class_attribute(model, scope):
    del model.sigma
    type(model).sigma = 3.0


def add_property(model, scope):
    type(model).__base__.sigma = property(lambda self: 3.0)


def replace_class(model, scope):
    model.__class__ = type("Other", (type(model).__base__,), {"sigma": property(lambda self: 3.0)})


def hide_method(model, scope):
    model.time_advance = lambda: 3.0


def replace_code(model, scope):
    scope["time_advance"].__code__ = (lambda self: 3.0).__code__


def expose_builtin(model, scope):
    del scope["PERIOD"]
    builtins.PERIOD = 3.0


def add_module_hook(model, scope):
    del scope["settings"].period
    scope["settings"].__getattr__ = lambda name: 3.0


@pytest.mark.parametrize("expression", EXPRESSIONS)
@pytest.mark.parametrize(
    "change",
    [
        assign_values,
        assign_in_dictionary,
        replace_dictionary,
        assign_after_many_attributes,
        expose_class_attribute,
        add_property,
        replace_class,
        hide_method,
        replace_code,
        expose_builtin,
        add_module_hook,
    ],
)
def test_the_time_advance_is_that_of_a_call(expression, change, monkeypatch):
    monkeypatch.setattr(builtins, "PERIOD", None, raising=False)
    model = create_model(expression, change)
    first_advance = model.time_advance()
    assert find_attribute_path(model.time_advance.__code__)
    im.Simulation(model).run(20 * first_advance)
    assert len(model.times) > 10
    assert model.times == list(itertools.accumulate([first_advance, *model.advances[:-1]]))


@pytest.mark.parametrize(
    "function",
    [
        lambda self: self.sigma + 1,
        lambda self: self.get_sigma(),
        lambda self: self.sigma if self.is_busy else im.INFINITY,
        lambda self: self.__dict__,
        lambda self, default=1: default,
        lambda self, *, default=1: default,
        lambda *arguments: arguments,
        lambda self: (yield),
        (lambda captured: lambda self: captured)(1),
    ],
)
def test_other_methods_are_called(function):
    assert find_attribute_path(function.__code__) is None


class Countdown(im.Atomic):
    def __init__(self):
        self.sigma, self.count = 1.0, 0

    def time_advance(self):
        return self.sigma

    def internal(self):
        self.count += 1
        if self.count == 20:
            del self.sigma


def test_a_missing_attribute_has_the_method_in_its_traceback():
    with pytest.raises(AttributeError, match="sigma") as caught:
        im.Simulation(Countdown()).run(30)
    assert traceback.extract_tb(caught.tb)[-1].name == "time_advance"


def test_a_profiler_sees_each_call():
    simulation = im.Simulation(Countdown())
    simulation.run(5.5)
    with cProfile.Profile() as profile:
        simulation.run(15.5)
    assert pstats.Stats(profile).get_stats_profile().func_profiles["time_advance"].ncalls == "10"


@pytest.mark.skipif(bool(sys.gettrace()), reason="the test would replace the trace function of another tool")
def test_a_debugger_sees_each_call():
    simulation, names = im.Simulation(Countdown()), []
    simulation.run(5.5)
    sys.settrace(lambda frame, *_: names.append(frame.f_code.co_name))
    try:
        simulation.run(15.5)
    finally:
        sys.settrace(None)
    assert names.count("time_advance") == 10
