"""Choosing the sheets of a workbook, and finding the table in each."""

import re
from datetime import datetime, time, timedelta

import numpy as np
import pandas as pd
import pyarrow as pa

from firstcause.core.errors import InputError
from firstcause.core.spelling import Names, counted, fold, spell_number
from firstcause.core.text import in_words
from firstcause.reading.limits import check_shape
from firstcause.reading.read.layout import find_layout
from firstcause.reading.read.raw import RawTable, Reading
from firstcause.reading.read.sheets import Sheet, read_sheets
from firstcause.reading.read.trimming import trimmed_table

EVERY_SHEET = "*"

_SAMPLE_ROWS = 200
_STRAY_GAP = 1000
"""A few cells that lie this many empty rows or columns beyond the rest are not in the table."""
_LIKE_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")


def read_workbook(data: bytes, name: str, reading: Reading) -> dict[str, RawTable]:
    """The chosen sheet under the key "", or each of several under its title."""
    sheets = read_sheets(data)
    if len(titles := _chosen(sheets, name, reading)) == 1:
        return {"": _table(sheets[titles[0]], name, reading)}
    return {t: _table(sheets[t], f"sheet {t!r} of {name}", reading) for t in titles}


def _table(sheet: Sheet, name: str, reading: Reading) -> RawTable:
    if formulas := sheet.uncalculated:
        reading.lost(
            f"{name} has {counted(len(formulas), 'formula')} with no stored value, starting in "
            f"{formulas[0]}, read as missing. Open it in a spreadsheet program and save it, which "
            "calculates them."
        )
    at = np.array(list(sheet.cells), int).reshape(-1, 2)
    shape = _extent(at[:, 0]), _extent(at[:, 1])
    check_shape(name, *shape)
    grid, inside = np.full(shape, "", object), np.all(at < shape, axis=1)
    grid[*at[inside].T] = np.array(list(map(_text, sheet.cells.values())), object)[inside]
    if len(stray := at[~inside]):
        count = counted(len(stray), "cell")
        reading.skipped(f"{count} far outside the table of {name}, first in row {stray[0, 0] + 1}")
    for (top, left), (bottom, _) in sheet.merged:
        grid[top : bottom + 1, left : left + 1] = grid[top : top + 1, left : left + 1]
    position, above = find_layout(grid[:_SAMPLE_ROWS].tolist(), name, reading)
    # Filled sideways only now, so that a merged title does not pass for a row of names.
    for (top, left), (bottom, right) in sheet.merged:
        rows = grid[max(top, above) : bottom + 1]
        rows[:, left : right + 1] = rows[:, left : left + 1]
    table = pa.table(
        {str(i): pa.array(cells, pa.string()) for i, cells in enumerate(grid[above:].T)}
    )
    header = None if position is None else grid[position].tolist()
    return trimmed_table(name, header, table, np.arange(above, len(grid)) + 1, reading)


def _extent(indices: np.typing.NDArray[np.intp]) -> int:
    """How many rows, or columns, hold the cells at `indices` but for stray ones."""
    ordered = np.sort(np.append(indices, -1))
    gaps = np.flatnonzero(np.diff(ordered) > _STRAY_GAP)
    return int(ordered[min(gaps[gaps > 0.9 * len(indices)], default=-1)]) + 1


def _text(value: object) -> str:
    if isinstance(value, datetime) and value.time() == time():
        return str(value.date())
    if not isinstance(value, float):
        return str(pd.Timedelta(value) if isinstance(value, timedelta) else value)
    text = spell_number(value)
    # A fourth decimal keeps a stored 1.234 from being taken for a thousand and more.
    return text + "0" if _LIKE_THOUSANDS.fullmatch(text) else text


def _chosen(sheets: dict[str, Sheet], name: str, reading: Reading) -> list[str]:
    """The sheet that was asked for, or else those that hold a table with the wanted columns."""
    asked, titles = reading.options.sheet, Names(sheets)
    if asked is not None and asked != EVERY_SHEET:
        numbered = {str(number): title for number, title in enumerate(sheets, 1)}
        if (isinstance(asked, int) or titles.find(asked) is None) and str(asked) in numbered:
            return [numbered[str(asked)]]
        return [titles.require(asked, "sheet")]
    if not sheets:
        raise InputError(f"{name} has no worksheet. Check that it was saved completely.")
    if len(sheets) == 1:
        return list(sheets)
    keys, ranks, headers = set(map(fold, reading.wanted)), {}, {}
    for title, sheet in sheets.items():
        rows: list[set[str]] = [set() for _ in range(_SAMPLE_ROWS)]
        for (row, _), value in sheet.cells.items():
            if row < _SAMPLE_ROWS:
                rows[row].add(fold(_text(value)))
        headers[title] = frozenset(max(rows, key=lambda row: (len(keys & row), len(row))))
        is_table = sum(len(row) > 1 for row in rows) > 1
        ranks[title] = (len(keys & headers[title]), is_table, sheet.visible, any(rows))
    best = [title for title in ranks if ranks[title] == max(ranks.values())]
    listed = in_words([repr(title) for title in best])
    if len(best) == 1 or not ranks[best[0]][-1]:
        reading.notes.append(f"Read the sheet {best[0]!r} of {name}. --sheet chooses another.")
        return best[:1]
    if not asked and not (reading.sheets_are_batches and len({headers[t] for t in best}) == 1):
        raise InputError(
            f"{name} has several sheets that could be the table: {listed}. Choose one with "
            f"--sheet, or read them all with --sheet '{EVERY_SHEET}'."
        )
    reading.notes.append(f"Read {len(best)} sheets of {name}. --sheet chooses one.")
    return best
