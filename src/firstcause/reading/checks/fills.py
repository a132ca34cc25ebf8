"""Codes such as -999 that stand for "not measured"."""

import re

import numpy as np
from numpy.typing import NDArray

from firstcause.core.arrays import Floats

_NINES = r"9+[789]?(\.9+)?|777+|888+|3276[78]|65535"
_CODE = re.compile(rf"-?({_NINES})|-[178]")
_SMALLEST_FILL = 2.0**31 - 1
_FILL_RATIO = 1e5
"""How many times a fill value exceeds every other magnitude in its column."""
_MOST_FILLS = 3
_FEWEST_ROWS = 10


def is_code(value: float) -> bool:
    """Whether people write `value` for a missing cell."""
    return abs(value) < 1e10 and _CODE.fullmatch(f"{value:.12g}") is not None


def fill_values(values: Floats) -> NDArray[np.intp]:
    """The rows that hold infinity, or one of a few huge constants such as netCDF's 9.97e36."""
    is_huge = (values >= _SMALLEST_FILL) | (values <= -_SMALLEST_FILL)
    (huge,) = is_huge.nonzero()
    if not len(finite := huge[np.isfinite(values[huge])]):
        return huge
    rest = np.fmax.reduce(np.abs(values[~is_huge]), initial=0)
    few = len(fills := np.unique(values[finite])) <= _MOST_FILLS
    return huge if few and 0 < _FILL_RATIO * rest < min(abs(fills)) else np.setdiff1d(huge, finite)


def fill_codes(values: Floats) -> list[float]:
    """The codes at either end of a column that are repeated, and far from its measurements."""
    if not (is_code(np.fmin.reduce(values)) or is_code(np.fmax.reduce(values))):
        return []
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    first, stop = 0, len(distinct)
    while first < stop and distinct[first] < 0 and is_code(distinct[first]):
        first += 1
    while first < stop and is_code(distinct[stop - 1]):
        stop -= 1
    rest, weights = distinct[first:stop], counts[first:stop]
    if len(rest) < 2 or weights.sum() < _FEWEST_ROWS or np.abs(rest).max() > 1e100:
        return []
    spread = float(np.sqrt(np.cov(rest, fweights=weights)))
    ends = [*range(first), *range(stop, len(distinct))]
    far = [end for end in ends if _is_far(distinct[end], rest, spread)]
    return distinct[far].tolist() if counts[far].sum() > 1 else []


def _is_far(code: float, rest: Floats, spread: float) -> bool:
    gap = max(rest[0] - code, code - rest[-1])
    if code < -9 and rest[0] >= 0:
        return True
    if len(rest) > _FEWEST_ROWS:
        return bool(gap > (1 if code < 0 < rest[0] else 3) * spread)
    # Among a few settings, 1, 3 and 9 are doses, while 1, 2 and 9 are answers and a code.
    graded = abs(code) > 50 or bool(np.all(np.diff(rest) == 1))
    return graded and bool(gap > 2 * (rest[-1] - rest[0]))
