"""Cells such as <0.8 and >22, which lie beyond what an instrument could measure."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_ndtr

from firstcause.core.arrays import Floats, Indices

_ITERATIONS = 50


def beyond_limits(values: Floats, sides: NDArray[np.int8], batch: Indices) -> Floats:
    """`values`, with the mean beyond its limit for each cell whose side is -1 or 1.

    The column is taken as censored normal with a mean for each batch, or as log-normal if that
    fits better. A regression on such conditional means keeps its slope.
    """
    rows = np.flatnonzero(~np.isnan(values))
    seen, side, group = values[rows], sides[rows], np.unique(batch[rows], return_inverse=True)[1]
    filled, _, fit = _censored_normal(seen, side, group)
    if seen.min() > 0:
        logs, variances, log_fit = _censored_normal(np.log(seen), side, group)
        if log_fit - np.log(seen[side == 0]).sum() > fit:
            filled = np.exp(logs + variances / 2)
    values = values.copy()
    values[rows] = np.where(side == 0, seen, filled)
    return values


def _censored_normal(
    limits: Floats, sides: NDArray[np.int8], batch: Indices
) -> tuple[Floats, Floats, float]:
    """Each cell's mean and variance by EM, and the log-likelihood."""
    cut, filled, variances = sides != 0, limits.copy(), np.zeros(len(limits))
    for _ in range(_ITERATIONS):
        # One row at the overall mean keeps a batch that is all beyond the limit finite.
        means = ((np.bincount(batch, filled) + filled.mean()) / (np.bincount(batch) + 1))[batch]
        scale = np.sqrt(np.mean((filled - means) ** 2 + variances))
        z = sides[cut] * (limits - means)[cut] / scale
        hazard = np.exp(-(z**2) / 2 - log_ndtr(-z)) / np.sqrt(2 * np.pi)
        filled[cut] = means[cut] + sides[cut] * scale * hazard
        variances[cut] = scale**2 * (1 + z * hazard - hazard**2)
    exact = -(((limits - means)[~cut] / scale) ** 2) / 2 - np.log(scale * np.sqrt(2 * np.pi))
    return filled, variances, float(exact.sum() + log_ndtr(-z).sum())
