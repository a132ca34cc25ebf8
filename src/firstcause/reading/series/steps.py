"""Putting rows in order, and finding the gaps, repeated stamps and uneven steps among them."""

from dataclasses import dataclass

import numpy as np

from firstcause.core.errors import InputError
from firstcause.core.series import Rows
from firstcause.core.spelling import counted
from firstcause.core.table import Table
from firstcause.core.times import DAY, Times

_EVEN_WITHIN = 0.25
_GAP_STEPS = {True: 1.5, False: 5.0}
"""The longest step that is no gap, in usual steps, where steps are even and where they are not."""
_MOST_REPEATED_SHARE = 0.25
_UNITS = {"year": 365.25 * DAY, "month": 30.44 * DAY, "week": 7 * DAY, "day": DAY}
_UNITS |= {"hour": 3600.0, "minute": 60.0, "second": 1.0}


@dataclass(frozen=True, eq=False)
class Steps:
    order: Rows
    previous: Rows
    series: Rows
    """Each row's pair of batch and subject, numbered from 0."""
    usual: float
    """The median step. Zero if no series has two stamps."""
    notes: list[str]
    warnings: list[str]


def find_steps(table: Table, lags: int = 0) -> Steps:
    """Rows with one stamp, or with no time, keep the order that they came in."""
    series = table.batch.astype(np.intp)
    if table.subjects is not None:
        pairs = series * (table.subjects.values.max() + 1) + table.subjects.values
        series = np.unique(pairs, return_inverse=True)[1]
    times = table.times
    stamps = np.arange(table.n_rows, dtype=float) if times is None else times.values
    order = np.lexsort((stamps, series))
    steps = np.where(np.diff(series[order]) == 0, np.diff(stamps[order]), np.nan)
    previous, ahead = np.full(table.n_rows, -1), steps[steps > 0]
    if times is None:
        previous[order[1:]] = np.where(steps > 0, order[:-1], -1)
        return Steps(order, previous, series, 0.0, [], [])

    usual = float(np.quantile(ahead, 0.5, method="lower")) if len(ahead) else 0.0
    even = bool(2 * np.sum(np.abs(ahead - usual) <= _EVEN_WITHIN * usual) >= len(ahead))
    gaps = steps > _GAP_STEPS[even] * usual
    before = np.append(-1, np.where((steps > 0) & ~gaps, order[:-1], -1))
    # Rows that share a stamp all follow the last row of the stamp before.
    first = np.maximum.accumulate(np.arange(table.n_rows) * np.append(True, steps != 0))
    previous[order] = before[first]

    rows = 1 + (np.arange(table.n_rows) if table.rows is None else table.rows)
    notes: list[str] = []
    warnings: list[str] = []
    if usual and even:
        notes.append(f"Ordered the rows by {times.name}, in steps of {spell_length(times, usual)}.")
    elif usual:
        low, high = (spell_length(times, each) for each in np.quantile(ahead, [0.1, 0.9]))
        (warnings if lags else notes).append(
            f"The steps of {times.name} are uneven, mostly from {low} to {high}. One lag is one "
            "row, whatever time it took."
        )
    if gaps.any():
        at = int(np.argmax(np.where(gaps, steps, 0)))
        notes.append(
            f"{times.name} has {counted(int(gaps.sum()), 'gap')}, which no lag crosses. The "
            f"longest is {spell_length(times, steps[at])}, after data row {rows[order[at]]:,}."
        )
    if len(repeats := np.flatnonzero(steps == 0)):
        where = "batch" if table.subjects is None else "subject"
        found = (
            f"{times.name} repeats a stamp of the same {where} in {counted(len(repeats), 'row')}, "
            f"first in data row {rows[order[repeats[0]]]:,}"
        )
        remedy = "If several things were recorded at once, name their column with --subject."
        if times.dated and not np.any(times.local % DAY):
            remedy += " If another column holds the hour, pass it to --time-of-day."
        if lags and len(repeats) > _MOST_REPEATED_SHARE * table.n_rows:
            raise InputError(
                f"{found}, so no row is the one before. {remedy} Or average the rows of each stamp."
            )
        warnings.append(f"{found}. Such rows count as simultaneous. {remedy}")
    return Steps(order, previous, series, usual, notes, warnings)


def spell_length(times: Times, length: float) -> str:
    if not times.dated:
        return f"{length:.4g}"
    unit = next((name for name, size in _UNITS.items() if length >= 0.98 * size), "second")
    count = length / _UNITS[unit]
    number = f"{count:.{2 if count < 10 else 3}g}"
    return f"{number} {unit}{'s' * (number != '1')}"
