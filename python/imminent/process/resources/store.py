"""Resources that hold objects."""

from __future__ import annotations

import heapq
from typing import TYPE_CHECKING, Any, NamedTuple

from imminent.process._engine import Event, Store
from imminent.process.resources.base import Get, Put

if TYPE_CHECKING:
    from collections.abc import Callable

__all__ = ["FilterStore", "FilterStoreGet", "PriorityItem", "PriorityStore", "Store", "StoreGet", "StorePut"]


class StorePut(Put[Store]):
    """A request to add `item` once `store` has capacity."""

    item: Any = Event._operand

    def __init__(self, store: Store, item: Any) -> None:
        self.item = item
        super().__init__(store)


class StoreGet(Get[Store]):
    """A request whose value is the next item of the store."""


def _accept_any(item: Any) -> bool:
    return True


class FilterStoreGet(StoreGet):
    """A request whose value is the first item for which `filter` is true."""

    filter: Callable[[Any], bool] = Event._operand

    def __init__(self, resource: FilterStore, filter: Callable[[Any], bool] = _accept_any) -> None:
        self.filter = filter
        super().__init__(resource)


class PriorityItem(NamedTuple):
    """An `item` for a `PriorityStore`, which is ordered by its `priority` alone."""

    priority: Any
    item: Any

    def __lt__(self, other: PriorityItem) -> bool:  # type: ignore[override]
        return bool(self.priority < other.priority)


class PriorityStore(Store):
    """A store that returns its smallest item first. `items` is a heap."""

    def _do_put(self, event: StorePut) -> bool | None:
        if len(self.items) < self.capacity:
            heapq.heappush(self.items, event.item)
            event.succeed()
        return None

    def _do_get(self, event: StoreGet) -> bool | None:
        if self.items:
            event.succeed(heapq.heappop(self.items))
        return None


class FilterStore(Store):
    """A store whose requests select items. A request that no item satisfies does not block later ones."""

    def get(self, filter: Callable[[Any], bool] = _accept_any) -> FilterStoreGet:
        """Return a request whose value is the first item for which `filter` is true."""
        return FilterStoreGet(self, filter)

    def _do_get(self, event: FilterStoreGet) -> bool | None:  # type: ignore[override]
        for item in filter(event.filter, self.items):
            self.items.remove(item)
            event.succeed(item)
            break
        return True
