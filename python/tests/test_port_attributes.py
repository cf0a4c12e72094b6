"""`x` and `y` behave alike whether or not the interpreter reads their ports from slots."""

import traceback

import pytest
from models import Clock, Sink, Source, build_chain, run_model

import imminent as im

# Only the first and the last of these fit the slots of both `x` and `y`.
PORTS = {
    "few": {"a": float, "b": object},
    "many": {**{f"unused{index}": float for index in range(7)}, "a": float, "b": object},
    "array": {"array": im.PortArray(float, 2), "a": float, "b": object},
    "private": {"__len__": float, "a": float, "b": object},
    "shadowing": {"stop_run": float, "a": float, "b": object},
}


class Sender(Clock):
    """Sends the pairs of a port's name and a message that `steps` has for each step."""

    def __init__(self, ports, steps):
        super().__init__()
        self.outputs, self.steps = ports, steps

    def output(self, y):
        for name, message in self.steps[self.count]:
            getattr(y, name).send(message)


def run_pair(ports, steps, receive):
    model, receiver = im.Coupled(), Sink()
    receiver.inputs, receiver.external = ports, lambda _, x: receive(x)
    source, target = model.add("sender", Sender(ports, steps)), model.add("receiver", receiver)
    model.connect(source.a, target.a)
    model.connect(source.b, target.b)
    run_model(model, len(steps))


STEPS = [
    [("a", 1.0)],
    [("a", 2.0)],
    [("b", [3])],
    [("a", 4.0), ("b", "5"), ("a", 6.0)],
    [("b", None), ("a", 7.0)],
    [("b", 8.0)],
    [("a", 9.0)],
]


def list_bags(step):
    return [[message for name, message in step if name == port] for port in "ab"]


@pytest.mark.parametrize("ports", PORTS.values(), ids=PORTS)
def test_each_port_holds_only_the_messages_of_this_transition(ports):
    received = []
    run_pair(ports, STEPS, lambda x: received.append((list(x), [list(x.a), list(x["b"])])))
    assert received == [(step, list_bags(step)) for step in STEPS]


@pytest.mark.parametrize("ports", PORTS.values(), ids=PORTS)
def test_an_input_that_is_kept_does_not_change(ports):
    received = []
    run_pair(ports, STEPS, received.append)
    assert [(x.now, list(x), [list(x.a), list(x.b)]) for x in received] == [
        (time, step, list_bags(step)) for time, step in enumerate(STEPS, 1)
    ]
    assert all(isinstance(x, im.Inputs) for x in received)


@pytest.mark.parametrize("ports", PORTS.values(), ids=PORTS)
def test_a_missing_port_is_named(ports):
    with pytest.raises(AttributeError, match="the model has no output `aa`") as output_error:
        run_pair(ports, [[("aa", 1.0)]], print)
    with pytest.raises(AttributeError, match="the model has no input `bb`") as input_error:
        run_pair(ports, STEPS, lambda x: x.bb)
    frames = [traceback.extract_tb(error.tb)[-1].name for error in (output_error, input_error)]
    assert frames == ["output", "<lambda>"]


def test_a_missing_attribute_of_another_object_keeps_its_message():
    with pytest.raises(AttributeError, match="'tuple' object has no attribute 'bb'"):
        run_pair(PORTS["few"], STEPS, lambda x: x.a.bb)


@pytest.mark.parametrize("ports", PORTS.values(), ids=PORTS)
def test_a_port_cannot_be_assigned(ports):
    with pytest.raises(AttributeError):
        run_pair(ports, STEPS, lambda x: setattr(x, "a", ()))
    sender = Sender(ports, [])
    sender.output = lambda y: setattr(y, "a", 1.0)
    with pytest.raises(AttributeError):
        run_model(sender, 1)


def test_models_with_the_same_ports_share_one_class_for_x():
    class Recorder(Sink):
        def external(self, elapsed, x):
            classes.add(type(x))

    classes = set()
    for _ in range(2):
        run_model(build_chain(Source([1]), Recorder()))
    assert len(classes) == 1


def test_any_number_of_distinct_port_names_works(run_python):
    code = """
import imminent as im

class Model(im.Atomic):
    def time_advance(self):
        return 1

    def output(self, y):
        getattr(y, *self.outputs).send(1.0)
        classes.append(type(y))

classes = []
for index in range(1000):
    model = Model()
    model.outputs = {f"port{index}": float}
    im.Simulation(model).run(1)
print(len(classes), len(set(classes)))
"""
    assert run_python(code=code).stdout.split() == ["1000", "257"]
