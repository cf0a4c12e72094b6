"""Models in the style of PythonPDEVS. `module` has their base classes."""

import random
from importlib import import_module
from types import SimpleNamespace

INFINITY = float("inf")


class Job:
    def __init__(self, number, created):
        self.number, self.created, self.visits = number, created, []

    def __str__(self):
        return f"job {self.number}"


def define_models(module="imminent.pypdevs.DEVS"):
    base = import_module(module)

    class Generator(base.AtomicDEVS):
        def __init__(self, name, draw_interval, is_classic=False):
            super().__init__(name)
            self.output = self.addOutPort("output")
            self.draw_interval, self.is_classic = draw_interval, is_classic
            self.state, self.interval, self.now = 0, draw_interval(), 0.0

        def timeAdvance(self):
            return self.interval

        def outputFnc(self):
            job = Job(self.state, self.now + self.interval)
            return {self.output: job if self.is_classic else [job]}

        def intTransition(self):
            self.now += self.interval
            self.interval = self.draw_interval()
            return self.state + 1

    class Server(base.AtomicDEVS):
        def __init__(self, name, draw_service, is_classic=False):
            super().__init__(name)
            self.input, self.output = self.addInPort("input"), self.addOutPort("output")
            self.draw_service, self.is_classic = draw_service, is_classic
            self.state, self.remaining = [], INFINITY

        def timeAdvance(self):
            return self.remaining

        def outputFnc(self):
            return {self.output: self.state[0] if self.is_classic else self.state[:1]}

        def intTransition(self):
            self.remaining = self.draw_service() if len(self.state) > 1 else INFINITY
            return self.state[1:]

        def extTransition(self, inputs):
            self.remaining = max(0.0, self.remaining - self.elapsed) if self.state else self.draw_service()
            jobs = [inputs[self.input]] if self.is_classic else inputs[self.input]
            for job in jobs:
                job.visits.append(self.name)
            return self.state + jobs

    class Collector(base.AtomicDEVS):
        def __init__(self, name="collector", is_classic=False):
            super().__init__(name)
            self.input, self.is_classic = self.addInPort("input"), is_classic
            self.state, self.now = [], 0.0

        def extTransition(self, inputs):
            self.now += self.elapsed
            for message in [inputs[self.input]] if self.is_classic else inputs[self.input]:
                self.state.append((self.now, message))
            return self.state

    class Queue(base.CoupledDEVS):
        def __init__(self, draw_interval, draw_service, is_classic=False):
            super().__init__("queue")
            self.generator = self.addSubModel(Generator("generator", draw_interval, is_classic))
            self.desk = self.addSubModel(Server("desk", draw_service, is_classic))
            self.collector = self.addSubModel(Collector("collector", is_classic))
            self.connectPorts(self.generator.output, self.desk.input)
            self.connectPorts(self.desk.output, self.collector.input)

    def create_mm1(seed, is_classic=False):
        stream = random.Random(seed)
        return Queue(lambda: stream.expovariate(0.8), lambda: stream.expovariate(1), is_classic)

    return SimpleNamespace(
        Generator=Generator, Server=Server, Collector=Collector, Queue=Queue, create_mm1=create_mm1
    )
