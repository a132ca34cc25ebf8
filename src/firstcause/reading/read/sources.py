"""Whatever the user passes, as tables stacked under one set of column names."""

import os
import re
import sys
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.compute as pc

from firstcause.core.errors import InputError
from firstcause.core.spelling import Names
from firstcause.reading.limits import check_size
from firstcause.reading.options import listed
from firstcause.reading.read.delimited import read_delimited
from firstcause.reading.read.formats import read_stored, stored_format
from firstcause.reading.read.frames import read_frame
from firstcause.reading.read.raw import Cells, RawTable, Reading, Stack, are_floats
from firstcause.reading.read.unpacking import as_utf8, read_stream, unpacked

_JSON_LINES = re.compile(rb'((#|//|```).*\n)*\s*\{\s*"(.*\}[ \t]*(\r|\n|$)|.{50000})')


def read_sources(source: Any, reading: Reading) -> Stack:
    """Read every table in `source`."""
    labelled = _labelled(source)
    parts, labels = [], []
    for label, item in labelled:
        if _is_path(item):
            tables = _read_path(os.fspath(item), reading)
        else:
            name = "the table" if len(labelled) == 1 else f"table {label}"
            tables = {"": read_frame(item, name, reading)}
        for sheet, table in tables.items():
            if not table.columns:
                raise InputError(f"There are no columns in {table.name}. Pass a table with some.")
            table.check_lengths()
            parts.append(table)
            labels.append(f"{label} / {sheet}" if sheet and len(labelled) > 1 else sheet or label)
    stack = _aligned(parts, tuple(labels))
    for name in map(Names(stack.names).require, listed(reading.options.fill_down)):
        for part in (part for part in stack.parts if name in part.columns):
            part.columns[name] = _filled_down(part.columns[name])
    return stack


def _filled_down(cells: Cells) -> Cells:
    """Each empty cell takes the value of the nearest one above it that has any."""
    text = pc.ascii_trim_whitespace(cells.cast("large_string"))
    empty = np.asarray(pc.equal(text, "nan" if are_floats(cells) else ""))
    return cells.take(np.maximum.accumulate(np.where(empty, 0, np.arange(len(empty)))))


def _is_path(item: object) -> bool:
    return isinstance(item, str | os.PathLike)


def _is_table(item: Any) -> bool:
    if isinstance(item, Mapping):
        return all(np.ndim(column) == 1 for column in item.values())
    if isinstance(item, np.ndarray) and item.dtype.names:
        return True
    return _is_path(item) or len(getattr(item, "shape", ())) == 2 or hasattr(item, "collect")


def _labelled(source: Any) -> list[tuple[str, Any]]:
    """Each table in `source`, with the name that it has as a batch."""
    if isinstance(source, Mapping | list | tuple) and not source:
        raise InputError("No table was given. Pass at least one file or frame.")
    if isinstance(source, Mapping) and all(map(_is_table, source.values())):
        return [(str(key), item) for key, item in source.items()]
    several = isinstance(source, list | tuple) and all(map(_is_table, source))
    items = list(source) if several else [source]
    if not all(map(_is_path, items)):
        return [(str(number), item) for number, item in enumerate(items, 1)]
    real = Counter(os.path.realpath(item) for item in items if os.path.lexists(item))
    if twice := [path for path, count in real.items() if count > 1]:
        raise InputError(f"{twice[0]} is given twice, which would count its rows twice. Drop one.")
    labels = [Path(Path(item).name.removesuffix(".gz")).stem for item in items]
    if len(set(labels)) < len(labels):
        labels = [os.fspath(item) for item in items]
    return list(zip(labels, items, strict=True))


def _read_path(source: str, reading: Reading) -> dict[str, RawTable]:
    """The table at `source` under the key "", or each of several sheets under its title."""
    name = "standard input" if source == "-" else source
    path = Path(os.path.expanduser(source))  # noqa: PTH111 (`Path` would refuse "~$book.xlsx")
    try:
        if source and source != "-" and path.is_dir():
            return read_stored("Parquet", path, name, reading)
        data = unpacked(_content(source, path, name), name)
    except OSError as error:
        raise InputError(
            f"Cannot read {name}: {error.strerror or error}. Check the file and its permissions."
        ) from error
    if (kind := stored_format(data)) != "workbook" and reading.options.sheet is not None:
        reading.notes.append(f"{name} is not a workbook, so --sheet does not apply to it.")
    if kind is None:
        data = as_utf8(data, name, reading)
        if not _JSON_LINES.match(data[: 2**16]):
            return {"": read_delimited(data, name, reading)}
    return read_stored(kind or "JSON lines", data, name, reading)


def _content(source: str, path: Path, name: str) -> bytes:
    if source == "-":
        if sys.stdin is None or sys.stdin.isatty():
            raise InputError("Nothing is piped to standard input. Pipe a table or name a file.")
        return read_stream(sys.stdin.buffer, name)
    if not source or not path.exists():
        remedy = "Download it first." if "://" in source else "Check the name and the folder."
        raise InputError(f"There is no file {source!r}. {remedy}")
    check_size(name, path.stat().st_size)
    with path.open("rb") as file:
        return file.read() if path.is_file() else read_stream(file, name)


def _aligned(parts: list[RawTable], labels: tuple[str, ...]) -> Stack:
    """Rename each part's columns to the spelling that came first."""
    names = dict.fromkeys(parts[0].columns)
    for position, part in enumerate(parts[1:], 1):
        spelled = Names(names).match(part.columns)
        if not spelled:
            raise InputError(
                f"{part.name} shares no column name with {parts[0].name}. "
                "Tables are matched by column name, so give them the same header."
            )
        columns = {spelled.get(name, name): cells for name, cells in part.columns.items()}
        numbers = {spelled.get(name, name): each for name, each in part.numbers.items()}
        parts[position] = replace(part, columns=columns, numbers=numbers)
        names.update(dict.fromkeys(columns))
    return Stack(tuple(parts), labels, tuple(names))
