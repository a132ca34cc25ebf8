"""How the target responds to each cause, batch by batch, with the other causes held fixed.

These are component-plus-residual plots. An additive model is fitted to all batches together:

    y = mean + f_1(x_1) + ... + f_k(x_k) + interactions + residual

The panel of cause j averages  mean + f_j(x_j) + residual  within each batch. The model never sees
the batch, so a batch with a mechanism of its own keeps that in its residuals and stands apart.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from firstcause.tables.table import Column, Table

Floats = NDArray[np.float64]

_MOST_ROWS = 40_000
_MOST_PANELS = 12
_MOST_LEVELS = 12
_MOST_INTERACTIONS = 200
_ROWS_A_TERM = 20
_FEWEST_ROWS = 3
_MOST_BINS = 8


@dataclass(frozen=True, eq=False)
class Curve:
    x: Floats
    y: Floats
    margin: Floats
    """Half the 95% interval of each mean."""


@dataclass(frozen=True, eq=False)
class Response:
    cause: str
    outcome: str | None
    """The target's class whose share is shown. None for a numeric target."""
    levels: list[str] | None
    """The categories at x = 0, 1, ... None for a numeric cause."""
    pooled: Curve
    by_batch: dict[int, Curve]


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
    outcomes, values = _outcomes(response, rows)
    mean, unit = values.mean(axis=0), np.abs(values).max() or 1.0
    terms = [_terms(column, rows) for column in columns]
    centred = (values - mean) / unit
    weights = np.linalg.lstsq(np.hstack(terms), centred, rcond=1e-8)[0]
    ends = np.cumsum([term.shape[1] for term in terms])
    parts = [term @ w for term, w in zip(terms, np.split(weights, ends[:-1]), strict=True)]
    residual = _without_interactions(centred - sum(parts), columns, rows, terms)

    members = {batch: np.flatnonzero(table.batch[rows] == batch) for batch in batches}
    responses = []
    for column, part in list(zip(columns, parts, strict=True))[:_MOST_PANELS]:
        x, levels = _positions(column, rows)
        crowded = len(columns) * len(outcomes) > _MOST_PANELS
        for k in [int(part.var(axis=0).argmax())] if crowded else range(len(outcomes)):
            y = part[:, k] + residual[:, k]
            pooled, *curves = (
                _curve(x[at], y[at], levels is None, mean[k], unit)
                for at in (slice(None), *members.values())
            )
            by_batch = dict(zip(members, curves, strict=True))
            responses.append(Response(column.name, outcomes[k], levels, pooled, by_batch))
    return responses


def _commonest(codes: NDArray[np.int32], most: int) -> NDArray[np.intp]:
    counts = np.bincount(codes)
    return np.sort(np.argsort(-counts, kind="stable")[: min(most, np.count_nonzero(counts))])


def _outcomes(target: Column, rows: NDArray[np.intp]) -> tuple[list[str | None], Floats]:
    values = target.values[rows]
    if target.categories is None:
        return [None], values[:, None]
    classes = _commonest(values, _MOST_LEVELS)
    classes = classes[1:] if len(classes) == 2 else classes
    return [target.categories[code] for code in classes], (values[:, None] == classes) * 1.0


def _terms(column: Column, rows: NDArray[np.intp]) -> Floats:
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


def _without_interactions(
    residual: Floats, columns: list[Column], rows: NDArray[np.intp], terms: list[Floats]
) -> Floats:
    """Left in, an interaction would part the batches' curves whenever another cause moved.

    It is fitted only where there are rows to spare, so that it cannot absorb a batch's own change.
    """
    room = len(rows) // _ROWS_A_TERM
    if not any(column.is_numeric for column in columns):
        codes = np.column_stack([column.values[rows] for column in columns])
        _, cell, sizes = np.unique(codes, axis=0, return_inverse=True, return_counts=True)
        if len(sizes) <= room:
            cell = cell.ravel()
            return np.column_stack([r - (np.bincount(cell, r) / sizes)[cell] for r in residual.T])
    plain = [t[:, :1] if c.is_numeric else t[:, 1:] for c, t in zip(columns, terms, strict=True)]
    pairs = list(combinations(plain, 2))
    if not 0 < sum(a.shape[1] * b.shape[1] for a, b in pairs) <= min(room, _MOST_INTERACTIONS):
        return residual
    products = [(a[:, :, None] * b[:, None]).reshape(len(rows), -1) for a, b in pairs]
    design = np.hstack([np.ones((len(rows), 1)), *terms, *products])
    left: Floats = residual - design @ np.linalg.lstsq(design, residual, rcond=1e-8)[0]
    return left


def _positions(column: Column, rows: NDArray[np.intp]) -> tuple[Floats, list[str] | None]:
    values = column.values[rows]
    if column.categories is None:
        return values, None
    shown = _commonest(values, _MOST_LEVELS)
    place = np.full(len(column.categories), np.nan)
    place[shown] = np.arange(len(shown))
    return place[values], [column.categories[code] for code in shown]


def _curve(x: Floats, y: Floats, numeric: bool, mean: float, unit: float) -> Curve:
    """Means of `mean + unit * y` at each category, or in bins of equal counts."""
    x, y = x[~np.isnan(x)], y[~np.isnan(x)]
    if numeric and len(x):
        bins = int(np.clip(len(x) // 25, 2, _MOST_BINS))
        group = np.searchsorted(np.quantile(x, np.arange(1, bins) / bins), x)
    else:
        group = x.astype(np.intp)
    kept = [group == g for g in np.flatnonzero(np.bincount(group) >= _FEWEST_ROWS)]
    return Curve(
        np.array([x[at].mean() for at in kept]),
        mean + unit * np.array([y[at].mean() for at in kept]),
        unit * np.array([1.96 * y[at].std(ddof=1) / np.sqrt(at.sum()) for at in kept]),
    )
