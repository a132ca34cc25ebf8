"""DoWhy and DoubleML, each given the true adjustment set and tried in several settings."""

from collections.abc import Callable
from functools import partial

import pandas as pd

from benchmarks.effect.worlds import TRUE_SET


def dowhy(method: str, frame: pd.DataFrame) -> float:
    from dowhy import CausalModel

    model = CausalModel(frame.astype({"t": bool}), "t", "y", common_causes=TRUE_SET)
    estimand = model.identify_effect(proceed_when_unidentifiable=True)
    return float(model.estimate_effect(estimand, method_name=f"backdoor.{method}").value)


def doubleml(learner: str, model: str, frame: pd.DataFrame) -> float:
    import doubleml
    from sklearn import ensemble, linear_model, pipeline, preprocessing

    def expanded(last: object) -> object:
        splines = preprocessing.SplineTransformer(n_knots=5, knots="quantile")
        products = preprocessing.PolynomialFeatures(2, interaction_only=True)
        return pipeline.make_pipeline(pipeline.make_union(splines, products), last)

    trees = {"max_depth": 3, "max_iter": 100}
    learners = {
        "splines": (expanded(linear_model.RidgeCV()), expanded(linear_model.LogisticRegression())),
        "boosting": (
            ensemble.HistGradientBoostingRegressor(**trees),
            ensemble.HistGradientBoostingClassifier(**trees, learning_rate=0.04),
        ),
    }[learner]
    data = doubleml.DoubleMLData(frame, "y", "t", TRUE_SET)
    return float(getattr(doubleml, f"DoubleML{model}")(data, *learners).fit().coef[0])


PEERS: dict[str, Callable[[pd.DataFrame], float]] = {
    "DoWhy, regression": partial(dowhy, "linear_regression"),
    "DoWhy, weighting": partial(dowhy, "propensity_score_weighting"),
    "DoubleML IRM, splines": partial(doubleml, "splines", "IRM"),
    "DoubleML PLR, splines": partial(doubleml, "splines", "PLR"),
    "DoubleML IRM, boosting": partial(doubleml, "boosting", "IRM"),
}
