"""Each node's multiple regression on all the nodes that may cause it, as an analyst would fit it.

Batches have random intercepts, so a cause that is constant in each batch is judged between them.
"""

import numpy as np

from firstcause.core.arrays import Floats, Mask
from firstcause.evidence.associations import normal_score
from firstcause.evidence.dataset.basis import WIDTH
from firstcause.evidence.scores.regressions import NOISE_FLOOR
from firstcause.evidence.statistics import Statistics
from firstcause.evidence.tokens.scales import Named, t_token


def adjusted_tokens(
    statistics: Statistics, forbidden: Mask, tempering: float
) -> tuple[Named, Named]:
    """Tokens for pairs, which are zero for a `forbidden` edge, and for nodes."""
    dataset, moments, size = statistics.dataset, statistics.moments, len(statistics.nodes)
    nominal = dataset.nominal[statistics.nodes]
    widths = np.where(nominal, np.minimum(dataset.degrees[statistics.nodes], WIDTH), 1).astype(int)
    owner = np.repeat(np.arange(size), widths)
    starts = np.cumsum(widths) - widths
    features = owner * WIDTH + np.arange(len(owner)) - starts[owner]
    allowed = ~forbidden.T & ~np.eye(size, dtype=bool)  # effect, cause
    used = allowed[:, owner]
    # Each node's own regression has its predictors first, and then its responses z and g.
    terms = np.hstack([np.tile(features, (size, 1)), np.arange(size)[:, None] * WIDTH + [0, 1]])
    kept = np.hstack([used, np.ones((size, 2), bool)])
    within, between = (
        matrix[terms[:, :, None], terms[:, None]] * kept[:, :, None] * kept[:, None]
        for matrix in (moments.within, moments.between)
    )
    residuals = _fit(within + 0.05 * between)[1]
    noise, spread = (((m @ residuals) * residuals).sum(axis=1)[:, 0] for m in (within, between))
    within_rows = max(moments.n_rows - moments.n_batches, 1)
    ratio = (noise + NOISE_FLOOR) / within_rows * (moments.n_batches - 1) / (spread + 1e-9)
    weight = np.minimum(ratio, 1) if within_rows > 1 else np.ones(size)
    scatter = within + weight[:, None, None] * between
    precision, residuals = _fit(scatter)
    variance = ((scatter @ residuals) * residuals).sum(axis=1) + NOISE_FLOOR

    slopes = residuals[:, :-2]
    explained = slopes * np.linalg.solve(precision * (owner[:, None] == owner), slopes)
    rows = np.maximum(tempering * moments.n_rows - used.sum(axis=1) - 1, 1)
    chi_squared = np.add.reduceat(explained, starts, axis=1) * (rows[:, None] / variance)[:, None]
    # Contrasts that were chosen among many categories have spent all their degrees.
    degrees = np.where(nominal, dataset.degrees[statistics.nodes], 1)[:, None]
    t = np.where(degrees > 1, normal_score(chi_squared, degrees) + 0.4, np.sqrt(abs(chi_squared)))
    t = np.maximum(t, 0) * allowed[..., None]
    # A slope's sign depends on units, but not its product with another's.
    directions = slopes[:, starts, 0] * scatter[:, starts, -2]
    pairs: Named = {
        "adjusted t": t_token(t[..., 0].T),
        "adjusted t of ranks": t_token(t[..., 1].T),
        "adjusted t: log": np.log1p(t[..., 0].T) / 1.5,
        "adjusted slope keeps its sign": np.sign(directions.T) * np.minimum(t[..., 0].T, 3) / 3,
    }
    strongest = t.max(axis=2)
    return pairs, {
        "weight of batch means": np.log(weight + 1e-3) / 3 * (moments.n_batches > 1),
        "share of allowed causes": 2 * allowed.mean(axis=1) - 1,
        "clear predictors": np.log1p((strongest > 2.5).sum(axis=1)),
        "variance left by the allowed": np.log(variance[:, 0]) / 3,
    }


def _fit(scatter: Floats) -> tuple[Floats, Floats]:
    """The predictors' precision, and each response's residual as a combination of all terms."""
    precision = np.linalg.inv(scatter[:, :-2, :-2] + NOISE_FLOOR * np.eye(scatter.shape[1] - 2))
    own = np.broadcast_to(np.eye(2), (len(scatter), 2, 2))
    return precision, np.concatenate([-precision @ scatter[:, :-2, -2:], own], axis=1)
