"""Signs that one batch was recorded differently: other units, another coding, or not at all.

Batches are meant to differ, so each sign is one that an intervention seldom leaves.
"""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from firstcause.core.column import Column
from firstcause.core.schema import ColumnSchema
from firstcause.core.spelling import counted, quoted
from firstcause.core.text import in_words

Floats = NDArray[np.float64]
Integers = NDArray[np.intp]

_FEWEST_ROWS = 20
_NINES = frozenset(sign * (10.0**digits - 1) for digits in range(1, 8) for sign in (1, -1))
_CODES = _NINES | {0.0, -1.0, -99.9, -999.9, 999.9, -9999.9, 9999.9, -32768.0, 32767.0, 65535.0}
# Pounds, inches and feet; glucose and cholesterol in mg/dl; minutes; powers of ten.
_FACTORS = np.log([2.2046, 2.54, 3.281, 10, 18, 25.4, 38.67, 60])
_GROSS = np.log(50)
_CONSEQUENCE = "or it may pass for a change of mechanism."


class BatchComparison:
    """Compares each column across the batches that are large enough to judge."""

    def __init__(
        self, batch: NDArray[np.int32], names: Sequence[str], where: Callable[[int], str]
    ) -> None:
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

    def _listed(self, chosen: Integers) -> str:
        names = [quoted(self._names[i]) for i in chosen.tolist()]
        return f"batch{'es' * (len(names) > 1)} {in_words(names, 4)}"

    def _oddity(self, column: Column, schema: ColumnSchema) -> str | None:
        (values, batch), sizes = column.with_groups(self._batch), self._sizes
        if len(batch) < len(self._batch):
            sizes = np.bincount(batch, minlength=len(sizes))
            judged = self._sizes >= _FEWEST_ROWS
            sparse = judged & (sizes < self._sizes / 2)
            if sparse.any() and np.any(judged & (sizes > 0.8 * self._sizes)):
                self._gaps.setdefault(self._listed(np.flatnonzero(sparse)), []).append(column.name)
        if len(values) < _FEWEST_ROWS:
            return None
        if column.categories is None:
            if (code := _code(values, column.bounds or (), batch, sizes)) is not None:
                return self._code_warning(column.name, code + 0, column.values == code)
            return self._units(column.name, values, batch, sizes)
        if schema.levels and (code := _level_code(schema.levels)) is not None:
            return self._code_warning(column.name, code, column.values == schema.levels.index(code))
        return self._coding(column.name, schema, values, batch, sizes)

    def _code_warning(self, name: str, code: float, found: NDArray[np.bool_]) -> str:
        return (
            f"{name} is {code:g} in {counted(int(found.sum()), 'row')}, first in "
            f"{self._where(int(found.argmax()))}, far from its other values. "
            f"If that means not measured, pass --missing {name}={code:g}."
        )

    def _units(self, name: str, values: Floats, batch: Integers, sizes: Integers) -> str | None:
        """A change of units moves the mean and the spread together, by a familiar factor."""
        size = (
            max(values.max(), -values.min()) or 1.0
        )  # Squares of the scaled values cannot overflow.
        values, rows, judged = values / size, np.maximum(sizes, 1), sizes >= _FEWEST_ROWS
        means = np.bincount(batch, values, len(sizes)) / rows
        values -= means.take(batch)
        spreads = np.sqrt(np.bincount(batch, np.square(values, out=values), len(sizes)) / rows)
        chosen = np.flatnonzero(judged & (spreads > 1e-9 * np.abs(means)))
        if len(chosen) < 2:
            return None
        found = _other_units(size * means[chosen], size * spreads[chosen], rows[chosen])
        if found is None:
            return None
        odd, how = found
        return (
            f"{name} may be in other units in {self._listed(chosen[odd])} ({how}). "
            f"If so, convert it, {_CONSEQUENCE}"
        )

    def _coding(
        self, name: str, schema: ColumnSchema, codes: Integers, batch: Integers, sizes: Integers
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
        here, there = (
            in_words([quoted(categories[i], 20) for i in np.flatnonzero(chosen)], 6)
            for chosen in (used[row], elsewhere[row] > 0)
        )
        return (
            f"{name} may be coded differently in batch {quoted(self._names[judged[row]])}, which "
            f"has {here} where the others have {there}. If so, recode it, {_CONSEQUENCE}"
        )


def _other_units(
    means: Floats, spreads: Floats, rows: Integers
) -> tuple[NDArray[np.bool_], str] | None:
    """The batches that stand out as a change of units would, while the others agree, and how."""
    order = spreads.argsort()
    if spreads[order[-1]] < 1.3 * spreads[order[0]]:
        return None
    usual = rows.argmax() if len(rows) == 2 and rows[0] != rows[1] else order[(len(rows) - 1) // 2]
    mean, spread = means[usual], spreads[usual]
    with np.errstate(all="ignore"):
        stretch, growth = np.log(spreads / spread), np.log(means / mean)
    slack = 0.1 + 2 * np.sqrt(1 / rows + 1 / rows[usual])
    away_from_zero = abs(mean) > spread
    scaled, degrees = np.zeros((2, len(rows)), bool)
    if away_from_zero:
        familiar = np.abs(np.abs(growth)[:, None] - _FACTORS).min(axis=1) < 0.12
        scaled = familiar & (np.abs(stretch - growth) < slack)
    for factor, converted in ((1.8, 1.8 * mean + 32), (1 / 1.8, (mean - 32) / 1.8)):
        near = np.abs(means - converted) < np.minimum(spreads, abs(converted - mean) / 8)
        degrees |= near & (np.abs(stretch - np.log(factor)) < np.minimum(slack - 0.07, 0.3))
    odd = scaled | degrees | (np.abs(stretch) > _GROSS)
    if not 0 < 2 * np.count_nonzero(odd) <= len(rows):
        return None
    alike = (np.abs(stretch) < np.log(2)) & ((np.abs(growth) < np.log(1.4)) | ~away_from_zero)
    if alike[~odd].mean() < 0.9:
        return None
    first = odd.argmax()
    if degrees[first] and not scaled[first]:
        return odd, "as between Celsius and Fahrenheit"
    return odd, f"about {np.exp((growth if scaled[first] else stretch)[first]):.3g} times the rest"


def _is_relabelled(here: Integers, there: Integers, schema: ColumnSchema) -> bool:
    """Whether counts share no category, or have the same shape. An intervention changes that."""
    if not np.any((here > 0) & (there > 0)):
        return True
    a, b = here[here > 0] / here.sum(), there[there > 0] / there.sum()
    if schema.levels is None:
        a, b = np.sort(a), np.sort(b)
    return len(a) == len(b) and bool(np.abs(a - b).max() < 0.1 + 1 / np.sqrt(here.sum()))


def _code(values: Floats, ends: Sequence[float], batch: Integers, sizes: Integers) -> float | None:
    """A value such as 0 or -999 that lies well apart from all the others."""
    for code in _CODES.intersection(ends):
        is_code = values == code
        rest, count = values[~is_code], int(is_code.sum())
        if len(rest) < _FEWEST_ROWS or np.abs(rest).max() > 1e100:
            continue
        # A whole batch at 0, and no other row, is how an intervention looks.
        held = np.bincount(batch[is_code], minlength=len(sizes))
        if code not in _NINES and np.all((held == 0) | (held == sizes)):
            continue
        if np.abs(rest - code).min() > (1 if count >= 5 else 4) * rest.std():
            return code
    return None


def _level_code(levels: Sequence[float]) -> float | None:
    if len(levels) < 3:
        return None
    for code, rest in ((levels[0], levels[1:]), (levels[-1], levels[:-1])):
        gap = min(abs(level - code) for level in rest)
        if code in _NINES and gap > 2 * (rest[-1] - rest[0]):
            return code
    return None
