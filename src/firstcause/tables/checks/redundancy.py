"""Columns that add nothing: empty, constant, or a copy of another."""

from collections.abc import Collection, Iterator, Sequence
from hashlib import blake2b
from typing import Any

import numpy as np
from numpy.typing import NDArray

from firstcause.tables.table import MISSING, Column

EMPTY = "it has no values."
CONSTANT = "it has only one value."

_NATS_FOR_BATCH = 7.0
_FEWEST_FOR_COPY = 8
_TOLERANCE = 1e-4
"""Of a column's spread. It covers a copy that was kept as float32, or written to 6 digits."""
_PROBED_ROWS = 500
_COLUMNS_AT_ONCE = 64


def why_uninformative(column: Column) -> str | None:
    if not column.n_observed:
        return EMPTY
    varies = column.bounds if column.is_numeric else len(column.categories or ()) > 1
    return None if varies else CONSTANT


def restates_batch(column: Column, batch: NDArray[np.int32]) -> bool:
    """Whether `column` is constant within each batch, beyond what chance gives."""
    return is_determined(*column.with_groups(batch), int(batch.max()) + 1, _NATS_FOR_BATCH)


def is_determined(values: NDArray[Any], groups: NDArray[Any], n_groups: int, nats: float) -> bool:
    """Whether `values` are constant within each group, against odds of over `nats`.

    Small groups agree by chance. Each row after a group's first would do so with the probability
    that two rows of the whole column agree.
    """
    example = np.empty(n_groups, values.dtype)
    for part in (slice(200), slice(None)):
        where, found = groups[part].astype(np.intp, copy=False), values[part]
        example[where] = found
        if np.count_nonzero(example[where] != found):
            return False
    repeats = len(values) - np.count_nonzero(np.bincount(groups))
    shares = np.unique(values, return_counts=True)[1] / max(1, len(values))
    return bool(repeats and -repeats * np.log(shares @ shares) > nats)


def find_copies(
    columns: Sequence[Column], batch: NDArray[np.int32], needed: Collection[str]
) -> dict[str, str]:
    """Each column that repeats another up to names or units, mapped to the one that is kept.

    That is a `needed` one, or else the one with the shortest name, first in the alphabet.
    """
    copies = {}
    usable = [column for column in columns if column.n_observed >= _FEWEST_FOR_COPY]
    groups = list(_same_up_to_units(usable))
    for alike in _same_partitions(usable):
        if restates_batch(alike[0], batch):
            groups += _same_settings(alike)
        else:
            groups.append([column.name for column in alike])
    for group in groups:
        kept, *others = sorted(
            group, key=lambda name: (name not in needed, len(name), name.casefold(), name)
        )
        copies.update({name: kept for name in others if name not in needed})
    return copies


def _same_settings(columns: Sequence[Column]) -> Iterator[list[str]]:
    """The copies among columns that split the batches alike, which any two labels may do.

    They must hold the same numbers: up to units, or exactly if there are only two of them.
    """
    numbers = [
        Column(column.name, np.array([*column.levels, np.nan])[column.values])
        for column in columns
        if column.levels
    ]
    if len(columns[0].categories or ()) > 2:
        yield from _same_up_to_units(numbers)
        return
    equal: dict[bytes, list[str]] = {}
    for column in numbers:
        equal.setdefault(column.values.tobytes(), []).append(column.name)
    yield from equal.values()


def _same_partitions(columns: Sequence[Column]) -> list[list[Column]]:
    groups = [[column for column in columns if not column.is_numeric]]
    for part in (slice(200), slice(None)):
        alike: dict[bytes, list[Column]] = {}
        for column in (column for group in groups for column in group):
            codes = column.values[part].astype(np.intp)
            first_row = np.full(len(column.categories or ()) + 1, -1)
            first_row[codes[::-1]] = np.arange(len(codes))[::-1]
            first_row[MISSING] = -1
            by_first_row = first_row[codes]
            alike.setdefault(blake2b(by_first_row.tobytes()).digest(), []).append(column)
        groups = [group for group in alike.values() if len(group) > 1]
    return groups


def _same_up_to_units(columns: Sequence[Column]) -> Iterator[list[str]]:
    """Copies have the same projection on any direction, so only neighbours in it are compared."""
    numeric = [column for column in columns if column.is_numeric]
    if len(numeric) < 2:
        return
    n_rows = len(numeric[0].values)
    rows = slice(None, None, max(1, n_rows // _PROBED_ROWS))
    count = len(range(n_rows)[rows])
    # Any directions would do, and the result does not depend on them.
    directions = np.random.default_rng(0).uniform(-1, 1, (3, count)) / np.sqrt(count)
    probes = np.empty((len(numeric), len(directions)))
    for start in range(0, len(numeric), _COLUMNS_AT_ONCE):
        some = slice(start, start + _COLUMNS_AT_ONCE)
        sample = np.array([column.values[rows] for column in numeric[some]])
        probes[some] = np.abs(_standard(sample) @ directions.T)
    order = np.argsort(probes[:, 0])
    probes, reach = probes[order], 20 * _TOLERANCE
    ends = np.searchsorted(probes[:, 0], probes[:, 0] + reach, side="right")
    free = np.ones(len(order), bool)
    for i in np.flatnonzero(ends > np.arange(1, len(order) + 1)):
        near = slice(i + 1, ends[i])
        close = free[i] & free[near] & np.all(np.abs(probes[near] - probes[i]) <= reach, axis=1)
        first = numeric[order[i]]
        same = [j for j in np.flatnonzero(close) + i + 1 if _is_rescaled(first, numeric[order[j]])]
        if same:
            free[same] = False
            yield [numeric[order[j]].name for j in (i, *same)]


def _standard(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """Each row with mean 0 and variance 1, 0 for missing, and no overflow whatever the units."""
    observed = ~np.isnan(values)
    numbers = np.where(observed, values, 0.0)
    sizes = np.abs(numbers).max(axis=1, keepdims=True)
    numbers /= np.where(sizes > 0, sizes, 1)
    counts = np.maximum(observed.sum(axis=1, keepdims=True), 1)
    numbers -= numbers.sum(axis=1, keepdims=True) / counts
    numbers *= observed
    spreads = np.sqrt(np.einsum("ij,ij->i", numbers, numbers)[:, None] / counts)
    numbers /= np.where(spreads > 0, spreads, 1)
    return numbers


def _is_rescaled(first: Column, second: Column) -> bool:
    observed = first.observed
    if not np.array_equal(observed, second.observed):
        return False
    a, b = first.values[observed], second.values[observed]
    # The line through two middling rows. A fit would follow one wild row that both share.
    rows = np.unique(a, return_index=True)[1]
    low, high = rows[len(rows) // 4], rows[3 * len(rows) // 4]
    with np.errstate(all="ignore"):
        a, b = ((values - values[low]) / (values[high] - values[low]) for values in (a, b))
        return bool(np.all(np.abs(a - b) < _TOLERANCE * np.maximum(1, np.abs(a))))
