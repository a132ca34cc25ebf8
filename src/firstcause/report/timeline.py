"""The target over time, with the batches and the change points marked."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from firstcause.core.arrays import Floats
from firstcause.core.table import Table
from firstcause.core.text import FEWEST_SHOWN
from firstcause.core.times import Times
from firstcause.regression.terms import is_quantity, values_of

_MOST_POINTS, _MOST_SHARES = 500, 100
_FEWEST_FOR_A_SHARE = 20


@dataclass(frozen=True, eq=False)
class Course:
    """Means over short runs of rows, so that no single row can be read off the chart."""

    points: pd.DataFrame
    """With the columns colour, time, mean and std."""
    outcome: str | None
    """The class whose share is shown. None for a quantity."""
    starts: Floats
    """When each batch but the first begins, if they follow each other."""
    changes: Floats

    @property
    def banded(self) -> bool:
        """Whether spreads are drawn. Those of simultaneous lines would hide each other."""
        alone = bool(len(self.starts)) or self.points["colour"].nunique() == 1
        return self.outcome is None and alone


def trace_course(table: Table, times: Times, target: str, colours: list[str]) -> Course:
    """`colours` has one for each batch. The batches of one colour make one line."""
    column = table.columns[table.index(target)]
    rows, outcome = np.flatnonzero(column.observed), None
    values, run_length = values_of(column, rows), max(FEWEST_SHOWN, len(rows) // _MOST_POINTS)
    if column.categories and not is_quantity(column):
        counts = np.bincount(column.values[rows])
        binary = len(counts) == 2 and counts.min() >= FEWEST_SHOWN
        code = counts.argmin() if binary else counts.argmax()
        outcome, values = column.categories[code], (values == code) * 1.0
        run_length = max(_FEWEST_FOR_A_SHARE, len(rows) // _MOST_SHARES)
    batch = table.batch[rows]
    frame = pd.DataFrame({"batch": batch, "time": times.local[rows], "y": values})
    frame = frame.assign(colour=np.array(colours, object)[batch]).sort_values("time")

    # Each line is cut into runs of about equal length. Rows with the same time stay together.
    lines = frame.groupby("colour")["time"]
    size = lines.transform("size")
    frame["run"] = (lines.rank(method="min") - 1) * (size // run_length) // size
    runs = frame.groupby(["colour", "run"])
    points = runs["y"].agg(["mean", "std", "size"]).assign(time=runs["time"].mean()).reset_index()

    spans = frame.groupby("batch")["time"].agg(["min", "max"]).sort_values("min").to_numpy()
    starts = spans[1:, 0] if np.all(spans[1:, 0] >= spans[:-1, 1]) else np.empty(0)
    changes = np.array(table.series.change_points if table.series else ())
    offsets = times.offsets[np.abs(times.values - changes[:, None]).argmin(axis=1)]
    return Course(points[points["size"] >= FEWEST_SHOWN], outcome, starts, changes + offsets)
