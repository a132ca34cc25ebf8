"""`Series`: the order of a table's rows, and which row comes one step before each."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from firstcause.core.background import Background

Rows = NDArray[np.intp]


@dataclass(frozen=True, eq=False)
class Series:
    order: Rows
    """The rows by batch, then subject, then time."""
    previous: Rows
    """Each row's predecessor. It is -1 after a gap, and at the start of a batch or a subject."""
    step: float
    """The usual time from one row to the next."""
    background: Background
    change_points: tuple[float, ...] = ()
    """The times at which batches were cut because the data changed."""


def earlier(previous: Rows, lag: int) -> Rows:
    """The row `lag` steps before each, or -1."""
    rows, padded = np.arange(len(previous)), np.append(previous, -1)
    for _ in range(lag):
        rows = padded[rows]
    return rows
