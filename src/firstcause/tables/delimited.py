"""Reading CSV and its relatives.

Arrow parses a regular file. Whatever it stumbles on goes to the `csv` module, which is slower but
knows the line that it is on. Both leave every cell as text.
"""

import csv
import re
from collections.abc import Collection, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import TextIO

import numpy as np
import pyarrow as pa
import pyarrow.csv as arrow_csv
from numpy.typing import NDArray

from firstcause.errors import InputError
from firstcause.tables.buffers import Texts, joined
from firstcause.tables.dialect import find_delimiter, named_delimiter, split_rows
from firstcause.tables.identifiers import names_rows
from firstcause.tables.layout import (
    Row,
    filled_width,
    find_layout,
    is_remark,
    looks_numeric,
    trimmed_table,
)
from firstcause.tables.limits import MAX_LINE_BYTES, check_shape, long_cell
from firstcause.tables.raw import RawTable, Remarks
from firstcause.tables.spelling import counted, quoted
from firstcause.tables.unpacking import blocks

Body = tuple[list[Texts], NDArray[np.int64]]
"""The columns, and the number of each row."""

_SAMPLE_CHARACTERS = 2**16
_SAMPLE_LINES = range(16, 500)
_BLOCK_CELLS = 200_000
_END = "\ufdd0"
"""Follows the last line. It ends up inside a cell if a quotation mark is never closed."""
_NOT_TABLES = {
    "JSON": re.compile(r'\s*(\[\s*[\[{]|\{\s*")'),
    "HTML or XML": re.compile(r"\s*<(\?xml|!doctype|html|table)", re.IGNORECASE),
}


def read_delimited(
    path: Path, name: str, delimiter: str | None, wanted: Collection[str], remarks: Remarks
) -> RawTable:
    """The table in the UTF-8 file at `path`."""
    lines = _first_lines(path, name)
    for kind, start in _NOT_TABLES.items():
        if start.match("".join(lines[:3])):
            raise InputError(f"{name} is {kind}, not a table. Save it as CSV, xlsx or Parquet.")
    if lines and (hint := re.fullmatch(r'"?sep=(.)"?[,;]*\s*', lines[0])):
        delimiter, lines[0] = delimiter or hint[1], "\n"
    delimiter = find_delimiter(lines) if delimiter is None else named_delimiter(delimiter)
    sample, ends = [], [0]
    for line, row in _rows(iter(lines), delimiter, name, whole=False):
        check_shape(name, 1, len(row))
        sample.append(row)
        ends.append(line)
    if len(sample) < 2:
        with _opened(path) as file:  # An open quotation mark may have swallowed the sample.
            list(islice(_rows(_lines(file, name), delimiter, name), 2))
    layout = find_layout(sample, name, wanted, remarks)
    data = [row for row in sample[layout.first_data :] if filled_width(row)]
    header = None
    if layout.header is not None:
        header = _fitted(sample[layout.header], data)
        _refuse_unsplit(header, data, name)
        quotes = lines[ends[layout.header]].startswith('"')
        if _has_row_names(header, data, quotes or delimiter != ","):
            header = ["", *header]
            (remarks.notes if quotes else remarks.warnings).append(
                f"The header of {name} is one name short, so the first cell of each row "
                "was taken for a row name, as R writes it."
            )
    width = len(data[0] if header is None else header)
    skip = ends[layout.first_data]
    # Arrow would take runs of spaces for empty cells.
    regular = delimiter != " " and delimiter.isascii()
    body = _parse_quickly(path, delimiter, width, skip, layout.first_data) if regular else None
    if body is None:
        body = _parse_carefully(path, name, delimiter, width, layout.first_data, remarks)
    return trimmed_table(name, header, *body, remarks, delimiter)


def _opened(path: Path) -> TextIO:
    return path.open(encoding="utf-8-sig", newline="")


def _lines(file: TextIO, name: str) -> Iterator[str]:
    while line := file.readline(MAX_LINE_BYTES):
        if len(line) == MAX_LINE_BYTES:
            raise InputError(
                f"{name} has a line longer than the limit of {MAX_LINE_BYTES // 2**20} MiB. "
                "Check that it is a table with one row a line."
            )
        yield line


def _first_lines(path: Path, name: str) -> list[str]:
    lines: list[str] = []
    size = filled = 0
    with _opened(path) as file:
        for line in _lines(file, name):
            lines.append(line)
            size += len(line)
            filled += not (line.isspace() or line.startswith("#"))
            enough = size > _SAMPLE_CHARACTERS and filled >= _SAMPLE_LINES.start
            if enough or filled >= _SAMPLE_LINES.stop or size > MAX_LINE_BYTES // 8:
                break
    return lines


def _rows(
    lines: Iterator[str], delimiter: str, name: str, *, whole: bool = True
) -> Iterator[tuple[int, list[str]]]:
    """Each row with its last line. Unless `lines` are the `whole` file, a quote may stay open."""
    reader = split_rows(chain(lines, [_END]), delimiter)
    line = 0
    try:
        for row in reader:
            if row and _END in row[-1]:
                if whole and row[-1].strip() != _END:
                    raise InputError(
                        f"A quotation mark on line {line + 1} of {name} is never closed. "
                        "Close it or remove it."
                    )
                return
            line = reader.line_num
            yield line, row
    except csv.Error as error:
        raise long_cell(f"line {line + 1} of {name}") from error


def _fitted(header: Row, data: Sequence[Row]) -> list[str]:
    """`header` with one name for each cell of the rows, where the difference has a known cause."""
    names = list(header)
    if not data:
        return names
    length = sorted(map(len, data))[len(data) // 2]
    rows = [row for row in data if len(row) == length]
    if names[0].strip() == "#" and len(names) == length + 1:
        return names[1:]
    if re.fullmatch(r"# \S+", names[0]):  # As numpy.savetxt writes it.
        names[0] = names[0][2:]
    if max(map(filled_width, [names, *rows])) <= min(len(names), length):
        return [*names, *[""] * length][:length]
    return names


def _has_row_names(header: Row, data: Sequence[Row], no_split_numbers: bool) -> bool:
    """Whether most rows have one cell more than `header`, and the first is the row's own label."""
    firsts = [row[0].strip() for row in data if len(row) == len(header) + 1]
    if 2 * len(firsts) <= len(data) or len(set(firsts)) < len(firsts) or names_rows(header[0]):
        return False
    if all(cell.isdecimal() and len(cell) < 16 for cell in firsts):
        # Large numbers may be measurements that a comma split in two.
        return no_split_numbers or (len(firsts) > 1 and max(map(int, firsts)) <= 2 * len(firsts))
    return not all(map(looks_numeric, firsts))


def _refuse_unsplit(header: Row, data: Sequence[Row], name: str) -> None:
    if len(header) == 1 and data and any(d in header[0] and d in data[0][0] for d in ",;\t|"):
        raise InputError(
            f"{name} was read as the single column {quoted(header[0])}. Pass the right "
            "--delimiter, or remove the quotation marks if they enclose whole lines."
        )


def _parse_quickly(path: Path, delimiter: str, width: int, skip: int, above: int) -> Body | None:
    """The rows after `skip` lines, or None unless each is one line of `width` cells."""
    names = [str(position) for position in range(width)]
    block = min(max(2**20, width * 2**14), 2**26)
    try:
        with pa.OSFile(bytes(path)) as file:
            table = arrow_csv.read_csv(
                file,
                arrow_csv.ReadOptions(
                    use_threads=False, block_size=block, skip_rows=skip, column_names=names
                ),
                arrow_csv.ParseOptions(delimiter=delimiter, ignore_empty_lines=False),
                arrow_csv.ConvertOptions(
                    check_utf8=False, column_types=dict.fromkeys(names, pa.string())
                ),
            )
    except pa.ArrowInvalid:
        return None
    if any(b'"' in piece for piece in blocks(path)):  # Only a quoted cell can span lines.
        for text in chain.from_iterable(map(joined, table.columns)):
            if b"\n" in text or b"\r" in text or (b'"' in text and b' "' in text):
                return None
    return table.columns, np.arange(table.num_rows) + above + 1


def _parse_carefully(
    path: Path, name: str, delimiter: str, width: int, above: int, remarks: Remarks
) -> Body:
    chunks: list[list[Texts]] = [[] for _ in range(width)]
    numbers: list[int] = []
    with _opened(path) as file:
        rows = _regular_rows(
            _rows(_lines(file, name), delimiter, name), name, width, above, remarks
        )
        while block := list(islice(rows, max(1, _BLOCK_CELLS // width))):
            numbers.extend(number for number, _ in block)
            check_shape(name, len(numbers), width)
            cells = zip(*(row for _, row in block), strict=True)
            for column, texts in zip(chunks, cells, strict=True):
                column.append(pa.array(texts, pa.string()))
    columns = [pa.chunked_array(column, pa.string()) for column in chunks]
    return columns, np.array(numbers, dtype=np.int64)


def _regular_rows(
    rows: Iterator[tuple[int, list[str]]], name: str, width: int, above: int, remarks: Remarks
) -> Iterator[tuple[int, list[str]]]:
    """The rows of data with their numbers. Comments, and remarks at the end, may be ragged."""
    footnote: InputError | None = None
    skipped: list[str] = []
    end, apart, spanning = 0, False, False
    for number, (line, row) in enumerate(rows, 1):
        start, end = end + 1, line
        if number <= above:
            continue
        if len(row) == width or len(row) > width >= filled_width(row):
            if footnote and filled_width(row):
                raise footnote
            if end > start and not spanning and _swallows_rows(row, width):
                spanning = True
                remarks.warnings.append(
                    f"Lines {start} to {end} of {name} were read as one row, because quotation "
                    "marks enclose them. If they are separate rows, remove the marks."
                )
            apart = False
            yield number, row[:width]
        elif not filled_width(row):
            apart = True
        elif re.match(r"#(?!\w)", row[0]):
            skipped.append(row[0])
        else:
            ragged = _ragged(name, start, len(row), width)
            lone_remark = filled_width(row) == 1 and is_remark(row[0])
            if not lone_remark and not (apart and not any(map(looks_numeric, row))):
                raise footnote or ragged
            skipped.append(row[0])
            footnote = footnote or ragged
    if skipped:
        remarks.notes.append(
            f"Skipped {counted(len(skipped), 'line')} of comment in {name}, "
            f"starting with {quoted(skipped[0])}."
        )


def _swallows_rows(row: Row, width: int) -> bool:
    return any(
        cell.count(delimiter) >= max(2, (width - 1) * breaks)
        for cell in row
        if (breaks := cell.count("\n") or cell.count("\r"))
        for delimiter in ",;\t|"
    )


def _ragged(name: str, line: int, found: int, width: int) -> InputError:
    remedy = "Put quotes around cells that hold the delimiter" if found > width else "Complete it"
    return InputError(
        f"Line {line} of {name} has {counted(found, 'cell')} where the header has {width}. "
        f"{remedy}, or pass --delimiter if the file is split at the wrong character."
    )
