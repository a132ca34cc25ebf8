"""A column of row counts: each row stands for that many observations."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from firstcause.core.column import Column
from firstcause.core.errors import InputError
from firstcause.core.spelling import counted
from firstcause.reading.options import Request
from firstcause.reading.read.raw import Reading, Stack
from firstcause.reading.typing.numerals import NumberReader

_MOST_ROWS = 1_000_000
_MOST_CELLS = 20_000_000
_MOST_SETTINGS = 5
"""A column with so few values is more likely a factor of an experiment."""
_COUNT_NAME = re.compile(r"n|(?i:counts?|freq|(n|num|number)[\W_]?(obs|rows|cases))")


def repeated_rows(stack: Stack, request: Request, reading: Reading) -> NDArray[np.intp]:
    """Each row's index, as many times as its count. A huge total is scaled down in proportion."""
    name = request.name
    read = NumberReader(stack, reading.options.decimal).read(name, request.missing)
    counts = read.values
    if len(bad := np.flatnonzero(~(counts >= 0) | (counts % 1 != 0))):
        what = "no number" if np.isnan(counts[bad[0]]) else f"{counts[bad[0]]:g}"
        raise InputError(
            f"--weights takes row counts, which are whole numbers from 0, but {name} holds {what} "
            f"in {stack.where(bad[0])}. Correct it. Survey weights are not supported."
        )
    total = float(counts.sum())
    most = max(stack.n_rows, min(_MOST_ROWS, _MOST_CELLS // len(stack.names)))
    note = f"Counted each of {counted(stack.n_rows, 'row')} {name} times, {total:,.0f} in all."
    if total > most:
        counts = np.diff(np.rint(np.cumsum(counts) * (most / total)), prepend=0)
        note += f" Scaled the counts down to {most:,}, so intervals are wider than they need be."
    reading.notes.append(note)
    return np.repeat(np.arange(stack.n_rows), counts.astype(np.intp))


def likely_counts(columns: Sequence[Column], batch: NDArray[np.int32]) -> Column | None:
    """The one column of whole numbers beside categories of which no combination comes twice."""
    for column in (column for column in columns if _COUNT_NAME.fullmatch(column.name)):
        numbers = column.values if column.is_numeric else np.array(column.levels or [-1.0])
        others = [other for other in columns if other is not column]
        counts = len(numbers) > _MOST_SETTINGS and not np.any((numbers < 0) | (numbers % 1 > 0))
        if not counts or any(other.is_numeric for other in others):
            continue
        if (
            not pd.DataFrame(np.column_stack([batch, *(c.values for c in others)]))
            .duplicated()
            .any()
        ):
            return column
    return None
