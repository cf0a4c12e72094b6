"""The tracer of `Simulator.setVerbose`."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any

from imminent.pypdevs.tracers.tracerBase import BaseTracer

if TYPE_CHECKING:
    from imminent.pypdevs.DEVS import AtomicDEVS, Port
    from imminent.pypdevs.tracer import Tracers


class TracerVerbose(BaseTracer):
    """Writes each transition as text, to `filename` or else to standard output."""

    decimals = 6
    """The number of decimals of a time. Earlier releases of PythonPDEVS print 2."""

    def __init__(self, uid: int, server: Tracers, filename: str | None) -> None:
        super().__init__(uid, server)
        self._filename = filename
        self._latest: Any = (-1, -1)
        self._pending: list[str] = []

    def startTracer(self, recover: bool) -> None:
        """Create or truncate the file."""
        self._write_pending("w")

    def stopTracer(self) -> None:
        """Write the entries so far."""
        self._write_pending("a")

    def trace(self, *arguments: Any) -> None:
        """Write a timestamp and a text. The first entry of each step has a heading."""
        timestamp, text = arguments
        if timestamp > self._latest:
            self._latest = timestamp
            self._pending.append(f"\n__  Current Time: {timestamp[0]:10.{self.decimals}f} {'_' * 42} \n\n")
        self._pending.append(f"{text}\n")
        if self._filename is None or self.server.is_real_time or len(self._pending) > 1000:
            self._write_pending("a")

    def traceInit(self, aDEVS: AtomicDEVS, t: tuple[float, int]) -> None:
        """Record the initial state."""
        self._record(aDEVS, t, "INITIAL CONDITIONS", [f"Initial State: {aDEVS.state!s}"])

    def traceInternal(self, aDEVS: AtomicDEVS) -> None:
        """Record the new state and the output."""
        self._record_transition(
            aDEVS, "INTERNAL", [], _list_messages("Output", aDEVS.OPorts, aDEVS.my_output)
        )

    def traceExternal(self, aDEVS: AtomicDEVS) -> None:
        """Record the input and the new state."""
        self._record_transition(aDEVS, "EXTERNAL", _list_messages("Input", aDEVS.IPorts, aDEVS.my_input), [])

    def traceConfluent(self, aDEVS: AtomicDEVS) -> None:
        """Record the input, the new state and the output."""
        inputs = _list_messages("Input", aDEVS.IPorts, aDEVS.my_input, suffix=" ")
        self._record_transition(
            aDEVS, "CONFLUENT", inputs, _list_messages("Output", aDEVS.OPorts, aDEVS.my_output)
        )

    def traceUser(self, time: float, aDEVS: AtomicDEVS, variable: str, value: object) -> None:
        """Record a change that the program made between two runs."""
        change = f"Altered attribute <{variable}> to value <{value}>"
        self.trace((time, 0), f"\n\tUSER CHANGE in model <{aDEVS.getModelFullName()}>\n\t\t{change}\n")

    def _record_transition(self, model: AtomicDEVS, kind: str, inputs: list[str], outputs: list[str]) -> None:
        self._record(
            model, model.time_last, f"{kind} TRANSITION", [*inputs, f"New State: {model.state!s}", *outputs]
        )

    def _record(self, model: AtomicDEVS, timestamp: tuple[float, int], title: str, lines: list[str]) -> None:
        lines.append(f"Next scheduled internal transition at time {model.time_next[0]:.{self.decimals}f}")
        body = "".join(f"\t\t{line}\n" for line in lines)
        self.server.enqueue(
            self.uid, model, [timestamp, f"\n\t{title} in model <{model.getModelFullName()}>\n{body}"]
        )

    def _write_pending(self, mode: str) -> None:
        text, self._pending = "".join(self._pending), []
        if self._filename is None:
            sys.stdout.write(text)
        else:
            with open(self._filename, mode, encoding="utf-8") as file:
                file.write(text)


def _list_messages(direction: str, ports: list[Port], bags: dict[Port, Any], suffix: str = "") -> list[str]:
    lines = [f"{direction} Port Configuration:"]
    for port in ports:
        lines.append(f"\tport <{port.getPortName()}>:{suffix}")
        lines.extend(f"\t\t{message!s}" for message in bags.get(port, ()))
    return lines
