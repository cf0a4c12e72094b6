"""Events, processes and conditions."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterable
from typing import TYPE_CHECKING, Any, Final, NewType, TypeAlias, TypeVar

from imminent.process import _engine
from imminent.process._engine import PENDING, Condition, ConditionValue, Event, Process
from imminent.process.exceptions import Interrupt

if TYPE_CHECKING:
    from imminent.process._engine import Environment

__all__ = [
    "NORMAL",
    "PENDING",
    "URGENT",
    "AllOf",
    "AnyOf",
    "Condition",
    "ConditionValue",
    "Event",
    "EventCallback",
    "EventCallbacks",
    "EventPriority",
    "EventType",
    "Initialize",
    "Interrupt",
    "Interruption",
    "Process",
    "ProcessGenerator",
    "Timeout",
]

EventPriority = NewType("EventPriority", int)

URGENT: Final = EventPriority(0)
"""The priority of interrupts and of the start of a process."""

NORMAL: Final = EventPriority(1)
"""The default priority of an event."""

EventType = TypeVar("EventType", bound=Event)
EventCallback: TypeAlias = Callable[[EventType], None]
EventCallbacks: TypeAlias = list[EventCallback[EventType]]
ProcessGenerator: TypeAlias = Generator[Event, Any, Any]


class Timeout(Event):
    """An event that succeeds with `value` after `delay`. It raises `ValueError` if `delay` is negative."""

    _delay = Event._operand

    def __init__(self, env: Environment, delay: float, value: Any = None) -> None:
        self._start_timeout(env, delay, value)

    def _desc(self) -> str:
        value = "" if self._value is None else f", value={self._value}"
        return f"{type(self).__name__}({self._delay}{value})"


class Initialize(Event):
    """The event that starts `process`."""

    def __init__(self, env: Environment, process: Process) -> None:
        _engine.start_initialization(self, env, process)


class Interruption(Event):
    """The event that raises `Interrupt(cause)` in `process`."""

    process: Process = Event._operand

    def __init__(self, process: Process, cause: Any) -> None:
        _engine.start_interruption(self, process, cause)


class AllOf(Condition):
    """A condition that succeeds when all of `events` have, and fails when one of them does."""

    def __init__(self, env: Environment, events: Iterable[Event]) -> None:
        super().__init__(env, Condition.all_events, events)


class AnyOf(Condition):
    """A condition that is triggered with the first of `events`."""

    def __init__(self, env: Environment, events: Iterable[Event]) -> None:
        super().__init__(env, Condition.any_events, events)
