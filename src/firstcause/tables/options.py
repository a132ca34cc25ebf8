"""How to read a table, where the table cannot say so itself."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class ReadOptions:
    """Each field is a flag of the commands and a keyword in Python. None means "detect it".

    `missing` holds `"COL=VALUE"` strings, or maps a column to a code or a list of codes.
    A single string may stand for a list of one.
    """

    categorical: str | Sequence[str] = ()
    numeric: str | Sequence[str] = ()
    missing: str | Sequence[str] | Mapping[str, object] = ()
    sheet: str | int | None = None
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
