"""A column's labels as categories: which are missing, which are one, and which are too rare."""

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from firstcause.core.column import MISSING
from firstcause.core.errors import InputError
from firstcause.core.schema import ColumnSchema
from firstcause.core.spelling import ALWAYS_MISSING, MISSING_WORDS, quoted
from firstcause.core.table import SetAside
from firstcause.reading.limits import MAX_CATEGORIES
from firstcause.reading.notation import holds_number, number_in
from firstcause.reading.options import Request
from firstcause.reading.read.raw import Reading
from firstcause.reading.typing import identifiers
from firstcause.reading.typing import labels as spellings
from firstcause.reading.typing.labels import Labels

FEW = 10
"""A column with at most this many different numbers is categorical, and has none pooled."""
RARE = 5
"""A category is rare if it has fewer rows than this."""
POOL = "(rare)"

Typed = tuple[NDArray[Any], ColumnSchema]
"""A column's numbers or codes, and what they stand for."""


def as_categories(
    request: Request, labels: Labels, reading: Reading, positions: bool
) -> Typed | SetAside:
    """For `positions` of sequences, single characters stay as written and nothing is pooled."""
    name, guessing = request.name, not request.categorical
    values = [label for label in labels.names if label.casefold() not in MISSING_WORDS]
    numerals = bool(values) and all(map(holds_number, values))
    missing, real = spellings.missing_words(labels.names)
    if numerals:
        missing, real = missing + real, []
    elif request.categorical:
        real += [word for word in missing if word.casefold() not in ALWAYS_MISSING]
    if positions:
        real += [word for word in missing if len(word) == 1]
    declared = spellings.declared_labels(labels.names, request.missing)
    missing = [word for word in missing if word not in real]
    if missing or declared:
        labels = spellings.renamed(labels, dict.fromkeys(missing + declared, ""))
    variants = spellings.case_variants(labels) if guessing else {}
    if variants := {old: new for old, new in variants.items() if len(old) > 1 or not positions}:
        labels = spellings.renamed(labels, variants)
    if guessing and not (numerals or request.needed) and identifiers.are_dates(labels.names):
        return SetAside(name, identifiers.DATES)
    if guessing and (reason := _why_scattered(labels, request.needed, positions)):
        return SetAside(name, reason)
    whole = positions or (request.is_target and request.categorical)
    labels, pooled = (labels, ()) if whole else _pooled(labels)
    if len(labels.names) > MAX_CATEGORIES:
        excess = f"has {len(labels.names):,} categories, and the limit is {MAX_CATEGORIES:,}."
        if request.categorical:
            raise InputError(f"{name} {excess} Group them, or leave it out with --ignore.")
        return SetAside(name, f"it {excess}")
    for word in missing:
        reading.habit(f"Read {quoted(word)} as missing", name)
    for word in real:
        if word not in declared and not (positions and len(word) == 1):
            reading.habit(f"Kept {quoted(word)} as a category (--missing drops it)", name)
    if variants:
        reading.notes.append(spellings.case_note(name))
    if guessing and (pair := spellings.look_alikes((*labels.names, *pooled))):
        common = {n for n, rows in zip(labels.names, labels.counts, strict=True) if rows >= RARE}
        first, second = (quoted(each) if each in common else "a rare label" for each in pair)
        reading.warnings.append(
            f"{name} has both {first} and {second}, which differ only in punctuation but count "
            "as two categories. If they are one, spell them alike."
        )
    if pooled:
        reading.notes.append(
            f"In {name}, pooled {len(pooled):,} categories that have under {RARE} rows each."
        )
    levels = levels_of(labels.names) if numerals else None
    return labels.codes, ColumnSchema(name, labels.names, levels, pooled, request.missing)


def levels_of(names: tuple[str, ...]) -> tuple[float, ...] | None:
    """The numbers that a few categories spell, if they rise and a float holds each."""
    numbers = tuple(map(number_in, names)) if len(names) <= FEW else ()
    exact = all(abs(number) < 2**53 for number in numbers)
    return numbers if numbers and exact and all(a < b for a, b in pairwise(numbers)) else None


def _why_scattered(labels: Labels, needed: bool, positions: bool) -> str | None:
    distinct, rows = len(labels.names), int(np.count_nonzero(labels.codes != MISSING))
    if distinct <= FEW:
        scattered = distinct == rows >= RARE and not needed
    elif positions:
        scattered = distinct > 0.9 * rows
    else:
        scattered = 2 * labels.counts[labels.counts < RARE].sum() > rows
    if scattered and not (positions and max(map(len, labels.names)) == 1):
        return identifiers.why_scattered(labels.names, distinct, rows)
    return None


def _pooled(labels: Labels) -> tuple[Labels, tuple[str, ...]]:
    """`labels` with the rare ones united as the last, and the names of those."""
    if len(labels.names) <= FEW or (rare := labels.counts < RARE).sum() < 2 or rare.all():
        return labels, ()
    names, pool = np.array(labels.names, object), POOL
    while pool in names[~rare]:
        pool = f"({pool})"
    codes = np.where(rare, np.sum(~rare), np.cumsum(~rare) - 1)
    return labels.recoded(codes.tolist(), [*names[~rare], pool]), tuple(names[rare])
