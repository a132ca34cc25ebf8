"""`Study`: the rows that have the treatment and the target, and how those rows hang together."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np

from firstcause.core.arrays import Floats, Indices, Mask
from firstcause.core.background import Block, Projection, indicators
from firstcause.core.column import MISSING, Column
from firstcause.core.errors import InputError, unknown_name
from firstcause.core.spelling import counted, fold
from firstcause.core.table import Table
from firstcause.core.text import FEWEST_SHOWN
from firstcause.regression.fit import Codes, Fit, fit_model
from firstcause.regression.sandwich import Interval
from firstcause.regression.terms import is_quantity, values_of

_CONTROL_NAMES = ("control", "ctrl", "placebo", "sham", "untreated", "none", "no", "standard")
_FEWEST_CLUSTERS = 12
"""From this many batches on, they are also taken as a sample from more."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Study:
    """Every array has one entry for each of `rows`."""

    rows: Indices
    """Where the rows stand in the table."""
    treatment: Column
    """Numbers, or categories with the baseline first."""
    target: str
    outcome: Floats
    """The target. For a censored one, `restricted_durations`."""
    durations: Floats | None = None
    events: Floats | None = None
    on: Literal["all", "treated"] = "all"
    randomised: bool = False
    strata: Codes | None = None
    """The subjects or batches within which rows are compared."""
    clusters: Sequence[Codes] = ()
    """Groupings under which rows may depend on each other."""
    background: Sequence[Block] = ()
    """Drift, cycles, and batches that are not the strata."""
    extra: Sequence[Column] = ()
    """Columns of the whole table that are always adjusted for, such as the time."""
    serial: bool = False

    def take(self, rows: Indices | Mask) -> Self:
        index = np.arange(len(self.rows))[rows]
        names = ("rows", "outcome", "durations", "events", "strata")
        arrays = {n: getattr(self, n)[index] for n in names if getattr(self, n) is not None}
        return replace(
            self,
            **arrays,
            treatment=self.treatment.take(index),
            clusters=[each[index] for each in self.clusters],
            background=[block[index] for block in self.background],
        )

    @cached_property
    def exposure(self) -> Floats:
        """(row, contrast): the treatment itself, or an indicator for each arm but the baseline."""
        values, arms = self.treatment.values[:, None], self.treatment.categories
        return values if arms is None else 1.0 * (values == np.arange(1, len(arms)))

    @cached_property
    def units(self) -> Indices:
        """What the treatment was given to: each row's cluster, or else the row itself."""
        whole = [each for each in self.clusters if not varying(self.treatment, each).any()]
        return np.unique(whole[-1] if whole else self.rows, return_inverse=True)[1]

    def within(self, values: Floats) -> Floats:
        """(row, column) less the strata's means and the background."""
        strata = 0 * self.rows if self.strata is None else self.strata
        return np.asarray(Projection(self.background, strata).remove(values.T).T, float)

    def fit(self, design: Floats, response: Floats | None = None) -> Fit:
        """A linear regression of `response`, or of the target: Cox's, if that is censored."""
        cox = response is None and self.durations is not None
        target = self.outcome if self.durations is None else self.durations
        return fit_model(
            design,
            target if response is None else response,
            "cox" if cox else "linear",
            batches=self.strata,
            clusters=self.clusters,
            events=self.events if cox else None,
            background=self.background,
        )

    def mean(self, values: Floats) -> Interval | None:
        nothing = np.empty((len(values), 0))
        return fit_model(nothing, values, clusters=self.clusters).average(nothing)


def make_study(
    table: Table, treatment: Column, target: Column, usable: Mask, baseline: object
) -> tuple[Study, list[str]]:
    """The `usable` rows that have both columns, and notes on the others. See `with_layout`."""
    usable, notes = usable & treatment.observed & target.observed, []
    if lost := int(np.sum(~(treatment.observed & target.observed))):
        notes.append(f"Left out {counted(lost, 'row')} with no {treatment.name} or {target.name}.")
    if not (target.is_numeric or target.levels or len(target.categories or ()) == 2):
        raise InputError(
            f"The target {target.name!r} has several categories in no order, so it has no mean. "
            "Give their order with --ordered, or make a yes-or-no column for one of them."
        )
    treatment = _coded(treatment, usable, baseline, notes)
    rows = np.flatnonzero(usable & treatment.observed)
    outcome = values_of(target, rows)
    if not target.is_numeric and table.event is not None:
        outcome = np.array(target.levels)[target.values[rows]]
    for role, column, values in (
        ("treatment", treatment, treatment.values[rows]),
        ("target", target, outcome),
    ):
        if len(np.unique(values)) < 2:
            raise InputError(
                f"The {role} {column.name!r} is constant in the rows that can be used, so there is "
                "nothing to compare. Add rows in which it differs."
            )
    study = Study(rows=rows, treatment=treatment.take(rows), target=target.name, outcome=outcome)
    if table.event is not None:
        events = table.event.values[rows]
        restricted = restricted_durations(outcome, events, study.treatment)
        study = replace(study, outcome=restricted, durations=outcome, events=events)
    return study, notes


def as_numbers(column: Column) -> Column:
    """A column of three or more different numbers, which the reader may have made categories."""
    names = [f"{level + 0:.15g}" for level in column.levels or ()]
    if not is_quantity(column) or tuple(names) != column.categories:
        return column
    return Column(column.name, np.append(column.levels or (), np.nan)[column.values])


def find_category(column: Column, label: object) -> int:
    """The code of the category that the user wrote as `label`."""
    names = list(column.categories or ())
    spellings = [str(label)]
    if isinstance(label, int | float | np.number):
        spellings.append(f"{float(label):.15g}")
    for same in (str, fold):
        for code, name in enumerate(names):
            if same(name) in map(same, spellings):
                return code
    raise unknown_name(f"value of {column.name}", str(label), names)


def _coded(column: Column, usable: Mask, baseline: object, notes: list[str]) -> Column:
    """The treatment with its baseline first, and without the arms that are too rare to judge."""
    if baseline is None or column.is_numeric:
        column = as_numbers(column)
    if column.categories is None:
        if baseline is not None:
            raise InputError(f"--baseline names a category, and {column.name!r} holds numbers.")
        return column
    counts = np.bincount(column.values[usable], minlength=len(column.categories))
    # A small experiment has only a few rows in every arm.
    fewest = np.clip(np.median(counts[counts > 0]) if counts.any() else 0, 2, FEWEST_SHOWN)
    arms = np.flatnonzero(counts >= fewest).tolist()
    if (rare := int(counts[counts < fewest].sum())) and len(arms) < 2:
        raise InputError(
            f"Too few rows differ in {column.name!r} to compare its values. Add rows, or merge "
            "its rare categories."
        )
    if rare:
        notes.append(f"Left out {counted(rare, 'row')} in rare categories of {column.name}.")
    controls = [code for code in arms if fold(column.categories[code]) in _CONTROL_NAMES]
    first = controls[:1] if baseline is None else [find_category(column, baseline)]
    if not set(first) <= set(arms):
        raise InputError(f"The baseline {baseline!r} has too few rows. Choose another --baseline.")
    arms.sort(key=lambda code: code not in first)
    recode = np.full(len(counts) + 1, MISSING, np.int32)
    recode[arms] = np.arange(len(arms))
    names = (
        column.categories[code] if counts[code] >= FEWEST_SHOWN else f"category {code + 1}"
        for code in arms
    )
    return Column(column.name, recode[column.values], tuple(names))


def horizon(durations: Floats) -> float:
    """The time that a tenth of the rows are still followed at."""
    return float(np.quantile(durations, 0.9))


def restricted_durations(durations: Floats, events: Floats, treatment: Column) -> Floats:
    """Values whose mean is that of the true durations, cut at the `horizon` (Leurgans, 1987).

    Each is the integral of 1 / G up to the row's time, where G is the Kaplan-Meier estimate of the
    chance of being still uncensored in the row's arm.
    """
    found, end = np.empty(len(durations)), horizon(durations)
    arms = np.zeros(len(durations)) if treatment.is_numeric else treatment.values
    for arm in np.unique(arms):
        rows = arms == arm
        times, index, counts = np.unique(durations[rows], return_inverse=True, return_counts=True)
        censored = np.bincount(index, 1 - events[rows])
        at_risk = counts.sum() - np.cumsum(counts) + censored
        uncensored = np.append(1, np.cumprod(1 - censored / np.maximum(at_risk, 1))[:-1])
        found[rows] = np.cumsum(np.diff(np.minimum(times, end), prepend=0) / uncensored)[index]
    return found


def varying(column: Column, codes: Codes) -> Mask:
    """The rows whose group holds more than one value of `column`."""
    _, first, group = np.unique(codes, return_index=True, return_inverse=True)
    return np.asarray(np.bincount(group, column.values != column.values[first][group])[group] > 0)


def with_layout(study: Study, table: Table, causes: Sequence[Column]) -> Study:
    """Compare rows within subjects if the `causes` vary there, or else within batches if they do.

    Where they do not, the subjects or batches are the units, and the intervals are clustered.
    """
    rows, series = study.rows, table.series

    def varies(codes: Codes) -> bool:
        mixed = [varying(cause, codes) for cause in causes]
        if study.randomised:
            return all(each.mean() > 0.5 for each in mixed)
        return all(each.mean() > 0.1 or len(np.unique(codes[each])) > 2 for each in mixed)

    strata, clusters, background, extra = None, [], [], list(study.extra)
    batch, between = table.batch[rows], False
    if table.subjects is not None:
        clusters.append(subjects := table.subjects.values[rows])
        strata, between = (subjects, False) if varies(subjects) else (None, True)
    if n_batches := len(np.unique(batch)) * bool(np.ptp(batch)):
        inside = varies(batch)
        if inside and strata is None:
            strata = batch
        elif inside:
            background.append(indicators(batch))
        between |= not inside
        if not (series and series.change_points) and (n_batches >= _FEWEST_CLUSTERS or not inside):
            clusters.append(batch)
    if table.times is not None and series is not None:
        if between:
            extra.append(Column(table.times.name, table.times.values))
        else:
            background += replace(series.background, subjects=()).blocks(rows)
    if (stretches := table.stretches(study.target, rows)) is not None:
        clusters.insert(0, stretches)
    serial = stretches is not None and table.times is not None
    return replace(
        study, strata=strata, clusters=clusters, background=background, extra=extra, serial=serial
    )
