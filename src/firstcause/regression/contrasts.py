"""What a mechanism predicts on average when one cause is set, and how sure a difference is.

A contrast with gradient g in the coefficients gives row i the influence a_i = g' H^-1 x_i. Its
variance is the HC3 sandwich sum_i (a_i r_i / (1 - h_i))^2, for the residuals r within batches and
the leverages h, and no less than the model's own. The part of a that compares whole batches is
judged on the batches' mean residuals. With a time or subjects it is also no less than the clustered
sandwich, which sums the rows of each subject, or of each stretch of time, before squaring.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, stdtrit

from firstcause.core.arrays import Floats
from firstcause.regression.mechanism import Mechanism, sample_rows
from firstcause.regression.regression import stack_regressors
from firstcause.regression.terms import Hinges, Indicators, evaluate

_STEP = 1e-4
"""Of a central difference, in standard deviations of the cause."""
_MOST_AVERAGED = 100_000
_MOST_CELLS = 200_000_000
"""Bounds the work of averaging, which is rows times terms for each term."""
_MOSTLY_BETWEEN = 0.2
_CORNISH_FISHER = (2 * 1.96**2 + 1) / 6
"""How far a unit of skewness moves a bound, in standard errors. Bounds only move outwards."""


@dataclass(frozen=True)
class Contrast:
    size: float
    low: float
    high: float
    robustness: float
    """Cinelli and Hazlett's robustness value, (sqrt(f^4 + 4 f^2) - f^2) / 2 for the partial f."""
    between_batches: bool


class Contrasts:
    """The contrasts of one equation. Each is None if the data hold nothing to judge it by."""

    def __init__(self, mechanism: Mechanism, outcome: str | None) -> None:
        self._mechanism, equation = mechanism, mechanism.equations[outcome]
        self._terms, self._fit = equation.terms, equation.regression
        batches, inputs = mechanism.batches, mechanism.inputs(mechanism.rows)
        controls = np.repeat(self._fit.controls, batches.sizes, axis=1)
        self._regressors = stack_regressors(
            evaluate(self._terms, mechanism.bases, inputs), controls, self._fit.background
        )
        observed = (
            mechanism.observed(mechanism.rows, outcome) - mechanism.centre
        ) / mechanism.scale
        fitted, n_rows = self._fit.predict(self._regressors), len(observed)
        residuals, absorbed = batches.centre(observed - fitted), len(batches)
        if mechanism.background is not None:
            residuals = mechanism.background.remove(residuals[None])[0]
            absorbed = min(absorbed + mechanism.background.rank, n_rows - 1)
        self._residual_df = n_rows - absorbed - len(self._terms) + len(self._fit.between)
        self._unexplained = residuals @ residuals
        weights = fitted * (1 - fitted) if self._fit.logistic else 1.0
        self._noise = (
            weights if self._fit.logistic else self._unexplained / max(self._residual_df, 1)
        )
        solved = self._fit.inverse_hessian @ self._regressors
        leverage = np.minimum(weights * np.einsum("ij,ij->j", solved, self._regressors), 0.9)
        self._residuals, self._inflation = residuals / (1 - leverage), 1 / (1 - absorbed / n_rows)

        self._shares = batches.sizes / n_rows
        self._batch_df = len(batches) - 1 - len(self._fit.between)
        plain = self._fit.predict(self._regressors[: 1 + len(self._terms)])
        offsets = batches.means(observed - plain)
        offsets -= offsets @ self._shares + self._compared(offsets)
        self._batch_squares = offsets**2 * len(batches) / max(self._batch_df, 1)

        most = min(_MOST_AVERAGED, _MOST_CELLS // len(self._regressors) ** 2)
        sample = sample_rows(n_rows, max(most, 200))
        self.inputs = [values[sample] for values in inputs]
        """The causes in the rows over which predictions are averaged."""
        self._sampled = self._regressors.take(sample, axis=1)

    def mean(self, cause: int, value: float) -> float:
        """The mean prediction, less a constant, if `cause` had `value` in every row."""
        return self._mechanism.scale * float(self._set(cause, np.array([value]))[0].mean())

    def slope(self, cause: int, basis: Hinges) -> Contrast | None:
        """The mean derivative in a quantity."""
        values, step = self.inputs[cause], _STEP * basis.scale
        return self._differences(cause, values - step, [values + step], 2 * step)[0]

    def changes(self, cause: int, basis: Indicators) -> list[Contrast | None]:
        """The mean change from the baseline to each other category."""
        baseline, *others = np.array(basis.codes, float)[:, None]
        return self._differences(cause, baseline, others, 1.0) if others else []

    def _differences(
        self, cause: int, start: Floats, ends: list[Floats], length: float
    ) -> list[Contrast | None]:
        before, at_start = self._set(cause, start)
        after, at_ends = zip(*(self._set(cause, end) for end in ends), strict=True)
        gradients = np.array(at_ends) - at_start
        influences = gradients @ self._fit.inverse_hessian @ self._regressors
        of_terms = gradients[:, 1 : 1 + len(self._terms)]
        aliased = np.linalg.norm(of_terms @ self._fit.aliased.T, axis=1)
        known = aliased < 1e-3 * np.linalg.norm(of_terms, axis=1)
        return [
            self._judge(predicted - before, influence, length) if is_known else None
            for predicted, influence, is_known in zip(after, influences, known, strict=True)
        ]

    def _set(self, cause: int, values: Floats) -> tuple[Floats, Floats]:
        """The predictions with `cause` set to `values`, and the gradient of their mean.

        In a linear fit, the terms without `cause` cancel in every contrast and are left out.
        """
        own = [at for at, term in enumerate(self._terms, 1) if cause in dict(term)]
        inputs = [*self.inputs[:cause], values, *self.inputs[cause + 1 :]]
        design = evaluate([self._terms[at - 1] for at in own], self._mechanism.bases, inputs)
        others = self._fit.coefficients.copy()
        score, others[own] = others[own] @ design, 0
        if not self._fit.logistic:
            gradient = np.zeros(len(others))
            gradient[own] = design.mean(axis=1)
            return score, gradient
        chance = expit(score + others @ self._sampled)
        slopes = chance * (1 - chance) / len(chance)
        gradient = self._sampled @ slopes
        gradient[own] = (design * slopes).sum(axis=1)
        return chance, gradient

    def _compared(self, by_batch: Floats) -> Floats:
        """The projection of `by_batch` on the directions that are learned between batches."""
        return self._fit.between @ (by_batch * self._shares) @ self._fit.between

    def _judge(self, changes: Floats, influence: Floats, length: float) -> Contrast | None:
        """The mean of the rows' `changes` over `length`, with its interval."""
        batches = self._mechanism.batches
        compared = self._compared(batches.means(influence))
        weights = influence**2
        between = bool(compared**2 @ batches.sizes > _MOSTLY_BETWEEN * weights.sum())
        if (self._batch_df if between else self._residual_df) < 1:
            return None

        errors = influence * self._residuals * np.sqrt(self._inflation)
        parts = errors**2
        of_rows = max(parts.sum(), np.sum(weights * self._noise))
        # Satterthwaite: the degrees of freedom fall when a few rows carry the variance.
        df = np.clip(of_rows**2 / (parts @ parts or 1.0), 3, max(self._residual_df, 3))
        lean = _CORNISH_FISHER * (parts @ errors) / (of_rows or 1.0)
        for labels in self._mechanism.clusters:
            squares = np.bincount(labels, influence * self._residuals) ** 2
            variance = squares.sum() * len(squares) / (len(squares) - 1)
            own_df = np.clip(3 * variance**2 / (squares @ squares or 1.0), 3, len(squares) - 1)
            if variance * stdtrit(own_df, 0.975) ** 2 > of_rows * stdtrit(df, 0.975) ** 2:
                of_rows, df = variance, own_df
        totals = (compared * batches.sizes) ** 2
        pooled = totals.sum() * (self._shares @ self._batch_squares)
        of_batches = max(totals @ self._batch_squares, pooled)
        # The batches' mean residuals already hold the noise of their rows.
        of_rows -= min(of_rows * (compared**2 @ batches.sizes) / weights.sum(), of_batches)
        # Averaging over a sample of the rows adds an error of its own.
        of_rows += changes.var() * (1 / len(changes) - 1 / len(influence))
        margin = np.sqrt(
            max(of_rows, 0) * stdtrit(df, 0.975) ** 2
            + of_batches * stdtrit(max(self._batch_df, 1), 0.975) ** 2
        )

        size, unit = changes.mean(), self._mechanism.scale / length
        unexplained = weights.sum() * self._unexplained
        if between:
            unexplained = pooled * self._batch_df
        robustness = 2 * abs(size) / (np.sqrt(size**2 + 4 * unexplained) + abs(size) or 1.0)
        bounds = size, size - margin + min(lean, 0), size + margin + max(lean, 0)
        size, low, high = (float(bound * unit) for bound in bounds)
        return Contrast(size, low, high, float(robustness), between)
