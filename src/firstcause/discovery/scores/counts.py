"""Sparse contingency tables: only the (parent configuration, batch) pairs that occur."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from firstcause.discovery.sample import Floats, Indices, Mask, Sample
from firstcause.discovery.scores.family import Parents

_DENSE_CELLS_A_ROW = 8
"""Beyond this many possible cells a row, sorting is cheaper than a dense count."""


@dataclass(frozen=True, eq=False)
class Counts:
    """The tables of many families of one child, end to end.

    An entry is one (family, parent configuration, batch) that occurs, sorted in that order.
    """

    cells: Indices
    """(state, entry): the rows with each state of the child."""
    configuration: Indices
    """(entry,): numbered across all families."""
    slot: Indices
    """(entry,): family * n_batches + batch."""
    first_entry: Indices
    """(configuration,)"""
    family: Indices
    """(configuration,)"""
    n_families: int
    n_batches: int

    @cached_property
    def rows(self) -> Indices:
        """(entry,)"""
        return np.asarray(self.cells.sum(axis=0))

    @cached_property
    def filled(self) -> tuple[Indices, Indices, Indices]:
        """The cells that hold rows: their places in `cells.ravel()`, their entries and counts."""
        place = np.flatnonzero(self.cells)
        return place, place % len(self.rows), self.cells.ravel()[place]

    def by_configuration(self, values: Indices | Floats) -> Indices | Floats:
        """Sum entries over batches, along the last axis."""
        return np.add.reduceat(values, self.first_entry, axis=-1)

    def by_batch(self, values: Floats) -> Floats:
        """Sum a value an entry into (family, batch)."""
        totals = np.bincount(self.slot, values, self.n_families * self.n_batches)
        return totals.reshape(self.n_families, self.n_batches).astype(float, copy=False)

    def by_family(self, values: Floats) -> Floats:
        """Sum a value a configuration into (family,)."""
        return np.bincount(self.family, values, self.n_families).astype(float, copy=False)


def count(sample: Sample, child: int, requests: Sequence[tuple[Parents, Mask | None]]) -> Counts:
    """Count `child` against each set of parents, over that request's rows (None for all)."""
    states = _states(sample, child)
    n_batches = len(sample.batches)
    lowest = sample.batches.of_row * states + sample.columns[child].values
    tables, places = [], []
    for parents, rows in requests:
        key, size = lowest, n_batches * states
        for parent in parents:
            if size > 2**48:
                upper = np.unique(key // (n_batches * states), return_inverse=True)[1]
                key = upper * (n_batches * states) + lowest
                size = (int(upper.max()) + 1) * n_batches * states
            key = key + sample.columns[parent].values * np.intp(size)
            size *= _states(sample, parent)
        table, place = _tabulate(key if rows is None else key[rows], size, states)
        tables.append(table)
        places.append(place)
    family = np.repeat(np.arange(len(requests)), [len(place) for place in places])
    local, batch = np.divmod(np.concatenate(places), n_batches)
    opens = np.ones(len(local), bool)
    opens[1:] = (local[1:] != local[:-1]) | (family[1:] != family[:-1])
    first_entry = np.flatnonzero(opens)
    return Counts(
        cells=np.ascontiguousarray(np.concatenate(tables).T),
        configuration=np.cumsum(opens) - 1,
        slot=family * n_batches + batch,
        first_entry=first_entry,
        family=family[first_entry],
        n_families=len(requests),
        n_batches=n_batches,
    )


def _states(sample: Sample, column: int) -> int:
    return len(sample.columns[column].categories or ())


def _tabulate(key: Indices, size: int, states: int) -> tuple[Indices, Indices]:
    """The (entry, state) counts of `key`, and each entry's `key // states`."""
    if size <= _DENSE_CELLS_A_ROW * len(key):
        table = np.bincount(key, minlength=size).reshape(-1, states)
        place = np.flatnonzero(table @ np.ones(states, np.intp))
        return table.take(place, axis=0), place
    upper, state = np.divmod(key, states)
    place, entry = np.unique(upper, return_inverse=True)
    table = np.bincount(entry * states + state, minlength=len(place) * states)
    return table.reshape(-1, states), place
