"""The steps in order, from a typed table to a total effect."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, TypeVar

import numpy as np

from firstcause.core.column import Column
from firstcause.core.errors import InputError
from firstcause.core.lagged import lagged
from firstcause.core.progress import Progress, silent
from firstcause.core.spelling import fold
from firstcause.core.table import Table
from firstcause.core.text import in_words
from firstcause.discovery.diagnostics import describe_memory
from firstcause.discovery.settings import Settings
from firstcause.effects import groups
from firstcause.effects.adjustment import Adjustment, choose_adjustment
from firstcause.effects.controls import is_balanced, marginal_strength
from firstcause.effects.estimators import DoublyRobust, Estimator, envelope, make_estimator
from firstcause.effects.order import Order
from firstcause.effects.overlap import describe_overlap, imbalances
from firstcause.effects.query import Query
from firstcause.effects.record import Alternative, ArmContrast, Band, EffectRecord, Expectation
from firstcause.effects.scenarios import Regime, SetValue, best_tested, is_supported
from firstcause.effects.study import Study, horizon, make_study, with_layout
from firstcause.regression.terms import is_quantity

Row = TypeVar("Row", bound=Band)

_CURVE_POINTS = 21
_MOST_SCENARIOS = 100


@dataclass(frozen=True, eq=False)
class _Analysis:
    """The chosen adjustment set's estimator at one lag."""

    lag: int
    table: Table
    study: Study
    adjustment: Adjustment
    estimator: Estimator
    notes: list[str]

    def strength(self, contrast: int) -> float:
        found = self.estimator.contrasts[contrast]
        return -1.0 if found is None else abs(found.size) / (found.error or 1e-300)


def estimate_effect(
    table: Table, query: Query, settings: Settings, progress: Progress = silent
) -> EffectRecord:
    """The total effect that `query` asks for."""
    query = query.checked(table)
    order = Order(table, query.treatment, query.target, settings)
    wanted = [[SetValue.read(_column(table, n), v) for v in vs] for n, vs in query.set.items()]
    if np.prod([len(each) for each in wanted]) > _MOST_SCENARIOS:
        raise InputError(f"--set gives over {_MOST_SCENARIOS} combinations. Set fewer values.")
    progress("Estimating the effect", 0, 1)
    analyses = [_analyse(order, query, lag) for lag in range(settings.lags + 1)]
    count = analyses[0].study.exposure.shape[1]
    ranked = sorted(product(analyses, range(count)), key=lambda each: -each[0].strength(each[1]))
    main, lead = ranked[0]
    study, first, adjustment = main.study, main.estimator, main.adjustment
    if (interval := first.contrasts[lead]) is None:
        raise _incomparable(main, query)

    progress("Trying other adjustment sets", 0, 1)
    sets = [adjustment.chosen, *adjustment.rivals(lead)]
    rivals = [_estimator(main.table, study, adjustment, names, settings)[0] for names in sets[1:]]
    estimators, arms = [first, *rivals], study.treatment.categories
    contrasts = [
        ArmContrast(
            **vars(band),
            level=arms[contrast + 1] if arms else None,
            baseline=arms[0] if arms else None,
            lag=each.lag,
            share=each.estimator.share(contrast),
        )
        for each, contrast in ranked
        for held in [estimators if each is main else [each.estimator]]
        if (band := envelope([one.contrasts[contrast] for one in held]))
    ]
    alternatives = [
        Alternative(
            **vars(band),
            added=[name for name in names if name not in sets[0]],
            removed=[name for name in sets[0] if name not in names],
        )
        for names, each in zip(sets, estimators, strict=True)
        if rivals and (band := envelope([each.contrasts[lead]]))
    ]
    open_ = set(adjustment.with_role("open"))
    in_doubt = any(open_ & {*each.added, *each.removed} for each in alternatives)

    progress("Looking at groups and mediators", 0, 1)
    known = [_column(main.table, name) for name in adjustment.chosen]
    known.sort(key=lambda column: -marginal_strength(study, column.take(study.rows)))
    known.insert(0, Column(query.batch, table.batch, table.batch_names))
    asked = [groups.asked_groups(estimators, c) for c in known if c.name == query.by][-1:]
    found = groups.find_interactions(estimators, [c for c in known if c.name != query.by])
    mediators = [
        column
        for column in (_column(table, name) for name in adjustment.with_role("mediator"))
        if order.is_stated_after(column.name) or not is_balanced(study, column)
    ]
    paths = groups.split_by_mediators(first, lead, contrasts[0], mediators) if mediators else []

    def scaled(rows: Sequence[Row]) -> list[Row]:
        """Cox's log hazard ratios as ratios."""
        if study.durations is None:
            return list(rows)
        ratios = np.exp(np.clip([(row.size, row.low, row.high) for row in rows], -50, 50)).tolist()
        return [
            replace(r, size=a, low=b, high=c) for r, (a, b, c) in zip(rows, ratios, strict=True)
        ]

    target = _column(table, query.target)
    binary = not is_quantity(target) and study.durations is None
    curve, scenarios, best = (
        [_expectation(study, given, band, binary) for given, band in each if band is not None]
        for each in (
            _curve(estimators, lead, _grid(table, study)),
            _scenarios(main, estimators, lead, order, query, wanted),
            _best(main, order),
        )
    )
    if wanted and len(scenarios) < np.prod([len(each) for each in wanted]):
        raise InputError(
            f"The rows cannot tell the effects of {in_words(list(query.set))} apart from each "
            "other or from the batches. Give --set fewer columns."
        )
    contrasts, weights = scaled(contrasts), first.weights(lead)
    method: Any = "regression" if study.durations is None else "Cox regression"
    return EffectRecord(
        size=contrasts[0].size,
        low=contrasts[0].low,
        high=contrasts[0].high,
        treatment=query.treatment,
        target=query.target,
        scale="difference" if study.durations is None else "hazard ratio",
        outcome=(target.categories or ())[1] if binary else None,
        horizon=None if study.durations is None else horizon(study.durations),
        on=query.on,
        method="doubly robust" if isinstance(first, DoublyRobust) else method,
        rows=len(first.study.rows),
        overlap=describe_overlap(first.study, lead, first.share(lead), weights, first.chances),
        robustness=None if study.randomised else interval.robustness,
        warnings=[
            *table.warnings,
            *describe_memory(table, query.target),
            *_doubts(main, len(contrasts) < len(ranked)),
        ],
        notes=[*table.notes, *main.notes],
        set_aside={column.name: column.reason for column in table.set_aside},
        settings=settings.to_dict() | {"adjust": query.adjust, "by": query.by},
        _contrasts=contrasts,
        _adjustment=adjustment.placements,
        _alternatives=scaled(alternatives),
        _questions=adjustment.questions(lead) if in_doubt else [],
        _balance=imbalances(first.study, first.controls, lead, weights),
        _groups=scaled(asked[0] if asked else []),
        _interactions=scaled(found),
        _mediation=scaled(paths),
        _curve=curve,
        _scenarios=scenarios,
        _best=best,
    )


def _column(table: Table, name: str) -> Column:
    return table.columns[table.index(name)]


def _analyse(order: Order, query: Query, lag: int) -> _Analysis:
    """With lags, all but the target are taken `lag` steps earlier, and the step before is held."""
    table, settings, extra = order.table, order.settings, []
    if settings.lags and table.series:
        previous, ends = table.series.previous, (query.treatment, query.target)
        extra = [lagged(_column(table, name), previous, lag + 1) for name in ends]
        earlier = [replace(lagged(c, previous, lag), name=c.name) for c in table.columns]
        earlier[table.index(query.target)] = _column(table, query.target)
        table = replace(table, columns=tuple(earlier))
    # Where the target was set by hand, it did not answer to the treatment.
    by_hand = [
        fold(b) for b, name in settings.knowledge.intervened if fold(name) == fold(query.target)
    ]
    usable = np.array([fold(name) not in by_hand for name in table.batch_names])[table.batch]
    ends_ = (_column(table, query.treatment), _column(table, query.target))
    study, notes = make_study(table, *ends_, usable, query.baseline)
    if query.on == "treated" and study.treatment.is_numeric:
        raise InputError(
            f"{query.treatment!r} holds numbers, so no rows are the treated. Leave out --on, or "
            "compare its values with --categorical."
        )
    study = replace(
        study, on=query.on, randomised=order.is_randomised(query.treatment), extra=extra
    )
    laid_out = with_layout(study, table, [study.treatment])
    adjustment = choose_adjustment(laid_out, order, table, query.adjust, query.by)
    estimator, more = _estimator(table, laid_out, adjustment, adjustment.chosen, settings)
    return _Analysis(lag, table, laid_out, adjustment, estimator, [*notes, *more])


def _estimator(
    table: Table, study: Study, adjustment: Adjustment, names: Sequence[str], settings: Settings
) -> tuple[Estimator, list[str]]:
    study, notes = adjustment.without_gaps(study, names)
    return make_estimator(study, [_column(table, name) for name in names], settings.seed), notes


def _incomparable(main: _Analysis, query: Query) -> InputError:
    """Names the column that most nearly determines the treatment, or else the layout."""
    sweep, chosen = main.adjustment.sweep, main.adjustment.chosen
    culprit = min(chosen, key=lambda name: sweep.links(name, ())[0], default=None)
    if culprit is None or sweep.free(chosen) > 0.5:
        return InputError(
            f"The effect of {query.treatment!r} cannot be told from that of the batches, subjects "
            "or time: too few of them differ in it. Add some that do. If they are alike in all "
            "else, give the rows as one table without --batch, --subject or --time, and pass a "
            "column that was taken for one of those to --as-is."
        )
    return InputError(
        f"No rows that differ in {query.treatment!r} are alike in the other columns, above all in "
        f"{culprit!r}. If that came after the treatment, say so with --after. If it came before, "
        "these rows cannot show the effect."
    )


def _doubts(main: _Analysis, some_unknown: bool) -> list[str]:
    study, sweep, chosen = main.study, main.adjustment.sweep, main.adjustment.chosen
    found = ["Some contrasts are left out, since no rows are comparable for them."] * some_unknown
    tested = chosen if study.randomised and not study.clusters else []
    if uneven := [name for name in tested if sweep.links(name, ())[0] < 0.001 / len(tested)]:
        found.append(
            f"{study.treatment.name} is said to be randomised, yet it is clearly linked to "
            f"{in_words(uneven)}. Whatever came after it belongs in --after."
        )
    return found


Outcomes = list[tuple[Sequence[SetValue], Band | None]]


def _expectation(study: Study, given: Sequence[SetValue], band: Band, binary: bool) -> Expectation:
    values = np.clip([band.size, band.low, band.high], *((0, 1) if binary else (-np.inf, np.inf)))
    shown = {each.column.name: each.shown for each in given}
    expected, low, high = values.tolist()
    return Expectation(shown, expected, low, high, is_supported(study, given))


def _grid(table: Table, study: Study) -> list[SetValue]:
    """Each arm or value of the treatment, or round values across all but its tails."""
    column, values = _column(table, study.treatment.name), study.treatment.values
    if not study.treatment.is_numeric:
        codes = np.full(table.n_rows, -1)
        codes[study.rows] = values
        coded = replace(study.treatment, values=codes)
        return [SetValue(coded, code) for code in range(len(coded.categories or ()))]
    grid = np.unique(values)
    if column.is_numeric:
        low, high = np.quantile(values, [0.025, 0.975])
        low, high = (low, high) if low < high else (grid[0], grid[-1])
        digits = 2 - int(np.floor(np.log10(high - low)))
        grid = np.linspace(low, high, _CURVE_POINTS).round(digits).clip(grid[0], grid[-1])
    return [SetValue.read(column, value) for value in grid.tolist()]


def _curve(estimators: Sequence[Estimator], lead: int, settings: Sequence[SetValue]) -> Outcomes:
    found = [each.expected([s.value for s in settings], lead) for each in estimators]
    return [([each], envelope(bands)) for each, *bands in zip(settings, *found, strict=True)]


def _scenarios(
    main: _Analysis,
    estimators: Sequence[Estimator],
    lead: int,
    order: Order,
    query: Query,
    wanted: list[list[SetValue]],
) -> Outcomes:
    """Each combination of the `wanted` values. The intervals hold with or without open columns."""
    study, table = main.study, main.table
    if not wanted:
        return []
    if list(query.set) == [query.treatment]:
        arms = (
            {each.shown: each for each in _grid(table, study)} if study.treatment.categories else {}
        )
        if all(each.shown in arms or study.treatment.is_numeric for each in wanted[0]):
            return _curve(estimators, lead, [arms.get(each.shown, each) for each in wanted[0]])
    placed = {
        name: main.adjustment.placements
        if name == query.treatment
        else [
            order.place(other, name) for other in table.names if other not in (name, query.target)
        ]
        for name in query.set
    }
    versions = [
        {n: {p.column for p in each if p.adjusted and p.role != role} for n, each in placed.items()}
        for role in ("", "open")
    ]
    columns = [each[0].column for each in wanted]
    regimes = [
        Regime(study, table, columns, each) for each in versions[: 1 + (versions[0] != versions[1])]
    ]
    return [
        (given, envelope([r.expect({s.column.name: s.value for s in given}) for r in regimes]))
        for given in product(*wanted)
    ]


def _best(main: _Analysis, order: Order) -> Outcomes:
    """The factors are the treatment, and what was randomised too or is crossed with it."""
    study, chosen = main.study, main.adjustment.chosen
    treatment, *others = (_column(main.table, n) for n in (study.treatment.name, *chosen))
    others = [c for c in others if order.is_randomised(c.name) or is_balanced(study, c)]
    factors = [column for column in (treatment, *others) if not column.is_numeric]
    if treatment.is_numeric or not (
        factors[1:]
        or (study.randomised and study.exposure.shape[1] + study.treatment.is_numeric > 1)
    ):
        return []
    return list(best_tested(study, main.table, factors, set(chosen)))
