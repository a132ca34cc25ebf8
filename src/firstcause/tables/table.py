"""A table as every method sees it: typed columns and a batch for each row."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from firstcause.errors import InputError
from firstcause.tables.schema import Schema
from firstcause.tables.spelling import Names

if TYPE_CHECKING:
    from firstcause.tables.series.series import Series
    from firstcause.tables.typing.times import Times

MISSING = -1
"""The code of a missing cell in a categorical column. Numeric columns use NaN."""


@dataclass(frozen=True, eq=False)
class Column:
    """Float64 numbers, or int32 codes into `categories` with one coding for all batches."""

    name: str
    values: NDArray[Any]
    categories: tuple[str, ...] | None = None
    levels: tuple[float, ...] | None = None
    """For ordered categories, the increasing number that each stands for."""

    @property
    def is_numeric(self) -> bool:
        return self.categories is None

    @property
    def observed(self) -> NDArray[np.bool_]:
        """Which rows hold a value."""
        observed: NDArray[np.bool_] = (
            ~np.isnan(self.values) if self.is_numeric else self.values != MISSING
        )
        return observed

    @cached_property
    def n_observed(self) -> int:
        return int(np.count_nonzero(self.observed))

    @cached_property
    def bounds(self) -> tuple[float, float] | None:
        """A numeric column's least and greatest value, if they differ."""
        low, high = float(np.fmin.reduce(self.values)), float(np.fmax.reduce(self.values))
        return (low, high) if low < high else None

    def take(self, rows: NDArray[np.intp]) -> "Column":
        """The cells in `rows`. A row of -1 gives a missing cell."""
        gap = np.nan if self.is_numeric else MISSING
        return replace(self, values=np.where(rows < 0, gap, self.values[rows]))

    def with_groups(self, groups: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        """The values that are there, and the `groups` of their rows."""
        if self.n_observed == len(self.values):
            return self.values, groups
        observed = self.observed
        return self.values[observed], groups[observed]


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
    times: "Times | None" = None
    subjects: Column | None = None
    series: "Series | None" = None

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def n_rows(self) -> int:
        return len(self.batch)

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
