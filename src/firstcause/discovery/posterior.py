"""The exact posterior over causal graphs on a few columns, by dynamic programming over subsets.

Each node j offers parent sets G with log weights w_j(G). The prior draws an order of the nodes
uniformly and then parents from among each node's predecessors, so a graph's weight is

    (number of orders that fit the graph) * prod_j exp w_j(G_j).

With a_j(S) the total weight of j's parent sets inside S, the weight of all ways to put the nodes
S first is  f(S) = sum_{j in S} f(S - j) a_j(S - j),  and that of all ways to finish from S is
g(S) = sum_{j not in S} a_j(S) g(S + j).  Then

    P(G_j = G) = exp w_j(G) * sum_{S contains G} f(S) g(S + j) / f(all).

Replacing sums by maxima gives the best graph in the same way.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from firstcause.discovery.sample import Floats, Indices


@dataclass(frozen=True, eq=False)
class Choices:
    """One node's possible parent sets, as bit masks over the nodes, and their log weights."""

    masks: Indices
    weights: Floats


class Posterior:
    """Sums over all graphs, or with `best_only`, maxima."""

    def __init__(self, nodes: Sequence[Choices], *, best_only: bool = False) -> None:
        self.nodes = nodes
        self._add: np.ufunc = np.maximum if best_only else np.logaddexp
        size = len(nodes)
        self._inside = np.full((1 << size, size), -np.inf)  # subset, node
        for node, choices in enumerate(nodes):
            self._inside[choices.masks, node] = choices.weights
        _spread(self._inside, self._add, up=True)
        self._first = np.zeros(1 << size)
        for subsets, members, rest in _layers(size):
            ways = self._first[rest] + self._inside.take(rest * size + members)
            self._first[subsets] = self._add.reduce(ways, axis=0)

    @property
    def log_total(self) -> float:
        """The log weight of all graphs together, or of the best one."""
        return float(self._first[-1])

    @cached_property
    def log_marginals(self) -> list[Floats]:
        """For each parent set: its log probability, or how far its best graph trails the best."""
        size = len(self.nodes)
        everything = (1 << size) - 1
        last = np.zeros(1 << size)  # indexed by the nodes still to be placed
        around = np.full((1 << size, size), -np.inf)  # the node's predecessors, node
        for subsets, members, rest in _layers(size):
            before, after = everything ^ subsets, last[rest]
            place = before * size + members
            last[subsets] = self._add.reduce(after + self._inside.take(place), axis=0)
            around.put(place, self._first[before] + after)
        _spread(around, self._add, up=False)
        return [
            choices.weights + around[choices.masks, node] - self.log_total
            for node, choices in enumerate(self.nodes)
        ]

    def draw(self, count: int, rng: np.random.Generator | None) -> Indices:
        """(graph, node): the index of each node's parent set. Without `rng`, the best graph."""
        size = len(self.nodes)
        nodes, graphs = np.arange(size)[:, None], np.arange(count)
        left = np.full(count, (1 << size) - 1)
        before = np.zeros((size, count), np.intp)
        for _ in range(size):
            rest = left & ~(1 << nodes)
            ways = self._first[rest] + self._inside.take(rest * size + nodes)
            node = _pick(np.where(rest != left, ways, -np.inf), rng)
            left = before[node, graphs] = rest[node, graphs]
        picks = [
            _pick(np.where(each.masks[:, None] & ~earlier, -np.inf, each.weights[:, None]), rng)
            for each, earlier in zip(self.nodes, before, strict=True)
        ]
        return np.array(picks).T


def _pick(log_weights: Floats, rng: np.random.Generator | None) -> Indices:
    """One option for each graph, from (option, graph)."""
    relative = log_weights - log_weights.max(axis=0)
    if rng is None:
        return np.asarray((relative > -1e-7).argmax(axis=0))
    # Far below the best, the exponential is slow and its value of no account.
    running = np.exp(relative, out=np.zeros_like(relative), where=relative > -40).cumsum(axis=0)
    return np.asarray((running <= rng.random(running.shape[1]) * running[-1]).sum(axis=0))


def _spread(values: Floats, add: np.ufunc, *, up: bool) -> None:
    """In place, let each subset take in all its subsets (`up`) or all its supersets."""
    size = values.shape[1]
    for bit in range(size):
        pairs = values.reshape(-1, 2, size << bit)
        giver, taker = (pairs[:, 0], pairs[:, 1]) if up else (pairs[:, 1], pairs[:, 0])
        # Sums of logarithms are slow, and most subsets have nothing to give.
        add(giver, taker, out=taker, where=add is np.maximum or giver > -np.inf)


@cache
def _layers(size: int) -> list[tuple[Indices, Indices, Indices]]:
    """For each subset size: the subsets, their members (member, subset), and each without it."""
    subsets = np.arange(1 << size)
    layers = []
    for count in range(1, size + 1):
        layer = subsets[np.bitwise_count(subsets) == count]
        members = np.nonzero(layer[:, None] >> np.arange(size) & 1)[1].reshape(-1, count).T.copy()
        layers.append((layer, members, layer ^ (1 << members)))
    return layers
