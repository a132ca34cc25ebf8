"""Cells before they are typed, and the state that the steps of reading share."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from firstcause.core.errors import InputError
from firstcause.core.spelling import quoted
from firstcause.core.text import in_words
from firstcause.reading.limits import MAX_CELL_LENGTH, long_cell
from firstcause.reading.options import ReadOptions

Rows: TypeAlias = NDArray[np.int64]
Cells: TypeAlias = Any
"""A chunked Arrow array of text, of float64, or of stored categories as a dictionary of text.

It has no nulls. An empty cell is an empty string, or NaN.
"""


def are_floats(cells: Cells) -> bool:
    return bool(pa.types.is_floating(cells.type))


def are_categories(cells: Cells) -> bool:
    return bool(pa.types.is_dictionary(cells.type))


@dataclass(frozen=True)
class Reading:
    """One call of the reader: what was asked for, and what it has to tell the user.

    The `wanted` column names help to find a header and a sheet. With `every_row`, empty rows and
    totals are data. With `sheets_are_batches`, a workbook may give several tables.
    """

    options: ReadOptions
    wanted: Collection[str] = ()
    every_row: bool = False
    sheets_are_batches: bool = False
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    _habits: dict[str, list[str]] = field(default_factory=dict)
    _losses: list[str] = field(default_factory=list)

    def copy(self) -> "Reading":
        """The reading so far, to go on from in another way. Losses stay shared."""
        habits = {habit: [*names] for habit, names in self._habits.items()}
        return replace(self, notes=[*self.notes], warnings=[*self.warnings], _habits=habits)

    def habit(self, habit: str, column: str) -> None:
        """Record a way of writing. `all_notes` gives one note for all the columns that have it."""
        self._habits.setdefault(habit, []).append(column)

    def all_notes(self) -> tuple[str, ...]:
        habits = (f"{habit} in {in_words(names)}." for habit, names in self._habits.items())
        return (*self.notes, *habits)

    def skipped(self, what: str) -> None:
        (self.warnings if self.every_row else self.notes).append(f"Skipped {what}.")

    def lost(self, warning: str) -> None:
        """Warn of a loss of data, which `explaining` also adds to any later refusal."""
        self.warnings.append(warning)
        self._losses.append(warning)

    @contextmanager
    def explaining(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            if not self._losses:
                raise
            raise InputError(" ".join([error.for_command, *self._losses])) from error


@dataclass(frozen=True, eq=False)
class RawTable:
    """`rows` numbers a file's rows as a spreadsheet would, and a frame's from 0.

    Only a text file has a `delimiter`.
    """

    name: str
    columns: dict[str, Cells]
    rows: Rows
    delimiter: str | None = None
    is_frame: bool = False
    numbers: dict[str, dict[str, float]] = field(default_factory=dict)
    """For a column of value labels, the number that each stands for."""

    def cells(self, name: str) -> Cells:
        """The column `name`, which is empty if the table lacks it."""
        if name in self.columns:
            return self.columns[name]
        return pa.chunked_array([np.full(len(self.rows), np.nan)])

    def where(self, row: int) -> str:
        return f"row {self.rows[row]}{' (from 0)' * self.is_frame} of {self.name}"

    def check_lengths(self) -> None:
        for cells in self.columns.values():
            is_text = not (are_floats(cells) or are_categories(cells))
            if is_text and (pc.max(pc.binary_length(cells)).as_py() or 0) > MAX_CELL_LENGTH:
                lengths = pc.utf8_length(cells).to_numpy()
                if lengths.max() > MAX_CELL_LENGTH:
                    raise long_cell(self.where(lengths.argmax()))


@dataclass(frozen=True, eq=False)
class Stack:
    """Tables one below the other, with a label each. A part need not have all of `names`."""

    parts: tuple[RawTable, ...]
    labels: tuple[str, ...]
    names: tuple[str, ...]

    @cached_property
    def n_rows(self) -> int:
        return sum(len(part.rows) for part in self.parts)

    def cells(self, name: str) -> list[Cells]:
        return [part.cells(name) for part in self.parts]

    def where(self, row: int) -> str:
        for part in self.parts:
            if row < len(part.rows):
                return part.where(row)
            row -= len(part.rows)
        raise IndexError(row)

    def take(self, rows: NDArray[np.intp]) -> "Stack":
        """The `rows`, which are in rising order and keep their numbers."""
        parts = []
        for part in self.parts:
            kept, rows = rows[rows < len(part.rows)], rows[rows >= len(part.rows)] - len(part.rows)
            columns = {name: cells.take(kept) for name, cells in part.columns.items()}
            parts.append(replace(part, columns=columns, rows=part.rows[kept]))
        return replace(self, parts=tuple(parts))


def named_columns(table: str, names: Sequence[str], cells: Sequence[Cells]) -> dict[str, Cells]:
    """The columns by name, which must not repeat."""
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(
                f"The column name {quoted(name)} appears {count} times in {table}. "
                "Give each column a name of its own."
            )
    return dict(zip(names, cells, strict=True))
