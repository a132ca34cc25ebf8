"""Using a context only as far as the context itself shows that it helps.

Each forecaster predicts every context row from the other context rows. Its weight is

    prior x exp(log likelihood of those predictions),

and the answer is the weighted mean. The forecaster that ignores the context has by far the largest
prior, so it is the fallback. No trained weight changes.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

Floats = NDArray[np.float64]

_RIDGES = {100.0: -2.5, 25.0: -3.0, 6.0: -3.5, 1.0: -4.0, 0.1: -4.5, 0.003: -5.0}
"""Each ridge penalty, in rows, and its log prior."""
_PARENTS_SUFFICE = -2.0
"""Added to those priors where the boundary is the parents: only a shifted target can gain."""
_DOUBT = 3.0
_FIRMEST_PRIOR = 4.5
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
    gets half: a chance likeness between two rows helps it to predict both."""


def transformer_prior(familiarity: float) -> float:
    """The transformer has learned the training batches, so it starts ahead only where the context
    looks like one of them. The bounds leave the last word to its predictions."""
    return float(np.clip(familiarity - _DOUBT, -_FIRMEST_PRIOR, _FIRMEST_PRIOR))


def corrections(
    plain: Forecast,
    known: Floats,
    answers: Floats,
    rows: Floats,
    *,
    classes: bool,
    only_parents: bool,
) -> Iterator[Forecast]:
    """`plain`, plus a ridge regression of its errors on the tokens, for each penalty.

    This is what still works in a batch unlike any in training. The forecast is a closed form in
    the context, a linear attention over its rows, and so is leaving one row out:
    r_i - (r_i - fitted_i) / (1 - leverage_i).
    """
    known, rows = np.hstack([known, plain.on_context]), np.hstack([rows, plain.on_rows])
    centre = known.mean(axis=0)
    known, rows = (np.hstack([part - centre, np.ones((len(part), 1))]) for part in (known, rows))
    errors = answers - plain.on_context
    left, strengths, right = np.linalg.svd(known, full_matrices=False)
    projected = left.T @ errors
    # For classes, one Newton step on the logits, with one curvature for all rows.
    expected = 1 - np.square(plain.on_context).sum(axis=1).mean()
    curvature = max(expected, np.square(errors).sum(axis=1).mean(), _TINY)
    step = (answers.shape[1] - 1) / curvature

    def corrected(base: Floats, change: Floats) -> Floats:
        if not classes:
            return base + change
        return np.asarray(softmax(np.log(base + _TINY) + step * change, axis=1))

    for penalty, log_prior in _RIDGES.items():
        kept = strengths**2 / (strengths**2 + penalty)
        leverage = np.square(left) @ kept
        left_out = errors - (errors - left @ (kept[:, None] * projected)) / (1 - leverage)[:, None]
        slopes = right.T @ ((strengths / (strengths**2 + penalty))[:, None] * projected)
        yield Forecast(
            log_prior + _PARENTS_SUFFICE * only_parents,
            corrected(plain.on_context, left_out),
            corrected(plain.on_rows, rows @ slopes),
            credit=0.5,
        )


def weigh(forecasts: Sequence[Forecast], answers: Floats, *, classes: bool) -> Floats:
    """Each forecast's weight. The first must be the one that ignores the context."""
    on_context = np.array([forecast.on_context for forecast in forecasts])
    if classes:
        fit = np.log((on_context * answers).sum(axis=2) + _TINY).sum(axis=1)
    else:
        # Gaussian errors whose variance is integrated out, with a prior at the first forecast's.
        squares = np.square(on_context - answers).sum(axis=(1, 2))
        prior_squares = _PRIOR_ROWS * squares[0] / len(answers) + _TINY
        fit = -(len(answers) + _PRIOR_ROWS) / 2 * np.log(squares + prior_squares)
    gains = zip(forecasts, fit - fit[0], strict=True)
    return np.asarray(softmax([each.log_prior + each.credit * gain for each, gain in gains]))
