"""Whether rows depend on their neighbours, as in a time series or repeated measures.

Sorting a table also makes neighbours alike, but only through the column that it is sorted by. So
that column is regressed out first, and independent rows give exactly zero in any order.
"""

from itertools import pairwise

import numpy as np

from firstcause.core.arrays import Floats, Mask
from firstcause.core.batches import Batches

_SHORTEST_BATCH = 20
"""Centring a shorter batch would itself make neighbours disagree."""
_SMALLEST_AUTOCORRELATION = 0.12
_SORTED_SHARE = 0.95
_FEW_VALUES = 10
_MOVING_AVERAGE_ROWS = 10


def autocorrelations(basis: Floats, batches: Batches, nominal: Mask, values: Floats) -> Floats:
    """Each variable's lag-1 autocorrelation within batches, or zeros if rows are independent.

    `values` is each variable's number of distinct values.
    """
    long = (batches.sizes >= _SHORTEST_BATCH)[batches.of_row[1:]]
    follows = long & (np.diff(batches.runs.of_row) == 0)
    none = np.zeros(len(basis))
    if not follows.any():
        return none
    chance = (3.5 + np.sqrt(np.log(len(basis)))) / np.sqrt(follows.sum())
    threshold = max(_SMALLEST_AUTOCORRELATION, chance)
    scores = batches.centre(basis[:, 1])
    variance = (scores[:, 1:] ** 2) @ follows.astype(np.float32) + 1e-3 * follows.sum()

    def lag_one(rows: Floats) -> Floats:
        return np.asarray((rows[:, 1:] * rows[:, :-1]) @ follows.astype(np.float32) / variance)

    found = lag_one(scores)
    if found.max() < threshold:
        return none
    if keys := _sort_keys(basis, follows, nominal, values * len(batches)):
        # The slopes on one key may differ between batches, and between the values of another.
        few = [key for key in keys if values[key] <= _FEW_VALUES]
        opens = np.r_[True, ~follows | np.diff(basis[few], axis=2).any(axis=(0, 1))]
        for start, stop in pairwise([*np.flatnonzero(opens), len(opens)]):
            if stop - start > 1:
                design = np.vstack([np.ones(stop - start), *basis[keys, :, start:stop]])
                fit = np.linalg.lstsq(design.T, scores[:, start:stop].T, rcond=1e-4)[0]
                scores[:, start:stop] -= fit.T @ design
    return found.astype(float) if lag_one(scores).max() >= threshold else none


def _sort_keys(basis: Floats, follows: Mask, nominal: Mask, most_runs: Floats) -> list[int]:
    keys = []
    for variable, functions in enumerate(basis):
        # Missing cells are zero in every function, and sorting puts them at one end.
        steps = np.diff(functions[1])[follows]
        rises, falls = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
        monotone = max(rises, falls) >= _SORTED_SHARE * (rises + falls)
        if rises + falls <= most_runs[variable] if nominal[variable] else monotone:
            keys.append(variable)
    return keys


def past(scores: Floats, batches: Batches) -> Floats:
    """(2 * variable, row): each variable's previous value, then its recent moving average."""
    centred = batches.centre(scores)
    before = np.cumsum(centred, axis=1, dtype=float) - centred
    rows, first = np.arange(scores.shape[1]), batches.runs.starts[batches.runs.of_row]
    return np.vstack(
        [
            (before - before[:, np.maximum(rows - length, first)]) / length
            for length in (1, _MOVING_AVERAGE_ROWS)
        ],
        dtype=np.float32,
    )
