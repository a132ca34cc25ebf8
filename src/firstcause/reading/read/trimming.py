"""Removing what is not data from below a header: empty rows, repeats, totals and footnotes."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from firstcause.core.errors import InputError
from firstcause.core.spelling import counted, fold, tidy
from firstcause.reading.notation import looks_numeric
from firstcause.reading.read.raw import Cells, RawTable, Reading, Rows, named_columns
from firstcause.reading.read.subtotals import STATISTIC, TOTAL, find_subtotals

_MOST_FOOTER_ROWS = 10


def is_remark(text: str) -> bool:
    """Whether a lone cell below the table reads as a comment, and not as a row cut short."""
    text = text.strip()
    return text.startswith(("#", "```", "\x1a")) or bool(re.search(r"[^\W\d_]:? | [^\W\d_]", text))


def trimmed_table(
    name: str,
    header: Sequence[str] | None,
    table: Any,
    lines: Rows,
    reading: Reading,
    delimiter: str | None = None,
) -> RawTable:
    """The data in an Arrow `table` of text, whose rows have the numbers `lines`."""
    columns = table.columns
    names = [f"x{i}" for i in range(len(columns))] if header is None else list(map(tidy, header))
    rows = np.arange(len(lines))
    if len(rows) and not reading.every_row:
        if len(repeats := _rows_equal_to(columns, names)):
            reading.skipped(f"{counted(len(repeats), 'repeat')} of the header in {name}")
        rows = _without_spacing(columns, np.delete(rows, repeats), name, reading)
        for _ in range(_MOST_FOOTER_ROWS):
            if len(rows) < 2 or not _is_footer(columns, rows, lines):
                break
            reading.skipped(f"row {lines[rows[-1]]} of {name}, which is a total or a footnote")
            rows = rows[:-1]
        if totals := find_subtotals(columns, rows):
            count = counted(len(totals), "subtotal")
            reading.skipped(f"{count} in {name}, starting with row {lines[min(totals)]}")
            rows = rows[~np.isin(rows, totals)]
    if not len(rows):
        raise InputError(f"{name} has a header but no rows of data. Check how it was exported.")
    unbroken = rows[-1] - rows[0] + 1 == len(rows)
    columns = (table.slice(rows[0], len(rows)) if unbroken else table.take(rows)).columns
    kept = [i for i, column in enumerate(columns) if names[i] or not _equal(column, "").all()]
    labels = [names[i] or f"column {number}" for number, i in enumerate(kept, 1)]
    cells = named_columns(name, labels, [columns[i] for i in kept])
    return RawTable(name, cells, lines[rows], delimiter)


def _equal(column: Cells, text: str) -> NDArray[np.bool_]:
    return np.asarray(pc.equal(pc.utf8_trim(column, " \t\u00a0\ufeff\0"), text), bool)


def _rows_equal_to(columns: Sequence[Cells], cells: Sequence[str]) -> Rows:
    rows = np.flatnonzero(_equal(columns[0], cells[0]))
    for column, cell in zip(columns[1:], cells[1:], strict=True):
        rows = rows[_equal(column.take(rows), cell)] if len(rows) else rows
    return rows


def _without_spacing(columns: Sequence[Cells], rows: Rows, name: str, reading: Reading) -> Rows:
    """An empty row between others is data where every column has other gaps, or there is one."""
    empty = _rows_equal_to(columns, [""] * len(columns))
    filled = rows[~np.isin(rows, empty)]
    inner = empty[(filled[0] < empty) & (empty < filled[-1])] if len(filled) else filled
    if not len(inner):
        return filled
    double_spaced = len(inner) >= len(filled) - 1 > 1
    gaps = (_equal(column, "").sum() > len(empty) for column in columns)
    if not double_spaced and (len(columns) == 1 or all(gaps)):
        return np.union1d(filled, inner)
    reading.skipped(f"{counted(len(inner), 'empty row')} in {name}")
    return filled


def _is_footer(columns: Sequence[Cells], rows: Rows, lines: Rows) -> bool:
    """Whether a label marks the last of `rows` as something other than data."""
    cells: list[str] = [column[rows[-1]].as_py().strip() for column in columns]
    filled = [i for i, cell in enumerate(cells) if cell]
    words = [i for i in filled if not looks_numeric(cells[i])]
    if not words:
        return False
    label, key = cells[words[0]], fold(cells[words[0]]).removesuffix(":")
    if len({cells[i] for i in filled}) == 1 < len(columns):  # A merged cell repeats its text.
        apart = len(filled) == 1 and lines[rows[-1]] - lines[rows[-2]] > 1
        sentence = ":" in label or len(label.split()) > 2 or label[0] in "#`("
        marked = apart or (len(columns) > 2 and sentence and is_remark(label))
    else:
        # "average" is also a grade, so it counts only at the start of a row under a long table.
        summary = words[0] == filled[0] and len(rows) > 20 and re.fullmatch(STATISTIC, key)
        marked = len(filled) > len(words) and bool(summary or re.fullmatch(TOTAL, key))
    return bool(marked and _equal(columns[words[0]], label).sum() == 1)
