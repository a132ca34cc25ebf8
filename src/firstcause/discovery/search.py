"""Finding the parent sets that carry weight, out of the 2^(m-1) that each node could have.

This search suits scores that are quick: those of tables, and the sketch of regressions.
"""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from firstcause.discovery.graphs import Graphs
from firstcause.discovery.orientation import members
from firstcause.progress import Progress

MOST_ROUNDS = 25
_CLOSE = 7.0
"""A parent set whose best graph trails by less than this has its neighbours scored."""
_MOST_EXPANDED = 4
"""How many of those a round takes for a node. The target gets three times as many."""

Change = tuple[int, int, int]
"""A node, its parent set, and the one that would replace it."""


def search(graphs: Graphs, progress: Progress) -> None:
    """Score parent sets until every one in a near-best graph has had its neighbours scored.

    Its neighbours have one parent more or less, or follow from reversing one edge. The search
    starts from every set of up to two parents, and the target also follows a greedy path to its
    own best predictors. A parent set that is never reached counts as having no weight.
    """
    nodes = range(len(graphs))
    graphs.offer((node, mask) for node in nodes for mask in small_sets(graphs, node))
    expanded: set[tuple[int, int]] = set()
    for round_ in range(MOST_ROUNDS):
        progress("Comparing causal graphs", round_, round_ + 3)
        close = near_best(graphs, _MOST_EXPANDED)
        wanted = {(0, mask) for mask in one_more(graphs, 0, graphs.best_parents(0))}
        lowered = False
        for node in nodes:
            for mask in close[node]:
                lowered |= graphs.confirm(node, mask)
                if (node, mask) not in expanded:
                    expanded.add((node, mask))
                    wanted.update((node, mask ^ 1 << other) for other in nodes if other != node)
            wanted.update((n, new) for move in reversals(node, close) for n, _, new in move)
        if not graphs.offer(wanted) and not lowered:
            return


def small_sets(graphs: Graphs, node: int) -> list[int]:
    others = [1 << other for other in range(len(graphs)) if other != node]
    return [0, *others, *(one | two for one, two in combinations(others, 2))]


def one_more(graphs: Graphs, node: int, mask: int) -> list[int]:
    taken = mask | 1 << node
    return [mask | 1 << other for other in range(len(graphs)) if not taken >> other & 1]


def near_best(graphs: Graphs, most: int, within: float = _CLOSE) -> list[list[int]]:
    """Up to `most` of each node's parent sets that lie in near-best graphs, best first."""
    leader, close = graphs.leader, []
    for node, (options, trail) in enumerate(zip(leader.nodes, leader.log_marginals, strict=True)):
        order = np.argsort(-trail.round(6), kind="stable")
        masks = options.masks[order[trail[order] > -within]].tolist()
        close.append(masks[: most * (1 if node else 3)])
    return close


def reversals(node: int, close: list[list[int]]) -> Iterator[tuple[Change, Change]]:
    """The ways to turn round one of `node`'s edges, with or without the other parents."""
    for mask in close[node][:2]:
        for parent in members(mask):
            for theirs in close[parent][:2]:
                rest = mask ^ 1 << parent
                both = (rest | theirs) & ~(1 << node)
                for mine, other in ((both, both), (rest, theirs), (theirs & ~(1 << node), rest)):
                    yield (node, mask, mine), (parent, theirs, other | 1 << node)
