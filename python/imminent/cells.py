"""Cell-DEVS spaces whose rules are written in Python.

Subclass `Rule`, describe the cells with `CellKind`, and place them in a `CellSpace`. A state is an immutable
value, such as a number, a member of an `Enum`, a `NamedTuple` or a frozen dataclass.
"""

from __future__ import annotations

import dataclasses
from collections import namedtuple
from functools import cache
from typing import TYPE_CHECKING, Any, Literal, Self, SupportsFloat, TypeAlias

from imminent._native import Cell, Neighbor

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Mapping, Sequence
    from os import PathLike

    from imminent._random import Random

    _Totals: TypeAlias = Mapping[str, Callable[[Any], SupportsFloat]] | None

__all__ = ["Cell", "CellKind", "CellSpace", "Neighbor", "Neighborhood", "Rule"]


class Rule:
    """The behavior of the cells of one kind. They share the rule, so it must not change."""

    def next(self, cell: Cell) -> Any:
        """Return the next state. It is called whenever a neighbor's state or an input arrives."""
        raise NotImplementedError(f"{type(self).__name__} must define `next`")

    def delay(self, cell: Cell) -> SupportsFloat:
        """Return the delay from a change of state to its output. `cell` has the new state."""
        return 1.0

    def initialize(self, state: Any, position: Any, random: Random) -> Any:
        """Return the initial state of the cell at `position`. `state` is that of its kind."""
        return state


@dataclasses.dataclass(frozen=True)
class Neighborhood:
    """Selects the neighbors of a cell. Create one with a class method. A range includes the cell itself."""

    shape: str
    argument: Any
    vicinity: float = 0.0
    details: tuple[tuple[str, float], ...] = ()

    @classmethod
    def moore(cls, range: int = 1) -> Self:
        """Select the cells that are at most `range` away along every dimension."""
        return cls("moore", range)

    @classmethod
    def von_neumann(cls, range: int = 1) -> Self:
        """Select the cells within the Manhattan distance `range`."""
        return cls("von_neumann", range)

    @classmethod
    def euclidean(cls, range: float) -> Self:
        """Select the cells within the Euclidean distance `range`."""
        return cls("euclidean", range)

    @classmethod
    def minkowski(cls, p: float, range: float) -> Self:
        """Select the cells within `range` by the Minkowski distance of order `p`."""
        return cls("minkowski", (p, range))

    @classmethod
    def relative(cls, offsets: Iterable[Sequence[int]]) -> Self:
        """Select the cells at these offsets from the cell."""
        return cls("relative", tuple(offsets))

    @classmethod
    def absolute(cls, cells: Iterable[Sequence[int]]) -> Self:
        """Select the cells at these coordinates."""
        return cls("absolute", tuple(cells))

    @classmethod
    def named(cls, name: str) -> Self:
        """Select one cell of a graph."""
        return cls("named", name)

    def with_vicinity(self, vicinity: float = 0.0, /, **details: float) -> Self:
        """Return a copy whose neighbors have this weight, and these values for `Neighbor.detail`."""
        return dataclasses.replace(self, vicinity=vicinity, details=tuple(details.items()))


@dataclasses.dataclass(frozen=True)
class CellKind:
    """The rule, the initial state, the neighbors and the ports of a set of cells.

    `at` lists their coordinates on a grid. `inputs` names the ports of the space that send numbers to them,
    and `outputs` those on which they send `{"cell": index, "state": state}`.
    """

    rule: Rule
    state: Any
    neighbors: Neighborhood | Sequence[Neighborhood] = ()
    _: dataclasses.KW_ONLY
    delay: Literal["inertial", "transport", "hybrid"] = "inertial"
    at: Sequence[Sequence[int]] = ()
    inputs: Sequence[str] = ()
    outputs: Sequence[str] = ()

    def __post_init__(self) -> None:
        if isinstance(self.neighbors, Neighborhood):
            object.__setattr__(self, "neighbors", (self.neighbors,))

    def replace(self, **changes: Any) -> Self:
        """Return a copy with other values for some fields."""
        return dataclasses.replace(self, **changes)


class CellSpace:
    """A coupled model of cells. Create one with a class method. It can be simulated any number of times.

    `totals` maps a name to a function of a state. Its sum over all cells is an output port of that name,
    and the result `totals.NAME`.
    """

    _imminent_cell_space = True

    def __init__(self, layout: tuple[str, Any], totals: _Totals) -> None:
        self._layout, self._totals = layout, dict(totals or {})

    @classmethod
    def grid(
        cls,
        shape: Sequence[int],
        default: CellKind,
        others: Iterable[CellKind] = (),
        *,
        wrapped: bool = False,
        origin: Sequence[int] | None = None,
        totals: _Totals = None,
    ) -> Self:
        """Return a grid in which `default` gets every cell that none of the `others` lists in `at`."""
        return cls(("grid", (shape, origin, wrapped, default, list(others))), totals)

    @classmethod
    def graph(cls, cells: Mapping[str, CellKind], *, totals: _Totals = None) -> Self:
        """Return a graph of named cells, whose neighbors are `Neighborhood.named`."""
        return cls(("graph", list(cells.items())), totals)

    @classmethod
    def load(
        cls, path: str | PathLike[str], create_rule: Callable[[str, Any], Rule], *, totals: _Totals = None
    ) -> Self:
        """Return the space of a Cadmium scenario file, in which a state that is a table is a named tuple.

        `create_rule` receives the cell type and the `config` of each entry.
        """
        return cls(("file", (path, create_rule)), totals)


@cache
def _get_state_class(names: tuple[str, ...]) -> Any:
    def reduce_state(state: tuple[Any, ...]) -> tuple[Any, ...]:
        # The class has no importable name, which pickle would need.
        return _freeze, (dict(zip(names, state, strict=True)),)

    base = namedtuple("State", names, rename=True)  # type: ignore[misc]
    return type("State", (base,), {"__slots__": (), "__reduce__": reduce_state})


def _freeze(value: Any) -> Any:
    """Convert the dictionaries and the lists of a JSON value to tuples."""
    if isinstance(value, dict):
        return _get_state_class(tuple(value))(*map(_freeze, value.values()))
    return tuple(map(_freeze, value)) if isinstance(value, list) else value
