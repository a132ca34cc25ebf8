"""Using a context only as far as the context itself shows that it helps.

Each forecaster predicts every context row from the other context rows. Its weight is

    prior x exp(log likelihood of those predictions),

and the answer is the weighted mean. Unless the context looks like a training batch, the forecaster
that ignores it has by far the largest prior, so it is the fallback. No trained weight changes.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax

from firstcause.core.arrays import Floats
from firstcause.regression.ridge import fit_ridge, left_out

_PENALTIES = {
    (20.0, np.inf): -3.0,
    (2.0, np.inf): -3.0,
    (0.1, np.inf): -4.0,
    (4.0, 100.0): -3.0,
    (2.0, 25.0): -3.0,
    (1.0, 6.0): -3.5,
    (0.5, 1.0): -4.0,
    (0.1, 0.1): -4.5,
    (0.003, 0.003): -5.0,
}
"""The log prior of each pair of ridge penalties, on the intercept and on the slopes, in rows."""
_LEAST_FOR_CLASSES = 1.0
"""Slopes that are freer than this separate the classes of a short context."""
_OWN_MECHANISM = -1.0
"""The log prior of a batch in which the target follows a mechanism of its own."""
_OWN_INTERCEPT = 0.1
"""The largest penalty on the intercept of such a batch."""
_HEAD_START_ROWS = 9.0
"""Divided by the context's rows, the log prior of the forecast that ignores the context. Among
many forecasts, one fits a short context by chance."""
_DOUBT = 2.0
"""Taken off the log odds that a context is from a training batch."""
_MOST_LOG_ODDS_POOLED = 2.0
_MOST_LOG_ODDS_LEARNED = 4.5
_FITTED_CREDIT = 0.6
_PRIOR_ROWS = 2
_TINY = 1e-12


@dataclass(frozen=True, eq=False)
class Forecast:
    """Class probabilities, or one column of standardised means."""

    log_prior: float
    on_context: Floats
    """For each context row, made without that row's answer."""
    on_rows: Floats
    credit: float = 1.0
    """The share of its log likelihood ratio that counts. A forecast that is fitted to the context
    gets less: a chance likeness between two rows helps it to predict both."""


def adapt(
    unaided: Sequence[Forecast],
    learned: Forecast | None,
    familiarity: float,
    known: Floats,
    answers: Floats,
    rows: Floats,
) -> tuple[Forecast, float]:
    """The weighted mean, and the weight of all but the first of the `unaided` forecasts.

    The others, like the transformer's `learned` one, rest on the training batches. So they start
    ahead only by the log odds, `familiarity`, that the context is from one of those. Bounds leave
    the last word to their predictions.
    """

    def trusted(forecast: Forecast, most: float) -> Forecast:
        return replace(forecast, log_prior=float(np.clip(familiarity - _DOUBT, -most, most)))

    width = answers.shape[1]
    forecasts = [unaided[0], *(trusted(each, _MOST_LOG_ODDS_POOLED) for each in unaided[1:])]
    even = np.full(width, (width > 1) / width)
    blank = Forecast(_OWN_MECHANISM, np.tile(even, (len(known), 1)), np.tile(even, (len(rows), 1)))
    for base in (*forecasts, blank):
        for (on_intercept, on_slopes), log_prior in _PENALTIES.items():
            if width == 1 or on_slopes >= _LEAST_FOR_CLASSES:
                on_intercept = min(on_intercept, _OWN_INTERCEPT) if base is blank else on_intercept
                fitted = corrected(base, known, answers, rows, (on_intercept, on_slopes))
                forecasts.append(Forecast(base.log_prior + log_prior, *fitted, _FITTED_CREDIT))
    if learned is not None:
        forecasts.append(trusted(learned, _MOST_LOG_ODDS_LEARNED))
    if len(unaided) > 1:
        forecasts[0] = replace(forecasts[0], log_prior=_HEAD_START_ROWS / len(known))
    weights = weigh(forecasts, answers, classes=width > 1)
    on_context = np.tensordot(weights, [each.on_context for each in forecasts], axes=1)
    on_rows = np.tensordot(weights, [each.on_rows for each in forecasts], axes=1)
    return Forecast(0, on_context, on_rows), float(1 - weights[0])


def corrected(
    base: Forecast, known: Floats, answers: Floats, rows: Floats, penalties: tuple[float, float]
) -> tuple[Floats, Floats]:
    """`base` plus a ridge regression of its errors on the tokens: on the context, and on the rows.

    `penalties` are those of the intercept and of the slopes, in rows. This is what still works in a
    batch unlike any in training. For classes the regression is on the logits.
    """
    classes = answers.shape[1]
    on_context, on_rows = (
        np.log(values + _TINY) if classes > 1 else values
        for values in (base.on_context, base.on_rows)
    )
    known, rows = np.hstack([known, base.on_context]), np.hstack([rows, base.on_rows])
    centre = known.mean(axis=0)
    # The slopes lie in the span of the context's rows, which a short context makes small.
    span = np.zeros((len(centre), 0))
    if np.isfinite(penalties[1]):
        span = np.linalg.svd(known - centre, full_matrices=False).Vh.T
    scales = np.sqrt(classes / np.r_[penalties[0], np.full(span.shape[1], penalties[1])])
    known, rows = (np.c_[np.ones(len(x)), (x - centre) @ span] * scales for x in (known, rows))
    unit = np.ones(len(scales))
    slopes = fit_ridge(known, answers, unit, on_context)
    on_context = left_out(known, answers, unit, on_context + known @ slopes)
    on_rows = on_rows + rows @ slopes
    if classes == 1:
        return on_context, on_rows
    return softmax(on_context, axis=1), softmax(on_rows, axis=1)


def weigh(forecasts: Sequence[Forecast], answers: Floats, *, classes: bool) -> Floats:
    """Each forecast's weight. The first must be the one that ignores the context."""
    on_context = np.array([forecast.on_context for forecast in forecasts])
    if classes:
        fit = np.log((on_context * answers).sum(axis=2) + _TINY).sum(axis=1)
    else:
        # Gaussian errors whose variance is integrated out, with a prior at the first forecast's.
        # An offset in all its errors counts once, so that a far batch does not flatten the weights.
        squares = np.square(on_context - answers).sum(axis=(1, 2))
        offset = np.mean(on_context[0] - answers) ** 2
        variance = (squares[0] - (len(answers) - 1) * offset) / len(answers)
        prior_squares = _PRIOR_ROWS * variance + _TINY
        fit = -(len(answers) + _PRIOR_ROWS) / 2 * np.log(squares + prior_squares)
    gains = zip(forecasts, fit - fit[0], strict=True)
    return np.asarray(softmax([each.log_prior + each.credit * gain for each, gain in gains]))
