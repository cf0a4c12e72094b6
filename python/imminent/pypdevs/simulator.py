"""Runs a PythonPDEVS model."""

from __future__ import annotations

import copy
import math
from typing import TYPE_CHECKING, Any

from imminent._native import Engine
from imminent.pypdevs._realtime import RealTimeDriver
from imminent.pypdevs.DEVS import AtomicDEVS, BaseDEVS, _SimulatorLink
from imminent.pypdevs.tracer import Tracers
from imminent.pypdevs.util import DEVSException

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable

    from imminent.pypdevs.DEVS import Port

__all__ = ["Simulator", "loadCheckpoint"]

# These options choose how PythonPDEVS computes a result, and never change it.
_TUNING_OPTIONS = (
    "setActivityRelocator",
    "setAutoAllocator",
    "setFetchAllAfterSimulation",
    "setGVTInterval",
    "setGreedyAllocator",
    "setInitialAllocator",
    "setLogging",
    "setManualRelocator",
    "setMemoization",
    "setRelocationDirective",
    "setScheduler",
    "setShowProgress",
    "setStateSaving",
    "setTerminationModel",
)
_COPY_METHODS = {"pickle": 0, "custom": 1, "none": 2}


def loadCheckpoint(name: str) -> None:
    """Return `None`, since `setCheckpointing` is not supported and so there is no checkpoint."""


class Simulator:
    """Simulates `model`. Set the options, and then call `simulate`, once or repeatedly."""

    _has_started: bool

    def __init__(self, model: BaseDEVS) -> None:
        if not isinstance(model, BaseDEVS):
            raise DEVSException(
                f"expected an `AtomicDEVS` or a `CoupledDEVS` of `imminent.pypdevs`, not {model!r}"
            )
        self.model = self._running_model = model
        self._until = math.inf
        self._condition: Callable[[tuple[float, int], Any], object] | None = None
        self._is_classic = self._is_dynamic = self._allows_reinit = False
        self._copy_method = 0
        self._new_tracers: list[tuple[str, str, Iterable[object]]] = []
        self._listeners: dict[Port, Callable[[Any], object]] = {}
        self._registered_states: dict[str, int] = {}
        self._real_time: RealTimeDriver | None = None
        self._initial_model: BaseDEVS | None = None
        self._reset()
        model.simSettings(self)

    def setTerminationTime(self, time: float) -> None:
        """End the run after the steps at `time`."""
        if not time >= 0:
            raise DEVSException(f"the termination time cannot be {time}")
        self._until, self._condition = float(time), None

    def setTerminationCondition(self, condition: Callable[[tuple[float, int], Any], object]) -> None:
        """End the run once `condition(timestamp, model)` holds. It gets the previous step's timestamp."""
        self._until, self._condition = math.inf, condition

    def setClassicDEVS(self, classicDEVS: bool = True) -> None:
        """Use Classic DEVS: `select` breaks ties, and a port holds one message in place of a list."""
        self._is_classic = bool(classicDEVS)

    def setDSDEVS(self, dsdevs: bool = True) -> None:
        """After each step, call `modelTransition` of the models that made a transition."""
        self._is_dynamic = bool(dsdevs)

    def setMessageCopy(self, copy_method: str | int) -> None:
        """Give each receiver a deep copy of a message (`pickle`), its `copy()` (`custom`), or `none`."""
        if copy_method not in (*_COPY_METHODS, *_COPY_METHODS.values()):
            raise DEVSException(f"`setMessageCopy` takes one of {list(_COPY_METHODS)}, not {copy_method!r}")
        self._copy_method = _COPY_METHODS[copy_method] if isinstance(copy_method, str) else copy_method

    def setVerbose(self, filename: str | None = None) -> None:
        """Write each transition as text, to `filename` or else to standard output."""
        self.setCustomTracer("tracerVerbose", "TracerVerbose", [filename])

    def setCustomTracer(self, tracerfile: str, tracerclass: str, args: Iterable[object]) -> None:
        """Trace with the class `tracerclass` of the module `tracerfile`, which is created with `args`."""
        self._new_tracers.append((tracerfile, tracerclass, args))

    def setRemoveTracers(self) -> None:
        """Remove all tracers."""
        self._new_tracers, self._server = [], Tracers()

    def setRealTime(self, realtime: bool = True, scale: float = 1.0) -> None:
        """Run in the background, with `scale` seconds for each unit of time."""
        if not 0 < scale < math.inf:
            raise DEVSException(f"`scale` must be a positive number, not {scale}")
        self._enable_real_time().scale = scale
        if not realtime:
            self._real_time = None

    def setRealTimePorts(self, ports: dict[str, Port]) -> None:
        """Name the ports that get real-time input."""
        self._enable_real_time().ports = ports

    def setRealTimeInputFile(self, generator_file: str | None) -> None:
        """Read real-time input from a file with lines of `time port value`."""
        self._enable_real_time().input_file = generator_file

    def setRealTimePlatformThreads(self) -> None:
        """Run a real-time simulation on a thread of its own. This is the default."""
        self._enable_real_time().platform = "threads"

    def setRealTimePlatformGameLoop(self) -> None:
        """Run a real-time simulation only within `realtime_loop_call`."""
        self._enable_real_time().platform = "loop"

    def setRealTimePlatformTk(self, tk: object) -> None:
        """Run a real-time simulation in the event loop of the Tk root `tk`."""
        self._enable_real_time().platform = tk

    def setListenPorts(self, port: Port, function: Callable[[Any], object]) -> None:
        """Call `function` with the messages that pass `port`."""
        self._listeners[port] = function
        self._engine.invalidate_routes()

    def realtime_interrupt(self, string: str) -> None:
        """Send input of the form `port value` to a real-time simulation."""
        self._enable_real_time().interrupt(string)

    def realtime_loop_call(self) -> None:
        """Execute the steps of a real-time simulation that are due."""
        self._enable_real_time().advance()

    def setAllowLocalReinit(self, allowed: bool = True) -> None:
        """Keep a copy of the initial model, for `reinit`."""
        self._allows_reinit = allowed

    def reinit(self) -> None:
        """Make the next `simulate` start at time 0, on a copy of the initial model and with no tracers."""
        if self._initial_model is None:
            raise DEVSException("`reinit` needs `setAllowLocalReinit()` before the first `simulate`")
        self._running_model = copy.deepcopy(self._initial_model)
        self._reset()

    def setModelState(self, model: AtomicDEVS | int, new_state: object) -> None:
        """Replace the state of `model`, between two runs."""
        self._modify(model, "model", "state", new_state)

    def setModelStateAttr(self, model: AtomicDEVS | int, attr: str, value: object) -> None:
        """Set one attribute of the state of `model`, between two runs."""
        self._modify(model, "model.state", attr, value)

    def setModelAttribute(self, model: AtomicDEVS | int, attr: str, value: object) -> None:
        """Set one attribute of `model`, between two runs."""
        self._modify(model, "model", attr, value)

    def registerState(self, variable: str, model: AtomicDEVS | int) -> None:
        """After each run, set the simulator's attribute `variable` to the state of `model`."""
        self._registered_states[variable] = model if isinstance(model, int) else model.model_id

    def __getattr__(self, name: str) -> Any:
        if name.startswith(_TUNING_OPTIONS):
            return lambda *arguments, **keywords: None
        if name.startswith("set"):
            hint = "; use `im.Simulation(simulator, checkpoints=True)`" if name == "setCheckpointing" else ""
            raise _UnsupportedOptionError(f"`imminent.pypdevs` does not support the option `{name}`{hint}")
        raise AttributeError(f"'{type(self).__name__}' object has no attribute {name!r}")

    def simulate(self) -> Any:
        """Run until the termination time or condition, or until no event is left."""
        while self._new_tracers:
            self._server.start_tracer(*self._new_tracers.pop(0))
        self._server.is_real_time = self._real_time is not None
        trace = self._server.notify if self._server.tracers else None
        self._engine.configure(self._is_classic, self._copy_method, trace)
        if not self._has_started:
            if self._allows_reinit and self._initial_model is None:
                self._initial_model = copy.deepcopy(self._running_model)
            self._has_started, self._running_model._simulator_link = True, _SimulatorLink(self)
            self._start_subtree(self._running_model)
        if self._real_time is not None:
            self._real_time.start(self)
            return
        try:
            self._run_until(self._until)
        finally:
            self._finish_run()
        self._end_time = self._until if self._until < math.inf else self._engine.clock[0]

    def _create_engine(self) -> Engine:
        return Engine(False)

    def _reset(self) -> None:
        self._engine, self._server = self._create_engine(), Tracers()
        self._has_started, self._end_time = False, 0.0
        self._structure_state: dict[Any, Any] = {}
        self._models = dict(enumerate(_name_models(self._running_model, 0)))
        self._model_count = 0

    def _start_subtree(self, root: BaseDEVS) -> None:
        """Initialize the atomic models in `root` at the current time."""
        for model in _name_models(root, self._model_count):
            self._engine.add(model)
            self._models[model.model_id], self._model_count = model, self._model_count + 1
            self._server.notify("traceInit", model, self._engine.clock)
        self._engine.invalidate_routes()

    def _stop_subtree(self, root: BaseDEVS) -> None:
        for model in root._iter_subtree():
            if isinstance(model, AtomicDEVS):
                self._engine.remove(model.model_id)
                del self._models[model.model_id]
        self._engine.invalidate_routes()

    def _run_until(self, until: float) -> bool:
        """Execute the steps at or before `until`, and return whether the termination condition holds."""
        condition, model = self._condition, self._running_model
        should_stop = None if condition is None else lambda timestamp: condition(timestamp, model)
        return self._engine.run(until, should_stop, self._change_structure if self._is_dynamic else None)

    def _deliver_input(self, time: float, port: Port, value: object) -> None:
        receivers = self._engine.interrupt(time, port, [value])
        if self._is_dynamic:
            self._change_structure(receivers)

    def _change_structure(self, models: list[Any]) -> None:
        """Call `modelTransition` level by level, and at most once for each coupled model."""
        called = set()
        while models:
            parents = [model.parent for model in models if model.modelTransition(self._structure_state)]
            models = [it for it in dict.fromkeys(parents) if it is not None and it not in called]
            called.update(models)

    def _finish_run(self) -> None:
        self._server.flush()
        self._server.notify("stopTracer")
        for variable, model_id in self._registered_states.items():
            setattr(self, variable, self._models[model_id].state)

    def _enable_real_time(self) -> RealTimeDriver:
        self._real_time = self._real_time or RealTimeDriver()
        return self._real_time

    def _modify(self, target: AtomicDEVS | int, owner: str, attribute: str, value: object) -> None:
        model = self._models[target if isinstance(target, int) else target.model_id]
        setattr(model if owner == "model" else model.state, attribute, value)
        if self._has_started:
            # PythonPDEVS counts the new time advance from the end of the run plus the elapsed time.
            model.elapsed = self._end_time - model.time_last[0]
            self._engine.reschedule(model.model_id, self._end_time + model.elapsed + model.timeAdvance())
            for tracer in self._server.tracers:
                if hasattr(tracer, "traceUser"):
                    tracer.traceUser(self._end_time, model, f"{owner}.{attribute}", value)


class _UnsupportedOptionError(DEVSException, AttributeError):
    """An option of PythonPDEVS that has no counterpart here."""


def _name_models(root: BaseDEVS, first_id: int) -> list[AtomicDEVS]:
    """Give the models in `root` their full names and the atomic ones their numbers, and return those."""
    atomic_models: list[AtomicDEVS] = []
    for model in root._iter_subtree():
        if isinstance(model, AtomicDEVS):
            model.model_id, model.select_hierarchy = first_id + len(atomic_models), model._list_ancestors()
            atomic_models.append(model)
        prefix = "" if model.parent is None else f"{model.parent.getModelFullName()}."
        model.full_name = prefix + model.getModelName()
    return atomic_models
