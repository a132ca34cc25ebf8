"""Groups of columns so alike that the evidence cannot choose between them."""

from itertools import combinations

import numpy as np

from firstcause.discovery.sample import Sample
from firstcause.discovery.scores.features import standardise
from firstcause.tables.table import Column

_ALIKE = 0.98
_FEWEST_ROWS = 10


def find_lookalikes(sample: Sample, columns: list[int]) -> list[list[int]]:
    """The connected groups of near-duplicates among `columns`."""
    groups = [{column} for column in columns]
    for one, other in combinations(columns, 2):
        if _likeness(sample.columns[one], sample.columns[other]) >= _ALIKE:
            joined = [group for group in groups if group & {one, other}]
            groups = [group for group in groups if group not in joined] + [set().union(*joined)]
    return sorted(sorted(group) for group in groups if len(group) > 1)


def _likeness(one: Column, other: Column) -> float:
    """The absolute correlation of two numbers, or Cramer's V of two categories."""
    if one.is_numeric != other.is_numeric:
        return 0.0
    if one.is_numeric:
        rows = one.observed & other.observed
        if (n_rows := np.count_nonzero(rows)) < _FEWEST_ROWS:
            return 0.0
        return abs(float(standardise(one.values[rows]) @ standardise(other.values[rows]))) / n_rows
    # Missing cells, coded -1, fall into the first row and column.
    height, width = (len(column.categories or ()) + 1 for column in (one, other))
    counts = np.bincount(one.values * width + other.values + (width + 1), minlength=height * width)
    table = counts.reshape(height, width)[1:, 1:]
    if table.sum() < _FEWEST_ROWS:
        return 0.0
    across, down = table.sum(axis=1), table.sum(axis=0)
    dependence = (table**2 / np.maximum(across[:, None] * down, 1)).sum() - 1
    freedom = max(int(np.count_nonzero(across)), int(np.count_nonzero(down)), 2) - 1
    return float(np.sqrt(max(dependence, 0) / freedom))
