"""Telling codes that are written in digits, such as 001 or version 1.10, from numbers."""

import re
from collections.abc import Sequence

from firstcause.core.spelling import MISSING_WORDS
from firstcause.reading.limits import MAX_CATEGORIES
from firstcause.reading.read.raw import Cells, are_floats
from firstcause.reading.typing.labels import label_of

# A version has no zero after its point, as the measurement 1.05 has.
_CODE = re.compile(r"[0-9]+(\.[1-9][0-9]*)?")
_HEAD = 5 * MAX_CATEGORIES


def code_spellings(pieces: Sequence[Cells]) -> list[list[str]]:
    """The different cells in each table that holds the column as text, if all could be codes.

    Where there are too many to be categories, those of the first rows stand for the rest.
    """
    found = []
    for cells in (cells for cells in pieces if not are_floats(cells)):
        head, spellings = cells[:_HEAD].unique(), set()
        for cell in head if len(head) > MAX_CATEGORIES else cells.unique():
            if _CODE.fullmatch(label := label_of(cell.as_py())):
                spellings.add(label)
            elif label.casefold() not in MISSING_WORDS:
                return []
        found.append(sorted(spellings))
    return found


def are_long(spellings: Sequence[str]) -> bool:
    """Whether most are whole numbers with more digits than a float holds."""
    return 2 * sum(s.isdecimal() and float(s) >= 2**53 for s in spellings) > len(spellings)


def collide(spellings: Sequence[str]) -> bool:
    """Whether two spellings would be one number."""
    return len(set(map(float, spellings))) < len(spellings)


def own_names(spellings: Sequence[str]) -> dict[float, str]:
    """Each number's spelling, where no format of numbers gives them: 007, or 1.10 beside 1.9."""
    fractions = [spelling.partition(".")[2] for spelling in spellings if "." in spelling]
    versions = len(set(map(len, fractions))) > 1 and any(f.endswith("0") for f in fractions)
    padded = any(re.match("0[0-9]", spelling) for spelling in spellings)
    return {float(spelling): spelling for spelling in spellings} if versions or padded else {}
