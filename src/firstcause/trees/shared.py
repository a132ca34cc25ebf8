"""Bayes factors under one kernel for all positions, and learning that kernel by EM.

A shared kernel can fit well for the wrong reason, by matching the columns' frequencies. So "no
parent" takes the best of these explanations, none of which uses the pairing of two columns:

- the position's own law, integrated out;
- the kernel averaged over its parent, which fits columns that are independent and alike;
- for a learned kernel, its expected score with the parent's column shuffled, which fits columns
  that are independent and conserved.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np

from firstcause.core.arrays import Floats
from firstcause.core.progress import Progress, silent
from firstcause.trees.kernels import Kernel, fit_kernel
from firstcause.trees.marginals import normal_evidence, table_evidence
from firstcause.trees.posterior import average_trees
from firstcause.trees.tokens import PositionTokens, products

# EM keeps the cross-products of each position's best candidates, within these budgets.
_MOST_CELLS = 4_000_000
_MOST_VISITS = 100_000_000
_FEWEST_CANDIDATES = 4
_MOST_ROUNDS = 100
_FORCED_ROUNDS = 8
_SETTLED_NATS = 0.01


@dataclass(frozen=True, eq=False)
class Learned:
    """The kernels of the `shared` and `mixed` models, and the evidence for those and `pair`."""

    kernels: dict[str, Kernel]
    log_evidence: dict[str, float]


@dataclass(frozen=True, eq=False)
class _Summit:
    evidence: float
    kernel: Kernel
    weights: Floats


class _Pairs:
    """Cross-products of pairs, with the parts of their scores that no kernel changes."""

    def __init__(self, sums: Floats, tokens: PositionTokens) -> None:
        self.sums, self.tokens = sums, tokens
        self.child, self.parent = tokens.unit @ sums, sums @ tokens.unit
        self.n = self.child @ tokens.unit
        if tokens.states is None:
            self.own = normal_evidence(self.child)
        else:
            self.own = table_evidence(self.child[..., None, :])

    def alone(self, kernel: Kernel) -> Floats:
        """The child's score from its own law or from the flattened kernel."""
        flat = kernel.flattened(self.tokens).weights(self.tokens)[0]
        return np.asarray(np.maximum(self.own, self.child @ flat))

    def factors(self, kernel: Kernel, learned: bool) -> Floats:
        weights = kernel.weights(self.tokens)
        null = self.alone(kernel)
        if learned:
            shuffled = np.einsum("...b,...b", self.parent @ weights, self.child)
            null = np.maximum(null, shuffled / np.maximum(self.n, 1e-12))
        return np.where(self.n > 0, np.tensordot(self.sums, weights) - null, -np.inf)


def shared_factors(
    tokens: PositionTokens, kernel: Kernel, *, learned: bool, progress: Progress = silent
) -> Floats:
    """Σ_l log π(x_h | x_j) less the score of no parent at [h, j]; -inf unless j < h."""
    tasks = [(a, b) for a, b in product(tokens.blocks(), repeat=2) if b[0] < a[-1]]
    factors = np.full((len(tokens), len(tokens)), -np.inf)
    for done, (chosen, candidates) in enumerate(tasks):
        progress("Scoring with the shared kernel", done, len(tasks))
        h, j = np.nonzero(candidates[None, :] < chosen[:, None])
        pairs = _Pairs(products(tokens, chosen, tokens, candidates)[h, j], tokens)
        factors[chosen[h], candidates[j]] = pairs.factors(kernel, learned)
    return factors


def learn_kernel(
    tokens: PositionTokens, by_pair: Floats, p_no_parent: float | None, progress: Progress = silent
) -> Learned:
    """Run EM from two starts and keep the better, and go on from it to the mixed model.

    `by_pair` holds the log Bayes factors under a kernel a pair. They give one start, and the
    shortlist of candidates where all would not fit. The other start is a uniform choice of
    parent, for sequences too few for a single pair to say anything. The evidence is Cheeseman
    and Stutz's: the likelihood at the fitted kernel, less the cost of estimating it.
    """
    length = len(tokens)
    affordable = min(_MOST_CELLS // tokens.width**2, _MOST_VISITS // tokens.n_rows) // length
    kept = min(length - 1, max(affordable, _FEWEST_CANDIDATES))
    shortlist = np.argsort(-by_pair, axis=1, kind="stable")[:, :kept]
    listed = np.take_along_axis(by_pair, shortlist, axis=1)
    usable, candidates = np.isfinite(listed), np.isfinite(by_pair).sum(axis=1)

    sums = [np.zeros((0, tokens.width, tokens.width))]
    for child in np.flatnonzero(candidates):
        progress("Learning a shared kernel", int(child), length)
        sums.append(products(tokens, np.array([child]), tokens, shortlist[child, usable[child]])[0])
    pairs = _Pairs(np.concatenate(sums), tokens)

    def spread(values: Floats) -> Floats:
        full = np.full(listed.shape, -np.inf)
        full[usable] = values
        return full

    def by_own_kernels(kernel: Kernel) -> Floats:
        """Models must be measured from one "no parent", or pooling would pick the winner."""
        return spread(listed[usable] + pairs.own - pairs.alone(kernel))

    def climb(weights: Floats, forced_rounds: int = 0, mixed: bool = False) -> _Summit:
        previous = -np.inf
        for round_ in range(_MOST_ROUNDS):
            kernel, cost = fit_kernel(np.tensordot(weights[usable], pairs.sums, 1), tokens)
            factors = spread(pairs.factors(kernel, True))
            share: Floats = np.ones(1)
            if mixed:
                factors, share = mix(factors, by_own_kernels(kernel))
            prior = 0.0 if round_ < forced_rounds else p_no_parent
            posterior = average_trees(factors, prior, candidates)
            weights, evidence = posterior.parent * share, posterior.log_evidence - cost
            if round_ > forced_rounds and evidence < previous + _SETTLED_NATS:
                break
            previous = evidence
        return _Summit(evidence, kernel, weights)

    shared = max(
        climb(average_trees(listed, p_no_parent, candidates).parent),
        climb(usable / np.maximum(usable.sum(axis=1, keepdims=True), 1), _FORCED_ROUNDS),
        key=lambda summit: summit.evidence,
    )
    mixed = climb(shared.weights, mixed=True)
    separate = max(
        average_trees(by_own_kernels(summit.kernel), p_no_parent, candidates).log_evidence
        for summit in (shared, mixed)
    )
    return Learned(
        {"shared": shared.kernel, "mixed": mixed.kernel},
        {"pair": separate, "shared": shared.evidence, "mixed": mixed.evidence},
    )


def mix(shared: Floats, by_pair: Floats) -> tuple[Floats, Floats]:
    """Log Bayes factors when an edge has the shared kernel or its own, at even odds.

    Also each edge's posterior probability of having the shared one.
    """
    either = np.logaddexp(shared, by_pair)
    return either - np.log(2), np.exp(shared - np.where(np.isfinite(either), either, 0.0))
