"""The moments at which a table's columns change their level or their spread.

Each column gives two features, as normal scores: what its previous value fails to predict, and the
size of its steps. Those hide one great leap, so a column that has one also gives its level. The
rows are cut into blocks in time, and ruptures' PELT segments the blocks' means. Each is in units of
its long-run spread, so that slow wandering is not taken for a change.
"""

from collections.abc import Sequence

import numpy as np
import scipy  # which loads each slow subpackage on first use
from scipy.special import ndtri

from firstcause.core.arrays import Floats, Indices
from firstcause.core.column import Column
from firstcause.evidence.dataset.basis import expand

MOST_CHANGES = 11
_MOST_BLOCKS = 200
_FEWEST_BLOCK_ROWS = 5
_SHORTEST_BLOCKS = 6
_PIECES = 12
_MEDIANS = 50
_LEAP = 5
_BIAS_ROWS = 10
"""The autocorrelation of n rows of a random walk seldom falls short of 1 by more than this / n."""


def find_change_points(columns: Sequence[Column], times: Floats, *, abrupt: bool = False) -> Floats:
    """The times at which a new stretch begins, in order. The rows may come in any order.

    With `abrupt`, a change that a smooth curve explains as well does not count.
    """
    import ruptures  # slow to import

    order = np.argsort(times, kind="stable")
    times = times[order]
    n_blocks = min(_MOST_BLOCKS, len(times) // _FEWEST_BLOCK_ROWS)
    if n_blocks < 2 * _SHORTEST_BLOCKS or not columns:
        return times[:0]
    features = np.vstack([_features(column, order) for column in columns])
    starts = np.arange(n_blocks) * len(times) // n_blocks
    blocks = np.add.reduceat(features, starts, axis=1) / np.diff(starts, append=len(times))
    # Differences three blocks apart show the long-run spread, and few of them straddle a change.
    spread = np.quantile(np.abs(blocks[:, 3:] - blocks[:, :-3]), 0.8, axis=1) / 1.81
    spread = np.maximum(spread, 0.2 * blocks.std(axis=1))
    scale = spread[spread > 1e-9, None]
    if not len(scale):
        return times[:0]
    features, blocks = features[spread > 1e-9] / scale, blocks[spread > 1e-9] / scale
    # A bound that the largest of so many chi-squared gains seldom passes by chance.
    nats = np.log(n_blocks) + 3
    penalty = len(blocks) + 2 * np.sqrt(len(blocks) * nats) + 2 * nats
    search = ruptures.KernelCPD("linear", min_size=_SHORTEST_BLOCKS).fit(blocks.T)
    ends = search.predict(pen=penalty)
    if len(ends) > MOST_CHANGES + 1:
        ends = search.predict(n_bkps=MOST_CHANGES)
    edges = np.append(starts, len(times))
    cuts = [0, *ends]
    while abrupt and len(cuts) > 2:
        gains = [_jump(blocks, *cuts[at - 1 : at + 2]) for at in range(1, len(cuts) - 1)]
        if min(gains) > penalty - 2 * np.log(n_blocks):
            break
        del cuts[1 + int(np.argmin(gains))]
    rows = [
        _sharpened(features, edges[[before, at - 1, at + 1, after]])
        for before, at, after in zip(cuts, cuts[1:], cuts[2:], strict=False)
    ]
    found = np.unique(times[rows])
    return np.asarray(found[found > times[0]])


def _features(column: Column, order: Indices) -> Floats:
    """(feature, row), zero where a cell is missing."""
    values, observed = column.values[order], column.observed[order]
    if column.levels is None and not column.is_numeric:
        commonest = np.argsort(-np.bincount(values[observed]), kind="stable")[:3]
        flags = values == commonest[:, None]
        return np.asarray((flags - flags[:, observed].mean(axis=1, keepdims=True)) * observed)
    level = expand(column, ())[0][0, order[observed]].astype(float)
    # A change of level inflates the autocorrelation of the whole, but not that of most pieces.
    pieces = np.array_split(level, min(_PIECES, max(len(level) // 2, 1)))
    typical = np.median(list(map(_autocorrelation, pieces))) + _BIAS_ROWS / len(pieces[0])
    memory = min(_autocorrelation(level), float(typical))
    steps = np.stack([level[1:] - memory * level[:-1], np.abs(np.diff(level))])
    features = np.zeros((3, len(values)))
    features[2, observed] = level * _leaps(level)
    features[:2, np.flatnonzero(observed)[1:]] = ndtri(
        scipy.stats.rankdata(steps, axis=1) / len(level)
    )
    return features


def _leaps(level: Floats) -> bool:
    """Whether the level moves, for good, many times further than it ever wanders."""
    size = len(level) // _MEDIANS
    if not size:
        return False
    medians = np.median(level[: size * _MEDIANS].reshape(_MEDIANS, size), axis=1)
    lasting = scipy.ndimage.median_filter(medians, 5, mode="reflect")
    wander, leap = (np.abs(each[2:] - each[:-2]) for each in (medians, lasting))
    return bool(leap.max() > _LEAP * np.quantile(wander, 0.8) > 0)


def _autocorrelation(values: Floats) -> float:
    before, after = values[:-1] - values.mean(), values[1:] - values.mean()
    return float(after @ before / (before @ before + 1e-12))


def _jump(blocks: Floats, first: int, cut: int, last: int) -> float:
    """The squares that a step at `cut` explains, beyond a parabola through both stretches."""
    indices = np.arange(first, last)
    curve = np.vander((indices - cut) / len(indices), 3)
    step: Floats = (indices >= cut) * 1.0
    step -= curve @ np.linalg.lstsq(curve, step)[0]
    return float(((blocks[:, first:last] @ step) ** 2).sum() / (step @ step))


def _sharpened(features: Floats, edges: Indices) -> int:
    """The row between the inner two `edges` that best parts the stretches on either side."""
    first, low, high, last = edges
    before, after = features[:, first:low].mean(axis=1), features[:, high:last].mean(axis=1)
    leaning = (after - before) @ (features[:, low:high] - (after + before)[:, None] / 2)
    return int(low + np.append(0, np.cumsum(leaning)).argmin())
