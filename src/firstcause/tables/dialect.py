"""Which character separates the cells of a text file.

Sniffers expect the table to start on the first line, and may split at a decimal comma. So each
usual delimiter is tried on the first lines and judged by the rows that it gives. `csv.Sniffer`
proposes the unusual ones.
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
_SEPARATOR = re.compile(r"[\t;|,]")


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
    """The delimiter that gives the most regular rows and the cleanest cells."""
    lines = [line for line in lines if line.strip()]
    text = "".join(lines)
    scores = {delimiter: _score(lines, delimiter) for delimiter in _USUAL if delimiter in text}
    if any(scores.values()):
        return max(scores, key=scores.__getitem__)
    with suppress(csv.Error):
        delimiter = csv.Sniffer().sniff(text[:4096], _UNUSUAL).delimiter
        if delimiter in _UNUSUAL and delimiter in lines[0]:
            return delimiter
    # One column: any delimiter that the lines do not hold will do.
    return next((delimiter for delimiter in ",\t\x1f" if delimiter not in text), ",")


def _score(lines: Sequence[str], delimiter: str) -> float:
    rows: list[list[str]] = []
    with suppress(csv.Error):
        rows.extend(split_rows(lines, delimiter))
    lengths = Counter(len(row) for row in rows if len(row) > 1)
    if not lengths:
        return 0.0
    length, count = max(lengths.items(), key=lambda item: item[::-1])
    if delimiter in ", " and _is_one_column(rows, lines, length, delimiter):
        return 0.0
    cells = [cell for row in [row for row in rows if len(row) == length][-5:] for cell in row]
    clean = sum(looks_numeric(cell.strip()) or not _SEPARATOR.search(cell) for cell in cells)
    return count / len(lines) * (0.1 + clean / len(cells))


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
