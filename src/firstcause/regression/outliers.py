"""The few rows that stand so far from the rest that they would decide a fit.

Being large is not enough, since cutting the tail of a skewed target would bias its effects. The
rows must lie beyond a gap that the tail of the other rows would hardly ever leave.
"""

from collections.abc import Sequence

import numpy as np

from firstcause.core.arrays import Floats, Indices
from firstcause.core.batches import Batches
from firstcause.core.column import Column
from firstcause.regression.design import make_design
from firstcause.regression.terms import is_quantity, values_of

_MOST_OUTLIERS = 20
_ROWS_AN_OUTLIER = 50
_MOST_STRAYS = 2
"""More rows than this at one end of a cause may show how it really acts there."""
_TAIL = 15
"""The number of rows below a gap that show how heavy the tail is."""
_MIN_SPACING = 5.0
_GAPS = (np.log(2), np.log(8))
"""The narrowest gap that can count, and the one that always does, as log ratios."""


def find_outliers(
    target: Column | None, causes: Sequence[Column], rows: Indices, batch: Indices
) -> Indices:
    """Sorted indices into `rows`, whose batches are numbered from 0 in `batch`.

    Without a `target` that is a quantity, only stray values of the causes are sought.
    """
    order, sizes = np.argsort(batch, kind="stable"), np.bincount(batch)
    rows = rows[order]
    indicators: Floats = np.empty((0, len(rows)))
    response = values_of(target, rows) if target and is_quantity(target) else None
    if response is not None and (nominal := [c for c in causes if not is_quantity(c)]):
        design = make_design(nominal, rows)
        indicators = design.matrix(design.inputs(rows)).T if design.terms else indicators
    quantities = [values_of(cause, rows) for cause in causes if is_quantity(cause)]
    batches = Batches(sizes, np.arange(len(sizes)))
    return np.sort(order[_far_rows(response, quantities, indicators, batches)])


def _far_rows(
    target: Floats | None, quantities: Sequence[Floats], indicators: Floats, batches: Batches
) -> Indices:
    """The rows with a stray value of a cause, and those that miss a fit by far.

    A `target` that is a class (None) or nearly constant has no telling residuals.
    """
    n_rows = int(batches.sizes.sum())
    most = min(max(n_rows // _ROWS_AN_OUTLIER, 1), _MOST_OUTLIERS)
    found = [np.empty(0, np.intp)]
    if n_rows <= most + _TAIL:
        return found[0]
    scores = [_standard_scores(values) for values in quantities]
    far = [_beyond_gap(np.abs(each), most, _step(each)) for each in scores]
    found += [rows for rows in far if len(rows) <= _MOST_STRAYS]
    if target is not None and np.mean((response := _standard_scores(target)) == 0) <= 0.9:
        distance = _distances(response, scores, indicators, batches, most)
        misses = _beyond_gap(distance, most, _step(response))
        smooth = [each for each, rows in zip(scores, far, strict=True) if not len(rows)]
        if len(misses) <= _MOST_STRAYS or not any(_at_one_end(misses, each) for each in smooth):
            found.append(misses)
        found += [rows[distance[rows] > 4 * distance.mean()] for rows in far]
    return np.unique(np.concatenate(found))


def _standard_scores(values: Floats) -> Floats:
    """Deviations from a median, in units of the median one among those that are not zero."""
    sample = np.sort(values[:: 1 + len(values) // 1000])
    deviations = np.sort(np.abs(sample - (median := sample[len(sample) // 2])))
    unit = deviations[-1 - np.count_nonzero(deviations) // 2] or np.ptp(values) or 1.0
    return np.asarray(np.clip(values - median, -1e9 * unit, 1e9 * unit) / unit)


def _step(scores: Floats) -> float:
    """A distance that rounding explains: one step of a coarse scale, and little on a fine one."""
    return max(float(np.abs(scores[scores != 0]).min(initial=1.0)), 1e-3)


def _distances(
    response: Floats, scores: list[Floats], indicators: Floats, batches: Batches, most: int
) -> Floats:
    """Each row's studentised residual, in a linear fit within batches.

    The `most` outermost rows of each quantity could pull the fit onto themselves. They get so
    little weight that they decide only what no other row can, such as a rare category's mean.
    """
    weights = np.ones(len(response))
    for each in (response, *scores):
        outer = np.argpartition(np.abs(each), -most)[-most:]
        weights[outer] = np.minimum(weights[outer], 1e-3 / (1 + each[outer] ** 2))
    stacked = np.vstack([indicators, *scores, response])
    means = batches.means(stacked * weights) / batches.means(weights)
    means[:, batches.sizes <= 2] = (stacked @ weights / weights.sum())[:, None]
    stacked -= np.repeat(means, batches.sizes, axis=1)
    design, gram = stacked[:-1], (stacked * weights) @ stacked.T
    norms = np.sqrt(np.outer(*[gram.diagonal()[:-1] + 1e-20] * 2))
    inverse = np.linalg.pinv(gram[:-1, :-1] / norms, 1e-10, hermitian=True) / norms
    leverage = np.einsum("ij,ij->j", inverse @ design, design)
    return np.asarray(
        np.abs(stacked[-1] - gram[-1, :-1] @ inverse @ design) / np.sqrt(1 + leverage)
    )


def _at_one_end(rows: Indices, scores: Floats) -> bool:
    above, below = np.sum(scores >= scores[rows].min()), np.sum(scores <= scores[rows].max())
    return bool(min(above, below) <= 2 * len(rows))


def _beyond_gap(distance: Floats, most: int, floor: float) -> Indices:
    """The k farthest rows, for the greatest k up to `most` that a wide gap follows.

    In a Pareto tail, k times the log ratio of the k-th largest value to the next has the same mean
    for every k. Hill's estimator gives that mean from the values below the gap.
    """
    top = np.argpartition(distance, -most - _TAIL - 1)[-most - _TAIL - 1 :]
    top = top[np.argsort(-distance[top])]
    logs = np.log(np.maximum(distance[top], floor)).tolist()
    for k in range(most, 0, -1):
        hill = sum(logs[k : k + _TAIL]) / _TAIL - logs[k + _TAIL]
        if logs[k - 1] - logs[k] > min(max(_MIN_SPACING * hill / k, _GAPS[0]), _GAPS[1]):
            return np.sort(top[:k])
    return top[:0]
