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
from functools import cache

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
        self._inside = np.full((size, 1 << size), -np.inf)
        for node, choices in enumerate(nodes):
            self._inside[node, choices.masks] = choices.weights
            _spread(self._inside[node], self._add, np.bitwise_or.reduce(choices.masks), up=True)
        self._first = np.zeros(1 << size)
        for subsets, members, rest in _layers(size):
            ways = self._first[rest] + self._inside[members, rest]
            self._first[subsets] = self._add.reduce(ways, axis=0)

    @property
    def log_total(self) -> float:
        """The log weight of all graphs together, or of the best one."""
        return float(self._first[-1])

    def log_marginals(self) -> list[Floats]:
        """For each parent set: its log probability, or how far its best graph trails the best."""
        size = len(self.nodes)
        everything = (1 << size) - 1
        last = np.zeros(1 << size)  # indexed by the nodes still to be placed
        for subsets, members, rest in _layers(size):
            ways = last[rest] + self._inside[members, everything ^ subsets]
            last[subsets] = self._add.reduce(ways, axis=0)
        after = last[::-1]
        marginals = []
        for node, choices in enumerate(self.nodes):
            around = np.full(1 << size, -np.inf)
            split = (-1, 2, 1 << node)
            around.reshape(split)[:, 0] = (
                self._first.reshape(split)[:, 0] + after.reshape(split)[:, 1]
            )
            _spread(around, self._add, everything ^ (1 << node), up=False)
            marginals.append(choices.weights + around[choices.masks] - self.log_total)
        return marginals

    def draw(self, count: int, rng: np.random.Generator | None) -> Indices:
        """(graph, node): the index of each node's parent set. Without `rng`, the best graph."""
        size = len(self.nodes)
        bits = 1 << np.arange(size)
        left = np.full(count, (1 << size) - 1)
        before = np.zeros((count, size), np.intp)
        for _ in range(size):
            rest = left[:, None] & ~bits
            ways = self._first[rest] + self._inside[np.arange(size), rest]
            node = _pick(np.where(rest != left[:, None], ways, -np.inf), rng)
            left = left & ~bits[node]
            before[np.arange(count), node] = left
        picks = [
            _pick(np.where(choices.masks & ~before[:, [node]], -np.inf, choices.weights), rng)
            for node, choices in enumerate(self.nodes)
        ]
        return np.stack(picks, axis=1)


def _pick(log_weights: Floats, rng: np.random.Generator | None) -> Indices:
    relative = log_weights - log_weights.max(axis=1, keepdims=True)
    if rng is None:
        return np.asarray((relative > -1e-7).argmax(axis=1))
    running = np.exp(relative).cumsum(axis=1)
    return np.asarray((running <= rng.random((len(running), 1)) * running[:, -1:]).sum(axis=1))


def _spread(values: Floats, add: np.ufunc, used: int, *, up: bool) -> None:
    """In place, let each subset take in all its subsets (`up`) or all its supersets."""
    for bit in range(len(values).bit_length() - 1):
        pairs = values.reshape(-1, 2, 1 << bit)
        if not up:
            if used >> bit & 1:
                add(pairs[:, 0], pairs[:, 1], out=pairs[:, 0])
        elif used >> bit & 1:
            add(pairs[:, 0], pairs[:, 1], out=pairs[:, 1])
        else:
            pairs[:, 1] = pairs[:, 0]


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
