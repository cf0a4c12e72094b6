"""Tests of `imminent.process`: misuse, memory, and the reuse of objects."""

import ast
import gc
import heapq
import subprocess
import sys
import threading
import time
import weakref
from decimal import Decimal
from fractions import Fraction
from pathlib import Path

import pytest

from imminent import process as simpy


def run_script(source):
    """Run `source` in a new interpreter, so that a crash fails one test."""
    command = [sys.executable, "-c", f"import imminent.process as simpy\n{source}"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def test_the_stub_declares_the_public_attributes_of_each_native_class():
    engine = simpy._engine
    stub = ast.parse(Path(engine.__file__).with_suffix(".pyi").read_text())
    classes = [node for node in stub.body if isinstance(node, ast.ClassDef)]
    assert {node.name for node in classes} == {
        name for name, it in vars(engine).items() if isinstance(it, type)
    }
    for node in classes:
        members = [member for member in node.body if isinstance(member, ast.FunctionDef | ast.AnnAssign)]
        declared = {getattr(member, "name", None) or member.target.id for member in members}
        cls = getattr(engine, node.name)
        assert declared <= set(dir(cls))
        assert {name for name in vars(cls) if name[0] != "_"} <= declared


def test_cycles_through_every_object_are_collected():
    class Model:
        def __init__(self):
            self.env = env = simpy.Environment(Fraction(0))
            self.desk, self.store = simpy.PreemptiveResource(env), simpy.FilterStore(env)
            self.store.put(self)
            self.event = env.event()
            self.event.callbacks.append(lambda _: self)
            self.processes = [env.process(self.wait()) for _ in range(3)]
            env.run(until=1)

        def wait(self):
            with self.desk.request() as request:
                result = yield request | self.env.timeout(0, self)
                yield self.store.get(lambda _: not result) | self.env.timeout(5, result) & self.event

    reference = weakref.ref(Model())
    gc.collect()
    assert reference() is None


def test_a_run_creates_no_garbage_and_leaks_nothing():
    env = simpy.Environment()
    desk, store = simpy.PreemptiveResource(env), simpy.Store(env)

    def customer(number):
        with desk.request(priority=number % 3, preempt=False) as request:
            yield request | env.timeout(1)
            yield store.put(number) & env.timeout(1.5)
        yield store.get()

    def source():
        for number in range(10**6):
            env.process(customer(number))
            yield env.timeout(1)

    env.process(source())
    env.run(until=1000)
    gc.disable()
    try:
        block_count = sys.getallocatedblocks()
        env.run(until=6000)
        assert sys.getallocatedblocks() - block_count < 100
    finally:
        gc.enable()


def test_long_chains_do_not_overflow_the_stack():
    source = """
env = simpy.Environment()
first = chain = env.event()
for _ in range(100_000):
    chain = chain | env.event()
try:
    repr(chain)
except RecursionError:
    print("too deep")
event = env.event()
for _ in range(100_000):
    event = env.event().succeed(event)
env.run()
del event
root = chain | env.timeout(1)
print(len(env.run(until=root).events))
del chain, root, first
"""
    assert run_script(source).split("\n") == ["too deep", "1", ""]


def test_every_method_of_an_uninitialized_object_raises_an_ordinary_exception():
    env, resources = simpy.Environment(), simpy.resources
    classes = [getattr(simpy, name) for name in simpy.__all__ if name[0].isupper()]
    classes += [simpy.events.Condition, simpy.events.Interruption, resources.base.BaseResource]
    classes += [resources.resource.PriorityRequest, resources.resource.Release, resources.store.StoreGet]
    outcomes = set()
    for cls in classes:
        if issubclass(cls, Exception | tuple):
            continue
        for name in dir(cls):
            for argument_count in range(4):
                for argument in [None, 1, env, env.event(), simpy.Process.__new__(simpy.Process)]:
                    try:
                        getattr(cls.__new__(cls), name)(*[argument] * argument_count)
                    except Exception as error:  # A panic is a `BaseException`.
                        outcomes.add(type(error))
    assert {AttributeError, TypeError} <= outcomes
    assert SystemError not in outcomes


def test_invalid_times_and_reentrant_calls_are_errors():
    env = simpy.Environment()
    with pytest.raises(ValueError, match="NaN"):
        env.timeout(float("nan"))
    with pytest.raises(TypeError):
        env.timeout("1")
    with pytest.raises(TypeError, match="Environment"):
        simpy.Resource(None)

    class ReentrantTime(Fraction):
        def __radd__(self, other):
            return ReentrantTime(self)

        def __eq__(self, other):
            return env.peek()

    env.timeout(ReentrantTime(1))
    with pytest.raises(RuntimeError, match="while it compared two times"):
        env.timeout(ReentrantTime(1))

    def run_again(env):
        yield env.timeout(1)
        env.run()

    env = simpy.Environment()
    event = env.event().succeed()
    env.schedule(event)
    with pytest.raises(RuntimeError, match="scheduled twice"):
        env.run()
    env.run(until=env.process(run_again(env)))
    assert env.now == 1


def test_threads_that_share_an_environment_process_each_event_once():
    env, processed = simpy.Environment(), []
    for index in range(5000):
        env.timeout(index % 7, index).callbacks.append(
            lambda event: time.sleep(0) or processed.append(event.value)
        )
    threads = [threading.Thread(target=env.run) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert sorted(processed) == list(range(5000))


def test_a_decimal_clock_stays_exact():
    env = simpy.Environment(Decimal(0))
    timeout = env.timeout(Decimal("0.1"))
    env.run(until=Decimal("0.3"))
    assert (env.now, timeout.processed) == (Decimal("0.3"), True)


def test_a_patched_constructor_is_called(monkeypatch):
    env, delays, original = simpy.Environment(), [], simpy.Timeout.__init__

    def record_delay(self, env, delay, value=None):
        delays.append(delay)
        original(self, env, delay, value)

    env.timeout(1)
    monkeypatch.setattr(simpy.Timeout, "__init__", record_delay)
    env.timeout(2)
    monkeypatch.undo()
    env.timeout(3)
    env.run()
    assert (delays, env.now) == ([2], 3)


def test_real_time_waits_for_the_wall_clock():
    start = time.monotonic()
    env = simpy.RealtimeEnvironment(factor=0.01, strict=False)
    env.run(until=3)
    assert time.monotonic() - start >= 0.03
    env = simpy.RealtimeEnvironment(factor=0.001)
    time.sleep(0.01)
    with pytest.raises(RuntimeError, match="too slow for real time"):
        env.run(until=1)


def test_install_as_simpy_redirects_imports():
    source = "simpy.install_as_simpy()\nfrom simpy.resources.store import Store\nprint(Store is simpy.Store)"
    assert run_script(source) == "True\n"


def test_pushing_onto_the_private_queue_fails_instead_of_losing_the_event():
    env = simpy.Environment()
    timeout = env.timeout(2)
    assert list(env._queue) == [(2, 1, 0, timeout)]
    with pytest.raises(TypeError, match="list"):
        heapq.heappush(env._queue, (1, 1, 1, env.event()))


def test_an_event_that_the_program_can_reach_is_never_reused():
    env, kept = simpy.Environment(), []

    def wait():
        for index in range(30):
            event = env.timeout(1, index)
            assert not hasattr(event, "label")
            match index % 4:
                case 0:
                    kept.append(event)
                case 1:
                    weak_references.append(weakref.ref(event))
                case 2:
                    event.label = index
            assert (yield event) == index

    weak_references = []
    env.run(env.process(wait()))
    assert [(event.value, event.processed) for event in kept] == [(index, True) for index in range(0, 30, 4)]
    assert [reference() for reference in weak_references] == [None] * 8


def test_a_processed_event_releases_its_value_and_is_finalized(monkeypatch):
    env, value, finalized = simpy.Environment(), {1}, []
    reference = weakref.ref(value)
    env.timeout(1, value)
    del value
    env.step()
    assert reference() is None

    env.timeout(1, "before")
    monkeypatch.setattr(simpy.Timeout, "__del__", lambda event: finalized.append(event.value), raising=False)
    env.timeout(2, "after")
    env.run()
    assert finalized == ["before", "after"]


def test_positional_and_keyword_arguments_are_equivalent():
    env = simpy.Environment()
    store = simpy.Store(env)
    events = [env.timeout(1, "a"), env.timeout(1, value="a"), env.timeout(delay=1, value="a")]
    store.put(1), store.put(item=2)
    env.run()
    assert ([event.value for event in events], store.items, env.now) == (["a"] * 3, [1, 2], 1)
    for arguments in (), (1, 2, 3):
        with pytest.raises(TypeError, match="positional argument"):
            env.timeout(*arguments)


@pytest.mark.parametrize("count", [3, 1000])
def test_a_store_returns_its_items_in_order_as_its_list_shrinks(count):
    env = simpy.Environment()
    store = simpy.Store(env)
    store.items += range(count)
    assert [store.get().value for _ in range(count)] == list(range(count))
    assert sys.getsizeof(store.items) < 1000


@pytest.mark.parametrize("start", [0, 4090, 2**30 - 9, 2**53 - 9, -5000, 0.5])
def test_a_time_that_the_program_keeps_never_changes(start):
    env, kept = simpy.Environment(start), []

    def wait():
        for index in range(1, 20):
            yield env.timeout(1)
            assert env.now == start + index
            if index % 3 == 0:
                kept.append(env.now)

    env.run(env.process(wait()))
    assert kept == [start + index for index in range(3, 20, 3)]


def test_events_keep_their_order_when_a_time_of_another_type_arrives():
    env, log = simpy.Environment(), []
    delays = [*(index % 5 for index in range(100)), Fraction(5, 2), 2, 2.5, 0]
    for index, delay in enumerate(delays):
        env.timeout(delay, index).callbacks.append(lambda event: log.append((env.now, event.value)))
    assert [event.value for *_, event in env._queue] == sorted(range(104), key=delays.__getitem__)
    env.run()
    assert repr(log) == repr(sorted((delay, index) for index, delay in enumerate(delays)))


def test_the_list_of_a_condition_value_can_be_changed():
    env = simpy.Environment()
    first, second = env.timeout(1, "a"), env.timeout(2, "b")
    value = env.run(first | second)
    assert (first in value, second in value, value.events) == (True, False, [first])
    value.events.append(second)
    assert (second in value, value.todict()) == (True, {first: "a", second: "b"})
    value = env.run(second | env.event())
    value.events = [first]
    assert (first in value, second in value) == (True, False)
