"""A table as every method sees it: typed columns and a batch for each row."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from firstcause.core.column import Column
from firstcause.core.errors import InputError
from firstcause.core.schema import Schema
from firstcause.core.series import Series
from firstcause.core.spelling import Names
from firstcause.core.times import Times

_SHORTEST_STRETCH = 10
_FEWEST_STRETCHES, _MOST_STRETCHES = 4, 20


@dataclass(frozen=True)
class SetAside:
    """A column that was read but takes no part, and why."""

    name: str
    reason: str


@dataclass(frozen=True, eq=False)
class Table:
    """The columns in use, in the source's order. `batch` holds codes into `batch_names`.

    `notes` say what was assumed while reading, and `warnings` what the user should check.
    `rows` are the positions in the source of the rows that were kept, or None if all were.
    `times` and `subjects` hold the columns named for those roles, which are not among `columns`.
    `series` says what follows from them, once the table has been arranged for a discovery.
    """

    columns: tuple[Column, ...]
    batch: NDArray[np.int32]
    batch_names: tuple[str, ...]
    set_aside: tuple[SetAside, ...] = ()
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    schema: Schema = field(default_factory=Schema)
    rows: NDArray[np.intp] | None = None
    times: Times | None = None
    subjects: Column | None = None
    series: Series | None = None
    converted: tuple[str, ...] = ()
    """The columns that changed their unit in some batches, and were brought back to one."""
    duration: str | None = None
    """The name of the column that `event` censors."""
    event: Column | None = None
    """With a censored duration as the target: 1.0 where the event was seen, and else 0.0."""
    memory: Mapping[str, float] = field(default_factory=dict)
    """Without a time or a subject, the columns that are autocorrelated in the rows' order."""

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def n_rows(self) -> int:
        return len(self.batch)

    def take(self, rows: NDArray[np.intp]) -> "Table":
        """The table of `rows`, in that order. It has no `series`, which describes the old rows."""
        return replace(
            self,
            columns=tuple(column.take(rows) for column in self.columns),
            batch=self.batch[rows],
            rows=rows if self.rows is None else self.rows[rows],
            times=self.times and self.times.take(rows),
            subjects=self.subjects and self.subjects.take(rows),
            event=self.event and self.event.take(rows),
            series=None,
        )

    def stretches(self, target: str, rows: NDArray[np.intp]) -> NDArray[np.intp] | None:
        """Each of `rows`' stretch of time, or of neighbours in the table, as a cluster.

        None if their order means nothing for `target`, or they are too few.
        """
        if self.times is not None:
            steps = np.unique(self.times.values[rows], return_inverse=True)[1]
        elif target in self.memory:
            steps = np.argsort(np.lexsort((rows, self.batch[rows])))
        else:
            return None
        n_steps = steps.max() + 1
        count = min(n_steps // _SHORTEST_STRETCH, _MOST_STRETCHES)
        return steps * count // n_steps if count >= _FEWEST_STRETCHES else None

    def index(self, name: str) -> int:
        """The position of the column called `name`, in any letter case."""
        names = self.names
        if name in names:
            return names.index(name)
        aside = {column.name: column.reason for column in self.set_aside}
        found = Names([*names, *aside]).require(name)
        if found in aside:
            raise InputError(f"The column {found!r} was set aside: {aside[found]}")
        return names.index(found)
