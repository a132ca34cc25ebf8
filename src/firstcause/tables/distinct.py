"""The different values in an array, and a number for each combination of codes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

_SAMPLE = 50
_SMALL_RANGE = 4096


def distinct_numbers(numbers: NDArray[np.float64]) -> NDArray[np.float64]:
    """`np.unique` for numbers without NaN, at a fraction of its fixed cost."""
    ordered = np.sort(numbers)
    first = np.ones(len(ordered), bool)
    first[1:] = ordered[1:] != ordered[:-1]
    return ordered[first]


def occurring(codes: NDArray[Any], count: int) -> list[bool]:
    """For each code from 0 to below `count`, whether `codes` has it. They may also hold -1."""
    if set(codes[:: max(1, len(codes) // _SAMPLE)].tolist()).issuperset(range(count)):
        return [True] * count
    found = np.zeros(count + 1, bool)
    found[codes] = True
    flags: list[bool] = found[:-1].tolist()
    return flags


def ranks(keys: NDArray[np.int64]) -> NDArray[np.intp]:
    """For each of `keys`, none negative, how many different ones are smaller."""
    if keys.max(initial=0) > max(len(keys), _SMALL_RANGE):
        return np.unique(keys, return_inverse=True)[1]
    return (np.cumsum(np.bincount(keys) > 0) - 1)[keys]
