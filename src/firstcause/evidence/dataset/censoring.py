"""A censored duration as an ordinary number."""

import numpy as np

from firstcause.core.column import Column


def uncensored(duration: Column, event: Column) -> Column:
    """The expected cumulative hazard at each row's event, by Nelson and Aalen's estimate.

    A censored row has one more unit to come. Its linear association with another column is then
    the log-rank test.
    """
    rows = duration.observed
    _, rank, counts = np.unique(duration.values[rows], return_inverse=True, return_counts=True)
    at_risk = counts[::-1].cumsum()[::-1]
    hazard = np.cumsum(np.bincount(rank, event.values[rows]) / at_risk)
    values = np.full(len(rows), np.nan)
    values[rows] = hazard[rank] + 1 - event.values[rows]
    return Column(duration.name, values)
