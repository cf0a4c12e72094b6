"""Models that several test modules use."""

from collections import deque
from pathlib import Path

import imminent as im

REPOSITORY = Path(__file__).parents[2]
MM1_PATH = REPOSITORY / "examples" / "mm1.toml"


class Processor(im.Atomic):
    inputs = {"job": im.Job}
    outputs = {"done": im.Job}

    def __init__(self, service: float) -> None:
        self.service, self.left, self.queue = service, service, deque()

    def time_advance(self):
        return self.left if self.queue else im.INFINITY

    def output(self, y):
        y.done.send(self.queue[0])

    def internal(self):
        self.queue.popleft()
        self.left = self.service

    def external(self, elapsed, x):
        if self.queue:
            self.left -= elapsed
        self.queue.extend(x.job)


class Source(im.Atomic):
    """Sends each message one unit after the previous one."""

    def __init__(self, messages, message_type=object):
        self.outputs = {"output": message_type}
        self.messages = deque(messages)

    def time_advance(self):
        return 1 if self.messages else im.INFINITY

    def output(self, y):
        y.output.send(self.messages[0])

    def internal(self):
        self.messages.popleft()


class Sink(im.Atomic):
    def __init__(self, message_type=object):
        self.inputs = {"input": message_type}
        self.received = []

    def time_advance(self):
        return im.INFINITY

    def external(self, elapsed, x):
        self.received += [(x.now, message) for message in x.input]


class Clock(im.Atomic):
    def __init__(self, period=1.0):
        self.period, self.count = period, 0

    def time_advance(self):
        return self.period

    def internal(self):
        self.count += 1


def build_shop(interval="exponential(3)", service=2.5):
    shop = im.Coupled()
    arrivals = shop.add("arrivals", im.blocks.JobGenerator(interval=interval))
    cpu = shop.add("cpu", Processor(service))
    stats = shop.add("stats", im.blocks.Transducer())
    shop.connect(arrivals.output, cpu.job)
    shop.connect(cpu.done, stats.solved)
    return shop


def build_chain(*models):
    """Couple the `output` of each model to the `input` of the next. They are called `m0`, `m1` and so on."""
    chain, previous = im.Coupled(), None
    for index, model in enumerate(models):
        handle = chain.add(f"m{index}", model)
        if previous:
            chain.connect(previous.output, handle.input)
        previous = handle
    return chain


def run_model(model, until=None, **options):
    simulation = im.Simulation(model, **options)
    simulation.run(until)
    return simulation
