"""The variables as numbers on the baseline's scale, with the baseline's rows first.

A quantity is one signal. A variable with a few classes has an indicator for each but its commonest,
and one with many has the few summaries of `mixes`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from firstcause.changes.chance import judge_chance
from firstcause.changes.mixes import summarise_mix
from firstcause.core.arrays import Floats, Indices, Mask
from firstcause.core.batches import Batches
from firstcause.core.column import Column
from firstcause.core.text import FEWEST_SHOWN
from firstcause.regression.imputation import impute
from firstcause.regression.terms import HANDFUL, Basis, is_quantity, make_basis

_MOST_INDICATORS = 6
_USUAL_RANGE = (0.025, 0.975)
_FARTHEST = 1e6
_FAR = 3.0
_IN_STEP = 0.9
"""The least squared cosine of two signals that moved in step."""


@dataclass(frozen=True, eq=False)
class Rows:
    """Indices into a table, in the order of their batches and then of time."""

    baseline: Indices
    changed: Indices
    batch: Indices
    """Each baseline row's batch, rising. Batches that go on into the changed rows count as one."""
    n_changed_batches: int
    serial: bool
    """Whether the order of rows may matter."""
    alike: Mask | None = None
    """Which of the baseline's rows are from the changed rows' hours, where a day has a cycle."""

    @property
    def both(self) -> Indices:
        return np.concatenate([self.baseline, self.changed])


@dataclass(frozen=True, eq=False)
class Signals:
    rows: Rows
    values: Floats
    """(signal, row), in standard deviations from the baseline's mean, with the gaps filled."""
    observed: Mask
    variable: Indices
    """Each signal's variable."""
    nominal: Mask
    """Which signals stand for classes. Only their mean is compared."""
    of_mix: Mask
    """Which of those summarise many classes."""
    centre: Floats
    scale: Floats
    constant: Mask
    """Which signals have only one value in the baseline."""
    forecast_error: Floats
    """The variance of the level that was expected of the changed rows, in residual variances."""

    @property
    def n_baseline(self) -> int:
        return len(self.rows.baseline)

    def of(self, *variables: int) -> list[int]:
        return [s for each in variables for s in range(self.starts[each], self.starts[each + 1])]

    @cached_property
    def starts(self) -> list[int]:
        """Each variable's first signal, and then the number of signals."""
        return [*np.flatnonzero(np.diff(self.variable, prepend=-1)).tolist(), len(self.variable)]

    def weight_of(self, signal: int) -> float:
        """The signals of one label depend on each other, and must not each count in full."""
        return float(len(self.of(self.variable[signal])) ** -0.5)

    def largest(self, values: NDArray[Any]) -> NDArray[Any]:
        """For each variable, the largest of its signals' `values`."""
        return np.asarray(np.maximum.reduceat(values, self.starts[:-1]))

    @cached_property
    def bases(self) -> list[Basis]:
        """Each signal's line and hinges, as a cause."""
        rows = np.arange(self.n_baseline)
        return [make_basis(Column("", each), each, rows) for each in self.values[:, rows]]

    def split(self, signal: int) -> tuple[Indices, Indices, Batches]:
        """The baseline's rows and the changed rows that record `signal`, and the former's runs."""
        return self._splits[signal]

    @cached_property
    def _splits(self) -> list[tuple[Indices, Indices, Batches]]:
        parts = (
            np.split(np.flatnonzero(each), [each[: self.n_baseline].sum()])
            for each in self.observed
        )
        return [(before, after, _runs(self.rows.batch[before])) for before, after in parts]

    def is_logistic(self, signal: int) -> bool:
        """Whether it is an indicator with enough rows of each kind to fit its log odds."""
        n_rows, share = self.observed[signal, : self.n_baseline].sum(), self.centre[signal]
        is_indicator = self.nominal[signal] and not self.of_mix[signal]
        return bool(is_indicator and min(share, 1 - share) * n_rows >= HANDFUL)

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


def make_signals(
    columns: Sequence[Column],
    rows: Rows,
    rng: np.random.Generator,
    target: int | None = None,
    forecast_errors: Sequence[float] = (),
) -> Signals:
    """Each column needs a value among both the baseline's rows and the changed rows."""
    order, split = rows.both, len(rows.baseline)
    found = [[each for _, each in expand(column, order, split)] for column in columns]
    nominal = np.array([not holds_numbers(column) for column in columns])
    of_mix = nominal & [len(column.categories or ()) > _MOST_INDICATORS + 1 for column in columns]
    of_mix[[] if target is None else target] = False
    others = [each for own, mix in zip(found, of_mix, strict=True) if not mix for each in own]
    for index in np.flatnonzero(of_mix).tolist():
        found[index] = summarise_mix(columns[index].values[order], split, others)
    variable = np.repeat(np.arange(len(columns)), [len(each) for each in found])
    values = np.vstack(found)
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
    errors = np.array(forecast_errors or [0.0] * len(columns))[variable]
    kinds = nominal[variable], of_mix[variable]
    return Signals(rows, values, observed, variable, *kinds, centre, scale, constant, errors)


def holds_numbers(column: Column) -> bool:
    """Two numbers are a quantity too, unless they are 0 and 1."""
    return is_quantity(column) or not set(column.levels or ()) <= {0, 1}


def numbers_of(column: Column) -> Floats:
    """A quantity's values, with NaN for a missing cell."""
    return np.array([*column.levels, np.nan])[column.values] if column.levels else column.values


def expand(column: Column, rows: Indices, n_baseline: int) -> list[tuple[str | None, Floats]]:
    """A quantity's numbers in `rows`, or the name and indicator of the classes that moved most."""
    observed, codes = column.observed[rows], column.values[rows]
    if holds_numbers(column):
        return [(None, numbers_of(column)[rows])]
    names = column.categories or ()
    counts = [
        np.bincount(codes[part][observed[part]], minlength=len(names))
        for part in (slice(n_baseline), slice(n_baseline, None))
    ]
    before, after = (each / each.sum() for each in counts)
    usual = 0 if len(names) == 2 and column.levels else before.argmax()
    if len(names) > _MOST_INDICATORS + 1:
        usual = np.abs(after - before).argmin()
    others = [code for code in np.argsort(-np.abs(after - before), kind="stable") if code != usual]
    shown = counts[0] + counts[1] >= FEWEST_SHOWN
    return [
        (names[code] if shown[code] else "a rare value", np.where(observed, codes == code, np.nan))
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
    _fill_in_step(values[:, split:], observed[:, split:])


def _fill_in_step(values: Floats, observed: Mask) -> None:
    """A signal that went far takes its missing changed cells from one that moved in step with it.

    The baseline's correlations say little of how a fault spreads.
    """
    known = np.where(observed, values, 0)
    far = np.flatnonzero((known**2).sum(axis=1) > _FAR**2 * observed.sum(axis=1))
    for signal in (each for each in far if not observed[each].all()):
        cross, squares = known[far] @ known[signal], known[far] ** 2 @ observed[signal] + 1e-12
        fit = cross**2 / squares / (observed[far] @ known[signal] ** 2 + 1e-12)
        fit *= observed[far] @ (observed[signal] * 1) > 1
        for other in (each for each in np.argsort(fit) if fit[each] > _IN_STEP):
            rows = observed[far[other]] & ~observed[signal]
            values[signal, rows] = cross[other] / squares[other] * known[far[other], rows]
