"""Arranging a table that has a time or a subject: its batches, its order and its background."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from firstcause.core.arrays import Floats
from firstcause.core.background import Background, by_observed_rows
from firstcause.core.column import Column
from firstcause.core.errors import InputError
from firstcause.core.series import Series, earlier
from firstcause.core.spelling import counted
from firstcause.core.table import SetAside, Table
from firstcause.core.text import in_words
from firstcause.core.times import Times
from firstcause.discovery.settings import Settings
from firstcause.evidence.dataset.basis import expand, is_nominal
from firstcause.evidence.dataset.change_points import find_change_points
from firstcause.evidence.dataset.dataset import first_rows
from firstcause.evidence.dataset.subjects import is_fixed
from firstcause.reading.checks.redundancy import restates_batch
from firstcause.reading.load import MIN_ROWS
from firstcause.reading.series.drift import are_visits, find_background
from firstcause.reading.series.periods import cut_at, cut_every
from firstcause.reading.series.steps import find_steps

_FEWEST_STAMPS = 60
_NOTHING_LEFT = 1e-11
"""Of a column's variance."""


def arrange(table: Table, settings: Settings, needed: Collection[str]) -> Table:
    """`table` with its `series`. The `needed` columns are never set aside."""
    if table.times is None and table.subjects is None:
        first = first_rows(table)
        found = zip(first.members, first.autocorrelations.unsorted.tolist(), strict=True)
        memory = {name: each for names, each in found if each for name in names}
        return replace(table, memory=memory)
    if table.subjects and np.sum(np.bincount(table.subjects.values) == 1) > 0.9 * table.n_rows:
        raise InputError(
            f"Hardly any {table.subjects.name} has more than one row, so nothing changes within "
            "subjects. Leave out --subject, or check that it names the right column."
        )
    lags = settings.lags
    table = _cut_as_told(table, settings.every, lags)
    steps = find_steps(table, lags)
    changes: Floats = np.zeros(0)
    background, parts = find_background(table, steps)
    if (times := table.times) and len(table.batch_names) == 1 and settings.every is None:
        table, changes = _cut_at_changes(table, times, background)
        if len(changes):
            steps = find_steps(table, lags)
            background, parts = find_background(table, steps)
    notes = [*table.notes, *steps.notes]
    if parts:
        notes.append(f"Allowed for {in_words(parts)}.")
    if lags:
        usable = int(np.sum(earlier(steps.previous, lags) >= 0))
        history = f"{counted(lags, 'step')} before them in the same batch or subject, with no gap"
        if usable < MIN_ROWS:
            raise InputError(
                f"Only {usable} rows have {history}. Lower --lags, or use longer batches. To lag "
                "across gaps such as weekends, number the rows and pass that column to --time."
            )
        notes.append(f"The evidence rests on the {usable:,} rows that have {history}.")
    series = Series(steps.order, steps.previous, steps.usual, background, tuple(changes.tolist()))
    warnings = (*table.warnings, *steps.warnings)
    table = replace(table, series=series, notes=tuple(notes), warnings=warnings)
    return _without_absorbed(table, series, needed) if background else table


def _cut_as_told(table: Table, every: str | int | None, lags: int) -> Table:
    """By `every`, or by the visits of a panel."""
    times, batched = table.times, len(table.batch_names) > 1
    if every is not None and batched:
        raise InputError(
            "--every cuts time into batches, but --batch or the several tables give them already. "
            "Leave out one of the two."
        )
    if times and every is not None:
        each = counted(every, "row") if isinstance(every, int) else every
        return _noting(cut_every(table, times, every), f"Cut {times.name} every {each}.")
    if times and not (batched or lags) and are_visits(times):
        note = f"{times.name} has few values, so each begins a batch."
        return _noting(cut_at(table, times, times.values), note)
    return table


def _cut_at_changes(table: Table, times: Times, background: Background) -> tuple[Table, Floats]:
    """Changes are sought in each stamp's mean, without the cycles and the subjects' levels."""
    stamps, index = np.unique(times.values, return_inverse=True)
    if len(stamps) < _FEWEST_STAMPS:
        note = f"{times.name} has too few values to look for change points."
        return _noting(table, note), stamps[:0]
    columns = []
    for column in _cleaned(table, replace(background, drift=())):
        if len(stamps) < table.n_rows:
            rows = column.observed
            counts = np.bincount(index[rows], minlength=len(stamps))
            means = np.bincount(index, expand(column, ())[0][0]) / np.where(counts, counts, np.nan)
            column = Column(column.name, means)
        columns.append(column)
    at = stamps if len(stamps) < table.n_rows else times.values
    if not len(changes := find_change_points(columns, at, abrupt=True)):
        note = f"Found no change point in {times.name}, so all rows are in one batch."
        return _noting(table, note), changes
    note = (
        f"Found {counted(len(changes), 'change point')} in {times.name}, and began a batch at "
        f"each: {in_words(list(map(times.spell, changes.tolist())), most=12)}."
    )
    return _noting(cut_at(table, times, changes), note), changes


def _noting(table: Table, note: str) -> Table:
    return replace(table, notes=(*table.notes, note))


def _without_absorbed(table: Table, series: Series, needed: Collection[str]) -> Table:
    """Set aside the columns that the background explains in full, such as a clock.

    A column that is fixed for each subject stays, and is judged between subjects.
    """
    left = np.zeros(len(table.columns))
    for indices, rows in by_observed_rows(table.columns, range(len(left))):
        values = np.array([expand(table.columns[index], ())[0][0, rows] for index in indices])
        left[indices] = series.background.projection(rows, table.batch[rows]).remove(values).var(1)
    aside = []
    for column, variance in zip(table.columns, left, strict=True):
        if variance > _NOTHING_LEFT or restates_batch(column, table.batch):
            continue
        reason = "it follows the time alone, so its effect cannot be told from drift or a cycle."
        flag, source = "--time", table.times and table.times.name
        if (subjects := table.subjects) and is_fixed(column, subjects.values):
            n_subjects = len(np.unique(subjects.values))
            kinds = len(column.categories or ()) if is_nominal(column) else 2
            if 2 * kinds <= n_subjects:
                continue
            reason = f"it never changes within one {subjects.name}, and too few share each value."
            flag, source = "--subject", subjects.name
        if column.name in needed:
            raise InputError(
                f"Cannot use {column.name!r}: {reason} To use it, give no {flag}"
                f"{f', and pass --as-is {source}' if source else ''}."
            )
        aside.append(SetAside(column.name, reason))
    gone = {column.name for column in aside}
    columns = tuple(column for column in table.columns if column.name not in gone)
    return replace(table, columns=columns, set_aside=(*table.set_aside, *aside))


def without_background(table: Table) -> Table:
    """`table` with the background taken out of its numeric columns. Batches keep their means."""
    if table.series is None:
        return table
    return replace(table, columns=tuple(_cleaned(table, table.series.background)))


def _cleaned(table: Table, background: Background) -> list[Column]:
    columns = list(table.columns)
    numeric = [index for index, column in enumerate(columns) if column.is_numeric]
    if subjects := table.subjects:
        numeric = [index for index in numeric if not is_fixed(columns[index], subjects.values)]
    for indices, rows in by_observed_rows(columns, numeric if background else []):
        values = np.array([columns[index].values for index in indices])
        values[:, rows] = background.remove(values[:, rows], rows, table.batch[rows])
        for index, each in zip(indices, values, strict=True):
            columns[index] = replace(columns[index], values=each)
    return columns
