"""Which character separates the cells of a text file.

Usually only one of the common delimiters splits the first lines into rows of one length. Where
several do, as with semicolons and decimal commas, CleverCSV chooses by the cells that each gives.
It is slow to import, so a plain file never waits for it.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from firstcause.errors import InputError
from firstcause.tables.layout import looks_numeric

if TYPE_CHECKING:
    from _csv import Reader

_USUAL = "\t;|, "
_UNUSUAL = ":~^\x1f"
_NAMED = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "pipe": "|"}
_QUOTED_OR_TAB = re.compile(r'("[^"]*")|\t')
_JUDGED_CHARACTERS = 8000


def named_delimiter(name: str) -> str:
    delimiter = _NAMED.get(name.lower(), name)
    if len(delimiter) != 1 or delimiter in '"\r\n\0':
        raise InputError(f"--delimiter takes one character, 'tab' or 'space', not {name!r}.")
    return delimiter


def split_rows(lines: Iterable[str], delimiter: str) -> "Reader":
    """The rows of `lines`. A space as the delimiter stands for any run of spaces and tabs."""
    if delimiter == " ":
        lines = (
            (_QUOTED_OR_TAB.sub(lambda m: m[1] or " ", line) if "\t" in line else line).strip()
            + "\n"
            for line in lines
        )
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


def find_delimiter(lines: Sequence[str]) -> str:
    """The delimiter of the table in `lines`, which may start with a title."""
    lines = [line.replace("\0", "") for line in lines if line.strip()]
    text = "".join(lines)
    usual = [delimiter for delimiter in _USUAL if delimiter in text]
    unusual = [delimiter for delimiter in _UNUSUAL if lines and delimiter in lines[0]]
    for delimiters in (usual, unusual):
        regular = {delimiter: _regular_lines(lines, delimiter) for delimiter in delimiters}
        if most := max(map(len, regular.values()), default=0):
            rivals = [d for d in delimiters if 2 * len(regular[d]) > most]
            if len(rivals) == 1:
                return rivals[0]
            shared = sorted({i for delimiter in rivals for i in regular[delimiter]})
            return _arbitrated([lines[i] for i in shared], rivals)
    # One column: any delimiter that the lines do not hold will do.
    return next((delimiter for delimiter in ",\t\x1f" if delimiter not in text), ",")


def _regular_lines(lines: Sequence[str], delimiter: str) -> list[int]:
    """The lines that end a row of the commonest length, if that is above one."""
    rows: dict[int, list[str]] = {}
    reader = split_rows(lines, delimiter)
    with suppress(csv.Error):
        for row in reader:
            rows[reader.line_num - 1] = row
    lengths = Counter(len(row) for row in rows.values() if len(row) > 1)
    if not lengths:
        return []
    length = max(lengths, key=lambda length: (lengths[length], length))
    if delimiter in ", " and _is_one_column(list(rows.values()), lines, length, delimiter):
        return []
    return [i for i, row in rows.items() if len(row) == length]


def _arbitrated(lines: Sequence[str], rivals: list[str]) -> str:
    import clevercsv

    count = max(3, _JUDGED_CHARACTERS // len(lines[-1]))
    sample = "".join(line[:_JUDGED_CHARACTERS].strip("\r\n") + "\n" for line in lines[:count])
    with suppress(clevercsv.Error):
        dialect = clevercsv.Detector().detect(sample, rivals)
        if dialect is not None and dialect.delimiter in rivals:
            return str(dialect.delimiter)
    return rivals[0]


def _is_one_column(
    rows: Sequence[Sequence[str]], lines: Sequence[str], length: int, delimiter: str
) -> bool:
    """Whether the splits come from decimal commas, or from spaces inside the only column."""
    if delimiter == " ":
        if 2 * sum(len(row) == length for row in rows) <= len(rows):
            return True
        if len(rows[0]) > 1:
            return False
        # One word on the first line is a header, unless the next line could be one.
        later = {cell for row in rows[2:] for cell in row}
        return length == 2 and any(looks_numeric(cell) or cell in later for cell in rows[1])
    numbers = all(looks_numeric(line.strip()) for line in lines[1:])
    return length == 2 and len(rows[0]) == 1 and numbers
