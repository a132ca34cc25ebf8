"""Columns that add nothing: empty, constant, or a copy of another."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from firstcause.core.column import MISSING, Column

EMPTY = "it has no values."
CONSTANT = "it has only one value."

_NATS_FOR_BATCH = 7.0
_FEWEST_FOR_COPY = 8
_TOLERANCE = 1e-4
"""Of a column's spread. It covers a copy that was kept as float32, or written to 6 digits."""
_PROBED_ROWS = 500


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
    example[groups] = values
    if np.any(example[groups] != values):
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
    groups = list(_same_up_to_units([column for column in usable if column.is_numeric]))
    coded = (column for column in usable if not column.is_numeric)
    for similar in _grouped(coded, lambda column: _partition(column, _PROBED_ROWS)):
        for alike in _grouped(similar, _partition):
            groups += _same_settings(alike) if restates_batch(alike[0], batch) else [alike]
    for group in groups:
        names = (column.name for column in group)
        kept, *others = sorted(names, key=lambda n: (n not in needed, len(n), n.casefold(), n))
        copies.update({name: kept for name in others if name not in needed})
    return copies


def _same_settings(columns: Sequence[Column]) -> Iterable[list[Column]]:
    """The copies among columns that split the batches alike, which any two labels may do.

    They must hold the same numbers: up to units, or exactly if there are only two of them.
    """
    numbers = [
        Column(column.name, np.array([*column.levels, np.nan])[column.values])
        for column in columns
        if column.levels
    ]
    if len(columns[0].categories or ()) > 2:
        return _same_up_to_units(numbers)
    return _grouped(numbers, lambda column: column.values.tobytes())


def _grouped(columns: Iterable[Column], key: Callable[[Column], bytes]) -> list[list[Column]]:
    """The groups of two or more `columns` with the same key."""
    groups: dict[bytes, list[Column]] = {}
    for column in columns:
        groups.setdefault(key(column), []).append(column)
    return [group for group in groups.values() if len(group) > 1]


def _partition(column: Column, rows: int | None = None) -> bytes:
    """The first `rows`, with each category renamed to its rank in order of appearance."""
    codes = column.values[:rows]
    first_row = np.full(len(column.categories or ()) + 1, len(codes))
    first_row[codes[::-1]] = np.arange(len(codes))[::-1]
    first_row[MISSING] = -1
    return bytes(first_row.argsort().argsort().astype(np.int16)[codes].tobytes())


def _same_up_to_units(columns: Sequence[Column]) -> Iterator[list[Column]]:
    """Copies have the same projection on any direction, so only neighbours in it are compared."""
    if len(columns) < 2:
        return
    rows = slice(None, None, max(1, len(columns[0].values) // _PROBED_ROWS))
    sample = standard(np.array([column.values[rows] for column in columns]))
    # Any directions would do, and the result does not depend on them.
    directions = np.random.default_rng(0).uniform(-1, 1, (sample.shape[1], 3))
    probes, reach = np.abs(sample @ directions), 20 * _TOLERANCE
    order = np.argsort(probes[:, 0])
    probes, columns = probes[order], [columns[i] for i in order]
    ends = np.searchsorted(probes[:, 0], probes[:, 0] + reach, side="right")
    free = np.ones(len(order), bool)
    for i in np.flatnonzero(ends > np.arange(1, len(order) + 1)):
        near = np.arange(i + 1, ends[i])
        close = free[i] & free[near] & np.all(np.abs(probes[near] - probes[i]) <= reach, axis=1)
        if same := [j for j in near[close] if _is_rescaled(columns[i], columns[j])]:
            free[same] = False
            yield [columns[j] for j in (i, *same)]


def standard(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """Each row with mean 0 and length 1, or 0 if it is constant. A missing cell is 0."""
    observed = ~np.isnan(values)
    numbers = np.where(observed, values, 0.0)
    # Scaled first, so that squares cannot overflow whatever the units.
    numbers /= np.abs(numbers).max(axis=-1, keepdims=True, initial=np.finfo(np.float64).tiny)
    numbers -= numbers.sum(axis=-1, keepdims=True) / observed.sum(axis=-1, keepdims=True).clip(1)
    numbers *= observed
    numbers /= np.linalg.norm(numbers, axis=-1, keepdims=True).clip(1e-13)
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
