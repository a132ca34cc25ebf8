"""Sugiyama's layered layout: put nodes in layers, order each layer, then straighten the paths."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from itertools import pairwise
from statistics import fmean
from typing import Any

import networkx
import numpy as np
from scipy.optimize import isotonic_regression, linprog
from scipy.sparse import coo_array

_SWEEPS, _STARTS = 8, 4

Layers = list[list[Hashable]]
Neighbours = Mapping[Hashable, list[Hashable]]


def assign_layers(edges: Sequence[tuple[str, str]]) -> dict[str, int]:
    """Layers in which every edge of a connected DAG runs forwards, and is as short as can be.

    This is the linear program: minimise Σ (head - tail) subject to head - tail ≥ 1. Its constraints
    are totally unimodular, so the simplex method ends on whole numbers.
    """
    names, ends = np.unique(np.array(edges, object), return_inverse=True)
    rows = np.arange(len(edges)).repeat(2)
    lengths = coo_array((np.tile([-1.0, 1.0], len(edges)), (rows, ends.ravel())))
    layers = linprog(lengths.sum(axis=0), -lengths, -np.ones(len(edges)), method="highs-ds").x
    return {name: round(layer) for name, layer in zip(names, layers - layers.min(), strict=True)}


def position_nodes(
    paths: Sequence[Sequence[Hashable]],
    layer_of: Mapping[Hashable, int],
    size_of: Mapping[Hashable, float],
) -> dict[Hashable, float]:
    """Each node's centre along its layer, from 0. A path has one node in each layer it crosses.

    Paths start and end in even layers. In an odd one they stay level with the layer before, so that
    a label there stands beside its path's start.
    """
    before, after = defaultdict(list), defaultdict(list)
    for path in paths:
        for tail, head in pairwise(path):
            after[tail].append(head)
            before[head].append(tail)
    layers: Layers = [[] for _ in range(max(layer_of.values()) + 1)]
    for node, layer in layer_of.items():
        layers[layer].append(node)
    as_given = {node: -index for index, path in enumerate(reversed(paths)) for node in path}
    starts: list[Any] = [as_given, *_spectral_orders(paths)]
    orders = [
        order
        for start in starts
        for order in _untangle([sorted(n, key=start.__getitem__) for n in layers], before, after)
    ]
    layers = min(orders, key=lambda order: _count_crossings(order, after))

    # The nearest centres that keep a layer's order and spacing are an isotonic regression.
    centre = dict.fromkeys(layer_of, 0.0)

    def settle(nodes: list[Hashable], *sides: Neighbours) -> None:
        sizes = np.array([size_of[node] for node in nodes])
        packed = sizes.cumsum() - sizes / 2
        around = [[centre[other] for side in sides for other in side[node]] for node in nodes]
        fit = isotonic_regression([*map(fmean, around)] - packed, weights=[*map(len, around)])
        centre.update(zip(nodes, (fit.x + packed).tolist(), strict=True))

    for nodes in [*layers, *layers[::-1]] * _SWEEPS:
        settle(nodes, before, after)
    for nodes in layers[1::2]:
        settle(nodes, before)
    top = min(centre[node] - size_of[node] / 2 for node in centre)
    return {node: value - top for node, value in centre.items()}


def _spectral_orders(paths: Sequence[Sequence[Hashable]]) -> Iterator[dict[Hashable, float]]:
    """Sort keys that keep linked nodes close: the smoothest eigenvectors of the graph Laplacian."""
    graph = networkx.Graph((path[0], path[-1]) for path in paths)
    vectors = np.linalg.eigh(networkx.laplacian_matrix(graph).toarray()).eigenvectors
    for vector in vectors.T[1 : 1 + _STARTS].round(9):
        key = dict(zip(graph, vector, strict=True))
        for path in paths:
            key.update(zip(path, np.linspace(key[path[0]], key[path[-1]], len(path)), strict=True))
        yield key


def _untangle(layers: Layers, before: Neighbours, after: Neighbours) -> Iterator[Layers]:
    """Sort each layer by its neighbours' mean rank, back and forth. Yield each sweep's order."""
    rank = {node: (i + 0.5) / len(nodes) for nodes in layers for i, node in enumerate(nodes)}
    for way, neighbours in [(1, before), (-1, after)] * _SWEEPS:
        for nodes in layers[::way]:
            mean = {n: fmean([rank[other] for other in neighbours[n] or [n]]) for n in nodes}
            nodes.sort(key=mean.__getitem__)
            rank.update((node, (i + 0.5) / len(nodes)) for i, node in enumerate(nodes))
        yield [list(nodes) for nodes in layers]


def _count_crossings(layers: Layers, after: Neighbours) -> int:
    crossings = 0
    for tails, heads in pairwise(layers):
        rank = {node: index for index, node in enumerate(heads)}
        ends = np.array([end for tail in tails for end in sorted(rank[n] for n in after[tail])])
        crossings += int(np.triu(ends[:, None] > ends).sum())
    return crossings
