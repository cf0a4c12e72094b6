"""Tables that data frame libraries read through Arrow's PyCapsule interface."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any

from imminent._native import Columns

if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence

    import pandas
    import polars

MAX_DISPLAYED_ROWS = 60


class Tabular:
    """The conversions of an object that has a table. pandas, Polars and PyArrow are optional."""

    def _get_columns(self) -> Columns:
        raise NotImplementedError

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._get_columns().export()

    def to_dict(self) -> dict[str, list[Any]]:
        """Return a list of values for each column."""
        return self._get_columns().to_dict(sys.maxsize)

    def to_pandas(self) -> pandas.DataFrame:
        """Return a pandas data frame. It is much faster if PyArrow is installed."""
        import pandas

        try:
            import pyarrow
        except ImportError:
            return pandas.DataFrame(self.to_dict())
        return pyarrow.table(Table(self._get_columns())).to_pandas()

    def to_polars(self) -> polars.DataFrame:
        """Return a Polars data frame."""
        import polars

        return polars.DataFrame(Table(self._get_columns()))

    def _repr_html_(self) -> str:
        from html import escape

        def format_row(tag: str, cells: Iterable[Any]) -> str:
            return f"<tr>{''.join(f'<{tag}>{escape(_format_cell(cell))}</{tag}>' for cell in cells)}</tr>"

        table = self._get_columns()
        columns = table.to_dict(MAX_DISPLAYED_ROWS)
        body = "".join(format_row("td", row) for row in zip(*columns.values(), strict=True))
        html = f"<table><thead>{format_row('th', columns)}</thead><tbody>{body}</tbody></table>"
        if len(table) > MAX_DISPLAYED_ROWS:
            html += f"<p>The first {MAX_DISPLAYED_ROWS} of {len(table):,} rows</p>"
        return html


class Table(Tabular):
    """Named columns of numbers or text. `table["name"]` returns one as a list."""

    def __init__(self, columns: Columns) -> None:
        self._columns = columns

    def _get_columns(self) -> Columns:
        return self._columns

    @property
    def columns(self) -> list[str]:
        """The names of the columns."""
        return self._columns.list_names()

    def __len__(self) -> int:
        return len(self._columns)

    def __getitem__(self, name: str) -> list[Any]:
        return self._columns.to_dict(sys.maxsize, name)[name]

    def __repr__(self) -> str:
        return f"<Table of {len(self):,} rows: {', '.join(self.columns)}>"


def create_table(columns: Iterable[tuple[str, Sequence[Any]]]) -> Table:
    """Return a table. A name that an earlier column has gets an underscore at its end."""
    unique: dict[str, Sequence[Any]] = {}
    for name, values in columns:
        while name in unique:
            name += "_"
        unique[name] = values
    return Table(Columns(list(unique.items())))


def _format_cell(value: Any) -> str:
    if value is None:
        return ""
    return format(value, ".6g" if abs(value) < 1e5 else ".1f") if isinstance(value, float) else str(value)
