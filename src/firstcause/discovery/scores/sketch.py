"""Rough scores for families that hold a number, many at a time and without touching a row.

The model is that of `regression.py`, less what no fixed statistic can show: the shape of the
noise, noise that follows the parents, and terms in the fitted signal. A categorical child is
treated as a few numbers. These scores only decide which families are fitted on the rows.
"""

from collections.abc import Sequence

import numpy as np

from firstcause.discovery.scores.family import FamilyScore, Shifts
from firstcause.discovery.scores.gaussian import Line, gaussian_evidence
from firstcause.discovery.scores.local import LocalScores, Request
from firstcause.discovery.scores.products import Products


class Sketch:
    """Stands in for `LocalScores` on a few columns. Tables keep their exact scores."""

    def __init__(self, scores: LocalScores, columns: Sequence[int]) -> None:
        self._scores = scores
        features = {column: scores.regressions.rough_features(column) for column in columns}
        self._products = Products(scores.sample, features)
        self._known: dict[Request, FamilyScore] = {}

    def can_leave_out(self, batch: int) -> bool:
        return batch in self._products.batches.ids[: self._products.n_apart]

    def score(self, requests: Sequence[Request]) -> list[FamilyScore]:
        new = [each for each in dict.fromkeys(requests) if each not in self._known]
        is_table = self._scores.is_table
        rough = [each for each in new if not is_table((each.child, *each.parents))]
        # A category's regressions say how much its parents add to its table without any.
        bare = {
            each: Request(each.child, (), each.left_out) for each in rough if is_table([each.child])
        }
        tables = [*(each for each in new if is_table((each.child, *each.parents))), *bare.values()]
        plain = [each._replace(thorough=False) for each in tables]
        self._known.update(zip(tables, self._scores.score(plain), strict=True))
        evidence = self._evidence([*rough, *dict.fromkeys(bare.values())])
        for each in rough:
            value = evidence[each]
            if each in bare:
                value += self._known[bare[each]].total(0.0) - evidence[bare[each]]
            self._known[each] = FamilyScore(value, -np.inf, Shifts())
        return [self._known[request] for request in requests]

    def _evidence(self, requests: list[Request]) -> dict[Request, float]:
        products, lines, owners = self._products, [], []
        for request in requests:
            straight = [place for p in request.parents for place in products.straight[p]]
            bends = products.bends(request.parents)
            numeric = not self._scores.is_table([request.child])
            for response in products.straight[request.child]:
                lines.append(Line(response, straight, bends, request.left_out, numeric))
                owners.append(request)
        totals = dict.fromkeys(requests, 0.0)
        for request, value in zip(owners, gaussian_evidence(products, lines).tolist(), strict=True):
            totals[request] += value
        return totals
