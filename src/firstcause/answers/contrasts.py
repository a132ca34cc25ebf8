"""Average effects and their robust standard errors, for a numeric or a yes-or-no response.

In both, the variance is the sandwich g' H^-1 (sum_i r_i^2 x_i x_i') H^-1 g, for the gradient g of
the effect in the coefficients. It holds when the noise differs between rows or the form is wrong.
"""

import numpy as np
from scipy.special import expit

from firstcause.evidence.arrays import Floats, Indices

_RIDGE = 1e-3
"""Keeps the log odds finite where a category decides the outcome."""
_MOST_STEPS = 30


def linear_effects(design: Floats, response: Floats) -> tuple[Floats, Floats, Floats]:
    """Least-squares slopes of centred data, their standard errors, and the residuals."""
    projection = np.linalg.pinv(design @ design.T, hermitian=True) @ design
    slopes = projection @ response
    residual = response - slopes @ design
    return slopes, np.sqrt((projection * projection) @ (residual * residual)), residual


def logistic_effects(
    design: Floats, events: Floats, trials: Floats, owners: Indices, numeric: list[bool]
) -> tuple[Floats, Floats]:
    """(outcome, leading feature): the average effect on its probability, and the standard error.

    A column of `design` stands for `trials` rows, of which `events` had each outcome. `owners`
    numbers the parent of each leading feature. That of a `numeric` parent gives the mean
    derivative; an indicator gives the mean change from the parent's baseline to that category.
    """
    ridge = _RIDGE * np.eye(len(design))
    share = trials / trials.sum()

    def products(weights: Floats) -> Floats:
        return np.array([(design * each) @ design.T + ridge for each in weights])

    coefficients = np.zeros((len(events), len(design)))
    for _ in range(_MOST_STEPS):
        logit = coefficients @ design
        chance = expit(logit)
        inverse = np.linalg.inv(products(trials * chance * (1 - chance)))
        pull = (events - trials * chance) @ design.T - _RIDGE * coefficients
        step = (inverse @ pull[..., None])[..., 0]
        move = np.sqrt((step @ design) ** 2 @ share)
        if move.max() < 1e-7:
            break
        coefficients += step / np.maximum(1.0, move / 2)[:, None]
    squares = events * (1 - chance) ** 2 + (trials - events) * chance**2
    covariance = inverse @ products(squares) @ inverse
    sizes = np.empty((len(events), len(owners)))
    gradients = np.empty((*sizes.shape, len(design)))
    for feature, owner in enumerate(owners):
        coefficient, gradient = coefficients[:, feature, None], gradients[:, feature]
        if numeric[owner]:
            slope = share * chance * (1 - chance)
            sizes[:, feature] = (coefficient * slope).sum(axis=1)
            gradient[:] = coefficient * ((slope * (1 - 2 * chance)) @ design.T)
            gradient[:, feature] += slope.sum(axis=1)
        else:
            own = (owners == owner).nonzero()[0]
            at_baseline = logit - coefficients[:, own] @ design[own]
            before, after = expit(at_baseline), expit(at_baseline + coefficient)
            sizes[:, feature] = (after - before) @ share
            gradient[:] = (share * (after * (1 - after) - before * (1 - before))) @ design.T
            gradient[:, own] = 0.0
            gradient[:, feature] = (after * (1 - after)) @ share
    variances = (gradients @ covariance * gradients).sum(axis=2)
    return sizes, np.sqrt(np.maximum(variances, 0))
