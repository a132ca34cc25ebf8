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


def test_causes_that_cancel_leave_the_target_held(plant):
    result = explain(plant(temp=2, dose=-4))
    assert (result.status, result.offsetting) == ("no_change", ["temp", "dose"])
    assert "held in period new, while temp and dose offset each other" in result.summary


def test_near_copies_are_one_group(plant):
    frame = plant(temp=3)
    frame["probe"] = frame.temp + np.random.default_rng(5).normal(0, 0.02, len(frame))
    result = explain(frame)
    assert set(result.groups["columns"][0]) == set(result.causes.index[:2]) == {"temp", "probe"}
    assert result.groups.share[0] > 0.9


def test_a_gauge_that_twitches_ranks_below_the_fault(plant):
    frame = plant(temp=20)
    frame["memory"] = 4e8 + 8192 * (frame.period == "new")
    assert explain(frame, None).causes.index[0] == "temp"


def test_an_open_direction_gives_both_readings_and_a_question(plant):
    frame = plant(temp=2)[["temp", "y", "period"]]
    frame["y"] += 2.0 * (frame.period == "new")
    frame["temp"] += 0.5 * (frame.period == "new")
    result = explain(frame)
    assert result.causes.low.temp < 0.05 < 0.5 < result.causes.high.temp
    assert result.questions.yes[0] == "--before temp"
    assert explain(frame, before="temp").causes.share.temp == pytest.approx(0.62, abs=0.1)


@pytest.mark.parametrize("n_items", [3, 12, 60])
def test_a_change_of_mix_for_any_number_of_categories(n_items):
    rng, worth = np.random.default_rng(6), np.linspace(-2, 2, n_items)
    tilts = np.exp(np.outer([0, 0.8], worth))
    item = np.concatenate([rng.choice(n_items, 1000, p=each / each.sum()) for each in tilts])
    frame = pd.DataFrame(
        {"item": [f"sku {n}" for n in item], "period": np.repeat(["old", "new"], 1000)}
    )
    result = explain(frame.assign(y=worth[item] + rng.normal(size=2000), w=rng.normal(size=2000)))
    assert result.causes.share["item"] > 0.85


def test_a_new_category_is_the_cause(plant):
    frame, rng = plant(), np.random.default_rng(7)
    kind = np.where(frame.period == "new", rng.choice([0, 1, 2, 2], 600), rng.integers(2, size=600))
    frame = frame.assign(y=frame.y + 3 * kind, kind=np.array(list("ABC"))[kind]).drop(
        columns="alarm"
    )
    assert named(explain(frame)) == ["kind"]


def test_the_segment_is_named(plant):
    frame = plant(900, 900).drop(columns="alarm").assign(store=np.resize(list("abcdef"), 1800))
    frame["y"] -= 6 * ((frame.store == "e") & (frame.period == "new"))
    (segment,) = explain(frame).segments.itertuples()
    assert (segment.column, segment.level, segment.share) == (
        "store",
        "e",
        pytest.approx(1, abs=0.2),
    )


@pytest.mark.parametrize("fault", ["fill", "copies", "unit"])
def test_faults_of_recording_are_no_change(plant, fault):
    frame = plant(100).assign(temp=lambda frame: frame.temp + 20)
    new = frame.period == "new"
    frame = {
        "fill": frame.assign(y=frame.y.mask(new & (frame.index % 9 == 0), -999)),
        "copies": pd.concat([frame[:410], *[frame[400:410]] * 20]),
        "unit": frame.assign(temp=frame.temp.mask(new, 1.8 * frame.temp + 32)),
    }[fault]
    result = explain(frame, None)
    assert (result.status, result.changed_unit) == ("no_change", ["temp"] * (fault == "unit"))


def test_a_cycle_sets_what_is_expected(plant):
    frame = plant(6, 24 * 14).drop(columns=["period", "alarm"])
    frame["at"] = pd.date_range("2024-01-01", periods=len(frame), freq="h")
    night = -8 * np.cos(2 * np.pi * frame["at"].dt.hour / 24)
    usual = frame.assign(temp=frame.temp + night, y=frame.y + night)
    options = {"time": "at", "since": "2024-01-15"}
    assert firstcause.explain(usual, "y", **options).status == "no_change"
    surge = 6.0 * (frame["at"] >= "2024-01-15")
    result = firstcause.explain(
        usual.assign(temp=usual.temp + surge, y=usual.y + surge), "y", **options
    )
    assert (named(result), result.change["size"]) == (["temp"], pytest.approx(6, abs=1.2))
    assert 'id="expected"' in result.to_html()


def test_the_seat_belt_law(public_data):
    frame = pd.read_csv(public_data / "incidents" / "seatbelts.csv")
    frame = frame[["month", "drivers", "kms", "PetrolPrice"]]
    result = firstcause.explain(frame, "drivers", time="month", since="1983-02")
    drivers = result.causes.loc["drivers"]
    assert (result.status, 0.09 < 1 - drivers.after / drivers.before < 0.19) == ("changed", True)


def test_the_headline_never_denies_a_change_that_its_interval_shows(plant):
    results = [explain(plant(seed=seed, y=0.25)[["y", "period"]]) for seed in range(12)]
    weak = [r for r in results if r.status == "no_change" and r.change["low"] > 0]
    assert weak
    assert all("more than sampling alone" in result.summary for result in weak)


def test_the_headline_credits_no_column_with_nothing(plant):
    frame = plant(26, 26, weather=1.5)[["weather", "period"]]
    result = explain(frame.assign(y=1998 + 2 * (frame.period == "new")))
    assert "About 0%" not in result.summary


@pytest.mark.parametrize("share", [0.5, 1])
def test_rows_with_none_of_the_baselines_dummies_are_a_change(plant, share):
    frame, rng = plant(), np.random.default_rng(1)
    other = (frame.period == "new") & (rng.random(len(frame)) < share)
    region = np.where(other, 3, rng.integers(3, size=len(frame)))
    dummies = {name: 1 * (region == code) for code, name in enumerate(["east", "south", "west"])}
    result = explain(frame.assign(**dummies), None)
    assert result.status == "changed"
    assert result.causes.index[0] in dummies
