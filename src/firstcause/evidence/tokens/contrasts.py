"""What one node adds to another's fit and to its invariance, over all of its parent sets."""

from functools import cache

import numpy as np

from firstcause.core.arrays import Floats, Indices
from firstcause.evidence.averaging import members
from firstcause.evidence.scores.counts import MOST_PARENTS
from firstcause.evidence.scores.plain import PlainModels
from firstcause.evidence.tokens.scales import Named, gain_tokens, signed_log


def contrast_tokens(models: PlainModels) -> tuple[Named, Named]:
    """Tokens for pairs, which are zero unless the first is offered to the second, and for nodes."""
    offered, best = models.families.offered, models.best
    size, indices = offered.shape
    fits, heterogeneities = _fits(models), _heterogeneities(models)
    values = np.stack([*fits.values(), *heterogeneities.values()], axis=2).astype(np.float32)
    nodes, bits = np.arange(size), 1 << np.arange(indices)[:, None]
    without = values.take(_subsets_without(indices), axis=0)  # subset, slot, node, measure
    with_it = values.take(_subsets_without(indices) | bits.T, axis=0)
    near_without, near_with = values[best & ~bits, nodes], values[best | bits, nodes]
    gains = with_it - without
    summaries = [
        np.fmin.reduce(gains),
        np.fmax.reduce(gains),
        near_with - near_without,
        np.fmin.reduce(without),
        np.fmin.reduce(with_it),
        near_without,
        near_with,
        with_it[0],
    ]
    by_pair = np.zeros((values.shape[2], len(summaries), size, size), np.float32)
    by_pair[:, :, offered.T, nodes] = np.moveaxis(np.array(summaries), 3, 0)
    is_offered = np.zeros((size, size))
    is_offered[offered.T, nodes] = 1

    pairs: Named = {"offered": is_offered}
    by_node: Named = {}
    n_rows = models.tempering * models.statistics.moments.n_rows
    for index, name in enumerate(fits):
        least, most, near = by_pair[index, :3]
        pairs |= gain_tokens(f"{name}: least gain", least, n_rows)
        pairs |= gain_tokens(f"{name}: gain beside the best set", near, n_rows)
        pairs[f"{name}: largest gain"] = signed_log(n_rows * most)
        by_node[f"{name}: best fit"] = np.sqrt(
            abs(values[best, nodes, index] - values[0, :, index])
        )
    cases = ("least without", "least with", "best set without", "best set with", "alone")
    logs, node_logs = signed_log(by_pair[len(fits) :, 3:]), signed_log(values[..., len(fits) :])
    for index, name in enumerate(heterogeneities):
        pairs |= {f"{name}: {case}": logs[index, at] for at, case in enumerate(cases)}
        by_node[f"{name}: marginal"] = node_logs[0, :, index]
        by_node[f"{name}: best set"] = node_logs[best, nodes, index]
        by_node[f"{name}: least"] = np.fmin.reduce(node_logs[..., index])
    return pairs, by_node


def _fits(models: PlainModels) -> dict[str, Floats]:
    """(subset, node): twice the log likelihood a row."""
    curves, counts = models.curves, models.counts
    n_rows = models.statistics.moments.n_rows
    # Each curve term fits this much by chance.
    chance = curves.curvature / n_rows
    within = -np.log(curves.within) - chance
    return {
        "curves": within[..., 0],
        "curves of ranks": within[..., 1],
        "pooled curves": -np.log(curves.within + curves.between)[..., 0] - chance[..., 0],
        "innovations": -np.log(models.linear[..., 1]),
        "lines without outliers": -np.log(models.linear[..., 2]),
        "tables": _where_counted(models, 2 * (counts.sparse - counts.sparse[0]) / n_rows),
    }


def _heterogeneities(models: PlainModels) -> dict[str, Floats]:
    """(subset, node): how much the residual's law differs between batches."""
    moments, curves, counts = models.statistics.moments, models.curves, models.counts
    rows = (models.tempering * moments.rows).astype(np.float32)
    degrees = max(len(rows) - 1, 1)
    batch_size = models.tempering * moments.n_rows / max(moments.n_batches - 1, 1)
    means = batch_size * curves.between / curves.within
    ratios = models.curve_shifts.deviations.log_ratios
    spreads = np.tensordot(rows, ratios * ratios, 1) / 2 / degrees
    gains = models.line_shifts.deviations.slope_gains
    slopes = 2 * np.tensordot(rows, gains, 1) / degrees / np.maximum(models.lines.parameters, 1)
    robust = models.linear[..., 3] / models.linear[..., 2] - 1
    changed = (1 + np.tanh(models.curve_shifts.log_factors / 2 - 0.7)).sum(axis=0)
    return {
        "means differ": means[..., 0],
        "means of ranks differ": means[..., 1],
        "means without outliers differ": robust * models.covariances.sample_rows / degrees,
        "spreads differ": spreads[..., 0],
        "slopes differ": slopes[..., 0],
        "groups changed": changed.min(axis=2),
        "tables differ": _where_counted(models, (counts.separate - counts.pooled) / degrees),
    }


def _where_counted(models: PlainModels, values: Floats) -> Floats:
    counted = np.arange(len(values))[:, None] & np.maximum(models.counts.counted, 0)
    return np.where(np.bitwise_count(counted) <= MOST_PARENTS, values, np.nan)


@cache
def _subsets_without(indices: int) -> Indices:
    """(subset, slot): the subsets that lack each slot, the empty one first."""
    return np.nonzero(~members(indices).T)[1].reshape(indices, -1).T
