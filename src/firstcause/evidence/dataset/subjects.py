"""A row for each subject, on which the columns that never change within a subject are judged."""

from collections.abc import Sequence

import numpy as np

from firstcause.core.arrays import Floats, Indices
from firstcause.core.column import Column
from firstcause.core.table import Table


def is_fixed(column: Column, subjects: Indices) -> bool:
    """Whether `column` has one value for each subject."""
    values, subject = column.with_groups(subjects)
    one = np.zeros(subjects.max() + 1, values.dtype)
    one[subject] = values
    return bool(np.array_equal(one[subject], values))


def subject_table(
    columns: Sequence[Column], values: Floats, subjects: Indices, batch: Indices
) -> Table:
    """Each subject's fixed cells and its means of the rest.

    `values` (column, row) are what is averaged. Batches are kept if each holds several subjects
    whole.
    """
    size, summaries = subjects.max() + 1, []
    for index, column in enumerate(columns):
        rows = np.flatnonzero(column.observed)
        if is_fixed(column, subjects):
            source = np.full(size, -1)
            source[subjects[rows]] = rows
            summaries.append(column.take(source))
        else:
            counts = np.bincount(subjects[rows], minlength=size)
            sums = np.bincount(subjects[rows], values[index, rows], size)
            # Rounding keeps a balanced design's equal means equal.
            summaries.append(
                Column(column.name, (sums / np.where(counts, counts, np.nan)).round(4))
            )
    home = np.zeros(size, np.int32)
    home[subjects] = batch
    if not np.array_equal(home[subjects], batch) or 2 * batch.max() > size:
        home[:] = 0
    return Table(tuple(summaries), home, tuple(map(str, range(home.max() + 1))))
