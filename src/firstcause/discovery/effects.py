"""The size of each cause's effect on the target, with other columns held fixed."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from firstcause.core.column import Column
from firstcause.core.lagged import Delays
from firstcause.core.table import Table
from firstcause.core.text import in_words
from firstcause.discovery.mechanism import (
    Equation,
    Held,
    Mechanism,
    plan_mechanisms,
)
from firstcause.reading.typing.categories import levels_of
from firstcause.regression.contrasts import Contrasts
from firstcause.regression.sandwich import Interval, robustness_value
from firstcause.regression.terms import HANDFUL, Indicators, is_quantity

Direction = Literal["increases", "decreases", "both", "unclear"]
Measure = Literal["difference", "hazard_ratio"]

_SHORT_SERIES = 15
_LARGEST_LOG = 700.0


@dataclass(frozen=True)
class Effect:
    """How the target responds to one cause, or to one of its categories."""

    parent: str
    level: str | None
    """The parent's category, against `baseline`. None for a quantity: the effect is per unit."""
    baseline: str | None
    outcome: str | None
    """The target's class whose probability changes. None for a numeric or ordered target."""
    direction: Direction
    """`both` marks a curve that rises and falls, whose average slope says little."""
    size: float
    low: float
    high: float
    """With `low`, the 95% interval."""
    usual_low: float | None = None
    usual_high: float | None = None
    """With `usual_low`, a quantity's usual range: its 10th to its 90th percentile."""
    usual_change: float | None = None
    """The change in the target from one end of the usual range to the other."""
    usual_steps: str | None = None
    """The usual range in words, for ordered categories whose unit is one step."""
    n_rows: int | None = None
    """The rows behind the effect: for a category, those that have it."""
    n_batches: int | None = None
    """The batches behind the effect, if it can only be learned by comparing whole batches."""
    robustness: float | None = None
    """The share of the remaining variance of both that a hidden cause must explain to erase it."""
    lag: int | None = None
    """How many steps later the target responds, if earlier rows were weighed."""
    measure: Measure = "difference"
    """For a censored duration, the sizes and changes are ratios of the event's hazard."""
    usual_change_low: float | None = None
    usual_change_high: float | None = None
    """With `usual_change_low`, the 95% interval of `usual_change`."""
    flat_below: float | None = None
    flat_above: float | None = None
    """With `flat_below`, the values of a quantity beyond which the target hardly responds."""
    n_subjects: int | None = None
    """The subjects behind the effect, if it is learned by comparing them."""


@dataclass(frozen=True)
class Estimates:
    effects: list[Effect]
    notes: list[str]
    warnings: list[str]
    held: Held = field(default_factory=dict)
    left_out: list[str] = field(default_factory=list)
    """The batches that were left out."""


def estimate_sizes(
    table: Table,
    target: str,
    held: Held,
    left_out: Collection[str] = (),
    delays: Delays | None = None,
) -> Estimates:
    """The effects of the keys of `held`, without the batches `left_out`.

    Each dummy of a set stands as its own level, against one of them. With `delays`, each effect is
    that at the main lag, with the other lags held fixed.
    """
    effects, unknown, mechanisms, sized, notes = [], [], [], set[str](), []
    for mechanism, indices in plan_mechanisms(table, target, held, left_out, delays):
        mechanisms.append(mechanism)
        for outcome in mechanism.outcomes:
            equation = mechanism.fit(outcome)
            if untied := _untied(mechanism, equation, indices, held):
                again = estimate_sizes(table, target, {**held, **untied}, left_out, delays)
                note = (
                    f"The size of each of {in_words(list(untied))} does not hold fixed the columns "
                    "that are exactly collinear with it."
                )
                return replace(again, notes=[note, *again.notes])
            found = _effects(mechanism, equation, outcome, indices)
            if None in found.values() and np.ptp(table.batch) and not mechanism.between_batches:
                # Some categories may belong to whole batches, though others vary within them.
                other = mechanism.comparing_batches()
                between = _effects(other, other.fit(outcome), outcome, indices)
                found = {key: effect or between.get(key) for key, effect in found.items()}
            effects += [effect for effect in found.values() if effect]
            unknown += [name for name, effect in found.items() if effect is None]
            sized.update(name for index in indices for name in mechanism.members(index))
        notes += _gaps_note(mechanism, held[mechanism.causes[indices[0]].name]) if indices else []
    order, lags = list(held), {name: each[0] for name, each in (delays or {}).items()}
    effects.sort(key=lambda effect: order.index(effect.parent))
    effects = [replace(effect, lag=lags.get(effect.parent)) for effect in effects]
    warnings = list(_warnings(mechanisms, effects, list(dict.fromkeys(unknown))))
    if unsized := [name for name in held if name not in sized]:
        warnings.append(f"Too few rows show {target} vary with {in_words(unsized)} for a size.")
    notes += _target_notes(mechanisms[0]) if mechanisms else []
    return Estimates(effects, list(dict.fromkeys(notes)), warnings, held, list(left_out))


def _untied(mechanism: Mechanism, equation: Equation, indices: Sequence[int], held: Held) -> Held:
    """For each cause that cannot change while all else is held fixed, the columns that can be."""
    return {
        name: [other for other in held[name] if other not in tied]
        for index in indices
        for tied in [set(mechanism.tied_to(index, equation))]
        for name in mechanism.members(index)
        if tied.intersection(held.get(name, ()))
    }


def _effects(
    mechanism: Mechanism, equation: Equation, outcome: str | None, indices: Sequence[int]
) -> dict[str, Effect | None]:
    """By the cause and its level. An effect is None if the data cannot give it."""
    contrasts = Contrasts(equation.design, equation.fit, equation.rows)
    found: dict[str, Effect | None] = {}
    for index in indices:
        cause, basis = mechanism.causes[index], equation.design.bases[index]
        if not isinstance(basis, Indicators):
            slope = contrasts.slope(index)
            trend = _effect(mechanism, equation, slope, cause.name, outcome) if slope else None
            found[cause.name] = trend and _with_curve(trend, contrasts, index, cause)
            continue
        names, first = cause.categories or (), basis.codes[0]
        if len(basis.codes) == 1:
            found[cause.name] = None
        shown = mechanism.shown_codes(cause)
        for code, n_rows in zip(basis.codes[1:], basis.counts[1:].tolist(), strict=True):
            if first in shown and code in shown:
                parent = names[code] if index in mechanism.dummies else cause.name
                if (change := contrasts.change(index, first, code)) is None:
                    found[_named(parent, names[code])] = None
                    continue
                found[_named(parent, names[code])] = replace(
                    _effect(mechanism, equation, change, parent, outcome, outcome is not None),
                    level=names[code],
                    baseline=names[first],
                    n_rows=n_rows,
                )
    return found


def _effect(
    mechanism: Mechanism,
    equation: Equation,
    interval: Interval,
    parent: str,
    outcome: str | None,
    bounded: bool = False,
) -> Effect:
    """`bounded` marks a difference of probabilities."""
    table, rows, robustness = mechanism.table, equation.rows, interval.robustness
    measure: Measure = "hazard_ratio" if mechanism.family == "cox" else "difference"
    direction: Direction = "increases" if interval.size > 0 else "decreases"
    n_batches = n_subjects = None
    if mechanism.between_batches:
        n_batches = len(np.unique(table.batch[rows]))
    elif mechanism.between_subjects and table.subjects:
        n_subjects = len(np.unique(table.subjects.values[rows]))
    if n_groups := n_batches or n_subjects:
        robustness = robustness_value(interval.size, interval.error, max(n_groups - 2, 1))
    size, low, high = _bounds(interval, measure, bounded)
    return Effect(
        parent, None, None, outcome, "unclear" if interval.low <= 0 <= interval.high else direction,
        size, low, high, n_rows=len(rows), n_batches=n_batches, n_subjects=n_subjects,
        robustness=float(f"{robustness:.6g}"), measure=measure,
    )  # fmt: skip


def _bounds(interval: Interval, measure: Measure, bounded: bool) -> list[float]:
    """The size and its interval, to six digits. A ratio has them on the scale of its logarithm."""
    limit = _LARGEST_LOG if measure == "hazard_ratio" else 1.0 if bounded else np.inf
    values = np.clip([interval.size, interval.low, interval.high], -limit, limit)
    rounded = [float(f"{value:.6g}") for value in values]
    return [float(f"{r:.12g}") for r in np.exp(rounded)] if measure == "hazard_ratio" else rounded


def _with_curve(effect: Effect, contrasts: Contrasts, index: int, cause: Column) -> Effect:
    if contrasts.turns(index):
        effect = replace(effect, direction="both")
    else:
        below, above = contrasts.flat_beyond(index)
        effect = replace(effect, flat_below=below, flat_above=above)
    low, high = contrasts.usual_range(index)
    if low == high or (usual := contrasts.change(index, low, high)) is None:
        return effect
    change, least, most = _bounds(usual, effect.measure, effect.outcome is not None)
    steps = (names := _steps(cause)) and f"{names[int(low)]} to {names[int(high)]}"
    return replace(
        effect, usual_low=low, usual_high=high, usual_steps=steps or None,
        usual_change=change, usual_change_low=least, usual_change_high=most,
    )  # fmt: skip


def _steps(column: Column) -> tuple[str, ...]:
    """The ordered categories, if they count as 0, 1, 2 and so on without spelling those numbers."""
    names = column.categories or ()
    ranked = is_quantity(column) and column.levels == tuple(range(len(names)))
    return names if ranked and levels_of(names) != column.levels else ()


def _gaps_note(mechanism: Mechanism, wanted: Sequence[str]) -> list[str]:
    used = {name for index in range(len(mechanism.causes)) for name in mechanism.members(index)}
    lacking = [name for name in wanted if name not in (*used, mechanism.target.name)]
    note = f"Sizes do not hold {in_words(lacking)} fixed, since too few rows would be complete."
    return [note] if lacking else []


def _target_notes(mechanism: Mechanism) -> Iterator[str]:
    target = mechanism.target
    if steps := _steps(target):
        yield (
            f"Sizes count {target.name} in steps, from 0 for {steps[0]} to {len(steps) - 1} "
            f"for {steps[-1]}."
        )
    if (
        (classes := len(mechanism.outcomes))
        == mechanism.most_classes
        < len(target.categories or ())
    ):
        yield f"Sizes are given for the {classes} commonest classes of {target.name}."
    for cause in mechanism.causes:
        most, codes = mechanism.most_categories, cause.values[mechanism.rows]
        if most and not is_quantity(cause) and np.count_nonzero(np.bincount(codes)) > most:
            yield f"Sizes tell apart only the {most} commonest categories of {cause.name}."


def _warnings(
    mechanisms: Sequence[Mechanism], effects: Sequence[Effect], unknown: Sequence[str]
) -> Iterator[str]:
    if not mechanisms:
        return
    first, table, target = mechanisms[0], mechanisms[0].table, mechanisms[0].target.name
    if len(rows := np.unique(np.concatenate([each.outliers for each in mechanisms]))):
        numbers = [f"{n + 1}" for n in np.unique(rows if table.rows is None else table.rows[rows])]
        used = [c for m in mechanisms if len(m.outliers) for c in (m.target, *m.causes)]
        columns = in_words(list(dict.fromkeys(c.name for c in used if is_quantity(c))))
        yield (
            f"Sizes leave out data row{'s' * (len(numbers) > 1)} {in_words(numbers, most=20)}, far "
            f"from the pattern of all the others. Check {columns} there."
        )
    if table.subjects and any(e.lag is not None and not e.n_subjects for e in effects):
        each = len(first.rows) / len(np.unique(table.subjects.values[first.rows]))
        if each < _SHORT_SERIES:
            yield (
                f"With lags and only {each:.0f} usable rows for each {table.subjects.name}, "
                "sizes can be biased, and their intervals do not allow for that."
            )
    rare = {_named(e.parent, e.level): e.n_rows or 0 for e in effects if e.level is not None}
    for outcome in filter(None, first.outcomes):
        rare[_named(target, outcome)] = int(first.observed(first.rows, outcome).sum())
    if few := [f"{name} ({count})" for name, count in rare.items() if count < HANDFUL]:
        yield f"Only a handful of rows have {in_words(few)}, so those sizes are rough."
    if unknown:
        yield (
            f"No size is given for {in_words(unknown)}, which in the rows used cannot be told "
            f"apart from the batch or the other causes of {target}."
        )


def _named(column: str, level: str | None) -> str:
    return column if level in (None, column) else f"{column} = {level}"
