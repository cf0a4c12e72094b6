"""Atomic and coupled models, their ports and their times."""

import copy
import pickle
import statistics
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction

import pytest
from models import Clock, Processor, Sink, Source, build_chain, build_shop, run_model

import imminent as im


@dataclass
class Packet:
    size: int


def test_a_python_processor_equals_the_server_block():
    shop = im.Coupled()
    arrivals = shop.add("arrivals", im.blocks.JobGenerator(interval="exponential(3)"))
    cpu = shop.add("cpu", im.blocks.Server(service=2.5))
    stats = shop.add("stats", im.blocks.Transducer())
    shop.connect(arrivals.output, cpu.input)
    shop.connect(cpu.output, stats.solved)
    expected = run_model(shop, 1000, seed=7).results()
    actual = run_model(build_shop(), 1000, seed=7).results()
    assert actual["stats.turnaround"] > 2.5
    assert actual["stats.turnaround"] == pytest.approx(expected["stats.turnaround"], abs=1e-8)


@pytest.mark.parametrize("period", [0.1, Fraction(1, 10), Decimal("0.1")])
def test_times_are_exact(period):
    clock = Clock(period)
    simulation = run_model(clock, 3)
    assert (clock.count, simulation.now, simulation.next_time) == (30, 3, 3.1)


def test_a_decimal_keeps_ticks_that_a_float_loses():
    clock = Clock(Decimal("10000000000.000000001"))
    simulation = run_model(clock, 10_000_000_000)
    assert clock.count == 0
    simulation.run(Fraction(10**19 + 1, 10**9))
    assert clock.count == 1


@pytest.mark.parametrize("residue", [1e-17, -1e-17, 4e-10, Fraction(1, 10**12), Decimal("1e-999999")])
def test_a_residue_rounds_to_zero(residue):
    assert im.Simulation(Clock(residue)).next_time == 0


@pytest.mark.parametrize(
    ("period", "error_type"),
    [(-1, ValueError), (float("nan"), ValueError), (None, TypeError), ("1", TypeError), (True, TypeError)],
)
def test_an_invalid_time_advance_is_rejected(period, error_type):
    with pytest.raises(error_type, match="a time") as caught:
        im.Simulation(Clock(period))
    assert caught.value.__notes__ == ["in `time_advance` of the component `model`, at time 0"]


def test_the_default_confluent_transition_is_internal_then_external():
    class Recorder(Clock):
        inputs = {"input": float}

        def external(self, elapsed, x):
            calls.append((self.count, elapsed, x.input, list(x)))

    calls = []
    run_model(build_chain(Source([5], float), Recorder()), 1)
    assert calls == [(1, 0, (5,), [("input", 5)])]


@pytest.mark.parametrize(
    ("message_type", "message"),
    [
        (float, 1.5),
        (str, "é"),
        (im.Job, im.Job(3, 0.5, size=2)),
        (tuple[float, float], (1.0, 2.0)),
        (object, {1: None}),
        (Packet, Packet(4)),
        (list[int], [1]),
    ],
)
@pytest.mark.parametrize("is_sink_typed", [False, True])
def test_each_message_type_passes_generic_blocks(message_type, message, is_sink_typed):
    sink, delay = Sink(message_type if is_sink_typed else object), im.blocks.Delay(delay=0.5)
    run_model(build_chain(Source([message], message_type), delay, delay, sink))
    assert sink.received == [(2, message)]


def test_generic_blocks_take_the_type_of_their_arguments():
    sink = Sink()
    run_model(build_chain(im.blocks.Schedule(events=[(1, "on")]), im.blocks.Delay(delay=1), sink))
    assert sink.received == [(2, "on")]


@pytest.mark.parametrize(("message_type", "name"), [(float, "float"), (im.Job, "Job"), (Packet, "Packet")])
def test_a_message_of_the_wrong_type_is_rejected(message_type, name):
    with pytest.raises(TypeError, match=f"the output `output` carries {name}, not str"):
        run_model(Source(["1"], message_type))


def test_connect_rejects_a_wrong_name_direction_or_type():
    shop, other = im.Coupled(), im.Coupled()
    cpu, tally = shop.add("cpu", Processor(1)), shop.add("tally", im.blocks.Tally())
    with pytest.raises(AttributeError, match="`cpu` has no port `dome`; did you mean `done`"):
        shop.connect(cpu.dome, tally.input)
    with pytest.raises(im.BuildError, match=r"`cpu\.job` is an input, so a coupling cannot start there"):
        shop.connect(cpu.job, cpu.done)
    with pytest.raises(TypeError, match=r"`cpu\.done` sends Job, but `tally\.input` takes float"):
        shop.connect(cpu.done, tally.input)
    with pytest.raises(im.BuildError, match="belongs to another coupled model"):
        other.connect(cpu.done, cpu.job)
    shop.connect(cpu.done, cpu.job)
    with pytest.raises(im.BuildError, match="already coupled"):
        shop.connect(cpu.done, cpu.job)
    with pytest.raises(TypeError, match=r"sends int, but .* takes Packet"):
        build_chain(Source([], int), Sink(Packet))
    with pytest.raises(TypeError, match=r"sends str, but .* takes float"):
        build_chain(Source([], str), im.blocks.Delay(delay=1), Sink(float))


def test_add_rejects_invalid_components():
    outer, inner = im.Coupled(), im.Coupled()
    outer.add("inner", inner)
    for name, model, message in [("inner", Clock(), "already has"), ("a.b", Clock(), "no dot")]:
        with pytest.raises(im.BuildError, match=message):
            outer.add(name, model)
    with pytest.raises(im.BuildError, match="contain itself"):
        inner.add("outer", outer)
    with pytest.raises(TypeError, match=r"create an instance: `Clock\(\.\.\.\)`"):
        outer.add("clock", Clock)
    with pytest.raises(TypeError, match="the port `input` is declared as 'float'"):
        outer.add("sink", Sink("float"))


def test_hierarchies_arrays_and_delays():
    class Dealer(im.Atomic):
        inputs = {"input": float}
        outputs = {"to": im.PortArray(float, 2)}
        held = ()

        def time_advance(self):
            return 0 if self.held else im.INFINITY

        def output(self, y):
            for number in self.held:
                y.to[int(number) % 2].send(number)

        def internal(self):
            self.held = ()

        def external(self, elapsed, x):
            self.held = x.input

    class Table(im.Coupled):
        inputs = {"input": float}

        def __init__(self):
            dealer = self.add("dealer", Dealer())
            self.connect(self.ports.input, dealer.input)
            for index, seat in enumerate(self.add_many("seat", 2, lambda _: Sink(float))):
                self.connect(dealer.to[index], seat.input, delay=0.25)

    top = im.Coupled(inputs={"card": float})
    top.connect(top.ports.card, top.add("table", Table()).input)
    simulation = im.Simulation(top)
    for number in (3, 4, 5):
        simulation.inject(1, top.ports.card, number)
    assert simulation.run() == "no_pending_events"
    assert simulation.state("table.seat[0]").received == [(1.25, 4)]
    assert simulation.state("table.seat[1]").received == [(1.25, 3), (1.25, 5)]
    assert simulation.component("table.dealer").description == "Dealer(held=())"


def test_an_input_array_has_one_bag_for_each_element():
    class Collector(Sink):
        def external(self, elapsed, x):
            self.received = x.input

    simulation = im.Simulation(Collector(im.PortArray(str, 3)))
    for port, message in [("input[2]", "a"), ("input[0]", "b"), ("input[2]", "c")]:
        simulation.inject(0, port, message)
    assert simulation.step() == 0
    assert simulation.state("model").received == (("b",), (), ("a", "c"))


def test_an_instance_runs_once_and_a_deep_copy_is_independent():
    shop = build_shop()
    duplicate = copy.deepcopy(shop)
    expected = run_model(shop, 100).results()
    with pytest.raises(im.BuildError, match="already a component of a simulation"):
        im.Simulation(shop)
    assert run_model(duplicate, 100).results() == expected


def test_results_and_warnings():
    class Meter(Clock):
        def results(self, end, out):
            for name, value in [("count", self.count), ("rate", self.count / end), ("none", None)]:
                out.report(name, value)
            out.report("packets", [Packet(1)])
            out.warn("it is short")

    with pytest.warns(im.ModelWarning, match="`model`: it is short") as caught:
        results = run_model(Meter(), 2.5).results()
    assert caught[0].filename == __file__
    assert list(results.values()) == [2, 0.8, None, [{"size": 1}]]


class Sampler(Clock):
    def initialize(self, setup):
        self.first, self.second = setup.random(), setup.random()
        self.interval = setup.random_for("interval")


def test_streams_depend_only_on_the_seed_and_the_path():
    def draw_numbers(seed, name):
        model = im.Coupled()
        model.add(name, sampler := Sampler())
        im.Simulation(model, seed=seed)
        return [sampler.first.random(), sampler.second.random()]

    assert draw_numbers(1, "a") == draw_numbers(1, "a")
    assert len({*draw_numbers(1, "a"), *draw_numbers(2, "a"), *draw_numbers(1, "b")}) == 6


def test_a_stream_gives_the_numbers_of_a_block():
    sink, sampler = Sink(), Sampler()
    run_model(build_chain(im.blocks.JobGenerator(interval="exponential(3)", limit=4), sink))
    im.Simulation(build_chain(sampler))
    duplicate = pickle.loads(pickle.dumps(sampler.interval))
    intervals = [sampler.interval.exponential(3) for _ in range(4)]
    assert intervals == [duplicate.draw("exponential(3)") for _ in range(4)]
    assert sink.received[-1][0] == pytest.approx(sum(intervals), abs=1e-8)


def test_a_stream_has_the_distributions_of_the_standard_library():
    im.Simulation(sampler := Sampler())
    rolls = [sampler.first.randint(1, 6) for _ in range(6000)]
    assert set(rolls) == {1, 2, 3, 4, 5, 6}
    assert statistics.mean(rolls) == pytest.approx(3.5, abs=0.1)
    assert statistics.stdev(sampler.first.gauss(0, 2) for _ in range(6000)) == pytest.approx(2, abs=0.1)
    assert max(sampler.first.getrandbits(70).bit_length() for _ in range(50)) == 70


def test_a_job_is_an_immutable_value():
    job = im.Job(3, 0.5, size=2)
    larger = job.replace(size=4, color=1)
    assert (job.size, larger["size"], "color" in job) == (2, 4, False)
    assert larger.attributes == {"color": 1, "size": 4}
    assert eval(repr(job), {"Job": im.Job}) == pickle.loads(pickle.dumps(job)) == job
    with pytest.raises(AttributeError):
        job.size = 3


def test_a_description_has_no_addresses_and_ends_on_cycles():
    class Node:
        def __init__(self):
            self.next = self

    clock = Clock()
    clock.data = [Node(), {"b", "a"}, (build_shop,), Clock()]
    clock.data.append(clock.data)
    data = "[Node(next=Node(...)), {'a', 'b'}, (<function build_shop>,), Clock(...), [...]]"
    assert clock.describe() == f"Clock(period=1.0, count=0, data={data})"


def test_a_deferred_step_follows_the_other_steps_of_its_instant():
    class Waiter(Sink):
        is_waiting = False

        def time_advance(self):
            return 0 if self.is_waiting else im.INFINITY

        def deferral(self):
            return "grant"

        def external(self, elapsed, x):
            self.is_waiting = True
            self.received += x.input

        def internal(self):
            self.is_waiting = False
            self.received.append("decision")

    model, waiter = im.Coupled(), Waiter()
    source, target = model.add("source", Source(["a"])), model.add("waiter", waiter)
    first, second = model.add_many("delay", 2, lambda _: im.blocks.Delay(delay=0))
    for start, end in [(source, target), (source, first), (first, second), (second, target)]:
        model.connect(start.output, end.input)
    run_model(model)
    assert waiter.received == ["a", "a", "decision"]


@pytest.mark.parametrize("method", ["output", "external"])
def test_a_model_can_stop_the_run(method):
    stopper = type("Stopper", (Clock,), {"inputs": {"input": float}, method: lambda *it: it[-1].stop_run()})
    simulation = im.Simulation(build_chain(Source([1, 2], float), stopper(1 if method == "output" else 5)))
    assert (simulation.run(100), simulation.now) == ("stopped_by_model", 1)
