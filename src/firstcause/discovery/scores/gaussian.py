"""The evidence for many Gaussian regressions at once, from their sufficient statistics.

Slopes are fitted within batches. The evidence is the likelihood of the rows about their batch's
mean, with a variance for each group of batches, plus that of the batches' mean residuals, less
the Occam cost of the terms, own slopes and variances that earn a place.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from firstcause.discovery.sample import Floats, Indices, Mask
from firstcause.discovery.scores.noise import OWN_LOG_VARIANCE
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
_DROPPED = 1e12
"""The prior precision of a coefficient whose term did not earn its place."""


class Line(NamedTuple):
    """One regression, as places among the features."""

    response: int
    straight: list[int]
    bends: list[int]
    left_out: int | None
    """A batch whose rows take no part. It must be a group by itself."""
    numeric: bool
    """False if the response is a contrast between categories."""


def gaussian_evidence(products: Products, lines: Sequence[Line]) -> Floats:
    """One value a line. Lines of like width are solved together."""
    widths = np.array([len(line.straight) + len(line.bends) + 2 for line in lines], np.intp)
    evidence = np.empty(len(lines))
    left = np.argsort(-widths, kind="stable")
    while len(left):
        width = widths[left[0]]
        entries = width * max(width * len(products.freedom), len(products.batches))
        lot, left = np.split(left, [max(_ENTRIES_AT_ONCE // entries, 1)])
        evidence[lot] = _Lot(products, [lines[place] for place in lot]).evidence()
    return evidence


class _Lot:
    """Regressions padded to one width. The first axis is the regression; its response is last."""

    def __init__(self, products: Products, lines: list[Line]) -> None:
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
        left_out = np.array([line.left_out for line in lines], float)[:, None]  # None is NaN
        self._batches: Mask = ~held[:, products.group] & (products.batches.ids != left_out)
        # Each group starts at the batch of its own number.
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
        return np.where(kept, self._precision * noise, _DROPPED), cost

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
        story = rough_evidence(np.log(variance), errors, self._used, unit, OWN_LOG_VARIANCE * unit)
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
