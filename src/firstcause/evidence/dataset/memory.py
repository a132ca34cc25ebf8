"""Whether rows depend on their neighbours, as in a time series or repeated measures.

Sorting a table also makes neighbours alike, but only through the columns that it is sorted by. So
those are regressed out first, and independent rows give exactly zero in any order.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from firstcause.core.arrays import Floats, Mask
from firstcause.core.batches import Batches

_SHORTEST_BATCH = 20
"""Centring a shorter batch would itself make neighbours disagree."""
_SMALLEST_AUTOCORRELATION = 0.12
_SORTED_SHARE = 0.95
_FEW_VALUES = 10
_SHORTEST_RUN = 8
_MOVING_AVERAGE_ROWS = 10


class Memory(NamedTuple):
    """Each variable's lag-1 autocorrelation within batches."""

    whole: Floats
    """All zeros if the rows are independent."""
    unsorted: Floats
    """That of what the sort keys leave of it. Zero unless it is significant."""


def autocorrelations(basis: Floats, batches: Batches, nominal: Mask, values: Floats) -> Memory:
    """`values` is each variable's number of distinct values."""
    long = (batches.sizes >= _SHORTEST_BATCH)[batches.of_row[1:]]
    follows = long & (np.diff(batches.runs.of_row) == 0)
    none = np.zeros(len(basis))
    if not follows.any():
        return Memory(none, none)
    chance = (3.5 + np.sqrt(np.log(len(basis)))) / np.sqrt(follows.sum())
    threshold = max(_SMALLEST_AUTOCORRELATION, chance)

    def sums(scores: Floats) -> tuple[Floats, Floats]:
        weights = follows.astype(np.float32)
        squares = scores[:, 1:] ** 2 @ weights + 1e-3 * follows.sum()
        return (scores[:, 1:] * scores[:, :-1]) @ weights, squares

    scores = batches.centre(basis[:, 1])
    products, squares = sums(scores)
    if (whole := (products / squares).astype(float)).max() < threshold:
        return Memory(none, none)
    _remove_sorting(scores, basis, follows, nominal, values, len(batches))
    products, left = sums(scores)
    unsorted = np.where(products > threshold * left, products / left, 0).astype(float)
    return Memory(whole if (products / squares).max() >= threshold else none, unsorted)


def _remove_sorting(
    scores: Floats, basis: Floats, follows: Mask, nominal: Mask, values: Floats, n_runs: int
) -> None:
    """Regress `scores` on the sort keys. Each later key orders the ties of the earlier ones."""
    keys: list[int] = []
    regressors: list[int] = []
    cells = ties = follows
    while 2 * ties.sum() >= follows.sum():
        runs = n_runs + follows.sum() - ties.sum()
        found = [key for key in _sort_keys(basis, ties, nominal, values * runs) if key not in keys]
        if not found:
            break
        few = [key for key in found if values[key] <= _FEW_VALUES]
        ties = ties & ~np.diff(basis[few], axis=2).any(axis=(0, 1))
        # A regression within short runs would take out real memory too.
        if not keys or ties.sum() * _SHORTEST_RUN >= follows.sum() * (_SHORTEST_RUN - 1):
            regressors, cells = [*keys, *found], ties
        keys += found
    if not keys:
        return
    # The slopes on one key may differ between batches, and between the values of another.
    for start, stop in pairwise([0, *np.flatnonzero(~cells) + 1, len(cells) + 1]):
        if stop - start > 1:
            design = np.vstack([np.ones(stop - start), *basis[regressors, :, start:stop]])
            fit = np.linalg.lstsq(design.T, scores[:, start:stop].T, rcond=1e-4)[0]
            scores[:, start:stop] -= fit.T @ design
    scores[keys] = 0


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
