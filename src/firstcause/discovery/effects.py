"""The size of each parent's effect, with the other parents and the likely ones held fixed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Literal

import numpy as np

from firstcause.core.column import Column
from firstcause.core.lagged import Delays, delayed
from firstcause.core.table import Table
from firstcause.core.text import in_words
from firstcause.reading.typing.categories import levels_of
from firstcause.regression.contrasts import Contrast, Contrasts
from firstcause.regression.mechanism import MOST_CLASSES, Mechanism, fit_mechanism, gather_causes
from firstcause.regression.terms import HANDFUL, Indicators, is_quantity, quantiles

Direction = Literal["increases", "decreases", "both", "unclear"]

_TURN = 0.25
"""A curve goes both ways if its smaller movement is at least this share of the larger."""
_SHORT_SERIES = 15
_USUAL = np.array([0.1, 0.9])
_ALONG = np.array([0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 0.98])


@dataclass(frozen=True)
class Effect:
    """How the target responds to one parent, or to one of its categories."""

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
    delays: Delays | None = None,
) -> Estimates:
    """The effects of `parents`, with the columns `adjusted_for` held fixed too.

    `variables` are the columns that spell out each variable. Each dummy of a set stands as its own
    level, against one of them. In the batches `changed_in` the target's own mechanism differs.
    With `delays`, each effect is that at the main lag, with the other lags held fixed.
    """
    if not parents:
        return Estimates([], [], [])
    names = [*parents, *adjusted_for]
    delays = {name: lags for name, lags in (delays or {}).items() if name in (target, *names)}
    table, copies = delayed(table, delays)
    sets = [each for v in variables for each in zip(*(copies.get(n, ()) for n in v), strict=False)]
    causes = gather_causes(table, [*names, *chain(*copies.values())], [*variables, *sets])
    mechanism = fit_mechanism(table, target, [cause for cause, _ in causes], changed_in)
    if mechanism is None or not mechanism.equations:
        return Estimates([], [], [f"Too few rows show {target} vary with its parents for effects."])
    found: dict[int, list[Effect]] = {
        at: [] for at, (c, _) in enumerate(causes) if c.name in parents
    }
    unknown = []
    for outcome in mechanism.equations:
        contrasts = Contrasts(mechanism, outcome)
        for place, effects in found.items():
            cause, merged = causes[place]
            for level, effect in _effects(mechanism, contrasts, place, outcome):
                if effect is None:
                    unknown.append(level if merged and level else _named(cause.name, level))
                else:
                    effects.append(replace(effect, parent=str(level)) if merged else effect)
    effects = [effect for each in found.values() for effect in each]
    effects = [replace(e, lag=delays[e.parent][0]) if e.parent in delays else e for e in effects]
    warnings = list(_warnings(table, mechanism, effects, list(dict.fromkeys(unknown))))
    return Estimates(
        effects, list(_notes(mechanism, [*adjusted_for, *chain(*copies.values())])), warnings
    )


def _effects(
    mechanism: Mechanism, contrasts: Contrasts, place: int, outcome: str | None
) -> Iterator[tuple[str | None, Effect | None]]:
    """Each level of a cause with its effect, which is None if the data cannot give it."""
    cause, basis = mechanism.causes[place], mechanism.bases[place]

    def effect(contrast: Contrast, level: str | None, baseline: str | None, rows: int) -> Effect:
        bounds = contrast.size, contrast.low, contrast.high
        direction: Direction = "increases" if contrast.size > 0 else "decreases"
        limit = np.inf if level is None or outcome is None else 1.0
        size, low, high = (_rounded(min(max(bound, -limit), limit)) for bound in bounds)
        return Effect(
            cause.name, level, baseline, outcome, "unclear" if low <= 0 <= high else direction,
            size, low, high, n_rows=rows, robustness=_rounded(contrast.robustness),
            n_batches=len(mechanism.batches) if contrast.between_batches else None,
        )  # fmt: skip

    if isinstance(basis, Indicators):
        names, (first, *others) = cause.categories or (), basis.codes
        if not others:
            yield None, None
        changes = contrasts.changes(place, basis)
        for code, rows, change in zip(others, basis.counts[1:].tolist(), changes, strict=True):
            level = names[code]
            yield level, None if change is None else effect(change, level, names[first], rows)
    elif (slope := contrasts.slope(place, basis)) is None:
        yield None, None
    else:
        trend = effect(slope, None, None, len(mechanism.rows))
        bends = any(dict(term).get(place) for term in mechanism.equations[outcome].terms)
        if bends and _turns(contrasts, place):
            trend = replace(trend, direction="both")
        yield None, _with_usual_range(trend, contrasts, place, cause)


def _turns(contrasts: Contrasts, place: int) -> bool:
    along = quantiles(contrasts.inputs[place], _ALONG).tolist()
    steps = np.diff([contrasts.mean(place, value) for value in along])
    smaller, larger = sorted([steps[steps > 0].sum(), -steps[steps < 0].sum()])
    return bool(smaller > _TURN * larger)


def _with_usual_range(effect: Effect, contrasts: Contrasts, place: int, cause: Column) -> Effect:
    """If most rows share one value, the usual range is the whole range."""
    values = contrasts.inputs[place]
    low, high = quantiles(values, _USUAL).tolist()
    if low == high:
        low, high = float(values.min()), float(values.max())
    change = _rounded(contrasts.mean(place, high) - contrasts.mean(place, low))
    steps = (names := _steps(cause)) and f"{names[int(low)]} to {names[int(high)]}"
    return replace(
        effect, usual_low=low, usual_high=high, usual_change=change, usual_steps=steps or None
    )


def _steps(column: Column) -> tuple[str, ...]:
    """The ordered categories, if they count as 0, 1, 2 and so on without spelling those numbers."""
    names = column.categories or ()
    ranked = is_quantity(column) and column.levels == tuple(range(len(names)))
    return names if ranked and levels_of(names) != column.levels else ()


def _notes(mechanism: Mechanism, adjusted_for: Sequence[str]) -> Iterator[str]:
    target = mechanism.target
    if mechanism.left_out:
        batches = in_words(mechanism.left_out)
        yield f"Effects leave out {batches}, where {target.name} behaves otherwise."
    if adjusted_for:
        yield f"Effects also hold {in_words(adjusted_for)} fixed, which may cause {target.name}."
    if steps := _steps(target):
        yield (
            f"Effects count {target.name} in steps, from 0 for {steps[0]} to {len(steps) - 1} "
            f"for {steps[-1]}."
        )
    if len(mechanism.equations) == MOST_CLASSES < len(target.categories or ()):
        yield f"Effects are given for the {MOST_CLASSES} commonest classes of {target.name}."


def _warnings(
    table: Table, mechanism: Mechanism, effects: list[Effect], unknown: list[str]
) -> Iterator[str]:
    target = mechanism.target.name
    if len(rows := mechanism.outliers):
        numbers = [f"{row + 1}" for row in (rows if table.rows is None else table.rows[rows])]
        columns = in_words(
            [c.name for c in (mechanism.target, *mechanism.causes) if is_quantity(c)]
        )
        yield (
            f"Effects leave out data row{'s' * (len(rows) > 1)} {in_words(numbers, most=20)}, far "
            f"from the pattern of all the others. Check {columns} there."
        )
    if table.subjects and any(effect.lag is not None for effect in effects):
        each = len(mechanism.rows) / len(np.unique(table.subjects.values[mechanism.rows]))
        if each < _SHORT_SERIES:
            yield (
                f"With lags and only {each:.0f} usable rows for each {table.subjects.name}, "
                "effects can be biased, and their intervals do not allow for that."
            )
    rare = [(_named(e.parent, e.level), e.n_rows or 0) for e in effects if e.level is not None]
    rare += [
        (_named(target, outcome), int(mechanism.observed(mechanism.rows, outcome).sum()))
        for outcome in mechanism.equations
        if outcome is not None
    ]
    if few := [f"{name} ({count})" for name, count in dict(rare).items() if count < HANDFUL]:
        yield f"Only a handful of rows have {in_words(few)}, so those effects are rough."
    if unknown:
        yield (
            f"No effect is given for {in_words(unknown)}, which in the rows used cannot be told "
            f"apart from the batch or the other causes of {target}. Vary it alone within a batch."
        )


def _named(column: str, level: str | None) -> str:
    return column if level in (None, column) else f"{column} = {level}"


def _rounded(value: float) -> float:
    return float(f"{value:.6g}")
