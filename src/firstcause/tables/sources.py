"""Whatever the user passes, as tables stacked under one set of column names."""

import os
from collections import Counter
from collections.abc import Collection, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from firstcause.errors import InputError
from firstcause.tables.delimited import read_delimited
from firstcause.tables.options import ReadOptions
from firstcause.tables.raw import RawTable, Remarks
from firstcause.tables.spelling import Names
from firstcause.tables.unpacking import first_bytes, plain_file, utf8_file


@dataclass(frozen=True, eq=False)
class Stack:
    """Tables one below the other, with a label each. A part need not have all of `names`."""

    parts: tuple[RawTable, ...]
    labels: tuple[str, ...]
    names: tuple[str, ...]

    @property
    def n_rows(self) -> int:
        return sum(part.n_rows for part in self.parts)

    def locate(self, row: int) -> tuple[RawTable, int]:
        """The part that holds `row`, and the row's position in it."""
        for part in self.parts:
            if row < part.n_rows:
                return part, row
            row -= part.n_rows
        raise IndexError(row)


def read_sources(
    source: Any, wanted: Collection[str], options: ReadOptions, remarks: Remarks
) -> Stack:
    """Read every table in `source`. The `wanted` columns help to choose a workbook's sheet."""
    labelled = _labelled(source)
    parts = []
    for label, item in labelled:
        if _is_path(item):
            parts.append(_read_file(os.fspath(item), wanted, options, remarks))
        else:
            from firstcause.tables.frames import read_frame  # pandas is slow to import

            name = "the table" if len(labelled) == 1 else f"table {label}"
            parts.append(read_frame(item, name, wanted))
        if not parts[-1].columns:
            raise InputError(f"There are no columns in {parts[-1].name}. Pass a table with some.")
    return _aligned(parts, tuple(label for label, _ in labelled))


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


def _read_file(
    source: str, wanted: Collection[str], options: ReadOptions, remarks: Remarks
) -> RawTable:
    name = "standard input" if source == "-" else source
    try:
        with ExitStack() as cleanup:
            path = plain_file(source, name, cleanup)
            start = first_bytes(path, 5)
            if start.startswith(b"PAR1") and not start[4:].decode("latin-1").isprintable():
                from firstcause.tables.frames import read_parquet

                return read_parquet(path, name)
            if start.startswith(b"PK\x03\x04"):
                from firstcause.tables.workbook import read_workbook

                return read_workbook(path, name, options.sheet, wanted, remarks)
            if options.sheet is not None:
                remarks.notes.append(f"{name} is not a workbook, so --sheet does not apply to it.")
            path = utf8_file(path, name, options.encoding, remarks, cleanup)
            return read_delimited(path, name, options.delimiter, wanted, remarks)
    except OSError as error:
        raise InputError(
            f"Cannot read {name}: {error.strerror or error}. Check the file and its permissions."
        ) from error


def _aligned(parts: list[RawTable], labels: tuple[str, ...]) -> Stack:
    """Rename each part's columns to the spelling that came first."""
    names = dict.fromkeys(parts[0].columns)
    known = Names(names)
    for position, part in enumerate(parts[1:], 1):
        if part.columns.keys() <= names.keys():
            continue
        spelled = known.match(part.columns)
        if not spelled:
            raise InputError(
                f"{part.name} shares no column name with {parts[0].name}. "
                "Tables are matched by column name, so give them the same header."
            )
        columns = {spelled.get(name, name): cells for name, cells in part.columns.items()}
        coded = frozenset(spelled.get(name, name) for name in part.coded)
        parts[position] = replace(part, columns=columns, coded=coded)
        if not columns.keys() <= names.keys():
            names.update(dict.fromkeys(columns))
            known = Names(names)
    return Stack(tuple(parts), labels, tuple(names))
