"""Follows the couplings from a port. The engine caches the result until the structure changes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from imminent.pypdevs.DEVS import AtomicDEVS, Port
from imminent.pypdevs.util import DEVSException

Transfer = Callable[[Any], Any] | None

# More paths than this from one port come from a loop of couplings.
_MAX_PATH_COUNT = 2_000_000


def find_receivers(source: object) -> list[tuple[int | None, object, Transfer]]:
    """Return the `model_id`, the port and the transfer function of each receiver, breadth first.

    A listener has no `model_id`, and a function in place of the port.
    """
    if not isinstance(source, Port):
        raise DEVSException(f"the keys that `outputFnc` returns must be ports, not {source!r}")
    simulator = source.host_DEVS._find_simulator()
    listeners = simulator._listeners if simulator else {}
    receivers: list[tuple[int | None, object, Transfer]] = []
    paths: list[tuple[Port, Transfer]] = [(source, None)]
    # The ports behind a coupled model's port are listed when that one is reached.
    for port, function in paths:
        if port in listeners:
            receivers.append((None, listeners[port], function))
        if isinstance(port.host_DEVS, AtomicDEVS) and port.is_input:
            receivers.append((port.host_DEVS.model_id, port, function))
        for target in dict.fromkeys(port.outline):
            composed = _compose(function, port.z_functions.get(target))
            if port is source or not isinstance(target.host_DEVS, AtomicDEVS):
                paths.append((target, composed))
            else:
                receivers.append((target.host_DEVS.model_id, target, composed))
        if len(paths) > _MAX_PATH_COUNT:
            raise DEVSException(f"the couplings from {source} form a loop with no atomic model")
    return receivers


def _compose(first: Transfer, second: Transfer) -> Transfer:
    if first is None or second is None:
        return first or second
    return lambda message: second(first(message))
