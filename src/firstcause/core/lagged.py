"""Columns of earlier values, beside or in place of the columns themselves."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from firstcause.core.column import Column
from firstcause.core.series import Rows, earlier
from firstcause.core.table import Table

Delays = Mapping[str, Sequence[int]]
"""The lags at which each column is wanted, the main one first."""


def lagged_name(name: str, lag: int) -> str:
    return f"{name} (lag {lag})" if lag else name


def lagged(column: Column, previous: Rows, lag: int) -> Column:
    return replace(column.take(earlier(previous, lag)), name=lagged_name(column.name, lag))


def delayed(table: Table, delays: Delays) -> tuple[Table, dict[str, list[str]]]:
    """`table` with each column of `delays` at its main lag, and the names of its other copies."""
    if table.series is None or not delays:
        return table, {}
    columns, others = {column.name: column for column in table.columns}, {}
    for name, lags in delays.items():
        main, *copies = (lagged(columns[name], table.series.previous, lag) for lag in lags)
        copies = [c if c.name not in columns else replace(c, name=f"{c.name} ") for c in copies]
        columns |= {name: replace(main, name=name)} | {copy.name: copy for copy in copies}
        others[name] = [copy.name for copy in copies]
    return replace(table, columns=tuple(columns.values())), others
