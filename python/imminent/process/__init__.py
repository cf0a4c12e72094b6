"""Processes as generators, with the interface and the event order of SimPy 4.

A SimPy program runs after `import imminent.process as simpy`. An environment can also be a component of an
`imminent.Coupled`; a `CoupledEnvironment` has ports for that.
"""

import sys

from imminent.process import core, events, exceptions, resources, rt, util
from imminent.process._component import CoupledEnvironment
from imminent.process.core import Environment
from imminent.process.events import AllOf, AnyOf, Event, Process, Timeout
from imminent.process.exceptions import Interrupt, SimPyException
from imminent.process.resources.container import Container
from imminent.process.resources.resource import PreemptiveResource, PriorityResource, Resource
from imminent.process.resources.store import FilterStore, PriorityItem, PriorityStore, Store
from imminent.process.rt import RealtimeEnvironment

__version__ = "4.1.2"
"""The version of SimPy whose interface this package has."""

__all__ = [
    "AllOf",
    "AnyOf",
    "Container",
    "CoupledEnvironment",
    "Environment",
    "Event",
    "FilterStore",
    "Interrupt",
    "PreemptiveResource",
    "PriorityItem",
    "PriorityResource",
    "PriorityStore",
    "Process",
    "RealtimeEnvironment",
    "Resource",
    "SimPyException",
    "Store",
    "Timeout",
    "install_as_simpy",
]


def install_as_simpy() -> None:
    """Make `import simpy` give this package from now on, for code that cannot be edited.

    Raises `ImportError` if SimPy has been imported already, since the events of the two cannot be mixed.
    """
    package = sys.modules[__name__]
    if sys.modules.get("simpy", package) is not package:
        raise ImportError("SimPy has been imported already; call `install_as_simpy` before that")
    submodules = [resources.base, resources.container, resources.resource, resources.store]
    for module in [package, core, events, exceptions, resources, rt, util, *submodules]:
        sys.modules["simpy" + module.__name__.removeprefix(__name__)] = module
