"""Which column to intervene on next, to learn most about the target's parents.

Graphs are drawn from the probabilities of the edges. Moving column c shows which columns follow
it, and which follow it directly. Its gain is the information that this outcome holds about each
doubtful parent j of the target y, summed in bits:

    gain(c) = sum_j [ H(j -> y) - H(j -> y | descendants and children of c) ]
"""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
from scipy.special import entr

from firstcause.core.arrays import Floats, Mask
from firstcause.evidence.dataset.dataset import Dataset
from firstcause.evidence.posterior import GraphPosterior

_GRAPHS = 2000
_MOST_NODES = 12
_SETTLED = 0.05
"""An edge this close to 0 or 1 is taken as known."""
_OPEN_DIRECTION = 0.15
_UNSEEN_COLLIDER = 0.03
"""A collider would have shown in the data, so a graph that adds one gets this weight."""
_LEAST_GAIN_BITS = 0.1


@dataclass(frozen=True)
class Experiment:
    column: str
    gain: float
    """The expected fall in doubt about the target's parents, in bits."""
    settles: list[str]
    """The columns whose link to the target would lose over half of its doubt."""


def rank_experiments(
    dataset: Dataset, posterior: GraphPosterior, target: int, excluded: Collection[int]
) -> list[Experiment]:
    """The best first. There are none if nothing is in doubt. A set of dummies is one experiment."""
    focus = posterior.node(target)
    doubt = _entropy(posterior.edges[:, focus]) * (
        np.abs(posterior.edges[:, focus] - 0.5) < 0.5 - _SETTLED
    )
    if not doubt.any():
        return []
    links = posterior.edges + posterior.edges.T
    nearness = 4 * doubt + links[focus] + (links * doubt).max(axis=1)
    nearness[focus] = np.inf
    kept = np.argsort(-nearness.round(3), kind="stable")[:_MOST_NODES]
    graphs, reach, weights = _draw_graphs(posterior.edges[kept[:, None], kept].round(2))
    doubtful, variables = np.flatnonzero(doubt[kept]), posterior.nodes[kept].tolist()
    is_parent = graphs[:, doubtful, 0]
    before = _entropy(weights @ is_parent) + 1e-9
    watched = np.r_[0, doubtful]
    experiments = []
    for node, variable in enumerate(variables):
        if node == 0 or variable in excluded:
            continue
        seen = (reach[:, node, watched] * 1 + graphs[:, node, watched]) @ 3 ** np.arange(
            len(watched)
        )
        outcome = np.unique(seen, return_inverse=True)[1]
        chances = np.bincount(outcome, weights) + 1e-12
        given = np.array([np.bincount(outcome, weights * each) for each in is_parent.T]) / chances
        removed = (1 - _entropy(given) @ chances / before).clip(0, 1)
        gain = round(float(removed @ doubt[kept][doubtful]), 2)
        if gain >= _LEAST_GAIN_BITS:
            settled = [variables[each] for each in doubtful[removed > 0.5]]
            settles = sorted(name for each in settled for name in dataset.members[each])
            experiments.append(Experiment(dataset.columns[variable].name, gain, settles))
    return sorted(experiments, key=lambda each: (-each.gain, each.column))


def _draw_graphs(edges: Floats) -> tuple[Mask, Mask, Floats]:
    """Edges and paths as (graph, cause, effect), and each graph's weight. Node 0 is the target."""
    size, edges = len(edges), np.where(edges < _SETTLED, 0, edges)
    tails, heads = np.nonzero(np.triu(edges + edges.T))
    chance = np.random.default_rng(0).random((_GRAPHS, len(tails)))
    graphs = np.zeros((_GRAPHS, size, size), bool)
    graphs[:, tails, heads] = chance < edges[tails, heads]
    graphs[:, heads, tails] = (chance > 1 - edges[heads, tails]) & ~graphs[:, tails, heads]
    reach = graphs.copy()
    for node in range(size):
        reach |= reach[:, :, node, None] & reach[:, None, node]
    flaws = reach.diagonal(axis1=1, axis2=2).any(axis=1) * 2
    for cause, effect in np.argwhere(np.minimum(edges, edges.T) > _OPEN_DIRECTION):
        strangers = ~(graphs[:, cause] | graphs[:, :, cause]) & (np.arange(size) != cause)
        flaws += graphs[:, cause, effect] & (graphs[:, :, effect] & strangers).any(axis=1)
    weights = _UNSEEN_COLLIDER ** (flaws - flaws.min())
    return graphs, reach, weights / weights.sum()


def _entropy(chances: Floats) -> Floats:
    chances = np.clip(chances, 0, 1)
    return np.asarray((entr(chances) + entr(1 - chances)) / np.log(2))
