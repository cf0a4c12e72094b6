"""Describes a PythonPDEVS model to the extension module, which makes it a component."""

from __future__ import annotations

from types import SimpleNamespace
from typing import TYPE_CHECKING

from imminent._errors import BuildError
from imminent._native import Scenario
from imminent.pypdevs.DEVS import BaseDEVS, CoupledDEVS
from imminent.pypdevs.simulator import Simulator

if TYPE_CHECKING:
    from collections.abc import Iterable

    from imminent.pypdevs._routes import Transfer

    # The index of a submodel or `None` for the coupled model, and the index of a port.
    End = tuple[int | None, int]

_MAX_DEPTH = 200


def declare_ports(model: object) -> SimpleNamespace | None:
    """Return the `inputs` and `outputs` of a model. A port that `port_types` omits carries `object`."""
    if not isinstance(model, BaseDEVS):
        return None
    types = getattr(model, "port_types", {})
    inputs, outputs = (
        dict(
            zip(
                _make_unique(it.name for it in ports),
                (types.get(it.name, object) for it in ports),
                strict=True,
            )
        )
        for ports in (model.IPorts, model.OPorts)
    )
    return SimpleNamespace(inputs=inputs, outputs=outputs)


def list_contents(
    model: object, depth: int
) -> tuple[list[tuple[str, BaseDEVS]], list[tuple[End, End, Transfer]]] | None:
    """Return the named submodels and the couplings of a coupled model, or `None` for any other."""
    if isinstance(model, BaseDEVS) and type(model).modelTransition is not BaseDEVS.modelTransition:
        raise BuildError(
            f"'{model.getModelFullName()}' has a `modelTransition`, so only `Simulator` can run it"
        )
    if not isinstance(model, CoupledDEVS):
        return None
    if depth >= _MAX_DEPTH:
        raise BuildError(f"coupled models are nested more than {_MAX_DEPTH} levels deep")
    owners: list[tuple[int | None, BaseDEVS]] = [(None, model), *enumerate(model.component_set)]
    ends = {
        port: (child, index)
        for child, owner in owners
        for ports in (owner.IPorts, owner.OPorts)
        for index, port in enumerate(ports)
    }
    couplings = [
        (end, ends[target], source.z_functions.get(target))
        for source, end in ends.items()
        if source.is_input == (source.host_DEVS is model)
        for target in dict.fromkeys(source.outline)
    ]
    names = _make_unique(type(it).__name__ if it.name is None else it.name for it in model.component_set)
    return list(zip(names, model.component_set, strict=True)), couplings


def convert_simulator(simulator: object) -> Scenario | None:
    """Return the model of a `Simulator`, with its termination time and its semantics."""
    if not isinstance(simulator, Simulator):
        return None
    if simulator._condition is not None:
        raise BuildError("only `simulate` can use a termination condition; call `setTerminationTime`")
    return Scenario(simulator.model, until=simulator._until, classic=simulator._is_classic)


def _make_unique(names: Iterable[object]) -> list[str]:
    """Return names that a path can hold. A repeated one gets a number."""
    unique: dict[str, None] = {}
    counts: dict[str, int] = {}
    for name in names:
        stem = candidate = str(name).translate(str.maketrans(".[]", "___")) or "_"
        while candidate in unique:
            counts[stem] = counts.get(stem, 1) + 1
            candidate = f"{stem}_{counts[stem]}"
        unique[candidate] = None
    return list(unique)
