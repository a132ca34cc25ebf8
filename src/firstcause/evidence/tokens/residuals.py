"""The residuals of the best parent sets: their shape, and what they still depend on."""

import numpy as np

from firstcause.core.arrays import Floats
from firstcause.evidence.dataset.basis import WIDTH
from firstcause.evidence.scores.families import whiten
from firstcause.evidence.scores.plain import PlainModels
from firstcause.evidence.scores.regressions import NOISE_FLOOR
from firstcause.evidence.tokens.scales import Named, gain_tokens, signed_log


def residual_tokens(models: PlainModels) -> tuple[Named, Named]:
    """Tokens for pairs, and for nodes."""
    moments, curves, size = models.statistics.moments, models.curves, len(models.best)
    nodes = np.arange(size)
    weights = np.zeros((2, size, len(moments.centre)))  # response, node, feature
    chosen = curves.residuals[nodes, models.best].swapaxes(0, 1)
    weights[:, nodes[:, None], curves.features] = chosen

    pairs: Named = {}
    degrees = np.minimum(models.statistics.dataset.degrees[models.statistics.nodes], WIDTH)
    for name, scatter in (("within", moments.within), ("pooled", moments.within + moments.between)):
        basis = scatter[: size * WIDTH, : size * WIDTH] + NOISE_FLOOR * np.eye(size * WIDTH)
        cross = scatter @ weights[0].T
        variance = (weights[0].T * cross).sum(axis=0) + NOISE_FLOOR
        whitened = whiten(basis) @ cross[: size * WIDTH].reshape(size, WIDTH, size)
        explained = (whitened**2).sum(axis=1) / variance - degrees[:, None] / moments.n_rows
        pairs |= gain_tokens(f"residual left, {name}", explained, models.tempering * moments.n_rows)
        pairs[f"residual left for a line, {name}"] = signed_log(
            models.tempering * moments.n_rows * whitened[:, 0] ** 2 / variance
        )
    shape_pairs, shape_nodes = _shapes(models, weights.astype(np.float32))
    left = np.log(curves.within[models.best, nodes])
    return pairs | shape_pairs, {
        "variance left": left[:, 0] / 3,
        "variance of ranks left": left[:, 1] / 3,
        "curves beat lines": np.sqrt(
            abs(np.log(models.lines.within[models.best, nodes, 0]) - left[:, 0])
        ),
        "best parents": np.bitwise_count(models.best) / 3,
        **shape_nodes,
    }


def _shapes(models: PlainModels, weights: Floats) -> tuple[Named, Named]:
    """Higher moments, from the sample of rows."""
    sample, group = models.covariances.sample, models.covariances.sample_group
    size, n_rows = len(models.best), max(len(group), 1)
    spreads = np.sqrt(models.curves.variances[:, models.best, np.arange(size)].T, dtype=np.float32)
    values = sample[: size * WIDTH : WIDTH]
    raw = weights @ sample
    residuals = (raw / spreads.take(group, axis=2)).clip(-6, 6)
    residual, signal, values = map(_standard, (residuals[0], values - raw[0], values))
    squashed = np.tanh(values)
    magnitude, bounded = _standard(np.abs(residual)), _standard(np.tanh(residual))
    distance = _standard(np.abs(values))

    def significance(one: Floats, other: Floats) -> Floats:
        return np.asarray(one @ other.T / np.sqrt(n_rows))

    correlation = values @ values.T / n_rows
    # Hyvarinen and Smith's likelihood ratio between the two directions of a linear model.
    asymmetry = significance(values, squashed)
    pairs: Named = {
        "residuals correlate": signed_log(significance(residual, residual) ** 2),
        "bounded residuals correlate": signed_log(significance(bounded, bounded) ** 2),
        "magnitudes correlate": signed_log(3 * significance(magnitude, magnitude)),
        "residual moves the magnitude": signed_log(significance(residual, magnitude) ** 2),
        "value moves the magnitude": signed_log(significance(values, magnitude) ** 2),
        "distance moves the magnitude": signed_log(3 * significance(distance, magnitude)),
        "value moves the bounded residual": signed_log(significance(values, bounded) ** 2),
        "value scales the signal": signed_log(
            significance(values, _standard(signal * bounded)) ** 2
        ),
        "direction of a line": signed_log(30 * correlation * (asymmetry - asymmetry.T)),
    }
    nodes: Named = {
        "signal moves the magnitude": 4 * abs((signal * magnitude).sum(axis=1)) / n_rows,
        "signal bends the residual": 4 * abs((signal * signal * bounded).sum(axis=1)) / n_rows,
    }
    shaped = {"value": values, "residual": residual, "residual of ranks": _standard(residuals[1])}
    for name, rows in shaped.items():
        squares = rows * rows
        nodes[f"{name}: skew"] = np.log1p(abs(np.einsum("nr,nr->n", squares, rows)) / n_rows)
        kurtosis = np.einsum("nr,nr->n", squares, squares) / n_rows
        nodes[f"{name}: kurtosis"] = np.log(kurtosis / 3 + 0.05)
    return pairs, nodes


def _standard(rows: Floats) -> Floats:
    n_rows = max(rows.shape[1], 1)
    rows = rows - rows.sum(axis=1, keepdims=True) / n_rows
    return np.asarray(rows / np.sqrt(np.einsum("nr,nr->n", rows, rows) / n_rows + 1e-5)[:, None])
