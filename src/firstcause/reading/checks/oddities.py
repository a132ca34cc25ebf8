"""Signs that a column was recorded differently in some rows, where the file cannot settle it.

Batches are meant to differ, so each sign is one that an intervention seldom leaves.
"""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from firstcause.core.arrays import Floats, Indices
from firstcause.core.column import Column
from firstcause.core.schema import ColumnSchema
from firstcause.core.spelling import counted, quoted
from firstcause.core.text import FEWEST_SHOWN, in_words

_FEWEST_ROWS = 20


def batches_in_words(names: Sequence[str], chosen: Iterable[int]) -> str:
    listed = [quoted(names[code]) for code in chosen]
    return f"batch{'es' * (len(listed) > 1)} {in_words(listed, 4)}"


class BatchComparison:
    """Compares each column across the batches that are large enough to judge."""

    def __init__(self, batch: Indices, names: Sequence[str], where: Callable[[int], str]) -> None:
        self._where = where
        self._batch = batch.astype(np.intp)
        self._names = names
        self._sizes = np.bincount(self._batch, minlength=len(names))
        self._gaps: dict[str, list[str]] = {}

    def warnings(self, columns: Sequence[Column], schemas: Sequence[ColumnSchema]) -> list[str]:
        found = [self._oddity(c, schema) for c, schema in zip(columns, schemas, strict=True)]
        gaps = [
            f"{in_words(names)} {'is' if len(names) == 1 else 'are'} mostly missing in {where}, "
            "so the evidence comes from the other batches."
            for where, names in self._gaps.items()
        ]
        return [warning for warning in found if warning] + gaps

    def _oddity(self, column: Column, schema: ColumnSchema) -> str | None:
        (values, batch), sizes = column.with_groups(self._batch), self._sizes
        if len(batch) < len(self._batch):
            sizes = np.bincount(batch, minlength=len(sizes))
            judged = self._sizes >= _FEWEST_ROWS
            sparse = judged & (sizes < self._sizes / 2)
            if sparse.any() and np.any(judged & (sizes > 0.8 * self._sizes)):
                where = batches_in_words(self._names, np.flatnonzero(sparse))
                self._gaps.setdefault(where, []).append(column.name)
        if len(values) < _FEWEST_ROWS:
            return None
        if column.categories is not None:
            return self._coding(column.name, schema, values, batch, sizes)
        if 0 not in (column.bounds or ()) or not _is_zero_apart(values, batch, sizes):
            return None
        zeros = column.values == 0
        return (
            f"{column.name} is 0 in {counted(int(zeros.sum()), 'row')}, first in "
            f"{self._where(int(zeros.argmax()))}, far from its other values. "
            f"If that means not measured, pass --missing {column.name}=0."
        )

    def _coding(
        self, name: str, schema: ColumnSchema, codes: Indices, batch: Indices, sizes: Indices
    ) -> str | None:
        """A batch that trades categories for its own, or uses two where all others use many."""
        categories, judged = schema.categories or (), np.flatnonzero(sizes >= _FEWEST_ROWS)
        if len(judged) < 2 or len(categories) < 3 or len(sizes) * len(categories) > 10**7:
            return None
        cells = np.bincount(batch * len(categories) + codes, minlength=len(sizes) * len(categories))
        if (counts := cells.reshape(len(sizes), -1)[judged]).all():
            return None
        used, rows = counts > 0, sizes[judged, None]
        elsewhere = used.sum(axis=0) - used
        expected = rows * (counts.sum(axis=0) - counts) / (rows.sum() - rows)
        lacks = ~used & (elsewhere == len(judged) - 1)
        own = (elsewhere == 0) & (counts >= np.maximum(5, rows / 10))
        surprising = np.sum(expected * lacks, axis=1) >= np.maximum(10, rows[:, 0] / 10)
        traded = own.any(axis=1) & (used.sum(axis=1) >= 2)
        merged = (
            (used.sum(axis=1) == 2)
            & (lacks.sum(axis=1) >= 2)
            & (counts.max(axis=1) < 0.9 * rows[:, 0])
        )
        odd = [
            row
            for row in np.flatnonzero(surprising & (traded | merged))
            if merged[row] or _is_relabelled(counts[row], counts.sum(axis=0) - counts[row], schema)
        ]
        if not odd:
            return None
        row = odd[np.argmin(rows[odd, 0])]
        shown = counts.sum(axis=0) >= FEWEST_SHOWN
        here, there = (
            in_words([quoted(categories[i], 20) for i in np.flatnonzero(chosen & shown)], 6)
            for chosen in (used[row], elsewhere[row] > 0)
        )
        return (
            f"{name} may be coded differently in batch {quoted(self._names[judged[row]])}, which "
            f"has {here} where the others have {there}. If so, recode it, or it may pass for "
            "a change of mechanism."
        )


def _is_relabelled(here: Indices, there: Indices, schema: ColumnSchema) -> bool:
    """Whether counts share no category, or have the same shape. An intervention changes that."""
    if not np.any((here > 0) & (there > 0)):
        return True
    a, b = here[here > 0] / here.sum(), there[there > 0] / there.sum()
    if schema.levels is None:
        a, b = np.sort(a), np.sort(b)
    return len(a) == len(b) and bool(np.abs(a - b).max() < 0.1 + 1 / np.sqrt(here.sum()))


def _is_zero_apart(values: Floats, batch: Indices, sizes: Indices) -> bool:
    """Zero may be a dose or a code for missing, so it is never taken for either."""
    zeros = np.bincount(batch[values == 0], minlength=len(sizes))
    rest = np.abs(values[values != 0])
    # A whole batch at 0, and no other row, is how an intervention looks.
    if len(rest) < _FEWEST_ROWS or rest.max() > 1e100 or np.all((zeros == 0) | (zeros == sizes)):
        return False
    return bool(rest.min() > (1 if zeros.sum() >= 5 else 4) * rest.std())
