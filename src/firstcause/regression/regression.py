"""A linear or logistic regression in which each batch may have an offset.

The offsets are absorbed by Mundlak's device: the batch means of the terms are further regressors.
For a linear fit that gives the slopes of a fit with an intercept for each batch. A combination of
terms that is constant within batches gets no such regressor, and is learned between batches.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from firstcause.core.arrays import Floats
from firstcause.core.batches import Batches

_TINY = 1e-9
_NEARLY_CONSTANT = 0.98
"""The share of a term's variance that lies between batches."""
_FEWEST_SPARE_BATCHES = 4
_RIDGE = 0.05
"""Keeps the log odds finite where a category decides the outcome."""
_MOST_STEPS = 30


@dataclass(frozen=True, eq=False)
class Regression:
    """Its regressors are a constant, the terms, and the controls."""

    coefficients: Floats
    inverse_hessian: Floats
    controls: Floats
    """(control, batch): the batch means that absorb the offsets."""
    between: Floats
    """(direction, batch): the combinations of terms that are learned between batches."""
    aliased: Floats
    """(direction, term): the combinations of terms that are constant, of which nothing is known."""
    logistic: bool
    background: Floats
    """(control, row): what drift, cycles and subjects explain of each term. These come last."""

    def predict(self, regressors: Floats) -> Floats:
        """Without the controls among `regressors`, it predicts for an average batch."""
        score = self.coefficients[: len(regressors)] @ regressors
        return np.asarray(expit(score) if self.logistic else score)


def stack_regressors(design: Floats, *controls: Floats) -> Floats:
    return np.vstack([np.ones(design.shape[1]), design, *controls])


def fit_regression(
    design: Floats,
    response: Floats,
    batches: Batches,
    logistic: bool,
    cleaned: Floats | None = None,
) -> Regression:
    """`design` is (term, row), with the rows in the order of `batches`.

    `cleaned` is the same without a background, which is then absorbed as the offsets are.
    """
    own = design if cleaned is None else cleaned
    background = design[:0] if cleaned is None else design - cleaned
    shares, means = batches.sizes / len(response), batches.means(design)
    mean = means @ shares
    variances, axes = np.linalg.eigh(own @ own.T / len(response) - np.outer(mean, mean))
    varies = variances > _TINY
    white = (axes[:, varies] / np.sqrt(variances[varies])).T @ (means - mean[:, None])
    # Each eigenvalue is the share of one combination's variance that lies between batches.
    apart, turn = np.linalg.eigh((white * shares) @ white.T)
    directions = (turn / np.sqrt(np.maximum(apart, _TINY))).T @ white
    constant = apart > _NEARLY_CONSTANT
    if len(batches) - 1 - constant.sum() < _FEWEST_SPARE_BATCHES:
        constant = apart > 1 - 1e-7
    controls = directions[~constant & (apart > _TINY)]
    regressors = stack_regressors(design, np.repeat(controls, batches.sizes, axis=1), background)
    coefficients, inverse = (_newton if logistic else _least_squares)(regressors, response)
    aliased = axes[:, ~varies].T
    between = directions[constant]
    return Regression(coefficients, inverse, controls, between, aliased, logistic, background)


def _least_squares(regressors: Floats, response: Floats) -> tuple[Floats, Floats]:
    inverse = np.linalg.pinv(regressors @ regressors.T, 1e-12, hermitian=True)
    return inverse @ (regressors @ response), inverse


def _newton(regressors: Floats, events: Floats) -> tuple[Floats, Floats]:
    """Logistic regression, in steps short enough not to overshoot a rare class."""
    coefficients, ridge = np.zeros(len(regressors)), np.full(len(regressors), _RIDGE)
    coefficients[0], ridge[0] = np.log((events.sum() + 0.5) / ((1 - events).sum() + 0.5)), _TINY
    score = np.full(len(events), coefficients[0])
    for _ in range(_MOST_STEPS):
        chance = expit(score)
        scaled = regressors * np.sqrt(chance * (1 - chance))
        inverse = np.linalg.inv(scaled @ scaled.T + np.diag(ridge))
        step = inverse @ (regressors @ (events - chance) - ridge * coefficients)
        move = step @ regressors
        size = np.sqrt(move @ move / len(move))
        coefficients += step / max(size / 2, 1)
        score += move / max(size / 2, 1)
        if size < 1e-3:
            break
    return coefficients, inverse
