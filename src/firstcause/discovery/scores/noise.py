"""The noise of a numeric mechanism: its size by batch and by parent, and its shape.

Taking noise to be Gaussian with one variance is the main source of false edges in measured data.
Heavy tails then pass for a shift, and so does noise that grows with a signal that has moved.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
import scipy  # loads scipy.special on first use

from firstcause.discovery.sample import Batches, Floats
from firstcause.discovery.scores.features import Features, curves, standardise
from firstcause.discovery.scores.least_squares import Design, Moments
from firstcause.discovery.scores.offsets import Offsets, propose_offsets, shrink
from firstcause.discovery.scores.terms import TERM_COST, choose_terms

_LARGEST_SQUARE = 12.0
"""Squared residuals are capped here, in variances, when they set the size of the noise."""
_LOG_VARIANCE_RANGE = 5.0
OWN_LOG_VARIANCE = 1.5

_GRID = np.linspace(-5.0, 5.0, 401)
_BANDWIDTHS = (0.07, 0.12, 0.2)
_SHAPE_COST = 3.0


@dataclass(frozen=True, eq=False)
class Noise:
    variance: Floats
    """(row,)"""
    by_parents: Floats
    """(row,): the part of the log variance that follows the parents."""
    offsets: Offsets
    occam: float
    shift_gain: float
    """Log Bayes factor of `offsets` against one size for all batches."""


def fit_noise(
    squares: Floats,
    batches: Batches,
    earlier: Noise | None = None,
    terms: list[Design] | None = None,
) -> Noise:
    """The variance of each row, from squared residuals. It may follow any of `terms`."""
    by_parents = np.zeros(len(squares)) if earlier is None else earlier.by_parents
    by_batch, offsets, occam, gain = _by_batch(squares * np.exp(-by_parents), batches)
    if terms:
        by_parents, spread_occam = _by_parents(squares, by_batch, terms, offsets, batches)
        if by_parents.any():
            by_batch, offsets, occam, gain = _by_batch(squares * np.exp(-by_parents), batches)
        occam += spread_occam
    variance = np.exp(by_parents + by_batch)
    variance *= (squares / variance).mean()
    return Noise(variance, by_parents, offsets, occam, gain)


def spread_terms(parents: list[Features], signal: Floats) -> list[Design]:
    """What the log variance may follow: each parent, and the size of the signal."""
    blocks = [block for parent in parents for block in (parent.straight, *parent.curves[:2])]
    if len(parents) > 1:
        level = standardise(signal)
        blocks += [level[None], *curves(level, tiers=2)]
    return [Design.of(np.clip(block, -3.0, 3.0), 0.5) for block in blocks]


def shape_gain(residuals: Floats, resolution: float) -> float:
    """Log likelihood gained by a free density over N(0, 1), for standardised residuals.

    The density is a leave-one-out kernel estimate on an asinh scale, which suits heavy tails. It
    is never sharper than the step `resolution` to which the column was rounded.
    """
    n_rows = len(residuals)
    if n_rows < 50:
        return 0.0
    step = _GRID[1] - _GRID[0]
    place = np.clip((np.arcsinh(residuals) - _GRID[0]) / step, 0, len(_GRID) - 1.001)
    lower = place.astype(np.intp)
    upper_share = np.bincount(lower, place - lower, len(_GRID))
    counts = np.bincount(lower, minlength=len(_GRID)) - upper_share
    counts[1:] += upper_share[:-1]
    squares = residuals * residuals
    gaussian = -(squares.sum() + n_rows * np.log(2 * np.pi)) / 2
    jacobian = -np.log1p(squares).sum() / 2
    best = -np.inf
    for bandwidth in _BANDWIDTHS:
        if bandwidth >= 0.7 * resolution:
            kernel = _kernel(bandwidth)
            others = np.maximum(np.convolve(counts, kernel, "same") - kernel.max(), 0)
            best = max(best, counts @ np.log((others + 0.2) / (n_rows + 1)))
    return float(np.logaddexp(0.0, best + jacobian - gaussian - _SHAPE_COST))


@cache
def _kernel(bandwidth: float) -> Floats:
    near = _GRID[np.abs(_GRID) < 5 * bandwidth + 1e-9]
    return np.asarray(np.exp(-((near / bandwidth) ** 2) / 2) / (bandwidth * np.sqrt(2 * np.pi)))


def _by_batch(squares: Floats, batches: Batches) -> tuple[Floats, Offsets, float, float]:
    """Each row's batch offset in log variance, its story, Occam factor and Bayes factor."""
    steady = Offsets.none(len(batches))
    if len(batches) == 1:
        return np.zeros(len(squares)), steady, 0.0, 0.0
    level = np.full(len(batches), squares.mean())
    for _ in range(2):
        capped = np.minimum(squares, _LARGEST_SQUARE * batches.expand(level))
        totals = batches.sums(capped)
        level = (totals + 1e-3 * level) / batches.sizes
        level = np.where(batches.sizes < 20, totals.sum() / len(squares), level)
    # Heavy tails leave fewer degrees of freedom for a variance than there are rows.
    relative = capped / batches.expand(level)
    half_freedom = batches.sizes / max(relative.var(), 1.5)
    estimates = (
        np.log(totals / batches.sizes) + np.log(half_freedom) - scipy.special.digamma(half_freedom)
    )
    errors = scipy.special.zeta(2, half_freedom)  # the trigamma function
    story = propose_offsets(estimates, errors, 1.0, OWN_LOG_VARIANCE)
    shift, evidence, occam = shrink(estimates, errors, story)
    gain = evidence - shrink(estimates, errors, steady)[1]
    if gain <= 0:
        return np.zeros(len(squares)), steady, 0.0, 0.0
    return batches.expand(shift), story, occam, gain


def _by_parents(
    squares: Floats, by_batch: Floats, terms: list[Design], offsets: Offsets, batches: Batches
) -> tuple[Floats, float]:
    """A gamma regression of the squares on the terms that earn a place, by Fisher scoring."""
    n_rows = len(squares)
    by_parents = np.zeros(n_rows)
    level = by_batch + np.log((squares * np.exp(-by_batch)).mean())
    design = Design.of(np.ones((1, n_rows)), 10.0)
    chosen: list[Design] = []
    for _ in range(3):
        relative = np.minimum(squares * np.exp(-level), _LARGEST_SQUARE)
        relative /= relative.mean()
        weights = np.full(n_rows, 1 / max(relative.var(), 1.5))
        response = level - level.mean() + relative - 1
        if not chosen:
            chosen = choose_terms(design, terms, response, weights, batches, offsets.variance)
            if not chosen:
                return by_parents, 0.0
            design = Design.join([design, *chosen])
        fit = Moments([design.features], response, weights, batches).solve(
            design.precision, offsets
        )
        by_parents = fit.coefficients[1:] @ design.features[1:]
        by_parents = np.clip(by_parents, -_LOG_VARIANCE_RANGE, _LOG_VARIANCE_RANGE)
        level = by_parents + batches.expand(fit.batch_offsets)
        level += np.log((squares * np.exp(-level)).mean())
    penalty = design.precision[1:] @ fit.coefficients[1:] ** 2
    width = np.log1p(weights.sum() / design.precision[1:]).sum()
    return by_parents, float(-(penalty + width) / 2 - TERM_COST * len(chosen))
