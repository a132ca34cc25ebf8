"""Finding the parent sets that carry weight, out of the 2^(m-1) that each node could have."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from firstcause.discovery.graphs import Graphs
from firstcause.discovery.lookalikes import find_lookalikes
from firstcause.discovery.orientation import members
from firstcause.discovery.sample import Floats
from firstcause.progress import Progress

_CLOSE = 7.0
"""A parent set whose best graph trails by less than this has its neighbours scored."""
_MOST_EXPANDED = {False: 4, True: 1}
"""How many of those a round takes for a node, by whether they are regressions."""
_MOST_ROUNDS = 25
_MOST_SLOW_ROUNDS = 6
_HINT = 2.5
"""A regression is tried with one more parent only if that parent's z score exceeds this."""
_MOST_HINTS = 3
_FEW_NODES = 9
"""Up to here, the target is tried with every further parent, whatever the quick tests say."""
_SURE = 25.0
"""A regression is not tried without a parent whose z score exceeds this."""


def is_slow(graphs: Graphs) -> bool:
    return len(graphs) > _FEW_NODES and graphs.has_numbers


def search(graphs: Graphs, progress: Progress, *, briefly: bool = False) -> None:
    """Score parent sets until every one in a near-best graph has had its neighbours scored.

    Its neighbours have one parent more or less, or follow from reversing one edge. A parent set
    that is never reached counts as having no weight.
    """
    nodes = range(len(graphs))
    sources = 0
    twins: dict[int, list[int]] = {}
    if graphs.has_numbers:
        sources = _sources(graphs)
        for group in find_lookalikes(graphs.scores.sample, graphs.columns):
            alike = [graphs.columns.index(column) for column in group]
            twins.update(dict.fromkeys(alike, alike))
    _seed(graphs, sources, progress)
    expanded: set[tuple[int, int]] = set()
    rounds = 1 if briefly else _MOST_SLOW_ROUNDS if is_slow(graphs) else _MOST_ROUNDS
    for round_ in range(rounds):
        progress("Comparing causal graphs", round_, round_ + 3)
        close = _near_best(graphs)
        wanted: list[set[int]] = [set() for _ in nodes]
        if not graphs.has_numbers:
            wanted[0].update(_one_more(graphs, 0, graphs.best_parents(0)))
        lowered = False
        for node in nodes:
            if node and round_ and is_slow(graphs) and not close[node][0] & 1:
                continue  # neither the target nor a child: it has had its turn
            for mask in close[node]:
                lowered |= graphs.confirm(node, mask)
                if (node, mask) not in expanded:
                    expanded.add((node, mask))
                    wanted[node].update(_one_more(graphs, node, mask))
                    wanted[node].update(_one_less(graphs, node, mask))
                    for parent in members(mask):
                        wanted[node].update(
                            mask ^ 1 << parent | 1 << t for t in twins.get(parent, ())
                        )
            for other, mask in _reversals(graphs, node, close):
                wanted[other].add(mask)
        if not graphs.offer((n, mask) for n in nodes for mask in wanted[n]) and not lowered:
            return


def _reversals(graphs: Graphs, node: int, close: list[list[int]]) -> Iterator[tuple[int, int]]:
    """The (node, parent set) pairs that follow from turning round one of `node`'s edges."""
    for mask in close[node][:2]:
        for parent in members(mask):
            for theirs in close[parent][:2]:
                both = (mask | theirs) & ~(1 << parent | 1 << node)
                yield node, both
                yield parent, both | 1 << node
                if 0 in (node, parent) or not graphs.is_regression(node, mask):
                    yield parent, theirs | 1 << node
                    yield parent, mask & ~(1 << parent) | 1 << node


def _near_best(graphs: Graphs) -> list[list[int]]:
    """Each node's parent sets that lie in near-best graphs, best first."""
    choices, trails = graphs.leader.nodes, graphs.leader.log_marginals
    close = []
    for node, (options, trail) in enumerate(zip(choices, trails, strict=True)):
        order = np.argsort(-trail.round(6), kind="stable")
        masks = options.masks[order[trail[order] > -_CLOSE]].tolist()
        slow = any(graphs.is_regression(node, mask) for mask in masks)
        most = _MOST_EXPANDED[slow]
        close.append(masks[: 3 * most if node == 0 else most])
    return close


def _sources(graphs: Graphs) -> int:
    """Nodes that are independent of one another, least connected first: the likely roots.

    Greedy selection would pass them over for readings that sum them up.
    """
    linked = np.stack([_strength(graphs, node, 0) > _SURE / 3 for node in range(len(graphs))])
    chosen: list[int] = []
    for node in np.argsort(linked.sum(axis=1), kind="stable").tolist():
        if not linked[node, chosen].any():
            chosen.append(node)
    return sum(1 << node for node in chosen)


def _seed(graphs: Graphs, sources: int, progress: Progress) -> None:
    """The small parent sets, and a greedy path to each node's own best predictors."""
    nodes = range(len(graphs))
    small = []
    for node in nodes:
        others = [1 << other for other in nodes if other != node]
        pairs = [one | two for one, two in combinations(others, 2)]
        small += [(node, mask) for mask in others + pairs if not graphs.is_regression(node, mask)]
    graphs.offer([*small, *((node, 0) for node in nodes)])
    if graphs.has_numbers:
        for node in nodes:
            progress("Scoring each column's possible causes", node, len(graphs))
            graphs.offer((node, mask) for mask in _hinted_paths(graphs, node, sources))
        while len(graphs) <= _FEW_NODES and graphs.offer(
            (0, mask) for mask in _one_more(graphs, 0, graphs.best_parents(0))
        ):
            pass


def _hinted_paths(graphs: Graphs, node: int, sources: int) -> Iterator[int]:
    """Regressions are slow, so quick tests choose the path."""
    yield from _one_more(graphs, node, 0)
    for allowed in (~0, ~1, sources, sources | 1):
        mask = 0
        while hints := [hint for hint in _hints(graphs, node, mask) if allowed >> hint & 1]:
            mask |= 1 << hints[0]
            if mask.bit_count() <= 3 or len(graphs) <= _FEW_NODES:
                yield mask
        yield mask


def _one_more(graphs: Graphs, node: int, mask: int) -> list[int]:
    larger = {other: mask | 1 << other for other in range(len(graphs)) if other != node}
    if not graphs.has_numbers or (node == 0 and len(graphs) <= _FEW_NODES):
        return list(larger.values())
    slow = {other for other, grown in larger.items() if graphs.is_regression(node, grown)}
    most = _MOST_HINTS if node else 2 * _MOST_HINTS
    likely = {0, *_hints(graphs, node, mask)[:most]} if slow else set()
    return [grown for other, grown in larger.items() if other in likely or other not in slow]


def _one_less(graphs: Graphs, node: int, mask: int) -> list[int]:
    parents = list(members(mask))
    if (node or len(graphs) > _FEW_NODES) and graphs.is_regression(node, mask):
        parents = [p for p in parents if not p or _strength(graphs, node, mask ^ 1 << p)[p] < _SURE]
    return [mask ^ 1 << parent for parent in parents]


def _hints(graphs: Graphs, node: int, mask: int) -> list[int]:
    """The nodes that would probably improve on the parents `mask`, strongest first."""
    strength = _strength(graphs, node, mask)
    return [int(other) for other in np.argsort(-strength, kind="stable") if strength[other] > _HINT]


def _strength(graphs: Graphs, node: int, mask: int) -> Floats:
    given = graphs.parents(mask)
    return graphs.scores.associations.strength(graphs.columns[node], given, graphs.columns)
