"""The evidence step in order: screen, gather, score, average, and ask the pair transformer."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from firstcause.core.arrays import Floats, Indices
from firstcause.core.knowledge import Knowledge
from firstcause.evidence.associations import Associations
from firstcause.evidence.dataset.dataset import Dataset
from firstcause.evidence.network import Network, load_network
from firstcause.evidence.posterior import GraphPosterior, combine, infer, infer_edges
from firstcause.evidence.screening import MOST_NODES, Neighbourhood, screen
from firstcause.evidence.tokens.tokens import Prepared, prepare

MOST_LEFT_OUT = 20
_FOLD_SHARE = 0.4
"""Batches are first left out in folds that hold up to this share of the rows."""


@dataclass(frozen=True, eq=False)
class _Weighed:
    """One neighbourhood, with the edges found so far without some batches."""

    prepared: Prepared
    posterior: GraphPosterior
    without: dict[tuple[int, ...], Floats] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Evidence:
    """The posterior around one target."""

    crowded: bool
    """Whether variables that seem linked to the target found no room among the candidates."""
    optional_batches: Indices
    """The batches that `needs` tries."""
    _dataset: Dataset
    _network: Network
    _parts: list[_Weighed]
    _between: "Evidence | None" = None
    """The evidence between subjects, which speaks for the variables that are fixed for each."""

    @cached_property
    def posterior(self) -> GraphPosterior:
        own = [part.posterior for part in self._parts]
        return self._combine(own, self._between.posterior if self._between else None)

    @cached_property
    def unaided(self) -> GraphPosterior:
        """The posterior on the same candidates without the user's knowledge."""
        plain = [
            prepare(
                self._dataset, t.knowledge.unaided(), t.neighbourhood, self.optional_batches[:0]
            )
            for t in (part.prepared for part in self._parts)
        ]
        own = [infer(self._network, prepared.tokens()) for prepared in plain]
        return self._combine(own, self._between.unaided if self._between else None)

    def needs(self, cause: int, effect: int, bar: float) -> list[int] | None:
        """The batches without each of which an edge falls below `bar`. None if none was tried."""
        return self.needs_for_any([cause], effect, bar)

    def needs_for_any(self, causes: list[int], effect: int, bar: float) -> list[int] | None:
        """An edge that survives the loss of a whole fold is taken to need none of its batches."""
        if not len(self.optional_batches) or self._dataset.fixed & {*causes, effect}:
            return None

        def falls(batches: tuple[int, ...]) -> bool:
            absent = np.prod([1 - self._edge_without(cause, effect, batches) for cause in causes])
            return round(1 - float(absent), 3) < bar

        return sorted(b for fold in self._folds if falls(fold) for b in fold if falls((b,)))

    @cached_property
    def _folds(self) -> list[tuple[int, ...]]:
        """Batches are dealt out in turn by environment, so that each fold leaves a variety."""
        batches, environments = self._dataset.batches, self._dataset.environments
        order = self.optional_batches[
            np.argsort(environments[self.optional_batches], kind="stable")
        ]
        share = batches.sizes[order].sum() / batches.sizes.sum()
        count = min(int(np.ceil(share / _FOLD_SHARE)), len(order))
        return [tuple(order[first::count].tolist()) for first in range(count)]

    def _edge_without(self, cause: int, effect: int, batches: tuple[int, ...]) -> float:
        part = next(p for p in self._parts if cause in p.prepared.neighbourhood.nodes)
        if batches not in part.without:
            tokens = part.prepared.without(batches).tokens()
            part.without[batches] = infer_edges(self._network, tokens)
        return float(part.without[batches][part.posterior.node(cause), part.posterior.node(effect)])

    def _combine(self, own: list[GraphPosterior], between: GraphPosterior | None) -> GraphPosterior:
        if between is None:
            return combine(own)
        fixed = np.isin(between.nodes, list(self._dataset.fixed))
        speaks = fixed[:, None] | fixed
        relations = ("edges", "confounded", "linked", "boundary")
        kept = {name: getattr(between, name) * speaks for name in relations}
        shifts = np.zeros((len(self._dataset.batches), len(fixed)))
        return combine([*own, replace(between, shifts=shifts, unusual={}, **kept)])


@dataclass(frozen=True, eq=False)
class Weigher:
    """Weighs the evidence in one dataset. Its targets share whatever work they have in common."""

    dataset: Dataset
    network: Network = field(default_factory=load_network)
    _whole: dict[tuple[Knowledge, Neighbourhood], _Weighed] = field(default_factory=dict)

    @cached_property
    def associations(self) -> Associations:
        return Associations(self.dataset)

    def weigh(self, target: int, knowledge: Knowledge, suggested: Sequence[int] = ()) -> Evidence:
        """`suggested` variables become candidates beside those that screening finds."""
        dataset, usable = self.dataset, self._usable(target)
        parts, crowded = [], False
        within = dataset.between is None or (target not in dataset.fixed and len(usable) > 1)
        if within and len(usable) > MOST_NODES:
            size, present = len(dataset.columns), len(dataset.present.columns)
            known, suggested = knowledge.among(usable), [v for v in suggested if v in usable]
            found, crowded = screen(self.associations, size, target, known, suggested, present)
            parts = [self._weigh(knowledge, neighbourhood) for neighbourhood in found]
        elif within:
            whole = Neighbourhood(tuple(sorted(usable)))
            if (knowledge, whole) not in self._whole:
                self._whole[knowledge, whole] = self._weigh(knowledge, whole)
            parts = [self._whole[knowledge, whole]]
        between = None
        if self._between is not None:
            present = len(self._between.dataset.columns)
            known = replace(knowledge.among(range(present)), intervened=frozenset())
            between = self._between.weigh(target, known)
        return Evidence(crowded, self._optional_batches, dataset, self.network, parts, between)

    def _weigh(self, knowledge: Knowledge, neighbourhood: Neighbourhood) -> _Weighed:
        prepared = prepare(self.dataset, knowledge, neighbourhood, self._optional_batches)
        posterior = infer(self.network, prepared.tokens())
        posterior.shifts[knowledge.interventions(len(self.dataset.batches), posterior.nodes)] = 1
        required = knowledge.edges_among(posterior.nodes)[0]
        posterior.edges[required] = posterior.linked[required | required.T] = 1
        return _Weighed(prepared, posterior)

    def _usable(self, target: int) -> Collection[int]:
        """The target, and the variables that vary at this level."""
        varying = {index for index, counts in enumerate(self.dataset.counts) if len(counts) > 1}
        usable = varying - self.dataset.fixed | {target}
        return (
            usable if len(usable) > 1 or self.dataset.between else range(len(self.dataset.counts))
        )

    @cached_property
    def _between(self) -> "Weigher | None":
        between = self.dataset.between
        return None if between is None else Weigher(between, self.network)

    @cached_property
    def _optional_batches(self) -> Indices:
        """Every batch, or of very many, those that hold the largest share of their environment."""
        sizes = self.dataset.batches.sizes
        if len(sizes) <= MOST_LEFT_OUT:
            return np.arange(len(sizes) if len(sizes) > 1 else 0)
        environment = self.dataset.environments
        shares = sizes / np.bincount(environment, sizes)[environment]
        return np.sort(np.argsort(-shares, kind="stable")[:MOST_LEFT_OUT])
