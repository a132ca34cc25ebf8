"""Bayesian weighted least squares with an offset for each batch, from its sufficient statistics.

    response_i = coefficients . features_i + offset_b(i) + noise_i,   noise_i ~ N(0, 1 / weight_i)

Coefficients and offsets have Gaussian priors. The offsets are integrated out in closed form, so
the cost grows with the number of batches only linearly.
"""

from dataclasses import dataclass

import numpy as np
import scipy  # loads scipy.linalg on first use

from firstcause.discovery.sample import Batches, Floats
from firstcause.discovery.scores.offsets import Offsets, propose_offsets


@dataclass(frozen=True, eq=False)
class Design:
    """Features by rows, and each coefficient's prior precision."""

    features: Floats
    precision: Floats

    @staticmethod
    def of(features: Floats, prior_sd: float) -> "Design":
        return Design(features, np.full(len(features), prior_sd**-2))

    @staticmethod
    def join(parts: "list[Design]") -> "Design":
        return Design(
            np.concatenate([part.features for part in parts]),
            np.concatenate([part.precision for part in parts]),
        )


@dataclass(frozen=True, eq=False)
class Solution:
    coefficients: Floats
    batch_offsets: Floats
    offsets: Offsets
    occam: float
    """Log evidence less the log likelihood at this solution."""
    evidence: float
    """Log evidence, up to a constant that depends on the weights alone."""


def solve_ridge(gram: Floats, precision: Floats, right: Floats) -> tuple[Floats, float]:
    """Solve (gram + diag(precision)) x = right, with log det of that over det diag(precision)."""
    # The relative term keeps the matrix positive definite where features repeat one another.
    root, solution, _ = scipy.linalg.lapack.dposv(
        gram + np.diag(precision + 1e-11 * gram.diagonal().max()), right
    )
    return solution, float(np.log(root.diagonal() ** 2 / precision).sum())


class Moments:
    """Weighted products of the features and the response, which stands last."""

    def __init__(
        self, features: list[Floats], response: Floats, weights: Floats, batches: Batches
    ) -> None:
        root = np.sqrt(weights)
        stacked = np.empty((sum(map(len, features)) + 1, len(response)))
        start = 0
        for block in (*features, response[None]):
            np.multiply(block, root, out=stacked[start : start + len(block)])
            start += len(block)
        self._gram: Floats = stacked @ stacked.T
        self._sums = batches.weighted_sums(stacked, root)
        self._weights = batches.sums(weights)

    def gram(self, offset_variance: Floats) -> Floats:
        """The products that remain once the offsets are integrated out."""
        pull = offset_variance / (1 + offset_variance * self._weights)
        return self._gram - (self._sums * pull) @ self._sums.T

    def solve(self, precision: Floats, offsets: Offsets) -> Solution:
        gram = self.gram(offsets.variance)
        coefficients, width = solve_ridge(gram[:-1, :-1], precision, gram[:-1, -1])
        stiffness = 1 + offsets.variance * self._weights
        leftover = (self._sums[-1] - coefficients @ self._sums[:-1]) / stiffness
        width += np.log(stiffness).sum()
        penalty = precision @ coefficients**2 + offsets.variance @ leftover**2
        misfit = gram[-1, -1] - coefficients @ gram[:-1, -1]
        return Solution(
            coefficients=coefficients,
            batch_offsets=offsets.variance * leftover,
            offsets=offsets,
            occam=float(offsets.log_prior - (width + penalty) / 2),
            evidence=float(offsets.log_prior - (width + misfit) / 2),
        )

    def best_story(self, precision: Floats, unit: float, wide: float) -> tuple[Solution, float]:
        """The best-supported solution, and its log Bayes factor against having no offsets.

        Stories are proposed from the slopes within batches, which no offset can bias, and again
        from the slopes of the best story so far.
        """
        n_batches = len(self._weights)
        best = steady = self.solve(precision, Offsets.none(n_batches))
        if n_batches > 1:
            free = np.full(n_batches, wide**2)
            latest = self.solve(precision, Offsets(free, np.ones(n_batches, bool)))
            for _ in range(2):
                means = (self._sums[-1] - latest.coefficients @ self._sums[:-1]) / self._weights
                proposal = propose_offsets(means, 1 / self._weights, unit, wide)
                latest = self.solve(precision, proposal)
                if latest.evidence <= best.evidence:
                    break
                best = latest
        return best, best.evidence - steady.evidence
