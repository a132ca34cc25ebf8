"""Columns that were computed from the target, such as a change score or a cut-off.

Beside such a column the target is fitted exactly, which hides its real causes. The numbers cannot
show which member of an exact relation was computed, so the knowledge and then the names decide.
"""

import re
from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise

import numpy as np

from firstcause.core.column import Column
from firstcause.core.table import SetAside, Table
from firstcause.core.text import in_words
from firstcause.discovery.traits import words
from firstcause.reading.checks.exactness import FunctionSearch, exact_warning

_COMPUTED = re.compile(r"change|chg|diff|difference|delta|bmi|log|ln|total|sum")
_SHORTEST_STEM = 3
_SAMPLE_ROWS = 400
_ROWS_AT_A_CUT = 10
_VALLEY = 0.7
"""Groups are clusters if the density between them is below this share of that within them."""

Order = Callable[[str, str], bool]
"""Whether the first column is stated not to follow from the second."""


def without_derived(table: Table, target: str, precedes: Order) -> Table:
    """`table` with the columns that were computed from `target` set aside."""
    column, schemas = table.columns[table.index(target)], table.schema.columns
    derived = [name for name in _coarser(table, column, precedes) if not precedes(name, target)]
    explained = set()
    while True:
        columns = tuple(each for each in table.columns if each.name not in derived)
        inputs = FunctionSearch(columns, schemas).inputs(column)
        if not inputs or (name := _computed(target, inputs, precedes)) is None:
            break
        derived.append(name)
        explained.add(exact_warning(target, inputs))
    if not derived or len(columns) < 2:
        return table
    note = (
        f"Took {in_words(sorted(derived))} to be computed from {target}, and so no evidence of its "
        "causes. --before keeps a column in."
    )
    return replace(
        table,
        columns=columns,
        set_aside=(*table.set_aside, *(SetAside(name, note) for name in derived)),
        notes=(*table.notes, note),
        warnings=tuple(each for each in table.warnings if each not in explained),
    )


def _coarser(table: Table, target: Column, precedes: Order) -> list[str]:
    """The categorical columns that only group the target's values.

    A strong cause can part the target into clusters too, so the grouping must look like a cut.
    """
    rows = np.flatnonzero(target.observed)
    rows = rows[:: max(1, len(rows) // _SAMPLE_ROWS)]
    sample = rows[np.argsort(target.values[rows], kind="stable")]
    n_values = len(np.unique(target.values[sample]))
    found = []
    for column in table.columns:
        if column.categories is None or len(column.categories) >= n_values:
            continue
        codes = column.values[sample]
        most = len(column.categories) if target.is_numeric else n_values
        if (
            np.count_nonzero(np.diff(codes[codes >= 0])) < most
            and FunctionSearch([target, column], table.schema.columns).inputs(column)
            and (
                precedes(target.name, column.name)
                or _shares_name(column.name, target.name)
                or (target.is_numeric and _is_cut(target, column))
            )
        ):
            found.append(column.name)
    return found


def _is_cut(target: Column, column: Column) -> bool:
    """Whether `target` is no sparser where `column` changes than to one side of that."""
    rows = np.flatnonzero(target.observed & column.observed)
    rows = rows[np.argsort(target.values[rows])]
    values, codes = target.values[rows], column.values[rows]
    step = np.diff(np.unique(values)).min()

    def density(low: float, high: float) -> float:
        return float(np.sum((values >= low) & (values <= high)) / (high - low + step))

    groups = np.split(values, np.flatnonzero(np.diff(codes)) + 1)
    for below, above in pairwise(groups):
        reach = max(1, min(_ROWS_AT_A_CUT, len(below) // 3, len(above) // 3))
        within = min(density(*np.quantile(side, [0.1, 0.9])) for side in (below, above))
        if density(below[-reach], above[reach - 1]) < _VALLEY * within:
            return False
    return True


def _computed(target: str, inputs: list[str], precedes: Order) -> str | None:
    """Which of `inputs` was computed. None if the target was, or if nothing tells."""
    members = [target, *inputs]
    last = [name for name in members if not any(precedes(name, o) for o in members if o != name)]
    if last == members and len(inputs) == 1 and _shares_name(*members):
        return inputs[0]
    if len(last) > 1:
        last = [name for name in last if any(map(_COMPUTED.fullmatch, words(name)))]
    return last[0] if len(last) == 1 and last[0] != target else None


def _shares_name(one: str, other: str) -> bool:
    """As wage and lwage do."""
    short, long = sorted((one.casefold(), other.casefold()), key=len)
    return len(short) >= _SHORTEST_STEM and short in long
