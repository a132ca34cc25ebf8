"""Predicting from a given discovery, so that its doubts are the test's to choose."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss, roc_auc_score

from firstcause.api.estimators import InContextClassifier
from firstcause.api.selector import CausalSelector
from firstcause.prediction.training import fit_predictor
from firstcause.reading.load import load_table


def sites(rows=3000, seed=0):
    """y = 2 a + b + noise, `effect` follows y, and `proxy` follows a."""
    a, b, *noise = np.random.default_rng(seed).normal(size=(5, rows))
    y = 2 * a + b + noise[0]
    columns = {"a": a, "b": b, "y": y, "effect": y + noise[1], "proxy": a + 0.3 * noise[2]}
    return pd.DataFrame(columns).assign(site=np.arange(rows) % 3)


def fitted(frame, status="found", linked=1.0, **chances):
    """`chances` are those of being a parent. The rest of `linked` is that of being a child."""
    variables = pd.DataFrame({"p_parent": chances}, frame.columns.drop(["y", "site"])).fillna(0)
    p_child = variables["p_parent"].rsub(linked).clip(0).where(variables["p_parent"] > 0, 0)
    finding = SimpleNamespace(
        target="y",
        status=status,
        parents=[name for name, chance in chances.items() if chance >= 0.75],
        undecided=[name for name, chance in chances.items() if chance < 0.75],
        markov_boundary=[],
        variables=variables.assign(p_boundary=0.4, p_child=p_child),
    )
    return fit_predictor(load_table(frame, batch="site"), finding, max_steps=25)


def predicted(predictor, frame, context=None):
    known = None if context is None else predictor.read_context(context)
    return predictor.predict(predictor.read_rows(frame, adapting=known is not None), known).values


def test_an_undecided_column_counts_by_its_probability_and_may_be_absent():
    predictor = fitted(sites(), a=0.9, b=0.4)
    rows = pd.DataFrame({"a": [0.0, 1.0, 0.0], "b": [0.0, 0.0, 1.0]})
    at_zero, *moved = predicted(predictor, rows)
    assert moved - at_zero == pytest.approx([2, 0.4], abs=0.07)
    assert "lacks b" in predictor.read_rows(rows[["a"]], adapting=False).warnings[0]


def test_a_doubtful_link_whose_direction_is_clear_counts_in_full_beside_a_near_copy():
    """Only the difference between `proxy` and `a` matters, so shrinking either loses it."""
    frame, new = (sites(seed=s).eval("y = y + 5 * (proxy - a)") for s in (0, 1))
    predictor = fitted(frame, linked=0.3, a=0.3, b=0.8, proxy=0.3)
    assert np.mean((predicted(predictor, new) - new["y"]) ** 2) < 1.05
    alone = predicted(predictor, new[["a", "b"]])
    assert np.mean((alone - new["y"]) ** 2) < 1.15 * (1 + 1.5**2)


def test_other_columns_stand_in_only_where_a_parent_is_missing():
    predictor, new = fitted(sites(), a=0.9, b=0.9), sites(500, seed=1)
    wild = new.assign(effect=1e6, proxy=np.nan)
    assert np.array_equal(predicted(predictor, wild), predicted(predictor, new[["a", "b"]]))
    assert not predictor.read_rows(wild, adapting=False).warnings
    for columns, error in ((["a", "b"], 5), (["a", "b", "proxy"], 1.5), (list(new), 0.9)):
        guesses = predicted(predictor, new.assign(a=np.nan)[columns])
        assert np.mean((guesses - new["y"]) ** 2) == pytest.approx(error, rel=0.2)


@pytest.mark.parametrize(("status", "chances"), [("inconclusive", {"b": 0.3}), ("no_parents", {})])
def test_without_a_sure_parent_it_warns_and_uses_every_column(status, chances):
    predictor, new = fitted(sites(), status, **chances), sites(500, seed=1)
    assert "may fail in a new batch" in predictor.warnings[0]
    assert np.mean((predicted(predictor, new) - new["y"]) ** 2) < 0.6


def test_a_context_overrules_parents_where_the_target_was_set_by_hand():
    frame = sites().assign(y=lambda frame: np.where(frame["y"] > 0, "high", "low"))
    predictor, new = fitted(frame, a=0.9, b=0.9), frame[:200].assign(y="high")
    chances = predicted(predictor, new[30:], new[:30])[:, predictor.classes.index("high")]
    assert -np.log(chances).mean() < 0.1


@pytest.mark.filterwarnings("ignore:The mechanism")
@pytest.mark.parametrize("as_array", [False, True])
def test_the_selector_warns_when_it_selects_nothing(as_array):
    frame = sites(600)
    X = frame[["a", "proxy"]].to_numpy() if as_array else frame[["a", "proxy"]]
    selector = CausalSelector(method="evidence").fit(X, frame["b"], batch=frame["site"])
    with pytest.warns(UserWarning, match="No features were selected"):
        assert selector.transform(X).shape == (600, 0)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_hospital_that_lacks_the_likeliest_cause_still_gets_predictions(public_data):
    frame = pd.read_csv(public_data / "heart" / "four-sites.csv").sample(frac=1, random_state=0)
    y, site = frame.pop("num") > 0, frame.pop("site")
    new = site == "hungarian"
    model = InContextClassifier(method="evidence", max_steps=100, require=["ca"])
    model.fit(frame[~new], y[~new], batch=site[~new])
    rows, truth = frame[new], y[new]
    alone = model.predict_proba(rows[30:])[:, 1]
    adapted = model.predict_proba(rows[30:], (rows[:30], truth[:30]))[:, 1]
    assert len(np.unique(alone)) > 250
    assert roc_auc_score(truth[30:], alone) > 0.8
    assert log_loss(truth[30:], adapted) < log_loss(truth[30:], alone)
