"""Cells that are too far from the rest of their column to be measurements.

One such cell can hide an effect. But a heavy tail or a real spike must lose nothing, so a cell is
blanked only where the rest of its column is compact and the rest of its row is ordinary.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from firstcause.core.column import Column
from firstcause.core.text import in_words

_FEWEST_ROWS = 20
_MOST_CELLS = 3
_MIN_GAP = 3.0
_MIN_TAIL_GAP = 50.0
"""From an extreme cell to the rest, in ranges of the rest: if they are compact, and if not."""
_COMPACT_RANGE = 8.0
"""In interquartile ranges. A million normal values span about 7."""


def without_extremes(
    columns: Sequence[Column],
    batch: NDArray[np.int32],
    trusted: Collection[str],
    where: Callable[[int], str],
) -> tuple[list[Column], list[str]]:
    """The `columns` with their extreme cells missing, and warnings. `trusted` ones lose none."""
    judged = [c for c in columns if c.is_numeric and c.n_observed >= _FEWEST_ROWS]
    spreads = {c.name: _Spread(c) for c in judged} if any(map(_may_have_extremes, judged)) else {}
    cleaned, warnings = list(columns), []
    for position, column in enumerate(columns):
        if (spread := spreads.get(name := column.name)) is None or not len(rows := spread.extreme):
            continue
        # A row that is far out in other columns too, or is in a small batch, may be a real event.
        rows = rows[np.bincount(batch)[batch[rows]] >= _FEWEST_ROWS]
        for other in spreads.values():
            rows = rows if other is spread else rows[~other.is_far(rows)]
        if not len(rows):
            continue
        found = f"{name} is far from its other values in {in_words([*map(where, rows.tolist())])}."
        if spread.compact and name not in trusted:
            cleaned[position] = replace(column, values=column.values.copy())
            cleaned[position].values[rows] = np.nan
            warnings.append(
                f"{found} That was read as missing. If it is right, pass --as-is {name}."
            )
        else:
            warnings.append(f"{found} That was kept. If it is a mistake, correct it.")
    return cleaned, warnings


def _may_have_extremes(column: Column) -> bool:
    """A quick test. The first rows, less their outermost, span no more than the rest does."""
    (low, high), head = column.bounds or (0, 0), np.sort(column.values[: 5 * _FEWEST_ROWS])
    inner = head[~np.isnan(head)][_MOST_CELLS:-_MOST_CELLS].tolist() or [0]
    return bool(high - low > (1 + _MIN_GAP) * (inner[-1] - inner[0]))


class _Spread:
    """A column's `extreme` rows."""

    def __init__(self, column: Column) -> None:
        self._values = column.values
        ordered = np.sort(column.values)[: (n := column.n_observed)]
        k = min(_MOST_CELLS, n // _FEWEST_ROWS)
        self._quartiles = q1, q3 = float(ordered[n // 4]), float(ordered[-1 - n // 4])
        low, high = float(ordered[k]), float(ordered[-1 - k])
        # Take in the outermost values for as long as each is within reach of the rest.
        outermost = [*ordered[:k].tolist(), *ordered[-k:].tolist()]
        for value in sorted(outermost, key=lambda value: max(low - value, value - high)):
            self.compact = high - low <= _COMPACT_RANGE * (q3 - q1)
            reach = (_MIN_GAP if self.compact else _MIN_TAIL_GAP) * (high - low)
            if low - reach <= value <= high + reach or low == high:
                low, high = min(low, value), max(high, value)
        self.extreme = np.flatnonzero((column.values < low) | (column.values > high))

    def is_far(self, rows: NDArray[np.intp]) -> NDArray[np.bool_]:
        """Whether each of `rows` lies beyond Tukey's outer fences."""
        (q1, q3), values = self._quartiles, self._values[rows]
        return (values < q1 - 3 * (q3 - q1)) | (values > q3 + 3 * (q3 - q1))
