"""Saves and restores the state of an `AtomicDEVS`, which may refer to ports and to other models."""

from __future__ import annotations

from typing import Any

from imminent import _pickling
from imminent.pypdevs.DEVS import AtomicDEVS, BaseDEVS, Port


class StateCodec(_pickling.StateCodec):
    """Stores each model and port of the hierarchy as its position."""

    structural_attributes = frozenset(vars(AtomicDEVS())) - {"state", "elapsed"} | {"_has_started"}

    def get_reference(self, value: object) -> Any:
        """Return the path from the top model, or `None` for this one, and the index of a port."""
        host = getattr(value, "host_DEVS", None) if isinstance(value, Port) else value
        if not isinstance(host, BaseDEVS):
            return super().get_reference(value)
        port_index = host.ports.index(value) if isinstance(value, Port) else None
        if host is self.model:
            return [None, port_index]
        top, *descendants = host._list_ancestors()
        if top is not self.model._list_ancestors()[0]:
            return None
        return [[it.parent.component_set.index(it) for it in descendants if it.parent], port_index]

    def resolve_reference(self, reference: Any) -> object:
        """Return the model or the port at a position from `get_reference`."""
        if not isinstance(reference, list):
            return super().resolve_reference(reference)
        path, port_index = reference
        host = self.model if path is None else self.model._list_ancestors()[0]
        for index in path or ():
            host = host.component_set[index]
        return host if port_index is None else host.ports[port_index]
