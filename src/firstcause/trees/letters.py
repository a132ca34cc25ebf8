"""Nucleotides and amino acids as columns: case, gaps and ambiguity letters."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from firstcause.errors import InputError
from firstcause.tables.table import MISSING, Column

Characters = NDArray[np.uint8]
"""Upper-case ASCII codes, indexed by position and sequence."""

GAP = "-"
GAPS = "-.~_"
UNKNOWN = "?*"
ALPHABETS = ("auto", "nucleotide", "protein")

_BASES = "ACGTU"
_AMBIGUOUS = {"nucleotide": "NRYSWKMBDHVX", "protein": "XBZJ"}
_AMINO_ACIDS = "ACDEFGHIKLMNPQRSTVWY"
_LEAST_SHARE_OF_BASES = 0.9


@dataclass(frozen=True)
class Alphabet:
    """The letters that count as values. Any other character is a missing cell."""

    kind: str
    states: tuple[str, ...]

    def columns(self, names: Sequence[str], characters: Characters) -> tuple[Column, ...]:
        codes = np.full(256, MISSING, dtype=np.int32)
        for code, state in enumerate(self.states):
            spellings = state
            if state == GAP:
                spellings = GAPS
            elif state in "TU" and self.kind == "nucleotide":
                spellings = "TU"
            codes[_ascii(spellings)] = code
        return tuple(
            Column(name, codes[row], self.states)
            for name, row in zip(names, characters, strict=True)
        )


def choose_alphabet(characters: Characters, kind: str, gaps: str) -> tuple[Alphabet, list[str]]:
    """The alphabet of these sequences, and notes on what was assumed."""
    counts = _counts(characters)
    if kind == "auto":
        kind = "nucleotide" if _mostly_bases(counts) else "protein"
    ambiguous = _AMBIGUOUS[kind] + UNKNOWN
    present = [chr(code) for code in np.flatnonzero(counts)]
    states = [letter for letter in present if letter not in ambiguous + GAPS]
    if kind == "nucleotide" and "T" in states and "U" in states:
        states.remove("T" if counts[ord("U")] > counts[ord("T")] else "U")
    if not states:
        raise InputError("The sequences hold only gaps and ambiguity letters. Check the file.")

    n_gaps, n_ambiguous = counts[_ascii(GAPS)].sum(), counts[_ascii(ambiguous)].sum()
    notes = [f"The letters are read as {kind}: {''.join(states)}."]
    if n_gaps and gaps == "state":
        states.append(GAP)
    elif n_gaps:
        notes.append(f"Gaps count as missing ({n_gaps:,}). --gaps state makes them a letter.")
    if n_ambiguous:
        notes.append(f"Ambiguity letters count as missing ({n_ambiguous:,}).")
    return Alphabet(kind, tuple(states)), notes


def as_characters(columns: Sequence[Column]) -> Characters | None:
    """A table's cells as characters, or None unless each is one letter or gap, or is missing."""
    rows = []
    for column in columns:
        if column.categories is None and column.observed.any():
            return None
        letters = [category.upper() for category in column.categories or ()]
        if not all(len(letter) == 1 and is_symbol(letter) for letter in letters):
            return None
        codes = np.where(column.observed, column.values, MISSING).astype(np.intp)
        rows.append(_ascii("".join(letters) + UNKNOWN[0])[codes])
    return np.stack(rows)


def is_symbol(character: str) -> bool:
    """Whether an alignment may hold this character."""
    return character.isascii() and (character.isalnum() or character in GAPS + UNKNOWN)


def looks_biological(characters: Characters) -> bool:
    """Whether a table of single letters holds sequences, and not grades or Y and N."""
    counts = _counts(characters)
    if _mostly_bases(counts):
        return bool(np.count_nonzero(counts[_ascii(_BASES)]) >= 4)
    residues = counts[_ascii(_AMINO_ACIDS)]
    foreign = counts.sum() - residues.sum() - counts[_ascii(GAPS + UNKNOWN + "X")].sum()
    return bool(np.count_nonzero(residues) >= 18 and foreign < 0.01 * residues.sum())


def _mostly_bases(counts: NDArray[np.int64]) -> bool:
    informative = counts.sum() - counts[_ascii(GAPS + UNKNOWN + "NX")].sum()
    share = counts[_ascii(_BASES)].sum() / informative if informative else 1.0
    only_iupac = counts[_ascii(_BASES + _AMBIGUOUS["nucleotide"] + GAPS + UNKNOWN)].sum()
    return bool(share >= _LEAST_SHARE_OF_BASES or (share > 0.6 and only_iupac == counts.sum()))


def _counts(characters: Characters) -> NDArray[np.int64]:
    counts = np.zeros(256, dtype=np.int64)
    for row in characters:
        counts += np.bincount(row, minlength=256)
    return counts


def _ascii(text: str) -> Characters:
    return np.frombuffer(text.encode("ascii"), dtype=np.uint8)
