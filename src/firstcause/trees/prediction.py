"""Predicting each position of new sequences from the earlier ones, averaged over parents.

    P(x_h | x_<h, data) = P(no parent) P(x_h | data) + Σ_j P(parent j) P(x_h | x_j, data).

A parent that is missing from a new sequence is replaced by its own prediction.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import softmax

from firstcause.core.arrays import Floats
from firstcause.core.column import MISSING, Column
from firstcause.trees.kernels import Kernel, LinearKernel, TableKernel
from firstcause.trees.marginals import LEAST_VARIANCE, dependence_mean, scatter, table_mean
from firstcause.trees.posterior import Posterior
from firstcause.trees.tokens import common_tokens, location_and_scale, products, recode

_NEGLIGIBLE = 1e-9
_ONLY = np.array([0])


def predict_positions(
    known: Sequence[Column],
    posterior: Posterior,
    kernel: Kernel | None,
    share: Floats | None,
    new: Sequence[Column],
) -> list[Floats]:
    """For each position, its states' probabilities by sequence, or its mean by sequence.

    `share` is each edge's probability of using `kernel`, where edges may have their own.
    """
    if share is None:
        share = np.full(posterior.parent.shape, float(kernel is not None))
    if isinstance(kernel, TableKernel):
        known = [Column(old.name, recode(old, kernel.states), kernel.states) for old in known]
    predictions: list[Floats] = []
    beliefs: list[Floats] = []
    for h, (child, cells) in enumerate(zip(known, new, strict=True)):
        states = child.categories
        alone = _alone(child, states)
        mixture = np.full((len(cells.values), *alone.shape), posterior.none[h] * alone)
        likely = np.flatnonzero(posterior.parent[h] > _NEGLIGIBLE)
        for j in likely.tolist():
            shared = posterior.parent[h, j] * share[h, j]
            if isinstance(kernel, TableKernel):
                mixture += shared * (beliefs[j] @ kernel.probabilities)
            elif isinstance(kernel, LinearKernel):
                mixture += shared * (kernel.intercept + kernel.slope * beliefs[j])
            if share[h, j] < 1:
                own = _through_own_kernel(known[j], child, beliefs[j])
                mixture += (posterior.parent[h, j] - shared) * own
        mixture /= posterior.none[h] + posterior.parent[h, likely].sum()
        predictions.append(mixture)
        if states is None:
            beliefs.append(np.where(cells.observed, cells.values, mixture))
        else:
            codes = recode(cells, states)[:, None]
            beliefs.append(np.where(codes == MISSING, mixture, codes == np.arange(len(states))))
    return predictions


def _alone(column: Column, states: tuple[str, ...] | None) -> Floats:
    if states is None:
        return np.asarray(location_and_scale(column.values)[0])
    if not states:
        return np.zeros(0)
    codes = recode(column, states)
    counts = np.bincount(codes[codes != MISSING], minlength=len(states))
    return np.asarray(table_mean(counts[None].astype(np.float64))[0])


def _through_own_kernel(parent: Column, child: Column, belief: Floats) -> Floats:
    """The posterior predictive of the pair's model. Zellner's prior shrinks by n / (n + 1)."""
    source = common_tokens([parent], parent.categories)
    target = common_tokens([child], child.categories)
    sums = products(target, _ONLY, source, _ONLY)[0, 0]
    if parent.is_numeric:
        belief = (belief - source.centre) / source.scale
    if not child.is_numeric:
        return _classify(sums.T, belief) if parent.is_numeric else belief @ dependence_mean(sums)

    if parent.is_numeric:
        n, mean = sums[0, 0], sums[0, 1] / sums[0, 0]
        slope = (sums[1, 1] - sums[1, 0] * mean) / scatter(sums[:, 0])
        fitted = mean + n / (n + 1) * slope * (belief - sums[1, 0] / n)
    else:
        fitted = belief @ _group_means(sums)
    return np.asarray(target.centre + target.scale * fitted)


def _group_means(moments: Floats) -> Floats:
    counts, totals = moments[:, 0], moments[:, 1]
    n = counts.sum()
    mean = totals.sum() / n
    return np.asarray(mean + n / (n + 1) * (totals - counts * mean) / np.maximum(counts, 1))


def _classify(moments: Floats, x: Floats) -> Floats:
    """Bayes' rule on the analysis of variance: normal groups with one variance."""
    n = moments[:, 0].sum()
    spread = (n * scatter(moments).sum() + scatter(moments.sum(axis=0))) / (n + 1)
    variance = max(float(spread) / (n - 1), LEAST_VARIANCE)
    prior = table_mean(moments[None, :, 0])[0]
    distance = (x[:, None] - _group_means(moments)) ** 2
    return np.asarray(softmax(np.log(prior) - distance / (2 * variance), axis=1))
