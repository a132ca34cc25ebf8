"""For whom the effect is larger or smaller, and through which columns it passes."""

from collections.abc import Sequence

import numpy as np

from firstcause.core.column import MISSING, Column
from firstcause.core.errors import InputError
from firstcause.core.text import FEWEST_SHOWN
from firstcause.effects.controls import lines
from firstcause.effects.estimators import Estimator, envelope, total
from firstcause.effects.record import Band, GroupEffect, Pathway
from firstcause.effects.study import Study, as_numbers

_MOST_SEARCHED = 30
_MOST_LEVELS = 12
_FALSE_ALARMS = 0.05


def as_groups(column: Column, study: Study) -> Column:
    """Its categories, or the thirds of its numbers. A small category is in no group."""
    if column.categories is None:
        values = column.values[study.rows]
        cuts = np.nanquantile(values, [1 / 3, 2 / 3]) if np.isfinite(values).any() else np.zeros(0)
        # Rounded cuts read well, and give away no cell.
        digits = 1 - int(np.floor(np.log10(np.nanstd(values) or 1))) if len(cuts) else 0
        cuts = np.unique(np.round(cuts, digits))
        ends = [f"{cut + 0:,.12g}" for cut in cuts]
        names = [f"up to {end}" for end in ends[:1]]
        names += [*map("{} to {}".format, ends, ends[1:]), *(f"over {end}" for end in ends[-1:])]
        codes = np.where(column.observed, np.searchsorted(cuts, column.values), MISSING)
        column = Column(column.name, codes, tuple(names))
    labels, codes = column.categories or (), column.values[study.rows]
    kept = np.flatnonzero(np.bincount(codes[codes >= 0], minlength=len(labels)) >= FEWEST_SHOWN)
    recode = np.full(len(labels) + 1, MISSING)
    recode[kept] = np.arange(len(kept))
    return Column(column.name, recode[column.values], tuple(labels[code] for code in kept))


def effects_by(estimators: Sequence[Estimator], groups: Column) -> list[GroupEffect]:
    """The first estimator's effect in each group. The intervals hold the other estimators' too."""
    study, labels = estimators[0].study, groups.categories or ()
    if len(labels) < 2:
        return []
    found = [each.by(groups.values[each.study.rows], len(labels)) for each in estimators]
    arms = (study.treatment.categories or (None, None))[1:]
    return [
        GroupEffect(
            **vars(band),
            column=groups.name,
            level=label,
            arm=arm,
            rows=int(np.sum(groups.values[study.rows] == code)),
            p_differ=found[0][1],
        )
        for contrast, arm in enumerate(arms)
        for code, label in enumerate(labels)
        if (band := envelope([each[code][contrast] for each, _ in found]))
    ]


def asked_groups(estimators: Sequence[Estimator], column: Column) -> list[GroupEffect]:
    """The effect in every group of `column`. Each must have the rows for it."""
    study = estimators[0].study
    found = effects_by(estimators, groups := as_groups(column, study))
    shown = [(groups.categories or ()).index(each.level) for each in found]
    left = column.observed[study.rows] & ~np.isin(groups.values[study.rows], shown)
    if len(set(shown)) < 2 or left.any():
        where = f", such as that of row {study.rows[left][0] + 1:,}" if left.any() else ""
        raise InputError(
            f"{column.name!r} has a group with too few rows to compare the values of "
            f"{study.treatment.name!r} in it{where}. Merge its small groups, declare them with "
            "--missing, or choose another column for --by."
        )
    return found


def find_interactions(
    estimators: Sequence[Estimator], columns: Sequence[Column]
) -> list[GroupEffect]:
    """The groups of those `columns` across which the effect differs, by Bonferroni's bound."""
    first = estimators[0]
    groupings = [as_groups(column, first.study) for column in columns]
    groupings = [g for g in groupings if 2 <= len(g.categories or ()) <= _MOST_LEVELS]
    groupings = groupings[:_MOST_SEARCHED]
    tests = [first.by(g.values[first.study.rows], len(g.categories or ()))[1] for g in groupings]
    strong = [
        (p, at) for at, p in enumerate(tests) if p is not None and p * len(tests) < _FALSE_ALARMS
    ]
    return [each for _, at in sorted(strong) for each in effects_by(estimators, groupings[at])]


def split_by_mediators(
    estimator: Estimator, contrast: int, whole: Band, mediators: Sequence[Column]
) -> list[Pathway]:
    """The part through each mediator, and the direct part, which is what is left of `whole`.

    A part is the treatment's effect on the mediator, times the mediator's on the target with the
    other mediators held fixed. A path through several counts for the last of them.
    """
    study = estimator.study
    rows = np.logical_and.reduce([column.observed[study.rows] for column in mediators])
    if rows.sum() < FEWEST_SHOWN:
        return []
    study = study.take(rows)
    base = np.column_stack([study.exposure, estimator.controls.matrix[rows]])
    blocks = [lines([as_numbers(column).take(study.rows)]) for column in mediators]
    fit = study.fit(np.column_stack([base, *blocks]))
    units = np.eye(len(fit.coefficients))
    ends = np.cumsum([base.shape[1], *(block.shape[1] for block in blocks)])
    parts = []
    for column, block, start, end in zip(mediators, blocks, ends, ends[1:], strict=False):
        moved = [study.fit(base, term).coefficients[contrast] for term in block.T]
        acts = fit.contrast(moved @ units[start:end])
        passed = study.fit(base, block @ fit.coefficients[start:end])
        # Both are the same product: one has the error of each factor.
        both = total([acts, passed.contrast(units[contrast, : base.shape[1]])])
        if acts and both:
            size, low, high = (each - acts.size for each in (both.size, both.low, both.high))
            parts.append(Pathway(size, low, high, column.name))
    if (direct := fit.contrast(units[contrast])) is None:
        return []
    size = whole.size - sum(each.size for each in parts)
    low, high = (
        min(direct.low, direct.low + size - direct.size),
        max(direct.high, direct.high + size - direct.size),
    )
    return [Pathway(size, low, high, None), *sorted(parts, key=lambda each: -abs(each.size))]
