"""Bayes factors when each pair of positions has its own kernel, integrated out.

Two categorical positions have a Dirichlet table, and two numeric ones a linear regression. A
number and a category have an analysis of variance, which by Bayes' rule serves both directions.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import product

import numpy as np

from firstcause.core.arrays import Floats, Indices
from firstcause.core.column import Column
from firstcause.core.progress import Progress, silent
from firstcause.trees.marginals import LEAST_VARIANCE, dependence_factor, regression_factor, scatter
from firstcause.trees.tokens import PositionTokens, common_tokens, products


def pair_factors(
    columns: Sequence[Column], progress: Progress = silent, weights: Floats | None = None
) -> Floats:
    """log P(h | parent j) / P(h | no parent) at [h, j], over the sequences that hold both.

    It is -inf unless j comes before h and both vary over those sequences.
    """
    blocks = [
        (tokens, block, indices[block])
        for tokens, indices in _by_width(columns, weights)
        for block in tokens.blocks()
    ]
    tasks = [(a, b) for a, b in product(blocks, blocks) if b[2][0] < a[2][-1]]
    factors = np.full((len(columns), len(columns)), -np.inf)
    for done, ((children, chosen, rows), (parents, candidates, earlier)) in enumerate(tasks):
        progress("Scoring pairs", done, len(tasks))
        h, j = np.nonzero(earlier[None, :] < rows[:, None])
        sums = products(children, chosen, parents, candidates)[h, j]
        if children.states is not None and parents.states is not None:
            scores = _tables(sums)
        elif children.states is None and parents.states is None:
            scores = _lines(sums)
        else:
            scores = _groups(sums if children.states is None else sums.swapaxes(-1, -2))
        factors[rows[h], earlier[j]] = scores
    return factors


def _by_width(
    columns: Sequence[Column], weights: Floats | None
) -> list[tuple[PositionTokens, Indices]]:
    """The columns in groups with equally many features, each group with its indices."""
    groups = defaultdict(list)
    for index, column in enumerate(columns):
        if column.categories is None or len(column.categories) > 1:
            groups[len(column.categories or ())].append(index)
    stacked = []
    for indices in groups.values():
        members = [columns[index] for index in indices]
        values = [common_tokens([member], member.categories).values for member in members]
        tokens = PositionTokens(np.concatenate(values), members[0].categories, weights=weights)
        stacked.append((tokens, np.array(indices)))
    return stacked


def _tables(counts: Floats) -> Floats:
    child, parent = counts.sum(axis=-2), counts.sum(axis=-1)
    varies = (np.count_nonzero(child, axis=-1) > 1) & (np.count_nonzero(parent, axis=-1) > 1)
    return np.where(varies, dependence_factor(counts), -np.inf)


def _lines(sums: Floats) -> Floats:
    n = sums[..., 0, 0]
    parent, child = scatter(sums[..., :, 0]), scatter(sums[..., 0, :])
    joint = sums[..., 1, 1] - sums[..., 1, 0] * sums[..., 0, 1] / np.maximum(n, 1)
    varies = (np.minimum(parent, child) > LEAST_VARIANCE * n) & (n > 2)
    explained = joint**2 / np.where(varies, parent * child, 1.0)
    return np.where(varies, regression_factor(explained, n, 1), -np.inf)


def _groups(moments: Floats) -> Floats:
    """`moments[..., category, :]` holds the number's count, sum and sum of squares."""
    pooled = moments.sum(axis=-2)
    n, total = pooled[..., 0], scatter(pooled)
    terms = np.count_nonzero(moments[..., 0], axis=-1) - 1.0
    varies = (total > LEAST_VARIANCE * n) & (terms > 0) & (n > terms + 1)
    explained = 1 - scatter(moments).sum(axis=-1) / np.where(varies, total, 1.0)
    return np.where(varies, regression_factor(explained, n, terms), -np.inf)
