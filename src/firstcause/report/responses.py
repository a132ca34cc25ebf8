"""How the target responds to each cause, batch by batch, with the other causes held fixed.

One model is fitted to all batches together, by least squares for a number and as a logistic
regression for a class:

    score = f_1(x_1) + ... + f_k(x_k) + interactions

In the panel of cause j, a row's `offset` is its score without f_j. A point stands for some rows of
one batch, and is the mean that they would have with the offsets of the whole table in place of
their own. The model never sees the batch, so a batch with a mechanism of its own stands apart.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from firstcause.tables.table import Column, Table

Floats = NDArray[np.float64]
Rows = NDArray[np.intp]

_MOST_ROWS = 40_000
_MOST_PANELS = 12
_MOST_LEVELS = 12
_MOST_INTERACTIONS = 120
_ROWS_A_TERM = 20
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
    cause: str
    outcome: str | None
    """The target's class whose share is shown. None for a numeric target."""
    levels: list[str] | None
    """The categories at x = 0, 1, ... None for a numeric cause."""
    pooled: Curve
    by_batch: dict[int, Curve]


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
        share, pull = self._y[rows].mean(), _Z**2 / len(rows)
        margin = np.sqrt(pull * share * (1 - share) + pull**2 / 4)
        low, high = ((share + pull / 2 + sign * margin) / (1 + pull) for sign in (-1, 1))
        shares = np.interp([share, low, high], self._chances[rows].mean(axis=0), self._overall)
        return np.asarray(shares)


def trace_responses(
    table: Table, target: str, causes: list[str], batches: list[int]
) -> list[Response]:
    """A response for each cause and class, or for the class that moves most if there are many."""
    response, *columns = (table.columns[table.index(name)] for name in (target, *causes))
    rows = np.flatnonzero(np.logical_and.reduce([c.observed for c in (response, *columns)]))
    if not columns or len(rows) < 2 * _FEWEST_ROWS:
        return []
    if len(rows) > _MOST_ROWS:
        rows = np.sort(np.random.default_rng(0).choice(rows, _MOST_ROWS, replace=False))
    outcomes = _outcomes(response, rows)
    terms = [_terms(column, rows) for column in columns]
    additive = np.hstack([np.ones((len(rows), 1)), *terms])
    full = np.hstack([additive, *_interactions(columns, rows, terms)])
    fit, summary = (_fit_line, _Means) if response.is_numeric else (_fit_logistic, _Shares)
    ends = np.cumsum([1, *(term.shape[1] for term in terms)])[:-1]
    weights = {name: np.split(fit(additive, y), ends)[1:] for name, y in outcomes.items()}
    scores: dict[str | None, Floats] = {}

    members = [np.flatnonzero(table.batch[rows] == batch) for batch in batches]
    responses = []
    for j, column in enumerate(columns[:_MOST_PANELS]):
        x, levels = _positions(column, rows)
        parts = {name: terms[j] @ weights[name][j] for name in outcomes}
        shown = list(outcomes)
        if len(columns) * len(outcomes) > _MOST_PANELS and len(outcomes) > 1:
            moves = [np.mean(parts[name] * outcomes[name]) for name in shown]
            shown = [shown[int(np.argmax(moves))]]
        for name in shown:
            if name not in scores:
                scores[name] = full @ fit(full, outcomes[name])
            point = summary(outcomes[name], scores[name] - parts[name])
            pooled, *curves = (
                _curve(x, at, levels is None, point) for at in (np.arange(len(rows)), *members)
            )
            by_batch = dict(zip(batches, curves, strict=True))
            responses.append(Response(column.name, name, levels, pooled, by_batch))
    return responses


def _commonest(codes: NDArray[np.int32], most: int) -> Rows:
    counts = np.bincount(codes)
    return np.sort(np.argsort(-counts, kind="stable")[: min(most, np.count_nonzero(counts))])


def _outcomes(target: Column, rows: Rows) -> dict[str | None, Floats]:
    values = target.values[rows]
    if target.categories is None:
        return {None: values}
    classes = _commonest(values, _MOST_LEVELS).tolist()
    classes = classes[1:] if len(classes) == 2 else classes
    return {target.categories[code]: (values == code) * 1.0 for code in classes}


def _terms(column: Column, rows: Rows) -> Floats:
    """Centred indicators of categories, or a line followed by hinges at quantiles."""
    values = column.values[rows]
    if column.is_numeric:
        values = values / (np.abs(values).max() or 1.0)
        values = (values - values.mean()) / (values.std() or 1.0)
        knots = np.quantile(values, np.linspace(0, 1, min(len(rows) // 50, 6) + 2)[1:-1])
        terms = np.column_stack([values, np.maximum(values[:, None] - knots, 0)])
    else:
        terms = (values[:, None] == _commonest(values, 50)) * 1.0
    centred: Floats = terms - terms.mean(axis=0)
    return centred


def _interactions(columns: list[Column], rows: Rows, terms: list[Floats]) -> list[Floats]:
    """Unmodelled, an interaction would part the batches' curves whenever another cause moved.

    They are fitted only where there are rows to spare, lest they absorb a batch's own change.
    """
    room = min(len(rows) // _ROWS_A_TERM, _MOST_INTERACTIONS)
    if len(columns) > 1 and not any(column.is_numeric for column in columns):
        codes = np.column_stack([column.values[rows] for column in columns])
        cell = np.unique(codes, axis=0, return_inverse=True)[1].reshape(-1, 1)
        if cell.max() < room:
            return [(cell == np.arange(cell.max() + 1)) * 1.0]
    plain = [t[:, :1] if c.is_numeric else t[:, 1:] for c, t in zip(columns, terms, strict=True)]
    pairs = list(combinations(plain, 2))
    if sum(a.shape[1] * b.shape[1] for a, b in pairs) > room:
        return []
    return [(a[:, :, None] * b[:, None]).reshape(len(rows), -1) for a, b in pairs]


def _fit_line(design: Floats, y: Floats) -> Floats:
    return np.asarray(np.linalg.lstsq(design, y, rcond=1e-8)[0], np.float64)


def _fit_logistic(design: Floats, y: Floats) -> Floats:
    """Newton's method with a weak ridge, and steps short enough not to overshoot a rare class."""
    weights, ridge = np.zeros(design.shape[1]), 0.2
    for _ in range(15):
        chance = expit(design @ weights)
        curvature = (design.T * (chance * (1 - chance))) @ design + ridge * np.eye(len(weights))
        step = np.linalg.solve(curvature, design.T @ (y - chance) - ridge * weights)
        size = np.sqrt(np.mean((design @ step) ** 2))
        weights += step / max(size / 2, 1)
        if size < 0.01:
            break
    return weights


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
