"""Rough scores for families that hold a number, many at a time and without touching a row.

The model is that of `regression.py`, less what no fixed statistic can show: the shape of the
noise, noise that follows the parents, and terms in the fitted signal. A categorical child is
treated as a few numbers. These scores only decide which families are fitted on the rows.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from firstcause.discovery.sample import Floats, Indices, Mask
from firstcause.discovery.scores.family import FamilyScore, Shifts
from firstcause.discovery.scores.local import LocalScores, Request
from firstcause.discovery.scores.offsets import rough_evidence
from firstcause.discovery.scores.products import Products
from firstcause.discovery.scores.terms import (
    MATERIAL_SLOPE,
    MOST_BATCHES_WITH_SLOPES,
    ROWS_FOR_A_SLOPE,
    SLOPE_SIZE,
    TERM_COST,
)

_ENTRIES_AT_ONCE = 200_000
_FINEST_VARIANCE = 1e-8
_FINEST_OF_A_CATEGORY = 0.03
_OWN_LOG_VARIANCE = 1.5
_LEFT_OUT = 1e12
"""The prior precision of a coefficient whose term did not earn its place."""


class _Line(NamedTuple):
    """One regression, as places among the features."""

    response: int
    straight: list[int]
    bends: list[int]
    left_out: int
    numeric: bool


class Sketch:
    """Stands in for `LocalScores` on a few columns. Tables keep their exact scores."""

    def __init__(self, scores: LocalScores, columns: Sequence[int]) -> None:
        self._scores = scores
        features = {column: scores.regressions.rough_features(column) for column in columns}
        self._products = Products(features, scores.sample.batches)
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
        products, lines = self._products, []
        for request in requests:
            straight = [place for p in request.parents for place in products.straight[p]]
            left_out = -2 if request.left_out is None else request.left_out
            rest = products.bends(request.parents), left_out
            numeric = not self._scores.is_table([request.child])
            for response in products.straight[request.child]:
                lines.append((request, _Line(response, straight, *rest, numeric)))
        lines.sort(key=lambda pair: -len(pair[1].straight) - len(pair[1].bends))
        totals = dict.fromkeys(requests, 0.0)
        while lines:
            width = len(lines[0][1].straight) + len(lines[0][1].bends) + 2
            entries = width * max(width * len(products.freedom), len(products.batches))
            lot = lines[: max(_ENTRIES_AT_ONCE // entries, 1)]
            del lines[: len(lot)]
            values = _Lot(products, [line for _, line in lot]).evidence()
            for (request, _), value in zip(lot, values.tolist(), strict=True):
                totals[request] += value
        return totals


class _Lot:
    """Regressions padded to one width. The first axis is the regression; its response is last."""

    def __init__(self, products: Products, lines: list[_Line]) -> None:
        self._products = products
        straight = _padded([line.straight for line in lines])
        response = np.array([line.response for line in lines])
        places = np.column_stack([straight, _padded([line.bends for line in lines]), response])
        self._n_straight = straight.shape[1]
        self._widths = np.count_nonzero(straight, axis=1)
        self._term = products.term[places[:, :-1]]
        self._precision = products.precision[places[:, :-1]]
        self._means = products.means[places]
        flat = products.within.reshape(-1, len(products.freedom))
        self._within = flat.take(places[:, :, None] * len(products.term) + places[:, None], axis=0)
        self._numeric = np.array([line.numeric for line in lines])[:, None]
        self._floor = np.where(self._numeric, _FINEST_VARIANCE, _FINEST_OF_A_CATEGORY)
        # A number that is constant in a batch was set there.
        held = self._numeric & (self._within[:, -1, -1] < 1e-12)
        left_out = np.array([line.left_out for line in lines])[:, None]
        self._batches: Mask = ~held[:, products.group] & (products.batches.ids != left_out)
        self._used = self._batches[:, : len(products.freedom)]
        self._freedom = products.freedom * self._used

    def evidence(self) -> Floats:
        lines = np.r_[: self._n_straight, -1]
        straight = self._within[:, lines[:, None], lines]
        precision = self._precision[:, : self._n_straight]
        contrast = _contrast(_weighted(straight, self._used * 1.0), precision)
        variance = self._variance(_squares(straight, contrast))
        gram = _weighted(self._within, self._used / variance)
        precision, cost = self._choose_terms(gram)
        contrast = _contrast(gram, precision)
        squares = _squares(self._within, contrast)
        explained, slope_cost = self._own_slopes(contrast, self._variance(squares))
        variance = self._variance(squares - explained)
        shrinkage = (precision * contrast[:, :-1] ** 2).sum(axis=1) / 2
        fit = self._within_batches(variance) + self._between_batches(contrast, variance)
        return np.asarray(fit - cost - slope_cost - shrinkage)

    def _variance(self, squares: Floats) -> Floats:
        """(regression, group). A category has one for all groups."""
        squares = np.maximum(squares, 0) * self._used
        pooled = squares.sum(1, keepdims=True) / np.maximum(self._freedom.sum(1, keepdims=True), 1)
        own = (squares + pooled) / (self._freedom + 1)
        return np.asarray(np.where(self._numeric, own, pooled) + self._floor)

    def _choose_terms(self, gram: Floats) -> tuple[Floats, Floats]:
        """Each coefficient's precision, and the Occam cost of those that stay.

        One Cholesky factor gives what each feature adds to those before it.
        """
        root = np.linalg.cholesky(_ridged(gram, self._precision))
        pivots = root.diagonal(axis1=1, axis2=2) ** 2
        explained = root[:, -1, :-1] ** 2
        noise = pivots[:, -1:] / (pivots[:, -1:] + explained[:, self._n_straight :].sum(1)[:, None])
        noise = np.maximum(noise, 1e-8)
        width = np.log1p((pivots[:, :-1] / self._precision - 1).clip(0) / noise) / 2
        term = self._term + np.arange(len(gram))[:, None] * (self._term.max(initial=0) + 1)
        gain = np.bincount(term.ravel(), (explained / (2 * noise) - width).ravel())[term]
        kept = gain > TERM_COST
        kept[:, : self._n_straight] = True
        opens = np.diff(self._term, axis=1, prepend=-1) != 0
        opens[:, : self._n_straight] = False
        cost = ((width + TERM_COST * opens) * kept).sum(axis=1)
        return np.where(kept, self._precision * noise, _LEFT_OUT), cost

    def _own_slopes(self, contrast: Floats, variance: Floats) -> tuple[Floats, Floats]:
        """The squares that each group's own slopes would explain, and their Occam cost."""
        size, products = self._n_straight, self._products
        sizes = products.batches.sizes[: min(products.n_apart, MOST_BATCHES_WITH_SLOPES + 1)]
        large = sizes >= ROWS_FOR_A_SLOPE * self._widths[:, None]
        large &= large.sum(axis=1, keepdims=True) <= MOST_BATCHES_WITH_SLOPES
        if not size or not large.any():
            return np.zeros_like(variance), np.zeros(len(variance))
        pull = np.einsum("fskg,fk->fgs", self._within[:, :size], contrast)
        gram = self._within[:, :size, :size].transpose(0, 3, 1, 2)
        curvature = np.eye(size) + gram * (SLOPE_SIZE**2 / variance)[..., None, None]
        explained = (pull * np.linalg.solve(curvature, pull[..., None])[..., 0]).sum(axis=2)
        explained *= SLOPE_SIZE**2 / variance
        width = np.linalg.slogdet(curvature)[1] / 2
        own = explained / (2 * variance) - width > TERM_COST + MATERIAL_SLOPE * self._freedom
        own &= self._used & np.pad(large, ((0, 0), (0, own.shape[1] - len(sizes))))
        return explained * own, ((width + 1) * own).sum(axis=1)

    def _within_batches(self, variance: Floats) -> Floats:
        fit = -(self._freedom * (np.log(2 * np.pi * variance) + 1)).sum(axis=1) / 2
        errors = 2 / np.maximum(self._freedom, 1)
        unit = np.ones(len(variance))
        story = rough_evidence(np.log(variance), errors, self._used, unit, _OWN_LOG_VARIANCE * unit)
        story += (np.log(2 * np.pi * errors) * self._used).sum(axis=1) / 2
        return np.asarray(fit + story * self._numeric[:, 0])

    def _between_batches(self, contrast: Floats, variance: Floats) -> Floats:
        products = self._products
        sizes = products.batches.sizes
        residuals = (contrast[:, None] @ self._means)[:, 0]
        errors = variance[:, products.group] / sizes
        unit = np.sqrt(1 / (1 / variance).mean(axis=1))
        story = rough_evidence(residuals, errors, self._batches, unit, 1.5 * np.sqrt(unit))
        return np.asarray(story - self._batches @ np.log(sizes) / 2)


def _padded(lists: list[list[int]]) -> Indices:
    width = max(map(len, lists))
    return np.array([each + [0] * (width - len(each)) for each in lists], np.intp)


def _weighted(within: Floats, weights: Floats) -> Floats:
    count, width, _, groups = within.shape
    return (within.reshape(count, -1, groups) @ weights[..., None]).reshape(count, width, width)


def _ridged(gram: Floats, precision: Floats) -> Floats:
    """The relative term keeps the matrix positive definite where features repeat one another."""
    ridged = gram.copy()
    diagonal = np.einsum("fkk->fk", ridged)
    diagonal += 1e-10 * (diagonal.max(axis=1, keepdims=True) + 1)
    diagonal[:, :-1] += precision
    return ridged


def _contrast(gram: Floats, precision: Floats) -> Floats:
    """The weights on the features and the response that give the residual."""
    coefficients = np.linalg.solve(_ridged(gram, precision)[:, :-1, :-1], gram[:, :-1, -1:])
    return np.column_stack([-coefficients[..., 0], np.ones(len(gram))])


def _squares(within: Floats, contrast: Floats) -> Floats:
    """(regression, group): the sum of squared residuals."""
    count, width, _, groups = within.shape
    half = contrast[:, None] @ within.reshape(count, width, -1)
    return np.asarray((contrast[:, None] @ half.reshape(count, width, groups))[:, 0])
