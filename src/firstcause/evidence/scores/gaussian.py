"""Gaussian scores of regressions, under different accounts of how batches differ.

docs/method.md gives each as a formula. A score has the axes subset, node and response.
"""

from dataclasses import dataclass

import numpy as np

from firstcause.core.arrays import Floats
from firstcause.evidence.scores.regressions import Fits

_SHIFT_RATE = 0.2
_NATS_A_CURVE_TERM = 1.3
_MODE_STEPS = 3


@dataclass(frozen=True, eq=False)
class Deviations:
    """How each group's residual differs from the usual one. The first axis is the group."""

    offsets: Floats
    """In the usual standard deviation."""
    log_ratios: Floats
    """Of the variance to the usual one."""
    log_usual: Floats
    slope_gains: Floats
    """The log likelihood a row that slopes of its own would add."""


def deviations(fits: Fits, rows: Floats, own_variances: Floats | None = None) -> Deviations:
    """The usual mechanism is the mode of the groups, found by reweighting from their median."""
    logs = np.log(fits.variances.astype(np.float32))
    scale = np.exp(logs.mean(axis=0) / 2)
    values = np.stack([fits.means.astype(np.float32) / scale, logs * np.float32(0.5**0.5)], axis=1)
    n = rows.astype(np.float32)[:, None, None, None, None]
    ordered = np.sort(values, axis=0)
    centre = (ordered[len(rows) // 2] + ordered[(len(rows) - 1) // 2]) / 2
    for _ in range(_MODE_STEPS):
        weights = 1 / (12 / n + (values - centre) ** 2)
        weights *= weights / n
        centre = (weights * values).sum(axis=0) / weights.sum(axis=0)
    log_usual = centre[1] * np.float32(2**0.5)
    offsets = (values[:, 0] - centre[0]) * scale * np.exp(-log_usual / 2)
    gains = 0 * logs if own_variances is None else (logs - np.log(own_variances, dtype="f")) / 2
    return Deviations(offsets, logs - log_usual, log_usual, gains)


def sparse_shifts(
    fits: Fits, found: Deviations, rows: Floats, known: Floats
) -> tuple[Floats, Floats]:
    """Each group follows the usual mechanism, or has its own mean, variance or slopes.

    `known` (group, node) is the share of rows in which the node is known to be intervened on.
    Returns the score, and each group's log Bayes factor for a mechanism of its own.
    """
    n = rows.astype(np.float32)[:, None, None, None]
    cost = np.log1p(n / 2) / 2 + np.float32(0.3)
    own_mean = n / 2 * found.offsets**2
    own_variance = n / 2 * (np.exp(found.log_ratios) - 1 - found.log_ratios)
    own_slopes = n * found.slope_gains - (np.float32(0.7) * cost + 0.5) * fits.parameters.astype(
        "f"
    )
    factors = own_mean - cost + np.maximum(own_variance - cost + np.maximum(own_slopes, 0), 0)
    # The likelihood with each group's own mean and variance, then what each group gives up.
    saturated = -np.tensordot(rows, found.log_ratios + found.log_usual, 1) / 2
    same = -own_mean - own_variance
    own = same + factors
    rate = np.maximum(known, _SHIFT_RATE).clip(max=0.99).astype(np.float32)[:, None, :, None]
    one, other = same + np.log(1 - rate), own + np.log(rate)
    either = np.maximum(one, other) + np.log(1 + np.exp(np.maximum(-np.abs(one - other), -30)))
    none = same.sum(axis=0) - 4 * known.sum(axis=0)[:, None]
    mixed = np.logaddexp(np.logaddexp(none, own.sum(axis=0) - 1), either.sum(axis=0))
    return saturated + mixed - penalty(fits, float(rows.sum())), factors


def random_effects(fits: Fits, n_rows: float, n_batches: int, tempering: float) -> Floats:
    """Each batch has a random intercept, so differences between batches count as that many rows."""
    degrees = max(n_rows - n_batches, 0.0)
    noise = fits.within * n_rows / max(degrees, 1.0)
    scatter = fits.between * n_rows / max(n_batches - 1, 1) + 1e-12
    spread = np.maximum(scatter, noise) if degrees else scatter
    between = (n_batches - 1) * (np.log(spread) + scatter / spread)
    score = -(tempering * degrees * np.log(noise) + between) / 2
    return np.asarray(score - penalty(fits, tempering * n_rows))


def linear_score(variances: Floats, parents: Floats, n_rows: float) -> Floats:
    """The Bayesian information criterion. `parents` has the size of each subset."""
    return np.asarray(-(n_rows * np.log(variances) + parents[:, None, None] * np.log(n_rows)) / 2)


def optional_intercepts(
    variances: Floats, parents: Floats, n_rows: float, n_groups: float
) -> Floats:
    """The better of a line with an intercept for each group, and one without.

    The last axis of `variances` holds the residual variance of each, in that order.
    """
    scores = linear_score(variances, parents, n_rows)
    intercepts = (n_groups - 1) * (1 + np.log1p(0.3 * n_rows / n_groups)) / 2
    return np.asarray(np.maximum(scores[..., :1] - intercepts, scores[..., 1:]))


def penalty(fits: Fits, n_rows: float) -> Floats:
    return np.asarray(
        fits.parameters * np.log(n_rows + 1) / 2 + _NATS_A_CURVE_TERM * fits.curvature
    )
