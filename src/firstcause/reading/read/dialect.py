"""Which character separates the cells of a text file."""

import csv
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

from firstcause.core.errors import InputError
from firstcause.reading.notation import looks_numeric

_NAMED = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "pipe": "|"}
_JUDGED_CHARACTERS = 8000


def named_delimiter(name: str) -> str:
    delimiter = _NAMED.get(name.lower(), name)
    if len(delimiter) != 1 or delimiter in '"\r\n\0':
        raise InputError(f"--delimiter takes one character, 'tab' or 'space', not {name!r}.")
    return delimiter


def split_lines(lines: Iterable[str], delimiter: str) -> Any:
    """A `csv.reader`. Where the delimiter is a space, any run of spaces and tabs is one."""
    if delimiter == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


def find_delimiter(lines: Sequence[str]) -> str:
    """CleverCSV's choice among the characters that split most of `lines` evenly.

    On its own it would split a title, or a single column of dates or decimal commas.
    """
    lines = [line for line in lines if line.strip()]
    for usual in ("\t;|, ", [d for d in ":~^\x1f" if lines and d in lines[0]]):
        even = {delimiter: _evenly_split(lines, delimiter) for delimiter in usual}
        most = max(map(len, even.values()), default=0)
        rivals = [delimiter for delimiter in usual if 2 * len(even[delimiter]) > most > 0]
        if len(rivals) > 1:
            import clevercsv  # It takes 0.4 s to import, and most files leave no doubt.

            shared = sorted({i for delimiter in rivals for i in even[delimiter]})
            shared = shared[: max(3, _JUDGED_CHARACTERS // len(lines[-1]))]
            sample = "".join(lines[i][:_JUDGED_CHARACTERS].strip("\r\n") + "\n" for i in shared)
            with suppress(clevercsv.Error):
                dialect = clevercsv.Detector().detect(sample.replace("\0", ""), rivals)
                rivals = [d for d in rivals if dialect and d == dialect.delimiter] or rivals
        if rivals:
            return rivals[0]
    # One column: any delimiter that the lines do not hold will do.
    return next((d for d in ",\t\x1f" if not any(d in line for line in lines)), ",")


def _evenly_split(lines: Sequence[str], delimiter: str) -> list[int]:
    """The lines that end a row of the commonest length, if that is above one."""
    rows: dict[int, list[str]] = {}
    reader = split_lines(lines, delimiter)
    with suppress(csv.Error):
        for row in reader:
            rows[reader.line_num - 1] = row
    lengths = Counter(len(row) for row in rows.values() if len(row) > 1)
    if not lengths:
        return []
    length = max(lengths, key=lambda length: (lengths[length], length))
    first, *rest = rows.values()
    # Under a header of one name, the splits may be decimal commas or spaces within labels.
    lone = len(first) == 1 and length == 2
    if delimiter == "," and lone and all(looks_numeric(line.strip()) for line in lines[1:]):
        return []
    if delimiter == " ":
        later = {cell for row in rest[1:] for cell in row}
        lone = lone and any(looks_numeric(cell) or cell in later for cell in rest[0])
        if lone or 2 * lengths[length] <= len(rows):
            return []
    return [i for i, row in rows.items() if len(row) == length]
