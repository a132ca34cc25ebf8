"""What `discover` answers on rows in time, and on several rows a subject."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import firstcause

LOOP = {("valve", "temp"): 2, ("temp", "valve"): 1, ("temp", "defects"): 1}


def discover(frame, target="y", **options):
    return firstcause.discover(frame, target, method="evidence", **options)


@pytest.fixture(scope="module")
def results(loop):
    return firstcause.discover_all(loop, time="when", lags=3)


def arrows(edges):
    return {(e.cause, e.effect): e.lag for e in edges.itertuples() if e.directed}


def test_the_answer_names_the_column_and_its_lag(results):
    result = results["temp"]
    assert result.parents == ["valve"]
    assert "valve (lag 2)" in result.summary
    assert result.variables.loc["defects", ["role", "lag"]].tolist() == ["child", 1]
    (effect,) = result.effects.itertuples()
    assert effect.lag == 2
    assert effect.low < 0.6 < effect.high < 0.7


def test_feedback_is_two_arrows(results):
    assert arrows(results["temp"].edges) == arrows(results.edges) == LOOP
    for graph in (results.to_networkx(), results["temp"].to_networkx()):
        assert {(a, b): lag for a, b, lag in graph.edges(data="lag")} == LOOP
    assert min(results.adjacency.loc[pair] for pair in LOOP) >= 0.75
    assert results.to_html().count(' back" d=') == 1
    assert "There is feedback: temp also acts on valve." in results["temp"].to_html()


def test_the_order_of_rows_and_columns_plays_no_part(loop, results):
    shuffled = loop.sample(frac=1, random_state=0).iloc[:, ::-1]
    found = discover(shuffled, "temp", time="when", lags=3).variables.sort_index()
    expected = results["temp"].variables.sort_index()
    np.testing.assert_allclose(found.p_parent, expected.p_parent, atol=0.002)


def test_knowledge_holds_at_every_lag(loop):
    result = discover(loop, "temp", time="when", lags=2, forbid="valve", require="other")
    assert result.parents == ["other"]
    assert result.variables.loc["valve", "p_parent"] == 0
    required = discover(loop, "temp", time="when", lags=2, require="valve")
    assert arrows(required.edges) == LOOP


def test_without_lags_a_delayed_cause_is_found_at_its_lag(loop):
    result = discover(loop, "defects", time="when")
    assert result.parents == ["temp"]
    assert result.variables.loc["temp", "lag"] == LOOP["temp", "defects"]


def test_a_target_recorded_every_third_step_gets_its_size():
    rng = np.random.default_rng(0)
    rain = rng.normal(size=1500)
    y = np.where(np.arange(1500) % 3, np.nan, rng.normal(0.8 * np.roll(rain, 1)))
    frame = pd.DataFrame({"rain": rain, "air": rng.normal(size=1500), "y": y, "t": range(1500)})
    (effect,) = discover(frame, time="t", lags=2).effects.itertuples()
    assert (effect.parent, effect.lag) == ("rain", 1)
    assert effect.low < 0.8 < effect.high


def test_many_slow_columns_do_not_crowd_out_the_causes():
    rng = np.random.default_rng(0)
    x = lfilter([1], [1, -0.97], rng.normal(size=(15, 2000)))
    lags = {"x0": 1, "x1": 4, "x2": 2, "x3": 3}
    push = sum(0.5 * np.roll(x[int(name[1])], lag) for name, lag in lags.items())
    frame = pd.DataFrame({f"x{i}": each for i, each in enumerate(x)})
    frame = frame.assign(y=push + rng.normal(size=2000), t=range(2000))[10:]
    result = discover(frame, time="t", lags=4)
    assert result.variables.query("p_parent > 0.2")["lag"].to_dict() == lags


@pytest.mark.parametrize("lags", [0, 2])
@pytest.mark.parametrize("shared", ["nothing", "trend", "season"])
def test_shared_time_makes_no_cause(shared, lags):
    t, noise = np.arange(800), np.random.default_rng(lags).normal(size=(800, 4))
    common = {"nothing": 0 * t, "trend": (t / 300) ** 2, "season": 2 * np.sin(t * np.pi / 12)}
    values = noise.cumsum(axis=0) if shared == "nothing" else noise + common[shared][:, None]
    frame = pd.DataFrame(values, columns=list("abcy")).assign(t=t)
    assert discover(frame, time="t", lags=lags).parents == []


def test_change_points_are_reported_and_drawn(loop):
    frame = loop.assign(other=loop.other + 8 * (loop.when >= "2024-04-10"))
    result = discover(frame, "temp", time="when", lags=2)
    (change,) = result.change_points
    assert abs(pd.Timestamp(change) - pd.Timestamp("2024-04-10")) < pd.Timedelta(hours=12)
    assert list(result.batches) == ["from 2024-03-01 00:00", f"from {change}"]
    page = result.to_html()
    assert "temp over time" in page
    assert f"its level or its spread: {change}." in page


def test_subjects_own_levels_make_no_cause(panel):
    result = discover(panel, batch="site", subject="patient", time="visit")
    assert result.parents == ["a", "b"]
    assert result.variables.loc["sex", "p_parent"] < 0.5
    assert (result.effects.low < [0.8, -0.6]).all()
    assert (result.effects.high > [0.8, -0.6]).all()


def test_intervals_widen_where_subjects_respond_differently():
    rng = np.random.default_rng(0)
    who, x = np.arange(2000) // 50, rng.normal(size=2000)
    slopes = rng.normal(1, 0.5, 40)
    frame = pd.DataFrame({"who": who, "x": x, "y": slopes[who] * x + rng.normal(size=2000)})
    (effect,) = discover(frame, subject="who", require="x").effects.itertuples()
    assert (effect.high - effect.low) / 4 == pytest.approx(slopes.std() / np.sqrt(40), rel=0.25)


def test_without_the_options_notes_say_what_was_done(loop, panel):
    notes = " ".join(discover(pd.concat([loop, loop[:30]]), "temp").notes)
    assert "Took when for the time" in notes
    assert "Left out 30 duplicated rows" in notes
    notes = " ".join(discover(panel, batch="site").notes)
    assert "Took patient for the subject" in notes
    assert "If visit says when each row was recorded, pass it to --time." in notes


def test_an_arm_that_is_fixed_for_each_subject_is_judged_between_them(panel):
    frame = panel.assign(y=panel.y + 4 * panel.sex).rename(columns={"sex": "arm"})
    result = discover(frame, batch="site", subject="patient", time="visit", randomised="arm")
    arm = result.effects.set_index("parent").loc["arm"]
    assert (result.parents, arm.low < 4 < arm.high) == (["a", "arm", "b"], True)
    assert arm.high - arm.low > 1


def test_categories_that_repeat_by_chance_are_no_duplicates():
    first = np.random.default_rng(0).integers(3, size=(500, 1))
    codes = (first + (np.random.default_rng(1).random((500, 12)) < 0.1)) % 3
    warnings = discover(pd.DataFrame(codes, columns=list("abcdefghijky"))).warnings
    assert not any("duplicated" in warning for warning in warnings)


@pytest.mark.parametrize("max_rows", [None, 2000])
def test_the_warning_of_autocorrelation_stays_on_a_large_table(max_rows):
    x, y = lfilter([1], [1, -0.8], np.random.default_rng(0).normal(size=(2, 200_000)))
    warnings = discover(pd.DataFrame({"x": x, "y": y}), max_rows=max_rows).warnings
    assert any("autocorrelated (lag 1: 0.8" in each and "--time" in each for each in warnings)
