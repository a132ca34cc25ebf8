"""Which rows can be compared, and how alike they are before and after adjustment."""

from typing import Any

import numpy as np

from firstcause.core.arrays import Floats, Indices, Mask
from firstcause.core.text import FEWEST_SHOWN
from firstcause.effects.controls import Controls, correlations
from firstcause.effects.record import Imbalance
from firstcause.effects.study import Study

_MOST_UNSUPPORTED = 0.03
_LEAST_FREE = 0.05
"""Overlap is poor if the controls leave less than this share of the treatment's variance."""
_BINS = 10


def least_chances(arms: Indices) -> Floats:
    """For each arm, the propensity below which one row would stand for too many.

    That is sqrt(rows in the arm) times its fair share (Ionides, 2008), but from 10 to 50 times.
    """
    counts = np.bincount(arms)
    return np.asarray(counts / len(arms) / np.sqrt(counts).clip(10, 50))


def supported(chances: Floats, arms: Indices, arm: int, on_treated: bool) -> Mask:
    """The rows on which `arm` can be compared with the baseline.

    All, unless many lack a counterpart. Then they are those that give the most precise mean effect
    (Crump, Hotz, Imbens and Mitnik, 2009).
    """
    sides, wanted = ([0], arms == arm) if on_treated else ([0, arm], np.ones(len(arms), bool))
    possible = np.all(chances[:, sides] >= least_chances(arms)[sides], axis=1)
    if np.mean(possible[wanted]) >= 1 - _MOST_UNSUPPORTED:
        return np.ones(len(arms), bool)
    variances = np.sum(1 / np.maximum(chances[:, sides], 1e-12), axis=1)
    ranked = np.sort(variances[possible & wanted])
    if not len(ranked):
        return np.zeros(len(arms), bool)
    best = np.argmin(np.cumsum(ranked) / np.arange(1, len(ranked) + 1) ** 2)
    return np.asarray(possible & (variances <= ranked[best]))


def imbalances(study: Study, controls: Controls, contrast: int, weights: Floats) -> list[Imbalance]:
    """Each column's standardised difference between the two arms, or its correlation with a dose.

    `weights` are those that the estimate gives the rows, negative on the baseline's side.
    """
    found, values = [], study.treatment.values
    sides = values == contrast + 1, values == 0
    for column in controls.columns:
        if not (terms := controls.lines_of(column.name)).size:
            continue
        if study.treatment.is_numeric:
            gaps = correlations(np.column_stack([values, weights]), terms)
        else:
            spread = np.sqrt(sum(terms[side].var(axis=0) for side in sides) / 2).clip(0.1)
            raw = sides[0] / sides[0].sum() - sides[1] / sides[1].sum()
            gaps = np.array([raw, weights / weights.clip(0).sum()]) @ terms / spread
        found.append(Imbalance(column.name, *np.abs(gaps).max(axis=1).round(4).tolist()))
    return sorted(found, key=lambda each: -each.before)


def describe_overlap(
    study: Study, contrast: int, share: float, weights: Floats, chances: Floats | None
) -> dict[str, Any]:
    """`free` is the estimate's precision against that of a random treatment in the same rows."""
    values, histogram = study.treatment.values, []
    if study.treatment.is_numeric:
        free = float(weights @ weights / (len(values) * values.var()))
        effective = free * len(values)
    else:
        sides = values == contrast + 1, values == 0
        sizes = [weights[side].sum() ** 2 / (weights[side] @ weights[side]) for side in sides]
        effective = float(sum(sizes))
        free = float(sum(1 / side.sum() for side in sides) / sum(1 / size for size in sizes))
        if chances is not None:
            scores = chances[:, contrast + 1] / np.maximum(
                chances[:, [0, contrast + 1]].sum(1), 1e-12
            )
            counts = np.array([np.histogram(scores[side], _BINS, (0, 1))[0] for side in sides])
            histogram = np.where(counts >= FEWEST_SHOWN, counts, 0).tolist()
    return {
        "status": "poor" if share < 1 - _MOST_UNSUPPORTED or free < _LEAST_FREE else "good",
        "share": share,
        "effective_rows": round(effective),
        "free": round(min(free, 1), 4),
        "histogram": histogram,
    }
