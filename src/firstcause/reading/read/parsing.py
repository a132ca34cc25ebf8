"""Parsing delimited text with Arrow, and what to do with the rows that do not fit."""

import re
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from firstcause.core.errors import InputError
from firstcause.core.spelling import counted
from firstcause.reading.limits import MAX_LINE_BYTES, check_shape
from firstcause.reading.notation import looks_numeric
from firstcause.reading.read.layout import filled_width
from firstcause.reading.read.raw import Reading, Rows
from firstcause.reading.read.trimming import is_remark

_END = "\uffff"
"""A line put after the last. It is a row of its own, unless a quotation mark is left open."""


@dataclass(frozen=True)
class Parser:
    """Rows are numbered from 1, as a spreadsheet does. A row may span several lines."""

    name: str
    delimiter: str

    def rows(self, text: bytes) -> dict[int, list[str]]:
        """The cells of every row of a short `text`, by the row's number."""
        table, numbers, uneven = self._parse(text, 1)
        single = zip(numbers.tolist(), table[0].to_pylist(), strict=True)
        return dict(sorted([*((number, [cell]) for number, cell in single), *uneven.items()]))

    def body(self, text: bytes, width: int, above: int, reading: Reading) -> tuple[Any, Rows]:
        """The rows of `text` after the first `above`, and their numbers."""
        table, numbers, uneven = self._parse(b"%b\n%b" % (text, _END.encode()), width)
        check_shape(self.name, table.num_rows, width)
        last = len(numbers) + len(uneven)
        breaks = np.zeros(last + 1, int)  # The line breaks within the cells of each row.
        if text.count(b"\n") + 2 != last:
            breaks[numbers] = _occurrences(table, "\n")
            breaks[list(uneven)] = ["".join(row).count("\n") for row in uneven.values()]
        lines = np.arange(last + 1) + np.cumsum(breaks) - breaks
        if (uneven.pop(last, None) or [cells[-1].as_py() for cells in table]) != [_END]:
            raise InputError(
                f"A quotation mark on line {lines[last]} of {self.name} is never closed. "
                "Close it or remove it."
            )
        first, end = np.searchsorted(numbers, [above + 1, last])
        table, numbers = table[first:end], numbers[first:end]
        broken = np.flatnonzero(breaks[numbers])
        delimiters = _occurrences(table.take(broken), self.delimiter)
        spanning = numbers[broken]
        for row in spanning[delimiters >= np.maximum(2, (width - 1) * breaks[spanning])][:1]:
            reading.warnings.append(
                f"Lines {lines[row]} to {lines[row] + breaks[row]} of {self.name} were read as one "
                "row, because quotation marks enclose them. If they are separate, remove the marks."
            )
        uneven = {number: row for number, row in sorted(uneven.items()) if number > above}
        if not (kept := self._fitted(table, numbers, uneven, lines, reading)):
            return table, numbers
        more = pa.table(list(zip(*kept.values(), strict=True)), schema=table.schema)
        numbers = np.append(numbers, list(kept))
        return pa.concat_tables([table, more]).take(numbers.argsort()), np.sort(numbers)

    def _parse(self, text: bytes, width: int) -> tuple[Any, Rows, dict[int, list[str]]]:
        """The rows with `width` cells, their numbers, and the other rows by number."""
        check_shape(self.name, 1, width)
        names, others = list(map(str, range(width))), []
        try:
            table = arrow_csv.read_csv(
                pa.py_buffer(text),
                arrow_csv.ReadOptions(
                    use_threads=False, block_size=MAX_LINE_BYTES, column_names=names
                ),
                arrow_csv.ParseOptions(
                    delimiter=self.delimiter,
                    newlines_in_values=b'"' in text,
                    ignore_empty_lines=False,
                    invalid_row_handler=lambda row: others.append(row) or "skip",  # type: ignore[func-returns-value]
                ),
                arrow_csv.ConvertOptions(
                    check_utf8=False, column_types=dict.fromkeys(names, pa.string())
                ),
            )
        except pa.ArrowInvalid as error:
            raise InputError(
                f"{self.name} has a row longer than the limit of {MAX_LINE_BYTES // 2**20} MiB. "
                "Look for a quotation mark that is never closed."
            ) from error
        uneven: dict[int, list[str]] = {}
        others.sort(key=lambda row: row.actual_columns)
        for count, group in groupby(others, lambda row: row.actual_columns):
            texts = {row.number: row.text for row in group}
            cells = self._parse("\n".join(texts.values()).encode(), count)[0].to_pydict().values()
            uneven |= dict(zip(texts, map(list, zip(*cells, strict=True)), strict=True))
        numbers = np.delete(np.arange(len(table) + len(uneven) + 1), [0, *uneven])
        return table, numbers, uneven

    def _fitted(
        self, table: Any, numbers: Rows, uneven: dict[int, list[str]], lines: Rows, reading: Reading
    ) -> dict[int, list[str]]:
        """The `uneven` rows that only have extra empty cells. Any other must be a comment."""
        width = table.num_columns
        filled = (i for i in reversed(range(len(numbers))) if any(c[i].as_py() for c in table))
        end = next((numbers[i] for i in filled), 0)
        kept, footnote = {}, 0
        for number, row in uneven.items():
            if not filled_width(row) or len(row) > width >= filled_width(row):
                kept[number] = [*row, *[""] * width][:width]
                ragged = footnote and any(row)
            elif ragged := not re.match(r"#(?!\w)", row[0]):
                footnote = footnote or number
                apart = footnote > end + 1 and not any(map(looks_numeric, row))
                ragged = number < end or not (apart or filled_width(row) == 1 == is_remark(row[0]))
            if ragged:
                found = len(uneven[footnote])
                remedy = "Quote the cells that hold the delimiter" if found > width else "Fill it"
                raise InputError(
                    f"Line {lines[footnote]} of {self.name} has {counted(found, 'cell')} where the "
                    f"header has {width}. {remedy}, or pass --delimiter if the file is split at "
                    "the wrong character."
                )
        if skipped := sorted(uneven.keys() - kept.keys()):
            count = counted(len(skipped), "line")
            reading.skipped(f"{count} of comment in {self.name}, first line {lines[skipped[0]]}")
        return kept


def _occurrences(table: Any, text: str) -> Rows:
    """How often `text` occurs in the cells of each row."""
    return np.asarray(sum(pc.count_substring(cells, text).to_numpy() for cells in table))
