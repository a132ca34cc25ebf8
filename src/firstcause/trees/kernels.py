"""One kernel for every position: a table of transition probabilities, or a line with noise.

Each has a log-likelihood that is bilinear in the features, log π(x | u) = φ(u)ᵀ W φ(x). That W
scores a pair from its cross-products, and is also the constructed transformer's second layer.
"""

from dataclasses import dataclass

import numpy as np

from firstcause.core.arrays import Floats
from firstcause.trees.marginals import LEAST_VARIANCE, scatter, table_evidence, table_mean
from firstcause.trees.tokens import PositionTokens

# Stands for a probability of 0, whose logarithm would turn 0 occurrences into NaN.
_LEAST_PROBABILITY = 1e-100


@dataclass(frozen=True, eq=False)
class TableKernel:
    """`probabilities[a, b]` is P(child = states[b] | parent = states[a])."""

    states: tuple[str, ...]
    probabilities: Floats

    def weights(self, tokens: PositionTokens) -> Floats:
        return np.log(np.maximum(self.probabilities, _LEAST_PROBABILITY))

    def flattened(self, tokens: PositionTokens) -> "TableKernel":
        """The kernel that ignores its parent: this one's average over all the cells."""
        law = tokens.frequencies @ self.probabilities
        return TableKernel(self.states, np.tile(law, (tokens.width, 1)))


@dataclass(frozen=True)
class LinearKernel:
    """child = intercept + slope * parent + normal noise with standard deviation `sd`."""

    slope: float
    intercept: float
    sd: float

    @property
    def states(self) -> None:
        return None

    def weights(self, tokens: PositionTokens) -> Floats:
        """-(x - a - b u)² / 2s² - log(s √2π) in powers of the standardised u and x."""
        b, s = self.slope, self.sd / tokens.scale
        a = (self.intercept + (b - 1) * tokens.centre) / tokens.scale
        square = np.array([[a * a, -2 * a, 1], [2 * a * b, -2 * b, 0], [b * b, 0, 0]])
        weights = -square / (2 * s * s)
        weights[0, 0] -= np.log(s * np.sqrt(2 * np.pi))
        return np.asarray(weights)

    def flattened(self, tokens: PositionTokens) -> "LinearKernel":
        """The kernel that ignores its parent: this one's average over all the cells."""
        spread = float(np.hypot(self.slope * tokens.scale, self.sd))
        return LinearKernel(0.0, self.intercept + self.slope * tokens.centre, spread)


Kernel = TableKernel | LinearKernel


def fit_kernel(sums: Floats, tokens: PositionTokens) -> tuple[Kernel, float]:
    """The kernel for these cross-products, and the nats that estimating it costs.

    The cost is the fitted log-likelihood less the evidence: exact for a table, BIC for a line.
    """
    if tokens.states is not None:
        table = TableKernel(tokens.states, table_mean(sums))
        return table, float((sums * table.weights(tokens)).sum() - table_evidence(sums))
    # One pseudo-observation of unit variance keeps the line defined when few edges use it.
    n = sums[0, 0] + 1
    parent, child = sums[:, 0] + [1, 0, 1], sums[0, :] + [1, 0, 1]
    joint = sums[1, 1] - parent[1] * child[1] / n
    slope = float(joint / scatter(parent))
    variance = max(float(scatter(child) - slope * joint) / n, LEAST_VARIANCE)
    offset = float(child[1] - slope * parent[1]) / n
    intercept = offset * tokens.scale + (1 - slope) * tokens.centre
    line = LinearKernel(slope, float(intercept), float(np.sqrt(variance)) * tokens.scale)
    return line, 1.5 * float(np.log(n + 1))
