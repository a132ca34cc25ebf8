"""How the target responds to each cause, batch by batch, with the other causes held fixed.

The charts use the mechanism that the effects come from. In the panel of cause j, a row's `offset`
is its score without the terms of j alone. A point stands for some rows of one batch, and is the
mean that they would have with the offsets of the whole table in place of their own. The score is
that of an average batch, so a batch with a mechanism of its own stands apart.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, stdtrit

from firstcause.core.arrays import Floats
from firstcause.core.column import Column
from firstcause.core.lagged import Delays
from firstcause.core.table import Table
from firstcause.discovery.mechanism import FEWEST_SHOWN, Held, Mechanism, plan_mechanisms
from firstcause.regression.design import complete_rows
from firstcause.regression.families import sample_rows

Rows = NDArray[np.intp]

_MOST_PANELS = 12
_MOST_LEVELS = 12
_MOST_BINS = 8
_Z = 1.96
_LOG_ODDS = np.linspace(-16, 16, 65)


@dataclass(frozen=True, eq=False)
class Points:
    x: Floats
    y: Floats
    low: Floats
    high: Floats
    """With `low`, the 95% interval."""


@dataclass(frozen=True, eq=False)
class Response:
    columns: list[str]
    """The cause, or the dummies that spell it out."""
    outcome: str | None
    """The target's class whose share is shown. None for a numeric or ordered target."""
    levels: list[str] | None
    """The categories at x = 0, 1, ... None for a numeric cause."""
    pooled: Points
    by_batch: dict[int, Points]
    lag: int = 0


class _Means:
    """Component plus residual: y less the offset, averaged over independent `units`."""

    def __init__(self, y: Floats, offset: Floats, units: Rows) -> None:
        adjusted, self._units = y - offset + offset.mean(), units
        self._unit = np.abs(adjusted).max() or 1.0
        self._adjusted = adjusted / self._unit

    def __call__(self, rows: Rows) -> Floats:
        unit = np.unique(self._units[rows], return_inverse=True)[1]
        values = np.bincount(unit, self._adjusted[rows]) / np.bincount(unit)
        df = max(len(values) - 1, 1)
        margin = stdtrit(df, 0.975) * values.std() / np.sqrt(df)
        return np.asarray(self._unit * (values.mean() + margin * np.array([0, -1, 1])))


class _Shares:
    """Find the log odds that give the rows their observed share, and give those to every row.

    Wilson's interval goes through the same rising map, so nothing leaves the range 0 to 1.
    """

    def __init__(self, y: Floats, offset: Floats, units: Rows) -> None:
        self._y, self._units = y, units
        self._chances = expit((offset - offset.mean())[:, None] + _LOG_ODDS)
        self._overall = self._chances.mean(axis=0)

    def __call__(self, rows: Rows) -> Floats:
        share, pull = self._y[rows].mean().clip(0, 1), _Z**2 / len(np.unique(self._units[rows]))
        margin = np.sqrt(pull * share * (1 - share) + pull**2 / 4)
        low, high = ((share + pull / 2 + sign * margin) / (1 + pull) for sign in (-1, 1))
        shares = np.interp([share, low, high], self._chances[rows].mean(axis=0), self._overall)
        return np.asarray(shares)


def trace_responses(
    table: Table,
    target: str,
    causes: Sequence[str],
    batches: list[int],
    adjusted_for: Held | Sequence[str] = (),
    changed_in: Sequence[str] = (),
    delays: Delays | None = None,
) -> list[Response]:
    """A response for each cause and class, or for the class that moves most if there are many.

    `adjusted_for` gives what each cause holds fixed, or what all hold fixed besides each other.
    The batches `changed_in` are drawn but not fitted. A censored duration has no means to draw.
    """
    if table.event is not None:
        return []
    own = adjusted_for if isinstance(adjusted_for, Mapping) else {}
    held = {name: own.get(name, (*causes, *adjusted_for, target)) for name in causes}
    responses: list[Response] = []
    for mechanism, drawn in plan_mechanisms(table, target, held, changed_in, delays):
        crowded = len(causes) * len(mechanism.outcomes) > _MOST_PANELS
        responses += _trace(mechanism, drawn[:_MOST_PANELS], batches, crowded)
    responses.sort(key=lambda response: causes.index(response.columns[0]))
    lags = {name: each[0] for name, each in (delays or {}).items()}
    return [replace(each, lag=lags.get(each.columns[0], 0)) for each in responses[:_MOST_PANELS]]


def _trace(
    mechanism: Mechanism, drawn: Sequence[int], batches: list[int], crowded: bool
) -> Iterator[Response]:
    table, outcomes = mechanism.table, mechanism.outcomes
    rows = np.setdiff1d(complete_rows([mechanism.target, *mechanism.causes]), mechanism.outliers)
    rows = rows[sample_rows(len(rows))]
    observed, scores, parts = {}, {}, {}
    for outcome in outcomes:
        equation = mechanism.fit(outcome)
        design, fit = equation.design, equation.fit
        matrix = design.matrix(design.inputs(rows))
        fitted, observed[outcome] = fit.predict(matrix), mechanism.observed(rows, outcome)
        if mechanism.background:
            left = mechanism.background.remove(observed[outcome] - fitted, rows, table.batch[rows])
            observed[outcome] = fitted + left
        scores[outcome] = matrix @ fit.coefficients
        for j in drawn:
            alone = [at for at in design.involving(j) if len(design.terms[at]) == 1]
            parts[outcome, j] = matrix[:, alone] @ fit.coefficients[alone]
    members = [np.flatnonzero(table.batch[rows] == batch) for batch in batches]
    units = table.subjects.values[rows] if table.subjects and mechanism.between_subjects else rows
    for j in drawn if outcomes else ():
        column, shown = mechanism.causes[j], outcomes
        x, levels = _positions(mechanism, column, rows)
        if levels == []:
            continue
        names = list(column.categories or ()) if j in mechanism.dummies else [column.name]
        if crowded:
            shown = [max(outcomes, key=lambda each: np.cov(parts[each, j], observed[each])[0, 1])]
        for outcome in shown:
            summary = _Means if outcome is None else _Shares
            point = summary(observed[outcome], scores[outcome] - parts[outcome, j], units)
            pooled, *curves = (
                _curve(x, at, levels is None, point) for at in (np.arange(len(rows)), *members)
            )
            yield Response(names, outcome, levels, pooled, dict(zip(batches, curves, strict=True)))


def _positions(mechanism: Mechanism, column: Column, rows: Rows) -> tuple[Floats, list[str] | None]:
    """A number's value, or a category's index among the commonest that may be named."""
    values = column.values[rows]
    if column.categories is None:
        return values, None
    counts = np.bincount(values, minlength=len(column.categories))
    allowed = mechanism.shown_codes(column)
    shown = sorted(sorted(allowed, key=lambda code: -counts[code])[:_MOST_LEVELS])
    index = np.full(len(column.categories), np.nan)
    index[shown] = np.arange(len(shown))
    return index[values], [column.categories[code] for code in shown]


def _curve(x: Floats, rows: Rows, numeric: bool, point: _Means | _Shares) -> Points:
    """A point for each category, or for each bin of equal counts."""
    rows = rows[~np.isnan(x[rows])]
    if numeric and len(rows):
        bins = int(np.clip(len(rows) // 25, 2, _MOST_BINS))
        group = np.searchsorted(np.quantile(x[rows], np.arange(1, bins) / bins), x[rows])
    else:
        group = x[rows].astype(np.intp)
    kept = [rows[group == g] for g in np.flatnonzero(np.bincount(group) >= FEWEST_SHOWN)]
    return Points(*np.array([[x[at].mean(), *point(at)] for at in kept]).reshape(-1, 4).T)
