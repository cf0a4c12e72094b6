"""An environment that follows the wall clock."""

from __future__ import annotations

import time

from imminent.process.core import EmptySchedule, Environment, Infinity, SimTime

__all__ = ["RealtimeEnvironment"]


class RealtimeEnvironment(Environment):
    """An environment in which one unit of time takes `factor` seconds.

    If `strict`, `step` raises `RuntimeError` when it is more than one unit late.
    """

    def __init__(self, initial_time: SimTime = 0, factor: float = 1.0, strict: bool = True) -> None:
        super().__init__(initial_time)
        self._factor, self._strict = factor, strict
        self.env_start, self.real_start = initial_time, time.monotonic()

    @property
    def factor(self) -> float:
        """The number of seconds in one unit of time."""
        return self._factor

    @property
    def strict(self) -> bool:
        """Whether a late step raises `RuntimeError`."""
        return self._strict

    def sync(self) -> None:
        """Make the current wall-clock time correspond to `initial_time`, such as after a slow setup."""
        self.real_start = time.monotonic()

    def step(self) -> None:
        """Sleep until the next event is due, and process it."""
        event_time = self.peek()
        if event_time == Infinity:
            raise EmptySchedule
        deadline = self.real_start + (event_time - self.env_start) * self.factor
        lateness = time.monotonic() - deadline
        if self.strict and lateness > self.factor:
            raise RuntimeError(f"Simulation too slow for real time ({lateness:.3f}s).")
        while (remaining := deadline - time.monotonic()) > 0:
            time.sleep(remaining)
        super().step()
