"""Columns that were computed from the target, such as a change score or a cut-off.

Beside such a column the target is fitted exactly, which hides its real causes. The numbers cannot
show which member of an exact relation was computed, so the knowledge and then the names decide.
"""

import re
from collections.abc import Callable

import numpy as np

from firstcause.core.column import Column
from firstcause.core.table import Table
from firstcause.discovery.traits import words
from firstcause.reading.checks.exactness import FunctionSearch

_COMPUTED = re.compile(
    r"change|chg|diff|difference|delta|gain|ratio|share|pct|percent|per|bmi|total|sum|net|log|ln"
)
_SAMPLE_ROWS = 400

Order = Callable[[str, str], bool]
"""Whether the first column is stated not to follow from the second."""


def find_derived(table: Table, target: str, precedes: Order) -> dict[str, list[str]]:
    """Each column that was computed from `target`, with the other columns that went into it."""
    column = table.columns[table.index(target)]
    derived: dict[str, list[str]] = {
        name: [] for name in _coarser(table, column) if not precedes(name, target)
    }
    while inputs := FunctionSearch(
        [each for each in table.columns if each.name not in derived], table.schema.columns
    ).inputs(column):
        if (name := _computed(target, inputs, precedes)) is None:
            break
        derived[name] = sorted(set(inputs) - {name})
    return derived


def _coarser(table: Table, target: Column) -> list[str]:
    """The categorical columns that only group the target's values."""
    rows = np.flatnonzero(target.observed)
    rows = rows[:: max(1, len(rows) // _SAMPLE_ROWS)]
    rows = rows[np.argsort(target.values[rows], kind="stable")]
    n_values = len(np.unique(target.values[rows]))
    found = []
    for column in table.columns:
        if column.categories is None or len(column.categories) >= n_values:
            continue
        codes = column.values[rows]
        most = len(column.categories) if target.is_numeric else n_values
        if np.count_nonzero(np.diff(codes[codes >= 0])) < most and FunctionSearch(
            [target, column], table.schema.columns
        ).inputs(column):
            found.append(column.name)
    return found


def _computed(target: str, inputs: list[str], precedes: Order) -> str | None:
    """Which of `inputs` was computed. None if the target was, or if nothing tells."""
    members = [target, *inputs]
    last = [name for name in members if not any(precedes(name, o) for o in members if o != name)]
    if len(last) > 1:
        last = [name for name in last if any(map(_COMPUTED.fullmatch, words(name)))] or last
    return last[0] if len(last) == 1 and last[0] != target else None
