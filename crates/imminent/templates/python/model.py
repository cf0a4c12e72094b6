"""A shop in which one processor serves random arrivals. `python model.py --help` lists the commands."""

from collections import deque

import imminent as im


class Processor(im.Atomic):
    """Serves jobs in order of arrival, each for the time `service`."""

    inputs = {"job": im.Job}
    outputs = {"done": im.Job}

    def __init__(self, service: float) -> None:
        self.service = service
        self.remaining = service
        self.queue: deque[im.Job] = deque()

    def time_advance(self) -> float:
        return self.remaining if self.queue else im.INFINITY

    def output(self, y: im.Outputs) -> None:
        y.done.send(self.queue[0])

    def internal(self) -> None:
        self.queue.popleft()
        self.remaining = self.service

    def external(self, elapsed: float, x: im.Inputs) -> None:
        if self.queue:
            self.remaining -= elapsed
        self.queue.extend(x.job)


def build(interval: float = 3.0, service: float = 2.0) -> im.Scenario:
    """Return the shop. `--set` and `--vary` change these parameters."""
    shop = im.Coupled()
    arrivals = shop.add("arrivals", im.blocks.JobGenerator(interval=f"exponential({interval})"))
    cpu = shop.add("cpu", Processor(service))
    stats = shop.add("stats", im.blocks.Transducer())
    shop.connect(arrivals.output, cpu.job)
    shop.connect(arrivals.output, stats.arrived)
    shop.connect(cpu.done, stats.solved)
    return im.Scenario(shop, until=10_000)


if __name__ == "__main__":
    im.main(build)
