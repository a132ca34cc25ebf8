"""One Arrow call that parses delimited text, and what to do with the rows that do not fit."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv as arrow_csv

from firstcause.core.errors import InputError
from firstcause.core.spelling import counted, quoted
from firstcause.reading.limits import MAX_LINE_BYTES, check_shape, long_cell, long_line
from firstcause.reading.notation import looks_numeric
from firstcause.reading.read.dialect import split_lines
from firstcause.reading.read.layout import filled_width
from firstcause.reading.read.raw import Reading, Rows
from firstcause.reading.read.trimming import is_remark, no_rows

_END = "\uffff"
"""A line put after the last. It is a row of its own, unless a quotation mark is left open."""


def checked_lines(data: bytes, name: str) -> Iterator[str]:
    with io.TextIOWrapper(io.BytesIO(data), "utf-8", newline="") as text:
        while line := text.readline(MAX_LINE_BYTES):
            if len(line) == MAX_LINE_BYTES:
                raise long_line(name)
            yield line


@dataclass(frozen=True)
class TextFile:
    """Rows are numbered from 1, as a spreadsheet does. A row may span several lines."""

    data: bytes
    name: str
    delimiter: str

    def rows(self) -> Iterator[tuple[int, int, list[str]]]:
        """Each row's first line, last line and cells. Arrow is faster, but counts no lines."""
        first = 1
        reader = split_lines(chain(checked_lines(self.data, self.name), [_END]), self.delimiter)
        with suppress(csv.Error):  # A cell that is far too long.
            for row in reader:
                if row == [_END]:
                    return
                if row and _END in row[-1]:
                    break
                yield first, reader.line_num, row
                first = reader.line_num + 1
        if '"' not in next(islice(checked_lines(self.data, self.name), first - 1, None), ""):
            raise long_cell(f"line {first} of {self.name}")
        raise InputError(
            f"A quotation mark on line {first} of {self.name} is never closed. "
            "Close it or remove it."
        )

    def for_arrow(self) -> "TextFile":
        """The same lines with one ASCII character between cells, and no space before a quote."""
        padded = re.compile(re.escape(self.delimiter).encode() + rb' +"(?!"\w)')
        plain = self.delimiter != " " and self.delimiter.isascii()
        if plain and not padded.search(self.data, 0, self.data.rfind(b'"') + 2):
            return self
        csv.writer(text := io.StringIO()).writerows(row for _, _, row in self.rows())
        return TextFile(text.getvalue().encode(), self.name, ",")

    def body(self, width: int, skip: int, above: int, reading: Reading) -> tuple[Any, Rows]:
        """The rows after the first `above`, which take up `skip` lines, and their numbers."""
        uneven: dict[int, str] = {}

        def set_aside(row: Any) -> str:
            uneven[row.number - skip + above] = row.text
            return "skip"

        # Empty lines at the end are not rows.
        data, names = self.data, list(map(str, range(width)))
        end = len(data) - len(tail := data[-MAX_LINE_BYTES:]) + len(tail.rstrip(b"\r\n "))
        lines = 1 + (data.count(b"\n", 0, end) or data.count(b"\r", 0, end))
        if lines <= skip:
            raise no_rows(self.name)
        try:
            table = arrow_csv.read_csv(
                pa.py_buffer(data)[:end],
                arrow_csv.ReadOptions(
                    use_threads=False, block_size=MAX_LINE_BYTES, skip_rows=skip, column_names=names
                ),
                arrow_csv.ParseOptions(
                    delimiter=self.delimiter,
                    newlines_in_values=data.rfind(b'"') > data.find(b"\n"),
                    ignore_empty_lines=False,
                    invalid_row_handler=set_aside,
                ),
                arrow_csv.ConvertOptions(
                    check_utf8=False, column_types=dict.fromkeys(names, pa.string())
                ),
            )
        except pa.ArrowInvalid as error:  # A row that outgrew Arrow's block.
            self._check_quotes(width, reading)
            raise long_line(self.name) from error
        check_shape(self.name, table.num_rows, width)
        count, last_line = table.num_rows + len(uneven), data.rfind(b"\n", 0, end) + 1
        if skip + count != lines or data.count(b'"', last_line) % 2:
            self._check_quotes(width, reading)
        numbers = np.delete(np.arange(above, above + count), [n - above - 1 for n in uneven]) + 1
        return self._with_uneven(table, numbers, uneven, reading) if uneven else (table, numbers)

    def _check_quotes(self, width: int, reading: Reading) -> None:
        """Refuses an open quotation mark. Two stray ones make one cell of the rows between them."""
        swallowed = [
            (first, last)
            for first, last, row in self.rows()
            if first < last
            and any(c.count(self.delimiter) >= max(2, (width - 1) * (last - first)) for c in row)
        ]
        for first, last in swallowed[:1]:
            reading.warnings.append(
                f"Lines {first} to {last} of {self.name} were read as one row, because quotation "
                "marks enclose them. If they are separate rows, remove the marks."
            )

    def _with_uneven(
        self, table: Any, numbers: Rows, uneven: dict[int, str], reading: Reading
    ) -> tuple[Any, Rows]:
        """Takes back rows that only have extra empty cells, and skips comments and footnotes."""
        width = table.num_columns
        filled = (i for i in reversed(range(len(numbers))) if any(c[i].as_py() for c in table))
        end = next((numbers[i] for i in filled), 0)
        kept, skipped, footnote = {}, [], None
        for number, text in uneven.items():
            try:
                row: list[str] = next(split_lines([text], self.delimiter), [])
            except csv.Error as error:
                raise long_cell(f"row {number} of {self.name}") from error
            if not filled_width(row) or len(row) > width >= filled_width(row):
                kept[number] = [*row, *[""] * width][:width]
                continue
            skipped.append(row[0])
            if not re.match(r"#(?!\w)", row[0]):
                footnote = footnote or (number, len(row))
                apart = footnote[0] > end + 1 and not any(map(looks_numeric, row))
                if number < end or not (apart or (filled_width(row) == 1 and is_remark(row[0]))):
                    raise self._ragged(*footnote, width)
        if footnote and any(number > footnote[0] and any(row) for number, row in kept.items()):
            raise self._ragged(*footnote, width)
        if skipped:
            count = counted(len(skipped), "line")
            reading.skipped(
                f"{count} of comment in {self.name}, starting with {quoted(skipped[0])}"
            )
        if not kept:
            return table, numbers
        more = pa.table(list(zip(*kept.values(), strict=True)), schema=table.schema)
        numbers = np.append(numbers, list(kept))
        return pa.concat_tables([table, more]).take(numbers.argsort()), np.sort(numbers)

    def _ragged(self, number: int, found: int, width: int) -> InputError:
        line, _, _ = next(islice(self.rows(), number - 1, None))
        remedy = (
            "Put quotes around cells that hold the delimiter" if found > width else "Complete it"
        )
        return InputError(
            f"Line {line} of {self.name} has {counted(found, 'cell')} where the header has "
            f"{width}. {remedy}, or pass --delimiter if the file is split at the wrong character."
        )
