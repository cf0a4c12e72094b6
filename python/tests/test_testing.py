"""The test bench and `check`."""

import random
from dataclasses import dataclass

import pytest
from models import MM1_PATH, Clock, Processor, Sink, Source, build_chain, build_shop

import imminent as im


@dataclass
class Order:
    size: int


def test_the_bench_steps_through_each_kind_of_transition():
    first, second, third = map(im.Job, range(3))
    bench = im.Bench(Processor(2)).expect_passive().expect_phase("passive")
    bench.input(1, "job", first).expect_no_output().input(0.1, "job", second).expect_time_advance(1.9)
    bench.input(1.9, "job", third).expect_output("done", [first]).expect_state(lambda it: len(it.queue), 2)
    assert bench.next_output().outputs("done") == [(5, second)]
    bench.wait(2).give("job", first).step().expect_output("done", [third]).expect_time(7)
    assert bench.run_until(100).outputs() == [(9, first)]


def test_a_failed_expectation_shows_the_trajectory():
    bench = im.Bench(Processor(2)).input(1, "job", im.Job())
    with pytest.raises(
        AssertionError, match=r"expected the time advance to be 3\.0, but it is 2\.0"
    ) as caught:
        bench.expect_time_advance(3)
    assert "model external: active until 3" in caught.value.__notes__[0]
    with pytest.raises(AssertionError, match="at time 3: expected a step, but nothing is scheduled"):
        bench.step().step()
    with pytest.raises(ValueError, match="no input `jobs`; did you mean `job`"):
        bench.give("jobs", im.Job())


def test_declared_inputs_serve_the_bench_and_the_check():
    class Inverter(Sink):
        def test_inputs(self):
            return [("two", "input", 2), ("zero", "input", 0)]

        def external(self, elapsed, x):
            self.received = [1 / it for it in x.input]

    im.Bench(Inverter(float)).test_input(1, "two").expect_state(lambda it: it.received, [0.5])
    (finding,) = im.check(Inverter(float)).findings
    assert "ZeroDivisionError" in finding.message
    assert "the test input was `zero`" in finding.message


def test_correct_models_pass():
    objects = build_chain(Source([Order(1), {"a", "b"}]), im.blocks.Delay(delay=1), Sink())
    for model in (build_shop, build_shop(), MM1_PATH, objects):
        im.check(model, until=200).assert_passed()


class ImmediateMutator(Sink):
    def external(self, elapsed, x):
        x.input[0].size += 1


class LateMutator(Sink):
    def time_advance(self):
        return 0.5 if self.received else im.INFINITY

    def internal(self):
        self.received.pop()[1].size += 1


class Recycler(Source):
    def internal(self):
        self.messages.popleft().size = 0


class Popper(Source):
    def output(self, y):
        y.output.send(self.messages.popleft())

    def internal(self):
        pass


class Gambler(Source):
    def time_advance(self):
        return random.random() if self.messages else im.INFINITY


@pytest.mark.parametrize(
    ("sender", "receiver", "kind", "text"),
    [
        (
            Source,
            ImmediateMutator,
            "shared_mutation",
            "`first` changes a message that it received on `input` at time 1",
        ),
        (Source, LateMutator, "shared_mutation", "`second` had its state changed by another component"),
        (Recycler, Sink, "shared_mutation", "`source` changes a message that it sent on `output` at time 1"),
        (Popper, Sink, "output_mutation", "`source` changes its state in `output` at time 1"),
        (Gambler, Sink, "not_repeatable", "`source` differs"),
    ],
)
def test_the_classic_mistakes_are_found(sender, receiver, kind, text):
    def build():
        model = im.Coupled()
        source = model.add("source", sender([Order(1)]))
        for name, component in [("first", receiver()), ("second", Sink())]:
            model.connect(source.output, model.add(name, component).input)
        return model

    report = im.check(build)
    assert [finding.kind for finding in report.findings] == [kind]
    with pytest.raises(AssertionError, match=text):
        report.assert_passed()


def test_a_check_inside_a_running_model_finds_a_mutation():
    class Checker(Source):
        def internal(self):
            super().internal()
            kinds.extend(finding.kind for finding in im.check(lambda: Popper([Order(1)])).findings)

    kinds = []
    im.Simulation(Checker([0])).run()
    assert kinds == ["output_mutation"]


def test_a_dependence_on_bag_order_is_found():
    model = im.Coupled()
    sink = model.add("sink", Sink())
    for name in "ab":
        model.connect(model.add(name, Source([name])).output, sink.input)
    assert [(it.kind, it.component) for it in im.check(model).findings] == [("bag_order", "sink")]


def test_a_model_that_cannot_be_copied_needs_a_function():
    clock = Clock()
    clock.numbers = (it for it in range(3))
    with pytest.raises(TypeError, match="pass a function"):
        im.check(clock)
