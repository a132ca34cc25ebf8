"""Sparse contingency tables: only the (parent configuration, batch) pairs that occur."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import prod

import numpy as np

from firstcause.discovery.sample import Floats, Indices, Sample
from firstcause.discovery.scores.family import Family
from firstcause.tables.table import Column

_DENSE_CELLS_A_ROW = 8
"""Beyond this many possible cells a row, sorting is cheaper than a dense count."""
_CELLS_AT_ONCE = 20_000
_KEYS_AT_ONCE = 50_000
"""These two keep the working arrays in the processor's cache."""


@dataclass(frozen=True, eq=False)
class Counts:
    """The tables of many families whose children have equally many states, end to end.

    An entry is one (family, parent configuration, batch) that occurs, sorted in that order.
    """

    cells: Indices
    """(state, entry): the rows with each state of the child."""
    rows: Indices
    """(entry,)"""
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

    def by_configuration(self, values: Indices) -> Indices:
        """Sum entries over batches, along the last axis."""
        return np.add.reduceat(values, self.first_entry, axis=-1)

    def by_batch(self, values: Floats | Indices) -> Floats:
        """Sum a value an entry into (family, batch)."""
        totals = np.bincount(self.slot, values, self.n_families * self.n_batches)
        return totals.reshape(self.n_families, self.n_batches).astype(float, copy=False)

    def by_family(self, values: Floats) -> Floats:
        """Sum a value a configuration into (family,)."""
        return np.bincount(self.family, values, self.n_families).astype(float, copy=False)


class Tally:
    """The distinct rows of some categorical columns within each batch, and how often each occurs.

    This is the sufficient statistic of every family among those columns.
    """

    def __init__(self, sample: Sample, columns: Sequence[int]) -> None:
        self._batches = sample.batches
        self._place = {column: place for place, column in enumerate(columns, 2)}
        # A number only tells which rows a family may use, so it has one state.
        self._states = {c: len(sample.columns[c].categories or [None]) for c in columns}
        codes = [sample.batches.of_row, *(_codes(sample.columns[c]) for c in columns)]
        sizes = [len(sample.batches), *(states + 1 for states in self._states.values())]
        self._times = np.ones(sample.n_rows)
        if prod(sizes) < 2**62 and len(sizes) < 32:
            keys, times = np.unique(np.ravel_multi_index(codes, sizes), return_counts=True)
            codes, self._times = list(np.unravel_index(keys, sizes)), times.astype(float)
        # A row of ones, the batch, then the columns.
        self._codes = np.vstack([np.ones(len(self._times)), *codes])
        self._missing = self._codes == 0
        self._codes[2:] = np.maximum(self._codes[2:] - 1, 0)

    def covers(self, columns: set[int]) -> bool:
        return columns <= self._place.keys()

    def count(self, families: Sequence[Family]) -> Iterator[tuple[list[int], Counts]]:
        """The tables of `families` in a few lots, each with its families' places."""
        n_batches, n_rows = len(self._batches), len(self._times)
        lots: dict[tuple[int, bool], tuple[list[int], int]] = {}
        for index, family in enumerate(families):
            states = self._states[family.child]
            size = prod(map(self._states.__getitem__, family.parents)) * n_batches * states
            kind = states, size <= _DENSE_CELLS_A_ROW * n_rows
            members, cells = lots.pop(kind, ([], 0))
            members.append(index)
            cells += min(size, n_rows * states)
            if cells < _CELLS_AT_ONCE:
                lots[kind] = members, cells
            else:
                yield members, self._count([families[i] for i in members], *kind)
        for kind, (members, _) in lots.items():
            yield members, self._count([families[i] for i in members], *kind)

    def _count(self, families: list[Family], states: int, dense: bool) -> Counts:
        n_batches = len(self._batches)
        cells, place, family = (self._by_cell if dense else self._by_sorting)(families, states)
        configuration, batch = np.divmod(place, n_batches)
        if any(each.left_out is not None for each in families):
            left_out = np.array([-1 if f.left_out is None else f.left_out for f in families])
            kept = self._batches.ids[batch] != left_out[family]
            cells = cells.compress(kept, axis=1)
            configuration, batch, family = configuration[kept], batch[kept], family[kept]
        opens = np.ones(len(batch), bool)
        opens[1:] = (configuration[1:] != configuration[:-1]) | (family[1:] != family[:-1])
        first_entry = opens.nonzero()[0]
        return Counts(
            cells=cells,
            rows=cells.sum(axis=0),
            configuration=opens.cumsum() - 1,
            slot=family * n_batches + batch,
            first_entry=first_entry,
            family=family[first_entry],
            n_families=len(families),
            n_batches=n_batches,
        )

    def _by_cell(self, families: list[Family], states: int) -> tuple[Indices, Indices, Indices]:
        """The (state, entry) counts, and each entry's place and family.

        A row's cell in a table is linear in its codes, so one product places it in all of them.
        """
        lines, total = [], 0
        for family in families:
            line, size = [total, 1] + [0] * len(self._place), len(self._batches)
            for parent in family.parents:
                line[self._place[parent]] = size
                size *= self._states[parent]
            lines.append(line)
            total += size
        strides = np.array(lines, float)
        strides[np.arange(len(families)), [self._place[f.child] for f in families]] = total
        needs = self._needs(families) if any(family.whole for family in families) else None
        table: Floats = np.zeros(states * total)
        step = max(max(_KEYS_AT_ONCE, 2 * len(table)) // len(families), 1)
        for start in range(0, len(self._times), step):
            rows = slice(start, start + step)
            keys = (strides @ self._codes[:, rows]).astype(np.intp)
            times = np.empty(keys.shape)
            times[:] = self._times[rows]
            if needs is not None:
                times *= needs @ self._missing[:, rows] == 0
            table += np.bincount(keys.ravel(), times.ravel(), len(table))
        table = table.reshape(states, total)
        place = (table.sum(axis=0) > 0).nonzero()[0]
        owner = strides[:, 0].astype(np.intp).searchsorted(place, "right") - 1
        return table.take(place, axis=1).astype(np.intp), place, owner

    def _by_sorting(self, families: list[Family], states: int) -> tuple[Indices, Indices, Indices]:
        """As `_by_cell`, for tables that are mostly empty."""
        n_batches = len(self._batches)
        tables, places = [], []
        for family, needs in zip(families, self._needs(families), strict=True):
            rows = needs @ self._missing == 0 if family.whole else slice(None)
            used = [1, *(self._place[column] for column in (family.child, *family.parents))]
            batch, state, *parents = self._codes[used][:, rows].astype(np.intp)
            key, size = np.zeros_like(batch), 1
            for parent, codes in zip(family.parents, parents, strict=True):
                if size > 2**32:
                    distinct, key = np.unique(key, return_inverse=True)
                    size = len(distinct)
                key += codes * size
                size *= self._states[parent]
            place, entry = np.unique(key * n_batches + batch, return_inverse=True)
            table = np.bincount(state * len(place) + entry, self._times[rows], states * len(place))
            tables.append(table.reshape(states, -1))
            places.append(place)
        owner = np.repeat(np.arange(len(families)), [len(place) for place in places])
        return np.hstack(tables).astype(np.intp), np.concatenate(places), owner

    def _needs(self, families: list[Family]) -> Floats:
        """(family, code): 1 where a missing cell costs the family its row."""
        needs = np.zeros((len(families), len(self._codes)))
        for line, family in zip(needs, families, strict=True):
            line[[self._place[column] for column in family.whole]] = 1
        return needs


def _codes(column: Column) -> Indices:
    """States from 1 up, and 0 where the cell is missing."""
    return column.observed.astype(np.intp) if column.is_numeric else column.values + 1
