"""The size of each parent's effect, with the other parents held fixed.

A numeric target is fitted by least squares. A categorical one is fitted by a logistic regression
for each class, and an effect is the average change in its probability.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.polynomial.legendre import legvander
from scipy.special import stdtrit

from firstcause.answers.contrasts import linear_effects, logistic_effects
from firstcause.evidence.arrays import Floats, Indices, Mask
from firstcause.evidence.dataset.dummies import merge_dummies
from firstcause.tables.table import Column, Table
from firstcause.text import in_words

Direction = Literal["increases", "decreases", "both", "unclear"]

_TURN = 0.25
"""A curve goes both ways if its smaller movement is at least this share of the larger."""
_MOST_INTERCEPTS = 40
_CURVE_BINS = 40
_CURVE_DEGREE = 4


@dataclass(frozen=True)
class Effect:
    """How the target responds to one parent, or to one of its categories."""

    parent: str
    level: str | None
    """The parent's category, against `baseline`. None for a number: the effect is per unit."""
    baseline: str | None
    outcome: str | None
    """The target's class whose probability changes. None for a numeric target."""
    direction: Direction
    """`both` marks a curve that rises and falls, whose average slope says little."""
    size: float
    low: float
    high: float
    """With `low`, the 95% interval."""


@dataclass(frozen=True)
class Estimates:
    effects: list[Effect]
    notes: list[str]
    warnings: list[str]


def estimate_effects(
    table: Table,
    target: str,
    parents: Sequence[str],
    adjusted_for: Sequence[str],
    variables: Sequence[tuple[str, ...]],
    changed_in: Sequence[str],
) -> Estimates:
    """Each dummy is set against the first of its variable, and stands as its own level.

    `variables` are the columns that spell out each variable, and `changed_in` the batches in which
    the target's own mechanism differs.
    """
    causes, merged = [], set()
    for names in variables:
        columns = [table.columns[table.index(name)] for name in names if name in parents]
        if len(columns) == len(names) > 1:
            columns = [merge_dummies(columns)]
            merged.add(columns[0].name)
        causes += columns
    differs = np.isin(table.batch_names, changed_in)
    batch = table.batch.astype(np.intp)
    effects = [
        replace(effect, parent=str(effect.level)) if effect.parent in merged else effect
        for effect in _estimate(table.columns[table.index(target)], causes, batch, differs)
    ]
    notes = []
    if parents and 0 < len(changed_in) < len(table.batch_names):
        notes.append(f"Effects leave out {in_words(changed_in)}, where {target} behaves otherwise.")
    return Estimates(effects, notes, [])


def _estimate(
    response: Column, causes: Sequence[Column], batch: Indices, differs: Mask
) -> list[Effect]:
    """The batches in which the target's mechanism `differs` are left out.

    If it differs in all, each has its own intercept, so that only contrasts within batches count.
    """
    parents, shifts = [cause.name for cause in causes], bool(differs.all())
    rows = np.logical_and.reduce([column.observed for column in (response, *causes)])
    rows &= shifts | ~differs[batch]
    if not causes or not rows.any():
        return []
    groups = _cells_of([batch[rows]])
    if not shifts or len(groups) < 3 * (groups.max() + 1):
        groups = np.zeros_like(groups)
    terms = [term for cause in causes for term in _terms(cause, rows)]
    degrees = len(groups) - len(terms) - groups.max() - 1
    if not terms or degrees < 1:
        return []
    raw = np.stack([values for *_, values in terms])
    within = _centred(raw, groups)
    spread = np.abs(within).max(axis=1)
    varies = spread > 1e-12 * np.abs(raw).max(axis=1)
    numeric = np.array([level is None for _, level, *_ in terms])
    spread = np.where(varies & numeric, spread, 1.0)
    within /= spread[:, None]
    margin = stdtrit(degrees, 0.975) * np.sqrt(len(groups) / degrees)
    responses = _responses(response, rows)
    if not response.is_numeric:
        raw = np.where(numeric[:, None], raw - raw.mean(axis=1, keepdims=True), raw)
        cell, design = _collapsed(raw / spread[:, None], groups, causes, rows)
        owners = np.array([parents.index(name) for name, *_ in terms])
        kinds = [cause.is_numeric for cause in causes]
        events = np.array([np.bincount(cell, observed) for _, observed in responses], float)
        changes = logistic_effects(design, events, np.bincount(cell).astype(float), owners, kinds)
    effects = []
    for place, (outcome, observed) in enumerate(responses):
        unit = np.abs(observed).max() or 1.0
        if response.is_numeric or numeric.any():
            centred = _centred(observed[None] / unit, groups)[0]
            slopes, errors, residual = linear_effects(within, centred)
            sizes = slopes
        if not response.is_numeric:
            sizes, errors = changes[0][place], changes[1][place]
        for index in np.flatnonzero(varies):
            parent, level, baseline, cause = terms[index]
            size = sizes[index] * unit / spread[index]
            width = margin * errors[index] * unit / spread[index]
            direction: Direction = "increases" if size > 0 else "decreases"
            if abs(size) <= width:
                direction = "unclear"
            if level is None:
                line = slopes[index] * (cause - cause.mean()) / spread[index]
                direction = "both" if _turns(cause, residual + line) else direction
            bounds = [size, size - width, size + width]
            if level is not None and outcome is not None:
                bounds = [min(max(bound, -1), 1) for bound in bounds]
            effects.append(
                Effect(parent, level, baseline, outcome, direction, *map(_rounded, bounds))
            )
    return sorted(effects, key=lambda effect: parents.index(effect.parent))


def _collapsed(
    features: Floats, groups: Indices, causes: Sequence[Column], rows: Mask
) -> tuple[Indices, Floats]:
    """Each row's cell, and the cells' features followed by their batches' intercepts.

    Rows that agree in everything share a cell. Many batches are stood for by their mean features.
    """
    cell = first = np.arange(len(groups))
    if not any(cause.is_numeric for cause in causes):
        cell = _cells_of([groups, *(cause.values[rows] for cause in causes)])
        first = np.zeros(cell.max() + 1, np.intp)
        first[cell] = np.arange(len(cell))
    if groups.max() < _MOST_INTERCEPTS:
        intercepts = groups[first] == np.arange(groups.max() + 1)[:, None]
    else:
        means = (features - _centred(features, groups))[:, first]
        intercepts = np.concatenate([np.ones((1, len(first))), means])
    return cell, np.concatenate([features[:, first], intercepts])


def _cells_of(codes: list[Indices]) -> Indices:
    """Number the combinations of `codes` that occur, from 0 up."""
    cell = np.zeros(len(codes[0]), np.intp)
    for values in codes:
        cell = cell * (int(values.max()) + 1) + values
        cell = (np.cumsum(np.bincount(cell) > 0) - 1)[cell]
    return cell


def _terms(cause: Column, rows: Mask) -> list[tuple[str, str | None, str | None, Floats]]:
    values = cause.values[rows]
    if cause.categories is None:
        return [(cause.name, None, None, values)]
    baseline, *others = np.flatnonzero(np.bincount(values)).tolist()
    return [
        (cause.name, cause.categories[code], cause.categories[baseline], (values == code) * 1.0)
        for code in others
    ]


def _responses(target: Column, rows: Mask) -> list[tuple[str | None, Floats]]:
    values = target.values[rows]
    if target.categories is None:
        return [(None, values)]
    classes = np.flatnonzero(np.bincount(values)).tolist()
    shown = classes[1:] if len(classes) == 2 else classes
    return [(target.categories[code], (values == code) * 1.0) for code in shown]


def _centred(values: Floats, groups: Indices) -> Floats:
    if not groups.any():
        return np.asarray(values - values.mean(axis=1, keepdims=True))
    sizes = np.bincount(groups)
    return np.stack([row - (np.bincount(groups, row) / sizes)[groups] for row in values])


def _turns(cause: Floats, response: Floats) -> bool:
    """Whether a curve in the rank of `cause` clearly moves `response`, and both rises and falls."""
    points = np.unique(np.sort(cause)[np.arange(1, _CURVE_BINS) * len(cause) // _CURVE_BINS])
    bins = _cells_of([np.searchsorted(points, cause)])
    sizes = np.bincount(bins)
    means, roots = np.bincount(bins, response) / sizes, np.sqrt(sizes)
    rank = (2 * np.cumsum(sizes) - sizes) / len(cause) - 1
    basis = legvander(rank, _CURVE_DEGREE)
    steps = np.diff(basis @ np.linalg.lstsq(basis * roots[:, None], means * roots)[0])
    smaller, larger = sorted([steps[steps > 0].sum(), -steps[steps < 0].sum()])
    # The fitted curve wanders by a few of its standard errors.
    chance = 10 * response.std() * np.sqrt(_CURVE_DEGREE / len(cause))
    return bool(smaller > max(_TURN * larger, chance))


def _rounded(value: float) -> float:
    return float(f"{value:.6g}")
