"""A column that was recorded in another unit in some batches.

A batch's mean and spread may both grow 2.2-fold because it weighs in pounds, or because something
happened there. The other columns tell which: after a change of unit, they predict the converted
values as well as they predict those of any batch. After a real change they have moved too.

Among species, regions or age groups, some batch is bound to differ by a familiar factor. So a
suspect must first stand far outside the ways in which the table's batches differ.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from firstcause.core.arrays import Floats, Indices, Mask
from firstcause.core.column import Column

_FEWEST_ROWS = 20
_MOST_ROWS = 20_000
_MOST_PREDICTORS = 3
_CLEAR_Z = 5.0
_STANDS_OUT = 8.0
"""In standard deviations of the differences between batches."""
_SLACK = 0.01
# Miles, pounds, inches and feet; glucose and cholesterol in mg/dl; minutes; powers of ten.
_FACTORS = (1.609344, 2.20462, 2.54, 3.28084, 18.016, 25.4, 38.67, 60, 3600, 10, 100, 1e3, 1e6)
_SCALES = np.array([*_FACTORS, *(1 / factor for factor in _FACTORS), 1.8, 1 / 1.8])
_OFFSETS = np.array([0] * 2 * len(_FACTORS) + [32, -32 / 1.8])
_GROSS = np.log(50)


@dataclass(frozen=True)
class UnitChange:
    """In `batches`, the column seems to hold `scale` times the usual value, plus `offset`."""

    column: str
    batches: tuple[int, ...]
    scale: float
    offset: float
    converted: bool = False

    @property
    def how(self) -> str:
        if self.offset:
            return "as between Celsius and Fahrenheit"
        return f"{self.scale:.4g} times the rest"

    def undone(self, column: Column, batch: Indices) -> Column:
        """`column` with its values in `batches` brought back to the usual unit."""
        usual = (column.values - self.offset) / self.scale
        return replace(column, values=np.where(np.isin(batch, self.batches), usual, column.values))


def in_one_unit(
    columns: Sequence[Column], batch: Indices, spared: Collection[str]
) -> tuple[list[Column], list[UnitChange]]:
    """`columns`, converted where the others confirm a change of unit, and each suspected change."""
    if np.sum(np.bincount(batch) >= _FEWEST_ROWS) < 2:
        return list(columns), []
    numeric = [column for column in columns if column.is_numeric and column.name not in spared]
    quantities = [column for column in columns if column.is_numeric or column.levels]
    suspects = {
        column.name: found
        for column in numeric
        if (found := _standing_out(column, _suspects(column, batch), quantities, batch))
    }
    witnesses = [column for column in quantities if column.name not in suspects]
    repaired, changes = [], []
    for column in columns:
        for change in suspects.get(column.name, ()):
            odd = np.isin(batch, change.batches)
            usual = ~np.isin(batch, [b for each in suspects[column.name] for b in each.batches])
            own = change.undone(column, batch)
            if confirmed := _is_confirmed(own.values, change.scale, witnesses, batch, usual, odd):
                column = own
            changes.append(replace(change, converted=confirmed))
        repaired.append(column)
    return repaired, changes


def _moments(values: Floats, batch: Indices) -> tuple[Indices, Floats, Floats]:
    """Each batch's number of values, their mean and their variance."""
    sizes = np.bincount(batch)
    means = np.bincount(batch, values) / np.maximum(sizes, 1)
    return sizes, means, np.bincount(batch, (values - means[batch]) ** 2) / np.maximum(sizes, 1)


def _suspects(column: Column, batch: Indices) -> list[UnitChange]:
    """A change of unit moves the mean and the spread together, by a familiar factor."""
    values, batch = column.with_groups(batch)
    size = np.abs(column.bounds or 1.0).max()  # Squares of the scaled values cannot overflow.
    sizes, means, variances = _moments(values / size, batch)
    spreads = np.sqrt(variances)
    judged = np.flatnonzero((sizes >= _FEWEST_ROWS) & (spreads > 1e-9 * np.abs(means)))
    means, spreads, rows = size * means[judged], size * spreads[judged], sizes[judged]
    if len(judged) < 2 or spreads.max() < 1.3 * spreads.min():
        return []
    order = spreads.argsort()
    usual = order[np.searchsorted(np.cumsum(rows[order]), rows.sum() / 2)]
    mean, spread = means[usual], spreads[usual]
    # (batch, conversion): how far each conversion leaves a batch from the usual one.
    stretch = np.log(spreads / spread)[:, None] - np.log(_SCALES)
    shift = np.abs((means[:, None] - _OFFSETS) / _SCALES - mean)
    slack = (0.1 + 2 * np.sqrt(1 / rows + 1 / rows[usual]))[:, None]
    plain = (8 * shift < np.abs(means - mean)[:, None]) & (np.abs(means - mean) > spread)[:, None]
    plain &= (_OFFSETS == 0) | (shift < spread)
    gross = (np.abs(np.log(_SCALES)) > _GROSS) & (shift < 3 * spread)
    fits = (np.abs(stretch) < slack) & (plain | gross)
    misfit = np.where(fits, (stretch / slack) ** 2 + (shift / spread) ** 2, np.inf)
    odd, best = fits.any(axis=1), misfit.argmin(axis=1)
    if np.mean(np.abs(np.log(spreads[~odd] / spread)) < np.log(2)) < 0.9:
        return []
    return [
        UnitChange(column.name, tuple(judged[odd & (best == k)]), _SCALES[k], _OFFSETS[k])
        for k in np.unique(best[odd])
    ]


def _standing_out(
    column: Column, changes: list[UnitChange], columns: Sequence[Column], batch: Indices
) -> list[UnitChange]:
    """The `changes` that move the mean or the spread far more than batches usually differ.

    That shows in the column's other batches, and in the other columns of the suspect ones.
    """
    found = []
    for change in changes:
        odd, own = np.isin(batch, change.batches), change.undone(column, batch)
        others = [_differences(c, 1 * odd) for c in columns if c.name != column.name]
        typical = np.median(others, axis=0) if others else np.zeros(2)
        scatter = np.hypot(_differences(own, batch) / np.sqrt(2), typical)
        values = own.values[odd & own.observed] / (size := np.abs(own.bounds or 1.0).max())
        moved = ((change.scale - 1) * values.mean() + change.offset / size) / values.std()
        sizes = np.abs([moved / np.sqrt(change.scale), np.log(change.scale)])
        if np.any(sizes > _STANDS_OUT * np.hypot(scatter, len(values) ** -0.5)):
            found.append(change)
    return found


def _differences(column: Column, batch: Indices) -> Floats:
    """How far two batches typically differ: in the mean, in standard deviations; in log spread."""
    values, batch = column.with_groups(batch)
    sizes, means, variances = _moments(values / (np.abs(values).max(initial=0) or 1.0), batch)
    if (judged := sizes >= _FEWEST_ROWS).sum() < 2:
        return np.zeros(2)
    means, variances = means[judged], variances[judged] + 1e-30
    spreads = [means.std(ddof=1) / np.sqrt(variances.mean()), np.log(variances).std(ddof=1) / 2]
    return np.asarray(np.sqrt(2) * np.array(spreads))


def _is_confirmed(
    values: Floats, scale: float, others: Sequence[Column], batch: Indices, usual: Mask, odd: Mask
) -> bool:
    """Whether a regression on `others`, fitted on the `usual` rows, holds on the `odd` ones."""
    if not others:
        return False
    rows = np.flatnonzero((usual | odd) & ~np.isnan(values))
    rows = rows[:: 1 + len(rows) // _MOST_ROWS]
    y, batch, usual, odd = values[rows], batch[rows], usual[rows], odd[rows]
    x = np.array([np.where(c.observed, c.values, np.nan)[rows] for c in others]).T
    x = np.nan_to_num(x - np.nansum(x[usual], axis=0) / (~np.isnan(x[usual])).sum(axis=0).clip(1))
    # The milder the factor, the more exactly it must fit, since real changes are mostly mild.
    slack = _SLACK * max(scale, 1 / scale) * np.sqrt(np.mean(y[usual] ** 2))
    y = y - y[usual].mean()
    z = np.abs(y[usual] @ x[usual]) / (np.linalg.norm(x[usual], axis=0) * y[usual].std() + 1e-300)
    chosen = [each for each in np.argsort(-z)[:_MOST_PREDICTORS] if z[each] > _CLEAR_Z]
    predicted = x[:, chosen] @ np.linalg.lstsq(x[usual][:, chosen], y[usual])[0]
    if not odd.any() or not (reach := predicted[odd].std()):
        return False
    residuals = y - predicted
    noise, sizes = residuals[usual].std(), np.bincount(batch[usual])
    between = (np.bincount(batch[usual], residuals[usual])[sizes > 0] / sizes[sizes > 0]).std()
    error = noise / np.sqrt(odd.sum())
    slope = np.polyfit(predicted[odd], y[odd], 1)[0]
    return bool(
        abs(residuals[odd].mean()) < 3 * np.hypot(between, error) + min(noise / 2, slack)
        and abs(slope - 1) < min(3 * error / reach + 0.2, abs(slope * scale - 1))
    )
