"""Which categories and batches a page or saved file may name. Such files get passed around."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from firstcause.core.arrays import Indices, Mask
from firstcause.core.column import Column
from firstcause.core.spelling import counted, fold
from firstcause.core.table import Table
from firstcause.core.text import FEWEST_SHOWN


def nameable(column: Column, subjects: Column | None = None) -> Mask:
    """For each category: whether it has `FEWEST_SHOWN` rows, and is not a subject's name.

    A category counts as a name if it holds all the rows of one subject and no others, or if it
    holds one subject's rows and contains that subject's label, as `Ann / Monday` does.
    """
    labels = column.categories or ()
    shown: Mask = np.bincount(column.values[column.observed], minlength=len(labels)) >= FEWEST_SHOWN
    if subjects is None or not np.ptp(subjects.values):
        return shown
    pairs: Indices = np.unique(column.with_groups(subjects.values), axis=1).astype(np.intp)
    codes, owners = pairs[:, pairs[1] >= 0]
    n_categories, alone = np.bincount(owners), np.bincount(codes)[codes] == 1
    for code, owner in zip(codes[alone], owners[alone], strict=True):
        is_in_label = (subjects.categories or ())[owner] in labels[code].split(" / ")
        shown[code] &= n_categories[owner] > 1 and not is_in_label
    return shown


def hide_batches(table: Table, given: Iterable[str] = ()) -> Table:
    """`table`, where a batch that may not be named goes by its first row.

    The names that the user has `given` in an option stay, since the settings hold them anyway.
    """
    names, typed = list(table.batch_names), set(map(fold, given))
    shown = nameable(Column("batch", table.batch, table.batch_names), table.subjects)
    codes, first = np.unique(table.batch, return_index=True)
    rows = 1 + (first if table.rows is None else table.rows[first])
    hidden = [
        (code, row)
        for code, row in zip(codes, rows, strict=True)
        if not shown[code] and fold(names[code]) not in typed
    ]
    if len(names) < 2 or not hidden:
        return table
    for code, row in hidden:
        names[code] = f"the batch at data row {row}"
    alias = f", or stands for one {table.subjects.name}" if table.subjects else ""
    note = (
        f"A batch is not named if it has under {FEWEST_SHOWN} rows{alias}. So "
        f"{counted(len(hidden), 'label')} gave way to the number of the batch's first data row."
    )
    return replace(table, batch_names=tuple(names), notes=(*table.notes, note))
