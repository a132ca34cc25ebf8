"""The exact posterior over causal graphs on a few nodes, by dynamic programming over subsets.

Node j gives each parent set G the weight w_j(G). The prior draws an order of the nodes uniformly
and then parents from among each node's predecessors, so a graph's weight is

    (number of orders that fit the graph) * prod_j w_j(G_j).

With a_j(S) the total weight of j's parent sets inside S, the weight of all ways to put the nodes S
first is  f(S) = sum_{j in S} f(S - j) a_j(S - j).  Each sum is a choice among its terms. Passing a
probability of 1 back from f(all) through those choices leaves P(G_j = G) at each parent set.
"""

from functools import cache, lru_cache

import numpy as np
from scipy.sparse import csc_array

from firstcause.core.arrays import Floats, Indices, Mask

IMPOSSIBLE = -1e9
"""The log weight of a parent set that is ruled out. Unlike -inf, it can be subtracted."""
_NEGLIGIBLE_NATS = 40.0


@cache
def members(size: int) -> Mask:
    """(subset, slot): whether each subset of `size` slots holds each slot."""
    return np.asarray(np.arange(1 << size)[:, None] >> np.arange(size) & 1, bool)


def average(log_weights: Floats, offered: Indices) -> Floats:
    """The probability of each parent set, for several scores at once.

    Args:
        log_weights: (subset, node, score). Bit k of a subset stands for `offered[node, k]`.
        offered: (node, slot): the nodes from which each node may take its parents.
    """
    size, indices = offered.shape
    inside = (log_weights - log_weights.max(axis=0)).astype(np.float32, order="C")
    shares = []
    for bit in range(indices):
        without, with_bit = _halves(inside, bit)
        ratio = _exp(-np.abs(without - with_bit))
        with_bit[:] = np.maximum(without, with_bit) + np.log(1 + ratio)
        shares.append(_exp(without - with_bit))
    inside = inside.reshape(-1, log_weights.shape[2])

    lookups, gather = _lookups(tuple(map(tuple, offered.tolist())))
    first = np.zeros((1 << size, inside.shape[1]), np.float32)
    flows = np.empty((gather.shape[1], inside.shape[1]), np.float32)
    choices, done = [], 0
    for (subsets, _, rest, arrivals), lookup in zip(_layers(size), lookups, strict=True):
        ways = flows[done : done + lookup.size].reshape(*lookup.shape, -1)
        np.add(first.take(rest, axis=0), inside.take(lookup, axis=0), out=ways)
        best = ways.max(axis=0)
        ways -= best
        total = _exp(ways).sum(axis=0)
        first[subsets] = best + np.log(total)
        choices.append((ways, total, arrivals))
        done += lookup.size

    mass = np.ones((1, inside.shape[1]), np.float32)
    for ways, total, arrivals in reversed(choices):
        ways *= mass / total
        mass = ways.reshape(-1, inside.shape[1]).take(arrivals, axis=0).sum(axis=0)
    chances: Floats = (gather @ flows).reshape(log_weights.shape)
    for bit in reversed(range(indices)):
        without, with_bit = _halves(chances, bit)
        passed = with_bit * shares[bit]
        without += passed
        with_bit -= passed
    return chances


def edge_probabilities(chances: Floats, offered: Indices) -> Floats:
    """(cause, effect, score), from what `average` returned."""
    size, indices = offered.shape
    edges = np.zeros((size, size, chances.shape[2]))
    edges[offered.T, np.arange(size)] = np.tensordot(members(indices).T * 1.0, chances, 1)
    return edges.clip(0, 1)


def _exp(nats: Floats) -> Floats:
    """In place. The exponential is slow far below zero, where its value is of no account."""
    return np.exp(np.maximum(nats, -_NEGLIGIBLE_NATS, out=nats), out=nats)


def _halves(values: Floats, bit: int) -> tuple[Floats, Floats]:
    """Views of the subsets without and with `bit`."""
    pairs = values.reshape(-1, 2, values[0].size << bit)
    return pairs[:, 0], pairs[:, 1]


@lru_cache(maxsize=32)
def _lookups(offered: tuple[tuple[int, ...], ...]) -> tuple[list[Indices], csc_array]:
    """For each layer, where a_j(S - j) lies among the (subset, node) of the offered parents.

    Also the matrix that adds up the terms of all layers by that slot.
    """
    size, indices = len(offered), len(offered[0])
    bits = np.zeros((size, size), np.intp)
    bits[np.array(offered), np.arange(size)[:, None]] = 1 << np.arange(indices)
    local = np.arange(size)[None]
    for node in range(size):
        local = np.concatenate([local, local + bits[node] * size])
    lookups = [local.take(rest * size + last) for _, last, rest, _ in _layers(size)]
    rows = np.concatenate(lookups, axis=None)
    entries = np.ones(len(rows), np.float32), rows, np.arange(len(rows) + 1)
    return lookups, csc_array(entries, shape=(size << indices, len(rows)))


@cache
def _layers(size: int) -> list[tuple[Indices, Indices, Indices, Indices]]:
    """For each size: the subsets, their members (member, subset), each subset without each member,
    and for each smaller subset, where it stands among those."""
    subsets = np.arange(1 << size)
    layers = []
    for count in range(1, size + 1):
        layer = subsets[np.bitwise_count(subsets) == count]
        last = np.nonzero(members(size)[layer])[1].reshape(-1, count).T.copy()
        rest = layer ^ (1 << last)
        arrivals = np.argsort(rest, axis=None, kind="stable").reshape(-1, size - count + 1).T.copy()
        layers.append((layer, last, rest, arrivals))
    return layers
