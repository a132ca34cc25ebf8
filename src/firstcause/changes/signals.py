"""The variables as numbers on the baseline's scale, with the baseline's rows first.

A quantity is one signal. Any other variable has an indicator for each class but its commonest.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from firstcause.changes.chance import judge_chance
from firstcause.core.arrays import Floats, Indices, Mask
from firstcause.core.batches import Batches
from firstcause.core.column import Column
from firstcause.regression.imputation import impute
from firstcause.regression.terms import HANDFUL, is_quantity, values_of

_MOST_INDICATORS = 6
_USUAL_RANGE = (0.025, 0.975)
_FARTHEST = 1e6


@dataclass(frozen=True, eq=False)
class Rows:
    """Places in a table, in the order of their batches and then of time."""

    baseline: Indices
    changed: Indices
    batch: Indices
    """Each baseline row's batch, rising. Batches that go on into the changed rows count as one."""
    n_changed_batches: int
    serial: bool
    """Whether the order of rows may matter."""


@dataclass(frozen=True, eq=False)
class Signals:
    rows: Rows
    values: Floats
    """(signal, row), in standard deviations from the baseline's mean, with the gaps filled."""
    observed: Mask
    variable: Indices
    """Each signal's variable."""
    classes: list[str | None]
    """The class that each signal indicates. A quantity has None."""
    centre: Floats
    scale: Floats
    constant: Mask
    """Which signals have only one value in the baseline."""

    @property
    def n_baseline(self) -> int:
        return len(self.rows.baseline)

    def of(self, *variables: int) -> list[int]:
        return [int(s) for each in variables for s in np.flatnonzero(self.variable == each)]

    def split(self, signal: int) -> tuple[Indices, Indices, Batches]:
        """The baseline's rows and the changed rows that record `signal`, and the former's runs."""
        found = np.flatnonzero(self.observed[signal])
        before, after = found[found < self.n_baseline], found[found >= self.n_baseline]
        return before, after, _runs(self.rows.batch[before])

    def is_logistic(self, signal: int) -> bool:
        """Whether it is an indicator with enough rows of each kind to fit its log odds."""
        n_rows, share = self.observed[signal, : self.n_baseline].sum(), self.centre[signal]
        return self.classes[signal] is not None and min(share, 1 - share) * n_rows >= HANDFUL

    def beyond(self, inputs: Sequence[int], values: Floats, effect: int) -> Floats:
        """How far `values` (input, row) lie outside the usual range of the signals `inputs`.

        A constant `effect` has no scale of its own, so they are stretched to the size of its move.
        """
        low, high, reach = self._usual[:, list(inputs), None]
        stretch = self._usual[2, effect] / np.maximum(reach, 1) if self.constant[effect] else 1
        return np.asarray((values - values.clip(low, high)) * stretch)

    @cached_property
    def independence(self) -> float:
        """What a row is worth for fitting a typical slope, in independent rows.

        It is one number for all signals, or the direction of a link would depend on it.
        """
        baseline = self.values[~self.constant, : self.n_baseline]
        if not len(baseline):
            return 1.0
        runs = _runs(self.rows.batch)
        memory = np.median(judge_chance(baseline, runs, self.rows.serial, 1, 1).memory)
        return float(2 / (memory + 1 / memory))

    @cached_property
    def _usual(self) -> Floats:
        """The ends of each signal's usual range, and how far beyond them the changed rows go."""
        before, after = np.split(self.values, [self.n_baseline], axis=1)
        low, high = np.quantile(before, _USUAL_RANGE, axis=1)
        return np.array([low, high, np.abs(after.T - after.T.clip(low, high)).max(axis=0)])


def make_signals(columns: Sequence[Column], rows: Rows, rng: np.random.Generator) -> Signals:
    """Each column needs a value among both the baseline's rows and the changed rows."""
    order, split = np.concatenate([rows.baseline, rows.changed]), len(rows.baseline)
    found = [(at, *each) for at, c in enumerate(columns) for each in expand(c, order, split)]
    values = np.array([each for _, _, each in found])
    observed = ~np.isnan(values)
    centre = np.nanmean(values[:, :split], axis=1)
    constant = np.nanmax(values[:, :split], axis=1) == np.nanmin(values[:, :split], axis=1)
    centre[constant] = np.nanmax(values[constant, :split], axis=1)
    values = np.nan_to_num(values - centre[:, None])
    unit = np.abs(values).max(axis=1) + 1e-300
    squares = (values / unit[:, None]) ** 2
    # A constant is scaled as if one of its rows had strayed as far as the changed rows do.
    stray = squares.sum(axis=1) / np.maximum(np.count_nonzero(squares, axis=1), 1)
    sums = np.where(constant, stray, squares[:, :split].sum(axis=1))
    scale = unit * np.maximum(np.sqrt(sums / observed[:, :split].sum(axis=1)), 1 / _FARTHEST)
    values /= scale[:, None]
    # Its true unit is unknown, so it may have caused the largest move of any other signal.
    reach = np.abs(values[:, split:]).max(axis=1)
    stretch = np.where(constant, reach.max() / np.maximum(reach, 1), 1).clip(1)
    values, scale = values * stretch[:, None], scale / stretch
    if not observed.all():
        _fill(values, observed, split, constant, rng)
    variable, classes = np.array([at for at, _, _ in found]), [name for _, name, _ in found]
    return Signals(rows, values, observed, variable, classes, centre, scale, constant)


def expand(column: Column, rows: Indices, n_baseline: int) -> list[tuple[str | None, Floats]]:
    """Each signal's class and its values in `rows`, with NaN for a missing cell."""
    observed = column.observed[rows]
    codes = column.values[rows]
    # Two numbers are a quantity too, unless they are 0 and 1.
    if is_quantity(column) or (column.levels and not set(column.levels) <= {0, 1}):
        numbers = np.array(column.levels)[codes] if column.levels else values_of(column, rows)
        return [(None, np.where(observed, numbers, np.nan))]
    names = column.categories or ()
    before, after = (
        np.bincount(codes[part][observed[part]], minlength=len(names)) / observed[part].sum()
        for part in (slice(n_baseline), slice(n_baseline, None))
    )
    usual = 0 if len(names) == 2 and column.levels else before.argmax()
    others = [code for code in np.argsort(-before - after, kind="stable") if code != usual]
    return [
        (names[code], np.where(observed, codes == code, np.nan))
        for code in others[:_MOST_INDICATORS] or [usual]
    ]


def _runs(batch: Indices) -> Batches:
    """Batches of one or two rows show too little apart, and are taken as one."""
    ids, sizes = np.unique(batch, return_counts=True)
    return (
        Batches(sizes, ids) if len(batch) >= 3 * len(ids) else Batches(sizes.sum()[None], ids[:1])
    )


def _fill(
    values: Floats, observed: Mask, split: int, constant: Mask, rng: np.random.Generator
) -> None:
    """Draw each missing cell given the rest of its row. The two periods have their own means."""
    period = (np.arange(values.shape[1]) >= split).astype(np.intp)
    means = np.add.reduceat(values, [0, split], 1) / np.add.reduceat(observed * 1.0, [0, split], 1)
    centred = np.where(observed, values - means[:, period], 0)
    # Without this, a few wild changed rows would decide every regression.
    spread = np.ones_like(means)
    spread[:, 1] = np.maximum(centred[:, split:].std(axis=1), 1)
    basis = (centred / spread[:, period]).astype(np.float32)[:, None]
    variances = impute(basis, ~observed, np.zeros_like(period))[:, 0]
    drawn = basis[:, 0] + np.sqrt(variances) * rng.standard_normal(values.shape)
    drawn[constant] = 0
    values[~observed] = (drawn * spread[:, period] + means[:, period])[~observed]
