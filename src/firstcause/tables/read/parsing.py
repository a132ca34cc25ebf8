"""One Arrow call that parses delimited text, and what to do with the rows that do not fit."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any, TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv
from numpy.typing import NDArray

from firstcause.errors import InputError
from firstcause.tables.limits import MAX_LINE_BYTES, check_shape, long_cell
from firstcause.tables.notation import looks_numeric
from firstcause.tables.read.layout import filled_width
from firstcause.tables.read.raw import Reading
from firstcause.tables.read.trimming import is_remark
from firstcause.tables.spelling import counted, quoted


def checked_lines(text: TextIO, name: str) -> Iterator[str]:
    while line := text.readline(MAX_LINE_BYTES):
        if len(line) == MAX_LINE_BYTES:
            raise InputError(
                f"{name} has a line longer than the limit of {MAX_LINE_BYTES // 2**20} MiB. "
                "Check that it is a table with one row a line."
            )
        yield line


@dataclass(frozen=True)
class TextFile:
    """Rows are numbered from 1, as a spreadsheet does. A row may span several lines."""

    text: TextIO
    name: str
    delimiter: str

    def body(self, width: int, skip: int, above: int, reading: Reading) -> tuple[Any, NDArray[Any]]:
        """The rows after the first `above`, which take up `skip` lines, and their numbers."""
        table, uneven = self._parsed(width, skip, above)
        check_shape(self.name, table.num_rows, width)
        last = above + table.num_rows + len(uneven)
        numbers = np.delete(np.arange(above, last), [n - above - 1 for n in uneven]) + 1
        n_lines, tail = self._lines_and_tail()
        if (text := uneven.get(last)) is not None:
            left_open = text.count('"') % 2 == 1 and f'{self.delimiter}"' in self.delimiter + text
        else:
            cell = "".join(table[-1][-1:].to_pylist())
            left_open = ("\n" in cell or "\r" in cell) and not tail.rstrip().endswith(b'"')
        if left_open:
            raise self.open_quote(last)
        if n_lines - skip > last - above:
            self._warn_of_swallowed_rows(table, numbers, reading)
        # Empty lines at the end are not rows.
        last -= max(0, len(tail[len(tail.rstrip(b"\r\n ")) :].splitlines()) - 1)
        table, numbers = table.slice(0, np.sum(numbers <= last)), numbers[numbers <= last]
        uneven = {number: text for number, text in uneven.items() if number <= last}
        return self._with_uneven(table, numbers, uneven, reading) if uneven else (table, numbers)

    def _parsed(self, width: int, skip: int, above: int) -> tuple[Any, dict[int, str]]:
        """The rows of `width` cells as a table of text, and each other row by its number."""
        uneven: dict[int, str] = {}

        def set_aside(row: Any) -> str:
            uneven[row.number - skip + above] = row.text
            return "skip"

        self.text.seek(0)
        names = list(map(str, range(width)))
        try:
            table = arrow_csv.read_csv(
                self.text.buffer,
                arrow_csv.ReadOptions(
                    use_threads=False, block_size=MAX_LINE_BYTES, skip_rows=skip, column_names=names
                ),
                arrow_csv.ParseOptions(
                    delimiter=self.delimiter,
                    newlines_in_values=True,
                    ignore_empty_lines=False,
                    invalid_row_handler=set_aside,
                ),
                arrow_csv.ConvertOptions(
                    check_utf8=False, column_types=dict.fromkeys(names, pa.string())
                ),
            )
        except pa.ArrowInvalid as error:  # A row that outgrew Arrow's block.
            raise self.open_quote(None) from error
        return table, uneven

    def _lines_and_tail(self) -> tuple[int, bytes]:
        self.text.seek(0)
        breaks, tail = 0, b""
        while block := self.text.buffer.read(2**20):
            breaks += block.count(b"\n") or block.count(b"\r")
            tail = block if len(block) == 2**20 else tail + block
        return breaks + (not tail.endswith((b"\n", b"\r"))), tail

    def _with_uneven(
        self, table: Any, numbers: NDArray[Any], uneven: dict[int, str], reading: Reading
    ) -> tuple[Any, NDArray[Any]]:
        """Takes back rows that only have extra empty cells, and skips comments and footnotes."""
        width = table.num_columns
        filled = (i for i in reversed(range(len(numbers))) if any(c[i].as_py() for c in table))
        end = next((numbers[i] for i in filled), 0)
        kept, skipped, footnote = {}, [], None
        for number, text in uneven.items():
            try:
                row = next(csv.reader([text], delimiter=self.delimiter), [])
            except csv.Error as error:
                raise self.open_quote(number) from error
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

    def _warn_of_swallowed_rows(self, table: Any, numbers: NDArray[Any], reading: Reading) -> None:
        """Two stray quotation marks make one cell of all the rows between them."""
        for column in table.columns:
            spans = pc.or_(pc.match_substring(column, "\n"), pc.match_substring(column, "\r"))
            for row, cell in zip(
                np.flatnonzero(spans), column.filter(spans).to_pylist(), strict=True
            ):
                breaks = len(cell.splitlines()) - 1
                if cell.count(self.delimiter) >= max(2, (table.num_columns - 1) * breaks):
                    start = self._line(numbers[row])
                    reading.warnings.append(
                        f"Lines {start} to {start + breaks} of {self.name} were read as one row, "
                        "because quotation marks enclose them. If they are separate rows, remove "
                        "the marks."
                    )
                    return

    def _line(self, number: int | None) -> int:
        """Where the row `number` starts, or else the first row with an overlong cell."""
        self.text.seek(0)
        reader, end = csv.reader(checked_lines(self.text, self.name), delimiter=self.delimiter), 0
        with suppress(csv.Error):
            for _ in islice(reader, number and number - 1):
                end = reader.line_num
        return end + 1

    def open_quote(self, number: int | None) -> InputError:
        line = self._line(number)
        self.text.seek(0)
        if '"' not in next(islice(checked_lines(self.text, self.name), line - 1, None), ""):
            return long_cell(f"line {line} of {self.name}")
        return InputError(
            f"A quotation mark on line {line} of {self.name} is never closed. "
            "Close it or remove it."
        )

    def _ragged(self, number: int, found: int, width: int) -> InputError:
        remedy = (
            "Put quotes around cells that hold the delimiter" if found > width else "Complete it"
        )
        return InputError(
            f"Line {self._line(number)} of {self.name} has {counted(found, 'cell')} where the "
            f"header has {width}. {remedy}, or pass --delimiter if the file is split at the wrong "
            "character."
        )
