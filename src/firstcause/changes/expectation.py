"""What a column was expected to be at each time, from the baseline's trend and calendar cycles.

A cycle is a sum of harmonics, and the day may have another shape at the weekend. Each part is
judged beside the column's own last two values, so that slow wandering is not taken for it. A part
is kept if some number of its harmonics passes the BIC, and the AIC then chooses that number.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from firstcause.changes.signals import holds_numbers, numbers_of
from firstcause.core.arrays import Floats, Indices, Mask
from firstcause.core.column import Column
from firstcause.core.times import DAY, Times
from firstcause.regression.fit import fit_model

TREND, DAILY = "trend", "daily cycle"
_CYCLES = {DAILY: (DAY, 12), "weekly cycle": (7 * DAY, 3), "yearly cycle": (365.25 * DAY, 6)}
"""Each one's period, and its most harmonics."""
_BENDS = np.array([1 / 3, 1 / 2, 1 / 6])
"""Where the trend may bend. The later half of the baseline is one line, which is carried on."""
_FEWEST_REPEATS = 1.5
_FEWEST_ROWS = 20
_ROWS_A_TERM = 2.5
_LAGS = 2
_SATURDAY = 2
"""Counted from the Thursday on which 1970 began."""


@dataclass(frozen=True, eq=False)
class Expected:
    values: Floats
    """For every row of the table."""
    parts: list[str]
    error: float
    """The variance of its mean in the changed rows, in residual variances."""


def expect(column: Column, times: Times, baseline: Indices, changed: Indices) -> Expected | None:
    """None for classes, and where time tells nothing. `baseline` is in order."""
    if (found := _select(column, times, baseline)) is None:
        return None
    rows, design = baseline[column.observed[baseline]], np.hstack(list(found.values()))
    fit = fit_model(design[rows], numbers_of(column)[rows])
    offset = design[changed].mean(axis=0) - design[rows].mean(axis=0)
    error = offset @ fit.covariance @ offset / (fit.residuals.var() + 1e-300)
    return Expected(fit.predict(design), list(found), float(error))


def without_cycles(column: Column, times: Times) -> Column:
    """For the search for a change, which a cycle would mislead. All the rows set the cycles."""
    rows = np.argsort(times.values, kind="stable")
    rows = rows[column.observed[rows]]
    found = {
        name: part for name, part in (_select(column, times, rows) or {}).items() if name != TREND
    }
    if not found:
        return column
    design, values = np.hstack(list(found.values())), numbers_of(column)
    cycles = design @ fit_model(design[rows], values[rows]).coefficients
    return Column(column.name, values - cycles)


def same_hours(times: Times, baseline: Indices, changed: Indices) -> Mask:
    """Which rows of the `baseline` are within an hour, on the clock, of a changed row."""
    hours = (times.local % DAY // 3600).astype(np.intp)
    return np.isin(hours[baseline], (np.unique(hours[changed])[:, None] + [-1, 0, 1]) % 24)


def _select(column: Column, times: Times, rows: Indices) -> dict[str, Floats] | None:
    """Each part that `rows` call for, as (row of the table, term)."""
    rows = rows[column.observed[rows]]
    if not holds_numbers(column) or len(rows) < _FEWEST_ROWS or not np.ptp(times.values[rows]):
        return None
    values = numbers_of(column)[rows]
    if not np.ptp(values):
        return None
    values, ladders, room = (values - values.mean()) / np.ptp(values), [], len(rows) / _ROWS_A_TERM
    for name, rungs in _ladders(times, rows):
        ladders.append((name, rungs[: int(room // 2)]))
        room -= sum(rung.shape[1] for rung in ladders[-1][1])
    own = np.column_stack([values[_LAGS - lag : -lag] for lag in range(1, _LAGS + 1)])
    terms = [rung[rows[_LAGS:]] for _, rungs in ladders for rung in rungs]
    fit = fit_model(np.hstack([own, *terms]), values[_LAGS:])
    wald = iter((fit.coefficients**2 / (fit.covariance.diagonal() + 1e-18))[_LAGS:])
    found: dict[str, Floats] = {}
    for name, rungs in ladders:
        gains = np.cumsum([sum(next(wald) for _ in rung.T) for rung in rungs])
        sizes = np.cumsum([rung.shape[1] for rung in rungs])
        if (gains > sizes * np.log(len(rows))).any():
            kept = rungs[: np.argmax(gains - 2 * sizes) + 1]
            found[name] = np.hstack([found[name], *kept] if name in found else kept)
    return found or None


def _ladders(times: Times, rows: Indices) -> Iterator[tuple[str, list[Floats]]]:
    """Each part that `rows` are long and dense enough to show, as terms from coarse to fine."""
    stamps = np.unique(times.values[rows])
    span, step = stamps[-1] - stamps[0], np.median(np.diff(stamps))
    age = (times.values[:, None] - stamps[0]) / span
    lines = np.maximum(age - _BENDS, 0) - np.maximum(age[rows] - _BENDS, 0).mean(axis=0)
    lines = np.hstack([age - age[rows].mean(), lines])
    # Orthogonal terms can be judged one by one.
    lines = lines @ np.linalg.pinv(np.linalg.qr(lines[rows], "r"))
    yield TREND, [line[:, None] for line in lines.T]
    for name, (period, most) in _CYCLES.items() if times.dated else ():
        if span < _FEWEST_REPEATS * period or period < 2 * step:
            continue
        # The week's terms are the same all day, and so leave the day's shape to the daily cycle.
        days = times.local // DAY
        phase = 2 * np.pi * (times.local if name == DAILY else days * DAY) / period
        orders = range(1, min(most, round(period / step) // 2) + 1)
        yield name, [np.column_stack([np.sin(k * phase), np.cos(k * phase)]) for k in orders]
        if period == 7 * DAY and step <= DAY / 8:
            weekend, hour = (days - _SATURDAY) % 7 < 2, 2 * np.pi * times.local / DAY
            yield (
                name,
                [
                    weekend[:, None] * np.column_stack([np.sin(k * hour), np.cos(k * hour)])
                    for k in (1, 2, 3)
                ],
            )
