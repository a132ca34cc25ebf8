"""Numbers as people write them: decimal commas, thousands separators, signs and units.

A cell such as 1,234 has two readings. Its column decides between them, then the file's other
columns, then the delimiter. Where none does and the choice matters, the user must.
"""

import math
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from firstcause.errors import InputError
from firstcause.tables.buffers import (
    Texts,
    arrow_texts,
    encoded,
    joined,
    take,
    to_flags,
    to_numbers,
)
from firstcause.tables.raw import Cells, RawTable
from firstcause.tables.spelling import MISSING_WORDS, quoted, tidy

_HEAD = 1000
_COMMON_MISSING = arrow_texts(["", "NA", "?"])
_NULL = pa.nulls(1, pa.string())[0]
_INFINITIES = frozenset({"inf", "+inf", "-inf", "infinity", "+infinity", "-infinity"})
_ASCII_FORMS = str.maketrans(
    "\u2212\u2013\u2019" + "".join(map(chr, range(0xFF0B, 0xFF1A))),
    "--'" + "".join(map(chr, range(0x2B, 0x3A))),
)
_DECIMAL = re.compile(r"-?[0-9]+(\.[0-9]+)?")
_PLAIN = r"^[-+]?([0-9]+|[0-9]*\.([0-9]{1,2}|[0-9]{4,})|0?\.[0-9]{3})([eE][-+]?[0-9]+)?$"
_MAY_BE_NUMBER = r"(?i)^[^\pL]*(\p{Nd}|inf)"
_COMMA_DECIMAL = r"^[-+]?([0-9]*,([0-9]{1,2}|[0-9]{4,})|0,[0-9]{3})$"
_WRITTEN = re.compile(
    r"(?P<open>\()?'?(?P<sign>[-+]?) ?(?P<before>[$€£¥₹]?) ?(?P<inner>-?)"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,' ]*[0-9])?[.]?)(?P<power>[eEdD][-+]?[0-9]+)?"
    r" ?(?P<after>[$€£¥₹%°]|[°%]?[^\W\d_]{1,5}(?:/[^\W\d_]{1,4})?)?(?(open)\)|(?P<minus>-?))"
)


def _forms(mark: str, separator: str) -> re.Pattern[str]:
    """Digits with the decimal `mark`, grouped in threes or, as in India, in twos and a three."""
    grouped = rf"[1-9][0-9]{{0,2}}(?:[{separator}' ][0-9]{{3}})+"
    lakhs = rf"[1-9][0-9]?(?:[{separator}][0-9]{{2}})+,[0-9]{{3}}" if mark == "." else "(?!)"
    return re.compile(rf"(?:{grouped}|{lakhs}|[0-9]*)(?:[{mark}][0-9]*)?")


_FORMS = {".": _forms(".", ","), ",": _forms(",", ".")}


@dataclass(frozen=True, eq=False)
class Numerals:
    """A column read as numbers, with NaN elsewhere.

    `words` are the rows that hold something else, and `absent` the spellings taken for missing.
    A `doubt` is a warning and a `refusal` an error, should the column be used as numbers.
    """

    values: NDArray[np.float64]
    words: NDArray[np.intp] = field(default_factory=lambda: np.empty(0, np.intp))
    absent: frozenset[str] = frozenset()
    decimal: str = "."
    unit: str = ""
    doubt: str | None = None
    refusal: str | None = None


@dataclass(frozen=True, eq=False)
class _Readings:
    """Each distinct cell of a column, read with either decimal mark."""

    texts: Texts
    codes: NDArray[np.int32]
    by_mark: dict[str, NDArray[np.float64]]
    units: dict[int, str]

    @cached_property
    def ambiguous(self) -> NDArray[np.bool_]:
        return np.abs(self.by_mark["."] - self.by_mark[","]) > 0

    @cached_property
    def marks(self) -> set[str]:
        """The marks that some cell proves, where the column is mostly numbers."""
        point, comma = (~np.isnan(self.by_mark[mark]) for mark in ".,")
        if 2 * np.sum(point | comma) < len(point):
            return set()
        return {mark for mark, only in ((".", point > comma), (",", comma > point)) if only.any()}


class NumberReader:
    """Reads the columns of one table. `decimal` is the user's choice of mark, if any."""

    def __init__(self, table: RawTable, decimal: str | None) -> None:
        self._table = table
        self._decimal = decimal

    def read(self, name: str, *, saved: str | None = None, unit: str | None = None) -> Numerals:
        """The column `name`. `saved` and `unit` are the mark and unit that it had in training."""
        cells = self._table.spelled_out(name)
        if cells is None:
            return Numerals(np.full(self._table.n_rows, np.nan))
        if isinstance(cells, np.ndarray):
            return Numerals(cells)
        plain = _cast(cells)
        if plain is not None and not self._points_may_group(cells, plain):
            return plain
        if _any_match(cells[:_HEAD], _COMMA_DECIMAL) and not _any_holds(cells, "."):
            swapped = _cast(pc.replace_substring(cells, ",", "."))
            if swapped is not None:
                return replace(swapped, decimal=",")
        return self._settled(name, _read_both_ways(cells), saved, unit)

    def _points_may_group(self, cells: Texts, plain: Numerals) -> bool:
        if self._decimal is None and self._table.delimiter != ";" and not self._has_commas:
            return False
        if self._decimal == "." or np.any((plain.values != 0) & (np.abs(plain.values) < 1)):
            return False
        return _any_holds(cells, ".")

    @cached_property
    def _heads(self) -> list[Texts]:
        columns: Iterator[Cells] = map(self._table.spelled_out, self._table.columns)
        return [cells.slice(0, _HEAD) for cells in columns if not isinstance(cells, np.ndarray)]

    @cached_property
    def _has_commas(self) -> bool:
        return any(_any_holds(head, ",") for head in self._heads)

    @cached_property
    def _marks(self) -> set[str]:
        return {mark for head in self._heads for mark in _read_both_ways(head).marks}

    def _settled(
        self, name: str, readings: _Readings, saved: str | None, unit: str | None
    ) -> Numerals:
        doubt = refusal = None
        if readings.ambiguous.any():
            mark, doubt, refusal = self._mark(name, readings, saved)
        else:
            mark = "," if readings.marks == {","} else "."
        first, second = (readings.by_mark[m] for m in (mark, ".,".replace(mark, "")))
        values = np.where(np.isnan(first), second, first)
        unit = _keep_one_unit(values, readings, unit)
        is_word = np.isnan(values)
        lengths = to_numbers(pc.utf8_length(readings.texts).cast(pa.int64()), np.int64)
        short = np.flatnonzero(is_word & (lengths < 12))
        absent = set()
        for position, text in zip(short, take(readings.texts, short).to_pylist(), strict=True):
            if (text := tidy(text)).casefold() in MISSING_WORDS:
                is_word[position] = False
                absent.add(text)
        words = np.flatnonzero(is_word[readings.codes])
        return Numerals(
            values[readings.codes], words, frozenset(absent - {""}), mark, unit, doubt, refusal
        )

    def _mark(
        self, name: str, readings: _Readings, saved: str | None
    ) -> tuple[str, str | None, str | None]:
        """The mark for the ambiguous cells, with any doubt about it or refusal of it."""
        if self._decimal is not None:
            return self._decimal, None, None
        marks = readings.marks or self._marks
        if len(marks) == 1:
            return next(iter(marks)), None, None
        first = int(np.argmax(readings.ambiguous[readings.codes]))
        example = tidy(readings.texts[readings.codes[first]].as_py())
        point, comma = (readings.by_mark[mark][readings.codes[first]] for mark in ".,")
        problem = (
            f"In {name}, {quoted(example)} in {self._table.where(first)} "
            f"could mean {point:g} or {comma:g}"
        )
        remedy = "Pass --decimal . or --decimal , to say which is the decimal mark."
        delimiter, written = self._table.delimiter, "," if "," in example else "."
        # Where every cell is ambiguous, the two readings differ only in the column's units.
        unmarked = np.abs(readings.by_mark["."][~readings.ambiguous])
        if len(readings.marks) == 2:
            return ".", None, f"{problem}, as the column uses both decimal marks. {remedy}"
        if saved is not None and (written == "," or delimiter in (";", "\t")):
            mark = saved
        elif (
            written == "." and (delimiter != ";" or not np.any(unmarked >= 100))
        ) or delimiter == ",":
            mark = "."
        elif not np.any(unmarked > 0):
            mark = written
        else:
            return ".", None, f"{problem}. {remedy}"
        if mark == written == "." and not marks:
            return mark, None, None
        return (
            mark,
            f"{problem}, and was read as {point if mark == '.' else comma:g}. {remedy}",
            None,
        )


def check_decimal(decimal: str | None) -> str | None:
    mark = {"point": ".", "dot": ".", "comma": ","}.get(decimal or "", decimal)
    if mark not in (None, ".", ","):
        raise InputError(f"--decimal takes '.' or ',', not {decimal!r}.")
    return mark


def number_in(text: str) -> float:
    """The number that one cell holds, or NaN. A lone comma is a decimal mark."""
    point, comma, unit = _read_cell(text)
    return np.nan if unit else comma if np.isnan(point) else point


def holds_number(text: str) -> bool:
    """Whether one cell is a number, with a unit or without."""
    if text.isascii() and text.isalpha():
        return text.lower() in _INFINITIES
    if _DECIMAL.fullmatch(text):
        return True
    point, comma, _ = _read_cell(text)
    return not (math.isnan(point) and math.isnan(comma))


def _any_match(cells: Texts, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(cells, pattern)).as_py())


def _any_holds(cells: Texts, mark: str) -> bool:
    return any(mark.encode() in text for text in joined(cells))


def _floats(cells: Texts) -> NDArray[np.float64]:
    return to_numbers(cells.cast(pa.float64()), np.float64)


def _cast(cells: Texts) -> Numerals | None:
    """The column, if it holds nothing but plain numbers and the commonest marks of missing."""
    # Arrow words an error for every bad cell, so a column of text is turned away by its head.
    head = cells.slice(0, 20)
    with suppress(pa.ArrowInvalid):  # Most columns have nothing to trim and no gaps.
        head.cast(pa.float64())
        return Numerals(_floats(cells))
    for piece in (head, cells):
        piece = pc.ascii_trim_whitespace(piece)
        blank = pc.is_in(piece, _COMMON_MISSING)
        absent = frozenset(pc.unique(piece.filter(blank)).to_pylist())
        try:
            numbers = _floats(pc.if_else(blank, _NULL, piece) if absent else piece)
        except pa.ArrowInvalid:
            return None
    return Numerals(numbers, absent=absent - {""})


def _read_both_ways(cells: Texts) -> _Readings:
    codes, texts = encoded(pc.ascii_trim_whitespace(cells))
    plain = pc.match_substring_regex(texts, _PLAIN)
    point = _floats(pc.if_else(plain, texts, _NULL))
    comma = np.where(to_flags(pc.match_substring(texts, ".")), np.nan, point)
    possible = pc.match_substring_regex(texts, _MAY_BE_NUMBER)
    others = np.flatnonzero(to_flags(pc.and_not(possible, plain)))
    units = {}
    for position, text in zip(others.tolist(), take(texts, others).to_pylist(), strict=True):
        point[position], comma[position], unit = _read_cell(text)
        if unit:
            units[position] = unit
    return _Readings(texts, codes, {".": point, ",": comma}, units)


def _read_cell(text: str) -> tuple[float, float, str]:
    """The value with a decimal point, the value with a decimal comma, and the unit."""
    text = tidy(text).translate(_ASCII_FORMS)
    if text.casefold() in _INFINITIES:
        return float(text), float(text), ""
    match = _WRITTEN.fullmatch(text)
    if match is None:
        return np.nan, np.nan, ""
    digits, unit = match["digits"], match["before"] + (match["after"] or "")
    power = "e" + match["power"][1:] if match["power"] else ""
    negative = match["open"] or match["inner"] or match["minus"] or match["sign"] == "-"
    values = []
    for mark, form in _FORMS.items():
        if form.fullmatch(digits) and not (power and ".,".replace(mark, "") in digits):
            whole, _, fraction = digits.partition(mark)
            value = float(f"{re.sub('[^0-9]', '', whole)}.{fraction}{power}")
            values.append((-value if negative else value) / (100 if unit == "%" else 1))
        else:
            values.append(np.nan)
    return values[0], values[1], "" if all(map(math.isnan, values)) else unit


def _keep_one_unit(values: NDArray[np.float64], readings: _Readings, unit: str | None) -> str:
    """Blank the `values` whose unit is not the column's, which is the commonest by default."""
    if not readings.units:
        return ""
    if unit is None:
        counts = np.bincount(readings.codes)
        tally = Counter({"": int(counts[~np.isnan(values)].sum())})
        for position, written in readings.units.items():
            tally[written] += counts[position]
            tally[""] -= counts[position]
        unit = max(sorted(tally), key=tally.__getitem__)
    for position, written in readings.units.items():
        if written != unit:
            values[position] = np.nan
    if unit == "%":  # A bare 12 among percentages could be 12% or 1,200%.
        bare = np.abs(values) > 1
        bare[list(readings.units)] = False
        values[bare] = np.nan
    return unit
