"""From each candidate parent's Bayes factor to the posterior over trees.

A position has a parent with prior probability r, and that parent is uniform over its m
candidates. With B[h, j] the Bayes factor of parent j against none, and b[h] its mean over j,

    P(data | r) / P(data | no parents) = Π_h (1 - r + r b[h]).

Given r the positions are independent, so this sums over every tree. By default r is integrated
out: it is 0 with probability one half, and otherwise uniform. That corrects for the number of
positions. Among a thousand independent columns r is learned to be small, so a chance coincidence
makes no parent.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import logsumexp, roots_legendre

from firstcause.core.arrays import Floats, Indices

# The integrand is a polynomial in r, so this many nodes are exact for 1,000 positions.
_MOST_NODES = 512


@dataclass(frozen=True, eq=False)
class Posterior:
    """`parent[h, j]` and `none[h]` sum to 1 for each h. `log_evidence` is against no parents."""

    parent: Floats
    none: Floats
    log_evidence: float


def average_trees(
    log_factors: Floats, p_no_parent: float | None, candidates: Indices | None = None
) -> Posterior:
    """The posterior, from log Bayes factors that are -inf where j is no candidate for h.

    `candidates` gives each position's m where `log_factors` holds only the best of them.
    """
    possible = np.isfinite(log_factors)
    if candidates is None:
        candidates = possible.sum(axis=1)
    parent, none = np.zeros(log_factors.shape), np.ones(len(log_factors))
    open_ = possible.any(axis=1)
    if not open_.any():
        return Posterior(parent, none, 0.0)

    best = log_factors[open_].max(axis=1, keepdims=True)
    share = np.exp(log_factors[open_] - best)
    total = share.sum(axis=1, keepdims=True)
    log_mean = best + np.log(total / candidates[open_, None])

    if p_no_parent is None:
        rates, weights = _prior_rates(min(int(open_.sum()) // 2 + 1, _MOST_NODES))
    else:
        rates, weights = np.array([1.0 - p_no_parent]), np.ones(1)
    with np.errstate(divide="ignore"):
        without = np.log1p(-rates)
        either = np.logaddexp(without, np.log(rates) + log_mean)
    joint = np.log(weights) + either.sum(axis=0)
    log_evidence = float(logsumexp(joint))
    none[open_] = np.minimum(np.exp(without - either) @ np.exp(joint - log_evidence), 1.0)
    parent[open_] = (1.0 - none[open_, None]) * share / total
    return Posterior(parent, none, log_evidence)


@cache
def _prior_rates(count: int) -> tuple[Floats, Floats]:
    nodes, weights = roots_legendre(count)
    return np.append((nodes + 1) / 2, 0.0), np.append(weights / 4, 0.5)
