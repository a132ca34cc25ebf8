"""Cells before they are typed, and the state that the steps of reading share."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from firstcause.errors import InputError
from firstcause.tables.options import ReadOptions
from firstcause.tables.spelling import quoted
from firstcause.text import in_words

Rows: TypeAlias = NDArray[np.int64]
Texts: TypeAlias = Any
"""An Arrow array of strings without nulls. An empty cell is an empty string."""
Cells: TypeAlias = Any
"""`Texts`, or what the source stores as categories (`Labels`) or as numbers (a float64 array)."""


@dataclass(frozen=True, eq=False)
class Labels:
    """Codes into `names`, with -1 for an empty cell."""

    codes: NDArray[Any]
    names: tuple[str, ...]
    ordered: bool = False

    @cached_property
    def counts(self) -> NDArray[np.intp]:
        return np.bincount(np.add(self.codes, 1, dtype=np.intp), minlength=len(self.names) + 1)[1:]

    @cached_property
    def texts(self) -> Texts:
        positions = self.codes.astype(np.intp) % (len(self.names) + 1)
        return pa.array([*self.names, ""], pa.large_string()).take(positions)

    def recoded(self, codes: Sequence[int], names: Sequence[str]) -> "Labels":
        """The rows of the i-th label get `codes[i]`, a code into the new `names`."""
        return Labels(np.array([*codes, -1], np.int32).take(self.codes), tuple(names))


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
    """`lines` numbers a file's rows as a spreadsheet would. Only a text file has a `delimiter`."""

    name: str
    columns: dict[str, Cells]
    n_rows: int
    lines: NDArray[np.int64] | None = None
    delimiter: str | None = None

    def spelled_out(self, name: str) -> Cells | None:
        """The column `name` as `Texts` or numbers, if the table has it."""
        cells = self.columns.get(name)
        return cells.texts if isinstance(cells, Labels) else cells

    def where(self, row: int) -> str:
        if self.lines is None:
            return f"row {row} (from 0) of {self.name}"
        return f"row {self.lines[row]} of {self.name}"


@dataclass(frozen=True, eq=False)
class Stack:
    """Tables one below the other, with a label each. A part need not have all of `names`."""

    parts: tuple[RawTable, ...]
    labels: tuple[str, ...]
    names: tuple[str, ...]

    @cached_property
    def n_rows(self) -> int:
        return sum(part.n_rows for part in self.parts)

    def where(self, row: int) -> str:
        for part in self.parts:
            if row < part.n_rows:
                return part.where(row)
            row -= part.n_rows
        raise IndexError(row)


def named_columns(table: str, names: Sequence[str], cells: Sequence[Cells]) -> dict[str, Cells]:
    """The columns by name, which must not repeat."""
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(
                f"The column name {quoted(name)} appears {count} times in {table}. "
                "Give each column a name of its own."
            )
    return dict(zip(names, cells, strict=True))
