"""The environment, which holds the clock and the scheduled events."""

from __future__ import annotations

from types import MethodType
from typing import TYPE_CHECKING, Any, Final, Generic, NoReturn, TypeAlias, TypeVar

from imminent.process._engine import Environment
from imminent.process.events import (
    NORMAL,
    URGENT,
    AllOf,
    AnyOf,
    Event,
    EventPriority,
    Process,
    ProcessGenerator,
    Timeout,
)

if TYPE_CHECKING:
    from collections.abc import Callable

__all__ = [
    "NORMAL",
    "URGENT",
    "AllOf",
    "AnyOf",
    "BoundClass",
    "EmptySchedule",
    "Environment",
    "Event",
    "EventPriority",
    "Infinity",
    "Process",
    "ProcessGenerator",
    "SimTime",
    "StopSimulation",
    "Timeout",
]

Infinity: Final = float("inf")
"""The time of the next event when there is none."""

SimTime: TypeAlias = int | float

_Instance = TypeVar("_Instance")


class BoundClass(Generic[_Instance]):
    """A class attribute that makes `cls` behave like a method: the object is its first argument."""

    def __init__(self, cls: type[_Instance]) -> None:
        self.cls = cls

    def __get__(self, instance: object, owner: type | None = None) -> Callable[..., _Instance]:
        return self.cls if instance is None else MethodType(self.cls, instance)

    @staticmethod
    def bind_early(instance: Any) -> None:
        """Store each `BoundClass` of the class of `instance` on the instance, which makes calls faster."""
        for name, attribute in vars(type(instance)).items():
            if isinstance(attribute, BoundClass):
                setattr(instance, name, attribute.__get__(instance))


class EmptySchedule(Exception):
    """Raised by `Environment.step` when no event is scheduled."""


class StopSimulation(Exception):
    """Makes `Environment.run` return the exception's argument."""

    @classmethod
    def callback(cls, event: Event) -> NoReturn:
        """End the run with the value of `event`, or with its exception."""
        raise cls(event.value) if event.ok else event.value
