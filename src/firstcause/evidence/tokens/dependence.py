"""Dependence between every two nodes: alone, given all the others, and on each other's past."""

import numpy as np

from firstcause.core.arrays import Floats
from firstcause.evidence.dataset.basis import WIDTH
from firstcause.evidence.scores.families import canonical
from firstcause.evidence.scores.plain import PlainModels
from firstcause.evidence.scores.regressions import NOISE_FLOOR
from firstcause.evidence.tokens.scales import Named, correlation_tokens, gain_tokens, signed_log


def dependence_tokens(models: PlainModels) -> tuple[Named, Named]:
    """Tokens for pairs, and for nodes."""
    statistics, covariances = models.statistics, models.covariances
    moments, size = statistics.moments, len(statistics.nodes)
    n_rows, basis = models.tempering * moments.n_rows, slice(size * WIDTH)
    values, scores = slice(0, size * WIDTH, WIDTH), slice(1, size * WIDTH, WIDTH)
    pooled = covariances.within + moments.between[values, values]
    matrices = np.stack(
        [covariances.within, moments.within[scores, scores], covariances.innovations, pooled]
    ) + NOISE_FLOOR * np.eye(size)
    precisions = np.linalg.inv(matrices)
    marginal, partial = _normalised(matrices), -_normalised(precisions)
    pairs: Named = {
        **correlation_tokens("correlation", marginal[0], n_rows),
        **correlation_tokens("partial correlation", partial[0], n_rows),
        **correlation_tokens("partial correlation of innovations", partial[2], n_rows),
        **correlation_tokens("pooled partial correlation", partial[3], n_rows),
        "correlation of ranks": abs(marginal[1]) * 2,
        "correlation of innovations": abs(marginal[2]) * 2,
        "pooled correlation": abs(marginal[3]) * 2,
        "partial correlation of ranks": abs(partial[1]) * 2,
        "signs agree": signed_log(n_rows * marginal[0] * partial[0]),
        "signs agree between batches": signed_log(30 * marginal[0] * (marginal[3] - marginal[0])),
        "product": signed_log(models.tempering * models.families.product_strength),
    }

    degrees = np.minimum(statistics.dataset.degrees[statistics.nodes], WIDTH)
    curved = moments.within[basis, basis] + NOISE_FLOOR * np.eye(size * WIDTH)
    for name, matrix in (("curved", curved), ("curved partial", np.linalg.inv(curved))):
        trace = (canonical(matrix) ** 2).sum(axis=(2, 3))
        excess = trace - np.outer(degrees, degrees) / moments.n_rows
        pairs |= gain_tokens(f"{name} association", excess, n_rows)

    # The shift of each node's residual on all the others, without and with the first.
    precision, shifts = precisions[0], moments.means[:, values] @ precisions[0]
    own = precision.diagonal()
    weights = models.tempering * moments.rows / max(len(moments.rows) - 1, 1)
    slopes = precision / own[:, None]
    dropped = shifts[:, None] - slopes * shifts[:, :, None]
    without = np.tensordot(weights, dropped**2, 1) / (own - slopes * precision + 1e-9)
    pairs["means differ given the rest"] = signed_log(without)
    nodes: Named = {
        "means differ given all": signed_log(weights @ shifts**2 / own),
        "variance left by all": -np.log(own) / 3,
        "variance of innovations left by all": -np.log(precisions[2].diagonal()) / 3,
        "variance within batches": np.log(matrices[0].diagonal()) / 3,
        "variance of innovations": np.log(matrices[2].diagonal() / matrices[1].diagonal()) / 2,
    }

    leads = np.zeros((2, size, size))
    if statistics.has_past:
        kept = np.r_[np.arange(size) * WIDTH + 1, -2 * size : 0]
        joint = moments.within[kept[:, None], kept] + NOISE_FLOOR * np.eye(3 * size)
        inverse = np.linalg.inv(joint[size:, size:])
        coefficients = (inverse @ joint[size:, :size])[:size]
        noise = np.outer(inverse.diagonal()[:size], matrices[2].diagonal())
        leads[0] = coefficients / np.sqrt(noise + coefficients**2)
        leads[1] = -_normalised(np.linalg.inv(joint))[size : 2 * size, :size]
    pairs |= correlation_tokens("leads", leads[0], n_rows)
    pairs["leads given the present"] = signed_log(np.sqrt(n_rows) * leads[1] * np.sign(partial[2]))
    pairs["leads with the same sign"] = signed_log(
        np.sqrt(n_rows) * leads[0] * np.sign(marginal[1])
    )
    return pairs, nodes


def _normalised(matrices: Floats) -> Floats:
    roots = np.sqrt(np.diagonal(matrices, axis1=-2, axis2=-1))
    return np.asarray(matrices / roots[..., None] / roots[..., None, :])
