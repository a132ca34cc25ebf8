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
    rows = one.observed & other.observed
    if one.is_numeric != other.is_numeric or rows.sum() < _FEWEST_ROWS:
        return 0.0
    first, second = one.values[rows], other.values[rows]
    if one.is_numeric:
        return abs(float(standardise(first) @ standardise(second))) / len(first)
    width = len(other.categories or ())
    counts = np.bincount(first * width + second, minlength=len(one.categories or ()) * width)
    table = counts.reshape(-1, width)
    table = table[table.any(axis=1)][:, table.any(axis=0)]
    dependence = (table**2 / np.outer(table.sum(axis=1), table.sum(axis=0))).sum() - 1
    return float(np.sqrt(max(dependence, 0) / max(max(table.shape) - 1, 1)))
