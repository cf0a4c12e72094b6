"""The exceptions that processes handle."""

from typing import Any


class SimPyException(Exception):
    """The base class of the exceptions of this module."""


class Interrupt(SimPyException):
    """Raised in a process by `Process.interrupt`. Several interrupts arrive in the order of the calls."""

    def __init__(self, cause: Any) -> None:
        self.args = (cause,)

    def __str__(self) -> str:
        return f"{type(self).__name__}({self.cause!r})"

    @property
    def cause(self) -> Any:
        """The argument of `Process.interrupt`."""
        return self.args[0]
