"""Scores for families that hold a number: a regression that chooses its own form.

A numeric child is   y = f(parents) + offset_b + scale_b * s(parents) * noise,
and a categorical one is a chain of logistic regressions on the same kind of f. The score is the
Laplace approximation: the log likelihood of the best fit, plus its Occam factor.
"""

from dataclasses import dataclass

import numpy as np

from firstcause.discovery.sample import Batches, Floats, Mask
from firstcause.discovery.scores import terms
from firstcause.discovery.scores.family import FamilyScore, Shifts, log_prior_of_changed
from firstcause.discovery.scores.features import Features, standardise
from firstcause.discovery.scores.least_squares import Design, Moments, Solution
from firstcause.discovery.scores.noise import fit_noise, shape_gain, spread_terms
from firstcause.discovery.scores.offsets import Offsets
from firstcause.discovery.special import expit

_FINEST_NOISE = 1e-4
"""In standard deviations of the column. It keeps the score of an exact function finite."""
_LOGIT_SIZE = 1.5
_LOGISTIC_NOISE = 1.8
"""The standard deviation of the logistic distribution."""
_MOST_NEWTON_STEPS = 12
_MOST_HALVINGS = 8
_SLACK = 30.0


@dataclass(frozen=True, eq=False)
class Fit:
    """The evidence from one regression. That of independent ones adds."""

    evidence: float
    shift_gain: float
    """How much of `evidence` is lost if the batches may not differ."""
    changed: Mask
    drifts: bool

    def __add__(self, other: "Fit") -> "Fit":
        return Fit(
            self.evidence + other.evidence,
            self.shift_gain + other.shift_gain,
            self.changed | other.changed,
            self.drifts or other.drifts,
        )

    def as_score(self, batches: Batches) -> FamilyScore:
        if not (self.drifts or self.changed.any()):
            return FamilyScore(self.evidence, -np.inf, Shifts())
        changed = self.changed | (self.changed.sum() >= len(batches) - 1)
        shifts = Shifts(frozenset(batches.ids[changed].tolist()), self.drifts and not changed.all())
        return FamilyScore(self.evidence - self.shift_gain, self.evidence, shifts)


@dataclass(frozen=True, eq=False)
class Regression:
    fit: Fit
    residual: Floats
    """The response less its fitted mean, a value a row."""
    batch_offsets: Floats
    """The part of that mean which is the batch's own, a value a row."""


def fit_numeric(
    values: Floats, parents: list[Features], batches: Batches, resolution: float, free_shape: bool
) -> Regression:
    """Regress standardised `values`, recorded in steps of `resolution`, on `parents`."""
    floor = max(resolution**2 / 120, _FINEST_NOISE**2)
    mean = _Mean(parents, batches, size=1.0)

    def refit(weights: Floats) -> Floats:
        mean.fit(values, weights, float(np.sqrt(1 / weights.mean())))
        return (values - mean.fitted) ** 2 + floor

    weights = np.full(len(values), 1 / mean.rough_variance(values))
    noise = fit_noise(refit(weights), batches)
    if mean.add(terms.curves_and_products(parents, 1.0), values, 1 / noise.variance, rescale=True):
        for _ in range(2 if len(parents) > 2 else 1):
            noise = fit_noise(refit(1 / noise.variance), batches)
            finer = terms.refinements(parents, mean.signal, 1.0)
            if not mean.add(finer, values, 1 / noise.variance, rescale=True):
                break
    squares = refit(1 / noise.variance)
    if mean.add_own_slopes(values - mean.fitted, 1 / noise.variance):
        squares = refit(1 / fit_noise(squares, batches).variance)
    follows = spread_terms(parents, mean.signal)
    noise = fit_noise(squares, batches, terms=follows)
    if noise.by_parents.any():
        noise = fit_noise(refit(1 / noise.variance), batches, noise, follows)
    residual, weights = values - mean.fitted, 1 / noise.variance
    evidence = -(np.log(2 * np.pi * noise.variance).sum() + len(values)) / 2
    if free_shape:
        evidence += shape_gain(residual * np.sqrt(weights), resolution * np.sqrt(weights.mean()))
    sized = Fit(evidence + noise.occam, noise.shift_gain, *_story(noise.offsets))
    return Regression(sized + mean.complexity(), residual, mean.fitted - mean.signal)


def fit_binary(event: Mask, parents: list[Features], batches: Batches) -> Regression:
    """A logistic regression of `event` on `parents`, by Newton's method."""
    mean = _Mean(parents, batches, size=_LOGIT_SIZE)
    share = (event.sum() + 0.5) / (len(event) + 1)
    logit = np.full(len(event), np.log(share / (1 - share)))
    sign = np.where(event, 1.0, -1.0)

    def working() -> tuple[Floats, Floats]:
        chance = expit(logit)
        weights = np.maximum(chance * (1 - chance), 1e-4)
        return logit + (event - chance) / weights, weights

    def likelihood(logits: Floats) -> float:
        against = -sign * logits
        return float(-(np.maximum(against, 0) + np.log1p(np.exp(-np.abs(against)))).sum())

    reached = likelihood(logit)

    def converge(tolerance: float) -> None:
        nonlocal logit, reached
        for step in range(_MOST_NEWTON_STEPS):
            response, weights = working()
            mean.fit(response, weights, _LOGISTIC_NOISE, keep_story=step not in (0, 2))
            move = mean.fitted - logit
            # A full step can overshoot. It may lose a little, since a new story costs less.
            for _ in range(_MOST_HALVINGS):
                if (next_reached := likelihood(logit + move)) > reached - _SLACK:
                    break
                move = move / 2
            else:
                return
            logit, reached = logit + move, next_reached
            if weights @ (move * move) < tolerance:
                return

    converge(20.0)
    if mean.add(terms.curves_and_products(parents, _LOGIT_SIZE), *working()):
        converge(20.0)
        if mean.add(terms.refinements(parents, mean.signal, _LOGIT_SIZE), *working()):
            converge(20.0)
    response, weights = working()
    mean.add_own_slopes(response - logit, weights)
    converge(0.2)
    fit = Fit(reached, 0.0, np.zeros(len(batches), bool), False) + mean.complexity()
    return Regression(fit, event - expit(logit), mean.fitted - mean.signal)


class _Mean:
    """The regression function as it gains terms, with its latest solution."""

    def __init__(self, parents: list[Features], batches: Batches, size: float) -> None:
        self._batches, self._size = batches, size
        self._design = terms.straight_lines(parents, int(batches.sizes.sum()), size)
        self._n_straight = len(self._design.precision)
        self._n_terms = 0
        self._own_slopes = np.zeros(len(batches), bool)
        self._slope_gain = 0.0
        self._solution: Solution
        self._offset_gain: float
        self.signal: Floats
        self.fitted: Floats

    def rough_variance(self, response: Floats) -> float:
        """The residual variance of straight lines, within batches where they are large enough."""
        n_rows = len(response)
        free = np.full(len(self._batches), 10.0 if n_rows > 5 * len(self._batches) else 0.0)
        moments = Moments([self._design.features], response, np.ones(n_rows), self._batches)
        solution = moments.solve(self._design.precision, Offsets(free, free > 0))
        fitted = solution.coefficients @ self._design.features
        residual = response - fitted - self._batches.expand(solution.batch_offsets)
        return float(residual @ residual / n_rows) + _FINEST_NOISE**2

    def fit(self, response: Floats, weights: Floats, unit: float, keep_story: bool = False) -> None:
        moments = Moments([self._design.features], response, weights, self._batches)
        if keep_story:
            self._solution = moments.solve(self._design.precision, self._solution.offsets)
        else:
            wide = float(np.sqrt(self._size * unit) * 1.5)
            self._solution, self._offset_gain = moments.best_story(
                self._design.precision, unit, wide
            )
        self.signal = self._solution.coefficients @ self._design.features
        self.fitted = self.signal + self._batches.expand(self._solution.batch_offsets)

    def add(
        self, offered: list[Design], response: Floats, weights: Floats, *, rescale: bool = False
    ) -> bool:
        """Take the offered terms that earn their place, and say whether any did."""
        variance = self._solution.offsets.variance
        chosen = terms.choose_terms(
            self._design, offered, response, weights, self._batches, variance, rescale=rescale
        )
        if chosen:
            self._design = Design.join([self._design, *chosen])
            self._n_terms += len(chosen)
        return bool(chosen)

    def add_own_slopes(self, residual: Floats, weights: Floats) -> bool:
        features = self._design.features[1 : self._n_straight]
        if self._n_terms:
            features = np.concatenate([features, standardise(self.signal)[None]])
        slopes, self._slope_gain = terms.own_slopes(
            features, residual, weights, self._batches, self._size
        )
        if slopes:
            self._design = Design.join([self._design, *slopes.values()])
            self._own_slopes[list(slopes)] = True
        return bool(slopes)

    def complexity(self) -> Fit:
        """Everything in the evidence but the likelihood."""
        evidence = self._solution.occam - terms.TERM_COST * self._n_terms
        if self._own_slopes.any():
            evidence += float(log_prior_of_changed(self._own_slopes.sum(), len(self._batches)))
        changed, drifts = _story(self._solution.offsets)
        return Fit(
            evidence, self._offset_gain + self._slope_gain, changed | self._own_slopes, drifts
        )


def _story(offsets: Offsets) -> tuple[Mask, bool]:
    return offsets.changed, offsets.drifts
