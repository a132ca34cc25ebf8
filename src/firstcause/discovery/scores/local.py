"""Every family's score on one sample: which scorer applies, which rows it sees, and a cache."""

from collections.abc import Iterable, Sequence
from functools import cached_property, reduce
from operator import and_
from typing import NamedTuple

import numpy as np

from firstcause.discovery.sample import Mask, Sample
from firstcause.discovery.scores.associations import CLEAR, Associations
from firstcause.discovery.scores.family import (
    FEWEST_ROWS,
    NO_EVIDENCE,
    Family,
    FamilyScore,
    Parents,
)
from firstcause.discovery.scores.mechanisms import Regressions
from firstcause.discovery.scores.tables import TableScorer

_ROWS_A_CONFIGURATION = 60
MANY_PARENTS = 4


class Request(NamedTuple):
    child: int
    parents: Parents
    left_out: int | None = None
    """A batch whose rows take no part."""
    thorough: bool = False
    """Whether a thin table of `MANY_PARENTS` also competes with a logistic regression."""
    rows_of: Parents = ()
    """If given, the score is the plain one on the rows where these have values as well."""


class LocalScores:
    """Log evidence for each column given sets of parents, computed once each."""

    def __init__(self, sample: Sample) -> None:
        self.sample = sample
        self._tables = TableScorer(sample)
        self._known: dict[Request, FamilyScore] = {}
        self._gaps = [sample.n_rows - np.count_nonzero(c.observed) for c in sample.columns]
        self._patchy = {place for place, gaps in enumerate(self._gaps) if gaps}
        self._numeric = {place for place, c in enumerate(sample.columns) if c.is_numeric}

    @cached_property
    def associations(self) -> Associations:
        return Associations(self.sample)

    @cached_property
    def regressions(self) -> Regressions:
        return Regressions(self.sample, self.associations)

    def is_table(self, columns: Iterable[int]) -> bool:
        return self._numeric.isdisjoint(columns)

    def has_gaps(self, columns: Iterable[int]) -> bool:
        return not self._patchy.isdisjoint(columns)

    def observed(self, columns: Parents) -> Mask:
        """The rows where every one of `columns` has a value."""
        masks = [self.sample.columns[column].observed for column in columns if self._gaps[column]]
        return reduce(and_, masks, np.ones(self.sample.n_rows, bool))

    def score(self, requests: Sequence[Request]) -> list[FamilyScore]:
        """Scores that are comparable although columns miss different rows.

        A parent with gaps is credited with what it adds on the rows where the family is whole,
        scaled up to the whole table:

            score(S) = score(S - p) + (n / n_whole) [score(S; whole) - score(S - p; whole)],

        with p the parent that misses most. No row is lost to a column outside the family, and
        being missing, which may follow the batch, is never a predictor. Without the scaling, a
        grandparent would earn a place for the rows in which the parent is missing.
        """
        new = [each for each in dict.fromkeys(requests) if each not in self._known]
        families = [self._family(request) for request in new]
        scores = self._evaluate(families, [request.thorough for request in new])
        if self._patchy and new:
            scores = self._made_comparable(new, families, scores)
        self._known.update(zip(new, scores, strict=True))
        return [self._known[request] for request in requests]

    def _family(self, request: Request) -> Family:
        child, parents, left_out, _, rows_of = request
        whole = self._patchy and self._patchy.intersection((child, *parents, *rows_of))
        return Family(child, parents, tuple(sorted(whole)), left_out)

    def _made_comparable(
        self, requests: list[Request], families: list[Family], scores: list[FamilyScore]
    ) -> list[FamilyScore]:
        shorter = {
            index: self._without_patchiest(request)
            for index, request in enumerate(requests)
            if self.has_gaps(request.parents) and not request.rows_of
        }
        on_own_rows = self.score(list(shorter.values()))
        on_like_rows = self._evaluate(
            [families[index]._replace(parents=each.parents) for index, each in shorter.items()],
            [each.thorough for each in shorter.values()],
        )
        without = dict(zip(shorter, zip(on_own_rows, on_like_rows, strict=True), strict=True))
        comparable = []
        for index, (request, score) in enumerate(zip(requests, scores, strict=True)):
            whole = self.observed(() if request.rows_of else families[index].whole)
            scale = len(whole) / max(int(whole.sum()), 1)
            own, like = without.get(index, (NO_EVIDENCE, NO_EVIDENCE))
            lift = own.total(0.0) - scale * like.total(0.0) + (scale - 1) * score.total(0.0)
            comparable.append(
                score._replace(steady=score.steady + lift, shifting=score.shifting + lift)
            )
        return comparable

    def _without_patchiest(self, request: Request) -> Request:
        worst = max(request.parents, key=self._gaps.__getitem__)
        parents = tuple(parent for parent in request.parents if parent != worst)
        thorough = request.thorough and len(parents) >= MANY_PARENTS
        return request._replace(parents=parents, thorough=thorough)

    def _rows(self, family: Family) -> Mask:
        rows, batches = self.observed(family.whole), self.sample.batches
        if family.left_out is not None:
            rows &= np.repeat(batches.ids != family.left_out, batches.sizes)
        return rows

    def _evaluate(self, families: list[Family], thorough: list[bool]) -> list[FamilyScore]:
        scores = [NO_EVIDENCE] * len(families)
        tabled = {}
        for index, family in enumerate(families):
            child, parents, whole, left_out = family
            partial = whole or left_out is not None
            if partial and np.count_nonzero(self._rows(family)) < FEWEST_ROWS:
                continue
            if not self.is_table((child, *parents)):
                scores[index] = self.regressions.score(child, parents, self._rows(family))
            else:
                tabled[index] = family
        for index, score in zip(tabled, self._tables.score([*tabled.values()]), strict=True):
            scores[index] = score
            if thorough[index] and self._may_add_up(family := tabled[index], score):
                additive = self.regressions.score(family.child, family.parents, self._rows(family))
                scores[index] = max(score, additive, key=lambda each: each.total(0.0))
        return scores

    def _may_add_up(self, family: Family, table: FamilyScore) -> bool:
        """Whether a table is too thin to show parents that each have a clear main effect."""
        child, parents = family.child, family.parents
        if table.shifting > table.steady:
            return False
        sizes = [float(len(self.sample.columns[parent].categories or ())) for parent in parents]
        return bool(np.prod(sizes) * _ROWS_A_CONFIGURATION > self.sample.n_rows) and all(
            self.associations.strength(child, [p for p in parents if p != one], [one])[0] > CLEAR
            for one in parents
        )
