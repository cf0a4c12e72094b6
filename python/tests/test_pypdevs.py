import collections
import enum
import gc
import random
import time
import weakref

import pytest
from pypdevs_models import Job, define_models

import imminent as im
from imminent.pypdevs import minimal
from imminent.pypdevs.DEVS import AtomicDEVS, CoupledDEVS, DEVSException
from imminent.pypdevs.infinity import INFINITY
from imminent.pypdevs.simulator import Simulator
from imminent.pypdevs.util import runTraceAtController, toStr

models = define_models()


class Source(AtomicDEVS):
    """Sends one message after each interval."""

    def __init__(self, name, message, intervals=(1.0,), is_classic=False):
        super().__init__(name)
        self.output, self.message = self.addOutPort("output"), message if is_classic else [message]
        self.state = list(intervals)

    def timeAdvance(self):
        return self.state[0] if self.state else INFINITY

    def outputFnc(self):
        return {self.output: self.message}

    def intTransition(self):
        return self.state[1:]


class Network(CoupledDEVS):
    def __init__(self, *sources, name="top", is_classic=False, z=None):
        super().__init__(name)
        self.collector = self.addSubModel(models.Collector(is_classic=is_classic))
        for source in sources:
            self.connectPorts(self.addSubModel(source).OPorts[0], self.collector.input, z)


def simulate(model, until=INFINITY, **options):
    simulator = Simulator(model)
    simulator.setTerminationTime(until)
    for name, value in options.items():
        getattr(simulator, name)(value)
    simulator.simulate()
    return simulator


@pytest.mark.parametrize("is_classic", [False, True])
def test_departures_follow_lindleys_recursion(is_classic):
    arrival_stream, service_stream = random.Random(1), random.Random(2)
    model = models.Queue(
        lambda: arrival_stream.expovariate(0.8), lambda: service_stream.expovariate(1), is_classic
    )
    simulate(model, 2000, setClassicDEVS=is_classic)
    arrival_stream, service_stream = random.Random(1), random.Random(2)
    arrival = departure = 0.0
    assert len(model.collector.state) > 1400
    for time_of_departure, _ in model.collector.state:
        arrival += arrival_stream.expovariate(0.8)
        departure = max(arrival, departure) + service_stream.expovariate(1)
        assert time_of_departure == pytest.approx(departure, abs=1e-4)


@pytest.mark.parametrize("is_classic", [False, True])
@pytest.mark.parametrize("seed", range(5))
def test_the_kernel_gives_the_same_departures_with_many_ties(seed, is_classic):
    def create():
        arrivals, services = random.Random(seed), random.Random(seed + 100)
        return models.Queue(lambda: arrivals.randrange(4), lambda: services.randrange(3), is_classic)

    expected, actual = create(), create()
    simulate(expected, 300, setClassicDEVS=is_classic)
    im.Simulation(im.Scenario(actual, until=300, classic=is_classic)).run()
    departures = [[(at, job.number) for at, job in it.collector.state] for it in (actual, expected)]
    assert departures[0] == departures[1] != []


def test_times_are_rounded_to_six_decimals_and_close_events_are_simultaneous():
    model = Network(Source("a", "thirds", [1 / 3, 1 / 3]), Source("b", "whole", [2 / 3]))
    simulate(model)
    assert model.collector.state == [(0.333333, "thirds"), (0.666666, "thirds"), (0.666666, "whole")]


def test_the_minimal_kernel_excludes_the_termination_time_and_does_not_round():
    model = Network(Source("a", "x", [1 / 3, 2 / 3]))
    simulator = minimal.Simulator(model)
    simulator.setTerminationTime(1)
    assert (simulator.simulate(), model.collector.state) == (1, [(1 / 3, "x")])
    model = Network(Source("a", "x", [1]))
    simulate(model, 1)
    assert len(model.collector.state) == 1


@pytest.mark.parametrize(
    ("simulator_class", "expected"), [(Simulator, [0, 1, 2]), (minimal.Simulator, [1, 2])]
)
def test_a_termination_condition_gets_the_previous_time_or_the_next(simulator_class, expected):
    simulator, times = simulator_class(Network(Source("a", "x", [1, 1, 1]))), []
    simulator.setTerminationCondition(lambda timestamp, _: times.append(timestamp[0]) or timestamp[0] >= 2)
    simulator.simulate()
    assert times == expected


@pytest.mark.parametrize("is_component", [False, True])
def test_select_is_alphabetical_unless_it_is_overridden(is_component):
    class Reversed(Network):
        def select(self, imminent):
            return imminent[-1]

    for network_class, expected in [(Network, "abc"), (Reversed, "cba")]:
        model = network_class(*(Source(name, name, is_classic=True) for name in "bca"), is_classic=True)
        simulator = Simulator(model)
        simulator.setClassicDEVS()
        im.Simulation(simulator).run() if is_component else simulator.simulate()
        assert "".join(message for _, message in model.collector.state) == expected


def test_a_receiver_never_gets_a_list_that_the_sender_has_kept():
    model = Network(Source("a", 1, [1, 1]), Source("b", 2, [1, 1]))
    simulate(model, setMessageCopy="none")
    assert model.collector.state == [(1, 1), (1, 2), (2, 1), (2, 2)]


class Color(enum.Enum):
    RED = 1


class Slotted:
    __slots__ = ("items",)


class Reduced:
    def __getstate__(self):
        return {"was_pickled": True}


def test_each_receiver_gets_a_deep_copy_that_keeps_shared_references():
    job = Job(1, 0.0)
    job.itself, job.parts = job, {"a": (job.visits, Color.RED), "b": job.visits}
    slotted = Slotted()
    slotted.items = [1]
    nested = []
    for _ in range(100):
        nested = [nested]
    messages = [job, slotted, Reduced(), collections.deque([[2]]), nested]
    model = Network(*(Source(f"s{index}", message) for index, message in enumerate(messages)))
    simulate(model)
    copies = [message for _, message in model.collector.state]
    assert all(copy is not original for copy, original in zip(copies, messages, strict=True))
    copy = copies[0]
    assert copy.itself is copy
    assert copy.visits is copy.parts["b"] is copy.parts["a"][0] is not job.visits
    assert copy.parts["a"][1] is Color.RED
    assert (copies[1].items, vars(copies[2]), copies[3:]) == ([1], {"was_pickled": True}, messages[3:])


@pytest.mark.parametrize(
    ("method", "shares_list", "shares_item"), [("custom", False, True), ("none", True, True)]
)
def test_other_methods_of_copying(method, shares_list, shares_item):
    message = [[]]
    model = Network(Source("a", message))
    simulate(model, setMessageCopy=method)
    [(_, received)] = model.collector.state
    assert (received is message, received[0] is message[0]) == (shares_list, shares_item)


@pytest.mark.parametrize("is_component", [False, True])
def test_transfer_functions_compose_through_a_hierarchy_and_initial_elapsed_time_counts(is_component):
    inner = type("Inner", (CoupledDEVS,), {})("inner")
    source = inner.addSubModel(Source("source", 3, [5]))
    source.elapsed = 2
    inner.connectPorts(source.output, inner.addOutPort("output"), lambda number: number + 1)
    model = Network(inner, z=lambda number: number * 10)
    im.Simulation(model).run() if is_component else simulate(model)
    assert model.collector.state == [(3, 40)]


def test_model_transitions_change_the_structure():
    class Requester(Source):
        def modelTransition(self, state):
            state["done"] = self
            return True

    class Relay(Network):
        def modelTransition(self, state):
            self.removeSubModel(state["done"])
            number = state["done"].message[0] + 1
            self.connectPorts(
                self.addSubModel(Requester(f"r{number}", number, [number, 1])).output, self.collector.input
            )
            return True

    model = Relay(Requester("r1", 1, [1, 1]))
    simulate(model, 10, setDSDEVS=True)
    assert model.collector.state == [(1, 1), (3, 2), (6, 3), (10, 4)]
    assert [it.getModelFullName() for it in model.component_set] == ["top.collector", "top.r5"]
    with pytest.raises(im.BuildError, match="only `Simulator`"):
        im.Simulation(Relay())


def test_the_verbose_trace(capsys):
    simulate(Source("clock", 'a "tick"', [1.5]), setVerbose=None)
    heading = "\n__  Current Time:   {} " + "_" * 42 + " \n\n"
    assert capsys.readouterr().out == (
        heading.format("0.000000")
        + "\n\tINITIAL CONDITIONS in model <clock>\n\t\tInitial State: [1.5]\n"
        + "\t\tNext scheduled internal transition at time 1.500000\n\n"
        + heading.format("1.500000")
        + "\n\tINTERNAL TRANSITION in model <clock>\n\t\tNew State: []\n\t\tOutput Port Configuration:\n"
        + '\t\t\tport <output>:\n\t\t\t\ta "tick"\n\t\tNext scheduled internal transition at time inf\n\n'
    )


class ListTracer:
    def __init__(self, uid, server, entries):
        self.uid, self.server, self.trace = uid, server, lambda *entry: entries.append(entry)

    def traceExternal(self, model):
        runTraceAtController(
            self.server, self.uid, model, [model.time_last, toStr(model.my_input[model.input][0])]
        )

    def __getattr__(self, name):
        return lambda *arguments: None


def test_a_custom_tracer_gets_text_as_text():
    simulator, entries = Simulator(Network(Source("a", "it's '+1+'", is_classic=True), is_classic=True)), []
    simulator.setClassicDEVS()
    simulator.setCustomTracer(__name__, "ListTracer", [entries])
    simulator.simulate()
    assert entries == [((1.0, 1), "it's '+1+'")]


def test_a_run_continues_and_restarts():
    model = Network(Source("a", "x", [1, 1, 1]))
    simulator = simulate(model, 1, setAllowLocalReinit=True)
    simulator.setTerminationTime(2)
    simulator.simulate()
    simulator.reinit()
    simulator.registerState("collected", model.collector)
    simulator.setModelState(model.component_set[1], [0.5])
    simulator.simulate()
    assert (model.collector.state, simulator.collected) == ([(1, "x"), (2, "x")], [(0.5, "x")])


@pytest.mark.parametrize("platform", ["Threads", "GameLoop"])
def test_real_time_input_arrives_in_order(platform, tmp_path):
    (tmp_path / "input").write_text("\n2 key from file\n")
    model, heard = Network(Source("a", "own", [1])), []
    simulator = Simulator(model)
    simulator.setRealTime(True, 0.02)
    getattr(simulator, f"setRealTimePlatform{platform}")()
    simulator.setRealTimePorts({"key": model.collector.input})
    simulator.setRealTimeInputFile(str(tmp_path / "input"))
    simulator.setListenPorts(model.component_set[1].output, heard.extend)
    start = time.monotonic()
    simulator.simulate()
    for count in (2, 4):
        while len(model.collector.state) < count and time.monotonic() < start + 30:
            simulator.realtime_loop_call() if platform == "GameLoop" else time.sleep(0.001)
        assert time.monotonic() - start >= 0.04
        simulator.realtime_interrupt("key first")
        simulator.realtime_interrupt("key second")
    assert model.collector.state[:2] == [(1, "own"), (2, "from file")]
    assert ([message for _, message in model.collector.state[2:4]], heard) == (["first", "second"], ["own"])


def test_a_model_couples_to_blocks_and_reports_results():
    class Desk(AtomicDEVS):
        port_types = {"output": im.Job}

        def __init__(self):
            super().__init__("desk")
            self.input, self.output = self.addInPort("input"), self.addOutPort("output")

        def timeAdvance(self):
            return INFINITY if self.state is None else 2

        def extTransition(self, inputs):
            return inputs[self.input]

        def outputFnc(self):
            return {self.output: self.state}

        def intTransition(self):
            return None

        def reportResults(self, end, out):
            out.report("last", self.time_last[0])

    shop = im.Coupled()
    arrivals, desk = shop.add("arrivals", im.blocks.JobGenerator(interval=3)), shop.add("desk", Desk())
    shop.connect(arrivals.output, desk.input)
    shop.connect(desk.output, shop.add("stats", im.blocks.Transducer()).solved)
    simulation = im.Simulation(shop)
    simulation.run(until=11)
    assert (simulation.results()["stats.turnaround"], simulation.results()["desk.last"]) == (2, 11)


def test_options_are_accepted_or_rejected_by_name():
    simulator = Simulator(Source("a", 1))
    simulator.setSchedulerHeapSet()
    simulator.setStateSaving("custom")
    with pytest.raises(DEVSException, match="`setXML`"):
        simulator.setXML("trace.xml")


@pytest.mark.parametrize(
    ("method", "function", "error", "message"),
    [
        ("timeAdvance", lambda _: -1, DEVSException, "`timeAdvance` of 'top.a' returned -1"),
        ("timeAdvance", lambda _: None, DEVSException, "returned None"),
        ("outputFnc", lambda _: 5, TypeError, "must return a dictionary"),
        ("outputFnc", lambda self: {self.output: 5}, TypeError, "needs Classic DEVS"),
        ("outputFnc", lambda _: {"output": [5]}, DEVSException, "must be ports"),
        ("intTransition", lambda _: 1 / 0, ZeroDivisionError, "division"),
        (
            "intTransition",
            lambda self: self.parent.addSubModel(Source("b", 1)),
            DEVSException,
            "inside a step",
        ),
        ("timeAdvance", lambda _: 0, DEVSException, "zero-time loop"),
    ],
)
def test_mistakes_raise_errors_that_name_them(method, function, error, message):
    source = type("Faulty", (Source,), {method: function})("a", 1)
    source.message = [] if message == "zero-time loop" else source.message
    with pytest.raises(error, match=message):
        simulate(Network(source))


def test_a_simulator_and_its_model_are_collected():
    model = models.create_mm1(1)
    reference = weakref.ref(simulate(model, 100, setDSDEVS=True))
    del model
    gc.collect()
    assert reference() is None


def test_a_submodel_is_removed_by_identity_without_comparisons():
    class Incomparable(AtomicDEVS):
        __hash__ = AtomicDEVS.__hash__

        def __eq__(self, other):
            raise AssertionError("a comparison for each submodel would be slow")

    top = CoupledDEVS("top")
    sink = top.addSubModel(Incomparable("sink")).addInPort()
    sources = [top.addSubModel(Incomparable(str(index))) for index in range(50)]
    for source in sources:
        top.connectPorts(source.addOutPort(), sink)
    for index in 49, 15, 16, 33, 0:
        top.removeSubModel(sources[index])
    expected = [str(index) for index in range(50) if index not in (0, 15, 16, 33, 49)]
    assert [model.name for model in top.component_set] == ["sink", *expected]
    assert [port.host_DEVS.name for port in sink.inline] == expected
    with pytest.raises(DEVSException, match="not a submodel"):
        top.removeSubModel(sources[0])
