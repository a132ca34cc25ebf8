"""The size of each parent's effect, with the other parents held fixed.

Effects come from least squares on all rows, with heteroscedasticity-robust (HC1) intervals. For a
categorical target the response is each class's indicator, so an effect is a change in probability.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import stdtrit

from firstcause.discovery.sample import Floats, Mask
from firstcause.discovery.scores.features import curves, standardise
from firstcause.tables.table import Column, Table

Direction = Literal["increases", "decreases", "both", "unclear"]

_TURN = 0.25
"""A curve goes both ways if its smaller movement is at least this share of the larger."""
_MOST_ROWS_FOR_A_CURVE = 50_000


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


def estimate_effects(table: Table, target: str, parents: list[str], shifts: bool) -> list[Effect]:
    """With `shifts`, each batch has its own intercept, so only contrasts within batches count."""
    response, *causes = (table.columns[table.index(name)] for name in (target, *parents))
    rows = np.logical_and.reduce([column.observed for column in (response, *causes)])
    if not causes or not rows.any():
        return []
    groups = np.unique(table.batch[rows], return_inverse=True)[1]
    if not shifts or len(groups) < 3 * (groups.max() + 1):
        groups = np.zeros_like(groups)
    terms = [term for cause in causes for term in _terms(cause, rows)]
    freedom = len(groups) - len(terms) - groups.max() - 1
    if not terms or freedom < 1:
        return []
    design = _centred(np.stack([values for *_, values in terms]), groups)
    spread = np.abs(design).max(axis=1)
    spread[spread == 0] = 1.0
    design /= spread[:, None]
    projection = np.linalg.pinv(design @ design.T, hermitian=True) @ design
    margin = stdtrit(freedom, 0.975) * np.sqrt(len(groups) / freedom)
    effects = []
    for outcome, raw in _responses(response, rows):
        unit = np.abs(raw).max() or 1.0
        values = _centred(raw[None] / unit, groups)[0]
        slopes = projection @ values
        residual = values - slopes @ design
        widths = margin * np.sqrt((projection * projection) @ (residual * residual))
        for index, (parent, level, baseline, cause) in enumerate(terms):
            if not design[index].any():
                continue
            size, width = (float(x[index] * unit / spread[index]) for x in (slopes, widths))
            direction: Direction = "increases" if size > 0 else "decreases"
            if abs(size) <= width:
                direction = "unclear"
            if level is None and _turns(cause, residual + slopes[index] * design[index]):
                direction = "both"
            bounds = (_rounded(value) for value in (size, size - width, size + width))
            effects.append(Effect(parent, level, baseline, outcome, direction, *bounds))
    return sorted(effects, key=lambda effect: parents.index(effect.parent))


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


def _centred(values: Floats, groups: np.ndarray) -> Floats:
    sizes = np.bincount(groups)
    return np.stack([row - (np.bincount(groups, row) / sizes)[groups] for row in values])


def _turns(cause: Floats, response: Floats) -> bool:
    """Whether a spline of `cause` fits `response` clearly better than a line, and turns."""
    if len(cause) > _MOST_ROWS_FOR_A_CURVE:
        kept = np.argsort(cause, kind="stable")[:: -(-len(cause) // _MOST_ROWS_FOR_A_CURVE)]
        cause, response = cause[kept], response[kept]
    cause = standardise(cause)
    basis = np.concatenate([cause[None], *curves(cause, tiers=1)])
    weights = basis @ response / len(cause)
    if len(cause) * (weights[1:] ** 2).sum() < 15 * response.var():
        return False
    edge = len(cause) // 40
    steps = np.diff((weights @ basis)[np.argsort(cause)][edge : len(cause) - edge])
    rise, fall = steps[steps > 0].sum(), -steps[steps < 0].sum()
    return bool(min(rise, fall) > _TURN * max(rise, fall))


def _rounded(value: float) -> float:
    return float(f"{value:.6g}")
