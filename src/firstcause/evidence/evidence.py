"""The evidence step in order: screen, gather, score, average, and ask the pair transformer."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from firstcause.core.arrays import Floats, Indices
from firstcause.core.knowledge import Knowledge
from firstcause.evidence.associations import Associations
from firstcause.evidence.dataset.dataset import Dataset
from firstcause.evidence.network import Network, load_network
from firstcause.evidence.posterior import GraphPosterior, combine, infer, infer_edges
from firstcause.evidence.screening import MOST_NODES, Neighbourhood, screen
from firstcause.evidence.tokens.tokens import Tokeniser, prepare

MOST_LEFT_OUT = 20


@dataclass(frozen=True, eq=False)
class _Weighed:
    """One neighbourhood, with the edges found so far without each batch."""

    tokeniser: Tokeniser
    posterior: GraphPosterior
    without: dict[int, Floats] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Evidence:
    """The posterior around one target."""

    posterior: GraphPosterior
    crowded: bool
    """Whether variables that seem linked to the target found no room among the candidates."""
    leavable: Indices
    """The batches that `edge_without` takes."""
    _network: Network
    _parts: list[_Weighed]

    @cached_property
    def unaided(self) -> GraphPosterior:
        """The posterior on the same candidates without the user's knowledge."""
        plain = [part.tokeniser for part in self._parts]
        plain = [
            prepare(t.statistics.dataset, t.knowledge.unaided(), t.neighbourhood, self.leavable[:0])
            for t in plain
        ]
        return combine([infer(self._network, tokeniser.tokens()) for tokeniser in plain])

    def edge_without(self, cause: int, effect: int, batch: int) -> float:
        """The probability of an edge between two variables, on the rows of the other batches."""
        part = next(p for p in self._parts if cause in p.tokeniser.neighbourhood.nodes)
        if batch not in part.without:
            part.without[batch] = infer_edges(self._network, part.tokeniser.without(batch).tokens())
        return float(part.without[batch][part.posterior.node(cause), part.posterior.node(effect)])


@dataclass(frozen=True, eq=False)
class Weigher:
    """Weighs the evidence in one dataset. Its targets share whatever work they have in common."""

    dataset: Dataset
    network: Network = field(default_factory=load_network)
    _whole: dict[Knowledge, Evidence] = field(default_factory=dict)

    @cached_property
    def associations(self) -> Associations:
        return Associations(self.dataset)

    def weigh(self, target: int, knowledge: Knowledge, suggested: Sequence[int] = ()) -> Evidence:
        """`suggested` variables become candidates beside those that screening finds."""
        size = len(self.dataset.columns)
        if size > MOST_NODES:
            required = knowledge.neighbours(target)
            present = len(self.dataset.present.columns)
            return self._weigh(
                knowledge, *screen(self.associations, size, target, required, suggested, present)
            )
        if knowledge not in self._whole:
            self._whole[knowledge] = self._weigh(
                knowledge, [Neighbourhood(tuple(range(size)))], False
            )
        return self._whole[knowledge]

    def _weigh(self, knowledge: Knowledge, found: list[Neighbourhood], crowded: bool) -> Evidence:
        tokenisers = [prepare(self.dataset, knowledge, each, self._leavable) for each in found]
        parts = [_Weighed(each, infer(self.network, each.tokens())) for each in tokenisers]
        posterior = combine([part.posterior for part in parts])
        posterior.shifts[knowledge.interventions(len(self.dataset.batches), posterior.nodes)] = 1
        posterior.edges[knowledge.edges_among(posterior.nodes)[0]] = 1
        return Evidence(posterior, crowded, self._leavable, self.network, parts)

    @cached_property
    def _leavable(self) -> Indices:
        """Every batch, or of very many, those that hold the largest share of their environment."""
        sizes = self.dataset.batches.sizes
        if len(sizes) <= MOST_LEFT_OUT:
            return np.arange(len(sizes) if len(sizes) > 1 else 0)
        environment = self.dataset.environments
        shares = sizes / np.bincount(environment, sizes)[environment]
        return np.sort(np.argsort(-shares, kind="stable")[:MOST_LEFT_OUT])
