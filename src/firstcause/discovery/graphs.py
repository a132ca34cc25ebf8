"""The graphs on a set of candidates: their prior, and the parent sets scored so far."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from firstcause.discovery.orientation import members
from firstcause.discovery.posterior import Choices, Posterior
from firstcause.discovery.sample import information
from firstcause.discovery.scores.family import FamilyScore, Parents, Shifts
from firstcause.discovery.scores.local import MANY_PARENTS, LocalScores, Request
from firstcause.discovery.scores.sketch import Sketch

MOST_PARENTS = 10
TARGET_SHIFT_COST = 5.0
"""Prior log odds against the target's own mechanism differing between batches."""
_MOST_DROPPED = 3
_RULED_OUT = -1e12
_MATERIAL_GAIN = 0.002
"""Nats a row that an edge must gain in a regression, whose form is never exactly right."""


@dataclass(frozen=True)
class Question:
    """The target and what is known of it, as places in the sample's columns."""

    target: int
    required: Parents = ()
    forbidden: Parents = ()
    unlinked: Parents = ()
    """Neither parents nor children."""
    steady: Parents | None = None
    """Parents under which the target does not shift. If given, only such sets are allowed."""


class Graphs:
    """The parent sets scored so far for each node. Node 0 is the target; sets are bit masks."""

    def __init__(
        self,
        scores: LocalScores,
        question: Question,
        candidates: Sequence[int],
        sketch: Sketch | None = None,
    ) -> None:
        """Given a `sketch`, the parent sets get its rough scores."""
        self.scores = scores
        self._question = question
        self._scorer = sketch or scores
        self.columns = [question.target, *candidates]
        self.required = self._mask(question.required)
        self.forbidden = self._mask(question.forbidden)
        self._unlinked = self._mask(question.unlinked)
        self._invariant = question.steady is not None
        self._edge_cost = float(np.log(max(len(scores.sample.columns) / 2, 2.0)))
        self._numeric = self._mask(c for c in self.columns if not scores.is_table([c]))
        self._material = [
            _MATERIAL_GAIN * scores.sample.n_rows * information(scores.sample.columns[column])
            for column in (self.columns if self._numeric else ())
        ]
        self._leader: Posterior | None = None
        self._parents: dict[int, Parents] = {}
        self._scored: list[dict[int, FamilyScore]] = [{} for _ in self.columns]
        self._weights: list[dict[int, float]] = [{} for _ in self.columns]
        if question.steady is not None:
            self.offer([(0, self._mask(question.steady))])

    def __len__(self) -> int:
        return len(self.columns)

    def parents(self, mask: int) -> Parents:
        if mask not in self._parents:
            self._parents[mask] = tuple(sorted(self.columns[node] for node in members(mask)))
        return self._parents[mask]

    def shift_cost(self, node: int) -> float:
        return TARGET_SHIFT_COST if node == 0 else 0.0

    @property
    def has_numbers(self) -> bool:
        return bool(self._numeric)

    @cached_property
    def sketch(self) -> Sketch:
        return Sketch(self.scores, self.columns)

    @cached_property
    def rough(self) -> "Graphs":
        """The same graphs, scored by the sketch."""
        return Graphs(self.scores, self._question, self.columns[1:], self.sketch)

    def is_regression(self, node: int, mask: int) -> bool:
        return bool((mask | 1 << node) & self._numeric)

    def score(self, node: int, requests: Sequence[tuple[int, int | None]]) -> list[FamilyScore]:
        """The score of each (parent set, batch to leave out)."""
        return self._scorer.score([self._request(node, mask, batch) for mask, batch in requests])

    def weigh(self, node: int, mask: int, score: FamilyScore) -> float:
        """Log prior plus log evidence."""
        if self._invariant and node == 0 and any(score.probable_shifts(TARGET_SHIFT_COST)):
            return _RULED_OUT
        return score.total(self.shift_cost(node)) - self._cost(node, mask)

    def weight(self, node: int, mask: int) -> float:
        """The weight of a parent set that was offered. One with too many parents has none."""
        return self._weights[node].get(self._allowed(node, mask), -np.inf)

    def shifts(self, node: int, mask: int) -> Shifts:
        return self._scored[node][mask].probable_shifts(self.shift_cost(node))

    def steady_subset(self, mask: int) -> Parents | None:
        """The best of the target's parents `mask`, less a few, that make it invariant."""
        subsets = {mask}
        for _ in range(_MOST_DROPPED):
            subsets |= {each ^ 1 << parent for each in subsets for parent in members(each)}
        self.offer((0, each) for each in subsets)
        steady = [
            m for m in sorted(self._scored[0]) if not m & ~mask and not any(self.shifts(0, m))
        ]
        return self.parents(max(steady, key=self._weights[0].__getitem__)) if steady else None

    def alike(self, node: int, mask: int) -> bool:
        """Whether the mechanism differs in every batch, yet resembles itself across them."""
        everywhere = len(self.shifts(node, mask).changed) == len(self.scores.sample.batches)
        return everywhere and self._scored[node][mask].alike

    def offer(self, families: Iterable[tuple[int, int]]) -> bool:
        """Score the (node, parent set) pairs that are allowed and new, and say if any were."""
        most = max(MOST_PARENTS, self.required.bit_count() + 1)
        allowed = {(node, self._allowed(node, mask)) for node, mask in families}
        new = sorted(
            (n, m) for n, m in allowed if m not in self._scored[n] and m.bit_count() <= most
        )
        scores = self._scorer.score([self._request(node, mask) for node, mask in new])
        for (node, mask), score in zip(new, scores, strict=True):
            self._scored[node][mask] = score
            self._weights[node][mask] = self.weigh(node, mask, score)
            self._leader = None
        return bool(new)

    def weigh_on_like_rows(self, node: int, masks: Sequence[int]) -> list[float]:
        """The weights of `masks`, all on the rows where the first and largest is whole."""
        family = self.parents(masks[0])
        asked = [self._request(node, mask)._replace(rows_of=family) for mask in masks]
        scores = self._scorer.score(asked)
        return [self.weigh(node, mask, score) for mask, score in zip(masks, scores, strict=True)]

    def confirm(self, node: int, mask: int) -> bool:
        """Make each parent earn its place on the rows where the whole family was seen.

        Scores from different rows differ by chance as well. A set with a parent that adds nothing
        on like rows drops below the set without it. Says whether that happened.
        """
        if self._scorer is not self.scores or not self.scores.has_gaps(self.parents(mask)):
            return False
        smaller = [mask ^ 1 << parent for parent in members(mask)]
        self.offer((node, each) for each in smaller)
        masks = [mask, *(each for each in smaller if each in self._weights[node])]
        with_all, *without = self.weigh_on_like_rows(node, masks)
        before = self._weights[node][mask]
        for each, weight in zip(masks[1:], without, strict=True):
            if weight > with_all:
                ceiling = self._weights[node][each] + with_all - weight
                self._weights[node][mask] = min(self._weights[node][mask], ceiling)
                self._leader = None
        return self._weights[node][mask] < before

    @property
    def leader(self) -> Posterior:
        """The best graph of the scored parent sets, and how far each set trails it."""
        if self._leader is None:
            choices = [
                Choices(np.array(masks, np.intp), np.array([weights[mask] for mask in masks]))
                for weights in self._weights
                for masks in [sorted(weights)]
            ]
            self._leader = Posterior(choices, best_only=True)
        return self._leader

    def best_graph(self) -> list[int]:
        """Each node's parents in the most probable graph."""
        picks = zip(self.leader.nodes, self.leader.draw(1, None)[0], strict=True)
        return [int(options.masks[pick]) for options, pick in picks]

    def best_parents(self, node: int) -> int:
        weights = self._weights[node]
        return max(sorted(weights), key=lambda mask: round(weights[mask], 6))

    def _allowed(self, node: int, mask: int) -> int:
        """`mask` as what the user knows would have it."""
        if node == 0:
            mask = (mask | self.required) & ~self.forbidden & ~self._unlinked
        elif self._unlinked >> node & 1:
            mask &= ~1
        return mask & ~(1 << node)

    def _cost(self, node: int, mask: int) -> float:
        cost = self._edge_cost * mask.bit_count()
        if touching := mask if self._numeric >> node & 1 else mask & self._numeric:
            cost += sum(min(self._material[node], self._material[p]) for p in members(touching))
        return cost

    def _request(self, node: int, mask: int, left_out: int | None = None) -> Request:
        thorough = node == 0 and mask.bit_count() >= MANY_PARENTS
        return Request(self.columns[node], self.parents(mask), left_out, thorough)

    def _mask(self, columns: Iterable[int]) -> int:
        return sum(1 << self.columns.index(c) for c in set(columns) if c in self.columns)
