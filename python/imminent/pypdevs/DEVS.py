"""Atomic and coupled models, and their ports."""

from __future__ import annotations

import copy
from typing import TYPE_CHECKING, Any, TypeVar

from imminent._atomic import INFINITY
from imminent._errors import BuildError
from imminent._native import EventTimes, find_identical
from imminent.pypdevs.util import EPSILON, DEVSException

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

    from imminent._native import Reporter
    from imminent.pypdevs.simulator import Simulator

__all__ = ["EPSILON", "AtomicDEVS", "BaseDEVS", "CoupledDEVS", "DEVSException", "Port"]

_Model = TypeVar("_Model", bound="BaseDEVS")


class Port:
    """An input or an output of a model, from `addInPort` or `addOutPort`."""

    def __init__(self, is_input: bool, name: str, host: BaseDEVS) -> None:
        self.is_input, self.name, self.host_DEVS, self.port_id = is_input, name, host, len(host.ports)
        self.inline: list[Port] = []
        self.outline: list[Port] = []
        self.z_functions: dict[Port, Callable[[Any], Any] | None] = {}

    def getPortName(self) -> str:
        """Return the name."""
        return self.name

    def getPortFullName(self) -> str:
        """Return the name, after the full name of its model."""
        return f"{self.host_DEVS.getModelFullNameRec()}.{self.name}"

    def type(self) -> str:
        """Return `INPORT` or `OUTPORT`."""
        return "INPORT" if self.is_input else "OUTPORT"

    def __repr__(self) -> str:
        return f"{self.type()} ({self.getPortFullName()})"


class _SimulatorLink:
    """The reference from a top model to its simulator, which a copy of the model does not keep."""

    def __init__(self, simulator: Simulator | None = None) -> None:
        self.simulator = simulator

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return _SimulatorLink, ()


class BaseDEVS:
    """What atomic and coupled models have in common."""

    full_name: str
    model_id: int
    _simulator_link: _SimulatorLink | None = None

    def __init__(self, name: str | None = None) -> None:
        self.name, self.location = name, None
        self.parent: CoupledDEVS | None = None
        self.ports: list[Port] = []
        self.IPorts: list[Port] = []
        self.OPorts: list[Port] = []

    def addInPort(self, name: str | None = None) -> Port:
        """Add an input port, and return it."""
        return self.addPort(name, True)

    def addOutPort(self, name: str | None = None) -> Port:
        """Add an output port, and return it."""
        return self.addPort(name, False)

    def addPort(self, name: str | None, is_input: bool) -> Port:
        """Add a port, and return it."""
        port = Port(is_input, f"port{len(self.ports)}" if name is None else name, self)
        (self.IPorts if is_input else self.OPorts).append(port)
        self.ports.append(port)
        return port

    def removePort(self, port: Port) -> None:
        """Remove a port and its couplings."""
        (self.IPorts if port.is_input else self.OPorts).remove(port)
        self.ports.remove(port)
        _disconnect_all(port)
        self._invalidate_routes()

    def getModelName(self) -> str:
        """Return the name. That of an unnamed model is its number."""
        return str(getattr(self, "model_id", None) if self.name is None else self.name)

    def getModelFullName(self) -> str:
        """Return the names from the top model down, separated by dots."""
        return getattr(self, "full_name", "") or self.getModelFullNameRec()

    def getModelFullNameRec(self) -> str:
        """Return the full name, computed from the current names."""
        return ".".join(model.getModelName() for model in self._list_ancestors())

    def modelTransition(self, state: dict[Any, Any]) -> bool:
        """Change the structure after a step, under `setDSDEVS`. `True` calls that of the parent too."""
        return False

    def simSettings(self, simulator: Simulator) -> None:
        """Set options of `simulator`, if this is its top model."""

    def setLocation(self, location: int, force: bool = False) -> None:
        """Do nothing, since a simulation runs in one process."""

    def forceSequential(self) -> None:
        """Do nothing, since a simulation runs in one process."""

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        """Copy the whole hierarchy. Its objects are created first, to avoid recursion along couplings."""
        originals = [
            it for model in self._list_ancestors()[0]._iter_subtree() for it in (model, *model.ports)
        ]
        originals = [it for it in dict.fromkeys([self, *originals]) if id(it) not in memo]
        memo.update((id(original), object.__new__(type(original))) for original in originals)
        for original in originals:
            vars(memo[id(original)]).update(copy.deepcopy(vars(original), memo))
        return memo[id(self)]

    def _list_ancestors(self) -> list[BaseDEVS]:
        """Return the models from the top one down to this one."""
        models: list[BaseDEVS] = [self]
        while (parent := models[-1].parent) is not None:
            models.append(parent)
        return models[::-1]

    def _iter_subtree(self) -> Iterator[BaseDEVS]:
        """Yield this model and all that it contains, depth first."""
        stack: list[BaseDEVS] = [self]
        while stack:
            yield (model := stack.pop())
            stack.extend(reversed(model.component_set) if isinstance(model, CoupledDEVS) else ())

    def _find_simulator(self) -> Simulator | None:
        """Return the simulator that has started this model."""
        link = self._list_ancestors()[0]._simulator_link
        return link.simulator if link else None

    def _invalidate_routes(self) -> None:
        if simulator := self._find_simulator():
            simulator._engine.invalidate_routes()


class AtomicDEVS(BaseDEVS):
    """An atomic model. Each transition function returns the new `state`.

    `elapsed` is the time since the previous transition. Setting it in the constructor makes the model start
    with that much time elapsed.
    """

    select_hierarchy: list[BaseDEVS]
    _has_started = False

    def __init__(self, name: str | None = None) -> None:
        BaseDEVS.__init__(self, name)
        self.elapsed: Any = 0.0
        self.state: Any = None
        self._event_times = EventTimes((0.0, 0), (0.0, 1))

    # A tracer reads the messages of the transition from these.
    my_input: dict[Port, Any] = {}
    my_output: dict[Port, Any] = {}

    @property
    def time_last(self) -> tuple[float, int]:
        """The time of the latest transition, and the number of its step at that time."""
        return self._event_times.last

    @time_last.setter
    def time_last(self, _: object) -> None:
        pass

    @property
    def time_next(self) -> tuple[float, int]:
        """The time of the next internal transition, and the number of its step at that time."""
        return self._event_times.next

    @time_next.setter
    def time_next(self, _: object) -> None:
        pass

    def timeAdvance(self) -> float:
        """Return the time until the next internal transition."""
        return INFINITY

    def outputFnc(self) -> dict[Port, Any]:
        """Return a list of messages for each port or, in Classic DEVS, one message."""
        return {}

    def intTransition(self) -> Any:
        """Return the state after the time advance has elapsed."""
        return self.state

    def extTransition(self, inputs: dict[Port, Any]) -> Any:
        """Return the state after `inputs` have arrived."""
        return self.state

    def confTransition(self, inputs: dict[Port, Any]) -> Any:
        """Return the state after `inputs` have arrived just as the time advance elapsed."""
        self.state = self.intTransition()
        return self.extTransition(inputs)

    def getState(self, request_time: object, first_call: bool = True) -> Any:
        """Return the current state."""
        return self.state

    def reportResults(self, end: float, out: Reporter) -> None:
        """Report results as `imminent.Atomic.results` does, for a run in `imminent.Simulation` or a sweep."""

    def restartStatistics(self, start: float) -> None:
        """Discard the statistics so far, when a sweep starts from a checkpoint at the time `start`."""

    def _start_as_component(self) -> float:
        """Return the initial elapsed time, and reject a model that is no longer in its initial state."""
        if self._has_started:
            raise BuildError(f"'{self.getModelFullName()}' has already been simulated; create a new instance")
        self._has_started = True
        return float(self.elapsed)


class CoupledDEVS(BaseDEVS):
    """Submodels, and the couplings between their ports."""

    def __init__(self, name: str | None = None) -> None:
        BaseDEVS.__init__(self, name)
        self.component_set: list[BaseDEVS] = []

    def addSubModel(self, model: _Model, location: int | None = None) -> _Model:
        """Add `model`, and return it. During a simulation it starts at the current time."""
        if not isinstance(model, BaseDEVS) or not hasattr(model, "IPorts"):
            raise DEVSException(
                f"{model!r} is not a model whose constructor has called that of its base class"
            )
        if any(model is ancestor for ancestor in self._list_ancestors()):
            raise DEVSException(f"'{model.getModelName()}' cannot contain itself")
        model.parent = self
        self.component_set.append(model)
        if simulator := self._find_simulator():
            simulator._start_subtree(model)
        return model

    def removeSubModel(self, model: BaseDEVS) -> None:
        """Remove `model`, with its pending event and its couplings."""
        if model.parent is None or (index := find_identical(model.parent.component_set, model)) is None:
            raise DEVSException(f"'{model.getModelName()}' is not a submodel")
        if simulator := self._find_simulator():
            simulator._stop_subtree(model)
        del model.parent.component_set[index]
        for port in model.ports:
            _disconnect_all(port)

    def connectPorts(self, p1: Port, p2: Port, z: Callable[[Any], Any] | None = None) -> None:
        """Couple `p1` to `p2`. The transfer function `z` converts each message on the way."""
        self._validate_coupling(p1, p2)
        p1.outline.append(p2)
        p2.inline.append(p1)
        p1.z_functions[p2] = z
        self._invalidate_routes()

    def disconnectPorts(self, p1: Port, p2: Port) -> None:
        """Remove one coupling from `p1` to `p2`, if there is one."""
        if _remove_port(p1.outline, p2):
            _remove_port(p2.inline, p1)
            self._invalidate_routes()

    def select(self, imm_children: list[Any]) -> Any:
        """Return the imminent submodel that goes first in Classic DEVS. They are sorted by full name."""
        return imm_children[0]

    def _validate_coupling(self, source: Port, target: Port) -> None:
        starts_inside = source.host_DEVS is self if source.is_input else source.host_DEVS.parent is self
        ends_inside = target.host_DEVS.parent is self if target.is_input else target.host_DEVS is self
        if not (starts_inside and ends_inside) or source.host_DEVS is target.host_DEVS:
            raise DEVSException(
                f"'{self.getModelName()}' cannot couple {source} to {target}; a coupling leads from its own "
                "input or a submodel's output to another submodel's input or its own output"
            )


def _remove_port(ports: list[Port], port: Port) -> bool:
    """Remove the first occurrence of `port`, and return whether there was one."""
    if (index := find_identical(ports, port)) is not None:
        del ports[index]
    return index is not None


def _disconnect_all(port: Port) -> None:
    for source in port.inline:
        _remove_port(source.outline, port)
        source.z_functions.pop(port, None)
    for target in port.outline:
        _remove_port(target.inline, port)
    port.inline, port.outline, port.z_functions = [], [], {}
