"""The target over time, with the batches and the change points marked."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from firstcause.core.arrays import Floats
from firstcause.core.table import Table
from firstcause.core.times import Times
from firstcause.regression.terms import is_quantity, values_of

_MOST_POINTS = 500
_FEWEST_FOR_A_SHARE = 20


@dataclass(frozen=True, eq=False)
class Course:
    """A point for each batch and short stretch of time."""

    points: pd.DataFrame
    """With the columns batch, stretch, time, mean, min and max."""
    outcome: str | None
    """The class whose share is shown. None for a quantity."""
    starts: Floats
    """When each batch but the first begins, if they follow each other."""
    changes: Floats

    @property
    def averaged(self) -> bool:
        return bool((self.points["min"] < self.points["max"]).any())

    @property
    def banded(self) -> bool:
        """Whether ranges are drawn. Those of simultaneous batches would hide each other."""
        alone = len(self.starts) + 1 == self.points["batch"].nunique()
        return self.averaged and self.outcome is None and alone


def trace_course(table: Table, times: Times, target: str) -> Course:
    column = table.columns[table.index(target)]
    rows, outcome, most = np.flatnonzero(column.observed), None, _MOST_POINTS
    values = values_of(column, rows)
    if column.categories and not is_quantity(column):
        counts = np.bincount(column.values[rows])
        code = counts.argmin() if len(counts) == 2 else counts.argmax()
        outcome, values = column.categories[code], (values == code) * 1.0
        most = max(min(most // 5, len(rows) // _FEWEST_FOR_A_SHARE), 2)
    local, batch = times.local[rows], table.batch[rows]
    stretch = np.floor((local - local.min()) / (np.ptp(local) or 1.0) * most).clip(max=most - 1)
    frame = pd.DataFrame({"batch": batch, "stretch": stretch, "time": local, "y": values})
    groups = frame.groupby(["batch", "stretch"])
    points = groups["y"].agg(["mean", "min", "max"]).assign(time=groups["time"].mean())
    spans = frame.groupby("batch")["time"].agg(["min", "max"]).sort_values("min").to_numpy()
    starts = spans[1:, 0] if np.all(spans[1:, 0] >= spans[:-1, 1]) else local[:0]
    changes = np.array(table.series.change_points if table.series else ())
    offsets = times.offsets[np.abs(times.values - changes[:, None]).argmin(axis=1)]
    return Course(points.reset_index(), outcome, starts, changes + offsets)
