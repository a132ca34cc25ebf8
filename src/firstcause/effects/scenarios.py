"""The expected target when columns are set by hand and their consequences follow."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, groupby

import numpy as np
from scipy.special import ndtri

from firstcause.core.arrays import Floats, Indices
from firstcause.core.column import Column
from firstcause.core.errors import InputError
from firstcause.core.table import Table
from firstcause.core.text import FEWEST_SHOWN
from firstcause.effects.controls import filled
from firstcause.effects.estimators import total
from firstcause.effects.record import Band
from firstcause.effects.study import Study, as_numbers, find_category, with_layout
from firstcause.regression.design import make_design, select_design
from firstcause.regression.fit import Fit

_NEAR = 0.5
"""Rows within this many standard deviations of a value count as being at it."""
_ROWS_A_PRODUCT = 4


@dataclass(frozen=True, eq=False)
class SetValue:
    column: Column
    """Of the whole table: numbers, or categories in no order."""
    value: float
    """A number, or a category's code."""

    @staticmethod
    def read(column: Column, text: object) -> "SetValue":
        """A value beyond the column's range is refused."""
        numbers = as_numbers(column)
        if not numbers.is_numeric:
            return SetValue(replace(column, levels=None), find_category(column, text))
        try:
            value = float(str(text))
        except ValueError:
            raise InputError(
                f"{column.name!r} holds numbers, so --set needs one, not {text!r}."
            ) from None
        low, high = np.nanmin(numbers.values), np.nanmax(numbers.values)
        if not low <= value <= high:
            raise InputError(
                f"{column.name}={text} is outside the data, which run from {low:g} to {high:g} and "
                "cannot say what would happen there. Give --set a value in that range."
            )
        return SetValue(numbers, value)

    @property
    def shown(self) -> float | str:
        names = self.column.categories
        if names is None:
            return self.value
        common = np.sum(self.column.values == self.value) >= FEWEST_SHOWN
        return names[int(self.value)] if common else f"category {int(self.value) + 1}"


def is_supported(study: Study, settings: Sequence[SetValue]) -> bool:
    """Whether the table tests this combination: exactly, or with several rows near it."""
    near, exact = np.ones((2, len(study.rows)), bool)
    for each in settings:
        gaps = np.abs((values := each.column.values[study.rows]) - each.value)
        near &= gaps <= (_NEAR * np.nanstd(values) if each.column.is_numeric else 0)
        exact &= gaps == 0
    return bool(exact.any() or near.sum() >= FEWEST_SHOWN)


class Regime:
    """Predicts the target under settings of `columns`, by iterated regression (the g-formula).

    Columns with the same `adjusted` set form a stage. The last stage is fitted to the target, and
    each earlier one to what the next predicts. So a column that follows one setting and confounds
    another is adjusted for at the second, and left free to move at the first.
    """

    def __init__(
        self,
        study: Study,
        table: Table,
        columns: Sequence[Column],
        adjusted: Mapping[str, set[str]],
    ) -> None:
        study = study.take(np.logical_and.reduce([c.observed[study.rows] for c in columns]))
        taken = [column.take(study.rows) for column in columns]
        self._study = study = with_layout(study, table, taken)
        self._rows, self._stages = np.arange(len(study.rows)), []
        held, names = set[str](), {column.name for column in columns}
        causes: list[Column] = []
        taken.sort(key=lambda column: len(adjusted[column.name] - names))
        for controls, stage in groupby(taken, lambda column: adjusted[column.name] - names):
            causes, held = [*causes, *stage], held | controls
            others = [*(table.columns[table.index(name)] for name in sorted(held)), *study.extra]
            parts = [part for c in others for part in filled(c.take(study.rows))]
            pairs = list(combinations(range(len(causes)), 2))
            design = make_design([*causes, *parts], self._rows, products=pairs)
            if _ROWS_A_PRODUCT * len(design.terms) > len(self._rows):
                design = make_design([*causes, *parts], self._rows)
            layout = {"batches": study.strata, "background": study.background}
            design = select_design(design, self._rows, study.outcome, **layout)  # type: ignore[arg-type]
            inputs = design.inputs(self._rows)
            self._stages.append((design, inputs, design.matrix(inputs), len(causes)))
        self._last = study.fit(self._stages[-1][2], study.outcome)

    def rank(self, cells: Indices) -> Floats:
        """A score for each row of codes in `cells`, with the other columns at their medians."""
        design, inputs, _, count = self._stages[-1]
        usual = [np.full(len(cells), np.sort(each)[len(each) // 2]) for each in inputs[count:]]
        return design.matrix([*cells.T, *usual]) @ self._last.coefficients

    def expect(self, values: Mapping[str, float]) -> Band | None:
        """The mean over the study's rows. None if they cannot tell."""
        study, response, fits, changes = self._study, self._study.outcome, list[Fit](), []
        for design, inputs, matrix, count in reversed(self._stages):
            fits.append(study.fit(matrix, response) if fits else self._last)
            given = [np.full(len(matrix), values[c.name]) for c in design.columns[:count]]
            changes.append(design.matrix([*given, *inputs[count:]]) - matrix)
            untouched = response + changes[-1] @ fits[-1].coefficients
            response = fits[-1].fitted(matrix + changes[-1])
        # The error of a later stage reaches the mean through the rows' weights in the earlier one.
        weights, parts = np.full(len(response), 1 / len(response)), []
        for fit, change in zip(fits[::-1], changes[::-1], strict=True):
            gradient = weights @ (fit.design + change) - fit.design.mean(axis=0)
            parts.append(fit.contrast(gradient))
            if fit is not self._last:
                centred = study.within(fit.design)
                weights = 1 / len(weights) + np.linalg.lstsq(centred.T, gradient, 1e-8)[0]
        if (band := total([study.mean(untouched), *parts])) is None:
            return None
        size = float(response.mean())
        return Band(size, size + band.low - band.size, size + band.high - band.size)


def best_tested(
    study: Study, table: Table, factors: Sequence[Column], adjusted: set[str]
) -> list[tuple[list[SetValue], Band]]:
    """The tested combinations of `factors` with the highest and the lowest expected target.

    Their intervals hold for all tested combinations at once, since they were picked from those.
    """
    factors = [replace(column, levels=None) for column in factors]
    cells = np.column_stack([column.values[study.rows] for column in factors])
    tested = np.unique(cells[(cells >= 0).all(axis=1)], axis=0)
    regime = Regime(study, table, factors, dict.fromkeys((c.name for c in factors), adjusted))
    names = [column.name for column in factors]
    sizes = regime.rank(tested)
    stretch, found = ndtri(1 - 0.025 / len(tested)) / ndtri(0.975), []
    for codes in tested[[sizes.argmax(), sizes.argmin()]].tolist():
        if band := regime.expect(dict(zip(names, codes, strict=True))):
            low, high = (band.size + stretch * (end - band.size) for end in (band.low, band.high))
            found.append((list(map(SetValue, factors, codes)), Band(band.size, low, high)))
    return found if len(found) == 2 else []
