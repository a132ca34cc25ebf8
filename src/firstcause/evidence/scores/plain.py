"""The plain models side by side: their scores, and the exact average over graphs for each."""

from dataclasses import dataclass

import numpy as np

from firstcause.core.arrays import Floats, Indices, Mask
from firstcause.evidence.averaging import average, edge_probabilities, members
from firstcause.evidence.dataset.basis import WIDTH
from firstcause.evidence.dataset.dataset import MOST_EFFECTIVE_ROWS
from firstcause.evidence.scores import gaussian
from firstcause.evidence.scores.counts import CountScores, score_counts
from firstcause.evidence.scores.covariances import Covariances, covariances
from firstcause.evidence.scores.families import Families, log_prior, others
from firstcause.evidence.scores.gaussian import Deviations
from firstcause.evidence.scores.regressions import (
    CurvedFits,
    Fits,
    fit_curves,
    fit_lines,
    linear_variances,
)
from firstcause.evidence.statistics import Moments, Statistics

MODELS = (
    "curves, sparse shifts",
    "curves of ranks, sparse shifts",
    "tables, sparse shifts",
    "lines, sparse shifts",
    "curves, sparse shifts, tempered",
    "curves of ranks, sparse shifts, tempered",
    "tables, sparse shifts, tempered",
    "lines, sparse shifts, tempered",
    "curves, random intercepts",
    "tables, each group its own",
    "lines within batches",
    "lines of innovations",
    "lines without outliers",
    "lines, any number of parents",
)
_VOTES = np.array([[6, 6, 0, 7, 9, 8, 0, 10], [4, 2, 16, 5, 6, 3, 15, 8]]) / 10
"""The first models' say in the best parent set of a numeric node, and of a discrete one. Only
the residuals that tokens describe depend on it."""


@dataclass(frozen=True, eq=False)
class Shifts:
    """The sparse-shift model of one set of fits."""

    deviations: Deviations
    log_factors: Floats
    """(group, subset, node, response): the log Bayes factor for a mechanism of its own."""


@dataclass(frozen=True, eq=False)
class PlainModels:
    statistics: Statistics
    families: Families
    tempering: float
    """The effective rows, as a share of all."""
    curves: CurvedFits
    curve_shifts: Shifts
    lines: Fits
    line_shifts: Shifts
    counts: CountScores
    covariances: Covariances
    linear: Floats
    """(subset, node, matrix): residual variances within batches, of innovations, and robust."""
    edges: Floats
    """(cause, effect, model)"""
    best: Indices
    """Each node's most probable subset, over the flexible models together."""


def fit_plain_models(
    statistics: Statistics,
    families: Families,
    linear_edges: Floats,
    required: Mask,
    forbidden: Mask,
    intervened: Floats,
) -> PlainModels:
    """`intervened` (group, node) is the share of rows with a known intervention."""
    moments = statistics.moments
    tempering = _tempering(moments)
    memory = float(np.mean(statistics.dataset.memory[statistics.nodes] ** 2))
    # Exact averages saturate when their model is wrong, so each is also taken on fewer rows.
    fewer = min((1 - memory) / (1 + memory) / 2, (150 + 50 * len(moments.rows)) / moments.n_rows)
    fewer = max(fewer, 10 / moments.n_rows)

    curves = fit_curves(statistics, families)
    lines, own_variances = fit_lines(moments, families)
    sparse, shifts = [], []
    for fits, own in ((curves, None), (lines, own_variances)):
        found = gaussian.deviations(fits, tempering * moments.rows, own)
        exact, factors = gaussian.sparse_shifts(fits, found, tempering * moments.rows, intervened)
        tempered, _ = gaussian.sparse_shifts(fits, found, fewer * moments.rows, intervened)
        sparse.append((exact, tempered))
        shifts.append(Shifts(found, factors))
    random = gaussian.random_effects(curves, moments.n_rows, moments.n_batches, tempering)[..., :1]

    counts = score_counts(statistics, families)
    subsets, nodes = np.arange(len(families.members))[:, None], np.arange(len(counts.counted))

    def with_tables(regression: Floats, tables: Floats) -> Floats:
        """A discrete node is scored by its table, plus what its other parents add in regression."""
        counted = regression[subsets & counts.counted, nodes, :1]
        mixed = regression[..., :1] - counted + tables[..., None]
        return np.where((counts.counted >= 0)[:, None], mixed, regression[..., :1])

    matrices = covariances(statistics)
    stacked = np.stack(
        [matrices.within, matrices.innovations, matrices.robust, matrices.robust_pooled]
    )
    linear = linear_variances(stacked, families.offered)
    within_rows = max(tempering * (moments.n_rows - moments.n_batches), 2.0)
    sample_rows, sizes = max(matrices.sample_rows, 2), families.members.sum(axis=1)
    (curve, curve_tempered), (line, line_tempered) = sparse
    scores = [
        curve,
        with_tables(curve, tempering * counts.sparse),
        line,
        curve_tempered,
        with_tables(curve_tempered, min(2 * fewer, 0.5) * counts.sparse),
        line_tempered,
        random,
        with_tables(random, tempering * counts.separate),
        gaussian.linear_score(linear[..., :2], sizes, within_rows),
        gaussian.optional_intercepts(linear[..., 2:], sizes, sample_rows, len(moments.rows)),
    ]
    prior = log_prior(families.offered, required, forbidden)
    chances = average(np.concatenate(scores, axis=2) + prior[..., None], families.offered)
    edges = np.dstack([edge_probabilities(chances, families.offered), linear_edges])
    votes = _VOTES[(counts.counted >= 0) * 1]
    best = (chances[..., : votes.shape[1]] * votes).sum(axis=2).round(4).argmax(axis=0)
    return PlainModels(
        statistics,
        families,
        tempering,
        curves,
        shifts[0],
        lines,
        shifts[1],
        counts,
        matrices,
        linear,
        edges,
        best,
    )


def average_lines(statistics: Statistics, required: Mask, forbidden: Mask) -> Floats:
    """(cause, effect): lines with or without intercepts by batch, over every parent set."""
    moments, size = statistics.moments, len(statistics.nodes)
    values = slice(0, size * WIDTH, WIDTH)
    within, between = moments.within[values, values], moments.between[values, values]
    offered, tempering = others(size), _tempering(moments)
    # Batches of one row leave nothing within, so the pooled covariance stands in.
    single = moments.n_batches / moments.n_rows
    variances = linear_variances(
        np.stack([within + single**4 * between, within + between]), offered
    )
    sizes = members(size - 1).sum(axis=1) * 1.0
    n_batches = 1 + tempering**0.5 * (moments.n_batches - 1)
    score = gaussian.optional_intercepts(variances, sizes, tempering * moments.n_rows, n_batches)
    chances = average(score + log_prior(offered, required, forbidden)[..., None], offered)
    return edge_probabilities(chances, offered)[..., 0]


def _tempering(moments: Moments) -> float:
    return min(1.0, MOST_EFFECTIVE_ROWS / moments.n_rows)
