"""`Dataset`: a table's variables as basis functions, with its rows grouped by batch.

Variables are sorted by name and batches by content. The order of columns, their units and the
names of categories and batches therefore never reach an answer.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from firstcause.core.arrays import Floats, Indices, Mask
from firstcause.core.background import Background, by_observed_rows
from firstcause.core.batches import Batches
from firstcause.core.column import Column
from firstcause.core.dummies import find_dummies, merge_dummies
from firstcause.core.series import Series, earlier
from firstcause.core.table import Table
from firstcause.evidence.dataset.adjustment import correct_short_series, remove_background
from firstcause.evidence.dataset.basis import WIDTH, expand, is_nominal
from firstcause.evidence.dataset.censoring import uncensored
from firstcause.evidence.dataset.environments import group_batches
from firstcause.evidence.dataset.memory import Memory, autocorrelations
from firstcause.evidence.dataset.subjects import is_fixed, subject_table

MOST_EFFECTIVE_ROWS = 50_000
"""Larger tables sharpen the statistics, but their scores and tests are tempered to this size."""
_FEWEST_AMONG = 10
_ENOUGH_ROWS = 4 * MOST_EFFECTIVE_ROWS
"""An even sample of so many independent rows leaves little noise beside that tempering."""
_ROWS_FOR_MEMORY = 20_000
_SAMPLE_ROWS = 1500
_MOSTLY_LEFT = 0.97


@dataclass(frozen=True, eq=False)
class Dataset:
    columns: tuple[Column, ...]
    """One for each variable. A full set of dummies is one nominal column."""
    members: tuple[tuple[str, ...], ...]
    """The table's columns that each variable stands for."""
    basis: Floats
    """(variable, function, row)"""
    counts: tuple[Floats, ...]
    """For each variable, how often each of its values occurs."""
    batches: Batches
    rows: Indices
    """Where each row stands in the table."""
    sample: Indices
    """Evenly spread rows, for what sums of products cannot show."""
    lags: int = 0
    """The variables are followed by their copies at each delay from 1 up to this."""
    adjusted: frozenset[int] = frozenset()
    """The variables whose cells hold a background that their basis has lost."""
    fixed: frozenset[int] = frozenset()
    """The variables that never change within a subject. Their basis is zero."""
    between: "Dataset | None" = None
    """If there are such, the same variables with a row for each subject."""

    @property
    def n_rows(self) -> int:
        return len(self.rows)

    def index(self, name: str) -> int:
        """The variable that holds the table's column `name`."""
        return self._indices[name]

    @cached_property
    def present(self) -> "Dataset":
        """Without the lagged copies."""
        if not self.lags:
            return self
        own = slice(len(self.columns) // (self.lags + 1))
        parts = self.columns[own], self.members[own], self.basis[own], self.counts[own]
        return Dataset(
            *parts, self.batches, self.rows, self.sample, 0, self.adjusted, self.fixed, self.between
        )

    @cached_property
    def _indices(self) -> dict[str, int]:
        return {name: index for index, names in enumerate(self.members) for name in names}

    @cached_property
    def nominal(self) -> Mask:
        return np.array([is_nominal(column) for column in self.columns])

    @cached_property
    def degrees(self) -> Floats:
        """The degrees of freedom that each variable's basis spends as a predictor."""
        contrasts = np.array([max(len(counts) - 1, 1) for counts in self.counts], float)
        return np.where(self.nominal, contrasts, np.minimum(contrasts, WIDTH))

    @cached_property
    def environments(self) -> Indices:
        """Each batch's environment."""
        return group_batches(self.basis, self.nominal, self.batches)

    @property
    def memory(self) -> Floats:
        """Each variable's autocorrelation. All are zero unless rows depend on their neighbours."""
        return self.autocorrelations.whole

    @cached_property
    def autocorrelations(self) -> Memory:
        values = np.array([len(counts) for counts in self.counts], float)
        return autocorrelations(self.basis, self.batches, self.nominal, values)


def make_dataset(
    table: Table, max_rows: int | None = None, lags: int = 0, among: Mask | None = None
) -> Dataset:
    """With `max_rows`, only about that many rows are kept, spread evenly over the batches.

    A very long table of independent rows is thinned unasked. A table that has been arranged as a
    series can take `lags`. With `among`, only those rows count, though others may give their lags.
    """
    if max_rows is None and table.n_rows > _ENOUGH_ROWS and table.series is None:
        max_rows = None if first_rows(table).memory.any() else _ENOUGH_ROWS
    columns = sorted(table.columns, key=lambda column: column.name)
    if table.event is not None:
        known = table.event, columns, table.batch.astype(np.intp)
        columns = [uncensored(c, *known) if c.name == table.duration else c for c in columns]
    members: dict[str, tuple[str, ...]] = {column.name: (column.name,) for column in columns}
    for dummies in find_dummies(columns):
        names = tuple(column.name for column in dummies)
        columns = [c for c in columns if c.name not in names] + [merge_dummies(dummies)]
        members[names[0]] = names
    columns.sort(key=lambda column: column.name)

    key = np.zeros(table.n_rows)
    for index, column in enumerate(columns):
        key += np.sqrt(index + np.pi) * _unusualness(column)
    key = key.round(7)
    rows, series = np.arange(table.n_rows), table.series
    if series is not None:
        rows = _with_history(series, table.batch.astype(np.intp), max_rows, lags)
    if among is not None and among[rows].sum() >= _FEWEST_AMONG:
        rows = rows[among[rows]]
    if series is None and max_rows is not None:
        by_batch = np.lexsort((key[rows], _ranked(table.batch[rows], key[rows])[0]))
        rows = rows[np.sort(_evenly(by_batch, max_rows))]
    rank, batches = _ranked(table.batch[rows], key[rows])
    order = np.argsort(rank, kind="stable")
    rows = rows[order]
    held = tuple(members[column.name] for column in columns)
    sources = [rows]
    if series is not None:
        sources = [earlier(series.previous, lag)[rows] for lag in range(lags + 1)]
    columns = [replace(column, values=column.values[at]) for at in sources for column in columns]

    basis = np.empty((len(columns), WIDTH, len(rows)), np.float32)
    counts = []
    for index, column in enumerate(columns):
        basis[index], counted = expand(column, columns[: len(held)])
        counts.append(counted)
    sample = _evenly(np.lexsort((key[rows], rank[order])), _SAMPLE_ROWS)
    held += ((),) * (len(columns) - len(held))
    dataset = Dataset(tuple(columns), held, basis, tuple(counts), batches, rows, sample)
    return dataset if series is None else _as_series(dataset, table, series, lags)


def first_rows(table: Table) -> Dataset:
    """Enough unbroken rows to show whether they depend on their neighbours."""
    return make_dataset(table.take(np.argsort(table.batch, kind="stable")[:_ROWS_FOR_MEMORY]))


def _with_history(series: Series, batch: Indices, max_rows: int | None, lags: int) -> Indices:
    """The rows that have every lag, in order. `max_rows` keeps the end of each batch, unbroken."""
    rows = series.order[earlier(series.previous, lags)[series.order] >= 0]
    sizes = np.bincount(batch[rows])
    from_end = np.cumsum(sizes)[batch[rows]] - np.arange(len(rows)) - 1
    return rows[from_end < sizes[batch[rows]] * (max_rows or len(rows)) / len(rows)]


def _as_series(dataset: Dataset, table: Table, series: Series, lags: int) -> Dataset:
    rows, basis, adjusted = dataset.rows, dataset.basis, frozenset[int]()
    breaks = np.flatnonzero(np.append(True, series.previous[rows[1:]] != rows[:-1]))
    batches = replace(dataset.batches, breaks=breaks)
    if table.subjects is not None:
        dataset = _with_subjects(dataset, table.subjects, series.background, lags)
    if series.background:
        left = remove_background(basis, dataset.columns, series.background, rows, batches)
        adjusted = frozenset(np.flatnonzero(left < _MOSTLY_LEFT).tolist())
    basis[list(dataset.fixed)] = 0
    groups = batches.of_row if table.subjects is None else table.subjects.values[rows]
    group = np.unique(groups, return_inverse=True)[1]
    if lags and group.max() > np.sqrt(len(rows)) / 2 and 10 * len(basis) < len(rows):
        correct_short_series(basis, lags, group, batches.runs)
    return replace(dataset, batches=batches, lags=lags, adjusted=adjusted)


def _with_subjects(
    dataset: Dataset, subjects: Column, background: Background, lags: int
) -> Dataset:
    """A column that is constant in each batch is judged between batches, as without subjects."""
    subject = np.unique(subjects.values[dataset.rows], return_inverse=True)[1]
    size, batch = len(dataset.columns) // (lags + 1), dataset.batches.of_row
    columns = dataset.columns[:size]
    fixed = [i for i, c in enumerate(columns) if is_fixed(c, subject) and not is_fixed(c, batch)]
    if not fixed:
        return dataset
    values = dataset.basis[:size, 0].copy()
    if in_time := replace(background, subjects=()):
        # Subjects who leave early must not differ merely by the times at which they were seen.
        for indices, rows in by_observed_rows(columns, range(size)):
            own = np.ix_(np.array(indices), rows)
            values[own] = in_time.remove(values[own], dataset.rows[rows], batch[rows])
    between = make_dataset(subject_table(columns, values, subject, batch))
    copies = frozenset(index + lag * size for index in fixed for lag in range(lags + 1))
    return replace(dataset, fixed=copies, between=between)


def _ranked(batch: NDArray[np.integer], key: Floats) -> tuple[Indices, Batches]:
    """Each row's batch, numbered from the largest down, and those batches."""
    sizes = np.bincount(batch)
    ids = np.flatnonzero(sizes)
    mean_key = np.bincount(batch, key)[ids] / sizes[ids]
    ids = ids[np.lexsort((mean_key.round(9), -sizes[ids]))]
    rank = np.zeros(len(sizes), np.intp)
    rank[ids] = np.arange(len(ids))
    return rank[batch], Batches(sizes[ids], ids)


def _unusualness(column: Column) -> Floats:
    """A number for each cell that no change of units or of category names alters."""
    if not column.is_numeric:
        codes = column.values + 1
        return np.asarray(np.sqrt(np.bincount(codes) / len(codes))[codes])
    if not column.n_observed:
        return np.zeros(len(column.values))
    observed = column.observed
    values = column.values[observed]
    values = values / (np.abs(values).max() or 1.0)
    distance = np.zeros(len(observed))
    distance[observed] = np.abs(values - values.mean())
    return np.asarray(distance / (distance.mean() or 1.0))


def _evenly(order: Indices, most: int) -> Indices:
    if len(order) <= most:
        return order
    return order[(2 * np.arange(most) + 1) * len(order) // (2 * most)]
