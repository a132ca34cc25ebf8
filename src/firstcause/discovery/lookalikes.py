"""Groups of variables so alike within batches that the evidence can hardly choose between them."""

import numpy as np

from firstcause.core.arrays import Indices
from firstcause.evidence.dataset.basis import WIDTH
from firstcause.evidence.dataset.dataset import Dataset

_ALIKE = 0.98
_MOST_ROWS = 5000


def find_lookalikes(dataset: Dataset, variables: Indices) -> list[list[int]]:
    """The connected groups of near-duplicates among `variables`.

    Likeness is the absolute correlation of two ordered variables, or Cramer's V of two nominal
    ones. Both the pooled rows and the differences within batches must show it.
    """
    if len(variables) < 2:
        return []
    rows = slice(None) if dataset.n_rows <= _MOST_ROWS else dataset.sample
    nominal = dataset.nominal[variables]
    used = np.array([dataset.basis[variable].any(axis=1) for variable in variables])
    used &= nominal[:, None] | (np.arange(WIDTH) == 0)
    owners, functions = np.nonzero(used)
    features, owner = dataset.basis[variables[owners], functions], np.eye(len(variables))[owners]
    observed = owner @ np.array([dataset.columns[each].observed[rows] for each in variables])
    alike = nominal[:, None] == nominal
    for values in (features[:, rows], dataset.batches.centre(features)[:, rows] * observed):
        spreads = (values * values) @ observed.T + 1e-6
        squares = owner.T @ ((values @ values.T) ** 2 / spreads / spreads.T) @ owner
        widths = np.maximum(used.sum(axis=1), 1)
        alike &= squares >= _ALIKE**2 * np.maximum.outer(widths, widths)
    alike |= np.eye(len(variables), dtype=bool)
    connected = np.linalg.matrix_power(alike, len(variables))
    groups = {tuple(variables[row].tolist()) for row in connected if row.sum() > 1}
    return sorted(map(list, groups))
