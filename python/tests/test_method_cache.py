"""The extension caches the functions of a model's methods, and must still call what a lookup would find."""

import functools

import pytest

import imminent as im
from imminent.pypdevs.DEVS import AtomicDEVS
from imminent.pypdevs.simulator import Simulator


def set_on_instance(model, name, function):
    setattr(model, name, functools.partial(function, model))


def set_in_dictionary(model, name, function):
    # The name is not interned.
    vars(model)["".join(name)] = functools.partial(function, model)


def set_on_sibling_and_instance(model, name, function):
    set_on_instance(type(model)(), name, function)
    yield
    set_on_instance(model, name, function)


def set_after_many_attributes(model, name, function):
    for index in range(50):
        setattr(model, f"attribute{index}", index)
    yield
    set_on_instance(model, name, function)


def replace_dictionary(model, name, function):
    model.__dict__ = {**vars(model), name: functools.partial(function, model)}


def set_on_class(model, name, function):
    setattr(type(model), name, function)


def set_on_base_class(model, name, function):
    setattr(type(model).__base__, name, function)


def set_descriptor(model, name, function):
    setattr(type(model), name, staticmethod(functools.partial(function, model)))


def replace_class(model, name, function):
    model.__class__ = type("Other", (type(model).__base__,), {name: function})


def replace_code(model, name, function):
    getattr(type(model), name).__code__ = function.__code__


def add_lookup_hook(model, name, function):
    def get_attribute(self, key):
        return functools.partial(function, self) if key == name else object.__getattribute__(self, key)

    type(model).__getattribute__ = get_attribute


@pytest.mark.parametrize("base", [im.Atomic, AtomicDEVS])
@pytest.mark.parametrize(
    "replace",
    [
        set_on_instance,
        set_in_dictionary,
        set_on_sibling_and_instance,
        set_after_many_attributes,
        replace_dictionary,
        set_on_class,
        set_on_base_class,
        set_descriptor,
        replace_class,
        replace_code,
        add_lookup_hook,
    ],
)
def test_a_method_that_is_replaced_during_a_run_takes_effect_at_once(base, replace):
    name, transition = ("time_advance", "internal") if base is im.Atomic else ("timeAdvance", "intTransition")
    advances = []

    def advance_slowly(self):
        self.advances.append(10)
        return 10

    def advance(self):
        self.advances.append(1)
        return 1

    def change(self):
        # A generator makes its first change five transitions before its second.
        if len(advances) == 5 and (steps := replace(self, name, advance_slowly)):
            next(steps)
            self.steps = steps
        elif len(advances) == 10 and self.steps:
            next(self.steps, None)

    methods = {name: advance, transition: change, "advances": advances, "steps": None}
    model = type("Model", (type("Base", (base,), methods),), {})()
    if base is im.Atomic:
        im.Simulation(model).run(40)
    else:
        simulator = Simulator(model)
        simulator.setTerminationTime(40)
        simulator.simulate()
    assert advances == [1] * (10 if model.steps else 5) + [10] * 4
