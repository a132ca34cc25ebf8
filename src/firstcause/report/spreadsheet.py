"""Tables as delimited text in which no cell is a formula or holds a control character."""

from typing import Any

import pandas as pd

from firstcause.core.text import printable, spreadsheet_cell


def to_csv(table: pd.DataFrame, *, separator: str = ",", newline: str = "\r\n") -> str:
    """A named index becomes the first column."""
    table = table.rename(index=_safe, columns=_safe)
    for name in table.select_dtypes(exclude="number").columns:
        table[name] = table[name].map(_safe)
    return table.to_csv(sep=separator, index=table.index.name is not None, lineterminator=newline)


def _safe(cell: Any) -> Any:
    return spreadsheet_cell(printable(cell)) if isinstance(cell, str) else cell
