"""A column read as numbers.

A cell such as 1,234 has two readings. Its column decides between them, then the file's other
columns, then the delimiter. Where none does and the choice matters, the user must.
"""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from firstcause.core.errors import InputError
from firstcause.core.spelling import MISSING_WORDS, counted, quoted, tidy
from firstcause.core.text import in_words
from firstcause.reading.checks.fills import fill_values
from firstcause.reading.notation import SECONDS, number_in, read_cell
from firstcause.reading.read.raw import Cells, RawTable, Stack, are_categories, are_floats
from firstcause.reading.typing.labels import encoded

_HEAD = 1000
_COMMON_MISSING = pa.array(["", "NA", "?"])
_MISSING_WORDS = pa.array(sorted(MISSING_WORDS))
_PLAIN = r"^[-+]?([0-9]+|[0-9]*\.([0-9]{1,2}|[0-9]{4,})|0?\.[0-9]{3})([eE][-+]?[0-9]+)?$"
_MAY_BE_NUMBER = r"(?i)^[^\pL]*(\p{Nd}|inf|p\d+dt|pt\d)"
_DATE = r"^[0-9]+[-/][0-9]"
_PROOF = r"^[-+]?([0-9]*[{0}]([0-9]{{1,2}}|[0-9]{{4,}})|0[{0}][0-9]{{3}})$"
"""A cell in which a mark can only be the decimal one."""
_IN_SECONDS = {"s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600, "hr": 3600, "d": 86400}
_BEYOND = {-1: r"(?i)^(<=?|≤) ?|^(bdl|blq|bloq)$", 1: r"^(>=?|≥) ?"}
_NAMED_LIMIT = r"(?i)^([<>≤≥]=? ?[ul]?(lo[dq]|m?dl|rl|ql)|bdl|blq|bloq)$"
_REMEDY = "Pass --decimal . or --decimal , to say which is the decimal mark."


@dataclass(frozen=True, eq=False)
class Numerals:
    """Numbers, with NaN elsewhere. `n_words` rows hold something else, in `n_spellings` ways, and
    `first_word` says what and where. `absent` are the spellings taken for missing.
    The `doubts` are warnings and the `refusals` errors, should the column be used as numbers.
    `sides` is -1 for a cell such as <0.8 and 1 for >22. Its value is just past the limit.
    """

    values: NDArray[np.float64]
    n_words: int = 0
    n_spellings: int = 0
    first_word: tuple[str, str] = ("", "")
    absent: frozenset[str] = frozenset()
    decimal: str = "."
    unit: str = ""
    doubts: tuple[str, ...] = ()
    refusals: tuple[str, ...] = ()
    sides: NDArray[np.int8] | None = None

    def warnings(self) -> tuple[str, ...]:
        if self.refusals:
            raise InputError(self.refusals[0])
        return self.doubts


class NumberReader:
    """Reads the columns of `stack`, each table by its own mark unless `decimal` gives one."""

    def __init__(self, stack: Stack, decimal: str | None) -> None:
        mark = {"point": ".", "dot": ".", "comma": ","}.get(decimal or "", decimal)
        if mark not in (None, ".", ","):
            raise InputError(f"--decimal takes '.' or ',', not {decimal!r}.")
        self._stack = stack
        self._readers = [_TableReader(part, mark) for part in stack.parts]

    def read(
        self, name: str, codes: Collection[str], saved: str | None = None, unit: str | None = None
    ) -> Numerals:
        """The column `name`, with the declared `codes`, infinities and fill values missing.

        `saved` and `unit` are the mark and the unit that it had in training.
        """
        parts = [reader.read(name, codes, saved, unit) for reader in self._readers]
        values = np.concatenate([part.values for part in parts])
        doubts = [doubt for part in parts for doubt in part.doubts][:1]
        refusals = [refusal for part in parts for refusal in part.refusals]
        sides = None
        if any(part.sides is not None for part in parts):
            each = [np.zeros(len(p.values)) if p.sides is None else p.sides for p in parts]
            sides = np.concatenate(each).astype(np.int8)
        if len(units := sorted({part.unit for part in parts} - {""})) > 1:
            refusals.append(
                f"{name} is in different units in different tables ({in_words(units)}). "
                "Convert them to one, or leave it out with --ignore."
            )
        if codes:
            values[np.isin(values, list(map(number_in, codes)))] = np.nan
        if len(rows := fill_values(values)):
            what = "infinite" if np.isinf(values[rows[0]]) else "a huge fill value"
            doubts.append(
                f"{name} is {what} in {counted(len(rows), 'row')}, first in "
                f"{self._stack.where(rows[0])}. Such cells were read as missing."
            )
            values[rows] = np.nan
        return Numerals(
            values,
            sum(part.n_words for part in parts),
            max(part.n_spellings for part in parts),
            next((part.first_word for part in parts if part.n_words), ("", "")),
            frozenset(word for part in parts for word in part.absent),
            min(part.decimal for part in parts),
            max(units, default=""),
            tuple(doubts),
            tuple(refusals),
            sides,
        )


class _Readings:
    """Each distinct cell of a column, read with either decimal mark."""

    def __init__(self, cells: Cells) -> None:
        self.codes, self.written = encoded(pc.ascii_trim_whitespace(cells))
        self.texts, self.sides = self.written, np.zeros(len(self.written), np.int8)
        for side, sign in _BEYOND.items():
            self.sides[np.asarray(pc.match_substring_regex(self.written, sign))] = side
            self.texts = pc.replace_substring_regex(self.texts, sign, "")
        plain = pc.match_substring_regex(self.texts, _PLAIN)
        point = np.array(pc.if_else(plain, self.texts, None).cast(pa.float64()))
        comma = np.where(pc.match_substring(self.texts, "."), np.nan, point)
        settled = pc.or_(plain, pc.match_substring_regex(self.texts, _DATE))
        others = pc.and_not(pc.match_substring_regex(self.texts, _MAY_BE_NUMBER), settled)
        self.units = np.full(len(point), "", object)
        for i, text in zip(
            np.flatnonzero(others), self.texts.filter(others).to_pylist(), strict=True
        ):
            point[i], comma[i], self.units[i] = read_cell(text)
        for unit, factor in _IN_SECONDS.items() if SECONDS in self.units else ():
            same = self.units == unit  # 45m among cells such as 1h 30m.
            point[same], comma[same] = factor * point[same], factor * comma[same]
            self.units[same] = SECONDS
        self.by_mark = {".": point, ",": comma}
        with np.errstate(invalid="ignore"):
            self.ambiguous = np.abs(point - comma) > 0
        # The marks that some cell proves, where the column is mostly numbers.
        possible = {mark: ~np.isnan(values) for mark, values in self.by_mark.items()}
        either = possible["."] | possible[","]
        numeric = 2 * either.sum() >= len(either)
        self.marks = {a for a, b in (".,", ",.") if numeric and np.any(possible[a] > possible[b])}

    def past_limits(self, values: NDArray[np.float64]) -> NDArray[np.int8]:
        """Move the `values` of limits just past them, and give their sides. <LOD is the lowest."""
        if self.sides.any() and not np.isnan(values).all():
            named = np.asarray(pc.match_substring_regex(self.written, _NAMED_LIMIT))
            values[named] = np.where(self.sides[named] < 0, np.nanmin(values), np.nanmax(values))
            cut = self.sides != 0
            values[cut] += self.sides[cut] * 1e-9 * np.maximum(np.abs(values[cut]), 1e-9)
        return self.sides

    def with_unit(self, values: NDArray[np.float64], unit: str | None) -> str:
        """Blank the `values` whose unit is not the column's, which is the commonest by default."""
        if not (written := self.units != "").any():
            return ""
        if unit is None:
            counts = np.bincount(self.codes) * ~np.isnan(values)
            unit = max(sorted(set(self.units)), key=lambda unit: counts[self.units == unit].sum())
        values[written & (self.units != unit)] = np.nan
        if unit == "%":  # A bare 12 among percentages could be 12% or 1,200%.
            values[~written & (np.abs(values) > 1)] = np.nan
        return unit


@dataclass
class _TableReader:
    table: RawTable
    decimal: str | None

    def read(
        self, name: str, codes: Collection[str], saved: str | None, unit: str | None
    ) -> Numerals:
        if are_floats(cells := self.table.cells(name)):
            return Numerals(cells.to_numpy())
        cells = cells.cast(pa.large_string()) if are_categories(cells) else cells
        if mark := self._only_mark(cells):
            with suppress(pa.ArrowInvalid):
                return _plain_numbers(cells, mark)

        readings = _Readings(cells)
        mark, doubts, refusals = self._mark(name, readings, saved)
        values, other = (readings.by_mark[m].copy() for m in (mark, ".,".replace(mark, "")))
        # A workbook's stored numbers have points, whatever mark was typed in its text cells.
        if self.decimal is None or (self.decimal == "," and self.table.delimiter is None):
            values = np.where(np.isnan(values), other, values)
        unit = readings.with_unit(values, unit)
        sides = readings.past_limits(values)
        trimmed = pc.utf8_trim(readings.written, " '\u00a0\u200b\ufeff\0")
        lower = pc.utf8_lower(trimmed)
        declared = pc.is_in(lower, pa.array([tidy(code).lower() for code in codes], pa.string()))
        is_absent = pc.and_not(pc.is_in(lower, _MISSING_WORDS), declared)
        absent = frozenset(trimmed.filter(is_absent).to_pylist()) - {""}
        values[np.asarray(declared)] = np.nan
        is_word = np.isnan(values) & ~np.asarray(pc.or_(is_absent, declared))
        rows, first = np.flatnonzero(is_word[readings.codes]), ("", "")
        if len(rows):
            first = quoted(tidy(cells[rows[0]].as_py())), self.table.where(rows[0])
        words = len(rows), int(is_word.sum()), first
        read = Numerals(values[readings.codes], *words, absent, mark, unit, doubts, refusals)
        return (
            replace(read, sides=sides[readings.codes]) if sides[~np.isnan(values)].any() else read
        )

    def _only_mark(self, cells: Cells) -> str | None:
        """The decimal mark of a column in which no mark can be a thousands separator."""
        if self.decimal != "," and self.table.delimiter != ";" and not self._has_commas:
            return "."
        if len(held := [mark for mark in ".," if _any_holds(cells, mark)]) != 1:
            return None if held else "."
        proved = pc.any(pc.match_substring_regex(cells[:_HEAD], _PROOF.format(held[0]))).as_py()
        return held[0] if self.decimal == held[0] or (proved and not self.decimal) else None

    @cached_property
    def _heads(self) -> list[Cells]:
        columns = self.table.columns.values()
        return [c[:_HEAD] for c in columns if not (are_floats(c) or are_categories(c))]

    @cached_property
    def _has_commas(self) -> bool:
        return any(_any_holds(head, ",") for head in self._heads)

    @cached_property
    def _marks(self) -> set[str]:
        return {mark for head in self._heads for mark in _Readings(head).marks}

    def _mark(
        self, name: str, readings: _Readings, saved: str | None
    ) -> tuple[str, tuple[str, ...], tuple[str, ...]]:
        """The column's decimal mark, with any doubt about it and any refusal of it."""
        if self.decimal or not readings.ambiguous.any():
            return self.decimal or ("," if readings.marks == {","} else "."), (), ()
        if len(marks := readings.marks or self._marks) == 1:
            return min(marks), (), ()
        first = int(np.argmax(readings.ambiguous[readings.codes]))
        example = tidy(readings.texts[readings.codes[first]].as_py())
        value = {mark: readings.by_mark[mark][readings.codes[first]] for mark in ".,"}
        problem = (
            f"In {name}, {quoted(example)} in {self.table.where(first)} "
            f"could mean {value['.']:g} or {value[',']:g}"
        )
        delimiter, written = self.table.delimiter, "," if "," in example else "."
        # Where every cell is ambiguous, the two readings differ only in the column's units.
        unmarked = np.abs(readings.by_mark["."][~readings.ambiguous])
        if len(readings.marks) == 2:
            return ".", (), (f"{problem}, as the column uses both decimal marks. {_REMEDY}",)
        if saved is not None and (written == "," or delimiter in (";", "\t")):
            mark = saved
        elif delimiter == "," or (
            written == "." and (delimiter != ";" or not np.any(unmarked >= 100))
        ):
            mark = "."
        elif not np.any(unmarked > 0):
            mark = written
        else:
            return ".", (), (f"{problem}. {_REMEDY}",)
        if mark == written == "." and not marks:
            return mark, (), ()
        doubt = (
            f"In {name}, the {written!r} in {self.table.where(first)} could be a decimal mark or "
            f"group thousands, and was read as the {'first' if mark == written else 'second'}."
        )
        return mark, (f"{doubt} {_REMEDY}",), ()


def _any_holds(cells: Cells, mark: str) -> bool:
    return bool(pc.any(pc.match_substring(cells, mark)).as_py())


def _plain_numbers(cells: Cells, mark: str) -> Numerals:
    """Raises `ArrowInvalid` for anything but plain numbers and the commonest marks of missing."""
    # Arrow words an error for every bad cell, so a column of text is turned away by its head.
    with suppress(pa.ArrowInvalid):  # Most columns have nothing to trim and no gaps.
        cells[:20].cast(pa.float64())
        return Numerals(cells.cast(pa.float64()).to_numpy())
    for piece in (cells[:20], cells):
        text = pc.ascii_trim_whitespace(
            piece if mark == "." else pc.replace_substring(piece, ",", ".")
        )
        blank = pc.is_in(text, _COMMON_MISSING)
        numbers = pc.if_else(blank, None, text).cast(pa.float64())
    absent = frozenset(text.filter(blank).unique().to_pylist()) - {""}
    return Numerals(numbers.to_numpy(), absent=absent, decimal=mark)
