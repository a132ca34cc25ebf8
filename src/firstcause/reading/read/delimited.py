"""Reading CSV and its relatives. The first lines give the delimiter and the layout."""

import re

from firstcause.core.errors import InputError
from firstcause.reading.notation import looks_numeric
from firstcause.reading.read.layout import filled_width, find_layout, fitted_header
from firstcause.reading.read.parsing import Parser
from firstcause.reading.read.raw import RawTable, Reading
from firstcause.reading.read.trimming import trimmed_table

_NAMED = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "pipe": "|"}
_SAMPLE_BYTES = 2**16
_SAMPLE_LINES = range(16, 500)
_SNIFFED_CHARACTERS = 6000
_NOT_TABLES = {
    "JSON without one record a line": re.compile(r'\s*(\[\s*[\[{]|\{\s*")'),
    "HTML or XML": re.compile(r"\s*<(\?xml|!doctype|html|table)", re.IGNORECASE),
    "a binary file": re.compile(r"(?s)\0{9}|(.{0,200}?[\x01-\x08\x0e-\x19\x1c-\x1e]){3}"),
}


def read_delimited(data: bytes, name: str, reading: Reading) -> RawTable:
    """The table in the UTF-8 text `data`, which has no empty line at its end."""
    given = reading.options.delimiter
    data = data if b"\n" in data else data.replace(b"\r", b"\n")
    if hint := re.match(rb'"?sep=([^\r\n])"?[,; ]*(?=[\r\n])', data):
        given, data = given or hint[1].decode(), data[hint.end() :]
    start = _first_lines(data).decode()
    for kind, form in _NOT_TABLES.items():
        if form.match(start):
            raise InputError(f"{name} is {kind}. Save it as CSV, xlsx or Parquet.")
    delimiter = _sniffed(start) if given is None else _NAMED.get(given.lower(), given)
    if len(delimiter) != 1 or delimiter in '"\r\n\0':
        raise InputError(f"--delimiter takes one character, 'tab' or 'space', not {given!r}.")
    data, parser = _for_arrow(data, name, delimiter)
    sample = list(parser.rows(_first_lines(data) or b"\n").values())
    position, above = find_layout(sample, name, reading)
    rows, header = [row for row in sample[above:] if filled_width(row)], None
    if position is not None:
        quoted = re.split(r"\r\n?|\n", start)[position].startswith('"')
        header = fitted_header(sample[position], rows, name, reading, quoted or delimiter != ",")
    table, numbers = parser.body(data, len(header or rows[0]), above, reading)
    return trimmed_table(name, header, table, numbers, reading, delimiter)


def _first_lines(data: bytes) -> bytes:
    for filled, line in enumerate(re.finditer(rb"(?m)^[^#\r\n].*", data), 1):
        if filled >= (_SAMPLE_LINES.start if line.end() > _SAMPLE_BYTES else _SAMPLE_LINES.stop):
            return data[: line.end()]
    return data


def _sniffed(text: str) -> str:
    """CleverCSV's choice among the delimiters that most lines hold."""
    lines = [line.strip(" \r") for line in text.split("\n") if line.strip() and line[0] != "#"]
    common = [d for d in "\t;|, :~^\x1f" if 2 * sum(d in line for line in lines) >= len(lines) > 0]
    common = [d for d in common if d in "\t;|, "] or [d for d in common if d in lines[0]]
    # Under a header of one name, a comma is a decimal mark, and a space is part of a label.
    if len(lines) > 1 and (looks_numeric(lines[1]) or lines[1] in lines[2:]):
        common = [d for d in common if d in lines[0] or d in "\t;|"]
    if len(common) < 2:
        return common[0] if common else "\x1f"

    import clevercsv

    count = max(3, _SNIFFED_CHARACTERS // len(lines[len(lines) // 2]))
    held = [line[:_SNIFFED_CHARACTERS] for line in lines if any(d in line for d in common)]
    sample = re.sub(" +", " ", "\n".join(held[:count])).replace("\0", "")
    dialect = clevercsv.Detector().detect(sample, common, method="consistency")
    return str(dialect and dialect.delimiter) if dialect and dialect.delimiter else common[0]


def _for_arrow(data: bytes, name: str, delimiter: str) -> tuple[bytes, Parser]:
    """Arrow needs one ASCII character between cells, and no space before a quotation mark."""
    mark = re.escape(delimiter.encode())
    padded = b'"' in data and re.search(mark + rb' +"(?!"\w)', data)
    if delimiter != " " and delimiter.isascii() and not padded:
        return data, Parser(name, delimiter)
    between = rb"[ \t]++(?!\r?$)" if delimiter == " " else mark + b" *"
    cells = re.compile(rb'(?m)(?:^ *|(%b))("(?:[^"]|"")*+")?' % between)
    return cells.sub(lambda m: b"\x1f" * bool(m[1]) + (m[2] or b""), data), Parser(name, "\x1f")
