"""Prediction intervals for a number, by normalised conformal prediction.

A row's error is taken as z times a spread, with

    spread² = (s · features)² (1 + leverage),

plus a normal error with the variance that its missing cells leave.

The quantiles of z come from rows that the model was not fitted on. Without a context those are
training rows, and the spread also allows for the level of a new batch. With one they are the
context's rows, each predicted from the others, so the interval is calibrated in the new batch.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri, stdtrit

from firstcause.core.arrays import Floats, Indices, Mask
from firstcause.regression.imputation import conditional_means
from firstcause.regression.ridge import best_penalties, fit_ridge, left_out

_PENALTIES = (10.0, 100.0, 1e3, 1e4, 1e6)
_NARROWEST = 0.3
"""No row's spread is less than this share of the average."""
_MOST_ERRORS = 2000
_PRIOR_ROWS = 1
"""What the training errors count for beside a short context's."""
_TINY = 1e-9


@dataclass(frozen=True, eq=False)
class Inputs:
    """Rows as the model without a context read them, and its standardised means for them."""

    tokens: Floats
    missing: Mask
    precision: Floats
    means: Floats

    @property
    def features(self) -> Floats:
        return np.column_stack([np.ones(len(self.means)), self.means, abs(self.means), self.tokens])


@dataclass(frozen=True, eq=False)
class ErrorModel:
    """How large a predictor's errors are, in standard deviations of the target."""

    errors: Floats
    """The sorted values of z, thinned and rounded."""
    spread: Floats
    """The coefficients s."""
    slopes: Floats
    """The straight-line effect of each token on the prediction."""
    constants: Floats
    """The least s · features, the variance that a new batch adds, and the training rows."""

    def limits(
        self, rows: Inputs, level: float, context: tuple[Inputs, Floats] | None = None
    ) -> Floats:
        """Row by (low, high), to add to the predictions. `context` has its leave-one-out errors."""
        variances, of_gaps = self._variances(rows)
        if context is None:
            variances, quantiles = variances + self.constants[1], _quantiles(self.errors, level)
        else:
            errors = context[1] / np.sqrt(np.add(*self._variances(context[0])))
            enough = _are_enough(errors, level)
            quantiles = _quantiles(errors, level) if enough else self._rescaled(errors, level)
        limits = np.outer(np.sqrt(variances), quantiles)
        middle, half = limits.mean(axis=1), np.diff(limits)[:, 0] / 2
        reach = np.sqrt(half**2 + of_gaps * ndtri((1 + level) / 2) ** 2)
        return np.column_stack([middle - reach, middle + reach])

    def _rescaled(self, errors: Floats, level: float) -> Floats:
        """The training quantiles at the scale of a few `errors`: as wide as Student's t asks,
        and, for heavy tails, wide enough to hold the share `level` of those errors."""
        quantiles, tail = _quantiles(self.errors, level), (1 + level) / 2
        squares = np.sum(errors**2) / (np.mean(self.errors**2) + _TINY)
        trust = len(errors) / (len(errors) + _PRIOR_ROWS)
        scale = max(squares / len(errors), _NARROWEST**4) ** (trust / 2)
        middle, half = quantiles.mean(), np.diff(quantiles)[0] / 2 + _TINY
        needed = np.quantile(abs(errors - middle * scale), level, method="weibull")
        reach = max(half * scale * stdtrit(len(errors), tail) / ndtri(tail), needed)
        return np.asarray(middle * scale + reach * np.array([-1, 1]))

    def _variances(self, rows: Inputs, spreads: Floats | None = None) -> tuple[Floats, Floats]:
        """The squared spreads, and what the missing cells add."""
        least, _, n_rows = self.constants
        spreads = rows.features @ self.spread if spreads is None else spreads
        leverage = ((rows.tokens @ rows.precision) * rows.tokens).sum(axis=1) / n_rows
        _, of_gaps = conditional_means(rows.tokens, rows.missing, rows.precision, self.slopes)
        return np.maximum(spreads, least) ** 2 * (1 + leverage), of_gaps


def fit_errors(rows: Inputs, errors: Floats, batch: Indices, n_rows: int) -> ErrorModel:
    """From the `errors` on `rows` that were left out of a fit on about `n_rows`."""
    size = np.sqrt(np.mean(errors**2)) + _TINY
    design, sizes = rows.features, (abs(errors) / (abs(errors).mean() + _TINY))[:, None]
    choices = (np.r_[_TINY, np.full(design.shape[1] - 1, each)] for each in _PENALTIES)
    penalties = best_penalties(design, sizes, choices)
    spread = fit_ridge(design, sizes, penalties)
    slopes = fit_ridge(rows.tokens, rows.means[:, None], np.ones(rows.tokens.shape[1]))
    constants = np.array([_NARROWEST * size, _new_batch_variance(errors, batch), n_rows])
    model = ErrorModel(errors, size * spread[:, 0], slopes[:, 0], constants)
    spreads = size * left_out(design, sizes, penalties, design @ spread)[:, 0]
    scaled = np.sort(errors / np.sqrt(np.add(*model._variances(rows, spreads))))
    if len(scaled) > _MOST_ERRORS:
        ranks = np.arange(1, _MOST_ERRORS + 1) / (_MOST_ERRORS + 1)
        scaled = np.quantile(scaled, ranks, method="weibull")
    return replace(model, errors=scaled.round(2))


def _new_batch_variance(errors: Floats, batch: Indices) -> float:
    """If B batches' levels have the variance t, training errors hold (1 - 1/B) t of it, and those
    in a new batch (1 + 1/B) t."""
    _, codes, counts = np.unique(batch, return_inverse=True, return_counts=True)
    if len(counts) < 2:
        return 0.0
    means = np.bincount(codes, errors) / counts
    between = means.var(ddof=1) - np.var(errors - means[codes]) * np.mean(1 / counts)
    return float(max(between, 0) * 2 / len(counts))


def _are_enough(errors: Floats, level: float) -> bool:
    """Whether each tail that `level` leaves out is expected to hold one of the errors."""
    return (len(errors) + 1) * (1 - level) / 2 >= 1 - _TINY


def _quantiles(errors: Floats, level: float) -> Floats:
    """The limits within which one more error falls with probability `level`."""
    if _are_enough(errors, level):
        return np.quantile(errors, [(1 - level) / 2, (1 + level) / 2], method="weibull")
    reach = stdtrit(len(errors), (1 + level) / 2) * np.sqrt(np.mean(errors**2))
    return np.array([min(-reach, errors.min()), max(reach, errors.max())])
