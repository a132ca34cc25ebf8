"""Ridge regression of a number or of a class, with each row's leave-one-out value.

Prediction needs what statsmodels and scikit-learn do not offer together: a penalty for each term,
several classes, an offset, and the fit without each row. `answers` is one column of numbers, or a
row of indicators for each row's class. Outputs are means or logits, and have its shape.
"""

from collections.abc import Iterable

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from firstcause.core.arrays import Floats


def fit_ridge(
    design: Floats, answers: Floats, penalties: Floats, offset: Floats | float = 0.0
) -> Floats:
    """The coefficients, term by output, that minimise `losses` + sum(penalty coefficient²) / 2."""
    width = answers.shape[1]
    if width == 1:
        gram = design.T @ design + np.diag(penalties)
        return np.asarray(np.linalg.solve(gram, design.T @ (answers - offset)), np.float64)

    def objective(flat: Floats) -> tuple[float, Floats]:
        coefficients = flat.reshape(-1, width)
        logs = log_softmax(offset + design @ coefficients, axis=1)
        pull = penalties[:, None] * coefficients
        gradient = design.T @ (np.exp(logs) - answers) + pull
        return (pull * coefficients).sum() / 2 - (answers * logs).sum(), gradient.ravel()

    start = np.zeros(len(penalties) * width)
    best = minimize(objective, start, jac=True, method="L-BFGS-B", tol=1e-7)
    return np.asarray(best.x.reshape(-1, width))


def left_out(design: Floats, answers: Floats, penalties: Floats, outputs: Floats) -> Floats:
    """Each row's output in the fit without that row, from its `outputs` in the fit on all rows:

        output_i - error_i h_i / (1 - w_i h_i),    h_i = x_i (X' W X + diag(penalties))⁻¹ x_i.

    For a number W = I and this is exact. For classes W is the loss's curvature, and it is one
    Newton step.
    """
    width = answers.shape[1]
    means, curvature = outputs, np.ones_like(outputs)
    if width > 1:
        means = softmax(outputs, axis=1)
        curvature = means * (1 - means) * width / (width - 1)
    inverses = (np.linalg.inv(design.T * w @ design + np.diag(penalties)) for w in curvature.T)
    leverage = np.transpose([((design @ inverse) * design).sum(axis=1) for inverse in inverses])
    return np.asarray(outputs - (answers - means) * leverage / (1 - curvature * leverage))


def best_penalties(design: Floats, answers: Floats, choices: Iterable[Floats]) -> Floats:
    """The choice of penalties with the least leave-one-out loss."""

    def loss(penalties: Floats) -> float:
        outputs = design @ fit_ridge(design, answers, penalties)
        return float(losses(left_out(design, answers, penalties, outputs), answers).sum())

    return min(choices, key=loss)


def losses(outputs: Floats, answers: Floats) -> Floats:
    """For each row, half the squared error or the log loss."""
    if answers.shape[1] == 1:
        return np.square(outputs - answers)[:, 0] / 2
    return np.asarray(-(answers * log_softmax(outputs, axis=1)).sum(axis=1))
