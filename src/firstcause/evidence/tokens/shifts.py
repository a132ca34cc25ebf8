"""How mechanisms differ between groups of batches, and whether two nodes' shifts go together."""

import numpy as np

from firstcause.core.arrays import Floats, Indices, Mask
from firstcause.evidence.dataset.basis import WIDTH
from firstcause.evidence.scores.plain import PlainModels
from firstcause.evidence.scores.regressions import NOISE_FLOOR
from firstcause.evidence.tokens.scales import Named, signed_log


def shift_tokens(models: PlainModels, intervened: Floats) -> tuple[Named, Named]:
    """Tokens for pairs, and for nodes. `intervened` (group, node) is what the user knows."""
    best, nodes = models.best, np.arange(len(models.best))
    deviations, rows = models.curve_shifts.deviations, models.statistics.moments.rows
    offsets = deviations.offsets[:, best, nodes, 0]
    ratios = deviations.log_ratios[:, best, nodes, 0]
    moved, changed = _changed(models, 0 * best), _changed(models, best)
    margins = deviations.offsets[:, 0, :, 0]

    def cosine(one: Floats, other: Floats) -> Floats:
        # The standard error keeps noise from looking like agreement.
        one, other = (v / np.sqrt((v * v).sum(0) + (3 / rows).sum()) for v in (one, other))
        return np.asarray(2 * one.T @ other)

    centred = offsets - offsets.mean(axis=0)
    pairs: Named = {
        "offsets correlate": abs(cosine(centred, centred)),
        "offsets coincide": cosine(abs(offsets), abs(offsets)),
        "mean follows the offset": abs(cosine(margins - margins.mean(axis=0), centred)),
        "spreads correlate": cosine(ratios, ratios),
        "both change": np.log1p(changed.T @ changed),
        "changes where the other holds": np.log1p(changed.T @ (1 - changed)),
        "moves where the other holds": np.log1p(moved.T @ (1 - changed)),
        "moves where the other stays": np.log1p(moved.T @ (1 - moved)),
        "intervened where the other moves": np.log1p(intervened.T @ moved),
        "intervened where the other stays": np.log1p(intervened.T @ (1 - moved)),
        "intervened where the other changes": np.log1p(intervened.T @ changed),
    }
    by_node: Named = {
        "share of groups changed": 2 * changed.mean(axis=0),
        "share of groups moved": 2 * moved.mean(axis=0),
        "largest offset": np.log1p(3 * abs(offsets).max(axis=0)),
        "largest move": np.log1p(3 * abs(margins).max(axis=0)),
        "smallest spread": ratios.min(axis=0) / 2,
        "largest spread": ratios.max(axis=0) / 2,
        "intervened": np.log1p(intervened.sum(axis=0)),
    }
    return pairs, by_node


def group_tokens(models: PlainModels, parents: Mask, intervened: Floats) -> Named:
    """(group, node): how each group differs, given the `parents` (cause, effect)."""
    moments, counts = models.statistics.moments, models.counts
    chosen, nodes = models.families.subsets(parents), np.arange(len(parents))
    rows = models.tempering * moments.rows[:, None]
    tokens: Named = {
        "rows": np.log(rows / 300) / 2,
        "groups": np.log(len(rows) / 4),
        "intervened": intervened,
        "table misfits": signed_log(counts.misfits[:, chosen, nodes]),
        "table changed": counts.changed[:, chosen, nodes],
        "margin changed": counts.changed[:, 0],
        "slopes": signed_log(rows * models.line_shifts.deviations.slope_gains[:, chosen, nodes, 0]),
    }
    for name, shifts, subset, response in (
        ("curves", models.curve_shifts, chosen, 0),
        ("curves of ranks", models.curve_shifts, chosen, 1),
        ("lines", models.line_shifts, chosen, 0),
        ("margin", models.curve_shifts, 0 * chosen, 0),
    ):
        at = slice(None), subset, nodes, response
        tokens[f"{name}: Bayes factor"] = signed_log(shifts.log_factors[at])
        tokens[f"{name}: offset"] = np.log1p(4 * abs(shifts.deviations.offsets[at]))
        tokens[f"{name}: spread"] = shifts.deviations.log_ratios[at]

    # A node may have more parents than it was offered, so a line is also fitted on all of them.
    values = slice(0, len(parents) * WIDTH, WIDTH)
    scatter = moments.within[values, values] + 0.05 * moments.between[values, values]
    held = parents.T[:, :, None]
    system = scatter * held * held.swapaxes(1, 2) + NOISE_FLOOR * np.eye(len(parents))
    weights = np.eye(len(parents)) - np.linalg.solve(system, scatter[:, :, None] * held)[..., 0]
    means = moments.means[:, values] @ weights.T
    spread = np.sqrt(((weights @ scatter) * weights).sum(axis=1) + NOISE_FLOOR)
    tokens["all parents: offset"] = np.log1p(4 * abs(means - np.median(means, axis=0)) / spread)
    return tokens


def _changed(models: PlainModels, subsets: Indices) -> Floats:
    """(group, node): the plain models' probability that the mechanism differs."""
    nodes = np.arange(len(subsets))
    factors = models.curve_shifts.log_factors[:, subsets, nodes].min(axis=2)
    by_regression = (1 + np.tanh(factors / 4 - 0.5)) / 2
    counted = models.counts.counted
    is_table = (counted >= 0) & (subsets & ~counted == 0)
    return np.where(is_table, models.counts.changed[:, subsets, nodes], by_regression)
