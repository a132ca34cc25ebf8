"""Weighing lagged copies as variables of their own, and folding them back into their columns.

A column causes the target if any of its copies does. What the target causes is read from the
neighbourhoods of the columns that follow its past, since they are no neighbours of its present.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.special import chdtrc

from firstcause.core.arrays import Floats, Indices
from firstcause.core.knowledge import Knowledge
from firstcause.evidence.associations import Associations
from firstcause.evidence.dataset.dataset import Dataset
from firstcause.evidence.evidence import Evidence, Weigher
from firstcause.evidence.posterior import GraphPosterior

_MOST_FOLLOWERS = 8
_TIE = 0.93


@dataclass(frozen=True, eq=False)
class LaggedPosterior(GraphPosterior):
    """An edge holds if it does at any delay, so two columns can each cause the other."""

    by_lag: Floats
    """(delay, cause, effect). The diagonal holds each column's own past."""

    @cached_property
    def lags(self) -> Indices:
        """(cause, effect): the most probable delay, or the shortest of those that nearly tie."""
        return np.asarray((self.by_lag >= _TIE * self.by_lag.max(axis=0)).argmax(axis=0))


@dataclass(frozen=True, eq=False)
class LaggedEvidence:
    """As `Evidence`, for columns."""

    dataset: Dataset
    """With the copies."""
    target: int
    parts: dict[int, Evidence]
    """The evidence around the target, and around the columns that may follow it."""

    @property
    def crowded(self) -> bool:
        return self.parts[self.target].crowded

    @property
    def optional_batches(self) -> Indices:
        return self.parts[self.target].optional_batches

    @cached_property
    def posterior(self) -> LaggedPosterior:
        return self._fold({index: part.posterior for index, part in self.parts.items()})

    @cached_property
    def unaided(self) -> GraphPosterior:
        return self._fold({index: part.unaided for index, part in self.parts.items()})

    def needs(self, cause: int, effect: int, bar: float) -> list[int] | None:
        part = self.parts[effect]
        copies = [n for n in part.posterior.nodes.tolist() if n % self._size == cause]
        return part.needs_for_any(copies, effect, bar)

    @property
    def _size(self) -> int:
        return len(self.dataset.present.columns)

    def _fold(self, posteriors: dict[int, GraphPosterior]) -> LaggedPosterior:
        size, own = self._size, posteriors[self.target]
        nodes = np.union1d(own.nodes % size, list(posteriors))
        by_lag = np.zeros((self.dataset.lags + 1, len(nodes), len(nodes)))
        confounded, linked, boundary = np.zeros((3, len(nodes), len(nodes)))
        shifts = np.zeros((len(own.shifts), len(nodes)))
        # Each column that was weighed speaks for its own causes, and the target's for the rest.
        others = own.nodes[own.nodes < size].tolist()
        for effect, posterior in (dict.fromkeys(others, own) | posteriors).items():
            at, node = nodes.searchsorted(effect), posterior.node(effect)
            kept = np.isin(posterior.nodes % size, nodes)
            lag, column = np.divmod(posterior.nodes[kept], size)
            causes = nodes.searchsorted(column)
            by_lag[lag, causes, at] = posterior.edges[kept, node]
            np.maximum.at(confounded[at], causes, posterior.confounded[node, kept])
            np.maximum.at(linked[at], causes, posterior.linked[node, kept])
            np.maximum.at(boundary[at], causes, posterior.boundary[node, kept])
            shifts[:, at] = posterior.shifts[:, node]
        apart = 1 - np.eye(len(nodes))
        edges = apart * (1 - (1 - by_lag).prod(axis=0))
        linked = np.maximum.reduce([apart * linked, edges, edges.T])
        confounded, boundary = apart * confounded, np.maximum(apart * boundary, linked)
        unusual = {node: token for node, token in own.unusual.items() if node < size}
        return LaggedPosterior(nodes, edges, confounded, linked, boundary, shifts, unusual, by_lag)


@dataclass(frozen=True, eq=False)
class LaggedWeigher:
    """As `Weigher`, for columns."""

    copies: Weigher
    _weighed: dict[tuple[int, Knowledge], Evidence] = field(default_factory=dict)

    @property
    def dataset(self) -> Dataset:
        return self.copies.dataset.present

    @property
    def associations(self) -> Associations:
        return self.copies.associations

    def weigh(
        self, target: int, knowledge: Knowledge, suggested: Sequence[int] = ()
    ) -> LaggedEvidence:
        unrolled, parts = self._unroll(knowledge), {}
        for index in (target, *self._followers(target)):
            if (index, knowledge) not in self._weighed:
                self._weighed[index, knowledge] = self.copies.weigh(index, unrolled, suggested)
            parts[index] = self._weighed[index, knowledge]
        return LaggedEvidence(self.copies.dataset, target, parts)

    def _copies_of(self, variable: int) -> list[int]:
        return [*range(variable, len(self.copies.dataset.columns), len(self.dataset.columns))]

    def _followers(self, target: int) -> list[int]:
        """The columns whose present depends most on the target's past, given their own past."""
        dataset, (past, news) = self.copies.dataset, self._innovations
        earlier = dataset.batches.centre(np.vstack([*dataset.basis[self._copies_of(target)[1:]]]))
        known, cross = past @ earlier.T, news @ earlier.T
        left = earlier @ earlier.T - known.swapaxes(1, 2) @ known
        left += 1e-3 * dataset.n_rows * np.eye(len(earlier))
        explained = (cross * np.linalg.solve(left, cross[..., None])[..., 0]).sum(axis=1)
        chances = chdtrc(len(earlier), dataset.n_rows * explained)
        order = np.argsort(-explained.round(6), kind="stable")
        chances[[target, *(each for each in dataset.fixed if each < len(chances))]] = 1
        return [int(at) for at in order if chances[at] < 0.01][:_MOST_FOLLOWERS]

    @cached_property
    def _innovations(self) -> tuple[Floats, Floats]:
        """Each column's orthonormal past (column, lag, row), and what it leaves of the present."""
        dataset = self.copies.dataset
        values = dataset.batches.centre(dataset.basis[:, 0])
        by_lag = values.reshape(dataset.lags + 1, -1, dataset.n_rows)[::-1]
        axes = np.linalg.qr(by_lag.transpose(1, 2, 0))[0].swapaxes(1, 2)
        return axes[:, :-1], axes[:, -1]

    def _unroll(self, knowledge: Knowledge) -> Knowledge:
        """What is ruled out is so at every lag. A required edge takes its strongest lag."""
        size, required = len(self.dataset.columns), set()
        for cause, effect in knowledge.required:
            strength = self.associations.strength(effect, self._copies_of(effect)[1:])
            copies = [cause] if cause in self.dataset.fixed else self._copies_of(cause)
            required.add((max(copies, key=strength.__getitem__), effect))
        forbidden = {
            (a, b)
            for cause, effect in knowledge.forbidden
            for a in self._copies_of(cause)
            for b in self._copies_of(effect)
        }
        return Knowledge(
            frozenset(required),
            frozenset(forbidden),
            frozenset((b, copy) for b, of in knowledge.intervened for copy in self._copies_of(of)),
            frozenset(
                (copy, copy % size, copy // size)
                for copy in range(size, len(self.copies.dataset.columns))
            ),
            knowledge.randomised,
            knowledge.named,
        )
