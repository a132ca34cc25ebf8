"""Every family's score on one sample: which scorer applies, which rows it sees, and a cache."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property, reduce
from operator import and_
from typing import NamedTuple

import numpy as np

from firstcause.discovery.sample import Mask, Sample
from firstcause.discovery.scores.associations import CLEAR, Associations
from firstcause.discovery.scores.family import FEWEST_ROWS, NO_EVIDENCE, FamilyScore, Parents
from firstcause.discovery.scores.mechanisms import Regressions
from firstcause.discovery.scores.tables import TableScorer

_ROWS_A_CONFIGURATION = 60
_MANY_PARENTS = 4


class Request(NamedTuple):
    parents: Parents
    left_out: int | None = None
    """A batch whose rows take no part."""
    thorough: bool = False
    """Whether a thin table also competes with a logistic regression, which is slow."""
    rows_of: Parents = ()
    """If given, the score is the plain one on the rows where these have values as well."""


class LocalScores:
    """Log evidence for each column given sets of parents, computed once each."""

    def __init__(self, sample: Sample) -> None:
        self.sample = sample
        self._tables = TableScorer(sample)
        self._known: dict[tuple[int, Request], FamilyScore] = {}
        self._gaps = [int((~column.observed).sum()) for column in sample.columns]

    @cached_property
    def associations(self) -> Associations:
        return Associations(self.sample)

    @cached_property
    def regressions(self) -> Regressions:
        return Regressions(self.sample, self.associations)

    def is_table(self, columns: Iterable[int]) -> bool:
        return not any(self.sample.columns[column].is_numeric for column in columns)

    def score(self, child: int, requests: Sequence[Request]) -> list[FamilyScore]:
        """Scores that are comparable although columns miss different rows.

        A parent with gaps is credited with what it adds on the rows where the family is whole,
        scaled up to the whole table:

            score(S) = score(S - p) + (n / n_whole) [score(S; whole) - score(S - p; whole)],

        with p the parent that misses most. No row is lost to a column outside the family, and
        being missing, which may follow the batch, is never a predictor. Without the scaling, a
        grandparent would earn a place for the rows in which the parent is missing.
        """
        requests = [
            request._replace(thorough=False) if len(request.parents) < _MANY_PARENTS else request
            for request in requests
        ]
        new = [each for each in dict.fromkeys(requests) if (child, each) not in self._known]
        shorter = [self._without_patchiest(request) for request in new]
        fallbacks = [request for request in shorter if request is not None]
        earlier = iter(self.score(child, fallbacks) if fallbacks else ())
        jobs, scales = [], []
        for request, fewer in zip(new, shorter, strict=True):
            rows = self._rows((child, *request.parents, *request.rows_of), request.left_out)
            jobs += [(request, rows)] if fewer is None else [(request, rows), (fewer, rows)]
            whole = self._rows((child, *request.parents), None)
            n_whole = self.sample.n_rows if whole is None or request.rows_of else int(whole.sum())
            scales.append(self.sample.n_rows / max(n_whole, 1))
        results = iter(self._evaluate(child, jobs))
        for request, fewer, scale in zip(new, shorter, scales, strict=True):
            score = next(results)
            if fewer is not None:
                base = next(earlier).total(0.0) - scale * next(results).total(0.0)
            else:
                base = 0.0
            lift = base + (scale - 1) * score.total(0.0)
            self._known[child, request] = replace(
                score, steady=score.steady + lift, shifting=score.shifting + lift
            )
        return [self._known[child, request] for request in requests]

    def has_gaps(self, columns: Iterable[int]) -> bool:
        return any(self._gaps[column] for column in columns)

    def _without_patchiest(self, request: Request) -> Request | None:
        worst = max(request.parents, key=self._gaps.__getitem__, default=None)
        if worst is None or not self._gaps[worst] or request.rows_of:
            return None
        return request._replace(parents=tuple(p for p in request.parents if p != worst))

    def observed(self, family: Parents) -> Mask:
        """The rows where every member of `family` has a value."""
        return reduce(and_, [self.sample.columns[column].observed for column in family])

    def _rows(self, family: Parents, left_out: int | None) -> Mask | None:
        masks = [self.sample.columns[column].observed for column in family if self._gaps[column]]
        if left_out is not None:
            batches = self.sample.batches
            masks.append(np.repeat(batches.ids != left_out, batches.sizes))
        return reduce(and_, masks) if masks else None

    def _evaluate(self, child: int, jobs: list[tuple[Request, Mask | None]]) -> list[FamilyScore]:
        scores = [NO_EVIDENCE] * len(jobs)
        tabled = {}
        for index, (request, rows) in enumerate(jobs):
            if rows is not None and rows.sum() < FEWEST_ROWS:
                continue
            if self.is_table((child, *request.parents)):
                tabled[index] = (request.parents, rows)
            else:
                scores[index] = self.regressions.score(child, request.parents, rows)
        for index, score in zip(tabled, self._tables.score(child, [*tabled.values()]), strict=True):
            scores[index] = score
            if jobs[index][0].thorough and self._may_add_up(child, tabled[index][0], score):
                additive = self.regressions.score(child, *tabled[index])
                scores[index] = max(score, additive, key=lambda each: each.total(0.0))
        return scores

    def _may_add_up(self, child: int, parents: Parents, table: FamilyScore) -> bool:
        """Whether a table is too thin to show parents that each have a clear main effect."""
        if len(parents) < _MANY_PARENTS or table.shifting > table.steady:
            return False
        sizes = [float(len(self.sample.columns[parent].categories or ())) for parent in parents]
        return bool(np.prod(sizes) * _ROWS_A_CONFIGURATION > self.sample.n_rows) and all(
            self.associations.strength(child, [p for p in parents if p != one], [one])[0] > CLEAR
            for one in parents
        )
