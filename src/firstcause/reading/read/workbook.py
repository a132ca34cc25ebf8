"""Reading the sheets of an xlsx, xlsb, xls or ods workbook."""

import io
import re
import zipfile
from datetime import timedelta
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from firstcause.core.errors import InputError
from firstcause.core.spelling import Names, counted, fold, spell_number
from firstcause.core.text import in_words
from firstcause.reading.limits import check_shape
from firstcause.reading.read.layout import find_layout
from firstcause.reading.read.raw import RawTable, Reading
from firstcause.reading.read.trimming import trimmed_table

EVERY_SHEET = "*"

_SAMPLE_ROWS = 200
_LIKE_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")
_FILLED_CELL = re.compile(rb'<c r="([A-Z]+)(\d+)"[^>/]*><(?!/)')
_UNCALCULATED = re.compile(
    rb'<c r="(\w+)"(?![^>]*t="str")[^>/]*><f[^<]*(?:</f>)?(?:<v ?/>|<v></v>)?</c>'
)


def read_workbook(data: bytes, name: str, reading: Reading) -> dict[str, RawTable]:
    """The chosen sheet under the key "", or each of several under its title."""
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        uncalculated = _inspected(data, name) if data.startswith(b"PK") else {}
        titles = _chosen(book, name, reading)
        tables = {}
        for title in titles:
            where = f"sheet {title!r} of {name}" if len(titles) > 1 else name
            if cells := uncalculated.get(book.sheet_names.index(title) + 1):
                reading.lost(
                    f"{where} has {counted(len(cells), 'formula')} with no stored value, starting "
                    f"in {cells[0].decode()}, read as missing. Open it in a spreadsheet program "
                    "and save it, which calculates them."
                )
            table = _sheet(book.get_sheet_by_name(title), where, reading)
            tables[title if len(titles) > 1 else ""] = table
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{name} is not a readable workbook ({error}). Save it again as .xlsx or CSV, "
            "without a password."
        ) from error
    return tables


def _inspected(data: bytes, name: str) -> dict[int, list[bytes]]:
    """The formulas without a value in each sheet of an xlsx file, which calamine reads as empty.

    Also checks each sheet's extent, since calamine would allocate every cell up to the farthest.
    """
    found, archive = {}, zipfile.ZipFile(io.BytesIO(data))
    for member in archive.namelist():
        if number := re.fullmatch(r"xl/worksheets/sheet(\d+)\.xml", member):
            xml = archive.read(member)
            rows, letters = 0, set()
            for cell in _FILLED_CELL.finditer(xml):
                rows = int(cell[2])
                letters.add(cell[1])
            last = max(letters, key=lambda column: (len(column), column), default=b"")
            check_shape(name, rows, sum((c - 64) * 26**i for i, c in enumerate(last[::-1])))
            found[int(number[1])] = _UNCALCULATED.findall(xml) if b"<f" in xml else []
    return found


def _sheet(sheet: Any, name: str, reading: Reading) -> RawTable:
    check_shape(name, sheet.total_height, sheet.total_width)
    rows = _rows(sheet, None)
    merged = sheet.merged_cell_ranges or ()
    for (top, left), (bottom, _) in merged:
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    position, above = find_layout(rows[:_SAMPLE_ROWS], name, reading)
    # Filled sideways only now, so that a merged title does not pass for a row of names.
    for (top, left), (bottom, right) in merged:
        for row in rows[max(top, above) : bottom + 1]:
            row[left : right + 1] = row[left : left + 1] * len(row[left : right + 1])
    columns = [pa.array([row[i] for row in rows[above:]], pa.string()) for i in range(len(rows[0]))]
    table = pa.table(columns, names=list(map(str, range(len(columns)))))
    header = None if position is None else rows[position]
    return trimmed_table(name, header, table, np.arange(above, len(rows)) + 1, reading)


def _rows(sheet: Any, count: int | None) -> list[list[str]]:
    return [list(map(_text, row)) for row in sheet.to_python(skip_empty_area=False, nrows=count)]


def _text(value: object) -> str:
    if not isinstance(value, float):
        return str(pd.Timedelta(value) if isinstance(value, timedelta) else value)
    text = spell_number(value)
    # A fourth decimal keeps a stored 1.234 from being taken for a thousand and more.
    return text + "0" if _LIKE_THOUSANDS.fullmatch(text) else text


def _chosen(book: CalamineWorkbook, name: str, reading: Reading) -> list[str]:
    """The sheet that was asked for, or else those that hold a table with the wanted columns."""
    sheets = {s.name: s for s in book.sheets_metadata if s.typ == SheetTypeEnum.WorkSheet}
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
    for title, about in sheets.items():
        sample = _rows(book.get_sheet_by_name(title), _SAMPLE_ROWS)
        rows = [frozenset(map(fold, row)) - {""} for row in sample]
        headers[title] = max(rows, key=lambda row: (len(keys & row), len(row)), default=frozenset())
        is_table = sum(len(row) > 1 for row in rows) > 1
        visible = about.visible == SheetVisibleEnum.Visible
        ranks[title] = (len(keys & headers[title]), is_table, visible, any(rows))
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
    reading.notes.append(f"Read the sheets {listed} of {name}. --sheet chooses one.")
    return best
