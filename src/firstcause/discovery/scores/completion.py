"""What the products of features would be without missing cells, by expectation maximisation.

The features are taken to be Gaussian about their batch's means. For a row that lacks the features
M and has the others O, with precision matrix L and the means taken off,

    E[x_M] = -inverse(L_MM) L_MO x_O,      Cov[x_M] = inverse(L_MM).

Filling in means alone would leave a column dependent on its grandparents, given its parents.
"""

from collections.abc import Iterator

import numpy as np

from firstcause.discovery.sample import Batches, Floats, Indices, Mask

_ROUNDS = 10
_ENTRIES_AT_ONCE = 1_000_000


def complete(
    features: Floats, missing: Mask, batches: Batches, group: Indices
) -> tuple[Floats, Floats]:
    """The (feature, row) filled in, and what their products lack by (feature, feature, group).

    `group` has a number for each batch.
    """
    width, n_groups = len(features), int(group.max()) + 1
    lots = list(_lots(missing))
    filled, lacking = features, np.zeros((width, width, n_groups))
    for _ in range(_ROUNDS):
        means = batches.expand(batches.sums(filled) / batches.sizes)
        centred = filled - means
        scatter = centred @ centred.T + lacking.sum(axis=2) + 1e-3 * np.eye(width)
        precision = np.linalg.inv(scatter / (features.shape[1] - len(batches)))
        pull = precision @ np.where(missing, 0.0, centred)
        filled, lacking = np.where(missing, means, features), np.zeros_like(lacking)
        for rows, gaps in lots:
            covariance = np.linalg.inv(precision[gaps[:, :, None], gaps[:, None]])
            filled[gaps, rows] -= (covariance @ pull[gaps, rows][..., None])[..., 0]
            place = (gaps[:, :, None] * width + gaps[:, None]) * n_groups
            place += group[batches.of_row[rows]][..., None]
            np.add.at(lacking.reshape(-1), place.ravel(), covariance.ravel())
    return filled, lacking


def _lots(missing: Mask) -> Iterator[tuple[Indices, Indices]]:
    """Rows that lack equally many features, as (row, 1), with those features as (row, gap)."""
    counts = missing.sum(axis=0)
    for count in sorted(set(counts.tolist()) - {0}):
        alike = np.flatnonzero(counts == count)
        for rows in np.array_split(alike, 1 + len(alike) * count**2 // _ENTRIES_AT_ONCE):
            yield rows[:, None], missing[:, rows].T.nonzero()[1].reshape(-1, count)
