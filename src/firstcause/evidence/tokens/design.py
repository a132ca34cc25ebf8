"""Signs that a column was set by design: equal counts, and exact orthogonality to the others."""

import numpy as np

from firstcause.core.arrays import Floats
from firstcause.evidence.dataset.basis import WIDTH
from firstcause.evidence.scores.families import canonical
from firstcause.evidence.scores.regressions import NOISE_FLOOR
from firstcause.evidence.statistics import Statistics
from firstcause.evidence.tokens.scales import Named


def design_tokens(statistics: Statistics) -> tuple[Named, Named]:
    """Tokens for pairs, and for nodes. A chi-squared far below its degrees is no accident."""
    dataset, moments, nodes = statistics.dataset, statistics.moments, statistics.nodes
    size, n_rows = len(nodes), moments.n_rows
    basis = slice(size * WIDTH)
    pooled = (moments.within + moments.between)[basis, basis]
    degrees = np.minimum(dataset.degrees[nodes], WIDTH)
    apart = (1 - np.eye(size)) / max(size - 1, 1)
    trace = (canonical(pooled + NOISE_FLOOR * np.eye(size * WIDTH)) ** 2).sum(axis=(2, 3))
    chi_squared = n_rows * trace / np.outer(degrees, degrees)
    scores = slice(1, size * WIDTH, WIDTH)
    correlation = abs(pooled[scores, scores])
    z = correlation * np.sqrt(n_rows)
    between = moments.between.diagonal()[basis].reshape(size, WIDTH).mean(axis=1)
    # A binary column repeats one function, so the mean over functions is its chi-squared.
    blocked = np.log(n_rows * between / max(moments.n_batches - 1, 1) + 1e-3) / 3
    pairs: Named = {
        "orthogonality": np.log(chi_squared + 1e-3) / 3,
        "orthogonality of ranks": np.log(z + 0.02) / 3,
    }
    evenness, imbalance, distinct = np.array([_balance(dataset.counts[node]) for node in nodes]).T
    return pairs, {
        "evenness of counts": evenness,
        "imbalance of counts": imbalance,
        "share of distinct values": distinct,
        "balance across batches": np.minimum(blocked, 0) * (moments.n_batches > 1),
        "share of columns correlated": 2 * ((z > 3) * apart).sum(axis=1) - 1,
        "share of columns orthogonal": 3 * ((chi_squared < 0.02) * apart).sum(axis=1),
        "mean correlation": 4 * (correlation * apart).sum(axis=1) - 1,
    }


def _balance(counts: Floats) -> tuple[float, float, float]:
    """The entropy of the values, the chi-squared of equal counts, and the values a row."""
    if len(counts) < 2:
        return 0.0, 0.0, 0.0
    shares = counts / counts.sum()
    entropy = -shares @ np.log(shares) / np.log(len(counts))
    chi_squared = ((counts - counts.mean()) ** 2).sum() / counts.mean()
    return (
        3 * (entropy - 0.8),
        np.log((chi_squared + 0.1) / (len(counts) - 1) + 1e-3) / 3,
        np.log(len(counts) / counts.sum()) / 3 + 1,
    )
