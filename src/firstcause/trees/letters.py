"""Nucleotides, amino acids or any other symbols as columns: case, gaps and ambiguity letters."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from firstcause.core.column import MISSING, Column
from firstcause.core.errors import InputError

Characters = NDArray[np.uint32]
"""Unicode code points, indexed by position and sequence."""

ALPHABETS = ("auto", "nucleotide", "protein", "symbols")

_GAP = "-"
_GAPS = "-.~_"
_UNKNOWN = "?*"
_BASES = "ACGTU"
_AMBIGUOUS = {"nucleotide": "NRYSWKMBDHVX", "protein": "XBZJ"}
_AMINO_ACIDS = "ACDEFGHIKLMNPQRSTVWY"
_LEAST_SHARE_OF_BASES = 0.9


@dataclass(frozen=True)
class Alphabet:
    """The values, and the one that each character spells. Any other character is a missing cell."""

    states: tuple[str, ...]
    spellings: Mapping[str, str]

    def columns(self, names: Sequence[str], characters: Characters) -> tuple[Column, ...]:
        size = max(int(characters.max(initial=0)), *map(ord, self.spellings)) + 1
        codes = np.full(size, MISSING, dtype=np.int32)
        for character, state in self.spellings.items():
            codes[ord(character)] = self.states.index(state)
        return tuple(
            Column(name, codes[row], self.states)
            for name, row in zip(names, characters, strict=True)
        )


def choose_alphabet(characters: Characters, kind: str, gaps: str) -> tuple[Alphabet, list[str]]:
    """The alphabet of these sequences, and notes on what was assumed."""
    counts = _counts(characters)
    if kind == "auto":
        kind = kind_of(characters, amino_acids=10)
    if kind == "symbols":
        # Among letters and digits these two are marks. Among other signs they are signs too.
        others = set(counts) - {_GAP, "?"}
        gap, unknown = (_GAP, "?") if len(others) > 1 and "".join(others).isalnum() else ("", "")
    else:
        _check_residues(characters, counts, kind)
        counts, gap, unknown = _upper(counts), _GAPS, _AMBIGUOUS[kind] + _UNKNOWN
    spellings = {letter: letter for letter in sorted(counts) if letter not in gap + unknown}
    if not spellings:
        raise InputError(
            "The sequences hold only gaps and ambiguity letters. Check the file, or pass "
            "--alphabet 'symbols' if these are its values."
        )
    if kind == "nucleotide" and counts["T"] + counts["U"]:
        spellings |= dict.fromkeys("TU", "U" if counts["U"] > counts["T"] else "T")
    if kind != "symbols":
        spellings |= {letter.lower(): state for letter, state in spellings.items()}

    states = sorted(set(spellings.values()))
    notes = [f"The letters are read as {kind}: {''.join(states)}."]
    if (n_gaps := _total(counts, gap)) and gaps == "state":
        states.append(_GAP)
        spellings |= dict.fromkeys(gap, _GAP)
    elif n_gaps:
        notes.append(f"Gaps count as missing ({n_gaps:,}). --gaps state makes them a letter.")
    if n_unknown := _total(counts, unknown):
        met = "".join(letter for letter in unknown if counts[letter])
        notes.append(f"Ambiguity letters count as missing ({n_unknown:,} of {met}).")
    return Alphabet(tuple(states), spellings), notes


def kind_of(characters: Characters, *, amino_acids: int) -> str:
    """Residues need all four bases, or so many different `amino_acids`. Only then is a letter or a
    sign taken for a gap or an unknown, since in a small alphabet that would lose its links."""
    counts = _upper(_counts(characters))
    informative = counts.total() - _total(counts, _GAPS + _UNKNOWN + "NX")
    share = _total(counts, _BASES) / max(informative, 1)
    only_iupac = set(counts) <= set(_BASES + _AMBIGUOUS["nucleotide"] + _GAPS + _UNKNOWN)
    mostly_bases = share >= _LEAST_SHARE_OF_BASES or (share > 0.6 and only_iupac)
    if (mostly_bases and len(counts.keys() & _BASES) >= 4) or set(counts) <= set("N-?"):
        return "nucleotide"
    residues = _total(counts, _AMINO_ACIDS)
    foreign = counts.total() - residues - _total(counts, _GAPS + _UNKNOWN + "X")
    is_protein = len(counts.keys() & _AMINO_ACIDS) >= amino_acids and foreign < 0.01 * residues
    return "protein" if is_protein else "symbols"


def as_characters(columns: Sequence[Column]) -> Characters | None:
    """A table's cells as characters, or None unless each is one character or is missing."""
    rows = []
    for column in columns:
        letters = column.categories or ()
        if (column.is_numeric and column.observed.any()) or any(len(x) != 1 for x in letters):
            return None
        codes = np.where(column.observed, column.values, MISSING).astype(np.intp)
        rows.append(np.array([*map(ord, letters), ord("?")], np.uint32)[codes])
    return np.stack(rows)


def _check_residues(characters: Characters, counts: Counter[str], kind: str) -> None:
    for letter in counts:
        if not (letter.isascii() and letter.isalnum()) and letter not in _GAPS + _UNKNOWN:
            sequence, position = np.argwhere(ord(letter) == characters.T)[0] + 1
            raise InputError(
                f"Sequence {sequence} has {letter!r} at position {position}, which is no {kind} "
                "letter. Write '-' for a gap and '?' for an unknown, or pass --alphabet 'symbols'."
            )


def _counts(characters: Characters) -> Counter[str]:
    counts = np.zeros(int(characters.max(initial=0)) + 1, dtype=np.int64)
    for row in characters:
        counts += np.bincount(row, minlength=len(counts))
    return Counter({chr(code): int(counts[code]) for code in np.flatnonzero(counts)})


def _upper(counts: Counter[str]) -> Counter[str]:
    folded: Counter[str] = Counter()
    for letter, count in counts.items():
        folded[letter.upper()] += count
    return folded


def _total(counts: Counter[str], letters: str) -> int:
    return sum(counts[letter] for letter in letters)
