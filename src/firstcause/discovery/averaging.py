"""From scored parent sets to the probability of each edge."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from firstcause.discovery.graphs import Graphs
from firstcause.discovery.orientation import compelled_parents, members
from firstcause.discovery.posterior import Choices, Posterior
from firstcause.discovery.sample import Floats
from firstcause.discovery.scores.family import Shifts

_DRAWS = 400
_LEAN = 0.58
"""Where both ends of a link change in every batch but keep a resemblance, the two directions do
not fit alike, yet the prior on tables has much say in which wins. Only this share of that
preference is kept, so such an edge stays below probability 0.8."""
_NEGLIGIBLE = 15.0
"""Parent sets whose best graph trails by more than this many nats are left out of the sums."""


@dataclass(frozen=True, eq=False)
class Average:
    """Probabilities over the nodes of some `Graphs`; the target is node 0."""

    directed: Floats
    """(tail, head): the edge is there, and the data point it this way."""
    leaning: Floats
    """(tail, head): the part of `directed` that rests on the resemblance between batches."""
    either_way: Floats
    """(node, node): the two are linked, and equivalent graphs disagree on the direction."""
    boundary: Floats
    """(node,): it is in the target's Markov boundary."""
    best: list[int]
    """Each node's parents in the most probable graph, as bit masks."""
    shifts: list[Shifts]
    """How each node's mechanism differs between batches in that graph."""

    @property
    def edge(self) -> Floats:
        """(tail, head). A link that could point either way counts half for each."""
        return self.directed + self.either_way / 2


def average(graphs: Graphs) -> Average:
    """Edge probabilities are exact sums. Drawn graphs tell which share of them is reversible."""
    leader, best = graphs.leader, graphs.best_graph()
    choices = [
        Choices(options.masks[trail > -_NEGLIGIBLE], options.weights[trail > -_NEGLIGIBLE])
        for options, trail in zip(leader.nodes, leader.log_marginals, strict=True)
    ]
    posterior = Posterior(choices)
    nodes = np.arange(len(graphs))
    marginals = zip(choices, posterior.log_marginals, strict=True)
    edge = np.stack([np.exp(log) @ (c.masks[:, None] >> nodes & 1) for c, log in marginals], axis=1)

    # The seed is fixed: the draws are a way to integrate, not part of the question.
    draws = Counter(zip(*posterior.draw(_DRAWS, np.random.default_rng(0)).T.tolist(), strict=True))
    drawn = [_masks(choices, draw) for draw in draws]
    fixed = [fixed_edges(graphs, parents, _shifts(graphs, parents)) for parents in drawn]
    times = np.array(list(draws.values()))

    def tally(masks: Sequence[object]) -> Floats:
        return np.tensordot(times, np.array(masks)[..., None] >> nodes & 1, 1).T.astype(float)

    present = tally(drawn)
    firm = edge * np.divide(tally(fixed), present, out=np.ones_like(edge), where=present > 0)
    leaning = tally([_leaning(graphs, *graph) for graph in zip(drawn, fixed, strict=True)])
    leaning = _LEAN * edge * leaning / np.maximum(present, 1)
    directed = firm + leaning
    linked = edge + edge.T
    return Average(
        directed=directed,
        leaning=leaning,
        either_way=np.maximum(linked - directed - directed.T, 0),
        boundary=np.minimum(linked[0] + tally([_spouses(p) for p in drawn]) / _DRAWS, 1.0),
        best=best,
        shifts=_shifts(graphs, best),
    )


def fixed_edges(graphs: Graphs, parents: Sequence[int], shifts: Sequence[Shifts]) -> list[int]:
    """The compelled parents of each node, counting what the user required and forbade."""
    known = [graphs.required] + [graphs.forbidden >> node & 1 for node in range(1, len(graphs))]
    return compelled_parents(parents, shifts, known)


def _leaning(graphs: Graphs, parents: Sequence[int], fixed: Sequence[int]) -> list[int]:
    alike = sum(graphs.alike(node, mask) << node for node, mask in enumerate(parents))
    return [
        mask & ~fixed[node] & (mask if alike >> node & 1 else alike)
        for node, mask in enumerate(parents)
    ]


def _masks(choices: Sequence[Choices], draw: Sequence[int]) -> list[int]:
    return [int(options.masks[index]) for options, index in zip(choices, draw, strict=True)]


def _shifts(graphs: Graphs, parents: Sequence[int]) -> list[Shifts]:
    return [graphs.shifts(node, mask) for node, mask in enumerate(parents)]


def _spouses(parents: Sequence[int]) -> int:
    """The other parents of the target's children, less those linked to the target itself."""
    children = sum(1 << node for node, mask in enumerate(parents) if mask & 1)
    spouses = 0
    for child in members(children):
        spouses |= parents[child]
    return spouses & ~(parents[0] | children | 1)
