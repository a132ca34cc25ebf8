"""How the target responds to each cause, batch by batch, with the other causes held fixed.

The charts use the mechanism that the effects come from. In the panel of cause j, a row's `offset`
is its score without the terms of j alone. A point stands for some rows of one batch, and is the
mean that they would have with the offsets of the whole table in place of their own. The score is
that of an average batch, so a batch with a mechanism of its own stands apart.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from firstcause.core.arrays import Floats
from firstcause.core.column import Column
from firstcause.core.dummies import find_dummies
from firstcause.core.lagged import Delays, delayed
from firstcause.core.table import Table
from firstcause.regression.mechanism import complete_rows, fit_mechanism, gather_causes, sample_rows

Rows = NDArray[np.intp]

_MOST_PANELS = 12
_MOST_LEVELS = 12
_FEWEST_ROWS = 3
_MOST_BINS = 8
_Z = 1.96
_LOG_ODDS = np.linspace(-16, 16, 65)


@dataclass(frozen=True, eq=False)
class Curve:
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
    pooled: Curve
    by_batch: dict[int, Curve]
    lag: int = 0


class _Means:
    """Component plus residual: y less the offset, averaged."""

    def __init__(self, y: Floats, offset: Floats) -> None:
        adjusted = y - offset + offset.mean()
        self._unit = np.abs(adjusted).max() or 1.0
        self._adjusted = adjusted / self._unit

    def __call__(self, rows: Rows) -> Floats:
        values = self._adjusted[rows]
        margin = _Z * values.std(ddof=1) / np.sqrt(len(rows))
        return np.asarray(self._unit * (values.mean() + margin * np.array([0, -1, 1])))


class _Shares:
    """Find the log odds that give the rows their observed share, and give those to every row.

    Wilson's interval goes through the same rising map, so nothing leaves the range 0 to 1.
    """

    def __init__(self, y: Floats, offset: Floats) -> None:
        self._y, self._chances = y, expit((offset - offset.mean())[:, None] + _LOG_ODDS)
        self._overall = self._chances.mean(axis=0)

    def __call__(self, rows: Rows) -> Floats:
        share, pull = self._y[rows].mean().clip(0, 1), _Z**2 / len(rows)
        margin = np.sqrt(pull * share * (1 - share) + pull**2 / 4)
        low, high = ((share + pull / 2 + sign * margin) / (1 + pull) for sign in (-1, 1))
        shares = np.interp([share, low, high], self._chances[rows].mean(axis=0), self._overall)
        return np.asarray(shares)


def trace_responses(
    table: Table,
    target: str,
    causes: Sequence[str],
    batches: list[int],
    adjusted_for: Sequence[str] = (),
    changed_in: Sequence[str] = (),
    delays: Delays | None = None,
) -> list[Response]:
    """A response for each cause and class, or for the class that moves most if there are many."""
    names = [*causes, *adjusted_for]
    delays = {name: lags for name, lags in (delays or {}).items() if name in (target, *names)}
    table, copies = delayed(table, delays)
    names += chain(*copies.values())
    dummies = find_dummies([table.columns[table.index(name)] for name in sorted(names)])
    variables = gather_causes(table, names, [[column.name for column in each] for each in dummies])
    mechanism = fit_mechanism(table, target, [column for column, _ in variables], changed_in)
    if mechanism is None or not (outcomes := list(mechanism.equations)):
        return []
    rows = complete_rows([mechanism.target, *mechanism.causes])
    rows = np.delete(rows, np.searchsorted(rows, mechanism.outliers))
    rows = rows[sample_rows(len(rows))]
    inputs = mechanism.inputs(rows)
    observed = {outcome: mechanism.observed(rows, outcome) for outcome in outcomes}
    if table.series and table.series.background:
        for outcome, values in observed.items():
            fitted = mechanism.predict(inputs, outcome)
            left = table.series.background.remove(values - fitted, rows, table.batch[rows])
            observed[outcome] = fitted + left
    members = [np.flatnonzero(table.batch[rows] == batch) for batch in batches]
    drawn = [j for j, column in enumerate(mechanism.causes) if column.name in causes]
    responses = []
    for j in drawn[:_MOST_PANELS]:
        column, merged = variables[j]
        x, levels = _positions(column, rows)
        own = list(column.categories or ()) if merged else [column.name]
        parts = {outcome: mechanism.score(inputs, outcome, alone=j) for outcome in outcomes}
        shown = outcomes
        if len(drawn) * len(outcomes) > _MOST_PANELS:
            moves = [np.cov(parts[outcome], observed[outcome])[0, 1] for outcome in outcomes]
            shown = [outcomes[int(np.argmax(moves))]]
        for outcome in shown:
            summary = _Means if outcome is None else _Shares
            point = summary(observed[outcome], mechanism.score(inputs, outcome) - parts[outcome])
            pooled, *curves = (
                _curve(x, at, levels is None, point) for at in (np.arange(len(rows)), *members)
            )
            by_batch = dict(zip(batches, curves, strict=True))
            lag = delays.get(column.name, [0])[0]
            responses.append(Response(own, outcome, levels, pooled, by_batch, lag))
    return responses


def _commonest(codes: NDArray[np.int32], most: int) -> Rows:
    counts = np.bincount(codes)
    return np.sort(np.argsort(-counts, kind="stable")[: min(most, np.count_nonzero(counts))])


def _positions(column: Column, rows: Rows) -> tuple[Floats, list[str] | None]:
    values = column.values[rows]
    if column.categories is None:
        return values, None
    shown = _commonest(values, _MOST_LEVELS)
    place = np.full(len(column.categories), np.nan)
    place[shown] = np.arange(len(shown))
    return place[values], [column.categories[code] for code in shown]


def _curve(x: Floats, rows: Rows, numeric: bool, point: _Means | _Shares) -> Curve:
    """A point for each category, or for each bin of equal counts."""
    rows = rows[~np.isnan(x[rows])]
    if numeric and len(rows):
        bins = int(np.clip(len(rows) // 25, 2, _MOST_BINS))
        group = np.searchsorted(np.quantile(x[rows], np.arange(1, bins) / bins), x[rows])
    else:
        group = x[rows].astype(np.intp)
    kept = [rows[group == g] for g in np.flatnonzero(np.bincount(group) >= _FEWEST_ROWS)]
    return Curve(*np.array([[x[at].mean(), *point(at)] for at in kept]).reshape(-1, 4).T)
