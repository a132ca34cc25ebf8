"""Arranging a table that has a time or a subject: its batches, its order and its background."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from firstcause.discovery.settings import Settings
from firstcause.errors import InputError
from firstcause.evidence.arrays import Floats
from firstcause.evidence.dataset.basis import expand
from firstcause.evidence.dataset.change_points import find_change_points
from firstcause.tables.checks.redundancy import is_determined, restates_batch
from firstcause.tables.load import MIN_ROWS
from firstcause.tables.series.drift import are_visits, find_background
from firstcause.tables.series.periods import cut_at, cut_every
from firstcause.tables.series.series import Series, earlier
from firstcause.tables.series.steps import find_steps
from firstcause.tables.spelling import counted
from firstcause.tables.table import SetAside, Table
from firstcause.text import in_words

_FEWEST_STAMPS = 60
_NOTHING_LEFT = 1e-11
"""Of a column's variance."""


def arrange(table: Table, settings: Settings, needed: Collection[str]) -> Table:
    """`table` with its `series`. The `needed` columns are never set aside."""
    if table.times is None and table.subjects is None:
        return table
    table, changes = _cut(table, settings.every, settings.lags)
    lags, steps = settings.lags, find_steps(table, settings.lags)
    if table.subjects and np.sum(np.bincount(table.subjects.values) == 1) > 0.9 * table.n_rows:
        raise InputError(
            f"Hardly any {table.subjects.name} has more than one row, so nothing changes within "
            "subjects. Leave out --subject, or check that it names the right column."
        )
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
    series = Series(steps.order, steps.previous, steps.usual, background, changes)
    warnings = (*table.warnings, *steps.warnings)
    table = replace(table, series=series, notes=tuple(notes), warnings=warnings)
    return _without_absorbed(table, series, needed) if background else table


def _cut(table: Table, every: str | int | None, lags: int) -> tuple[Table, tuple[float, ...]]:
    times, batched = table.times, len(table.batch_names) > 1
    if every is not None and batched:
        raise InputError(
            "--every cuts time into batches, but --batch or the several tables give them already. "
            "Leave out one of the two."
        )
    if times is None or batched:
        return table, ()
    changes: Floats = np.zeros(0)
    if every is not None:
        table = cut_every(table, times, every)
        each = counted(every, "row") if isinstance(every, int) else every
        note = f"Cut {times.name} every {each}."
    elif are_visits(times) and not lags:
        table = cut_at(table, times, times.values)
        note = f"{times.name} has few values, so each begins a batch."
    elif len(np.unique(times.values)) < _FEWEST_STAMPS:
        note = f"{times.name} has too few values to look for change points."
    elif len(changes := find_change_points(table.columns, times.values, abrupt=True)):
        table = cut_at(table, times, changes)
        note = (
            f"Found {counted(len(changes), 'change point')} in {times.name}, and began a batch at "
            f"each: {in_words(list(map(times.spell, changes.tolist())), most=12)}."
        )
    else:
        note = f"Found no change point in {times.name}, so all rows are in one batch."
    return replace(table, notes=(*table.notes, note)), tuple(changes.tolist())


def _without_absorbed(table: Table, series: Series, needed: Collection[str]) -> Table:
    """Set aside the columns that the background explains in full, such as a subject's sex."""
    projection = series.background.projection(np.arange(table.n_rows), table.batch)
    aside = []
    for column in table.columns:
        rows = np.flatnonzero(column.observed)
        own = projection
        if len(rows) < table.n_rows:
            own = series.background.projection(rows, table.batch[rows])
        left = own.remove(expand(column, ())[0][:1, rows])
        if left.var() > _NOTHING_LEFT or restates_batch(column, table.batch):
            continue
        reason = "it follows the time alone, so its effect cannot be told from drift or a cycle."
        flag = "--time"
        if (subjects := table.subjects) and is_determined(
            *column.with_groups(subjects.values), table.n_rows, 0
        ):
            reason = f"it never changes within one {subjects.name}, so it is part of their level."
            flag = "--subject"
        if column.name in needed:
            raise InputError(f"Cannot use {column.name!r}: {reason} Leave out {flag} to use it.")
        aside.append(SetAside(column.name, reason))
    gone = {column.name for column in aside}
    columns = tuple(column for column in table.columns if column.name not in gone)
    return replace(table, columns=columns, set_aside=(*table.set_aside, *aside))


def without_background(table: Table) -> Table:
    """`table` with the background taken out of its numeric columns. Batches keep their means."""
    if table.series is None or not table.series.background:
        return table
    columns = list(table.columns)
    for place, column in enumerate(columns):
        if column.is_numeric:
            rows, values = np.flatnonzero(column.observed), column.values.copy()
            values[rows] = table.series.background.remove(values[rows], rows, table.batch[rows])
            columns[place] = replace(column, values=values)
    return replace(table, columns=tuple(columns))
