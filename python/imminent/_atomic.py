"""The base class of atomic models."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any, Final, Literal

from imminent._native import describe_state

if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping
    from typing import SupportsFloat

    from imminent._native import Inputs, Outputs, Reporter, Setup, Structure

INFINITY: Final = float("inf")
"""The time advance of a passive model."""

_MAX_PORT_CLASS_COUNT = 256
_port_classes: dict[tuple[type, tuple[str, ...]], type] = {}


def get_port_class(base: type, names: tuple[str, ...]) -> type:
    """Return a subclass of `Inputs` or `Outputs` whose slots have these `names`, or else `base`.

    Models with the same ports share it, so that the interpreter's inline caches see one class.
    """
    if (known := _port_classes.get((base, names))) is not None:
        return known
    if len(_port_classes) >= _MAX_PORT_CLASS_COUNT or any(name.startswith("_") for name in names):
        return base
    attributes = {name: getattr(base, f"_port{index}") for index, name in enumerate(names)}
    attributes.update(__slots__=(), __module__=base.__module__, __doc__=base.__doc__)
    attributes.update(__getattribute__=object.__getattribute__)
    return _port_classes.setdefault((base, names), type(base.__name__, (base,), attributes))


class Atomic:
    """An atomic Parallel DEVS model: a state, and the methods that change it.

    Only `time_advance` is required. `inputs` and `outputs` map each port's name to its message type: `float`,
    `str`, `Job`, any other class, or `object` for any value. Set them on the class, or on the instance before
    it is added to a coupled model.
    """

    # A simulation sets the flag when it initializes the model. As a slot it stays out of `vars`, but in
    # CPython 3.13 any slot makes every attribute of the instance six times as slow.
    if sys.version_info[:2] != (3, 13):
        __slots__ = ("__dict__", "__weakref__", "_imminent_is_started")

    inputs: Mapping[str, Any] = {}
    outputs: Mapping[str, Any] = {}

    def time_advance(self) -> SupportsFloat:
        """Return how long after its last transition the model stays in this state, if no input arrives."""
        raise NotImplementedError(f"{type(self).__name__} must define `time_advance`")

    def output(self, y: Outputs) -> None:
        """Send messages when the time advance has elapsed. It must not change the state."""

    def internal(self) -> None:
        """Change the state when the time advance has elapsed and there is no input."""

    def external(self, elapsed: float, x: Inputs) -> None:
        """Change the state when input arrives earlier, `elapsed` after the last transition."""

    def confluent(self, x: Inputs) -> None:
        """Change the state when input arrives just as the time advance has elapsed."""
        self.internal()
        self.external(0.0, x)

    def change_structure(self, structure: Structure) -> None:
        """Change the enclosing dynamic model, at the end of each step in which this one made a transition."""

    def deferral(self) -> Literal["publish", "dispatch", "grant", "expire"] | None:
        """Return the phase of the current instant that a time advance of zero waits for, if any."""
        return None

    def initialize(self, setup: Setup) -> None:
        """Prepare the state, once before the first step. `setup.random()` returns a seeded random stream."""

    def results(self, end: float, out: Reporter) -> None:
        """Report the results of a run that ends at `end`, with `out.report(name, value)`."""

    def restart_statistics(self, start: float) -> None:
        """Discard the statistics so far, and count from `start` on. A sweep from a checkpoint calls it."""

    def test_inputs(self) -> Iterable[tuple[str, str, Any]]:
        """Return a name, a port and a message for each input that the viewer offers and `check` tries."""
        return ()

    def phase(self) -> str:
        """Return one word for the state, for traces and the viewer."""
        return "passive" if self.time_advance() == INFINITY else "active"

    def describe(self) -> str:
        """Return the state as text, for traces, `check` and the viewer. The default lists the attributes."""
        return describe_state(self)
