"""Paces a simulator by the wall clock, and passes it input."""

from __future__ import annotations

import math
import threading
import time
from collections import deque
from pathlib import Path
from typing import TYPE_CHECKING, Any

from imminent.pypdevs.util import DEVSException

if TYPE_CHECKING:
    from imminent.pypdevs.DEVS import Port
    from imminent.pypdevs.simulator import Simulator

# How often Tk's event loop looks for input, in milliseconds.
_TK_POLL_INTERVAL = 10


class RealTimeDriver:
    """Executes each step once its time has come. `scale` is the number of seconds in one unit."""

    def __init__(self) -> None:
        self.scale = 1.0
        self.ports: dict[str, Port] = {}
        self.input_file: str | None = None
        # It is "threads", "loop", or the root of Tk.
        self.platform: Any = "threads"
        self._simulator: Simulator | None = None
        self._scheduled: deque[tuple[float, Port, str | None]] = deque()
        self._interrupts: deque[tuple[float, Port, str | None]] = deque()
        self._has_input = threading.Event()
        self._start_time = math.inf

    def start(self, simulator: Simulator) -> None:
        """Execute the steps at the current time, and continue in the background."""
        if self._simulator is not None:
            raise DEVSException("a real-time simulation is already running")
        self._scheduled = deque(sorted(self._read_input_file(), key=lambda event: event[0]))
        self._simulator = simulator
        self._start_time = time.monotonic() - simulator._engine.clock[0] * self.scale
        if self.platform == "threads":
            self.advance()
            threading.Thread(target=self._run_thread, daemon=True).start()
        elif self.platform == "loop":
            self.advance()
        else:
            self._poll_in_tk()

    def interrupt(self, text: str) -> None:
        """Queue input of the form `port value`. Any thread can call this."""
        self._interrupts.append((self._read_clock(), *self._parse_event(text)))
        self._has_input.set()

    def advance(self) -> float:
        """Execute the steps that are due, and return the seconds until the next one."""
        if (simulator := self._simulator) is None:
            return math.inf
        now = min(self._read_clock(), simulator._until)
        has_ended = False
        while not has_ended:
            queues = [queue for queue in (self._scheduled, self._interrupts) if queue and queue[0][0] <= now]
            event = min(queues, key=lambda queue: queue[0][0]).popleft() if queues else None
            has_ended = simulator._run_until(event[0] if event else now)
            if event is None:
                break
            if not has_ended:
                simulator._deliver_input(max(event[0], simulator._engine.clock[0]), event[1], event[2])
        simulator._server.flush()
        if has_ended or now >= simulator._until:
            simulator._finish_run()
            self._simulator = None
        times = [
            simulator._engine.next_timestamp[0],
            simulator._until,
            self._scheduled[0][0] if self._scheduled else math.inf,
        ]
        return max(0.0, (min(times) - self._read_clock()) * self.scale)

    def _run_thread(self) -> None:
        while True:
            self._has_input.clear()
            timeout = self.advance()
            if self._simulator is None:
                return
            self._has_input.wait(min(timeout, threading.TIMEOUT_MAX / 2))

    def _poll_in_tk(self) -> None:
        timeout = self.advance()
        if self._simulator is not None:
            self.platform.after(math.ceil(min(1000 * timeout, _TK_POLL_INTERVAL)), self._poll_in_tk)

    def _read_clock(self) -> float:
        return max(0.0, time.monotonic() - self._start_time) / self.scale

    def _parse_event(self, text: str) -> tuple[Port, str | None]:
        name, _, value = text.partition(" ")
        if name not in self.ports:
            raise DEVSException(
                f"'{name}' is not one of the names given to `setRealTimePorts`: {list(self.ports)}"
            )
        return self.ports[name], value or None

    def _read_input_file(self) -> list[tuple[float, Port, str | None]]:
        lines = Path(self.input_file).read_text(encoding="utf-8-sig").splitlines() if self.input_file else []
        events = []
        for number, line in enumerate(lines, 1):
            try:
                if line.strip():
                    stamp, event = line.split(maxsplit=1)
                    events.append((float(stamp), *self._parse_event(event.rstrip())))
            except ValueError:
                raise DEVSException(
                    f"{self.input_file}:{number}: expected `time port value`, not {line!r}"
                ) from None
        return events
