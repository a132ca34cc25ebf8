"""The two estimators of a total effect, and the choice between them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy

from firstcause.core.arrays import Floats, Indices, Mask
from firstcause.core.background import indicators
from firstcause.core.column import Column
from firstcause.core.text import FEWEST_SHOWN
from firstcause.effects import nuisance
from firstcause.effects.controls import MOST_CATEGORIES, Controls, is_balanced, make_controls
from firstcause.effects.overlap import least_chances, supported
from firstcause.effects.record import Band
from firstcause.effects.study import Study
from firstcause.regression.fit import Fit, fit_model
from firstcause.regression.sandwich import Interval

Intervals = list[Interval | None]
"""One for each contrast. None where the rows cannot give it."""

_MOST_ARMS = 8
_UNITS_AN_ARM = 50
"""What weighting needs in each arm, and on average in each arm of each stratum."""
_FEWEST_MODELLED = 10
_MANY_ROWS = 1000


@dataclass(frozen=True, eq=False)
class DoublyRobust:
    """Augmented inverse probability weighting, with normalised and truncated weights.

    For the population h (everyone, or the treated) with the tilt t (1, or their propensity),
    the mean under arm a is sum(h m_a + [A = a] t / e_a (y - m_a)) / sum(h).
    """

    study: Study
    controls: Controls
    chances: Floats
    """(row, arm): e"""
    means: Floats
    """(row, arm): m"""

    @cached_property
    def _kept(self) -> list[Mask]:
        arms, treated = self.study.treatment.values, self.study.on == "treated"
        return [supported(self.chances, arms, a, treated) for a in range(1, self.means.shape[1])]

    def _population(self, contrast: int) -> Mask:
        wanted = self.study.on == "all" or self.study.treatment.values == contrast + 1
        return self._kept[contrast] & wanted

    def share(self, contrast: int) -> float:
        wanted = self.study.on == "all" or self.study.treatment.values == contrast + 1
        return float(self._population(contrast).sum() / np.sum(np.ones(len(self.means)) * wanted))

    def _weights(self, contrast: int, arm: int) -> Floats:
        arms = self.study.treatment.values
        chances = np.maximum(self.chances, least_chances(arms) / 2)
        tilt = self.chances[:, contrast + 1] if self.study.on == "treated" else 1.0
        if self.study.on == "treated" and arm == contrast + 1:
            tilt = chances[:, arm]
        weights = (self._kept[contrast] & (arms == arm)) * tilt / chances[:, arm]
        return np.asarray(weights * self._population(contrast).sum() / (weights.sum() or 1.0))

    def weights(self, contrast: int) -> Floats:
        return self._weights(contrast, contrast + 1) - self._weights(contrast, 0)

    def _scores(self, contrast: int, arm: int) -> Floats:
        errors = self._weights(contrast, arm) * (self.study.outcome - self.means[:, arm])
        return np.asarray(self._population(contrast) * self.means[:, arm] + errors)

    def _averages(
        self, contrast: int, scores: Floats, groups: Indices, count: int
    ) -> tuple[Intervals, float | None]:
        """Each group's ratio of `scores` to its population, and the test that they are equal."""
        arms, kept = self.study.treatment.values, self._kept[contrast] & (groups >= 0)
        sides = [
            np.bincount(groups[kept & (arms == a)], minlength=count) for a in (0, contrast + 1)
        ]
        known = np.flatnonzero(np.minimum(*sides) >= FEWEST_SHOWN)
        found: Intervals = [None] * count
        if not len(known):
            return found, None
        rows = kept & np.isin(groups, known)
        member, population = 1.0 * (groups[rows, None] == known), self._population(contrast)[rows]
        sizes = scores[rows] @ member / (population @ member)
        errors = scores[rows] - member @ sizes * population
        linearised = member @ sizes + errors * (member @ (member.sum(0) / (population @ member)))
        clusters = [each[rows] for each in self.study.clusters]
        fit = fit_model(member[:, 1:], linearised, clusters=clusters)
        for group, own in zip(known, member.T, strict=True):
            found[group] = fit.average(fit.design[own > 0], rows=np.flatnonzero(own))
        return found, fit.wald(np.eye(len(known) - 1)) if len(known) > 1 else None

    def by(self, groups: Indices, count: int) -> tuple[list[Intervals], float | None]:
        """Each group's contrasts, and the p-value against their being the same in all groups."""
        found = [
            self._averages(c, self._scores(c, c + 1) - self._scores(c, 0), groups, count)
            for c in range(len(self._kept))
        ]
        tests = [p for _, p in found if p is not None]
        p_value = min(min(tests) * len(tests), 1) if tests else None
        return [[each[group] for each, _ in found] for group in range(count)], p_value

    @cached_property
    def contrasts(self) -> Intervals:
        return self.by(0 * self.study.rows, 1)[0][0]

    def expected(self, values: Sequence[float], contrast: int) -> list[Band | None]:
        """The mean target under each of these arms, in the population of `contrast`."""
        scores = (self._scores(contrast, int(arm)) for arm in values)
        found = (self._averages(contrast, each, 0 * self.study.rows, 1)[0][0] for each in scores)
        return [Band(each.size, each.low, each.high) if each else None for each in found]


@dataclass(frozen=True, eq=False)
class Regression:
    """The target on the treatment and the controls, within strata.

    With many rows, what cross-fitted boosting finds beyond the controls joins them, which makes it
    a partially linear model. An arm's effect may change with its linear propensity, so that it
    can be averaged over everyone or over the treated (Słoczyński, 2022).
    """

    study: Study
    controls: Controls
    chances: Floats | None
    folds: Indices
    kept_share: float

    @cached_property
    def terms(self) -> Floats:
        """(row, term): all that is held fixed."""
        study, matrix = self.study, self.controls.matrix
        if len(self.folds) < _MANY_ROWS or not matrix.size:
            return matrix
        features, more = matrix[:, self.controls.is_line], []
        both = study.fit(np.column_stack([study.exposure, matrix]), study.outcome)
        for residuals in (both.residuals, study.fit(matrix, study.exposure[:, 0]).residuals):
            more.append(nuisance.boosted(features, residuals, self.folds))
        return np.column_stack([matrix, *(each for each in more if each.any())])

    @cached_property
    def _propensities(self) -> Floats:
        """(row, contrast): the part of the treatment that the controls predict."""
        study = self.study
        slopes = np.linalg.lstsq(study.within(self.terms), study.within(study.exposure), 1e-8)[0]
        return np.asarray(self.terms @ slopes)

    def weights(self, contrast: int) -> Floats:
        others = np.column_stack([np.delete(self.study.exposure, contrast, 1), self.terms])
        return self.study.fit(others, self.study.exposure[:, contrast]).residuals

    def share(self, contrast: int) -> float:
        """A stratum that lacks either arm says nothing of their contrast."""
        study = self.study
        if study.strata is None or study.treatment.is_numeric or study.randomised:
            return self.kept_share
        sides = study.treatment.values == contrast + 1, study.treatment.values == 0
        both = np.isin(study.strata, np.intersect1d(*(study.strata[side] for side in sides)))
        return self.kept_share * float(np.mean(both[sides[0]] if study.on == "treated" else both))

    def _fit(self, member: Floats, rows: Mask) -> Fit:
        """The first terms are the treatment's in each group of `member`, which is (row, group)."""
        study, scores, terms = self.study, self._propensities, self.terms
        exposure, moderated = study.exposure, []
        if member.shape[1] > 1 and len(terms) > _MANY_ROWS:
            # The controls' fitted sum stands in for them, which keeps the search for groups quick.
            start = self._whole.design.shape[1] - terms.shape[1]
            terms = np.column_stack([terms @ self._whole.coefficients[start:], scores])
        if not (study.treatment.is_numeric or study.randomised):
            wanted = exposure if study.on == "treated" else np.ones(exposure.shape)
            centres = member.T @ (wanted * scores) / (member.T @ wanted).clip(1)
            enough = exposure.sum(axis=0) >= (1 if study.on == "treated" else 3) * _FEWEST_MODELLED
            moderated = [
                (exposure * (scores - member @ centres))[:, enough & (scores.std(0) > 0.05)]
            ]
        in_groups = [exposure * own[:, None] for own in member.T]
        # Without these, a control whose slope differs by group would pass for an interaction.
        slopes = [
            scores[:, scores.std(0) > 1e-6 * exposure.std(0)] * g[:, None] for g in member.T[1:]
        ]
        design = np.column_stack([*in_groups, member[:, 1:], *slopes, *moderated, terms])
        return study.fit(design) if rows.all() else study.take(rows).fit(design[rows])

    @cached_property
    def _whole(self) -> Fit:
        return self._fit(np.ones((len(self.terms), 1)), np.ones(len(self.terms), bool))

    @cached_property
    def contrasts(self) -> Intervals:
        units = np.eye(self.study.exposure.shape[1], len(self._whole.coefficients))
        return [self._whole.contrast(unit) for unit in units]

    def by(self, groups: Indices, count: int) -> tuple[list[Intervals], float | None]:
        """Each group's contrasts, and the p-value against their being the same in all groups."""
        fit = self._fit(1.0 * (groups[:, None] == np.arange(count)), groups >= 0)
        size = len(fit.coefficients)
        units = np.eye(count * self.study.exposure.shape[1], size).reshape(count, -1, size)
        found = [[fit.contrast(unit) for unit in group] for group in units]
        differences = [
            difference
            for own, each in zip(units.swapaxes(0, 1), zip(*found, strict=True), strict=True)
            for difference in np.diff(own[[one is not None for one in each]], axis=0)
        ]
        return found, fit.wald(differences) if differences else None

    def expected(self, values: Sequence[float], contrast: int) -> list[Band | None]:
        """The mean target under each of these arms, or at these values of a natural spline."""
        study, doses = self.study, self.study.treatment.values
        if study.treatment.is_numeric:
            most = int(np.clip(np.log(study.units.max() + 1) - 1, 3, 7))
            if len(knots := np.unique(doses)) > most + 3:
                knots = np.unique([*knots[[0, -1]], *np.quantile(doses, np.linspace(0, 1, most))])
            basis = scipy.interpolate.CubicSpline(
                knots, np.eye(len(knots))[:, 1:], bc_type="natural"
            )
            own, asked = basis(doses), basis(values)
        else:
            own, asked = (
                study.exposure,
                np.eye(study.exposure.shape[1] + 1)[np.array(values, np.intp), 1:],
            )
        fit, count = study.fit(np.column_stack([own, self.terms]), study.outcome), own.shape[1]
        if not study.treatment.is_numeric and study.durations is None:
            fit = self._whole
        rows = own[:, contrast] > 0 if study.on == "treated" else np.ones(len(own), bool)
        centre = own[rows].mean(axis=0)
        level = study.take(rows).mean(
            (study.outcome - (own - centre) @ fit.coefficients[:count])[rows]
        )
        padding = (0, len(fit.coefficients) - count)
        return [total([level, fit.contrast(np.pad(each - centre, padding))]) for each in asked]


Estimator = DoublyRobust | Regression


def total(parts: Sequence[Interval | Band | None]) -> Band | None:
    """The sum of independent estimates (Zou and Donner's interval). None if one is unknown."""
    known = np.array([(each.size, each.low, each.high) for each in parts if each is not None])
    if len(known) < len(parts):
        return None
    size, (below, above) = known[:, 0].sum(), np.linalg.norm(known[:, 1:] - known[:, :1], axis=0)
    return Band(float(size), float(size - below), float(size + above))


def envelope(estimates: Sequence[Interval | Band | None]) -> Band | None:
    """The first estimate, with an interval that holds those of all. None if the first is."""
    if estimates[0] is None:
        return None
    known = [each for each in estimates if each is not None]
    return Band(known[0].size, min(e.low for e in known), max(e.high for e in known))


def make_estimator(study: Study, columns: Sequence[Column], seed: int) -> Estimator:
    """Weighting where each arm has enough independent rows, and else a regression."""
    wide = [c.values[study.rows] for c in columns if len(c.categories or ()) > MOST_CATEGORIES]
    study = replace(study, background=[*study.background, *map(indicators, wide)])
    controls, numeric = make_controls(study, columns), study.treatment.is_numeric
    arms = 0 * study.rows if numeric else study.treatment.values.astype(np.intp)
    folds = nuisance.make_folds(study.units, arms, seed)
    count = len(study.treatment.categories or ())
    fewest = min((len(np.unique(study.units[arms == arm])) for arm in range(count)), default=0)
    designed = not study.extra and all(is_balanced(study, column) for column in columns)
    n_strata = 1 if study.strata is None else len(np.unique(study.strata))
    large = n_strata <= min(MOST_CATEGORIES, len(arms) / _UNITS_AN_ARM / max(count, 1))
    if (
        count > _MOST_ARMS
        or fewest < _FEWEST_MODELLED
        or (designed and (n_strata < 2 or not large))
    ):
        return Regression(study, controls, None, folds, 1.0)

    strata = 3 * indicators(study.strata).toarray() if study.strata is not None and large else None
    more = [] if strata is None else [strata]
    features = np.column_stack([controls.matrix[:, controls.is_line], *more])
    terms = np.column_stack([controls.matrix[:, controls.of_treatment], *more])
    if not terms.size:
        return Regression(study, controls, None, folds, 1.0)
    chances = nuisance.propensities(terms, features, arms, folds)
    plain = study.background or study.serial or study.durations is not None
    if large and fewest >= _UNITS_AN_ARM and not plain:
        terms = np.column_stack([controls.matrix, *more])
        means = nuisance.potential_means(terms, features, arms, study.outcome, folds)
        return DoublyRobust(study, controls, chances, means)
    kept = supported(chances, arms, 1, study.on == "treated")
    share = float(np.mean(kept[arms == 1] if study.on == "treated" else kept))
    if study.on == "treated":
        kept &= chances[:, 1] >= chances[arms == 1, 1].min()
    if count > 2 or kept.all() or study.serial or np.bincount(arms[kept], minlength=2).min() < 2:
        return Regression(study, controls, chances, folds, 1.0)
    controls = replace(controls, matrix=controls.matrix[kept])
    return Regression(study.take(kept), controls, chances[kept], folds[kept], share)
