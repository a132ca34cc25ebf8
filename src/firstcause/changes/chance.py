"""How far the mean of some rows strays when nothing has changed, judged from the baseline alone.

With autocovariances c_k within batches, and a variance b between batches, the mean of n rows from
B batches has the variance

    (c_0 + 2 sum_k (1 - k/n) c_k) / n + b / B

The sum stops where Geyer's initial positive sequence does. A baseline that holds few independent
stretches, few batches or wild rows gives few degrees of freedom, and so heavy tails.
"""

from dataclasses import dataclass

import numpy as np
from scipy import fft
from scipy.special import betaln

from firstcause.core.arrays import Floats
from firstcause.core.batches import Batches

_DEGREES_OF_FREEDOM = (2.0, 30.0)
_TINY = 1e-12


@dataclass(frozen=True, eq=False)
class Chance:
    """Each array has an entry for each series."""

    window: Floats
    """The variance of the mean of the rows in question."""
    difference: Floats
    """The variance of that mean less the baseline's."""
    memory: Floats
    """How many of the baseline's rows are worth one independent row."""
    degrees_of_freedom: Floats


def judge_chance(
    series: Floats, batches: Batches, serial: bool, n_rows: int, n_batches: int
) -> Chance:
    """`series` is (series, row of the baseline). Unless `serial`, row order means nothing."""
    total, count = series.shape[1], len(batches)
    within = batches.centre(series)
    squares = within * within
    variance = squares.sum(axis=1) / max(total - count, 1) + _TINY
    kurtosis = np.maximum((squares * squares).mean(axis=1) / variance**2 - 3, _TINY)
    correlations = _correlations(within) if serial else np.zeros((len(series), 0))
    lags = np.arange(1, correlations.shape[1] + 1)

    def inflation(rows: float) -> Floats:
        return np.asarray(np.maximum(1 + 2 * correlations @ np.maximum(1 - lags / rows, 0), 1))

    memory = inflation(total / count)
    # Centring takes away part of a slow drift, and shortens the memory that is left.
    variance /= np.maximum(1 - (memory - 1) * count / total, 0.5) ** 2
    between = np.zeros(len(series))
    if count > 1:
        spread = batches.means(series).var(axis=1, ddof=1)
        between = np.maximum(spread - variance * memory * np.mean(1 / batches.sizes), 0)
    sampling = variance * inflation(n_rows / n_batches) / n_rows
    window = sampling + between / n_batches
    difference = window + variance * memory / total + between / count
    drift = between * (1 / n_batches + 1 / count) / difference
    doubt = drift**2 / max(count - 1, 1) + (1 - drift) ** 2 * 2 * memory / total
    tails = 3 + 6 * n_rows / kurtosis / np.maximum(1 - drift, _TINY) ** 2
    return Chance(
        window, difference, memory, np.clip(np.minimum(1 / doubt, tails), *_DEGREES_OF_FREEDOM)
    )


def log_student(value: Floats, variance: Floats, degrees_of_freedom: Floats) -> Floats:
    """The log density of Student's t with the squared scale `variance`."""
    width = degrees_of_freedom * variance
    kernel = (degrees_of_freedom + 1) * np.log1p(value * value / width) + np.log(width)
    return np.asarray(-kernel / 2 - betaln(degrees_of_freedom / 2, 0.5))


def log_logistic(value: Floats, variance: Floats) -> Floats:
    """The log density of the logistic distribution. For a log ratio, its tails are power laws."""
    scale = np.sqrt(3 * variance) / np.pi
    return np.asarray(-2 * np.logaddexp(value / scale / 2, -value / scale / 2) - np.log(scale))


def log_lomax(value: Floats, variance: Floats) -> Floats:
    """The log density of a two-sided Lomax distribution, whose tails outlast any of chance."""
    scale = np.sqrt(variance)
    return np.asarray(-np.log(4 * scale) - 1.5 * np.log1p(np.abs(value) / scale))


def _correlations(centred: Floats) -> Floats:
    """(series, lag from 1), and zero from the first two lags whose sum is not positive."""
    pairs = centred.shape[1] // 4 + 1
    length = fft.next_fast_len(centred.shape[1] + 2 * pairs, real=True)
    power = np.abs(fft.rfft(centred.astype(np.float32), length)) ** 2
    found = fft.irfft(power, length)[:, : 2 * pairs]
    found /= found[:, :1] + _TINY
    positive = np.logical_and.accumulate(found[:, ::2] + found[:, 1::2] > 0, axis=1)
    return np.asarray((found * positive.repeat(2, axis=1))[:, 1:], float)
