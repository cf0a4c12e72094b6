"""Coupled models."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from imminent import _native
from imminent._display import diagram

if TYPE_CHECKING:
    from collections.abc import Callable, Mapping


class Coupled(_native.Coupled):
    """A model that consists of components and the couplings between their ports.

    `inputs` and `outputs` declare its own ports as for an `Atomic`. A subclass can set them on the class.

    If `dynamic` is true, its components can change it during a run, in `Atomic.change_structure`.

    `select` breaks ties in Classic DEVS. It receives the names of two or more imminent children, in order
    of `add`, and returns one of them. The default is the first. A subclass can define it as a method.
    """

    inputs: Mapping[str, Any] = {}
    outputs: Mapping[str, Any] = {}
    dynamic: bool = False

    def __init__(
        self,
        *,
        inputs: Mapping[str, Any] | None = None,
        outputs: Mapping[str, Any] | None = None,
        dynamic: bool | None = None,
        select: Callable[[list[str]], str] | None = None,
    ) -> None:
        if inputs is not None:
            self.inputs = inputs
        if outputs is not None:
            self.outputs = outputs
        if dynamic is not None:
            self.dynamic = bool(dynamic)
        if select is not None:
            if not callable(select):
                raise TypeError(f"`select` must be a function, not {type(select).__name__}")
            vars(self)["select"] = select

    def __reduce__(self) -> tuple[Any, ...]:
        return _native.Coupled.__new__, (type(self),), (vars(self), _native.get_contents(self))

    def __setstate__(self, state: tuple[dict[str, Any], tuple[Any, Any]]) -> None:
        attributes, contents = state
        vars(self).update(attributes)
        _native.set_contents(self, *contents)

    def _repr_svg_(self) -> str:
        return diagram(self).text
