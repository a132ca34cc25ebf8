"""Noticing a target that was computed from other columns, not measured.

The search runs on a sample of rows, and what it finds is checked on all of them.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from firstcause.core.column import Column
from firstcause.core.schema import ColumnSchema
from firstcause.core.text import in_words
from firstcause.reading.checks.redundancy import is_determined, standard

_SAMPLE = 400
_FEWEST_ROWS = 20
_MOST_TERMS = 20
_MOST_FACTORS = 6
"""So many categorical columns still fit one 64-bit key."""
_TOLERANCE = 1e-3
"""The largest residual, as a share of the target's interquartile range."""
_NATS = 25.0


def exact_warning(target: str, inputs: Sequence[str]) -> str:
    return (
        f"{target} is an exact function of {in_words(sorted(inputs))}. The data cannot show which "
        "was derived from which. If that is a definition, leave the derived column out with "
        "--ignore or choose another target."
    )


class FunctionSearch:
    """Looks for sums, products, monotone maps, thresholds and look-up tables among `columns`."""

    def __init__(self, columns: Sequence[Column], schemas: Sequence[ColumnSchema]) -> None:
        self._columns = sorted(columns, key=lambda column: column.name)
        self._levels = {s.name: np.array([*s.levels, np.nan]) for s in schemas if s.levels}
        self._numeric = [c for c in self._columns if c.is_numeric or c.name in self._levels]
        self._rows = slice(None, None, max(1, len(columns[0].values) // _SAMPLE))

    def _numbers(self, column: Column, rows: slice) -> NDArray[np.float64]:
        """Categories that stand for numbers count as those, for a score may be their sum."""
        values = column.values[rows]
        return values if column.is_numeric else self._levels[column.name][values]

    @cached_property
    def _sample(self) -> NDArray[np.float64]:
        return np.array([self._numbers(column, self._rows) for column in self._numeric])

    def inputs(self, target: Column) -> list[str]:
        """The columns of which `target` is an exact function, if any are found."""
        if target.observed[self._rows].sum() < _FEWEST_ROWS:
            return []
        found = self._monotone(target)
        if not target.is_numeric:
            found = found or self._looked_up(target)
        if target.is_numeric or target.name in self._levels:
            found = found or self._linear(target, logs=False) or self._linear(target, logs=True)
        return [column.name for column in found]

    def _monotone(self, target: Column) -> list[Column]:
        measured = [i for i, column in enumerate(self._numeric) if column.is_numeric]
        if not measured:
            return []
        observed = target.observed[self._rows]
        y = target.values[self._rows][observed].astype(np.float64)
        sample = self._sample[measured][:, observed]
        # A first look at all columns at once: along the right one, the target seldom turns.
        steps = np.diff(y[np.argsort(sample, axis=1)], axis=1)
        steps[np.arange(1, len(y)) >= np.sum(~np.isnan(sample), axis=1, keepdims=True)] = 0
        if target.categories is None:
            likely = np.minimum(np.sum(steps > 0, axis=1), np.sum(steps < 0, axis=1)) == 0
        else:
            likely = np.count_nonzero(steps, axis=1) < len(target.categories)
        candidates = (self._numeric[measured[i]] for i in np.flatnonzero(likely))
        return next(([c] for c in candidates if c is not target and _is_monotone(c, target)), [])

    def _linear(self, target: Column, *, logs: bool) -> list[Column]:
        y, sample = self._numbers(target, self._rows), self._sample
        usable = np.array([column is not target for column in self._numeric])
        if logs:
            if np.any(y <= 0):
                return []
            usable &= ~np.any(sample <= 0, axis=1)
        # Take the fullest columns, for as long as enough rows are complete.
        order = np.flatnonzero(usable)
        gaps = np.isnan(sample[order]) | np.isnan(y)
        by_gaps = np.argsort(gaps.sum(axis=1), kind="stable")
        complete = ~np.logical_or.accumulate(gaps[by_gaps], axis=0)
        count = np.count_nonzero(complete.sum(axis=1) >= max(_FEWEST_ROWS, len(y) // 8))
        if not count:
            return []
        order, rows = order[by_gaps[:count]], complete[count - 1]
        x, y = sample[order][:, rows], y[rows]
        chosen = _exact_terms(np.log(x), np.log(y)) if logs else _exact_terms(x, y)
        columns = [self._numeric[order[i]] for i in chosen]
        if not columns:
            return []
        every = np.array([self._numbers(column, slice(None)) for column in (target, *columns)])
        every = every[:, ~np.isnan(every).any(axis=0)]
        if logs and np.any(every <= 0):
            return []
        every = np.log(every) if logs else every
        return columns if _fits(standard(every[1:]), standard(every[0])) else []

    def _looked_up(self, target: Column) -> list[Column]:
        factors = [c for c in self._columns if not c.is_numeric and c is not target]
        if len(factors) > (_MOST_FACTORS if len(target.values) >= 2 * _SAMPLE else 0):
            sample = np.array([factor.values[self._rows] for factor in factors], np.int64)
            strengths = _associations(sample, target.values[self._rows])
            factors = [factors[i] for i in np.argsort(-np.round(strengths, 6), kind="stable")]
            del factors[_MOST_FACTORS:]
        # Too many factors leave each row in a group of its own, which proves nothing.
        counts = (len(factors), 3) if len(factors) > 3 else (len(factors),)
        count = next((k for k in counts if _decides(factors[:k], target)), 0)
        factors = factors[:count]
        for factor in reversed(factors):
            fewer = [other for other in factors if other is not factor]
            if _decides(fewer, target):
                factors = fewer
        return factors


def _associations(factors: NDArray[np.int64], target: NDArray[np.int32]) -> NDArray[np.float64]:
    """Pearson's chi-squared of each factor, less what chance gives. Missing is a category."""
    outcomes = pd.factorize(target)[0]
    groups = factors + 1 + (factors.max() + 2) * np.arange(len(factors))[:, None]
    cells = pd.factorize((groups * len(outcomes) + outcomes).ravel())[0].reshape(groups.shape)
    in_cell, in_group, in_outcome = (np.bincount(k.ravel())[k] for k in (cells, groups, outcomes))
    chi_squared = len(outcomes) * (np.sum(in_cell / (in_group * in_outcome), axis=1) - 1)
    return np.asarray(chi_squared - (np.sum(1 / in_group, axis=1) - 1) * outcomes.max())


def _decides(factors: Sequence[Column], target: Column) -> bool:
    if not factors:
        return False
    strides = np.cumprod([1, *(len(factor.categories or ()) for factor in factors[:-1])])
    codes = np.array([column.values for column in (target, *factors)], dtype=np.int64)
    codes = codes[:, np.all(codes >= 0, axis=0)]
    return is_determined(codes[0], pd.factorize(strides @ codes[1:])[0], codes.shape[1], _NATS)


def _is_monotone(column: Column, target: Column) -> bool:
    both = column.observed & target.observed
    order = np.argsort(column.values[both])
    x, y = column.values[both][order], target.values[both][order]
    steps, counts = np.diff(y), np.unique(y, return_counts=True)[1]
    if len(x) < _FEWEST_ROWS or steps[np.diff(x) == 0].any():
        return False
    if -counts @ np.log(counts / len(y)) < _NATS:
        return False
    if target.is_numeric:
        return bool(np.all(steps >= 0) or np.all(steps <= 0))
    return bool(np.count_nonzero(steps) == len(counts) - 1)


def _fits(x: NDArray[np.float64], y: NDArray[np.float64]) -> bool:
    residual = y - np.linalg.lstsq(x.T, y)[0] @ x
    low, high = np.quantile(y, [0.25, 0.75])
    return bool(np.abs(residual).max() < _TOLERANCE * (high - low))


def _exact_terms(x: NDArray[np.float64], y: NDArray[np.float64]) -> list[int]:
    """Rows of `x` that combine to `y`, by forward selection and then pruning."""
    x, y = standard(x), standard(y)
    if len(x) <= _MOST_TERMS:  # Most targets are far from the span of all the columns together.
        weights = np.linalg.lstsq(x @ x.T, x @ y)[0]
        if np.sum((y - weights @ x) ** 2) > 0.01:
            return []
    rest, residual = x.copy(), y.copy()
    chosen: list[int] = []
    for _ in range(min(len(x), _MOST_TERMS, len(y) // 3)):
        lengths = np.einsum("ij,ij->i", rest, rest)
        gains = (rest @ residual) ** 2 / np.where(lengths > 1e-12, lengths, np.inf)
        best = int(gains.argmax())
        if gains[best] <= 0:
            break
        chosen.append(best)
        direction = rest[best] / np.sqrt(lengths[best])
        residual -= (residual @ direction) * direction
        rest -= np.outer(rest @ direction, direction)
        if residual @ residual < 4 * _TOLERANCE**2 and _fits(x[chosen], y):
            for term in reversed(chosen):
                fewer = [other for other in chosen if other != term]
                if fewer and _fits(x[fewer], y):
                    chosen = fewer
            return chosen
    return []
