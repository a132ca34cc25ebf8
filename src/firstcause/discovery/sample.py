"""The rows that the evidence step reads, in an order that depends on their content alone."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from firstcause.tables.table import Column, Table

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]

_ROWS_FOR_A_PRODUCT = 300
FEWEST_ROWS_A_BATCH = 20
"""Thinning leaves whole batches out rather than shrink the others below this."""


@dataclass(frozen=True, eq=False)
class Batches:
    """Consecutive runs of rows. `ids` gives each run's place among the table's batch names."""

    sizes: Indices
    ids: Indices

    def __len__(self) -> int:
        return len(self.sizes)

    @cached_property
    def starts(self) -> Indices:
        return np.cumsum(self.sizes) - self.sizes

    @cached_property
    def of_row(self) -> Indices:
        return np.repeat(np.arange(len(self)), self.sizes)

    def sums(self, values: Floats) -> Floats:
        """Each batch's total, along the last axis."""
        return np.add.reduceat(values, self.starts, axis=-1)

    def weighted_sums(self, values: Floats, weights: Floats) -> Floats:
        """(feature, row) to (feature, batch)."""
        if len(weights) < _ROWS_FOR_A_PRODUCT * len(self):
            return self.sums(values * weights)
        spans = map(slice, self.starts.tolist(), np.cumsum(self.sizes).tolist())
        return np.stack([values[:, rows] @ weights[rows] for rows in spans], axis=1)

    def expand(self, values: Floats) -> Floats:
        """One value a batch to one value a row, along the last axis."""
        return np.repeat(values, self.sizes, axis=-1)

    def centre(self, values: Floats) -> Floats:
        """`values` less their batch's mean."""
        return values - self.expand(self.sums(values) / self.sizes)

    def select(self, rows: Mask) -> "Batches":
        """The runs that remain when only `rows` are kept."""
        sizes = np.bincount(self.of_row[rows], minlength=len(self))
        return Batches(sizes[sizes > 0], self.ids[sizes > 0])


@dataclass(frozen=True, eq=False)
class Sample:
    """A table's columns sorted by name, with their rows grouped by batch."""

    columns: tuple[Column, ...]
    batches: Batches
    rows: Indices
    """Where each row stands in the table."""

    @property
    def n_rows(self) -> int:
        return len(self.rows)

    @cached_property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]


def arrange(table: Table, max_rows: int | None = None) -> Sample:
    """Order `table`, and thin it evenly to about `max_rows` rows.

    Rows and batches are ordered by a key that ignores row order, units and the names of
    categories and batches, so none of these can reach the answer through a sequential score or
    through the choice of rows.
    """
    columns = sorted(table.columns, key=lambda column: column.name)
    key = np.zeros(table.n_rows)
    for place, column in enumerate(columns):
        key += np.sqrt(place + np.pi) * _unusualness(column)
    sizes = np.bincount(table.batch)
    ids = np.flatnonzero(sizes)
    mean_key = np.bincount(table.batch, key)[ids] / sizes[ids]
    ids = ids[np.lexsort((mean_key.round(9), -sizes[ids]))]
    rank = np.zeros(len(sizes), np.intp)
    rank[ids] = np.arange(len(ids))
    batches = Batches(sizes[ids], ids)
    if max_rows is None or table.n_rows <= max_rows:
        rows = np.argsort(rank[table.batch], kind="stable")
    else:
        kept = _thin(batches, max_rows)
        rows = np.lexsort((key, rank[table.batch]))[kept]
        batches = batches.select(kept)
    arranged = tuple(Column(c.name, c.values[rows], c.categories) for c in columns)
    return Sample(arranged, batches, rows)


def cells_of(codes: list[NDArray[np.integer]]) -> Indices:
    """Number the combinations of `codes` that occur, from 0 up."""
    cell = np.zeros(len(codes[0]), np.intp)
    for values in codes:
        cell = cell * (int(values.max()) + 1) + values
        cell = (np.cumsum(np.bincount(cell) > 0) - 1)[cell]
    return cell


def information(column: Column) -> float:
    """What a row tells of `column`, up to 1 for a number or a fair coin. Rare events give less."""
    if column.is_numeric:
        return 1.0
    counts = np.bincount(column.values + 1)[1:]
    shares = counts[counts > 0] / counts.sum()
    return float(min(-shares @ np.log2(shares), 1.0))


def _unusualness(column: Column) -> Floats:
    """A number for each cell that no change of units or of category names alters."""
    if column.is_numeric:
        distance = np.abs(column.values - np.nanmean(column.values))
        return np.asarray(np.nan_to_num(distance / (np.nanmean(distance) or 1.0)))
    codes = column.values + 1
    return np.asarray(np.sqrt(np.bincount(codes) / len(codes))[codes])


def _thin(batches: Batches, max_rows: int) -> Mask:
    """Evenly spaced rows of each batch. Small batches stay whole, since they have the least."""
    sizes = batches.sizes
    quota = FEWEST_ROWS_A_BATCH
    while np.minimum(sizes, larger := quota + quota // 50 + 1).sum() <= max_rows:
        quota = larger
    wanted = np.minimum(sizes, quota)
    if wanted.sum() > max_rows:
        wanted = wanted * _evenly(np.arange(len(sizes)), max_rows, wanted.sum())
    place = np.arange(sizes.sum()) - batches.starts[batches.of_row]
    return _evenly(place, wanted[batches.of_row], sizes[batches.of_row])


def _evenly(place: Indices, wanted: Indices | int, among: Indices | np.intp) -> Mask:
    half = among // 2
    return np.asarray(((place + 1) * wanted + half) // among > (place * wanted + half) // among)
