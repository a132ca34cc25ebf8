"""Cross-fitted models of the treatment and the target: each row is predicted from other rows."""

from collections.abc import Callable
from functools import partial

import numpy as np

from firstcause.core.arrays import Floats, Indices, Mask

_FEWEST_BOOSTED = 1000
_TRIAL_TREES = 10
_PENALTIES = np.logspace(-1, 6, 8)


def make_folds(units: Indices, arms: Indices, seed: int) -> Indices:
    """Each row's fold. A unit stays whole, and each arm is spread evenly."""
    arm_of = arms[np.unique(units, return_index=True)[1]]
    shuffled = np.random.default_rng(seed).permutation(len(arm_of))
    rank = np.argsort(np.lexsort((shuffled, arm_of)))
    return np.asarray(rank % (10 if len(units) < _FEWEST_BOOSTED else 5))[units]


def _cross_fitted(folds: Indices, predict: Callable[[Mask, Mask], Floats]) -> Floats:
    """`predict(training rows, held-out rows)` for every fold, in the rows' order."""
    parts = [predict(folds != fold, folds == fold) for fold in np.unique(folds)]
    return np.concatenate(parts)[np.argsort(np.argsort(folds, kind="stable"))]


def boosted(features: Floats, residuals: Floats, folds: Indices) -> Floats:
    """What gradient boosting finds in `residuals`. Zero unless a short trial finds something."""
    test = folds % 3 == 0
    if len(folds) < _FEWEST_BOOSTED or not features.size or test.all():
        return np.zeros(len(folds))
    from sklearn.ensemble import HistGradientBoostingRegressor

    def predict(trees: int, train: Mask, test: Mask) -> Floats:
        model = HistGradientBoostingRegressor(
            learning_rate=0.15, max_iter=trees, max_leaf_nodes=12, max_bins=64,
            early_stopping=trees > _TRIAL_TREES, n_iter_no_change=5, random_state=0,
        )  # fmt: skip
        return np.asarray(model.fit(features[train], scaled[train]).predict(features[test]))

    scaled = residuals / (residuals.std() or 1.0)
    gains = scaled[test] ** 2 - (scaled[test] - predict(_TRIAL_TREES, ~test, test)) ** 2
    if gains.sum() <= max(np.linalg.norm(gains), 0.01 * len(gains)):
        return np.zeros(len(folds))
    return _cross_fitted(folds, partial(predict, 100)) * float(residuals.std())


def propensities(terms: Floats, features: Floats, arms: Indices, folds: Indices) -> Floats:
    """(row, arm): penalised logistic regression on `terms`, then boosting on `features`.

    The held-out log odds are calibrated, so those of a treatment given at random shrink to nothing.
    """
    from sklearn.linear_model import LogisticRegression

    def logistic(design: Floats, response: Mask, penalty: float) -> LogisticRegression:
        return LogisticRegression(C=1 / penalty, solver="newton-cholesky").fit(design, response)

    def calibrated(response: Mask, *scores: Floats) -> Floats:
        model = logistic(design := np.column_stack(scores), response, 1e-2)
        if model.coef_.max() <= 0:
            return np.full(len(response), response.mean())
        return np.asarray(model.predict_proba(design)[:, 1])

    def predict(response: Mask, train: Mask, test: Mask) -> Floats:
        if response[train].all() or not response[train].any():
            return np.zeros(test.sum())
        return np.asarray(logistic(terms[train], response[train], 1).decision_function(terms[test]))

    def chances(response: Mask) -> Floats:
        odds = _cross_fitted(folds, partial(predict, response))
        more = boosted(features, response - (found := calibrated(response, odds)), folds)
        return calibrated(response, odds, more) if more.any() else found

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
    more = boosted(features, response - means[own], folds)
    return np.asarray((means + more[:, None]) * scale)
