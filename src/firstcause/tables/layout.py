"""Finding the table among a file's rows: titles above it, units below its header, totals below."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from firstcause.errors import InputError
from firstcause.tables.buffers import Texts, any_larger, arrow_texts, take, to_flags
from firstcause.tables.limits import MAX_CELL_LENGTH, long_cell
from firstcause.tables.raw import RawTable, Remarks, named_columns
from firstcause.tables.spelling import MISSING_WORDS, counted, fold, fold_each, quoted, tidy

Row = Sequence[str]

_NUMBER = re.compile(r"[-+\u2212($€£]{0,2}[.,]?\d[\d.,' ]*(e[-+]?\d+)?[-)%]?")
_TOTAL = re.compile(r"((grand |sub)?totals?|sum|summe|gesamt|totaal|totale):?")
_STATISTIC = re.compile(r"(mean|average|avg|median|sd|std|stdev|min|max|count):?")
_RULE = re.compile(r":?[-=+]+:?")
_TYPED_ROWS = 30
_MOST_UNIT_ROWS = 2
_MOST_FOOTER_ROWS = 10


@dataclass(frozen=True)
class Layout:
    """Positions among a file's rows. `header` is None where the data begins without one."""

    header: int | None
    first_data: int


def looks_numeric(cell: str) -> bool:
    return _NUMBER.fullmatch(cell.casefold()) is not None


def _mostly_numbers(cells: Sequence[str]) -> bool:
    """Whether over half of `cells` look numeric. Just over half of them usually settle it."""
    majority = len(cells) // 2 + 1
    if cells and all(map(looks_numeric, cells[:majority])):
        return True
    numbers = set(filter(looks_numeric, set(cells)))
    return sum(map(numbers.__contains__, cells)) >= majority


def filled_width(row: Row) -> int:
    """The number of cells up to the last one that holds anything."""
    return next((i + 1 for i in reversed(range(len(row))) if row[i].strip()), 0)


def is_remark(text: str) -> bool:
    """Whether a lone cell below the table reads as a comment, and not as a row cut short."""
    text = text.strip()
    return text.startswith(("#", "```", "\x1a")) or bool(re.search(r"[^\W\d_]:? | [^\W\d_]", text))


class _Sample:
    """The first rows of a file, and what its data looks like, judged by the last of them."""

    def __init__(self, rows: Sequence[Row]) -> None:
        folded = {i: fold_each(row) for i, row in enumerate(rows)}
        self.rows = {i: row for i, row in folded.items() if any(row)}
        late = list(self.rows.values())[len(self.rows) // 2 :]
        self.length = max(Counter(map(len, late)).items(), key=lambda item: item[::-1])[0]
        body = [row for row in late if len(row) == self.length][-_TYPED_ROWS:]
        regular = [row for row in self.rows.values() if len(row) == self.length]
        self.used, self.numeric = 0, set()
        for position, cells in enumerate(zip(*body, strict=True)):
            if not any(cells):  # It may be filled higher up, by more than a title and a name.
                cells = tuple(row[position] for row in regular if row[position])[3:]
            self.used += any(cells)
            values = [cell for cell in cells if cell not in MISSING_WORDS]
            if _mostly_numbers(values):
                self.numeric.add(position)
        self._body = body

    def verdicts(self, row: Row) -> list[bool]:
        """For each cell that holds a value, whether it is like the data in its column."""
        others = [other for other in self._body if other != row]
        return [
            looks_numeric(cell) if i in self.numeric else any(o[i] == cell for o in others)
            for i, cell in enumerate(row[: self.length])
            if cell not in MISSING_WORDS
        ]

    def is_data(self, row: Row) -> bool:
        verdicts = self.verdicts(row)
        return 2 * len(verdicts) > self.used and 2 * sum(verdicts) > len(verdicts)

    def names(self, row: Row) -> int:
        """How many columns `row` would name. The column of row names needs no name."""
        if filled_width(row) > self.length + (row[0] == "#"):
            return 0
        distinct = len(set(row) - {"", "#"})
        unnamed = not row[0] or (len(row) == self.length - 1 and distinct > 1)
        return min(self.used, distinct + unnamed)

    def is_units(self, row: Row) -> bool:
        if sum(map(bool, row)) > 1 and all(_RULE.fullmatch(cell) for cell in row if cell):
            return True
        cells = [(i in self.numeric, c) for i, c in enumerate(row) if c not in MISSING_WORDS]
        under_numbers = [looks_numeric(cell) for numeric, cell in cells if numeric]
        if 2 * sum(under_numbers) >= len(under_numbers):
            return False
        like_data = sum(self.verdicts(row))
        if like_data > sum(under_numbers):
            return False
        # One word among numbers may be a stray value. A unit is bracketed or has company.
        several = len(under_numbers) > 1 + 3 * like_data
        return several or (not like_data and any(cell[0] in "([" for _, cell in cells))


def find_layout(
    rows: Sequence[Row], name: str, wanted: Collection[str], remarks: Remarks
) -> Layout:
    """The header is the row that names most columns among those above the first row of data,
    unless another has more of the names that the user `wanted`."""
    if not any(tidy(cell) for row in rows for cell in row):
        raise InputError(f"{name} is empty. Check that it was saved completely.")
    sample = _Sample(rows)
    order = list(sample.rows)
    start = next((i for i in order if sample.is_data(sample.rows[i])), len(rows))
    above = [i for i in order if i < start]
    header = _best_header(sample, above) if above else None
    # A name that also occurs among the data says nothing: it may be a category, given by mistake.
    keys = set(map(fold, wanted)).difference(*(sample.rows[i] for i in order if i > start))
    hits = {i: len(keys.intersection(sample.rows[i])) for i in order if i <= start}
    best = max(hits, key=hits.__getitem__)
    if hits[best] > hits[start if header is None else header] and best != order[-1]:
        header = best
    if header is None:
        if _is_values(sample, sample.rows[start]):
            remarks.warnings.append(
                f"{name} has no header row, so its columns are called x0, x1 and so on."
            )
            return Layout(None, start)
        header = start
    if titles := [i for i in order if i < header]:
        first = next(tidy(cell) for cell in rows[titles[0]] if tidy(cell))
        remarks.notes.append(
            f"Skipped {counted(len(titles), 'row')} above the header of {name}, "
            f"starting with {quoted(first)}."
        )
    first_data = header + 1
    for i in [i for i in order if i > header][:_MOST_UNIT_ROWS]:
        if not sample.is_units(sample.rows[i]):
            break
        remarks.notes.append(f"Skipped row {i + 1} of {name}, which holds units or descriptions.")
        first_data = i + 1
    return Layout(header, first_data)


def _best_header(sample: _Sample, above: list[int]) -> int | None:
    scores = {i: sample.names(sample.rows[i]) for i in above}
    best = max(scores.values())
    if 2 * best <= sample.used:
        # A header that does not fit its rows is still the header, and is reported as such.
        last = sample.rows[above[-1]]
        fits_badly = sum(map(bool, last)) > 1 and not last[0].startswith("#")
        if len(above) == len(sample.rows):
            return above[0]
        return above[-1] if fits_badly and above[-1] + 1 in sample.rows else None
    tied = [i for i in above if scores[i] == best]
    tied = [i for i in tied if not sample.rows[i][0].startswith(("#", "```"))] or tied
    if not sample.numeric:
        return tied[0]
    # Export details stand apart from the header, and units come directly below it.
    return max(i for i in tied if i - 1 not in tied)


def _is_values(sample: _Sample, row: Row) -> bool:
    """Whether `row` is all data. Rising whole numbers are names: years, say, or wavelengths."""
    numbers = [cell for cell in row if looks_numeric(cell)]
    if not numbers or not all(sample.verdicts(row)):
        return False
    if len(numbers) > 1 and all(cell.isdecimal() and len(cell) < 10 for cell in numbers):
        return not all(int(a) < int(b) for a, b in pairwise(numbers))
    return True


def trimmed_table(
    name: str,
    header: Row | None,
    columns: Sequence[Texts],
    lines: NDArray[np.int64],
    remarks: Remarks,
    delimiter: str | None = None,
) -> RawTable:
    """The table without empty rows and columns, repeats of the header, totals and footnotes."""
    names = [f"x{i}" for i in range(len(columns))] if header is None else list(map(tidy, header))
    for column in columns:
        if any_larger(column, MAX_CELL_LENGTH):
            lengths = pc.utf8_length(column).to_numpy()
            if lengths.max() > MAX_CELL_LENGTH:
                raise long_cell(f"row {lines[lengths.argmax()]} of {name}")
    empty = _spacing_rows(columns, len(lines))
    repeats = _rows_where(columns, len(lines), lambda i: names[i])
    rows = np.delete(np.arange(len(lines)), np.concatenate([empty, repeats]))
    if len(repeats):
        remarks.notes.append(f"Skipped {counted(len(repeats), 'repeat')} of the header in {name}.")
    if len(rows) and (between := int(np.sum((rows[0] < empty) & (empty < rows[-1])))):
        remarks.notes.append(f"Skipped {counted(between, 'empty row')} in {name}.")
    for _ in range(_MOST_FOOTER_ROWS):
        if len(rows) < 2 or (label := _footer_label(columns, rows, lines)) is None:
            break
        remarks.notes.append(
            f"Skipped row {lines[rows[-1]]} of {name} ({quoted(label)}), "
            "which is a total or a footnote."
        )
        rows = rows[:-1]
    if not len(rows):
        raise InputError(f"{name} has a header but no rows of data. Check how it was exported.")
    if len(rows) < len(lines):
        unbroken = rows[-1] - rows[0] + 1 == len(rows)
        columns = [c.slice(rows[0], len(rows)) if unbroken else take(c, rows) for c in columns]
    kept = [i for i, c in enumerate(columns) if names[i] or not _equal(c, "").all()]
    labels = [names[i] or f"column {place + 1}" for place, i in enumerate(kept)]
    cells = named_columns(name, labels, [columns[i] for i in kept])
    return RawTable(name, cells, len(rows), lines[rows], delimiter)


def _equal(column: Texts, text: str) -> NDArray[np.bool_]:
    trimmed = pc.utf8_trim(column, " \t\u00a0\ufeff\0")
    return to_flags(pc.equal(trimmed, arrow_texts([text]).cast(column.type)[0]))


def _rows_where(
    columns: Sequence[Texts], n_rows: int, expected: Callable[[int], str]
) -> NDArray[np.int64]:
    """The rows whose every cell is as `expected`. Each column narrows the search."""
    rows = np.arange(n_rows)
    for position, column in enumerate(columns):
        if not len(rows):
            break
        cells = column if len(rows) == n_rows else take(column, rows)
        rows = rows[_equal(cells, expected(position))]
    return rows


def _spacing_rows(columns: Sequence[Texts], n_rows: int) -> NDArray[np.int64]:
    """The empty rows, less those that are likely to be data with every cell missing.

    That is so between rows of data, where every column has other gaps or there is only one.
    """
    empty = _rows_where(columns, n_rows, lambda _: "")
    if not 0 < len(empty) < n_rows:
        return empty
    filled = np.delete(np.arange(n_rows), empty)
    inner = (filled[0] < empty) & (empty < filled[-1])
    if not inner.any() or inner.sum() >= len(filled) - 1 > 1:  # Or the file is double-spaced.
        return empty
    gaps = (_equal(column, "").sum() > len(empty) for column in columns)
    return empty[~inner] if len(columns) == 1 or all(gaps) else empty


def _footer_label(
    columns: Sequence[Texts], rows: NDArray[np.int64], lines: NDArray[np.int64]
) -> str | None:
    """The text that marks the last of `rows` as something other than data, if any does."""
    cells = [column[rows[-1]].as_py().strip() for column in columns]
    filled = [i for i, cell in enumerate(cells) if cell]
    words = [i for i in filled if not looks_numeric(cells[i])]
    if not words:
        return None
    label, key = cells[words[0]], fold(cells[words[0]])
    if len(filled) == 1 and len(columns) > 1:
        apart = lines[rows[-1]] - lines[rows[-2]] > 1
        sentence = ":" in label or len(label.split()) > 2 or label[0] in "#`("
        marked = apart or (len(columns) > 2 and sentence and is_remark(label))
    else:
        # "average" is also a grade, so it counts only at the start of a row under a long table.
        summary = words[0] == filled[0] and len(rows) > 20 and _STATISTIC.fullmatch(key)
        marked = len(filled) > len(words) and bool(summary or _TOTAL.fullmatch(key))
    if marked and _equal(columns[words[0]], label).sum() == 1:
        return str(label)
    return None
