"""Does a context come from a batch that training saw? Judged by its mean token.

With tokens whitened over the training table, the mean of n rows from training batch b is taken as
N(m_b, s_b (1/n + 1/n_b) I), and that of a new batch as N(0, (t + s/n) I). Here s_b is the variance
within batch b, s its average, and t the variance between batches.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp

_MOST_BATCHES = 256
_PRIOR_ROWS = 4


@dataclass(frozen=True, eq=False)
class KnownBatches:
    """Summaries of the largest training batches."""

    centre: NDArray[np.float64]
    whitener: NDArray[np.float64]
    means: NDArray[np.float64]
    variances: NDArray[np.float64]
    sizes: NDArray[np.float64]

    def log_odds(self, rows: NDArray[np.float32]) -> float:
        """The log Bayes factor for "a training batch" against "a new batch"."""
        mean = (rows.mean(axis=0, dtype=np.float64) - self.centre) @ self.whitener
        if not self.means.size:
            return 0.0
        seen = _log_density(mean - self.means, self.variances * (1 / len(rows) + 1 / self.sizes))
        spread = np.square(self.means).mean() + self.variances.mean() / len(rows)
        new = _log_density(mean[None], np.array([spread]))
        return float(logsumexp(seen, b=1 / len(seen)) - new[0])


def _log_density(
    offsets: NDArray[np.float64], variances: NDArray[np.float64]
) -> NDArray[np.float64]:
    distances = np.square(offsets).sum(axis=1) / variances
    return np.asarray(-0.5 * (distances + offsets.shape[1] * np.log(variances)))


def summarise_batches(
    rows: NDArray[np.float32], batch: NDArray[np.int32], fewest: int = 1
) -> KnownBatches:
    """`rows` holds each training row's tokens and answer. A batch needs `fewest` of them."""
    centre = rows.mean(axis=0, dtype=np.float64)
    centred = rows - centre
    strengths, directions = np.linalg.eigh(centred.T @ centred / len(rows))
    kept = strengths > 1e-3
    whitener = directions[:, kept] / np.sqrt(strengths[kept])
    counts = np.bincount(batch)
    largest = np.argsort(-counts, kind="stable")[: min(_MOST_BATCHES, np.sum(counts >= fewest))]
    means, variances = [], []
    for code in largest:
        white = centred[batch == code] @ whitener
        means.append(white.mean(axis=0))
        squares = np.square(white - means[-1]).sum() / max(white.shape[1], 1)
        variances.append((squares + _PRIOR_ROWS) / (len(white) - 1 + _PRIOR_ROWS))
    sizes = counts[largest].astype(np.float64)
    return KnownBatches(centre, whitener, np.array(means), np.array(variances), sizes)
