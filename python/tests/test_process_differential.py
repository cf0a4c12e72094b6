"""Runs seeded random programs on `imminent.process` and on SimPy, and compares what they observe."""

import random
from fractions import Fraction

import numpy as np
import pytest
import simpy as reference
import simpy.util

from imminent import process as candidate

# Few distinct delays make ties frequent. A float of 1e-20 vanishes when it is added to the clock.
DELAYS = {
    "int": [0, 0, 1, 1, 2, 3],
    "mixed": [0, 0.0, 1, 1.0, 0.1, 0.2, 0.3, 1e-20, True, np.float64(0.5)],
    "fraction": [0, Fraction(1, 3), Fraction(2, 3), 1, Fraction(1, 10**30)],
    # An `int` of one digit is below 2**30.
    "large": [0, 1, 5000, 5000, 2**28, 2**30],
    "huge": [0, 1, 2, 2**53, 2**53 + 1, 10**400],
}


class Program:
    """Processes that choose each action from one random stream, so that any difference in order spreads."""

    def __init__(self, simpy, seed, delays, is_patched):
        self.simpy, self.random, self.delays, self.log = simpy, random.Random(seed), delays, []
        self.env = env = simpy.Environment(self.random.choice(delays))
        self.resources = [
            simpy.Resource(env, 2),
            simpy.PriorityResource(env),
            simpy.PreemptiveResource(env, 2),
        ]
        self.container = simpy.Container(env, 10, init=4)
        self.stores = [simpy.Store(env, 2), simpy.PriorityStore(env, 3), simpy.FilterStore(env, 3)]
        self.shared = [env.event() for _ in range(3)]
        self.processes = []
        if is_patched:
            self.log_calls(env, "schedule", "step")
            for resource in [*self.resources, self.container, *self.stores]:
                names = ["_do_put", "_do_get", "_trigger_put", "_trigger_get"]
                self.log_calls(resource, *self.random.sample(names, 2))
            self.log_calls(self.resources[0], "release")
        for _ in range(6):
            self.spawn()

    def log_calls(self, owner, *names):
        def wrap(name, method):
            def wrapper(*arguments):
                self.record(name, *(type(argument).__name__ for argument in arguments))
                return method(*arguments)

            return wrapper

        for name in names:
            setattr(owner, name, wrap(name, getattr(owner, name)))

    def record(self, *values):
        state = [(resource.count, len(resource.queue)) for resource in self.resources]
        state += [self.container.level, *(list(store.items) for store in self.stores)]
        self.log.append(repr((self.env.now, values, state)))

    def spawn(self):
        self.processes.append(self.env.process(self.run_process(len(self.processes))))
        return self.processes[-1]

    def create_timeout(self):
        return self.env.timeout(self.random.choice(self.delays), self.random.randrange(100))

    def create_condition(self, depth=0):
        choose = self.random.choice
        if depth > 2 or (depth > 0 and self.random.random() < 0.6):
            return choose([self.create_timeout(), choose(self.shared), choose(self.processes)])
        events = [self.create_condition(depth + 1) for _ in range(self.random.randrange(4))]
        match len(events), self.random.randrange(5):
            case 2, 0 | 1:
                return events[0] | events[1]
            case 2, 2:
                return events[0] & events[1]
            case _, 3:
                return self.simpy.events.Condition(self.env, lambda _, count: count >= 2, events)
        return choose([self.env.all_of, self.env.any_of])(events)

    def wait(self, event):
        """Wait for `event` with a timeout, and return whether it occurred."""
        if self.random.random() < 0.1 and event.callbacks is not None:
            event.callbacks.append(lambda event: self.record("callback", event.ok))
        result = yield event | self.create_timeout()
        self.record([type(value).__name__ if isinstance(value, dict) else value for value in result.values()])
        return event in result

    def use_resource(self):
        resource = self.random.choice(self.resources)
        arguments = (self.random.randrange(3), self.random.random() < 0.7)
        with resource.request(*([] if resource is self.resources[0] else arguments)) as request:
            if (yield from self.wait(request)):
                self.record(request.usage_since)
                yield self.create_timeout()

    def transfer(self):
        store, number = self.random.choice([self.container, *self.stores]), self.random.randint(1, 6)
        if self.random.random() < 0.5:
            request = store.put(number)
        elif store is self.stores[2]:
            request = store.get(lambda item: item % 2 == number % 2)
        else:
            request = store.get(number) if store is self.container else store.get()
        with request:
            yield from self.wait(request)

    def perform_action(self):
        other, index = self.random.choice(self.processes), self.random.randrange(3)
        match self.random.randrange(10):
            case 0:
                self.record((yield self.create_timeout()))
            case 1:
                yield from self.wait(self.create_condition())
            case 2 | 3:
                yield from self.use_resource()
            case 4 | 5:
                yield from self.transfer()
            case 6 if len(self.processes) < 40:
                child = self.spawn()
                if index == 0:
                    self.record((yield child))
            case 7 if other.is_alive and other is not self.env.active_process:
                self.record(type(other.target).__name__)
                other.interrupt(index)
            case 8:
                event, self.shared[index] = self.shared[index], self.env.event()
                _ = event.succeed(index) if self.random.random() < 0.8 else event.fail(KeyError(index))
            case 9:
                self.record((yield self.shared[index]))

    def run_process(self, number):
        for _ in range(self.random.randrange(1, 25)):
            try:
                yield from self.perform_action()
            except self.simpy.Interrupt as interrupt:
                cause = interrupt.cause
                if not isinstance(cause, int):
                    cause = (self.processes.index(cause.by), cause.usage_since)
                self.record(number, "interrupted", cause)
            except KeyError as error:
                self.record(number, error)
        if self.random.random() < 0.1:
            raise KeyError(number)
        return number

    def run(self):
        """Run in segments, each of which ends in another way, and return the log."""
        for _ in range(30):
            try:
                match self.random.randrange(4):
                    case 0:
                        self.record(self.env.run(until=int(self.env.now) + 2))
                    case 1:
                        self.record(self.env.run(until=self.random.choice(self.processes)))
                    case 2:
                        self.record(self.env.peek(), self.env.step())
                    case 3:
                        self.record(self.env.run(until=self.create_timeout()))
            except (
                KeyError,
                RuntimeError,
                self.simpy.core.EmptySchedule,
                self.simpy.core.StopSimulation,
            ) as error:
                self.record(type(error).__name__)
        return list(self.log)


@pytest.mark.parametrize("is_patched", [False, True])
@pytest.mark.parametrize("clock", DELAYS)
def test_random_programs_match_simpy(clock, is_patched):
    entry_count = 0
    for seed in range(8 if is_patched else 30):
        expected = Program(reference, seed, DELAYS[clock], is_patched).run()
        assert Program(candidate, seed, DELAYS[clock], is_patched).run() == expected, f"seed {seed}"
        entry_count += len(expected)
    assert entry_count > 1500


def run_with_subclasses(simpy):
    """Extend each kind of class in the documented way, and return what the program observes."""
    base, log = simpy.resources.base, []

    class Deposit(base.Put):
        def __init__(self, account, amount):
            self.amount = amount
            super().__init__(account)

    class Account(base.BaseResource[Deposit, base.Get]):
        put = simpy.core.BoundClass(Deposit)

        def __init__(self, env):
            super().__init__(env, capacity=1)
            self.balance = 0

        def _do_put(self, event):
            self.balance += event.amount
            return event.succeed()

        def _do_get(self, event):
            if self.balance >= 5:
                self.balance -= 5
                return event.succeed((self._env.now, self.balance))

    class Stack(list):
        def append(self, request):
            self.insert(0, request)

    class LastComeResource(simpy.Resource):
        PutQueue = Stack

        def release(self, request):
            log.append(("release", self._env.now))
            return super().release(request)

    class Alarm(simpy.Timeout):
        def __init__(self, env, label):
            super().__init__(env, 1.5, value=label)

    class TracingEnvironment(simpy.Environment):
        def __init__(self, label):
            super().__init__(initial_time=10)

        def step(self):
            log.append([(*key, type(event).__name__) for *key, event in sorted(self._queue)])
            super().step()

    def use(name):
        with desk.request() as request:
            yield request
            yield account.put((yield Alarm(env, name)))
        log.append((name, (yield account.get())))

    env = TracingEnvironment("test")
    account, desk = Account(env), LastComeResource(env)
    for name in range(5):
        simpy.util.start_delayed(env, use(name), 1)
    env.run()
    return log


def test_subclasses_match_simpy():
    assert run_with_subclasses(candidate) == run_with_subclasses(reference)


def serve_long_priority_queue(simpy, seed):
    """Return the order of a queue after each of many requests, cancellations and changes by the program."""
    generator, env, log = random.Random(seed), simpy.Environment(), []
    resource, numbers = simpy.PriorityResource(env), {}

    def request(priority):
        event = resource.request(priority)
        numbers[event] = len(numbers)
        return event

    def assign_key():
        generator.choice(resource.queue).key = (generator.randrange(9), 0, False)

    def swap_ends():
        resource.queue[0], resource.queue[-1] = resource.queue[-1], resource.queue[0]

    class Priority(float):
        pass

    class Aging:
        """A priority that changes while its request waits."""

        def __lt__(self, other):
            return 9 - len(log) % 10 < other

        def __gt__(self, other):
            return 9 - len(log) % 10 > other

    changes = [
        assign_key,
        swap_ends,
        resource.queue.reverse,
        lambda: resource.queue.insert(0, resource.queue.pop()),
        lambda: resource.queue.extend([resource.queue.pop(0)]),
        lambda: resource.queue.sort(key=numbers.get),
        lambda: request(Aging()),
        lambda: request(Priority("nan")),
    ]
    for index in range(1, 400):
        request(generator.choice([0, 1, 2.5, Fraction(7, 2), 8]))
        if index % 7 == 0:
            generator.choice(resource.queue).cancel()
        if index % 5 == 0:
            resource.release(resource.users[0])
            env.run(env.now + 1)
        if index % 130 == 0:
            changes[seed]()
        log.append([numbers[event] for event in resource.queue])
    return log


@pytest.mark.parametrize("seed", range(8))
def test_a_long_priority_queue_has_the_same_order(seed):
    assert serve_long_priority_queue(candidate, seed) == serve_long_priority_queue(reference, seed)


def schedule_at_random(simpy, seed):
    """Return the order and the times of events that have any priority, and delays that may be negative."""
    generator, env, log = random.Random(seed), simpy.Environment(), []

    def schedule_more(event):
        log.append((event.value, env.now, env.peek()))
        for index in range(generator.randrange(4) if len(log) < 300 else 0):
            follower = env.event()
            follower.callbacks.append(schedule_more)
            if generator.random() < 0.3:
                follower.succeed((len(log), index))
            else:
                follower._ok, follower._value = True, (len(log), index)
                delay = generator.choice([0, 0, 0, 1, 1, -1] if generator.random() < 0.98 else [0.0, 1.0])
                env.schedule(follower, generator.choice([-1, 0, 0, 1, 1, 2]), delay)

    for index in range(5):
        env.timeout(0, index).callbacks.append(schedule_more)
    env.run()
    return repr(log)


@pytest.mark.parametrize("seed", range(10))
def test_events_with_any_priority_and_delay_have_the_same_order(seed):
    assert schedule_at_random(candidate, seed) == schedule_at_random(reference, seed)
