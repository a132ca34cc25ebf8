"""How far back to look for causes, where the rows have a time and the user gave no lags.

For each column x, the target is related to its own past and to x at lags 0 to K. A column whose
partial correlation peaks at a lag above 0, beyond what chance gives, may be a delayed cause.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri

from firstcause.core.arrays import Floats, Indices
from firstcause.core.table import Table
from firstcause.discovery.arrangement import without_background
from firstcause.evidence.dataset.basis import expand

_MOST_LAGS = 12
_ROWS_KEPT = 0.8
"""The share of the rows that must have every lag."""
_ROWS_A_LAG = 20
_MOST_ROWS = 5000
_FALSE_ALARMS = 0.002
"""For a whole table."""


def find_lags(table: Table, targets: Sequence[str]) -> int:
    """The longest delay at which a column seems to act on one of `targets`, or 0."""
    if table.times is None or table.series is None:
        return 0
    sources = _history(table.series.previous)
    if len(sources) < 2:
        return 0
    batch, histories = np.unique(table.batch[sources].ravel(), return_inverse=True)[1], []
    for column in without_background(table).columns:
        values = expand(column.take(sources.ravel()), ())[0][0]
        means = np.bincount(batch, values) / np.bincount(batch)
        histories.append((values - means[batch]).reshape(sources.shape))
    tests = len(targets) * len(histories) * (len(sources) - 1)
    bar, longest = -float(ndtri(_FALSE_ALARMS / tests / 2)), 0
    for target in map(table.index, targets):
        for index, history in enumerate(histories):
            if index != target:
                scores = _scores(histories[target], history)
                longest = max(longest, int(scores.argmax()) if scores.max() > bar else 0)
    return longest


def _history(previous: Indices) -> Indices:
    """(lag, row): the earlier rows of some of the rows that have every lag."""
    sources = [np.arange(len(previous))]
    while len(sources) <= min(_MOST_LAGS, len(previous) // _ROWS_A_LAG):
        back = np.append(previous, -1)[sources[-1]]
        # Rows with one stamp share their past, and count once.
        if np.count_nonzero(np.bincount(back + 1)[1:]) < _ROWS_KEPT * len(previous):
            break
        sources.append(back)
    rows = np.flatnonzero(sources[-1] >= 0)
    return np.array([each[rows[:: 1 + len(rows) // _MOST_ROWS]] for each in sources])


def _scores(target: Floats, cause: Floats) -> Floats:
    """For each lag of `cause`, the z-score of its partial correlation with the target's present."""
    both = np.vstack([target, cause])
    precision = np.linalg.inv(np.cov(both) + 1e-6 * np.eye(len(both)))
    partial = precision[0] / np.sqrt(precision[0, 0] * precision.diagonal())
    return np.asarray(np.abs(partial[len(target) :]) * np.sqrt(both.shape[1] - len(both)))
