"""The results of one run."""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING, Any, NoReturn

from imminent._errors import ModelWarning
from imminent._table import Tabular, create_table

if TYPE_CHECKING:
    from imminent._native import Columns


class Results(dict[str, Any], Tabular):
    """The reported values, with keys such as `stats.turnaround`. `None` stands for no data.

    As a table it has one row, with a column for each key.
    """

    warnings: list[str]
    """The conditions that make a result easy to misread."""

    def __missing__(self, key: str) -> NoReturn:
        from difflib import get_close_matches

        matches = get_close_matches(str(key), self, 1)
        raise KeyError(f"there is no result `{key}`" + (f"; did you mean `{matches[0]}`?" if matches else ""))

    def _get_columns(self) -> Columns:
        return create_table((key, [value]) for key, value in self.items())._get_columns()

    def _repr_html_(self) -> str:
        return create_table([("result", list(self)), ("value", list(self.values()))])._repr_html_()


def create_results(entries: list[tuple[str, Any]], messages: list[str]) -> Results:
    """Return the results, and issue each of `messages` as a warning at the caller of `Simulation.results`."""
    results = Results(entries)
    results.warnings = messages
    for message in messages:
        warnings.warn(message, ModelWarning, stacklevel=2)
    return results
