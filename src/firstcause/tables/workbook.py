"""Reading one sheet of an xlsx workbook."""

import re
import warnings
from collections.abc import Collection, Iterator
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from openpyxl import load_workbook

from firstcause.errors import InputError
from firstcause.tables.layout import filled_width, find_layout, trimmed_table
from firstcause.tables.limits import check_shape
from firstcause.tables.raw import RawTable, Remarks
from firstcause.tables.spelling import Names, fold, spell_number
from firstcause.text import in_words

_SAMPLE_ROWS = 200
_LIKE_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")


def read_workbook(
    path: Path, name: str, sheet: str | int | None, wanted: Collection[str], remarks: Remarks
) -> RawTable:
    """The table on `sheet`, or on the only sheet that has one with the `wanted` columns."""
    with path.open("rb") as file, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # About styles and extensions, which play no part here.
        try:
            book = load_workbook(file, read_only=True, data_only=True, keep_links=False)
            page = _chosen(book.worksheets, name, sheet, wanted, remarks)
            rows = list(_rows(page, name))
        except (InputError, MemoryError):
            raise
        except Exception as error:  # openpyxl lets through whatever its parsers raise.
            raise InputError(
                f"{name} is not a readable xlsx workbook ({error}). Save it again as xlsx or CSV."
            ) from error
    width = max(map(len, rows), default=0)
    check_shape(name, len(rows), width)
    sample = [row + [""] * (width - len(row)) for row in rows[:_SAMPLE_ROWS]]
    layout = find_layout(sample, name, wanted, remarks)
    numbers = [i for i in range(layout.first_data, len(rows)) if rows[i]]
    if numbers and numbers[-1] < 2 * len(numbers):  # An empty row may be data that is missing.
        numbers = list(range(numbers[0], numbers[-1] + 1))
    cells = zip_longest([""] * width, *(rows[i] for i in numbers), fillvalue="")
    columns = [pa.chunked_array([column[1:]], pa.string()) for column in cells]
    header = None if layout.header is None else sample[layout.header]
    return trimmed_table(name, header, columns, np.array(numbers, dtype=np.int64) + 1, remarks)


def _rows(page: Any, name: str) -> Iterator[list[str]]:
    page.reset_dimensions()  # Some programs state a wrong size.
    for count, values in enumerate(page.iter_rows(values_only=True), 1):
        check_shape(name, count, max(1, len(values)))
        row = list(map(_text, values))
        yield row[: filled_width(row)]


def _text(value: object) -> str:
    if not isinstance(value, float):
        return "" if value is None else str(value)
    text = spell_number(value)
    # A fourth decimal keeps a stored 1.234 from being taken for a thousand and more.
    return text + "0" if _LIKE_THOUSANDS.fullmatch(text) else text


def _chosen(
    pages: list[Any], name: str, sheet: str | int | None, wanted: Collection[str], remarks: Remarks
) -> Any:
    by_title = {page.title: page for page in pages}
    if sheet is not None:
        titles = Names(by_title)
        numbered = {str(number): page for number, page in enumerate(pages, 1)}
        if (isinstance(sheet, int) or titles.find(sheet) is None) and str(sheet) in numbered:
            return numbered[str(sheet)]
        return by_title[titles.require(sheet, "sheet")]
    if len(pages) == 1:
        return pages[0]
    keys = set(map(fold, wanted))
    ranks = {}
    for title, page in by_title.items():
        rows = [set(map(fold, row)) - {""} for row in islice(_rows(page, name), _SAMPLE_ROWS)]
        is_table = sum(len(row) > 1 for row in rows) > 1
        named = max((len(keys & row) for row in rows), default=0)
        ranks[title] = (named, is_table, page.sheet_state == "visible", any(rows))
    best = [title for title in ranks if ranks[title] == max(ranks.values())]
    if len(best) > 1 and ranks[best[0]][-1]:
        raise InputError(
            f"{name} has several sheets that could be the table: "
            f"{in_words([repr(title) for title in best])}. Choose one with --sheet."
        )
    remarks.notes.append(f"Read the sheet {best[0]!r} of {name}. --sheet chooses another.")
    return by_title[best[0]]
