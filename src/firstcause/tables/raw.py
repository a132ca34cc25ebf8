"""One source's cells before they are typed."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from firstcause.errors import InputError
from firstcause.tables.buffers import Texts, arrow_texts, take
from firstcause.tables.spelling import quoted

Cells: TypeAlias = Any
"""`Texts`, `CodedTexts`, or a NumPy array where the source says that the column holds numbers."""


@dataclass(frozen=True, eq=False)
class CodedTexts:
    """Text held as codes into `spellings`, with -1 for an empty cell. A spelling may be unused."""

    codes: NDArray[np.signedinteger[Any]]
    spellings: list[str]

    @cached_property
    def texts(self) -> Texts:
        positions = self.codes.astype(np.int64) % (len(self.spellings) + 1)
        return pa.chunked_array([take(arrow_texts([*self.spellings, ""]), positions)])


def first_texts(cells: Cells, count: int) -> list[str]:
    """The first `count` cells of a column of text."""
    if isinstance(cells, CodedTexts):
        return [cells.spellings[code] if code >= 0 else "" for code in cells.codes[:count].tolist()]
    texts: list[str] = cells.slice(0, count).to_pylist()
    return texts


@dataclass(frozen=True)
class Remarks:
    """What the steps of reading have assumed, and what they want the user to check."""

    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True, eq=False)
class RawTable:
    """`lines` numbers a file's rows as a spreadsheet would. `coded` names the columns of
    numbers that the source declares to be categories."""

    name: str
    columns: dict[str, Cells]
    n_rows: int
    lines: NDArray[np.int64] | None = None
    delimiter: str | None = None
    coded: frozenset[str] = frozenset()

    def spelled_out(self, name: str) -> Cells | None:
        """The column `name` as `Texts` or numbers, if the table has it."""
        cells = self.columns.get(name)
        return cells.texts if isinstance(cells, CodedTexts) else cells

    def where(self, row: int) -> str:
        if self.lines is None:
            return f"row {row} (from 0) of {self.name}"
        return f"row {self.lines[row]} of {self.name}"


def named_columns(table: str, names: Sequence[str], cells: Sequence[Cells]) -> dict[str, Cells]:
    """The columns by name, which must not repeat."""
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(
                f"The column name {quoted(name)} appears {count} times in {table}. "
                "Give each column a name of its own."
            )
    return dict(zip(names, cells, strict=True))
