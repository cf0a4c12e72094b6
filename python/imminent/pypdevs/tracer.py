"""Passes transitions to the tracers of one simulator."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from collections.abc import Iterable

    from imminent.pypdevs.DEVS import AtomicDEVS


class Tracers:
    """The `server` of a tracer. It sorts the entries of each step, so that their order is reproducible."""

    def __init__(self) -> None:
        self.tracers: list[Any] = []
        self.is_real_time = False
        self._entries: list[tuple[tuple[float, int], str, int, list[Any]]] = []

    def getName(self) -> int:
        """Return the number of this process, which is the only one."""
        return 0

    def start_tracer(self, module: str, class_name: str, arguments: Iterable[object]) -> None:
        """Create a tracer, and start it."""
        is_built_in = module == "tracerVerbose"
        tracer_class = getattr(
            import_module(f"{__package__}.tracers.{module}" if is_built_in else module), class_name
        )
        self.tracers.append(tracer_class(len(self.tracers), self, *arguments))
        self.tracers[-1].startTracer(False)

    def notify(self, method: str, *arguments: object) -> None:
        """Call `method` of each tracer."""
        for tracer in self.tracers:
            getattr(tracer, method)(*arguments)

    def enqueue(self, uid: int, model: AtomicDEVS, arguments: list[Any]) -> None:
        """Store the arguments for a later call of a tracer's `trace`."""
        if self._entries and model.time_last > self._entries[-1][0]:
            self.flush()
        key = ", ".join(map(str, [uid, *arguments])).replace("\n", "\\n")
        self._entries.append((model.time_last, key, uid, arguments))

    def flush(self) -> None:
        """Pass the stored entries to their tracers."""
        entries, self._entries = self._entries, []
        for _, _, uid, arguments in sorted(entries, key=lambda entry: entry[:2]):
            self.tracers[uid].trace(*arguments)
