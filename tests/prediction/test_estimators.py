import pickle
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from scipy.special import rel_entr
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from firstcause.api.estimators import InContextClassifier, InContextRegressor
from firstcause.api.selector import CausalSelector
from firstcause.core.errors import InputError
from firstcause.prediction.storage import predictor_to_arrays
from firstcause.simulation.exact import conditionals

QUICK = {"method": "evidence", "max_steps": 50}


@pytest.mark.filterwarnings("ignore::UserWarning")
@parametrize_with_checks(
    [InContextClassifier(**QUICK), InContextRegressor(**QUICK), CausalSelector(method="evidence")]
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def episodes(simulation, n_context):
    """For each batch: its number, rows to predict, and a context of other rows."""
    for place, (_, rows) in enumerate(simulation.frame.groupby("batch", observed=True)):
        known = rows.iloc[:n_context]
        yield place, rows.iloc[n_context:], (known, known["y"])


@pytest.fixture(scope="module")
def episode(world):
    return next(episodes(world.new_rows(150), 50))[1:]


def test_it_reaches_both_exact_conditionals(world, classifier):
    assert (classifier.parents_, classifier.markov_boundary_) == (["a", "b"], ["a", "b", "c"])
    exact = conditionals(world.model)
    plain, adapted, gap = [], [], []
    for place, rows, context in episodes(world.new_rows(300), 50):
        at = (place, *(rows[name].cat.codes for name in rows.columns.drop(["batch", "y"])))
        parents, boundary = exact.given_parents[at], exact.given_boundary[at]
        plain.append(rel_entr(parents, classifier.predict_proba(rows)).sum(axis=1))
        adapted.append(rel_entr(boundary, classifier.predict_proba(rows, context)).sum(axis=1))
        gap.append(rel_entr(boundary, parents).sum(axis=1))
    assert np.mean(plain) < 0.005
    assert np.mean(adapted) < 0.02 < np.mean(gap) / 3


@pytest.mark.parametrize("n_context", [3, 50])
def test_context_does_no_harm_in_unseen_environments(world, classifier, n_context):
    gains = []
    for _, rows, context in episodes(world.new_environments(25, 250), n_context):
        at = np.arange(len(rows)), rows["y"].cat.codes
        with_it, without = (classifier.predict_proba(rows, given)[at] for given in (context, None))
        gains.append(np.log(with_it / without).mean())
    assert np.mean(gains) > -0.002


def test_without_context_only_the_parents_count(classifier, episode):
    rows, context = episode
    expected = classifier.predict_proba(rows)
    assert np.array_equal(classifier.predict_proba(rows[["b", "a"]]), expected)
    assert np.array_equal(classifier.predict_proba(rows, (rows[:0], rows["y"][:0])), expected)
    with pytest.raises(InputError, match="lacks c"):
        classifier.predict_proba(rows[["b", "a"]], context)


def test_rows_are_predicted_apart_and_no_weight_changes(classifier, episode):
    rows, (known, y) = episode
    before = pickle.dumps(predictor_to_arrays(classifier.predictor_))
    together = classifier.predict_proba(rows, (known, y))
    alone = classifier.predict_proba(rows[7:8].assign(y="c"), (known[::-1], y[::-1]))
    assert alone == pytest.approx(together[7:8], abs=1e-5)
    assert classifier.context_weight((known, y)) > 0.9
    assert pickle.dumps(predictor_to_arrays(classifier.predictor_)) == before


@pytest.mark.parametrize("n_context", [1, 4200])
def test_context_of_any_length(world, classifier, n_context):
    _, rows, context = next(episodes(world.new_rows(n_context + 9), n_context))
    assert classifier.predict_proba(rows, context).sum(axis=1) == pytest.approx(np.ones(9))


def test_pickles_polars_and_arrays_give_the_same_answer(classifier, episode):
    rows, context = episode
    expected = classifier.predict_proba(rows, context)
    restored = pickle.loads(pickle.dumps(classifier))
    assert np.array_equal(restored.predict_proba(pl.from_pandas(rows), context), expected)
    with pytest.warns(UserWarning, match="feature names"):
        by_position = classifier.predict_proba(np.array(rows[restored.feature_names_in_]), context)
    assert np.array_equal(by_position, expected)


def test_unseen_categories_and_gaps_give_one_warning(classifier, episode):
    rows, (known, y) = episode
    rows, y = rows.astype(object), y.astype(object)
    rows.iloc[0, rows.columns.get_loc("a")], rows.iloc[1, rows.columns.get_loc("b")] = "new", None
    y.iloc[:2] = ["new", None]
    with pytest.warns(UserWarning, match=r"unseen category.*2 of 50 rows") as caught:
        probabilities = classifier.predict_proba(rows, (known, y))
    assert len(caught) == 1
    assert probabilities.sum(axis=1) == pytest.approx(1)


def test_a_malformed_context_is_refused(classifier, episode):
    rows, (known, y) = episode
    with pytest.raises(InputError, match="pair"):
        classifier.predict(rows, context=known)
    with pytest.raises(InputError, match="50 rows but 49"):
        classifier.predict(rows, context=(known, y[1:]))


def plants(slopes, rows=400, seed=0):
    """y = 2 cause + noise everywhere. The effect's slope on y differs from site to site."""
    rng = np.random.default_rng(seed)
    site = np.repeat(np.arange(len(slopes)), rows)
    cause = rng.normal(site % 3 - 1)
    y = 2 * cause + rng.normal(size=len(site))
    effect = np.take(slopes, site) * y + rng.normal(0, 0.3, len(site))
    X = pd.DataFrame({"effect": effect, "cause": cause, "idle": rng.normal(size=len(site))})
    return X, y, site


def test_a_regressor_in_a_pipeline_survives_a_reversed_effect_and_then_uses_it():
    X, y, site = plants([1, 2, 0.5, 1.5])
    X_new, y_new, _ = plants([-1], seed=1)
    with sklearn.config_context(enable_metadata_routing=True, transform_output="pandas"):
        regressor = InContextRegressor(max_steps=300).set_predict_request(context=True)
        pipeline = make_pipeline(StandardScaler(), regressor).fit(X, y, batch=site)
        context = pipeline[0].transform(X_new[:40]), y_new[:40]
        adapted = pipeline.predict(X_new[40:], context=context)
        plain, far_out = pipeline.predict(X_new), pipeline.predict(X_new.assign(cause=8.0))
    assert regressor.parents_ == ["cause"]
    assert np.mean((plain - 2 * X_new["cause"]) ** 2) < 0.01
    assert far_out == pytest.approx(16, abs=0.5)
    assert np.mean((adapted - y_new[40:]) ** 2) < 0.3


def test_a_curved_mechanism_is_not_made_straight():
    rng = np.random.default_rng(0)
    X = rng.uniform(-2, 2, size=(2000, 2))
    mean = X[:, 0] * X[:, 1] + np.abs(X[:, 0])
    model = InContextRegressor(method="evidence", require=["x0", "x1"], max_steps=400)
    model.fit(X, mean + rng.normal(0, 0.3, 2000), batch=np.arange(2000) % 2)
    assert np.mean((model.predict(X) - mean) ** 2) < 0.02


def test_without_batches_it_warns_and_uses_the_boundary():
    X, y, _ = plants([1])
    with pytest.warns(UserWarning, match="Markov boundary") as caught:
        model = InContextRegressor(method="evidence", max_steps=200).fit(X, y)
    assert len(caught) == 1
    assert np.mean((model.predict(X) - y) ** 2) < 0.3


@pytest.mark.parametrize("rows", [2, 3, 8])
@pytest.mark.parametrize("estimator", [InContextClassifier, InContextRegressor])
def test_very_small_tables(estimator, rows):
    X, y = np.random.default_rng(0).normal(size=(rows, 2)), np.arange(rows) % 2
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        model = estimator(**QUICK).fit(X, y, batch=np.arange(rows) // 2)
    assert np.abs(model.predict(X, context=(X, y)) - 0.5).max() < 1


def test_held_out_rows_stop_it_from_learning_noise():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(1150, 4)), rng.integers(2, size=1150)
    model = InContextClassifier(method="evidence", require=["x0", "x1", "x2", "x3"])
    model.fit(X[:150], y[:150], batch=np.arange(150) % 2)
    assert len(model.parents_) == 4
    assert sklearn.metrics.log_loss(y[150:], model.predict_proba(X[150:])) < np.log(2) + 0.05


@pytest.mark.parametrize(
    ("keep", "kept"), [("parents", ["cause"]), ("markov_boundary", ["effect", "cause"])]
)
def test_the_selector_in_a_pipeline(keep, kept):
    X, y, site = plants([1, 2, 0.5, 1.5])
    pipeline = make_pipeline(CausalSelector(keep, method="evidence"), LinearRegression())
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline.fit(X, y, batch=site)
    assert list(pipeline[-1].feature_names_in_) == kept
    assert np.array_equal(pipeline.predict(X[kept[::-1]]), pipeline.predict(X))
    with pytest.raises(InputError, match="no column 'cause'"):
        pipeline.predict(X.drop(columns="cause"))


def test_the_batch_may_be_a_column():
    X, y, site = plants([1, 2, 0.5, 1.5])
    selector = CausalSelector(method="evidence").fit(X.assign(site=site), y, batch="site")
    assert selector.get_support().tolist() == [False, True, False, False]
