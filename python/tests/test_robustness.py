"""No Python program crashes the interpreter, sees a Rust panic, or leaks."""

import gc
import threading
import time
import traceback
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest
from models import Clock, Sink, Source, build_chain, build_shop, run_model

import imminent as im


class ModelBugError(Exception):
    pass


def raise_error(*_arguments):
    raise ModelBugError("it broke")


def build_faulty_chain(method, replacement):
    """Return a model whose component `m1` calls each of its methods by time 3."""
    members = {"inputs": {"input": object}, "outputs": {"output": object}, method: replacement}
    if method == "deferral":
        members["time_advance"] = lambda _: 0
    return build_chain(Source("abc"), type("Faulty", (Clock,), members)(0.5 if method != "external" else 5))


CALLBACKS = [
    "initialize",
    "time_advance",
    "output",
    "internal",
    "external",
    "confluent",
    "deferral",
    "results",
]


@pytest.mark.parametrize("method", [*CALLBACKS, "test_inputs"])
def test_an_exception_keeps_its_type_and_traceback(method):
    with pytest.raises(ModelBugError, match="it broke") as caught:
        run_model(build_faulty_chain(method, raise_error), 3).results()
    assert traceback.extract_tb(caught.tb)[-1].name == "raise_error"
    assert "of the component `m1`, at time" in caught.value.__notes__[0]


def yield_instead_of_return(*_arguments):
    yield 1


@pytest.mark.parametrize("method", [*CALLBACKS, "test_inputs"])
@pytest.mark.parametrize("replacement", [lambda *_: [3], yield_instead_of_return])
def test_a_wrong_return_type_is_a_type_error(method, replacement):
    with pytest.raises(TypeError):
        run_model(build_faulty_chain(method, replacement), 3).results()


@pytest.mark.parametrize("method", ["phase", "describe"])
@pytest.mark.parametrize("replacement", [raise_error, lambda _: 3])
def test_a_failed_description_does_not_end_the_run(method, replacement):
    simulation = im.Simulation(build_faulty_chain(method, replacement))
    trace = simulation.record_trace("m1")
    assert simulation.run(2) == "end_time_reached"
    assert "Error" in trace["phase" if method == "phase" else "value"][0]


def test_a_failed_simulation_can_be_inspected_but_not_run():
    simulation = im.Simulation(build_faulty_chain("internal", raise_error))
    with pytest.raises(ModelBugError):
        simulation.run()
    with pytest.raises(im.SimulationError, match=r"`m1` failed in `internal` at time 0\.5: .*it broke"):
        simulation.run()
    assert simulation.state("m1").count == 0


def test_an_event_beyond_the_last_time_is_an_error():
    with pytest.raises(im.SimulationError, match="the next event of `model` lies past the last time"):
        run_model(Clock(1e300))


def test_objects_that_are_kept_after_their_step():
    class Hoarder(Clock):
        inputs = {"input": object}
        outputs = {"output": object, "array": im.PortArray(float, 1)}

        def initialize(self, setup):
            kept["setup"] = setup

        def output(self, y):
            kept.update(y=y, port=y.output, element=y.array[0])

        def external(self, elapsed, x):
            kept.setdefault("x", x)

        def results(self, end, out):
            kept["out"] = out

    kept = {}
    run_model(build_chain(Source("abc"), Hoarder()), 3).results()
    gc.collect()
    for use in (
        lambda: kept["port"].send(1),
        lambda: kept["element"].send(1),
        lambda: kept["y"].now,
        lambda: kept["y"].stop_run(),
        lambda: kept["out"].report("late", 1),
    ):
        with pytest.raises(RuntimeError, match="only while"):
            use()
    assert (kept["x"].now, kept["x"].input) == (1, ("a",))
    assert 0 <= kept["setup"].random().random() < 1


@pytest.mark.parametrize("call", ["run", "step", "results", "components", "record_trace", "save"])
def test_a_model_cannot_call_its_own_simulation(call):
    simulation = im.Simulation(build_faulty_chain("internal", lambda _: getattr(simulation, call)()))
    with pytest.raises(RuntimeError, match="the simulation is running"):
        simulation.run()


def test_a_bag_or_a_time_that_a_model_keeps_is_never_reused():
    class Keeper(Sink):
        def external(self, elapsed, x):
            assert hash(x.input) == hash((*x.input,))
            if x.input[0] % 3 == 0:
                self.received.append((elapsed, x.input))

    class Accelerating(Source):
        def time_advance(self):
            return 1 / self.messages[0] if self.messages else im.INFINITY

    model = build_chain(Accelerating([1, 2, 3, 4, 5, 6, 8]), Keeper())
    assert run_model(model).state("m1").received == [(0.333333333, (3,)), (0.166666667, (6,))]


def test_a_cycle_through_a_reused_bag_is_collected():
    class Linker(Sink):
        def external(self, elapsed, x):
            if isinstance(x.input[0], Clock):
                x.input[0].bag = x.input
            else:
                gc.collect(0)

    message = Clock()
    reference = weakref.ref(message)
    run_model(build_chain(Source([1, message]), Linker()))
    del message
    gc.collect()
    assert reference() is None


def test_a_model_can_pause_its_simulation_and_run_another():
    def internal(self):
        self.count += run_model(Clock(), 10).transition_count
        simulation.pause()

    simulation = im.Simulation(build_faulty_chain("internal", internal))
    assert (simulation.run(), simulation.now, simulation.state("m1").count) == ("paused", 0.5, 10)


def test_a_suspended_generator_is_closed_with_its_simulation():
    def wait_forever(port):
        try:
            yield
        finally:
            with pytest.raises(RuntimeError) as caught:
                port.send(1)
            errors.append(str(caught.value))

    def output(self, y):
        self.generator = wait_forever(y.output)
        next(self.generator)

    errors = []
    run_model(build_faulty_chain("output", output), 0.5)
    gc.collect()
    assert errors == ["`y` and its ports can be used only while `output` runs"]


def test_simulations_on_several_threads_give_the_sequential_results():
    def compute_results(seed):
        return run_model(build_shop(), 5000, seed=seed).results()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(compute_results, range(8))) == list(map(compute_results, range(8)))


@pytest.mark.parametrize("build", [Clock, lambda: im.blocks.PulseGenerator(period=1)])
def test_another_thread_runs_meanwhile_and_can_only_pause(build):
    simulation = im.Simulation(build())
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(simulation.run)
        while "running" not in repr(simulation):
            time.sleep(0.001)
        with pytest.raises(RuntimeError, match="the simulation is running"):
            simulation.run()
        simulation.pause()
        assert future.result() == "paused"
    assert simulation.run(simulation.now + 2) == "end_time_reached"


@pytest.mark.parametrize(
    "statement",
    [
        "simulation = im.Simulation(Clock()); run = simulation.run",
        "simulation = im.Simulation(im.blocks.PulseGenerator(period=1)); run = simulation.run",
        "simulation = im.Simulation(Clock(60)); run = im.RealTime(simulation).run",
        "run = im.Simulation(type('Stuck', (Clock,), {'internal': lambda _: time.sleep(100)})()).run",
        "run = lambda: im.sweep(MM1_PATH, until=1e10)",
        "run = lambda: im.sweep(Clock, workers=2)",
        "run = lambda: im.sweep(Clock, workers=1)",
        "run = lambda: im.check(MM1_PATH, until=1e10)",
        "run = lambda: im.check(Clock, until=1e10)",
    ],
)
def test_ctrl_c_interrupts_and_a_run_can_continue(run_python, statement):
    code = f"""
        import os, signal, time
        import imminent as im
        from models import MM1_PATH, Clock

        im.sweep, im.check
        simulation = None
        {statement}
        signal.signal(signal.SIGINT, signal.default_int_handler)
        if os.fork() == 0:
            time.sleep(0.2)
            os.kill(os.getppid(), signal.SIGINT)
            os._exit(0)
        try:
            run()
        except KeyboardInterrupt:
            print("interrupted", simulation and simulation.run(simulation.now + 2))
    """
    expected = "end_time_reached" if statement.startswith("simulation") else "None"
    assert run_python(code=code).stdout == f"interrupted {expected}\n"


def test_the_interpreter_exits_while_a_daemon_thread_runs(run_python):
    code = """
        import threading, time
        import imminent as im
        from models import Clock

        for model in (Clock(), im.blocks.PulseGenerator(period=1)):
            threading.Thread(target=im.Simulation(model).run, daemon=True).start()
        threading.Thread(target=im.check, args=[Clock], kwargs={"until": 1e10}, daemon=True).start()
        im.view(Clock(), block=False)
        time.sleep(0.1)
    """
    assert run_python(code=code).stderr == ""


class Holder:
    pass


def create_cycle_through_a_model(holder):
    holder.model = Clock()
    holder.model.holder, holder.simulation = holder, im.Simulation(holder.model)


def create_cycle_through_a_coupled_model(holder):
    holder.model = build_chain(Source([holder]))


def create_cycle_through_queued_messages(holder):
    model = im.Coupled(inputs={"input": object})
    delay = model.add("delay", im.blocks.Delay(delay=10))
    model.connect(model.ports.input, delay.input)
    model.connect(model.ports.input, delay.input, delay=10)
    holder.simulation = im.Simulation(model)
    holder.simulation.inject(0, "input", holder)
    holder.simulation.inject(50, "input", holder)
    holder.simulation.run(1)


def create_cycle_through_a_traceback(holder):
    holder.simulation = im.Simulation(build_faulty_chain("internal", raise_error))
    with pytest.raises(ModelBugError):
        holder.simulation.run()


def create_cycle_through_a_listener(holder):
    holder.real_time = im.RealTime(simulation := im.Simulation(Source([])))
    simulation.on_output(lambda *_: holder)


def create_cycle_through_a_bench(holder):
    holder.bench = im.Bench(Sink()).input(0, "input", holder)


@pytest.mark.parametrize(
    "create_cycle", [it for name, it in [*globals().items()] if name.startswith("create_cycle")]
)
def test_a_reference_cycle_is_collected(create_cycle):
    holder = Holder()
    create_cycle(holder)
    reference = weakref.ref(holder)
    gc.collect()
    assert vars(holder)
    del holder
    gc.collect()
    assert reference() is None


def test_memory_is_flat(run_python):
    code = """
        import resource
        import imminent as im
        from models import Clock, build_chain, build_shop

        class Emitter(Clock):
            outputs = {"output": object}

            def output(self, y):
                y.output.send([self.count])

        def measure_growth(work):
            work()
            before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
            work()
            return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before

        simulation = im.Simulation(build_chain(Emitter(), im.blocks.Delay(delay=3)))
        print(measure_growth(lambda: simulation.run(simulation.now + 40_000)))
        print(measure_growth(lambda: any(im.Simulation(build_shop()).run(10) is None for _ in range(500))))
    """
    assert all(int(kilobytes) < 400 for kilobytes in run_python(code=code).stdout.split())


def test_deep_nesting_is_rejected_on_a_thread_too():
    def build_and_drop():
        model = Clock()
        for _ in range(20_000):
            parent = im.Coupled()
            parent.add("child", model)
            model = parent
        with pytest.raises(im.BuildError, match="nested more than 200 levels") as caught:
            im.Simulation(model)
        errors.append(caught.type)

    errors = []
    thread = threading.Thread(target=build_and_drop)
    thread.start()
    thread.join()
    assert errors == [im.BuildError]
