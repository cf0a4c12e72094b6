"""The results of a sweep, with confidence intervals."""

from __future__ import annotations

import contextlib
import functools
import pathlib
from typing import TYPE_CHECKING, Any, NamedTuple, SupportsFloat

from imminent._display import Svg
from imminent._table import Table, Tabular, create_table

if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping

    from imminent._factory import Path, Source
    from imminent._native import Columns, Recipe, SweepData


class Estimate(NamedTuple):
    """The mean of one result with its confidence interval. A value is `None` if there is too little data."""

    mean: float | None
    low: float | None
    high: float | None
    run_count: int


class Failure(NamedTuple):
    """A run that raised an exception. `parameters` and `seed` reproduce it."""

    parameters: dict[str, Any]
    seed: int
    message: str


class BestPoint(NamedTuple):
    """The choice of `minimize` or `maximize`. `is_confirmed` tells whether `confidence` reaches the level."""

    parameters: dict[str, Any]
    confidence: float
    is_confirmed: bool


class SweepReport(Tabular):
    """The results of a sweep. As a table it has a row for each result at each design point."""

    def __init__(self, data: SweepData, source: Source, recipe: Recipe, command: str) -> None:
        self._data, self._recipe, self._command = data, recipe, command
        self._name, self._model_text = source.name, source.read_model_file()
        self.points = [{name: source.get_value(name, text) for name, text in it} for it in data.list_points()]
        """The values of the varied parameters at each design point. The last parameter changes fastest."""
        self.result_names = data.list_keys()
        """The name of each numeric result."""
        self.failures = [
            Failure(self.points[point], seed, message)
            for point, _, seed, message in data.list_runs()
            if message is not None
        ]
        """The runs that failed, which the estimates exclude."""
        best = data.select_best()
        self.best = best and BestPoint(self.points[best[0]], *best[1:])
        """The best point, or `None` if there is no goal or no point meets the constraints."""
        self.warnings = data.list_warnings()
        """The conditions that make a result easy to misread."""

    def estimate(self, result: str, /, **point: Any) -> Estimate:
        """Return the estimate of a result at one design point: `report.estimate("desk.wait", servers=2)`."""
        if result not in self.result_names:
            raise KeyError(f"there is no result `{result}`; the first are {self.result_names[:12]}")
        return Estimate(*self._data.estimate(self._find_point(point), result))

    def differences(self, **baseline: Any) -> Table:
        """Return each result's difference from that at one design point, from runs with the same seed.

        Without arguments, each point is compared with the sweep's `baseline`.
        """
        indices = range(len(self.points))
        pairs = [(it, base) for it in indices if (base := self._data.find_baseline(it)) is not None]
        if baseline or not pairs:
            index = self._find_point(baseline)
            pairs = [(it, index) for it in indices if it != index]
        rows = [
            (key, it, self._data.estimate_difference(it, base, key))
            for key in self.result_names
            for it, base in pairs
        ]
        return self._create_estimate_table(rows)

    @property
    def replications(self) -> Table:
        """A row for each run, with its parameters, its seed and a column for each result."""
        runs = self._data.list_runs()
        return create_table(
            [
                *self._list_parameter_columns([run[0] for run in runs]),
                ("replication", [run[1] for run in runs]),
                ("seed", [run[2] for run in runs]),
                *((key, self._data.list_values(key)) for key in self.result_names),
                *([("error", [run[3] for run in runs])] if self.failures else []),
            ]
        )

    @property
    def visits(self) -> Table:
        """A row for each visit of a job to a block, with the parameters and the seed of its run."""
        columns = self._data.get_visits()
        if columns is None:
            raise ValueError("`visits` needs a sweep with `visits=True`")
        return Table(columns)

    def plot(self) -> Svg:
        """Return a chart of each result's mean and interval against the first varied parameter."""
        return Svg(self._data.render_plot())

    def to_html(self, path: Path | None = None) -> str:
        """Return the report of the study as one self-contained page, and write it to `path` if there is one.

        It builds the model once more, for the diagram.
        """
        text = self._data.render_html(self._recipe, self._name, self._command, self._model_text)
        if path is not None:
            pathlib.Path(path).write_text(text, encoding="utf-8")
        return text

    @functools.cached_property
    def _indices(self) -> dict[tuple[Any, ...], list[int]]:
        """The indices of the design points, by their values."""
        indices: dict[tuple[Any, ...], list[int]] = {}
        for index, point in enumerate(self.points):
            indices.setdefault(tuple(point.values()), []).append(index)
        return indices

    def _find_point(self, values: Mapping[str, Any]) -> int:
        candidates: Iterable[int] = range(len(self.points))
        # An unhashable value is compared with that of every point.
        with contextlib.suppress(TypeError):
            if values.keys() == self.points[0].keys():
                candidates = self._indices.get(tuple(values[name] for name in self.points[0]), candidates)
        matches = [
            index
            for index in candidates
            if all(
                name in self.points[index] and self.points[index][name] == it for name, it in values.items()
            )
        ]
        if len(matches) != 1:
            raise KeyError(f"{values} matches {len(matches)} design points; one of them is {self.points[0]}")
        return matches[0]

    def _list_parameter_columns(self, indices: list[int]) -> list[tuple[str, list[Any]]]:
        points = [dict(point) for point in self._data.list_points()]
        columns = []
        for name in self.points[0]:
            is_numeric = all(isinstance(it[name], SupportsFloat) for it in self.points)
            values = self.points if is_numeric else points
            columns.append((name, [values[index][name] for index in indices]))
        return columns

    def _create_estimate_table(self, rows: list[tuple[str, int, tuple[Any, ...]]]) -> Table:
        return create_table(
            [
                ("result", [key for key, _, _ in rows]),
                *self._list_parameter_columns([point for _, point, _ in rows]),
                *((name, [row[2][index] for row in rows]) for index, name in enumerate(Estimate._fields)),
            ]
        )

    def _get_columns(self) -> Columns:
        indices = range(len(self.points))
        rows = [(key, it, self._data.estimate(it, key)) for key in self.result_names for it in indices]
        return self._create_estimate_table(rows)._get_columns()

    def __repr__(self) -> str:
        return self._data.format_table()
