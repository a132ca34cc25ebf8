"""One source's cells before they are typed."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from firstcause.errors import InputError
from firstcause.tables.spelling import quoted

Texts: TypeAlias = Any
"""An Arrow array of strings without nulls. An empty cell is an empty string."""
Cells: TypeAlias = Any
"""`Texts`, or a NumPy array where the source itself says that the column holds numbers."""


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
