"""Runs an environment as a component of a coupled model."""

from __future__ import annotations

from decimal import Decimal
from fractions import Fraction
from itertools import islice
from typing import TYPE_CHECKING, Any, Final

from imminent._atomic import INFINITY, Atomic
from imminent._errors import BuildError, SimulationError
from imminent.process._engine import Environment, Event, Process, ResourceEvent, Store, convert_to_ticks
from imminent.process.events import Condition, Initialize, Timeout
from imminent.process.rt import RealtimeEnvironment

if TYPE_CHECKING:
    from collections.abc import Iterator, Mapping

    from imminent._native import Inputs, Outputs, Reporter, Setup
    from imminent.process._engine import BaseResource
    from imminent.process.resources.store import StoreGet

_TICKS_PER_UNIT: Final = 10**9
_MAX_EVENTS_PER_INSTANT: Final = 10_000_000
_MAX_DESCRIBED_COUNT: Final = 16
_MAX_LISTED_COUNT: Final = 4


class CoupledEnvironment(Environment):
    """An environment with ports and results, for use in an `imminent.Coupled`.

    `inputs` and `outputs` declare the ports as for an `imminent.Atomic`, here or on a subclass.
    """

    inputs: Mapping[str, Any] = {}
    outputs: Mapping[str, Any] = {}

    def __init__(
        self,
        initial_time: float = 0,
        *,
        inputs: Mapping[str, Any] | None = None,
        outputs: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__(initial_time)
        if inputs is not None:
            self.inputs = inputs
        if outputs is not None:
            self.outputs = outputs
        self._inboxes: dict[str, Store] = {}
        self._unsent: list[tuple[str, int | None, Any]] = []
        self._monitored: dict[str, BaseResource[Any, Any]] = {}
        self._warm_up = 0.0

    def send(self, port: str, message: Any) -> None:
        """Send `message` on an output, such as `"done"` or `"to[2]"`, in the next step of this instant."""
        self._unsent.append((*_parse_port(port, self.outputs, "output"), message))

    def receive(self, port: str) -> StoreGet:
        """Return a request whose value is the next message on an input. Messages are queued until then.

        With a timeout, use it in a `with` statement, which cancels the request if it still waits.
        """
        return self._get_inbox(port).get()

    def monitor(self, name: str, resource: BaseResource[Any, Any]) -> None:
        """Report the statistics of `resource` under `name`, as the blocks do."""
        if name in self._monitored:
            raise ValueError(f"the environment already monitors a resource called `{name}`")
        self._monitored[name] = resource
        resource._start_statistics(self._warm_up)

    def initialize(self, setup: Setup) -> None:
        """Prepare the run, once before the first step. `setup.random()` returns a seeded random stream."""

    def results(self, end: float, out: Reporter) -> None:
        """Report further results of a run that ends at `end`, with `out.report(name, value)`."""

    def _get_inbox(self, port: str) -> Store:
        if port not in self._inboxes:
            _parse_port(port, self.inputs, "input")
            self._inboxes[port] = Store(self)
        return self._inboxes[port]


def _parse_port(label: str, ports: Mapping[str, Any], direction: str) -> tuple[str, int | None]:
    """Return the name of a port and its index, if it is an element of an array."""
    name, _, index = label.removesuffix("]").partition("[")
    size = getattr(ports.get(name), "size", None)
    if isinstance(size, int) and index.isdecimal() and int(index) < size:
        return name, int(index)
    if label in ports and not isinstance(size, int):
        return label, None
    raise ValueError(f"the environment has no {direction} `{label}`; its {direction}s are {list(ports)}")


class EnvironmentModel(Atomic):
    """The atomic model that runs `env`. Each transition processes the events of one tick."""

    def __init__(self, env: Environment) -> None:
        if isinstance(env, RealtimeEnvironment):
            raise BuildError(
                "a `RealtimeEnvironment` cannot be a component; run the whole model in real time"
            )
        self.env = env
        # A plain environment has no ports, and its subclass may use those names for something else.
        self._ports = env if isinstance(env, CoupledEnvironment) else CoupledEnvironment()
        self.inputs, self.outputs = self._ports.inputs, self._ports.outputs
        self._tick: float = 0
        self._next_tick: float = 0
        self._processes: list[Process] = []
        self._pruning_threshold = 0

    def initialize(self, setup: Setup) -> None:
        if hasattr(self.env, "_started_processes"):
            raise BuildError(
                "this environment is already a component of a simulation, which changes its state; create "
                "a new one for each component and each simulation, as a model function does"
            )
        callbacks = (callback for *_, event in self.env._queue for callback in event.callbacks or ())
        targets = (getattr(callback, "__self__", None) for callback in callbacks)
        self._processes += (target for target in targets if isinstance(target, Process))
        self.env._started_processes = self._processes
        self._tick = self._next_tick = convert_to_ticks(setup.now)
        if convert_to_ticks(self.env.now) < self._tick:
            self._move_start()
        self._ports._warm_up = setup.warm_up
        for resource in self._ports._monitored.values():
            resource._start_statistics(setup.warm_up)
        self._ports.initialize(setup)

    def _move_start(self) -> None:
        """Set the clock to the current tick, and delay each scheduled event by as much."""
        env, created, entries = self.env, self.env.now, self.env._queue
        Environment.__init__(env, self._convert_tick())
        for time, priority, _, event in entries:
            Environment.schedule(env, event, priority, time - created)

    def time_advance(self) -> float | Fraction:
        ticks = self._next_tick - self._tick
        # A float would not give the same number of ticks again.
        return Fraction(int(ticks), _TICKS_PER_UNIT) if 2**50 < ticks < INFINITY else ticks / _TICKS_PER_UNIT

    def output(self, y: Outputs) -> None:
        for name, index, message in self._ports._unsent:
            port: Any = y[name]
            (port if index is None else port[index]).send(message)

    def internal(self) -> None:
        self._tick = self._next_tick
        self._ports._unsent.clear()
        self._process_events()

    def external(self, elapsed: float, x: Inputs) -> None:
        self._tick += convert_to_ticks(elapsed)
        # The rounding error of a long `elapsed` must not move the clock past an event.
        self.env._now = max(self.env.now, min(self._convert_tick(), self.env.peek()))
        for port, message in x:
            self._ports._get_inbox(port).put(message)
        self._process_events()

    def _convert_tick(self) -> Any:
        """Return the current tick as a number of the clock's type, if that can hold it."""
        now, tick = self.env.now, int(self._tick)
        if isinstance(now, Fraction | Decimal):
            return type(now)(tick) / _TICKS_PER_UNIT
        is_integer = isinstance(now, int) and tick % _TICKS_PER_UNIT == 0
        return tick // _TICKS_PER_UNIT if is_integer else tick / _TICKS_PER_UNIT

    def _process_events(self) -> None:
        next_tick = self.env._process_tick(self._tick, _MAX_EVENTS_PER_INSTANT + 16 * len(self._processes))
        if next_tick is None:
            raise SimulationError(f"the processes are in a zero-time loop ({self.describe()})")
        self._next_tick = self._tick if self._ports._unsent else next_tick
        if len(self._processes) > self._pruning_threshold:
            self._processes[:] = self._iter_alive()
            self._pruning_threshold = 2 * len(self._processes) + 64

    def _iter_alive(self) -> Iterator[Process]:
        return (process for process in self._processes if process.is_alive)

    def results(self, end: float, out: Reporter) -> None:
        for name, resource in self._ports._monitored.items():
            results, warnings = resource._report_statistics(name, end)
            for key, count, number, is_snapshot in results:
                (out.report_snapshot if is_snapshot else out.report)(key, number if count is None else count)
            for warning in warnings:
                out.warn(warning)
        self._ports.results(end, out)
        count = sum(1 for _ in self._iter_alive())
        out.report_snapshot("processes", count)
        awaits_input = any(inbox.get_queue for inbox in self._ports._inboxes.values())
        if count and self.env.peek() == INFINITY and not awaits_input:
            subject = "1 process is" if count == 1 else f"{count} processes are"
            processes = self._describe_processes(_MAX_LISTED_COUNT)
            out.warn(f"{subject} still blocked, and no event or input can resume any of them ({processes})")

    def phase(self) -> str:
        if self._ports._unsent:
            return "sending"
        if self.env.peek() != INFINITY:
            return "holding"
        return "waiting" if any(self._iter_alive()) else "finished"

    def describe(self) -> str:
        return self._describe_processes(_MAX_DESCRIBED_COUNT) or "no processes"

    def _describe_processes(self, max_count: int) -> str:
        alive = self._iter_alive()
        parts = [f"{it.name}: {self._describe_event(it.target)}" for it in islice(alive, max_count)]
        if omitted_count := sum(1 for _ in alive):
            parts.append(f"{omitted_count} more processes")
        return "; ".join(parts)

    def _describe_event(self, event: Event | None, is_nested: bool = False) -> str:
        """Return what a process that yields `event` waits for, without any address."""
        match event:
            case None | Initialize():
                return "ready"
            case Timeout():
                return f"timeout({event._delay})"
            case Process():
                return f"join {event.name}"
            case Condition() if not is_nested:
                parts = (self._describe_event(part, True) for part in event._events[:_MAX_LISTED_COUNT])
                ellipsis = ", …" if len(event._events) > _MAX_LISTED_COUNT else ""
                return f"{event._evaluate.__name__}({', '.join(parts)}{ellipsis})"
            case ResourceEvent():
                for prefix, named in ("receive from", self._ports._inboxes), ("", self._ports._monitored):
                    for name, resource in named.items():
                        if resource is event.resource:
                            return f"{prefix or type(event).__name__ + ' for'} {name}"
        return type(event).__name__
