"""Cross-fitted models of the treatment and the target: each row is predicted from other rows."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.special import expit, logit

from firstcause.core.arrays import Floats, Indices, Mask

_FEWEST_BOOSTED = 500
_PENALTIES = np.logspace(-1, 6, 8)


def make_folds(units: Indices, arms: Indices, seed: int) -> Indices:
    """Each row's fold. A unit stays whole, and each arm is spread evenly."""
    arm_of = arms[np.unique(units, return_index=True)[1]]
    shuffled = np.random.default_rng(seed).permutation(len(arm_of))
    rank = np.argsort(np.lexsort((shuffled, arm_of)))
    return np.asarray(rank % (10 if len(units) < 3000 else 5))[units]


def _cross_fitted(folds: Indices, predict: Callable[[Mask, Mask], Floats]) -> Floats:
    """`predict(training rows, held-out rows)` for every fold, in the rows' order."""
    parts = [predict(folds != fold, folds == fold) for fold in np.unique(folds)]
    return np.concatenate(parts)[np.argsort(np.argsort(folds, kind="stable"))]


def boosted(features: Floats, residuals: Floats, weights: Floats, folds: Indices) -> Floats:
    """What gradient boosting finds in `residuals`. Zero unless it helps on the first fold."""
    if len(folds) < _FEWEST_BOOSTED or not features.size or len(np.unique(folds)) < 2:
        return np.zeros(len(folds))
    from sklearn.ensemble import HistGradientBoostingRegressor

    def predict(train: Mask, test: Mask) -> Floats:
        model = HistGradientBoostingRegressor(
            learning_rate=0.15, max_leaf_nodes=12, max_bins=64, l2_regularization=5,
            early_stopping=True, validation_fraction=0.2, n_iter_no_change=5, random_state=0,
        )  # fmt: skip
        model.fit(features[train], residuals[train] / scale, weights[train])
        return np.asarray(model.predict(features[test]) * scale)

    scale, test = np.sqrt(np.average(residuals**2, weights=weights)) or 1.0, folds % 4 == 0
    gains = weights[test] * (residuals[test] ** 2 - (residuals[test] - predict(~test, test)) ** 2)
    if gains.sum() <= max(np.linalg.norm(gains), 0.02 * weights[test] @ residuals[test] ** 2):
        return np.zeros(len(folds))
    return _cross_fitted(folds, predict)


def propensities(terms: Floats, features: Floats, arms: Indices, folds: Indices) -> Floats:
    """(row, arm): penalised logistic regression on `terms`, then boosting on `features`.

    The held-out log odds are calibrated, so those of a treatment given at random shrink to nothing.
    """
    from sklearn.linear_model import LogisticRegression

    def logistic(design: Floats, response: Mask, penalty: float) -> LogisticRegression:
        return LogisticRegression(C=1 / penalty, solver="newton-cholesky").fit(design, response)

    def calibrated(scores: Floats, response: Mask) -> Floats:
        model = logistic(scores[:, None], response, 1e-2)
        if model.coef_[0, 0] <= 0:
            return np.full(len(scores), logit(response.mean()))
        return np.asarray(model.decision_function(scores[:, None]))

    def predict(response: Mask, train: Mask, test: Mask) -> Floats:
        if response[train].all() or not response[train].any():
            return np.zeros(test.sum())
        return np.asarray(logistic(terms[train], response[train], 1).decision_function(terms[test]))

    def chances(response: Mask) -> Floats:
        odds = calibrated(_cross_fitted(folds, partial(predict, response)), response)
        weights = np.maximum(expit(odds) * expit(-odds), 0.01)
        more = boosted(features, (response - expit(odds)) / weights, weights, folds)
        return np.asarray(expit(calibrated(odds + more, response) if more.any() else odds))

    if (count := arms.max() + 1) == 2:
        return np.column_stack([1 - (treated := chances(arms == 1)), treated])
    found = np.column_stack([chances(arms == arm) for arm in range(count)])
    return np.asarray(found / found.sum(axis=1, keepdims=True))


def potential_means(
    terms: Floats, features: Floats, arms: Indices, outcome: Floats, folds: Indices
) -> Floats:
    """(row, arm): the expected target under each arm.

    A ridge regression that all arms share is corrected by one for each arm, and then by boosting.
    For a target that is never negative and skewed, the shared part may have a log link instead.
    """
    from sklearn.linear_model import PoissonRegressor, RidgeCV

    count, scale = arms.max() + 1, outcome.std()
    response, own = outcome / scale, (np.arange(len(arms)), arms)
    design = np.column_stack([terms, 10 * np.eye(count)[arms]])

    def predict(log_link: bool, train: Mask, test: Mask) -> Floats:
        model = RidgeCV(_PENALTIES)
        if log_link:
            model = PoissonRegressor(alpha=1 / train.sum(), solver="newton-cholesky")
        model.fit(design[train], response[train])
        left, means = response - model.predict(design), np.empty((test.sum(), count))
        for arm in range(count):
            given, rows = design[test], train & (arms == arm)
            given[:, -count:] = 10 * np.eye(count)[arm]
            means[:, arm] = model.predict(given)
            if terms.size:
                means[:, arm] += (
                    RidgeCV(_PENALTIES).fit(terms[rows], left[rows]).predict(terms[test])
                )
        return means.clip(response.min(), response.max())

    skewed = outcome.min() >= 0 and np.mean((response - response.mean()) ** 3) > 1
    found = [_cross_fitted(folds, partial(predict, link)) for link in (False, True)[: 1 + skewed]]
    means = min(found, key=lambda each: float(np.sum((response - each[own]) ** 2)))
    more = boosted(features, response - means[own], np.ones(len(arms)), folds)
    return np.asarray((means + more[:, None]) * scale)
