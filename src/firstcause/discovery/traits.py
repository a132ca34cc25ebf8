"""What a column's name and values say of whether anyone could set it, or already has."""

import re

from firstcause.core.arrays import Floats
from firstcause.core.column import Column

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_TRAITS = re.compile(
    r"age|sex|gender|(fe|non)?male|wom[ae]n|m[ae]n|race|ethnic\w*|(non)?white|black|hisp\w*|asian"
    r"|nationality|born|species|genotype|year|month|season|weekday"
)
_MOST_LEVELS = 12
_FEWEST_IN_A_LEVEL = 4


def words(name: str) -> list[str]:
    """In lower case: `motherAge_2` has mother and age."""
    return [word.lower() for word in _WORD.findall(name)]


def is_trait(column: Column) -> bool:
    """Whether it seems to hold age, sex, race, the season or the like, which nobody can set."""
    sexes = {"male", "female"} <= {name.casefold() for name in column.categories or ()}
    return sexes or any(map(_TRAITS.fullmatch, words(column.name)))


def is_balanced(counts: Floats) -> bool:
    """Whether a few levels have equally many rows, as the factors of an experiment do."""
    return bool(len(counts) <= _MOST_LEVELS and _FEWEST_IN_A_LEVEL <= counts.min() == counts.max())
