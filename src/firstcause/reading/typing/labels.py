"""A column read as labels: one coding for all tables, with spellings of one label united."""

import math
import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from firstcause.core.column import MISSING
from firstcause.core.spelling import (
    ALWAYS_MISSING,
    MAYBE_MISSING,
    MISSING_WORDS,
    Names,
    fold,
    natural_key,
    spell_number,
    tidy,
)
from firstcause.reading.notation import number_in
from firstcause.reading.read.raw import Cells, are_categories, are_floats

_WHOLE = re.compile(r"(-?[0-9]+)[.,]0+")
_LOOSE_PUNCTUATION = re.compile(r"(?<=\w)[.,;]$|(?<=[^\W\d])[-_ ](?=\w)")
_GENOTYPE = re.compile(r"(?:([a-z])/?\1[ ;]?)+")
_ANSWERS = frozenset({"true", "false", "yes", "no", "y", "n", "t", "f"})
_REGIONS = re.compile(
    "EU|AS|AF|SA|OC|EMEA|APAC|LATAM|MEA|EUR|ANZ|ROW|US|UK|GB|DE|FR|ZA|BW|CN|JP|KR|BR|IN"
)


@dataclass(frozen=True, eq=False)
class Labels:
    """Codes into `names`, with -1 for an empty cell."""

    codes: NDArray[Any]
    names: tuple[str, ...]

    @cached_property
    def counts(self) -> NDArray[np.intp]:
        return np.bincount(self.codes + 1, minlength=len(self.names) + 1)[1:]

    def recoded(self, codes: Sequence[int], names: Sequence[str]) -> "Labels":
        """The rows of the i-th label get `codes[i]`, a code into the new `names`."""
        return Labels(np.array([*codes, MISSING], np.int32).take(self.codes), tuple(names))


def encoded(cells: Cells) -> tuple[NDArray[np.int32], Cells]:
    """A code for each cell, and the different cells: as stored, or else by their first rows."""
    found = cells if are_categories(cells) else cells.dictionary_encode()
    found = found.chunk(0) if found.num_chunks == 1 else found.combine_chunks()
    return found.indices.to_numpy(), found.dictionary


def labels_of(pieces: Sequence[Cells]) -> Labels:
    """The tidied spellings that occur in `pieces`, end to end in one coding."""
    parts = []
    for codes, distinct in map(encoded, pieces):
        spell = _number_label if are_floats(distinct) else label_of
        used = zip(distinct.to_pylist(), np.bincount(codes).tolist(), strict=False)
        parts.append(Labels(codes, tuple(spell(cell) if count else "" for cell, count in used)))
    return _united(parts)


def renamed(labels: Labels, changes: Mapping[str, str]) -> Labels:
    """In sorted order, with equal names united. The name "" makes a label missing."""
    return _united([Labels(labels.codes, tuple(changes.get(n, n) for n in labels.names))])


def _number_label(number: float) -> str:
    return "" if math.isnan(number) else spell_number(number)


@lru_cache(1024)
def label_of(text: str) -> str:
    """`text` tidied, with 2 for 2.0. But 2.000 may be two thousand."""
    whole = _WHOLE.fullmatch(text := tidy(text))
    return whole[1] if whole and len(text) - len(whole[1]) != 4 else text


def _united(pieces: Sequence[Labels]) -> Labels:
    order = sorted({name for piece in pieces for name in piece.names} - {""}, key=natural_key)
    with suppress(ValueError):
        if not any(math.isnan(float(name)) for name in order):
            order.sort(key=lambda name: (float(name), name))
    code = {name: position for position, name in enumerate(order)}
    parts = [p.recoded([code.get(name, MISSING) for name in p.names], ()).codes for p in pieces]
    return Labels(np.concatenate(parts), tuple(order))


def matched(
    labels: Labels, code: Mapping[str, int], missing: Collection[str]
) -> tuple[list[int], list[str]]:
    """The `code` of each of `labels`, and those that have none and do not mean missing.

    Letter case and the spelling of a number count only where they tell two known labels apart.
    """
    known, declared = Names(code), set(declared_labels(labels.names, missing))
    numbers = [(n, c) for name, c in code.items() if abs(n := number_in(name)) < 2**53]
    by_number = dict(numbers) if len(dict(numbers)) == len(numbers) else {}
    codes, unseen, genotypes = [], [], len(code) > 1 and are_genotypes(code)
    for label in labels.names:
        match = known.find(label)
        # "NA" means missing even where the known labels have "Na".
        if match == label or (match and label != "NA" and not genotypes):
            found = code[match or label]
        else:
            found = by_number.get(number_in(label), MISSING) if by_number else MISSING
        codes.append(MISSING if label in declared else found)
        if found == MISSING and label not in declared and label.casefold() not in MISSING_WORDS:
            unseen.append(label)
    return codes, unseen


def declared_labels(names: Collection[str], codes: Collection[str]) -> list[str]:
    """Those of `names` that match one of the user's `codes` for missing."""
    if not codes:
        return []
    keys, numbers = set(map(fold, codes)), {n for n in map(number_in, codes) if not math.isnan(n)}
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
        return 3 * len({o.upper() for o in others if _REGIONS.fullmatch(o.upper())}) >= min(
            len(others), 9
        )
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
    if are_genotypes(labels.names) or (len(groups) == 1 and len(min(groups)) <= 2):
        return {}
    ranked = [sorted(group) for group in groups.values() if len(group) > 1]
    return {name: group[0][1] for group in ranked for _, name in group[1:]}


def case_note(name: str) -> str:
    return f"In {name}, letter case was ignored. --categorical keeps such spellings apart."


def are_genotypes(names: Collection[str]) -> bool:
    """Whether letter case tells alleles apart, as in Aa, or in AABB beside aabb."""
    pairs = [name for name in names if _GENOTYPE.fullmatch(name.casefold())]
    mixed = any(name not in (name.lower(), name.upper()) for name in pairs)
    return 2 * len(pairs) > len(names) and (mixed or len(set(map(fold, pairs))) == 1)


def look_alikes(names: Sequence[str]) -> tuple[str, str] | None:
    """Two labels that differ only in a final full stop, or in what joins their words."""
    seen: dict[str, str] = {}
    for name in names:
        first = seen.setdefault(_LOOSE_PUNCTUATION.sub("", name), name)
        if first != name:
            return first, name
    return None
