"""Average effects and their robust standard errors, for a numeric or a yes-or-no response.

In both, the variance is the sandwich g' H^-1 (sum_i r_i^2 x_i x_i') H^-1 g, for the gradient g of
the effect in the coefficients. It holds when the noise differs between rows or the form is wrong.
"""

import numpy as np

from firstcause.discovery.sample import Floats, Indices
from firstcause.discovery.special import expit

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
    """Each leading feature's average effect on the probability, and its standard error.

    A column of `design` stands for `trials` rows, of which `events` said yes. `owners` numbers the
    parent of each leading feature. That of a `numeric` parent gives the mean derivative; an
    indicator gives the mean change from the parent's baseline to that category.
    """
    coefficients = np.zeros(len(design))
    ridge = _RIDGE * np.eye(len(design))
    for _ in range(_MOST_STEPS):
        logit = coefficients @ design
        chance = expit(logit)
        inverse = np.linalg.inv((design * (trials * chance * (1 - chance))) @ design.T + ridge)
        step = inverse @ (design @ (events - trials * chance) - _RIDGE * coefficients)
        move = np.sqrt(trials @ (step @ design) ** 2 / trials.sum())
        if move < 1e-7:
            break
        coefficients += step / max(1.0, move / 2)
    squares = events * (1 - chance) ** 2 + (trials - events) * chance**2
    covariance = inverse @ ((design * squares) @ design.T + ridge) @ inverse
    share = trials / trials.sum()
    sizes, gradients = [], []
    for feature, owner in enumerate(owners):
        if numeric[owner]:
            slope = share * chance * (1 - chance)
            sizes.append(coefficients[feature] * slope.sum())
            gradient = coefficients[feature] * design @ (slope * (1 - 2 * chance))
            gradient[feature] += slope.sum()
        else:
            own = np.flatnonzero(owners == owner)
            at_baseline = logit - coefficients[own] @ design[own]
            before, after = expit(at_baseline), expit(at_baseline + coefficients[feature])
            sizes.append(share @ (after - before))
            gradient = design @ (share * (after * (1 - after) - before * (1 - before)))
            gradient[own] = 0.0
            gradient[feature] = share @ (after * (1 - after))
        gradients.append(gradient)
    variances = np.einsum("ij,jk,ik->i", gradients, covariance, gradients)
    return np.array(sizes), np.sqrt(np.maximum(variances, 0))
