"""Small hand-built worlds, each with one trap, and the answer that a user should get."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from scipy.special import expit

import firstcause

ROWS = 1600
BATCH = np.repeat(list("abcd"), ROWS // 4)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def moved(rng, *means):
    """Unit noise around a mean for each batch."""
    return rng.normal(np.repeat(means, ROWS // 4))


def ask(batch=BATCH, options=None, **columns):
    frame = pd.DataFrame(columns)
    return firstcause.discover(frame, "y", batch, method="evidence", **(options or {}))


def roles(result):
    return result.variables["role"].to_dict()


def warns(result, words):
    return any(words in warning for warning in result.warnings)


def test_parent_child_spouse_and_bystander(rng):
    cause, spouse = moved(rng, 0, 1, 0, -1), moved(rng, 0, 0, 1, 0)
    y = 2 * cause + rng.normal(size=ROWS)
    effect = y + spouse + 0.3 * moved(rng, 0, 0, 0, 3)
    result = ask(cause=cause, y=y, effect=effect, spouse=spouse, other=rng.normal(size=ROWS))
    assert roles(result) == {
        "cause": "parent",
        "effect": "child",
        "spouse": "spouse",
        "other": "unrelated",
    }
    assert (result.status, result.markov_boundary) == ("found", ["cause", "effect", "spouse"])
    assert (result.target_shifts_in, result.warnings, result.dynamics) == ([], [], None)
    (effect,) = result.effects.itertuples()
    assert effect.direction == "increases"
    assert effect.size == pytest.approx(2, abs=0.1)
    assert effect.low < effect.size < effect.high < effect.low + 0.12
    assert result.variables.loc["cause", "stable"]


def test_children_but_no_parents(rng):
    y = rng.normal(size=ROWS)
    result = ask(y=y, effect=y + moved(rng, 0, 1, 0, 2))
    assert (result.status, roles(result)) == ("no_parents", {"effect": "child"})


@pytest.mark.parametrize("batch", [None, BATCH], ids=["one batch", "equal batches"])
@pytest.mark.parametrize("kind", ["gaussian", "curved", "categorical"])
def test_a_chain_stays_undecided_when_nothing_shifts(rng, batch, kind):
    def follow(cause):
        if kind == "categorical":
            return np.where(rng.random(ROWS) < 0.6, cause % 2, rng.integers(3, size=ROWS))
        if kind == "curved":
            return np.tanh(2 * cause) + rng.uniform(-0.5, 0.5, ROWS)
        return cause + rng.normal(size=ROWS)

    x = rng.integers(4, size=ROWS) if kind == "categorical" else rng.normal(size=ROWS)
    y = follow(x)
    for result in (ask(batch, x=x, y=y), ask(batch, x=x, y=y, z=follow(y))):
        assert result.status == "inconclusive"
        assert result.variables["p_parent"].between(0.15, 0.6).all()
        assert result.variables["p_child"].max() < 0.9
        assert "Add a batch" in result.advice[0]


def test_a_collider_is_oriented_in_one_batch(rng):
    a, b = rng.normal(size=(2, ROWS))
    assert ask(None, a=a, b=b, y=a - b + rng.normal(size=ROWS)).parents == ["a", "b"]


@pytest.mark.parametrize("size", [400, 8])
@pytest.mark.parametrize("categorical", [False, True])
def test_columns_that_only_move_together_are_put_down_to_a_hidden_cause(rng, size, categorical):
    level = np.repeat(1.5 * rng.normal(size=ROWS // size), size)
    x, y = level + rng.normal(size=(2, ROWS))
    if categorical:
        x, y = x > 0, y > 0
    result = ask(np.arange(ROWS) // size, x=x, y=y)
    x = result.variables.loc["x"]
    assert x["p_parent"] < 0.35 < x["p_confounded"]
    assert x["role"] != "child"


def test_the_batch_where_the_target_shifts_is_named(rng):
    x = moved(rng, 0, 2, 0, 0)
    result = ask(x=x, y=x + moved(rng, 0, 0, 1.5, 0))
    assert (result.parents, result.target_shifts_in) == (["x"], ["c"])
    assert warns(result, "y's own mechanism differs in batch c")


def test_a_parent_that_rests_on_one_batch_says_so(rng):
    x = moved(rng, 0, 0, 0, 2)
    parent = ask(x=x, y=x + rng.normal(size=ROWS)).variables.loc["x"]
    assert (parent["role"], parent["stable"], parent["needs_batches"]) == ("parent", False, ["d"])


@pytest.mark.parametrize(
    "mechanism",
    [
        lambda x, rng: x**2 + rng.normal(size=ROWS),
        lambda x, rng: x + rng.standard_t(2.5, ROWS),
        lambda x, rng: x + np.exp(x / 2) * rng.normal(size=ROWS),
        lambda x, rng: np.exp(x + 0.5 * rng.normal(size=ROWS)),
        lambda x, rng: np.round(2 * x + rng.normal(size=ROWS)),
        lambda x, rng: rng.random(ROWS) < expit(2 * x),
    ],
    ids=["curved", "heavy tails", "growing noise", "multiplicative", "rounded", "yes or no"],
)
def test_an_awkward_mechanism_is_neither_a_shift_nor_a_second_cause(rng, mechanism):
    x = moved(rng, 0, 1.5, -1, 0)
    result = ask(x=x, y=mechanism(x, rng), proxy=np.abs(x) + 0.5 * rng.normal(size=ROWS))
    assert (result.parents, result.target_shifts_in) == (["x"], [])


def test_a_response_that_turns_has_no_single_direction(rng):
    x = moved(rng, 0, 1, -1, 0)
    assert ask(x=x, y=x**2 + rng.normal(size=ROWS)).effects["direction"].tolist() == ["both"]


def test_a_straight_response_does_not_turn_where_the_target_shifts(rng):
    x = moved(rng, 0, 5, 0, 0)
    result = ask(options={"root": "x"}, x=x, y=x + 0.3 * moved(rng, 0, 0, 3, 0))
    assert (result.target_shifts_in, result.effects["direction"].tolist()) == (["c"], ["increases"])


def test_contrasts_between_categories(rng):
    dose = np.where(rng.random(ROWS) < np.repeat([0.2, 0.8, 0.5, 0.5], ROWS // 4), "low", "high")
    y = np.where(rng.random(ROWS) < np.where(dose == "low", 0.2, 0.7), "well", "ill")
    (effect,) = ask(dose=dose, y=y).effects.itertuples()
    assert (effect.level, effect.baseline, effect.outcome) == ("low", "high", "well")
    assert effect.low < -0.5 < effect.high < 0


def test_a_cause_held_fixed_in_one_batch(rng):
    x = np.where(BATCH == "b", 2.0, rng.normal(size=ROWS))
    assert ask(x=x, y=x + rng.normal(size=ROWS)).parents == ["x"]


@pytest.mark.parametrize("categorical", [False, True])
def test_eight_parents(rng, categorical):
    causes = {f"x{i}": moved(rng, *rng.normal(size=4) / 2) for i in range(8)}
    if categorical:
        causes = {name: values > 0 for name, values in causes.items()}
    y = sum(causes.values()) + rng.logistic(size=ROWS) / 1.5
    result = ask(**causes, y=y > 4 if categorical else y, other=rng.integers(2, size=ROWS))
    assert result.parents == sorted(causes)


def test_causes_that_act_only_jointly_pass_the_screen(rng):
    columns = {f"x{i:02}": rng.integers(2, size=ROWS) for i in range(30)}
    y = columns["x07"] ^ columns["x21"] ^ (rng.random(ROWS) < 0.1)
    assert ask(**columns, y=y).markov_boundary == ["x07", "x21"]


def test_near_duplicates_form_a_group(rng):
    x = moved(rng, 0, 1, -1, 0)
    result = ask(x=x, copy=x + 0.005 * rng.normal(size=ROWS), y=x + rng.normal(size=ROWS))
    assert result.indistinguishable == [["copy", "x"]]
    assert (result.status, result.undecided) == ("inconclusive", ["x", "copy"])
    assert warns(result, "cannot be told apart")


def test_a_second_sensor_with_shared_noise_is_not_named(rng):
    a, b, flicker = moved(rng, 0, 2, 0, 0), moved(rng, 0, 0, 2, 0), rng.normal(size=ROWS)
    sensor = 3 * a + 2 * b + 0.5 * flicker + 0.3 * rng.normal(size=ROWS)
    c = moved(rng, 0, 0, 0, 2)
    result = ask(a=a, b=b, c=c, sensor=sensor, y=a + 4 * b + c + flicker)
    assert result.parents == ["a", "b", "c"]
    assert roles(result)["sensor"] == "undecided"
    assert result.variables["p_confounded"].idxmax() == "sensor"


@pytest.mark.parametrize("pattern", ["scattered", "by batch"])
@pytest.mark.parametrize("categorical", [False, True])
def test_gaps_in_a_parent_do_not_promote_its_cause(rng, pattern, categorical):
    def follow(cause):
        values = 2 * cause + rng.normal(size=ROWS)
        return (values > 1) * 1.0 if categorical else values

    far = moved(rng, 0, 1, -1, 0.5)
    far = (far > 0) * 1.0 if categorical else far
    near = follow(far)
    y = follow(near)
    near[rng.random(ROWS) < 0.3 if pattern == "scattered" else BATCH == "d"] = np.nan
    result = ask(far=far, near=near, y=y)
    assert (result.likely_parents, result.target_shifts_in) == (["near"], [])


def test_autocorrelated_rows_get_a_warning(rng):
    x = moved(rng, 0, 2, -2, 0)
    assert warns(ask(x=x, y=x + lfilter([1], [1, -0.7], rng.normal(size=ROWS))), "autocorrelated")


def test_a_response_that_the_model_cannot_follow_keeps_its_parents(rng):
    a, b = moved(rng, 0, 1, 0, 0), moved(rng, 0, 0, 1, 0)
    y = a + b + np.sin(4 * a) * np.sin(4 * b) + 0.1 * rng.normal(size=ROWS)
    assert ask(a=a, b=b, y=y).parents == ["a", "b"]


def test_too_many_linked_columns_get_a_warning(rng):
    causes = {f"x{i}": rng.normal(size=ROWS) for i in range(40)}
    result = ask(**causes, y=sum(causes.values()) + rng.normal(size=ROWS))
    assert warns(result, "cap of 32 candidates")


def test_among_many_parents_a_column_that_follows_one_is_not_named(rng):
    causes = {f"x{i:02}": moved(rng, *rng.normal(size=4)) for i in range(20)}
    copies = {f"after_{name}": x + moved(rng, *rng.normal(size=4)) for name, x in causes.items()}
    result = ask(**causes, **copies, y=sum(causes.values()) + rng.normal(size=ROWS))
    assert result.variables.loc[list(copies), "p_parent"].max() < 0.75
    assert len(result.parents) >= 18


@pytest.mark.parametrize("method", ["evidence", "dynamics", "auto"])
def test_require_forbid_and_ignore_are_obeyed(rng, method):
    cause, idle = moved(rng, 0, 1, -1, 0) > 0, rng.integers(2, size=(2, ROWS))
    y = cause ^ (rng.random(ROWS) < 0.1)
    frame = pd.DataFrame({"cause": cause, "idle": idle[0], "gone": idle[1], "y": y})
    result = firstcause.discover(
        frame, "y", BATCH, method, require="idle", forbid=["cause"], ignore="gone"
    )
    assert result.parents == ["idle"]
    assert roles(result) == {"cause": "child", "idle": "parent"}
    if method == "dynamics":
        assert result.variables["p_parent"].isna().all()
    else:
        assert result.variables["p_parent"].tolist() == [0, 1]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"require": "x", "forbid": "x"}, "both required and forbidden"),
        ({"require": "y"}, "cannot cause itself"),
        ({"require": "xx"}, "Did you mean 'x'"),
        ({"forbid": "xx"}, "Did you mean 'x'"),
        ({"ignore": "x"}, "No usable column"),
        ({"seed": -1}, "seed"),
        ({"window": 20}, "trains none"),
        ({"max_rows": 3}, "max_rows="),
    ],
)
def test_contradictory_options_are_refused(rng, options, words):
    with pytest.raises(firstcause.InputError, match=words):
        ask(options=options, x=rng.normal(size=ROWS), y=rng.normal(size=ROWS))


def test_the_transformer_feeds_the_candidates(rng):
    columns = {f"x{i:02}": rng.integers(3, size=ROWS) for i in range(20)}
    frame = pd.DataFrame({**columns, "y": (columns["x03"] + rng.integers(2, size=ROWS)) // 2})
    alone = firstcause.discover(frame, "y", BATCH, "evidence")
    both = firstcause.discover(frame, "y", BATCH)
    assert set(both.dynamics.ranking[:3]) <= set(both.shifts)
    assert set(alone.shifts) < set(both.shifts)
    assert both.variables.loc["x03", "learned_at"] > 0


@pytest.mark.parametrize("max_rows", [None, 40_000])
def test_thousands_of_tiny_batches_do_not_turn_children_into_parents(max_rows):
    world = firstcause.simulate(batches=4000, rows=10, environments=5, seed=2)
    result = firstcause.discover(world.frame, "Y", "batch", "evidence", max_rows=max_rows)
    assert (result.parents, result.target_shifts_in) == (sorted(world.truth.parents), [])
