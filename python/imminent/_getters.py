"""Finds the methods that only return an attribute, so that the engine can evaluate them without a frame."""

from __future__ import annotations

import dis
from functools import lru_cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from types import CodeType

    # The kind of the first operand, its name or its value, and the attributes that are read from it in turn.
    AttributePath = tuple[str, object, tuple[str, ...]]


@lru_cache(maxsize=1024)
def find_attribute_path(code: CodeType) -> AttributePath | None:
    """Return the expression of a method such as `return self.sigma`, `return im.INFINITY` or `return 1.5`."""
    if code.co_argcount != 1 or len(code.co_varnames) != 1:
        return None
    first, *rest = (it for it in dis.get_instructions(code) if it.opname not in ("RESUME", "NOP"))
    if first.opname == "RETURN_CONST":
        return "constant", first.argval, ()
    if [it.opname for it in rest] != ["LOAD_ATTR"] * (len(rest) - 1) + ["RETURN_VALUE"]:
        return None
    attributes = tuple(it.argval for it in rest[:-1])
    if any(name.startswith("__") for name in attributes):
        return None
    match first.opname:
        case "LOAD_FAST" | "LOAD_FAST_BORROW":
            return "instance", None, attributes
        case "LOAD_GLOBAL":
            return "global", first.argval, attributes
        case "LOAD_CONST" | "LOAD_SMALL_INT":
            return "constant", first.argval, attributes
    return None
