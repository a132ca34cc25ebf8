"""Tables with the faults of real ones. No wrong column may be sure, and the true ones lead."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import firstcause

ROWS = 1500
BATCH = np.repeat(list("abcde"), ROWS // 5)


@pytest.fixture
def rng():
    return np.random.default_rng(1)


def moved(rng, *means):
    return rng.normal(np.repeat(means, ROWS // 5))


def system(rng, response=lambda signal, rng: signal + rng.normal(size=ROWS)):
    """up -> x1 -> y <- x2, y -> child, and a bystander."""
    up, x2 = moved(rng, 0, 1, 0, 0, -1), moved(rng, 0, 0, 1.5, 0, 0)
    x1 = 0.8 * up + moved(rng, 0, 0, 0, 1, 0)
    y = response(0.8 * x1 - 0.7 * x2, rng)
    child = (y - y.mean()) / y.std() + 0.7 * moved(rng, 0, 2, -1, 0, 1)
    other = moved(rng, 1, 0, 0, -1, 0)
    return pd.DataFrame({"up": up, "x1": x1, "x2": x2, "y": y, "child": child, "other": other})


def ask(frame, batch=BATCH, **options):
    return firstcause.discover(frame, "y", batch, "evidence", **options)


def assert_sound(result, parents=("x1", "x2")):
    chances = result.variables["p_parent"]
    assert chances.drop(list(parents)).max() < 0.5 < chances[list(parents)].min()


@pytest.mark.parametrize(
    "response",
    [
        lambda signal, rng: rng.poisson(np.exp(0.5 + 0.6 * signal) * rng.gamma(2, 0.5, ROWS)),
        lambda signal, rng: rng.poisson(np.exp(1 + 0.5 * signal)) * (rng.random(ROWS) < 0.6),
        lambda signal, rng: np.maximum(signal + rng.normal(size=ROWS), 0),
        lambda signal, rng: np.exp(signal + rng.normal(size=ROWS)),
    ],
    ids=["overdispersed counts", "zero-inflated", "floored", "skewed"],
)
def test_an_odd_kind_of_target_neither_shifts_nor_gains_a_cause(rng, response):
    result = ask(system(rng, response))
    assert_sound(result)
    assert result.target_shifts_in == []


def test_a_noisy_sensor_does_not_make_its_cause_sure(rng):
    frame = system(rng)
    result = ask(frame.assign(x1=frame.x1 + 0.7 * rng.normal(size=ROWS)))
    assert result.variables.loc["up", "p_parent"] < 0.9
    assert {"x1", "x2"} <= set(result.likely_parents)


def test_rows_that_jump_are_named(rng):
    frame = system(rng)
    frame.iloc[[4, 99, 700, 701, 1234]] += 15
    result = ask(frame)
    assert_sound(result)
    assert any("rows 5, 100, 701, 702 and 1235." in warning for warning in result.warnings)


def test_a_shared_drift_makes_no_sure_cause(rng):
    drift = lfilter([0.1], [1, -0.995], rng.normal(size=ROWS))
    frame = system(rng, lambda signal, rng: signal + 1.5 * drift + rng.normal(size=ROWS))
    result = ask(frame.assign(other=frame.other + 1.5 * drift))
    assert_sound(result)
    assert result.variables["p_confounded"].idxmax() == "other"


def test_survey_answers_keep_their_order(rng):
    answers = system(rng).apply(lambda column: pd.qcut(column, 7, labels=False) + 1)
    assert ask(answers).likely_parents in (["x1", "x2"], ["x2", "x1"])
    words = np.array(["never", "rarely", "seldom", "at times", "often", "mostly", "always"])
    spelled = ask(answers.assign(x1=words[answers.x1 - 1]), ordered={"x1": list(words)})
    pd.testing.assert_frame_equal(spelled.variables, ask(answers).variables)


def test_formulas_of_the_target_do_not_hide_its_causes(rng):
    frame = system(rng)
    revenue = (frame.y + 10) * (frame.x1 + 10)
    assert_sound(ask(frame.assign(revenue=revenue, margin=revenue - 4 * frame.y)))


def test_the_inputs_of_an_exact_product_are_its_parents(rng):
    shares = rng.dirichlet([4] * 4, (3, 5)).cumsum(axis=2).repeat(ROWS // 5, axis=1)
    a, b, c = 1 + (shares < rng.random((3, ROWS, 1))).sum(axis=2)
    assert ask(pd.DataFrame({"a": a, "b": b, "c": c, "y": a * b})).parents == ["a", "b"]


def test_a_full_set_of_dummies_has_one_role_and_one_baseline(rng):
    coat, x = rng.integers(3, size=ROWS), moved(rng, 0, 1, 0, -1, 0)
    frame = pd.get_dummies(np.array(["bare", "matt", "wax"])[coat], dtype=int)
    result = ask(frame.assign(x=x, y=x + np.array([0, 1, -2])[coat] + rng.normal(size=ROWS)))
    assert result.parents == ["bare", "matt", "wax", "x"]
    effects = result.effects.set_index("parent").loc[["matt", "wax"]]
    assert effects["baseline"].tolist() == ["bare", "bare"]
    assert effects["size"].tolist() == pytest.approx([1, -2], abs=0.2)


def test_a_cause_that_is_constant_in_each_batch_is_a_candidate(rng):
    batch = np.repeat(np.arange(30), 50)
    dose = rng.normal(size=30)[batch]
    y = 1.5 * dose + rng.normal(size=ROWS)
    frame = pd.DataFrame({"dose": dose, "y": y, "proxy": dose + 0.4 * rng.normal(size=ROWS)})
    result = ask(frame, batch)
    assert_sound(result, ["dose"])
    assert result.status != "no_parents"
    assert any("only 30 points: dose" in note for note in result.notes)


def test_columns_that_only_move_together_are_not_duplicates(rng):
    a, c = moved(rng, 0, 20, 40, 60, 80), moved(rng, 0, 20, 40, 60, 80)
    result = ask(pd.DataFrame({"a": a, "c": c, "y": a + rng.normal(size=ROWS)}))
    assert not any("duplicate" in warning for warning in result.warnings)
    assert result.variables["p_parent"].idxmax() == "a"


def test_without_a_parent_the_headline_gives_the_link(rng):
    x = rng.normal(size=ROWS)
    result = ask(pd.DataFrame({"x": x, "y": x + rng.normal(size=ROWS)}), rng.permutation(BATCH))
    assert result.parents == []
    assert result.variables.loc["x", "p_parent"] == pytest.approx(0.5, abs=0.05)
    assert result.summary == "y is linked to x, but the data cannot tell whether that is a cause."
    assert result.environments == [list("abcde")]


def test_needs_batches_is_what_a_rerun_without_each_batch_finds(rng):
    x = moved(rng, 0, 0, 0, 2, 0)
    frame = pd.DataFrame({"x": x, "y": x + rng.normal(size=ROWS)})
    lost = [b for b in "abcde" if not ask(frame[b != BATCH], BATCH[b != BATCH]).parents]
    assert ask(frame).variables.loc["x", "needs_batches"] == lost == ["d"]


def test_a_parent_recorded_in_one_batch_needs_that_batch(rng):
    a, b = rng.normal(size=(2, ROWS))
    frame = pd.DataFrame({"a": a, "b": b, "y": a + b + rng.normal(size=ROWS)})
    result = ask(frame.assign(b=frame.b.where(BATCH == "a")), root=["a", "b"])
    assert result.variables["needs_batches"].to_dict() == {"a": [], "b": ["a"]}


def test_a_table_unlike_any_in_the_prior_is_flagged(rng):
    assert not any("unlike any" in warning for warning in ask(system(rng)).warnings)
    frame = system(rng)
    scale = 10.0 ** np.repeat([0, -6, 6, -3, 3], ROWS // 5)
    wild = frame.mul(scale, axis=0).cumsum().cumsum()
    assert any("unlike any" in warning for warning in ask(wild).warnings)


def test_a_target_that_is_mostly_missing_gains_no_links():
    for seed in range(8):
        rng = np.random.default_rng(seed)
        x, idle = rng.normal(size=(2, 1500))
        y = np.where(np.arange(1500) % 3, np.nan, rng.normal(0.8 * x))
        found, complete = (
            firstcause.discover(frame, "y", method="evidence").variables["p_linked"]
            for whole in [pd.DataFrame({"x": x, "idle": idle, "y": y})]
            for frame in (whole, whole.dropna())
        )
        assert found.to_dict() == pytest.approx(complete.to_dict(), abs=0.01)
