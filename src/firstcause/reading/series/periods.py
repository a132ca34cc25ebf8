"""Cutting time into batches: by the calendar, by a number of rows, or at given moments."""

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from firstcause.core.errors import InputError
from firstcause.core.table import Table
from firstcause.core.times import Times

# Each period's pandas frequency, and how its batches are named.
PERIODS = {
    "hour": ("h", "%Y-%m-%d %H:00"),
    "day": ("D", "%Y-%m-%d"),
    "week": ("W", "%G-W%V"),
    "month": ("M", "%Y-%m"),
    "year": ("Y", "%Y"),
}


def cut_every(table: Table, times: Times, every: str | int) -> Table:
    """Periods follow the clock on the wall. Rows that share a stamp share a batch."""
    if isinstance(every, int):
        cut = cut_at(table, times, np.sort(times.values)[every::every])
    elif times.dated:
        frequency, layout = PERIODS[every]
        moments = pd.DatetimeIndex(np.floor(times.local).astype("datetime64[s]"))
        codes, periods = pd.factorize(moments.to_period(frequency), sort=True)
        cut = replace(
            table,
            batch=codes.astype(np.int32),
            batch_names=tuple(each.start_time.strftime(layout) for each in periods),
        )
    else:
        raise InputError(
            f"{times.name} holds numbers, not dates, so it has no {every}s. Give --every a number "
            "of rows."
        )
    if 2 * len(cut.batch_names) > table.n_rows:
        raise InputError(
            f"Cut every {every}, most rows are alone in their batch. Give --every a longer period."
        )
    return cut


def cut_at(table: Table, times: Times, moments: ArrayLike) -> Table:
    """A batch begins at each of `moments`, and is named for the time at which it begins."""
    starts = np.union1d(moments, times.values.min())
    codes = np.searchsorted(starts, times.values, "right") - 1
    names = tuple(f"from {times.spell(start)}" for start in starts.tolist())
    return replace(table, batch=codes.astype(np.int32), batch_names=names)
