"""Reading CSV and its relatives. The first lines give the layout, and Arrow parses the rest."""

import csv
import re
from contextlib import ExitStack, suppress
from typing import TextIO

from firstcause.errors import InputError
from firstcause.tables.limits import MAX_LINE_BYTES, check_shape
from firstcause.tables.read import dialect
from firstcause.tables.read.layout import filled_width, find_layout, fitted_header
from firstcause.tables.read.parsing import TextFile, checked_lines
from firstcause.tables.read.raw import RawTable, Reading
from firstcause.tables.read.trimming import trimmed_table
from firstcause.tables.read.unpacking import scratch_text

_SAMPLE_CHARACTERS = 2**16
_SAMPLE_LINES = range(16, 500)
_NOT_TABLES = {
    "JSON without one record a line": re.compile(r'\s*(\[\s*[\[{]|\{\s*")'),
    "HTML or XML": re.compile(r"\s*<(\?xml|!doctype|html|table)", re.IGNORECASE),
}
_CONTROLS = re.compile("[\x01-\x08\x0e-\x19\x1c-\x1e]")


def read_delimited(text: TextIO, name: str, reading: Reading, cleanup: ExitStack) -> RawTable:
    """The table in `text`, whose bytes are UTF-8."""
    lines, delimiter = _first_lines(text, name), reading.options.delimiter
    if lines and (hint := re.fullmatch(r'"?sep=(.)"?[,;]*\s*', lines[0])):
        delimiter, lines[0] = delimiter or hint[1], "\n"
    found = (
        dialect.find_delimiter(lines) if delimiter is None else dialect.named_delimiter(delimiter)
    )
    plain = dialect.plain_delimiter(found)
    padded = any(f'{found} "' in line for line in lines) or f"{found} " in "".join(lines[:1])
    if found == " " or found != plain or padded:
        lines = [dialect.plain_line(line, found) for line in lines]
        text.seek(0)
        text, original = scratch_text(cleanup), text
        text.writelines(dialect.plain_line(line, found) for line in checked_lines(original, name))
    file = TextFile(text, name, plain)

    # The extra empty line ends up in a row only if the sample stops inside quotation marks.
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


def _first_lines(text: TextIO, name: str) -> list[str]:
    lines: list[str] = []
    size = filled = 0
    for line in checked_lines(text, name):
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
