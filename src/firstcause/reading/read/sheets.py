"""The cells of a workbook's sheets: xlsx through openpyxl, and xls, xlsb and ods through calamine.

Calamine is faster, but it allocates every cell up to the farthest, and hides formulas.
"""

import io
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from xml.etree import ElementTree as ET

from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

Position = tuple[int, int]
"""A cell's row and column, from 0."""

_TYPES = "[Content_Types].xml"
_PART = "application/vnd.openxmlformats-officedocument.spreadsheetml"
_ODS = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


@dataclass(frozen=True)
class Sheet:
    cells: dict[Position, object]
    """Those that hold a value."""
    merged: Sequence[tuple[Position, Position]]
    visible: bool
    uncalculated: Sequence[str] = ()
    """The formulas that were saved without their value, by address."""


def read_sheets(data: bytes) -> dict[str, Sheet]:
    members = zipfile.ZipFile(io.BytesIO(data)).namelist() if data.startswith(b"PK") else []
    if "xl/workbook.xml" in members:
        with warnings.catch_warnings(action="ignore"):  # About styles and other ornaments.
            return dict(_xlsx(_declared(data)))
    book, sheets = CalamineWorkbook.from_filelike(io.BytesIO(data)), {}
    spans = _ods_spans(data) if (is_ods := "content.xml" in members) else {}
    for about in (each for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet):
        sheet = book.get_sheet_by_name(about.name, load_merged_cells=not is_ods)
        rows = enumerate(sheet.to_python(skip_empty_area=False))
        sheets[about.name] = Sheet(
            {(i, j): cell for i, row in rows for j, cell in enumerate(row) if cell != ""},
            spans.get(about.name, ()) if is_ods else sheet.merged_cell_ranges or (),
            about.visible == SheetVisibleEnum.Visible,
        )
    return sheets


def _declared(data: bytes) -> bytes:
    """openpyxl finds a workbook's parts by their declared types, which some exporters leave out."""
    with zipfile.ZipFile(packed := io.BytesIO(data), "a") as archive:
        if _TYPES not in archive.namelist() or b"main+xml" not in archive.read(_TYPES):
            parts = {"workbook": "sheet.main", "sharedStrings": "sharedStrings"}
            listed = "".join(
                f'<Override PartName="/xl/{name}.xml" ContentType="{_PART}.{kind}+xml"/>'
                for name, kind in parts.items()
                if f"xl/{name}.xml" in archive.namelist()
            )
            archive.writestr(_TYPES, f"<Types>{listed}</Types>")
    return packed.getvalue()


def _xlsx(data: bytes) -> Iterator[tuple[str, Sheet]]:
    from openpyxl import load_workbook

    written = load_workbook(io.BytesIO(data), read_only=True, keep_links=False)
    for sheet in load_workbook(io.BytesIO(data), data_only=True, keep_links=False).worksheets:
        stored = sheet._cells  # The public iterators create every cell up to the farthest.
        cells = {(i - 1, j - 1): c.value for (i, j), c in stored.items() if c.value is not None}
        # A formula whose value is an empty text has a value all the same.
        empty = {at for at, c in stored.items() if c.value is None and c.data_type == "n"}
        written[sheet.title].reset_dimensions()
        rows = written[sheet.title].iter_rows() if empty else ()
        formulas = (cell for row in rows for cell in row if cell.data_type == "f")
        blank = [cell.coordinate for cell in formulas if (cell.row, cell.column) in empty]
        bounds = (each.bounds for each in sheet.merged_cells.ranges)
        merged = [((a - 1, b - 1), (c - 1, d - 1)) for b, a, d, c in bounds]
        yield sheet.title, Sheet(cells, merged, sheet.sheet_state == "visible", blank)


def _ods_spans(data: bytes) -> dict[str, list[tuple[Position, Position]]]:
    """The merged ranges of each sheet, which calamine gives for other formats only."""

    def count(element: ET.Element, what: str) -> int:
        return int(element.get(f"{_ODS}number-{what}", 1))

    found: dict[str, list[tuple[Position, Position]]] = {}
    content = zipfile.ZipFile(io.BytesIO(data)).read("content.xml")
    for table in ET.fromstring(content).iter(f"{_ODS}table") if b"-spanned" in content else ():
        top, spans = 0, found.setdefault(table.get(f"{_ODS}name", ""), [])
        for row in table.iter(f"{_ODS}table-row"):
            left = 0
            for cell in row:
                height, width = count(cell, "rows-spanned"), count(cell, "columns-spanned")
                if height * width > 1:
                    spans.append(((top, left), (top + height - 1, left + width - 1)))
                left += count(cell, "columns-repeated")
            top += count(row, "rows-repeated")
    return found
