"""Reading CSV and its relatives. The first lines give the layout, and Arrow parses the rest."""

import csv
import re
from collections.abc import Iterator
from contextlib import ExitStack, suppress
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
from firstcause.tables.read import dialect
from firstcause.tables.read.layout import filled_width, find_layout, fitted_header
from firstcause.tables.read.raw import RawTable, Reading
from firstcause.tables.read.trimming import is_remark, trimmed_table
from firstcause.tables.read.unpacking import scratch_text
from firstcause.tables.spelling import counted, quoted

_SAMPLE_CHARACTERS = 2**16
_SAMPLE_LINES = range(16, 500)
_NOT_TABLES = {
    "JSON without one record a line": re.compile(r'\s*(\[\s*[\[{]|\{\s*")'),
    "HTML or XML": re.compile(r"\s*<(\?xml|!doctype|html|table)", re.IGNORECASE),
}
_CONTROLS = re.compile("[\x01-\x08\x0e-\x19\x1c-\x1e]")


def read_delimited(text: TextIO, name: str, reading: Reading, end: ExitStack) -> RawTable:
    """The table in `text`, whose bytes are UTF-8."""
    lines, delimiter = _first_lines(text, name), reading.options.delimiter
    if lines and (hint := re.fullmatch(r'"?sep=(.)"?[,;]*\s*', lines[0])):
        delimiter, lines[0] = delimiter or hint[1], "\n"
    found = (
        dialect.find_delimiter(lines) if delimiter is None else dialect.named_delimiter(delimiter)
    )
    plain = dialect.plain_delimiter(found)
    if found == " " or found != plain or any(f"{found} " in line for line in lines):
        lines = [dialect.plain_line(line, found) for line in lines]
        text.seek(0)
        text, original = scratch_text(end), text
        text.writelines(dialect.plain_line(line, found) for line in _lines(original, name))
    file = _File(text, name, plain)

    sample, ends, reader = [], [0], csv.reader([*lines, ""], delimiter=plain)
    with suppress(csv.Error):  # An open quotation mark, which Arrow will meet too.
        for row in reader:
            if reader.line_num <= len(lines):
                check_shape(name, 1, len(row))
                sample.append(row)
                ends.append(reader.line_num)
    if not any(map(filled_width, sample)) and ends[-1] < len(lines):
        raise file.open_quote(len(sample) + 1)
    position, above = find_layout(sample, name, reading)
    data = [row for row in sample[above:] if filled_width(row)]
    header = None
    if position is not None:
        quotes = lines[ends[position]].startswith('"')
        header = fitted_header(sample[position], data, name, reading, quotes, found)
    width = len(data[0] if header is None else header)
    if not data and ends[-1] == len(lines):
        raise InputError(f"{name} has a header but no rows of data. Check how it was exported.")
    table, numbers = file.body(width, ends[above], above, reading)
    return trimmed_table(name, header, table, numbers, reading, found)


def _lines(text: TextIO, name: str) -> Iterator[str]:
    while line := text.readline(MAX_LINE_BYTES):
        if len(line) == MAX_LINE_BYTES:
            raise InputError(
                f"{name} has a line longer than the limit of {MAX_LINE_BYTES // 2**20} MiB. "
                "Check that it is a table with one row a line."
            )
        yield line


def _first_lines(text: TextIO, name: str) -> list[str]:
    lines: list[str] = []
    size = filled = 0
    for line in _lines(text, name):
        lines.append(line if lines else line.removeprefix("\ufeff"))
        size += len(line)
        filled += not (line.isspace() or line.startswith("#"))
        enough = size > _SAMPLE_CHARACTERS and filled >= _SAMPLE_LINES.start
        if enough or filled >= _SAMPLE_LINES.stop or size > MAX_LINE_BYTES // 8:
            break
    start = "".join(lines)[:4096]
    kind = next((kind for kind, form in _NOT_TABLES.items() if form.match(start)), None)
    # Fixed-width exports pad their text with NULs, so a few do not make a file binary.
    if kind or 100 * len(_CONTROLS.findall(start)) + 2 * start.count("\0") > len(start):
        raise InputError(f"{name} is {kind or 'a binary file'}. Save it as CSV, xlsx or Parquet.")
    return lines


@dataclass(frozen=True)
class _File:
    """Rows are numbered from 1, as a spreadsheet does. A row may span several lines."""

    text: TextIO
    name: str
    delimiter: str

    def body(self, width: int, skip: int, above: int, reading: Reading) -> tuple[Any, NDArray[Any]]:
        """The rows after the first `above`, which take up `skip` lines, and their numbers."""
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
        check_shape(self.name, table.num_rows, width)
        last = above + table.num_rows + len(uneven)
        numbers = np.delete(np.arange(above, last), [n - above - 1 for n in uneven]) + 1

        self.text.seek(0)
        rows, breaks, tail = last, 0, b""
        while block := self.text.buffer.read(2**20):
            breaks += block.count(b"\n") or block.count(b"\r")
            tail = block if len(block) == 2**20 else tail + block
        breaks += not tail.endswith((b"\n", b"\r"))
        if last in uneven:
            left_open = (
                uneven[last].count('"') % 2 == 1
                and f'{self.delimiter}"' in self.delimiter + uneven[last]
            )
        else:
            cell = "".join(table[-1][-1:].to_pylist())
            left_open = ("\n" in cell or "\r" in cell) and not tail.rstrip().endswith(b'"')
        if left_open:
            raise self.open_quote(last)
        # Empty lines at the end are not rows.
        last -= max(0, len(tail[len(tail.rstrip(b"\r\n ")) :].splitlines()) - 1)
        table, numbers = table.slice(0, np.sum(numbers <= last)), numbers[numbers <= last]
        if breaks > skip - above + rows:
            self._warn_of_swallowed_rows(table, numbers, reading)
        uneven = {number: text for number, text in uneven.items() if number <= last}
        return self._with_uneven(table, numbers, uneven, reading) if uneven else (table, numbers)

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
        reader, end = csv.reader(_lines(self.text, self.name), delimiter=self.delimiter), 0
        with suppress(csv.Error):
            for _ in islice(reader, number and number - 1):
                end = reader.line_num
        return end + 1

    def open_quote(self, number: int | None) -> InputError:
        line = self._line(number)
        self.text.seek(0)
        if '"' not in next(islice(_lines(self.text, self.name), line - 1, None), ""):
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
