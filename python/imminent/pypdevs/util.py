"""The exception of this package, and the functions that custom tracers use."""

from __future__ import annotations

import ast
from typing import TYPE_CHECKING, Any, Final

from imminent._errors import Error

if TYPE_CHECKING:
    from imminent.pypdevs.DEVS import AtomicDEVS
    from imminent.pypdevs.tracer import Tracers

__all__ = ["EPSILON", "DEVSException", "runTraceAtController", "toStr"]

EPSILON: Final = 1e-6
"""Events that are closer than this are simultaneous."""


class DEVSException(Error):
    """An invalid model, option or operation."""


def toStr(value: object) -> str:
    """Return `value` as quoted text, for `runTraceAtController`."""
    return f"'{value}'"


def runTraceAtController(server: Tracers, uid: int, model: AtomicDEVS, args: list[Any]) -> None:
    """Call `trace(*args)` of the tracer `uid`, in order of time. A `str` in `args` is a Python literal."""
    server.enqueue(uid, model, [_parse_literal(it) if isinstance(it, str) else it for it in args])


def _parse_literal(text: str) -> object:
    # Quoted text is never evaluated, since it can contain anything that a message does.
    if len(text) >= 2 and text[0] == text[-1] and text[0] in "'\"":
        return text[1:-1].replace("\\n", "\n")
    try:
        return ast.literal_eval(text)
    except (SyntaxError, ValueError):
        return text
