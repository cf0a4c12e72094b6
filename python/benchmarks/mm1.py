"""Times an M/M/1 queue of three atomic models, and the same on PythonPDEVS if that can be imported.

Usage: python mm1.py [END_TIME]. Each figure is the least CPU time of several interleaved runs.
"""

import importlib.util
import logging.handlers
import sys
import time
from collections import deque
from random import Random

import imminent as im

LOAD = 0.9
ROUND_COUNT = 7


class Generator(im.Atomic):
    outputs = {"job": float}

    def __init__(self):
        self.draw = Random(1).expovariate
        self.clock = self.interval = self.draw(LOAD)

    def time_advance(self):
        return self.interval

    def output(self, y):
        y.job.send(self.clock)

    def internal(self):
        self.interval = self.draw(LOAD)
        self.clock += self.interval


class Server(im.Atomic):
    inputs = {"job": float}
    outputs = {"done": float}

    def __init__(self):
        self.draw, self.queue, self.left = Random(2).expovariate, deque(), im.INFINITY

    def time_advance(self):
        return self.left

    def output(self, y):
        y.done.send(self.queue[0])

    def internal(self):
        self.queue.popleft()
        self.left = self.draw(1.0) if self.queue else im.INFINITY

    def external(self, elapsed, x):
        self.left = self.left - elapsed if self.queue else self.draw(1.0)
        self.queue.extend(x.job)


class Collector(im.Atomic):
    inputs = {"done": float}

    def __init__(self):
        self.clock, self.count, self.total = 0.0, 0, 0.0

    def time_advance(self):
        return im.INFINITY

    def external(self, elapsed, x):
        self.clock += elapsed
        for created in x.done:
            self.count += 1
            self.total += self.clock - created


def prepare_imminent(until):
    """Return the function that runs the model, and the collector."""
    model, collector = im.Coupled(), Collector()
    server = model.add("server", Server())
    model.connect(model.add("generator", Generator()).job, server.job)
    model.connect(server.done, model.add("collector", collector).done)
    simulation = im.Simulation(model)
    return lambda: simulation.run(until), collector


def prepare_reference(until, model_module, simulator_module):
    """Return the same for PythonPDEVS. The methods have the statements of those above."""
    base = model_module.AtomicDEVS

    class ReferenceGenerator(base):
        def __init__(self):
            base.__init__(self, "generator")
            Generator.__init__(self)
            self.job = self.addOutPort("job")

        timeAdvance = Generator.time_advance
        intTransition = Generator.internal

        def outputFnc(self):
            return {self.job: [self.clock]}

    class ReferenceServer(base):
        def __init__(self):
            base.__init__(self, "server")
            Server.__init__(self)
            self.job, self.done = self.addInPort("job"), self.addOutPort("done")

        timeAdvance = Server.time_advance
        intTransition = Server.internal

        def outputFnc(self):
            return {self.done: [self.queue[0]]}

        def extTransition(self, inputs):
            self.left = self.left - self.elapsed if self.queue else self.draw(1.0)
            self.queue.extend(inputs[self.job])

    class ReferenceCollector(base):
        def __init__(self):
            base.__init__(self, "collector")
            Collector.__init__(self)
            self.done = self.addInPort("done")

        timeAdvance = Collector.time_advance

        def extTransition(self, inputs):
            self.clock += self.elapsed
            for created in inputs[self.done]:
                self.count += 1
                self.total += self.clock - created

    model = type("Queue", (model_module.CoupledDEVS,), {})("queue")
    generator, server, collector = (
        model.addSubModel(it()) for it in (ReferenceGenerator, ReferenceServer, ReferenceCollector)
    )
    model.connectPorts(generator.job, server.job)
    model.connectPorts(server.done, collector.done)
    simulator = simulator_module.Simulator(model)
    simulator.setTerminationTime(until)
    return simulator.simulate, collector


def main():
    until = float(sys.argv[1]) if sys.argv[1:] else 20_000.0
    engines = {"Imminent": lambda: prepare_imminent(until)}
    if importlib.util.find_spec("pypdevs"):
        # PythonPDEVS would log to a syslog socket.
        logging.handlers.SysLogHandler = lambda *_, **__: logging.NullHandler()
        from pypdevs import DEVS, minimal, simulator

        engines["PythonPDEVS"] = lambda: prepare_reference(until, DEVS, simulator)
        engines["PythonPDEVS, minimal"] = lambda: prepare_reference(until, minimal, minimal)
    seconds, collectors = {name: [] for name in engines}, {}
    for _ in range(ROUND_COUNT):
        for name, prepare in engines.items():
            run, collectors[name] = prepare()
            start = time.process_time()
            run()
            seconds[name].append(time.process_time() - start)
    for name, collector in collectors.items():
        # Each job takes four transitions.
        nanoseconds = min(seconds[name]) / (4 * collector.count) * 1e9
        ratio = min(seconds[name]) / min(seconds["Imminent"])
        stay = collector.total / collector.count
        print(f"{name:21} {nanoseconds:7.0f} ns {ratio:5.1f}x  {collector.count} jobs, mean stay {stay:.3f}")


if __name__ == "__main__":
    main()
