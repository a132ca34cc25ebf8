"""A column read as labels: one coding for all tables, with spellings of one label united."""

import math
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from firstcause.tables.buffers import encoded
from firstcause.tables.distinct import occurring
from firstcause.tables.numerals import number_in
from firstcause.tables.raw import Cells, CodedTexts
from firstcause.tables.sources import Stack
from firstcause.tables.spelling import (
    ALWAYS_MISSING,
    MAYBE_MISSING,
    fold,
    natural_key,
    spell_number,
    tidy,
)
from firstcause.tables.table import MISSING

_WHOLE = re.compile(r"(-?[0-9]+)[.,]0+")
_LOOSE_PUNCTUATION = re.compile(r"(?<=\w)[.,;]$|(?<=[^\W\d])[-_ ](?=\w)")
_ANSWERS = frozenset({"true", "false", "yes", "no", "y", "n", "t", "f"})
# fmt: off
_REGIONS = frozenset({
    "EU", "AS", "AF", "SA", "OC", "EMEA", "APAC", "LATAM", "MEA", "EUR", "ANZ", "ROW",
    "US", "UK", "GB", "DE", "FR", "ZA", "BW", "CN", "JP", "KR", "BR", "IN",
})
# fmt: on


@dataclass(frozen=True, eq=False)
class Labels:
    """Codes into `names`, with `MISSING` for an empty cell."""

    codes: NDArray[np.int32]
    names: tuple[str, ...]

    @cached_property
    def counts(self) -> NDArray[np.intp]:
        return np.bincount(self.codes + 1, minlength=len(self.names) + 1)[1:]

    def recoded(self, codes: Sequence[int], names: Sequence[str]) -> "Labels":
        """The rows of the i-th label get `codes[i]`, a code into the new `names`."""
        return Labels(_looked_up(codes, self.codes), tuple(names))

    def renamed(self, changes: Mapping[str, str]) -> "Labels":
        """In sorted order, with equal names united. The name "" makes a label missing."""
        names = [changes.get(name, name) for name in self.names]
        return _united([(self.codes, names)])


def _united(pieces: Sequence[tuple[NDArray[Any], list[str]]]) -> Labels:
    """Codes into names of their own, end to end in one coding."""
    order = _sorted({name for _, names in pieces for name in names} - {""})
    code = {name: position for position, name in enumerate(order)}
    parts = [_looked_up([code.get(n, MISSING) for n in names], codes) for codes, names in pieces]
    return Labels(parts[0] if len(parts) == 1 else np.concatenate(parts), tuple(order))


def _looked_up(table: Sequence[int], codes: NDArray[Any]) -> NDArray[np.int32]:
    return np.array([*table, MISSING], np.int32).take(codes)


def _sorted(names: Collection[str]) -> list[str]:
    try:
        by_value = sorted((float(name), name) for name in names)
    except ValueError:
        return sorted(names, key=natural_key)
    if any(math.isnan(value) for value, _ in by_value):
        return sorted(names, key=natural_key)
    return [name for _, name in by_value]


def labels_of(pieces: Sequence[Cells | int]) -> Labels:
    """The tidied spellings in `pieces`, end to end. An int stands for so many empty cells."""
    return _united([_codes_and_names(cells) for cells in pieces])


def _codes_and_names(cells: Cells | int) -> tuple[NDArray[Any], list[str]]:
    """A code for each cell, and the name of each code."""
    if isinstance(cells, int):
        return np.full(cells, MISSING), []
    if isinstance(cells, CodedTexts):
        used = zip(cells.spellings, occurring(cells.codes, len(cells.spellings)), strict=True)
        return cells.codes, [_label(text) if is_used else "" for text, is_used in used]
    if isinstance(cells, np.ndarray):
        import pandas as pd  # Only a frame has such cells.

        found, numbers = pd.factorize(cells)
        return found, list(map(spell_number, numbers.tolist()))
    codes, texts = encoded(cells)
    return codes, list(map(_label, texts.to_pylist()))


def _label(text: str) -> str:
    text = tidy(text)
    whole = _WHOLE.fullmatch(text)
    return whole[1] if whole and len(text) - len(whole[1]) != 4 else text


def column_labels(stack: Stack, name: str) -> Labels:
    return labels_of([part.columns.get(name, part.n_rows) for part in stack.parts])


def declared_labels(names: Collection[str], codes: Collection[str]) -> list[str]:
    """Those of `names` that match one of the user's `codes` for missing."""
    if not codes:
        return []
    keys, numbers = set(map(fold, codes)), set(map(number_in, codes)) - {np.nan}
    return [n for n in names if fold(n) in keys or (numbers and number_in(n) in numbers)]


def missing_words(names: Collection[str]) -> tuple[list[str], list[str]]:
    """Among `names`, the words that mean missing, and those that could but seem to be labels."""
    missing = [name for name in names if name.casefold() in ALWAYS_MISSING and name != "Nat"]
    unsure = [name for name in names if name.casefold() in MAYBE_MISSING]
    others = set(names).difference(missing, unsure) if unsure else set()
    real = [word for word in unsure if others and _is_label(word, others)]
    return missing + [word for word in unsure if word not in real], real


def _is_label(word: str, others: set[str]) -> bool:
    if word == "Na":  # Sodium.
        return True
    if word.casefold() in ("none", "nil"):  # A grade, unless the question was yes or no.
        return not {other.casefold() for other in others} <= _ANSWERS
    if word.casefold() == "na":  # North America, or Namibia.
        return 3 * len({other.upper() for other in others} & _REGIONS) >= min(len(others), 9)
    if word in ("-", "--"):  # A sign, or a gap among the letters of a sequence.
        letters = all(len(other) == 1 and other.isalpha() for other in others)
        return "+" in others or (letters and len({o.upper() for o in others}) > 3)
    return False


def case_variants(labels: Labels) -> dict[str, str]:
    """Each label that differs from a commoner one only in letter case, mapped to that one."""
    if len(set(map(fold, labels.names))) == len(labels.names):
        return {}
    groups: dict[str, list[tuple[int, str]]] = {}
    for name, count in zip(labels.names, labels.counts.tolist(), strict=True):
        groups.setdefault(fold(name), []).append((-count, name))
    if len(groups) == 1 and len(next(iter(groups))) <= 2:  # Genotypes: AA, Aa and aa.
        return {}
    ranked = [sorted(group) for group in groups.values() if len(group) > 1]
    return {name: group[0][1] for group in ranked for _, name in group[1:]}


def look_alikes(names: Sequence[str]) -> tuple[str, str] | None:
    """Two labels that differ only in a final full stop, or in what joins their words."""
    seen: dict[str, str] = {}
    for name in names:
        first = seen.setdefault(_LOOSE_PUNCTUATION.sub("", name), name)
        if first != name:
            return first, name
    return None
