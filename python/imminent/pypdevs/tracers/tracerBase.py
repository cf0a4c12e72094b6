"""The base class of tracers."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from imminent.pypdevs.DEVS import AtomicDEVS
    from imminent.pypdevs.tracer import Tracers


class BaseTracer:
    """A tracer for `Simulator.setCustomTracer`, whose methods do nothing."""

    def __init__(self, uid: int, server: Tracers) -> None:
        self.uid, self.server = uid, server

    def startTracer(self, recover: bool) -> None:
        """Prepare, before the first entry."""

    def stopTracer(self) -> None:
        """Flush the output, at the end of each `simulate`."""

    def trace(self, *arguments: Any) -> None:
        """Write one entry from `runTraceAtController`."""

    def traceInit(self, aDEVS: AtomicDEVS, t: tuple[float, int]) -> None:
        """Record the initial state of a model that starts at `t`."""

    def traceInternal(self, aDEVS: AtomicDEVS) -> None:
        """Record an internal transition. The output is in `my_output`."""

    def traceExternal(self, aDEVS: AtomicDEVS) -> None:
        """Record an external transition. The input is in `my_input`."""

    def traceConfluent(self, aDEVS: AtomicDEVS) -> None:
        """Record a confluent transition."""

    def traceUser(self, time: float, aDEVS: AtomicDEVS, variable: str, value: object) -> None:
        """Record a change that the program made between two runs."""
