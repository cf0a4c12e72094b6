"""Resources with a limited number of users."""

from __future__ import annotations

from operator import attrgetter
from typing import Any

from imminent.process._engine import Event, PreemptiveResource, PriorityResource, Process, Resource
from imminent.process.resources.base import Get, Put

__all__ = [
    "Preempted",
    "PreemptiveResource",
    "PriorityRequest",
    "PriorityResource",
    "Release",
    "Request",
    "Resource",
    "SortedQueue",
]


class Preempted:
    """The cause of an interrupt by a preemption: the process `by` took the slot of `resource`."""

    def __init__(self, by: Process | None, usage_since: float | None, resource: Resource) -> None:
        self.by, self.usage_since, self.resource = by, usage_since, resource


class Request(Put[Resource]):
    """A request for a slot of `resource`. The end of a `with` block releases or cancels it."""

    usage_since: float | None = Event._operand
    """The time of the grant."""

    def __init__(self, resource: Resource) -> None:
        self._prepare_usage()
        super().__init__(resource)


class Release(Get[Resource]):
    """Releases the slot of `request`. It is triggered immediately."""

    request: Request = Event._operand

    def __init__(self, resource: Resource, request: Request) -> None:
        self.request = request
        super().__init__(resource)


class PriorityRequest(Request):
    """A request that is sorted by `key`: its `priority`, its `time`, and whether it may `preempt`."""

    __slots__ = ("key", "preempt", "priority", "time")

    priority: float
    preempt: bool
    time: float
    key: tuple[Any, ...]

    def __init__(self, resource: Resource, priority: float = 0, preempt: bool = True) -> None:
        self._prepare_priority(resource, priority, preempt)
        super().__init__(resource)


_get_key = attrgetter("key")


class SortedQueue(list[Any]):
    """A list of at most `maxlen` requests, in order of their `key`."""

    def __init__(self, maxlen: int | None = None) -> None:
        self.maxlen = maxlen

    def append(self, item: Any) -> None:
        """Insert `item` after those with an equal key. Raises `RuntimeError` if the queue is full."""
        if self.maxlen is not None and len(self) >= self.maxlen:
            raise RuntimeError("Cannot append event. Queue is full.")
        list.append(self, item)
        if len(self) > 1:
            # A program may have changed the key of a request that waits.
            self.sort(key=_get_key)


PriorityResource.PutQueue = SortedQueue
