"""What a fit predicts on average when one column is set: slopes, changes and the curve's shape."""

from math import floor, log10

import numpy as np

from firstcause.core.arrays import Floats, Indices
from firstcause.regression.design import Design
from firstcause.regression.families import sample_rows
from firstcause.regression.fit import Fit, Rows
from firstcause.regression.sandwich import Interval
from firstcause.regression.terms import evaluate, quantiles

_STEP = 1e-5
"""Of a central difference, as a share of the column's range."""
_MOST_AVERAGED = 100_000
_MOST_CELLS = 200_000_000
"""Bounds the work of averaging a nonlinear fit, which is rows times terms for each term."""
_FEWEST_BEYOND = 4
"""The rows that lie beyond any value which is reported, so that it gives away no extreme."""
_ALONG = np.array([0.02, 0.1, 0.2, 0.3, 0.5, 0.7, 0.8, 0.9, 0.98])
_TURN = 0.25
"""A curve goes both ways if its smaller movement is at least this share of the larger."""
_FLAT, _SURELY_FLATTER = 0.25, 0.6
"""The most that a flat part's slope, and its interval, may be as a share of the rest's slope."""


class Contrasts:
    """Those of a `fit` of `design` to `rows` of a table. Columns are given by their index."""

    def __init__(self, design: Design, fit: Fit, rows: Indices) -> None:
        self._design, self._fit = design, fit
        self._additive = fit.family in ("linear", "cox")
        most = min(_MOST_AVERAGED, max(_MOST_CELLS // (len(design.terms) + 1) ** 2, 200))
        self._sample: Rows = slice(None)
        if not self._additive and len(rows) > most:
            self._sample = sample_rows(len(rows), most)
        self._inputs = design.inputs(rows[self._sample])
        self._others: dict[int, Floats] = {}
        self._at: dict[tuple[int, float], Floats] = {}

    def change(self, column: int, start: Floats | float, end: Floats | float) -> Interval | None:
        """The mean change when the column goes from `start` to `end` in every row."""
        if not (own := self._design.involving(column)):
            return None
        if self._additive:
            weights = np.zeros(len(self._design.terms))
            weights[own] = self._mean_terms(column, end) - self._mean_terms(column, start)
            return self._fit.contrast(weights) if weights.any() else None
        after, before = self._terms(column, end), self._terms(column, start)
        return self._fit.change(own, after, before, self._sample)

    def slope(self, column: int) -> Interval | None:
        """The mean derivative in a quantity."""
        values = self._inputs[column]
        step = _STEP * float(np.ptp(values))
        change = self.change(column, values - step, values + step) if step else None
        return change and change.times(1 / (2 * step))

    def usual_range(self, column: int) -> tuple[float, float]:
        """The 10th and 90th percentiles, or nearly the whole range if those are equal."""
        low, high = self._quantiles(column, np.array([0.1, 0.9]))
        if low == high:
            low, high = self._quantiles(column, np.array([0.0, 1.0]))
        return low, high

    def turns(self, column: int) -> bool:
        """Whether the curve both rises and falls."""
        if not self._bends(column):
            return False
        steps = np.diff([self._mean(column, value) for value in self._quantiles(column, _ALONG)])
        smaller, larger = sorted([steps[steps > 0].sum(), -steps[steps < 0].sum()])
        return bool(smaller > _TURN * larger)

    def flat_beyond(self, column: int) -> tuple[float | None, float | None]:
        """The values below and above which the curve is flat, where it is."""
        if not self._bends(column):
            return None, None
        along = np.unique(self._quantiles(column, _ALONG))
        means = np.array([self._mean(column, value) for value in along])
        below = self._flat_from(column, along[::-1], means[::-1])
        return below, self._flat_from(column, along, means)

    def _flat_from(self, column: int, along: Floats, means: Floats) -> float | None:
        """The curve's knee, where it is farthest ahead of its chord, if it is flat from there."""
        run, rise = np.abs(along - along[0]), (means - means[0]) * np.sign(means[-1] - means[0])
        knee = int(np.argmax(rise * run[-1] - rise[-1] * run))
        if not 0 < knee < len(along) - 1:
            return None
        rest = self.change(column, along[knee], along[-1])
        unbent = rise[knee] / run[knee] * (run[-1] - run[knee])
        if rest is None or abs(rest.size) > _FLAT * unbent:
            return None
        return float(along[knee]) if max(-rest.low, rest.high) < _SURELY_FLATTER * unbent else None

    def _quantiles(self, column: int, shares: Floats) -> list[float]:
        """A measured column's are rounded to three digits of their spread."""
        values = self._inputs[column]
        least = min(_FEWEST_BEYOND / max(len(values) - 1, 1), 0.25)
        found = quantiles(values, shares.clip(least, 1 - least))
        if not self._design.columns[column].is_numeric or not (spread := np.ptp(found)):
            return found.tolist()  # type: ignore[no-any-return]
        return [round(value, 2 - floor(log10(spread))) for value in found.tolist()]

    def _bends(self, column: int) -> bool:
        return any(dict(term).get(column) for term in self._design.terms)

    def _mean(self, column: int, value: float) -> float:
        """The mean prediction, less a constant, if the column had `value` in every row."""
        own = self._design.involving(column)
        if self._additive:
            return float(self._mean_terms(column, value) @ self._fit.coefficients[own])
        return float(self._fit.fitted_with(own, self._terms(column, value), self._sample).mean())

    def _mean_terms(self, column: int, value: Floats | float) -> Floats:
        if np.ndim(value):
            return np.asarray(self._terms(column, value).mean(axis=0))
        if (key := (column, float(value))) not in self._at:
            self._at[key] = self._mean_terms_at(*key)
        return self._at[key]

    def _mean_terms_at(self, column: int, value: float) -> Floats:
        """The value's features times the other factors' means."""
        design = self._design
        terms = [design.terms[at] for at in design.involving(column)]
        if column not in self._others:
            rests = [tuple(factor for factor in term if factor[0] != column) for term in terms]
            self._others[column] = np.array(
                [evaluate([r], design.bases, self._inputs).mean() if r else 1.0 for r in rests]
            )
        own = [design.bases[column].feature(dict(t)[column], np.asarray(value)) for t in terms]
        return np.asarray(np.array(own) * self._others[column])

    def _terms(self, column: int, value: Floats | float) -> Floats:
        """(row, term) for the terms that hold the column. One row stands for all if they agree."""
        design, inputs = self._design, list(self._inputs)
        inputs[column] = np.atleast_1d(value)
        terms = [design.terms[index] for index in design.involving(column)]
        return evaluate(terms, design.bases, inputs).T
