"""Parallel DEVS simulation: exact, repeatable bit for bit, and fast.

Subclass `Atomic`, or take a model from `blocks`. Connect models in a `Coupled`, and run a `Simulation`.
"""

import atexit
from importlib import import_module
from typing import TYPE_CHECKING

from imminent._atomic import INFINITY, Atomic
from imminent._coupled import Coupled
from imminent._display import Svg, diagram
from imminent._errors import BuildError, Error, ModelWarning, SimulationError
from imminent._native import (
    VERSION,
    Block,
    Clock,
    ComponentSnapshot,
    Endpoint,
    Handle,
    Inputs,
    Job,
    LiveInput,
    ModelFile,
    OutputPort,
    OutputPortArray,
    Outputs,
    PortArray,
    RealTime,
    Reporter,
    Scenario,
    Setup,
    Simulation,
    Structure,
    stop_threads,
)
from imminent._results import Results
from imminent._table import Table

__version__ = VERSION
atexit.register(stop_threads)

__all__ = [
    "INFINITY",
    "Atomic",
    "Bench",
    "BestPoint",
    "Block",
    "BuildError",
    "CheckReport",
    "Clock",
    "ComponentSnapshot",
    "Coupled",
    "Endpoint",
    "Error",
    "Estimate",
    "Failure",
    "Finding",
    "Handle",
    "Inputs",
    "Job",
    "LiveInput",
    "ModelFile",
    "ModelWarning",
    "OutputPort",
    "OutputPortArray",
    "Outputs",
    "PortArray",
    "Random",
    "RealTime",
    "Reporter",
    "Results",
    "Scenario",
    "Setup",
    "Simulation",
    "SimulationError",
    "Structure",
    "Svg",
    "SweepReport",
    "Table",
    "Viewer",
    "blocks",
    "cells",
    "check",
    "diagram",
    "load",
    "main",
    "sweep",
    "view",
]

if TYPE_CHECKING:
    from imminent import blocks, cells
    from imminent._command_line import main
    from imminent._factory import load
    from imminent._random import Random
    from imminent._sweep import sweep
    from imminent._sweep_report import BestPoint, Estimate, Failure, SweepReport
    from imminent._testing import Bench, CheckReport, Finding, check
    from imminent._viewer import Viewer, view
else:
    # The module of each name that is imported on first use, to keep `import imminent` fast.
    _LAZY_MODULES = {
        "Bench": "_testing",
        "BestPoint": "_sweep_report",
        "CheckReport": "_testing",
        "Estimate": "_sweep_report",
        "Failure": "_sweep_report",
        "Finding": "_testing",
        "Random": "_random",
        "SweepReport": "_sweep_report",
        "Viewer": "_viewer",
        "blocks": "blocks",
        "cells": "cells",
        "check": "_testing",
        "load": "_factory",
        "main": "_command_line",
        "sweep": "_sweep",
        "view": "_viewer",
    }

    def __getattr__(name):
        if name not in _LAZY_MODULES:
            raise AttributeError(f"module 'imminent' has no attribute {name!r}")
        module = import_module(f"imminent.{_LAZY_MODULES[name]}")
        return module if _LAZY_MODULES[name] == name else getattr(module, name)

    def __dir__():
        return __all__
