"""PythonPDEVS's minimal kernel: Parallel DEVS that neither rounds times nor copies messages."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

from imminent._native import Engine
from imminent.pypdevs import DEVS, simulator
from imminent.pypdevs.DEVS import AtomicDEVS, BaseDEVS, Port

if TYPE_CHECKING:
    from collections.abc import Callable

__all__ = ["AtomicDEVS", "BaseDEVS", "CoupledDEVS", "Port", "Simulator"]


class CoupledDEVS(DEVS.CoupledDEVS):
    """A coupled model that accepts any coupling, also one from a submodel to itself."""

    def _validate_coupling(self, source: Port, target: Port) -> None:
        pass


class Simulator(simulator.Simulator):
    """Simulates `model`, which is initialized at once."""

    def __init__(self, model: BaseDEVS) -> None:
        super().__init__(model)
        self._copy_method, self._has_started = 2, True
        self._start_subtree(model)

    def setTerminationTime(self, time: float) -> None:
        """End the run before the steps at `time`."""
        super().setTerminationTime(time)
        self._until = math.nextafter(self._until, -math.inf)

    def setTerminationCondition(self, condition: Callable[[tuple[float, int], Any], object]) -> None:
        """End the run once `condition(timestamp, model)` holds. It gets the timestamp of the next step."""
        super().setTerminationCondition(condition)

    def simulate(self) -> float:
        """Run until the termination time or condition, and return the time of the next step."""
        super().simulate()
        return self._engine.next_timestamp[0]

    def _create_engine(self) -> Engine:
        return Engine(True)
