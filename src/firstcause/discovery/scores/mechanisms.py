"""The regressions of one sample: each column's scale and features, and a family's score."""

from dataclasses import replace
from functools import reduce
from operator import add

import numpy as np

from firstcause.discovery.sample import Batches, Indices, Mask, Sample
from firstcause.discovery.scores.associations import CLEAR, Associations
from firstcause.discovery.scores.family import (
    FEWEST_ROWS,
    NO_EVIDENCE,
    FamilyScore,
    Parents,
    Shifts,
)
from firstcause.discovery.scores.features import (
    Features,
    Scale,
    categorical_features,
    numeric_scales,
)
from firstcause.discovery.scores.regression import Regression, fit_binary, fit_numeric

_NEIGHBOURS = 4
_MOST_ROUGH_STATES = 10
_ROWS_TO_BE_HELD = 20
"""A number that is constant over this many rows of a batch was set there."""


class Regressions:
    """Features are built once for each column that takes part."""

    def __init__(self, sample: Sample, associations: Associations) -> None:
        self._sample = sample
        self._associations = associations
        self._possible: dict[int, list[Scale]] = {}
        self._chosen: dict[int, Scale] = {}
        self._contrasts: dict[int, Features] = {}
        self._scored: dict[tuple[int, Parents, bytes], FamilyScore] = {}

    def score(self, child: int, parents: Parents, rows: Mask) -> FamilyScore:
        """Where cells are missing, several comparisons ask for one fit on the same rows."""
        key = child, parents, np.packbits(rows).tobytes()
        if key not in self._scored:
            numeric = self._sample.columns[child].is_numeric
            score = self._score_number if numeric else self._score_category
            self._scored[key] = score(child, parents, rows)
        return self._scored[key]

    def fit(self, child: int, parents: Parents, rows: Mask) -> Regression:
        """The fit of a number, standardised, or of whether a category is the commonest one."""
        column = self._sample.columns[child]
        if column.is_numeric:
            return self._fit_number(self.scale(child), [self._features(p) for p in parents], rows)
        return self._fit_state(
            child, by_frequency(column.values, self._sample.batches)[0], parents, rows
        )

    def scale(self, column: int) -> Scale:
        """A numeric column as recorded, or as logarithms if its neighbours predict those better."""
        if column not in self._chosen:
            scales = self._possible_scales(column)
            if len(scales) > 1:
                neighbours = self._associations.forward(column, [], CLEAR, _NEIGHBOURS)
                rows = self._sample.columns[column].observed

                def evidence(logged: bool) -> float:
                    inputs = [self._features(other, logged) for other in neighbours]
                    fitted = self._fit_number(scales[logged], inputs, rows)
                    return fitted.fit.evidence + float(scales[logged].log_jacobian.sum())

                scales = [scales[int(evidence(True) > evidence(False))]]
            self._chosen[column] = scales[0]
        return self._chosen[column]

    def rough_features(self, column: int) -> Features:
        """As in a fit, but with all of a column's rarer categories taken as one."""
        codes = self._sample.columns[column].values
        if len(self._sample.columns[column].categories or ()) <= _MOST_ROUGH_STATES:
            return self._features(column)
        merged = np.where(codes < 0, codes, 0)
        common = by_frequency(codes, self._sample.batches)[: _MOST_ROUGH_STATES - 1]
        for rank, state in enumerate(common, 1):
            merged[codes == state] = rank
        return categorical_features(replace(self._sample.columns[column], values=merged))

    def _possible_scales(self, column: int) -> list[Scale]:
        if column not in self._possible:
            self._possible[column] = numeric_scales(
                self._sample.columns[column], self._sample.batches
            )
        return self._possible[column]

    def _features(self, column: int, logged: bool | None = None) -> Features:
        if not self._sample.columns[column].is_numeric:
            if column not in self._contrasts:
                self._contrasts[column] = categorical_features(self._sample.columns[column])
            return self._contrasts[column]
        if logged is None:
            return self.scale(column).features
        return self._possible_scales(column)[-1 if logged else 0].features

    def _fit_number(self, scale: Scale, parents: list[Features], rows: Mask) -> Regression:
        values = scale.features.straight[0][rows]
        inputs = [parent.on(rows) for parent in parents]
        batches = self._sample.batches.select(rows)
        return fit_numeric(values, inputs, batches, scale.resolution, not scale.has_atom)

    def _fit_state(self, child: int, state: int, parents: Parents, rows: Mask) -> Regression:
        event = self._sample.columns[child].values[rows] == state
        inputs = [self._features(parent).on(rows) for parent in parents]
        return fit_binary(event, inputs, self._sample.batches.select(rows))

    def _score_number(self, child: int, parents: Parents, rows: Mask) -> FamilyScore:
        batches = self._sample.batches
        held = self._held_batches(child, rows)
        if len(held):
            rows = rows & ~np.repeat(np.isin(batches.ids, held), batches.sizes)
            if rows.sum() < FEWEST_ROWS:
                return NO_EVIDENCE
        score = self.fit(child, parents, rows).fit.as_score(batches.select(rows))
        if not len(held):
            return score
        shifts = Shifts(score.shifts.changed | set(held.tolist()), score.shifts.drifts)
        return FamilyScore(-np.inf, score.total(0.0), shifts)

    def _held_batches(self, child: int, rows: Mask) -> Indices:
        """Batches where the number never moves: they have no density, nor a sign of parents."""
        batches = self._sample.batches.select(rows)
        values = self._sample.columns[child].values[rows]
        lowest, highest = (way.reduceat(values, batches.starts) for way in (np.minimum, np.maximum))
        return np.asarray(batches.ids[(lowest == highest) & (batches.sizes >= _ROWS_TO_BE_HELD)])

    def _score_category(self, child: int, parents: Parents, rows: Mask) -> FamilyScore:
        """The commonest state against the rest, then the next among those left, and so on."""
        everywhere = self._sample.batches.select(rows)
        codes = self._sample.columns[child].values
        fits = []
        for state in by_frequency(codes, self._sample.batches)[:-1]:
            if not rows.any():
                break
            fit = self._fit_state(child, state, parents, rows).fit
            changed = self._sample.batches.select(rows).ids[fit.changed]
            fits.append(replace(fit, changed=np.isin(everywhere.ids, changed)))
            rows = rows & (codes != state)
        return reduce(add, fits).as_score(everywhere) if fits else NO_EVIDENCE


def by_frequency(codes: Indices, batches: Batches) -> list[int]:
    """The states, commonest first. Ties go by where the states occur, not by their names."""
    seen = codes >= 0
    times = np.bincount(codes[seen])
    where = np.bincount(codes[seen], np.sqrt(batches.of_row[seen] + 2.0)).round(6)
    return [int(state) for state in np.lexsort((where, -times)) if times[state]]
