"""Reading CSV and its relatives. The first lines give the layout, and Arrow parses the rest."""

import re
from itertools import takewhile

from firstcause.core.errors import InputError
from firstcause.reading.limits import MAX_LINE_BYTES, check_shape
from firstcause.reading.read.dialect import find_delimiter, named_delimiter
from firstcause.reading.read.layout import filled_width, find_layout, fitted_header
from firstcause.reading.read.parsing import TextFile, checked_lines
from firstcause.reading.read.raw import RawTable, Reading
from firstcause.reading.read.trimming import trimmed_table

_SAMPLE_CHARACTERS = 2**16
_SAMPLE_LINES = range(16, 500)
_NOT_TABLES = {
    "JSON without one record a line": re.compile(r'\s*(\[\s*[\[{]|\{\s*")'),
    "HTML or XML": re.compile(r"\s*<(\?xml|!doctype|html|table)", re.IGNORECASE),
}
_CONTROLS = re.compile("[\x01-\x08\x0e-\x19\x1c-\x1e]")


def read_delimited(data: bytes, name: str, reading: Reading) -> RawTable:
    """The table in the UTF-8 text `data`."""
    given = reading.options.delimiter
    if hint := re.match(rb'"?sep=([^\r\n])"?[,; ]*(?=[\r\n])', data):
        given, data = given or hint[1].decode(), data[hint.end() :]
    lines = _first_lines(data, name)
    delimiter = find_delimiter(lines) if given is None else named_delimiter(given)
    file = TextFile(data, name, delimiter).for_arrow()
    sample, ends = [], [0]
    for _, last, row in takewhile(lambda row: row[0] <= len(lines), file.rows()):
        check_shape(name, 1, len(row))
        sample.append(row)
        ends.append(last)
    position, above = find_layout(sample, name, reading)
    rows, header = [row for row in sample[above:] if filled_width(row)], None
    if position is not None:
        quotes = lines[ends[position]].startswith('"')
        header = fitted_header(sample[position], rows, name, reading, quotes, delimiter)
    table, numbers = file.body(len(header or rows[0]), ends[above], above, reading)
    return trimmed_table(name, header, table, numbers, reading, delimiter)


def _first_lines(data: bytes, name: str) -> list[str]:
    lines, size, filled = [], 0, 0
    for line in checked_lines(data, name):
        lines.append(line)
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
