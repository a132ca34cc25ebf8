"""The search among regressions, which are slow to fit, so a sketch picks the contenders.

The sketch scores a hundred parent sets in the time of one fit. Its best graphs are fitted first.
After that, a change to a near-best graph is fitted unless the sketch finds it hopeless. How
hopeless it must look grows with the sketch's error on the parent sets that would be replaced.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from firstcause.discovery.graphs import Graphs
from firstcause.discovery.lookalikes import find_lookalikes
from firstcause.discovery.orientation import members
from firstcause.discovery.scores.associations import CLEAR
from firstcause.discovery.search import (
    MOST_ROUNDS,
    Change,
    near_best,
    one_more,
    reversals,
    search,
    small_sets,
)
from firstcause.progress import Progress, silent

_FEW_NODES = 9
_MOST_SLOW_ROUNDS = 6
_MOST_ADDED = 3
"""How many further parents a set is tried with, by each of two tests. The target gets double."""

# The rest are in nats.
_TIED = 4.0
_MARGIN = 10.0
"""A change that loses less than this in the sketch is always fitted."""
_POOR_SKETCH = 50.0
_LINKED = 30.0
_SURE = 300.0
"""Away from the target, no set is tried without a parent that gains this much."""
_ERROR_A_BATCH = 0.5
_ERROR_A_ROW_OF_A_CATEGORY = 0.01
"""What the sketch may miss in a reversed edge, even if it is right about the present direction."""


def is_slow(graphs: Graphs) -> bool:
    return len(graphs) > _FEW_NODES


class Contenders:
    """Making one fits the sketch's best graphs, and `improve` goes on from there."""

    def __init__(self, graphs: Graphs, progress: Progress) -> None:
        progress("Sketching each column's possible causes", 0, 1)
        self._graphs, self._rough, self._progress = graphs, graphs.rough, progress
        self._nodes = range(len(graphs))
        self._expanded: set[tuple[int, int]] = set()
        self._twins: dict[int, list[int]] = {}
        for group in find_lookalikes(graphs.scores.sample, graphs.columns):
            alike = [graphs.columns.index(column) for column in group]
            self._twins.update(dict.fromkeys(alike, alike))

        sources = _sources(self._rough)
        *_, from_sources, with_target = _greedy(self._rough, [~0, ~1, sources, sources | 1])
        search(self._rough, silent)
        best = self._rough.best_graph()
        close, tied = near_best(self._rough, 2), near_best(self._rough, 6, _TIED)
        self._fit([[best[node], *close[node], *tied[node]] for node in self._nodes])
        graphs.offer(
            (node, mask)
            for node in self._nodes
            for mask in small_sets(graphs, node)
            if not graphs.is_regression(node, mask)
        )
        if max(self._error(node, best[node]) for node in self._nodes) > _POOR_SKETCH:
            self._fit([[0, from_sources[node], with_target[node]] for node in self._nodes])

    def improve(self, *, briefly: bool = False) -> None:
        """Fit the neighbours of near-best graphs, for one round or until none is left."""
        graphs = self._graphs
        rounds = 1 if briefly else _MOST_SLOW_ROUNDS if is_slow(graphs) else MOST_ROUNDS
        for round_ in range(rounds):
            self._progress("Comparing causal graphs", round_, round_ + 3)
            close, tied = self._leading()
            nodes = list(self._nodes)
            if round_ and is_slow(graphs):
                # Only the target and its children get more than one turn.
                nodes = [node for node in nodes if node == 0 or close[node][0] & 1]
            fresh = sorted({(n, mask) for n in nodes for mask in close[n]} - self._expanded)
            self._expanded.update(fresh)
            turns = {t for node in nodes for sets in (close, tied) for t in reversals(node, sets)}
            self._rough.offer(
                fresh
                + [(node, mask ^ 1 << other) for node, mask in fresh for other in self._nodes]
                + [(node, mask) for turn in turns for node, *masks in turn for mask in masks]
            )
            wanted = [(node, new) for node, mask in fresh for new in self._neighbours(node, mask)]
            wanted += [
                (node, new) for turn in turns if self._may_pay(turn) for node, _, new in turn
            ]
            if not graphs.offer(wanted):
                return
        self._leading()  # confirms the sets that the last round brought to the front

    def _leading(self) -> tuple[list[list[int]], list[list[int]]]:
        """Each node's best sets, and those tied with them, once none leads by luck of its rows."""
        while True:
            close, tied = near_best(self._graphs, 1), near_best(self._graphs, 2, _TIED)
            leading = sorted({(n, mask) for n in self._nodes for mask in (*close[n], *tied[n])})
            if not sum(self._graphs.confirm(*family) for family in leading):
                return close, tied

    def _fit(self, masks: Sequence[Sequence[int]]) -> None:
        for node in self._nodes:
            self._progress("Fitting each column's likely causes", node, len(self._nodes))
            self._graphs.offer((node, mask) for mask in masks[node])

    def _neighbours(self, node: int, mask: int) -> Iterator[int]:
        """The sets worth fitting with one parent more, less, or swapped for a near-duplicate."""
        graphs, most = self._graphs, _MOST_ADDED if node else 2 * _MOST_ADDED
        gains = {new: _gain(self._rough, node, mask, new) for new in one_more(graphs, node, mask)}
        yield from (new for new in gains if not graphs.is_regression(node, new))
        ranked = sorted(gains, key=lambda new: -round(gains[new], 6))
        larger = [new for new in ranked[:most] if gains[new] > -_MARGIN]
        # These tests also notice a parent that moves only the spread.
        strength = graphs.scores.associations.strength(
            graphs.columns[node], graphs.parents(mask), graphs.columns
        )
        hints = np.argsort(-strength, kind="stable")[:most].tolist()
        larger += [mask | 1 << other for other in hints if strength[other] > CLEAR]
        for new in larger:
            # With missing cells a score takes many fits, and two show whether it could count.
            if graphs.scores.has_gaps(graphs.parents(new)):
                with_it, without = graphs.weigh_on_like_rows(node, [new, mask])
                if with_it < without - _TIED:
                    continue
            yield new
        error = self._error(node, mask)
        for parent in members(mask):
            fewer = mask ^ 1 << parent
            slack = error if 0 in (node, parent) else min(error, _SURE)
            if _gain(self._rough, node, mask, fewer) > -_MARGIN - slack:
                yield fewer
            yield from (fewer | 1 << twin for twin in self._twins.get(parent, ()))

    def _may_pay(self, turn: Sequence[Change]) -> bool:
        scores = self._graphs.scores
        slack = _MARGIN + _ERROR_A_BATCH * len(scores.sample.batches)
        (head, _, heads), (tail, _, tails) = turn
        # Away from the target, only a turn that loses no link is given the benefit of the doubt.
        if 0 in (head, tail) or tails == heads | 1 << head:
            slack += sum(self._error(node, old) for node, old, _ in turn)
        if any(scores.is_table([self._graphs.columns[node]]) for node, *_ in turn):
            slack += _ERROR_A_ROW_OF_A_CATEGORY * scores.sample.n_rows
        return sum(_gain(self._rough, *change) for change in turn) > -slack

    def _error(self, node: int, mask: int) -> float:
        return abs(self._graphs.weight(node, mask) - self._rough.weight(node, mask))


def _gain(graphs: Graphs, node: int, old: int, new: int) -> float:
    return graphs.weight(node, new) - graphs.weight(node, old)


def _sources(graphs: Graphs) -> int:
    """Nodes that are independent of one another, least connected first: the likely roots.

    Greedy selection would pass them over for readings that sum them up.
    """
    nodes = range(len(graphs))
    graphs.offer((node, 1 << other) for node in nodes for other in nodes)
    gains = np.array([[_gain(graphs, node, 0, 1 << other) for other in nodes] for node in nodes])
    linked = np.maximum(gains, gains.T) > _LINKED
    chosen: list[int] = []
    for node in np.argsort(linked.sum(axis=1), kind="stable").tolist():
        if not linked[node, chosen].any():
            chosen.append(node)
    return sum(1 << node for node in chosen)


def _greedy(graphs: Graphs, limits: Sequence[int]) -> list[list[int]]:
    """(limit, node): the parents that forward selection takes from among each limit's nodes."""
    ends = [[0] * len(graphs) for _ in limits]
    growing = [(path, node) for path in range(len(limits)) for node in range(len(graphs))]
    while growing:
        options = {
            (path, node): [
                mask
                for mask in one_more(graphs, node, ends[path][node])
                if not mask & ~limits[path]
            ]
            for path, node in growing
        }
        graphs.offer((node, mask) for (_, node), masks in options.items() for mask in masks)
        growing = []
        for (path, node), masks in options.items():
            weights = {mask: graphs.weight(node, mask) for mask in (ends[path][node], *masks)}
            if (best := max(weights, key=lambda mask: round(weights[mask], 6))) != ends[path][node]:
                ends[path][node] = best
                growing.append((path, node))
    return ends
