"""Deciding what each column is: numbers, categories, or neither.

No decision rests on the order of rows, on a numeric column's units or on what categories are
called, except that some words mean missing and that consecutive whole numbers count rows.
"""

from dataclasses import dataclass, field

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from firstcause.errors import InputError
from firstcause.tables import identifiers
from firstcause.tables.distinct import distinct_numbers
from firstcause.tables.labels import (
    Labels,
    case_variants,
    column_labels,
    declared_labels,
    look_alikes,
    missing_words,
)
from firstcause.tables.limits import MAX_CATEGORIES
from firstcause.tables.measurements import MeasurementReader, Measurements
from firstcause.tables.numerals import holds_number
from firstcause.tables.raw import Remarks, first_texts
from firstcause.tables.schema import ColumnSchema
from firstcause.tables.sources import Stack
from firstcause.tables.spelling import ALWAYS_MISSING, counted, quoted
from firstcause.tables.table import MISSING, Column, SetAside
from firstcause.text import in_words

FEW = 10
"""A column with at most this many different numbers is categorical, and has none pooled."""
RARE = 5
"""A category is rare if it has fewer rows than this."""
POOL = "(rare)"

Typed = tuple[Column, ColumnSchema]


@dataclass(frozen=True)
class Request:
    """What the user said about a column. A `needed` one is not set aside on a guess."""

    name: str
    numeric: bool = False
    categorical: bool = False
    is_target: bool = False
    needed: bool = False
    missing: tuple[str, ...] = ()


@dataclass
class ColumnTyper:
    """Types the columns of `stack`. `rows` are those in use, if not all; `batch` covers those."""

    stack: Stack
    rows: NDArray[np.intp] | None
    batch: NDArray[np.int32]
    reader: MeasurementReader
    remarks: Remarks
    positions: bool
    _habits: dict[str, list[str]] = field(default_factory=dict)

    def type(self, request: Request) -> Typed | SetAside:
        name = request.name
        if not request.numeric and (labels := self._only_words(name)):
            return self._categories(request, labels, numerals=False)
        read = self.reader.read(name, request.missing)
        values = read.values if self.rows is None else read.values[self.rows]
        gaps = np.isnan(values)
        numbers = values[~gaps] if np.count_nonzero(gaps) else values
        words = len(read.words)
        if request.numeric:
            if words and not len(numbers):
                raise InputError(
                    f"{name} cannot be read as numbers: it holds "
                    f"{self.reader.first_word(name, read)}. Leave it out of --numeric."
                )
            return self._numeric(request, read, values)
        levels = _levels(numbers)
        if not len(numbers):
            return self._labelled(request, numerals=False)
        if levels is not None:
            strays = len(numbers) >= 10 * words and words <= max(1, len(numbers) // 200)
            if read.unit or (words and (request.categorical or self.positions or not strays)):
                return self._labelled(request, numerals=False)
        coded = any(name in part.coded for part in self.stack.parts)
        if request.categorical or coded:
            # As labels, codes such as 01 and 1, or 1.1 and 1.10, stay apart.
            if levels is None or words or len(self._spellings(name, values)) > len(levels):
                return self._labelled(request, numerals=not words)
        elif levels is None or (len(levels) > 2 and len(numbers) < 3 * len(levels)):
            if self._mostly_labels(name, read, len(numbers)):
                return self._labelled(request, numerals=False)
            if not request.needed:
                if reason := identifiers.why_not_measured(name, values, self.batch):
                    return SetAside(name, reason)
                if identifiers.names_a_thing(name, values):
                    return self._labelled(request, numerals=not words)
            return self._numeric(request, read, values)
        return self._levelled(request, read, values, levels)

    def notes(self) -> list[str]:
        """One note for each habit of writing, with the columns that have it."""
        return [f"{habit} in {in_words(names)}." for habit, names in self._habits.items()]

    def _habit(self, habit: str, name: str) -> None:
        self._habits.setdefault(habit, []).append(name)

    def _in_use(self, labels: Labels) -> Labels:
        if self.rows is None:
            return labels
        labels = Labels(labels.codes[self.rows], labels.names)
        unused = zip(labels.names, labels.counts, strict=True)
        return labels.renamed({name: "" for name, count in unused if not count})

    def _spellings(self, name: str, values: NDArray[np.float64]) -> set[str]:
        """How the column spells its numbers."""
        labels = self._in_use(column_labels(self.stack, name))
        return {labels.names[code] for code in np.unique(labels.codes[~np.isnan(values)])}

    def _report(self, request: Request, read: Measurements) -> None:
        name = request.name
        self.reader.settle(name, read, self.remarks)
        if read.decimal == ",":
            self._habit("Read decimal commas", name)
        if read.unit:
            self._habit(f"Read numbers with the unit {read.unit}", name)
        for word in sorted(read.absent):
            self._habit(f"Read {quoted(word)} as missing", name)
        if len(read.words):
            first = self.reader.first_word(name, read)
            others = len(read.words) - 1
            more = f", and {counted(others, 'more such cell')}" if others else ""
            self.remarks.warnings.append(
                f"{name} holds numbers, but also {first}{more}. Words there count as missing. "
                "Correct them, declare them with --missing, or pass --categorical."
            )

    def _numeric(self, request: Request, read: Measurements, values: NDArray[np.float64]) -> Typed:
        self._report(request, read)
        name = request.name
        schema = ColumnSchema(name, missing=request.missing, decimal=read.decimal, unit=read.unit)
        return Column(name, values), schema

    def _levelled(
        self,
        request: Request,
        read: Measurements,
        values: NDArray[np.float64],
        levels: NDArray[np.float64],
    ) -> Typed:
        self._report(request, read)
        codes = np.zeros(len(values), np.int32)
        for level in levels[1:]:
            codes += values >= level
        codes[np.isnan(values)] = MISSING
        names = tuple(f"{level + 0:.15g}" for level in levels.tolist())
        schema = ColumnSchema(
            request.name, names, tuple(levels.tolist()), (), request.missing, read.decimal
        )
        ordered = None if request.categorical else schema.levels
        return Column(request.name, codes, names, ordered), schema

    def _mostly_labels(self, name: str, read: Measurements, numbers: int) -> bool:
        """Whether the words are too many to be strays, or a mark such as "below the limit"."""
        if read.unit:  # Or not a unit: wells 1A to 12H, say.
            return 4 * len(read.words) > numbers
        return len(read.words) > numbers and len(set(self.reader.texts(name, read.words))) > 2

    def _only_words(self, name: str) -> Labels | None:
        """A short cut for the usual text column: a few words, and no number among them."""
        cells = self.stack.parts[0].columns.get(name)
        if cells is None or isinstance(cells, np.ndarray):
            return None
        if any(map(holds_number, first_texts(cells, 1))):
            return None
        head = set(first_texts(cells, 40))
        if len(head) > 20 or any(map(holds_number, head)):
            return None
        labels = column_labels(self.stack, name)
        return None if any(map(holds_number, labels.names)) else labels

    def _labelled(self, request: Request, *, numerals: bool) -> Typed | SetAside:
        if not request.categorical and (reason := self._plainly_scattered(request.name)):
            return SetAside(request.name, reason)
        return self._categories(request, column_labels(self.stack, request.name), numerals=numerals)

    def _categories(self, request: Request, labels: Labels, *, numerals: bool) -> Typed | SetAside:
        name, guessing, labels = request.name, not request.categorical, self._in_use(labels)
        missing, real = missing_words(labels.names)
        if request.categorical and not numerals:
            real += [word for word in missing if word.casefold() not in ALWAYS_MISSING]
        elif self.positions:
            real += [word for word in missing if len(word) == 1]
        declared = declared_labels(labels.names, request.missing)
        missing = [word for word in missing if word not in real]
        if missing or declared:
            labels = labels.renamed(dict.fromkeys(missing + declared, ""))
        variants = case_variants(labels) if guessing else {}
        if self.positions:
            variants = {old: new for old, new in variants.items() if len(old) > 1}
        if variants:
            labels = labels.renamed(variants)
        if guessing and (reason := self._not_categories(labels, request)):
            return SetAside(name, reason)
        whole = self.positions or (request.is_target and request.categorical)
        labels, pooled = (labels, ()) if whole else _pooled(labels)
        if len(labels.names) > MAX_CATEGORIES:
            excess = f"has {len(labels.names):,} categories, and the limit is {MAX_CATEGORIES:,}."
            if request.categorical:
                raise InputError(f"{name} {excess} Group them, or leave it out with --ignore.")
            return SetAside(name, f"it {excess}")
        for word in missing:
            self._habit(f"Read {quoted(word)} as missing", name)
        for word in real:
            if word not in declared and not (self.positions and len(word) == 1):
                self._habit(f"Kept {quoted(word)} as a category (--missing drops it)", name)
        if variants:
            old, new = min(variants.items())
            self.remarks.notes.append(
                f"In {name}, letter case was ignored: {quoted(old)} is {quoted(new)}. "
                "--categorical keeps such spellings apart."
            )
        if guessing and (pair := look_alikes((*labels.names, *pooled))):
            self.remarks.warnings.append(
                f"{name} has both {quoted(pair[0])} and {quoted(pair[1])}, which count as two "
                "categories. If they are one, spell them alike."
            )
        if pooled:
            self.remarks.notes.append(
                f"In {name}, pooled {len(pooled):,} categories that have under {RARE} rows each."
            )
        schema = ColumnSchema(name, labels.names, pooled=pooled, missing=request.missing)
        return Column(name, labels.codes, labels.names), schema

    def _plainly_scattered(self, name: str) -> str | None:
        """Judges a long column of different texts without spelling each one out."""
        if self.stack.n_rows <= 10 * MAX_CATEGORIES:
            return None
        pieces = [part.spelled_out(name) for part in self.stack.parts]
        largest = max((p for p in pieces if p is not None), key=len)
        if isinstance(largest, np.ndarray):
            return None
        distinct = pc.unique(largest)
        if len(distinct) <= 0.9 * self.stack.n_rows:
            return None
        return identifiers.why_scattered(distinct[:100].to_pylist(), len(distinct), len(largest))

    def _not_categories(self, labels: Labels, request: Request) -> str | None:
        if not request.needed and identifiers.are_dates(labels.names):
            return identifiers.DATES
        distinct, rows = len(labels.names), int(np.count_nonzero(labels.codes != MISSING))
        if distinct <= FEW:
            scattered = distinct == rows >= RARE and not request.needed
        elif self.positions:
            scattered = distinct > 0.9 * rows
        else:
            scattered = 2 * labels.counts[labels.counts < RARE].sum() > rows
        if scattered and not (self.positions and max(map(len, labels.names)) == 1):
            return identifiers.why_scattered(labels.names, distinct, rows)
        return None


def _levels(numbers: NDArray[np.float64]) -> NDArray[np.float64] | None:
    """The different `numbers` in order, if few. Of two that differ by rounding, the lower."""
    if len(set(numbers[: 10 * FEW].tolist())) > 4 * FEW:
        return None
    if len(distinct := distinct_numbers(numbers)) > 4 * FEW:
        return None
    # Whole numbers are exact, however large.
    slack = 1e-13 * np.abs(distinct) * (not np.array_equal(distinct, np.rint(distinct)))
    levels = distinct[np.diff(distinct, prepend=-np.inf) > slack]
    return levels if len(levels) <= FEW else None


def _pooled(labels: Labels) -> tuple[Labels, tuple[str, ...]]:
    """`labels` with the rare ones united as the last, and the names of those."""
    if len(labels.names) <= FEW:
        return labels, ()
    rare = labels.counts < RARE
    if rare.sum() < 2 or rare.all():
        return labels, ()
    common = [name for name, is_rare in zip(labels.names, rare, strict=True) if not is_rare]
    pooled = tuple(name for name, is_rare in zip(labels.names, rare, strict=True) if is_rare)
    pool = POOL
    while pool in common:
        pool = f"({pool})"
    codes = np.where(rare, len(common), np.cumsum(~rare) - 1)
    return labels.recoded(codes.tolist(), [*common, pool]), pooled
