"""Telling codes that are written in digits, such as 001 or version 1.10, from numbers."""

import re
from collections.abc import Sequence

import numpy as np

from firstcause.tables.limits import MAX_CATEGORIES
from firstcause.tables.read.raw import Stack
from firstcause.tables.spelling import MISSING_WORDS
from firstcause.tables.typing.labels import label_of

# A version has no zero after its point, as the measurement 1.05 has.
_CODE = re.compile(r"[0-9]+(\.[1-9][0-9]*)?")
_HEAD = 5 * MAX_CATEGORIES


def code_spellings(stack: Stack, name: str) -> list[list[str]]:
    """The different cells in each table that holds the column as text, if all could be codes.

    Where there are too many to be categories, those of the first rows stand for the rest.
    """
    found = []
    for cells in (part.spelled_out(name) for part in stack.parts):
        if cells is None or isinstance(cells, np.ndarray):
            continue
        for size in (5, _HEAD, len(cells)):
            labels = map(label_of, cells[:size].unique().to_pylist())
            spellings = {label for label in labels if label.casefold() not in MISSING_WORDS}
            if not all(map(_CODE.fullmatch, spellings)):
                return []
            if len(spellings) > MAX_CATEGORIES or size >= len(cells):
                break
        found.append(sorted(spellings))
    return found


def are_long(spellings: Sequence[str]) -> bool:
    """Whether most are whole numbers with more digits than a float holds."""
    return 2 * sum(s.isdecimal() and float(s) >= 2**53 for s in spellings) > len(spellings)


def collision(spellings: Sequence[str]) -> tuple[str, str] | None:
    """Two spellings that would be one number."""
    seen: dict[float, str] = {}
    pairs = ((seen.setdefault(float(spelling), spelling), spelling) for spelling in spellings)
    return next((pair for pair in pairs if pair[0] != pair[1]), None)


def own_names(spellings: Sequence[str]) -> dict[float, str]:
    """Each number's spelling, where no format of numbers gives them: 007, or 1.10 beside 1.9."""
    fractions = [spelling.partition(".")[2] for spelling in spellings if "." in spelling]
    versions = len(set(map(len, fractions))) > 1 and any(f.endswith("0") for f in fractions)
    padded = any(re.match("0[0-9]", spelling) for spelling in spellings)
    return {float(spelling): spelling for spelling in spellings} if versions or padded else {}
