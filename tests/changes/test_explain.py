"""`explain` on small systems whose changes, and so whose shares, are known."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from scipy.special import expit

import firstcause


def explain(frame, target="y", **options):
    return firstcause.explain(frame, target, "period", "new", **options)


def named(result, role="cause"):
    return list(result.causes.index[result.causes.role == role])


def test_shares_follow_the_paths_and_may_be_negative(plant):
    result = explain(plant(feed=3, dose=-2, y=0.6, weather=2))
    causes = result.causes
    assert result.status == "changed"
    assert named(result) == ["feed", "dose", "y"]
    assert causes.share[["feed", "dose", "y"]].tolist() == pytest.approx([1.2, -0.5, 0.3], abs=0.1)
    assert causes.share.sum() == pytest.approx(1)
    assert ((causes.low <= causes.share) & (causes.share <= causes.high)).all()
    assert causes.low.feed < 1.2 < causes.high.feed
    assert result.elsewhere == ["weather"]
    assert set(named(result, "followed")) == {"temp", "alarm"}
    assert causes.path.feed == ["feed", "temp", "y"]


def test_without_a_target_all_changes_are_ranked(plant):
    result = explain(plant(temp=1, weather=5), None)
    assert named(result) == ["weather", "temp"]
    assert result.causes.share.isna().all()


@pytest.mark.parametrize(
    ("how", "fault"),
    [
        ("level", 2),
        ("spread", lambda frame, rng: 2 * rng.normal(size=len(frame))),
        ("response", lambda frame, rng: 1.5 * frame.feed),
    ],
)
def test_it_says_how_a_mechanism_changed(plant, how, fault):
    result = explain(plant(temp=fault))
    assert named(result) == ["temp"]
    assert result.causes.how.temp == how
    assert result.measure == ("mean" if how == "level" else "spread")
    assert result.causes.share.temp > 0.9


@pytest.mark.parametrize(("rows", "shift"), [(5, 4), (1, 9)])
def test_a_few_rows_are_enough(plant, rows, shift):
    result = explain(plant(rows, 600, temp=shift))
    assert (result.status, named(result)) == ("changed", ["temp"])


def test_a_curved_effect_only_follows(plant):
    frame = plant(feed=2.5)
    frame["y"] = np.exp(frame.temp / 2) + 0.1 * frame.pop("weather")
    assert named(explain(frame.drop(columns="alarm"))) == ["feed"]


def test_missing_cells(plant):
    frame = plant(temp=2)
    numbers = frame.columns[:-1]
    frame[numbers] = frame[numbers].mask(np.random.default_rng(1).random((len(frame), 6)) < 0.2)
    frame.loc[frame.period == "new", "weather"] = np.nan
    result = explain(frame)
    assert named(result) == ["temp"]
    assert "no value in the changed rows" in result.set_aside["weather"]


@pytest.mark.parametrize("labels", [None, ("off", "on")])
def test_a_column_that_was_constant_until_the_fault(plant, labels):
    frame = plant(30)
    leak = (frame.period == "new") * (np.arange(len(frame)) % 3 > 0)
    frame["y"] += 6 * leak
    frame["alarm"] += 18 * leak
    frame["leak"] = leak * 7.5 if labels is None else np.where(leak, *labels[::-1])
    result = explain(frame)
    assert named(result) == ["leak"]
    assert result.causes.share.leak > 0.8


def test_a_target_that_was_constant_until_the_fault(plant):
    frame = plant(40, temp=6).drop(columns="alarm")
    frame["y"] = np.maximum(frame.temp - 4.5, 0)
    assert named(explain(frame))[0] == "temp"


def test_a_pass_or_fail_target(plant):
    frame = plant(800, 1600, temp=1.5).drop(columns="alarm")
    failed = np.random.default_rng(2).random(len(frame)) < expit(1.5 * frame.y - 3.5)
    result = explain(frame.assign(y=np.where(failed, "fail", "pass")))
    assert result.summary.startswith("The rate of y = fail rose from")
    assert result.causes.share.temp > 0.9


def test_nothing_changed(plant):
    result = explain(plant())
    assert (result.status, named(result)) == ("no_change", [])
    assert result.causes.share.isna().all()


def test_a_change_that_misses_the_target_is_no_change_in_it(plant):
    result = explain(plant(alarm=8))
    assert (result.status, result.elsewhere) == ("no_change", ["alarm"])


def test_slow_wandering_is_no_change():
    noise = np.random.default_rng(3).normal(size=(4, 900))
    frame = pd.DataFrame(lfilter([1], [1, -0.97], noise).T[300:], columns=list("abcy"))
    frame["period"] = np.repeat(["old", "new"], [450, 150])
    assert explain(frame, None).status == "no_change"
    # The same rows are a clear change once their order no longer shows the wandering.
    assert explain(frame.sample(frac=1, random_state=0), None).status == "changed"


def test_drift_is_judged_from_the_baselines_batches(plant):
    frame = plant(100, 600, temp=0.8)
    frame["lot"] = np.arange(700) // 100
    assert firstcause.explain(frame, None, "lot", 6, ignore="period").status == "changed"
    frame["temp"] += np.array([0.7, -0.9, 0.2, 1.0, -0.5, -0.4, 0])[frame.lot]
    frame = frame[["feed", "temp", "lot"]]
    assert firstcause.explain(frame, None, "lot", 6).status == "no_change"
    assert firstcause.explain(frame, None, "lot", 6, baseline=[4, 5]).n_baseline == 200


def test_a_call_graph_settles_what_the_rows_cannot():
    errors = np.r_[np.zeros(200), 0, 3, 5, 2, 4]
    frame = pd.DataFrame({"a": errors, "b": 2 * errors + errors**2 / 50, "y": errors / 3})
    frame["period"] = np.repeat(["old", "new"], [200, 5])
    for first, second in ("ab", "ba"):
        edges = [[first, "unmeasured"], ["unmeasured", second], [second, "y"]]
        result = explain(frame, knowledge={"edges": edges})
        assert result.causes.path.iloc[0] == [first, second, "y"]
        assert "unmeasured" in result.warnings[0]


def test_a_stated_intervention_is_believed(plant):
    assert explain(plant(temp=2), intervened={"new": ["dose"]}).causes.p_changed.dose > 0.9


def test_column_order_and_units_do_not_matter(plant):
    frame = plant(feed=2, dose=2)
    other = frame.assign(feed=frame.feed * 1e6 + 3, y=frame.y / 1e4).iloc[:, ::-1]
    kept = ["p_changed", "share"]
    first, second = (explain(each).causes[kept].sort_index() for each in (frame, other))
    pd.testing.assert_frame_equal(first, second, atol=0.02)


class TestTime:
    @staticmethod
    def dated(frame):
        days = pd.date_range("2024-01-01", periods=len(frame), freq="h")
        return frame.drop(columns="period").assign(at=days).sample(frac=1, random_state=0)

    def test_since(self, plant):
        frame = self.dated(plant(96, 240, temp=2))
        result = firstcause.explain(frame, "y", time="at", since="2024-01-11")
        assert (result.n_baseline, result.n_changed, named(result)) == (240, 96, ["temp"])

    @pytest.mark.parametrize(("rows", "shift"), [(200, 3), (4, 8)])
    def test_the_start_is_found(self, plant, rows, shift):
        result = firstcause.explain(self.dated(plant(rows, temp=shift)), "y", time="at")
        assert abs(result.n_baseline - 400) <= rows // 50
        assert named(result) == ["temp"]

    def test_no_start_is_found_where_nothing_changed(self, plant):
        assert firstcause.explain(self.dated(plant()), "y", time="at").status == "no_change"

    def test_the_mix_of_parallel_batches_is_a_cause(self, plant):
        frame, rng = plant().drop(columns="alarm"), np.random.default_rng(4)
        bad = rng.random(len(frame)) < np.where(frame.period == "new", 0.9, 0.2)
        frame = self.dated(frame.assign(y=frame.y + 2 * bad, line=np.where(bad, "B", "A")))
        result = firstcause.explain(frame, "y", "line", time="at", since="2024-01-17 16:00")
        assert named(result) == ["line"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"batch": "period"}, "Say which rows changed.*changed="),
        ({"batch": "period", "changed": "knew"}, "Did you mean 'new'"),
        ({"changed": "new"}, "all rows are in one.*batch="),
        ({"batch": "period", "changed": ["new", "old"]}, "baseline has 0 rows"),
        ({"batch": "period", "changed": "new", "baseline": "new"}, "both changed and the baseline"),
        ({"batch": "period", "baseline": "old"}, "Add changed="),
        ({"since": 5}, "Add time="),
        ({"time": "step", "since": 5, "changed": "new"}, "only one"),
        ({"time": "step", "since": 999}, "No row is as late.*0 to 59"),
        ({"time": "step", "since": 3}, "baseline has 3 rows"),
        ({"time": "step", "target": "yy"}, "Did you mean 'y'"),
        ({"time": "step", "require": "temp"}, "Add target="),
        ({"time": "step", "knowledge": {"edges": [["tmep", "y"]]}}, "Did you mean 'temp'"),
    ],
)
def test_refusals(plant, options, message):
    with pytest.raises(firstcause.InputError, match=message):
        firstcause.explain(plant(20, 40).assign(step=range(60)), **options)
