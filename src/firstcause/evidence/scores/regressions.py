"""Every family's regression, and what it leaves in each group of batches."""

from dataclasses import dataclass

import numpy as np

from firstcause.core.arrays import Floats, Indices
from firstcause.evidence.dataset.basis import WIDTH
from firstcause.evidence.scores.families import Families
from firstcause.evidence.scores.sweeps import residual_variances, sweep_blocks
from firstcause.evidence.statistics import Moments, Statistics

NOISE_FLOOR = 1e-4
"""A variance added to every residual, so that an exact formula has a finite likelihood."""
_BETWEEN_WEIGHT = 0.05
"""Slopes come from within batches, unless a predictor varies only between them."""
_PRIOR_ROWS = 3.0
"""Each group's variance is shrunk towards the pooled one by so many rows."""
_RIDGE = 1e-6


@dataclass(frozen=True, eq=False)
class Fits:
    """The last three axes are subset, node and response."""

    means: Floats
    """The residual's mean in each group, which is the first axis."""
    variances: Floats
    """Its variance in each group."""
    within: Floats
    between: Floats
    parameters: Floats
    """How many coefficients are charged log(rows) / 2."""
    curvature: Floats
    """How many more describe curves and contrasts."""


@dataclass(frozen=True, eq=False)
class CurvedFits(Fits):
    """Additive in the basis, with a few products. The responses are z and g."""

    features: Indices
    """(node, term): the features of each node's regression, with the responses last."""
    residuals: Floats
    """(node, subset, response, term): each residual as a combination of those."""


def fit_curves(statistics: Statistics, families: Families) -> CurvedFits:
    moments, (size, indices) = statistics.moments, families.offered.shape
    basis = (families.offered[:, :, None] * WIDTH + np.arange(WIDTH)).reshape(size, -1)
    responses = np.arange(size)[:, None] * WIDTH + np.arange(2)
    features = np.hstack([basis, size * WIDTH + families.products, responses])
    rows = sweep_blocks(_scatter(moments, features, _RIDGE), indices, WIDTH)
    subsets = np.arange(len(rows))[:, None]
    parameters = families.members.sum(axis=1)[:, None] + np.zeros(size)
    for term, needs in enumerate(families.needs.T, indices * WIDTH):
        pivot, rows = rows[:, :, 0], rows[:, :, 1:]
        slopes = rows[..., term] / (pivot[..., term, None] + NOISE_FLOOR)
        explained = slopes[..., -2:] * rows[:, :, -2:, term]
        left = rows[:, :, [-2, -1], [-2, -1]] + NOISE_FLOOR
        worthwhile = moments.n_rows * (explained / left).max(axis=2) > np.log(moments.n_rows) + 2
        used = worthwhile & (subsets & needs == needs)
        swept = rows[used] - slopes[used][..., None] * pivot[used][:, None]
        swept[..., term] = slopes[used]
        rows[..., term] = 0
        rows[used] = swept
        parameters += used
    residuals = np.negative(rows.swapaxes(0, 1), order="C")
    residuals[..., -2:] = np.eye(2)
    degrees = statistics.dataset.degrees[statistics.nodes]
    curvature = families.members @ (degrees[families.offered] - 1).T
    summaries = _summarise(moments, features, residuals)
    return CurvedFits(*summaries, parameters[..., None], curvature[..., None], features, residuals)


def fit_lines(moments: Moments, families: Families) -> tuple[Fits, Floats]:
    """Linear fits of z, and the residual variances if each group has its own slopes."""
    size, indices = families.offered.shape
    features = np.hstack([families.offered, np.arange(size)[:, None]]) * WIDTH
    residuals = np.negative(
        sweep_blocks(_scatter(moments, features, _RIDGE), indices, 1).swapaxes(0, 1), order="C"
    )
    residuals[..., -1] = 1
    means, variances, within, between = _summarise(moments, features, residuals)
    own = moments.covariances[:, features[:, :, None], features[:, None]]
    share = moments.rows / moments.n_rows
    pooled = np.tensordot(share, own, 1)
    weight = (_PRIOR_ROWS / (moments.rows + _PRIOR_ROWS))[:, None, None, None]
    own += weight * (pooled - own) + _RIDGE * np.eye(indices + 1)
    own_variances = residual_variances(own).swapaxes(0, 1)[..., None] + NOISE_FLOOR
    parameters = families.members.sum(axis=1)[:, None, None] + np.zeros((size, 1))
    return Fits(means, variances, within, between, parameters, 0 * parameters), own_variances


def linear_variances(covariances: Floats, offered: Indices) -> Floats:
    """(matrix, node, node) to the residual variances (subset, node, matrix).

    The noise floor is added to the matrix, so that equivalent graphs still tie exactly.
    """
    nodes = np.hstack([offered, np.arange(len(offered))[:, None]])
    noisy = covariances + NOISE_FLOOR * np.eye(len(offered))
    return residual_variances(noisy[:, nodes[:, :, None], nodes[:, None]].swapaxes(0, 1))


def _scatter(moments: Moments, features: Indices, ridge: float) -> Floats:
    scatter = moments.within + _BETWEEN_WEIGHT * moments.between
    # A slight ridge for each row keeps a regression on very few rows from fitting them exactly.
    scatter += (ridge + 20 / moments.n_rows**2) * np.eye(len(scatter))
    return np.asarray(scatter[features[:, :, None], features[:, None]])


def _summarise(
    moments: Moments, features: Indices, residuals: Floats
) -> tuple[Floats, Floats, Floats, Floats]:
    size, n_subsets, n_responses, n_terms = residuals.shape
    flat = residuals.reshape(size, -1, n_terms)
    n_groups = len(moments.rows)
    matrices = moments.covariances
    if moments.n_batches > n_groups:
        matrices = np.concatenate([matrices, moments.within[None]])
    spreads = np.empty((len(matrices), size, flat.shape[1]))
    for node, (terms, weights) in enumerate(zip(features, flat.swapaxes(1, 2).copy(), strict=True)):
        local = matrices.take(terms, axis=1).take(terms, axis=2).reshape(-1, n_terms)
        products = (local @ weights).reshape(len(matrices), n_terms, -1)
        spreads[:, node] = np.einsum("gtf,tf->gf", products, weights)
    means = (flat @ moments.means.T[features]).transpose(2, 0, 1)
    means, spreads = (
        np.ascontiguousarray(values.reshape(-1, size, n_subsets, n_responses).swapaxes(1, 2))
        for values in (means, np.maximum(spreads, 0))
    )
    share = moments.rows / moments.n_rows
    variances = spreads[:n_groups]
    pooled = np.tensordot(share, variances, 1)
    within = spreads[-1] if moments.n_batches > n_groups else pooled
    between = np.maximum(pooled + np.tensordot(share, means**2, 1) - within, 0)
    weight = (_PRIOR_ROWS / (moments.rows + _PRIOR_ROWS))[:, None, None, None]
    variances = variances + weight * (pooled - variances) + NOISE_FLOOR
    return means, variances, within + NOISE_FLOOR, between
