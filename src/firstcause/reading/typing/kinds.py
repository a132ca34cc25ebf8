"""Deciding what each column is: numbers, categories, or neither.

No decision rests on the order of rows, on a numeric column's units or on what categories are
called, except that some words mean missing and that consecutive whole numbers count rows.
"""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from firstcause.core.column import MISSING
from firstcause.core.errors import InputError
from firstcause.core.schema import ColumnSchema
from firstcause.core.spelling import MISSING_WORDS, counted, quoted, spell_number
from firstcause.core.table import SetAside
from firstcause.core.text import Remark, in_words
from firstcause.reading.checks.fills import fill_codes
from firstcause.reading.limits import MAX_CATEGORIES
from firstcause.reading.notation import SECONDS, holds_number
from firstcause.reading.options import Request
from firstcause.reading.read.raw import Cells, Reading, Stack, are_categories, are_floats
from firstcause.reading.typing import codes, identifiers, ordering
from firstcause.reading.typing.categories import FEW, Typed, as_categories
from firstcause.reading.typing.detection import beyond_limits
from firstcause.reading.typing.labels import labels_of
from firstcause.reading.typing.numerals import NumberReader, Numerals


@dataclass
class ColumnTyper:
    """Types the columns of `stack`. `batch` holds a code for each row."""

    stack: Stack
    batch: NDArray[np.int32]
    reader: NumberReader
    reading: Reading
    positions: bool
    repair: bool

    def type(self, request: Request) -> Typed | SetAside:
        name, pieces = request.name, self.stack.cells(request.name)
        if request.order is not None:
            return ordering.in_listed_order(request, labels_of(pieces), request.order)
        if request.numeric:
            request, read = self._read(request)
            if read.n_words and np.isnan(read.values).all():
                raise InputError(
                    f"{name} cannot be read as numbers: it holds {' in '.join(read.first_word)}. "
                    "Leave it out of --numeric."
                )
            return self._numeric(request, read)
        stored = list(filter(are_categories, pieces))
        if request.categorical or stored or _starts_with_words(pieces[0]):
            labels = labels_of(pieces)
            if not request.categorical and (order := ordering.stored_order(stored, labels)):
                values, schema = ordering.in_listed_order(request, labels, order)
                numbers = self.stack.parts[0].numbers.get(name, {})
                if set(schema.categories or ()) <= set(numbers):
                    schema = replace(
                        schema, order=tuple(numbers[c] for c in schema.categories or ())
                    )
                return values, schema
            if request.categorical or stored or not any(map(holds_number, labels.names)):
                return as_categories(request, labels, self.reading, self.positions)
        return self._guessed(*self._read(request), pieces)

    def _read(self, request: Request) -> tuple[Request, Numerals]:
        """The column as numbers, and the request with the fill codes that it has as missing."""
        name, read = request.name, self.reader.read(request.name, request.missing)
        if request.as_is or not self.repair or not (found := fill_codes(read.values)):
            return request, read
        rows, spelled = np.isin(read.values, found), tuple(map(spell_number, found))
        self.reading.notes.append(
            f"Read {in_words(spelled)} as missing in {name}: {counted(int(rows.sum()), 'row')} far "
            f"from its other values. If they are measurements, pass --as-is {name}."
        )
        read = replace(read, values=np.where(rows, np.nan, read.values))
        return replace(request, missing=request.missing + spelled), read

    def _guessed(self, request: Request, read: Numerals, pieces: list[Cells]) -> Typed | SetAside:
        """Types a column that may hold numbers."""
        name, words, gaps = request.name, read.n_words, np.isnan(read.values)
        numbers = read.values[~gaps] if gaps.any() else read.values
        written = codes.code_spellings(pieces)
        if not len(numbers) or any(map(codes.are_long, written)):
            return self._labelled(request, pieces)
        for spellings in written:
            if 3 * len(spellings) <= len(numbers) and codes.collide(spellings):
                self.reading.notes.append(
                    f"{name} has cells that differ only as text, as 1.1 and 1.10 do, so it was "
                    f"read as codes. If they are one number, pass --numeric {name}."
                )
                return self._labelled(request, pieces)
        if (
            read.unit == SECONDS
            and not request.needed
            and identifiers.may_be_a_clock(name, numbers)
            and identifiers.are_times_of_day(name, labels_of(pieces).names)
        ):
            return SetAside(name, identifiers.CLOCK)
        if levels := _levels(numbers):
            strays = len(numbers) >= 10 * words and words <= max(1, len(numbers) // 200)
            if read.unit or read.sides is not None or (words and (self.positions or not strays)):
                typed = self._labelled(request, pieces)
                if words or isinstance(typed, SetAside):
                    return typed
                return ordering.in_order_of_amount(typed, read.values)
            if len(levels) <= 2 or len(numbers) >= 3 * len(levels):
                names = codes.own_names([spelling for part in written for spelling in part])
                return _levelled(self._numeric(request, read), levels, names)
        # Too many words to be strays or a mark such as "n.d.". Wells 1A to 12H have no unit.
        if 4 * words > len(numbers) if read.unit else words > len(numbers) and read.n_spellings > 2:
            return self._labelled(request, pieces)
        if not request.needed and read.unit != SECONDS:
            if reason := identifiers.why_not_measured(name, read.values, self.batch):
                return SetAside(name, reason)
            if identifiers.names_a_thing(name, read.values):
                return self._labelled(request, pieces)
        return self._numeric(request, read)

    def _labelled(self, request: Request, pieces: list[Cells]) -> Typed | SetAside:
        # A long column of different texts is judged without spelling each one out.
        rows = len(cells := max(pieces, key=len))
        if rows > 10 * MAX_CATEGORIES and len(distinct := cells.unique()) > 0.9 * len(self.batch):
            sample = list(map(str, distinct[:100].to_pylist()))
            return SetAside(request.name, identifiers.why_scattered(sample, len(distinct), rows))
        return as_categories(request, labels_of(pieces), self.reading, self.positions)

    def _numeric(self, request: Request, read: Numerals) -> Typed:
        name, reading = request.name, self.reading
        reading.warnings.extend(read.warnings())
        if read.decimal == ",":
            reading.habit("Read decimal commas", name)
        if read.unit == SECONDS:
            reading.habit("Read durations as seconds (1:45 is 105)", name)
        elif read.unit:
            reading.habit(f"Read numbers with the unit {read.unit}", name)
        for word in sorted(read.absent):
            reading.habit(f"Read {quoted(word)} as missing", name)
        if read.n_words:
            more = f", and {counted(read.n_words - 1, 'more such cell')}" * (read.n_words > 1)
            word, where = read.first_word
            warning = Remark(
                f"{name} holds numbers, but also text in {where}{more}. Words there count as "
                "missing. Correct them, declare them with --missing, or pass --categorical."
            )
            reading.warnings.append(warning.quoting(word))
        schema = ColumnSchema(name, missing=request.missing, decimal=read.decimal, unit=read.unit)
        if read.sides is None:
            return read.values, schema
        reading.habit("Read cells beyond a limit, such as <0.8, as the mean beyond it", name)
        return beyond_limits(read.values, read.sides, self.batch.astype(np.intp)), schema


def _starts_with_words(cells: Cells) -> bool:
    """Whether the first cells hold a few words and no number, as the usual text column does."""
    if are_floats(cells):
        return False
    head = cells[:40].unique().to_pylist()
    words = [cell for cell in head if cell.casefold() not in MISSING_WORDS]
    return 0 < len(words) <= 20 and not any(map(holds_number, words))


def _levels(numbers: NDArray[np.float64]) -> tuple[float, ...] | None:
    """The different `numbers` in order, if few. Of two that differ by rounding, the lower."""
    if any(len(found := np.unique(part)) > 4 * FEW for part in (numbers[: 5 * FEW], numbers)):
        return None
    values: list[float] = found.tolist()
    slack = 0 if all(map(float.is_integer, values)) else 1e-13  # Whole numbers are exact.
    levels = values[:1] + [b for a, b in pairwise(values) if b - a > slack * abs(b)]
    return tuple(levels) if len(levels) <= FEW else None


def _levelled(typed: Typed, levels: tuple[float, ...], names: dict[float, str]) -> Typed:
    """A numeric column as ordered categories. Some `levels` have `names` of their own."""
    values, schema = typed
    found = (values >= np.array(levels)[1:, None]).sum(axis=0, dtype=np.int32)
    found[np.isnan(values)] = MISSING
    categories = tuple(names.get(level, f"{level + 0:.15g}") for level in levels)
    return found, replace(schema, categories=categories, levels=levels, order=levels)
