"""Covariances of the nodes within batches: plain, after their own past, and without outliers."""

from dataclasses import dataclass

import numpy as np

from firstcause.core.arrays import Floats, Indices
from firstcause.evidence.dataset.basis import WIDTH
from firstcause.evidence.statistics import Statistics

_REWEIGHTINGS = 3
_RIDGE = 1e-4


@dataclass(frozen=True, eq=False)
class Covariances:
    within: Floats
    """Of the values z."""
    innovations: Floats
    """Of the normal scores g, given the past of every node where rows depend on it."""
    robust: Floats
    """Of z in the sample, with distant rows weighted down."""
    robust_pooled: Floats
    """The same with the differences between groups."""
    sample: Floats
    """(feature, row): the kept rows of the sample, less their group's mean."""
    sample_group: Indices
    outlier_share: float

    @property
    def sample_rows(self) -> int:
        return len(self.sample_group)


def covariances(statistics: Statistics) -> Covariances:
    dataset, moments, size = statistics.dataset, statistics.moments, len(statistics.nodes)
    values, scores = slice(0, size * WIDTH, WIDTH), slice(1, size * WIDTH, WIDTH)
    innovations = moments.within[scores, scores]
    if statistics.has_past:
        past = slice(-2 * size, None)
        cross, own = moments.within[past, scores], moments.within[past, past]
        innovations = innovations - cross.T @ np.linalg.solve(
            own + _RIDGE * np.eye(len(own)), cross
        )

    batch = dataset.batches.of_row[dataset.sample]
    kept = statistics.kept[batch]
    group = np.searchsorted(statistics.groups, statistics.group[batch[kept]])
    sample = statistics.sample.compress(kept, axis=1).astype(np.float32)
    sample -= (moments.means + moments.centre).T.astype(np.float32).take(group, axis=1)

    rows = sample[values].astype(float)
    weights = np.ones(len(group))
    # A rare category is not an outlier.
    measured = rows[[dataset.columns[node].is_numeric for node in statistics.nodes]]
    cut = len(measured) + 4 * np.sqrt(2 * len(measured)) + 1e-9
    for _ in range(_REWEIGHTINGS):
        scatter = (measured * weights) @ measured.T / (weights.sum() + 1e-9)
        precision = np.linalg.inv(scatter + 10 * _RIDGE * np.eye(len(scatter)))
        distance = (precision @ measured * measured).sum(axis=0)
        weights = (cut / np.maximum(distance, cut)) ** 2
        weights *= weights
    total = weights.sum() + 1e-9
    member = (group == np.arange(len(moments.rows))[:, None]) * weights
    shares = member.sum(axis=1) / total
    means = member @ rows.T / (total * shares[:, None] + 1e-9)
    robust = (rows * weights) @ rows.T / total - (means.T * shares) @ means
    robust += np.diag(statistics.unfilled)
    means += moments.means[:, values]
    means -= shares @ means
    pooled = robust + (means.T * shares) @ means
    outliers = 1 - total / max(len(group), 1)
    return Covariances(
        moments.within[values, values], innovations, robust, pooled, sample, group, outliers
    )
