"""Finding the parent sets that carry weight, out of the 2^(m-1) that each node could have."""

from itertools import combinations

import numpy as np

from firstcause.discovery.graphs import Graphs
from firstcause.discovery.orientation import members
from firstcause.discovery.posterior import Posterior
from firstcause.progress import Progress

_CLOSE = 7.0
"""A parent set whose best graph trails by less than this has its neighbours scored."""
_MOST_EXPANDED = {False: 4, True: 1}
"""How many of those a round takes for a node, by whether they are regressions."""
_MOST_ROUNDS = 25
_HINT = 2.5
"""A regression is tried with one more parent only if that parent's z score exceeds this."""


def search(graphs: Graphs, progress: Progress) -> None:
    """Score parent sets until every one in a near-best graph has had its neighbours scored.

    Its neighbours have one parent more or less, or follow from reversing one edge. A parent set
    that is never reached counts as having no weight.
    """
    nodes = range(len(graphs))
    for node in nodes:
        progress("Scoring each column's possible causes", node, len(graphs))
        _seed(graphs, node)
    expanded: set[tuple[int, int]] = set()
    for round_ in range(_MOST_ROUNDS):
        progress("Comparing causal graphs", round_, round_ + 3)
        close = _near_best(graphs)
        wanted: list[set[int]] = [set() for _ in nodes]
        lowered = False
        for node in nodes:
            for mask in close[node]:
                lowered |= graphs.confirm(node, mask)
                if (node, mask) not in expanded:
                    expanded.add((node, mask))
                    wanted[node].update(_one_more(graphs, node, mask))
                    wanted[node].update(mask ^ 1 << parent for parent in members(mask))
            for mask in close[node][:2]:
                for parent in members(mask):
                    for theirs in close[parent][:2]:
                        both = (mask | theirs) & ~(1 << parent | 1 << node)
                        wanted[node].add(both)
                        wanted[parent].update((theirs | 1 << node, both | 1 << node))
                        wanted[parent].add(mask & ~(1 << parent) | 1 << node)
        if not sum(graphs.offer(node, wanted[node]) for node in nodes) and not lowered:
            return


def _near_best(graphs: Graphs) -> list[list[int]]:
    """Each node's parent sets that lie in near-best graphs, best first."""
    choices = graphs.choices()
    trails = Posterior(choices, best_only=True).log_marginals()
    close = []
    for node, (options, trail) in enumerate(zip(choices, trails, strict=True)):
        order = np.argsort(-trail.round(6), kind="stable")
        masks = options.masks[order[trail[order] > -_CLOSE]].tolist()
        slow = any(graphs.is_regression(node, mask) for mask in masks)
        most = _MOST_EXPANDED[slow]
        close.append(masks[: 3 * most if node == 0 else most])
    return close


def _seed(graphs: Graphs, node: int) -> None:
    """The small parent sets, and a greedy path to the node's own best predictors."""
    others = [1 << other for other in range(len(graphs)) if other != node]
    pairs = [one | two for one, two in combinations(others, 2)]
    cheap = [mask for mask in others + pairs if not graphs.is_regression(node, mask)]
    graphs.offer(node, [0, *cheap, *_one_more(graphs, node, 0)])
    if node == 0 and graphs.is_regression(0, sum(others)):
        graphs.offer(0, [sum(others)])
    while graphs.offer(node, _one_more(graphs, node, graphs.best_parents(node))):
        pass


def _one_more(graphs: Graphs, node: int, mask: int) -> list[int]:
    larger = {other: mask | 1 << other for other in range(len(graphs)) if other != node}
    if node == 0 or not any(graphs.is_regression(node, grown) for grown in larger.values()):
        return list(larger.values())
    strength = graphs.scores.associations.strength(
        graphs.columns[node], graphs.parents(mask), graphs.columns
    )
    strongest = set(np.argsort(-strength, kind="stable")[:3].tolist())
    return [
        grown
        for other, grown in larger.items()
        if other == 0
        or not graphs.is_regression(node, grown)
        or (other in strongest and strength[other] > _HINT)
    ]
