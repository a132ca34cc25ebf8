"""The classes of rows, such as one store, in which a column's change is concentrated.

A class's share is its part of the changed rows, times the change in its own mean, over the whole
change. It is named if its change is clearly over twice that of the other rows.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri

from firstcause.changes.account import Segment
from firstcause.core.arrays import Floats, Indices
from firstcause.core.column import Column
from firstcause.core.text import FEWEST_SHOWN

_LEAST_SHARE = 0.1
_FALSE_ALARMS = 0.01
_MOST_SEGMENTS = 8


def find_segments(values: Floats, n_baseline: int, labels: Sequence[Column]) -> list[Segment]:
    """`values` and the `labels` hold the same rows, the baseline's first."""
    changed, found = np.arange(len(values)) >= n_baseline, []
    values = values - np.nanmean(values[~changed])
    if not (total := np.nanmean(values[changed])):
        return []
    values = values / total
    clear = -ndtri(_FALSE_ALARMS / max(sum(len(each.categories or ()) for each in labels), 1))
    for label in labels:
        names, known = label.categories or (), label.observed & ~np.isnan(values)
        (_, old, old_error), (n_new, new, new_error) = (
            _means(label.values[rows], values[rows], len(names))
            for rows in (known & ~changed, known & changed)
        )
        # A class that is new is compared with the whole baseline, whose mean is zero.
        moves, rows = new - old, n_new / max(n_new.sum(), 1)
        parts, errors = rows * moves, old_error + new_error
        rest = np.maximum(1 - rows, 1e-9)
        others = (parts.sum() - parts) / rest
        doubt = errors + (rows**2 @ errors - rows**2 * errors) / rest**2
        stands_out = (moves - others > clear * np.sqrt(doubt)) & (moves > 2 * np.abs(others))
        usable = (n_new >= FEWEST_SHOWN) & (n_new.sum() - n_new >= FEWEST_SHOWN)
        for code in np.flatnonzero(stands_out & usable & (parts >= _LEAST_SHARE)):
            found.append(Segment(label.name, names[code], float(parts[code]), float(rows[code])))
    return sorted(found, key=lambda each: each.rows - min(each.share, 1))[:_MOST_SEGMENTS]


def _means(codes: Indices, values: Floats, size: int) -> tuple[Floats, Floats, Floats]:
    """Each class's rows, its mean, and that mean's variance, which leans on the pooled one."""
    counts = np.bincount(codes, minlength=size) * 1.0
    means = np.bincount(codes, values, size) / counts.clip(1)
    squares = np.bincount(codes, (values - means[codes]) ** 2, size)
    pooled = squares.sum() / max(counts.sum() - np.count_nonzero(counts), 1)
    variances = (squares + FEWEST_SHOWN * pooled) / (counts + FEWEST_SHOWN - 1)
    return counts, means, variances / counts.clip(1)
