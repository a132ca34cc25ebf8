"""Faults that the reader mends by default, each beside the look-alike that it must leave alone."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest

import firstcause


@pytest.fixture
def study(rng):
    x, w = rng.normal(20, 1, 1000), rng.normal(size=1000)
    y = 0.8 * x + w + rng.normal(size=1000)
    columns = {"x": x, "w": w, "y": y, "child": y + rng.normal(size=1000)}
    return pd.DataFrame({"site": np.repeat(list("abcde"), 200), **columns}).round(3)


def values(table, name):
    return table.columns[table.index(name)].values


@pytest.mark.parametrize("codes", [[-999], [9999], [-99, -98], [999.9], [-1], [-999, 999]])
def test_a_far_repeated_code_is_missing(study, load, codes):
    study.loc[:5, "x"] = np.resize(codes, 6)
    table = load(study, batch="site")
    assert np.flatnonzero(np.isnan(values(table, "x"))).tolist() == list(range(6))
    assert not table.warnings
    assert values(load(study, batch="site", as_is="x"), "x")[0] == codes[0]


@pytest.mark.parametrize(
    ("cells", "kept"),
    [
        ([1, 2, 9], 2),
        ([1, 2, 3, 4, 5, 99], 5),
        ([1, 3, 9], 3),
        ([-1, 0, 1], 3),
        ([0, 100, 110], 3),
        ([*range(20, 96), 99], 77),
        ([*range(20), 640], 21),
    ],
)
def test_codes_are_told_from_settings_and_real_extremes(load, rng, cells, kept):
    table = load({"v": cells * 10, "w": rng.normal(size=10 * len(cells))})
    column = table.columns[0]
    assert len(np.unique(column.values[column.observed])) == kept


@pytest.mark.parametrize(("sign", "limit"), [("<", 19.5), ("<= ", 20), (">", 20.5), ("≥", 20)])
def test_cells_beyond_a_limit_keep_the_slope(study, load, sign, limit):
    beyond = study.x < limit if "<" in sign else study.x > limit
    table = load(study.assign(x=study.x.astype(str).mask(beyond, f"{sign}{limit}")), batch="site")
    assert values(table, "x")[beyond].mean() == pytest.approx(study.x[beyond].mean(), abs=0.1)
    slopes = [np.polyfit(x, study.y, 1)[0] for x in (values(table, "x"), study.x)]
    assert slopes[0] == pytest.approx(slopes[1], abs=0.07)


def test_a_concentration_below_its_limit_stays_positive(load, rng):
    true = rng.lognormal(0, 1, 600)
    read = load({"c": np.where(true < 0.5, "<0.5", true.round(3).astype(str))}).columns[0].values
    assert read[true < 0.5].mean() == pytest.approx(true[true < 0.5].mean(), abs=0.04)


def test_a_few_bands_are_ordered(load):
    schema = load({"v": [">10", "5", "<5", "10"] * 10}).schema["v"]
    assert schema.categories == ("<5", "5", "10", ">10")


@pytest.mark.parametrize(
    "convert", [lambda x: 1.8 * x + 32, lambda x: 2.20462 * x, lambda x: x / 1000]
)
def test_a_change_of_unit_is_converted(study, load, convert):
    odd = study.assign(x=study.x.mask(study.site > "c", convert(study.x)))
    table = load(odd, batch="site")
    assert values(table, "x") == pytest.approx(study.x)
    assert "x changed its unit in batches 'd' and 'e'" in table.notes[0]
    assert values(load(odd, batch="site", as_is="x"), "x") == pytest.approx(odd.x)


def test_a_real_tenfold_rise_is_left_alone(study, load):
    rise = 9 * study.x * (study.site == "e")
    real = study.assign(x=study.x + rise, y=study.y + 0.8 * rise, child=study.child + 0.8 * rise)
    assert values(load(real, batch="site"), "x") == pytest.approx(real.x)


def test_groups_that_differ_in_every_way_keep_their_units(load):
    """As among species or regions, where some ratio is bound to be near a familiar factor."""
    for seed in range(30):
        rng = np.random.default_rng(seed)
        group = np.repeat(np.arange(12), 40)
        logs = rng.normal(0, 0.35, (4, 12))[:, group] + rng.normal(0, 0.2, (4, 480))
        frame = pd.DataFrame(np.exp(logs + rng.normal(0, 0.2, 480)).T, columns=list("abcd"))
        table = load(frame.assign(group=[f"g{each}" for each in group]), batch="group")
        assert table.converted == ()
        assert not any("other units" in warning for warning in table.warnings)


def test_a_rise_that_is_only_near_a_familiar_factor_is_real(load, rng):
    load_level = rng.normal(size=2000)
    latency = np.exp(0.2 * load_level + rng.normal(0, 0.25, 2000)) * np.repeat([1, 2.0], 1000)
    frame = {"load": load_level, "latency": latency, "week": np.repeat(["old", "new"], 1000)}
    assert values(load(frame, batch="week"), "latency") == pytest.approx(latency)


def test_copied_rows_are_left_out(study, load, content):
    twice = pd.concat([study, study[::3], study[:50].assign(site="e")])
    assert content(load(twice, batch="site")) == content(load(study, batch="site"))
    assert load(twice, batch="site", keep_duplicates=True).n_rows == len(twice)


def test_rows_that_agree_by_chance_stay(load, rng):
    answers = pd.DataFrame(rng.integers(3, size=(2000, 6)))
    idle = pd.DataFrame(rng.lognormal(size=(1000, 8)) * (rng.random((1000, 1)) < 0.6))
    assert (load(answers).n_rows, load(idle).n_rows) == (2000, 1000)


def _answer(frame, **options):
    return firstcause.discover(frame, "y", method="evidence", **options)


def test_a_plain_subject_is_used_where_rows_depend_on_it(rng):
    patient = rng.permutation(np.arange(600) // 6)
    x, level = rng.normal(size=600), rng.normal(0, 2, (2, 100))[:, patient]
    frame = pd.DataFrame({"patient": [f"P{n}" for n in patient], "x": x, "z": level[0] + x[::-1]})
    frame["y"] = x + level[1] + rng.normal(size=600)
    found = _answer(frame)
    assert found.variables.equals(_answer(frame, subject="patient").variables)
    assert any("Took patient for the subject" in note for note in found.notes)
    for other in (_answer(frame, as_is="patient"), _answer(frame.assign(y=x + x[::-1]))):
        assert not any("Took" in note for note in other.notes)


def test_a_plain_time_is_used_where_rows_depend_on_it(rng):
    drift, x = np.linspace(0, 6, 600), rng.normal(size=600)
    frame = pd.DataFrame({"when": pd.date_range("2024", periods=600, freq="h"), "x": x})
    frame = frame.assign(odometer=drift + rng.normal(0, 0.1, 600), y=x + drift)
    frame["y"] += rng.normal(size=600)
    found = _answer(frame.sample(frac=1, random_state=0))
    assert found.variables.p_linked.to_dict() == pytest.approx({"x": 1, "odometer": 0}, abs=0.3)


@pytest.mark.parametrize(
    "stamps",
    [
        ["Feb-70", "Jan-99", "Mar-01", "Dec-68"],
        ["01-Feb-70", "31-Dec-99", "01-Jan-00", "1 Jan 68"],
        ["Feb 1, 70", "Dec 31, 99", "Jan 1, 00", "Jan 2, 00"],
        ["20-Jan", "02-Feb", "15-Feb", "1-Mar"],
        ["Jan", "Feb", "April", "Dec"],
        ["3 days", "2 weeks", "3 months", "1 year"],
        ["day 10", "week 2", "week 4", "month 2"],
        ["1st", "2nd", "3rd", "10th"],
    ],
)
def test_stamps_are_ordered_as_people_mean_them(load, rng, stamps):
    times = load({"t": stamps * 5, "v": rng.normal(size=20)}, time="t").times
    assert np.all(np.diff(times.values[:4]) > 0)


@pytest.mark.parametrize("write", [pyreadstat.write_dta, pyreadstat.write_sav])
def test_value_labels_keep_their_numbers(load, rng, tmp_path, write):
    frame = pd.DataFrame({"dose": rng.choice([0.0, 1, 5], 60), "pain": np.arange(60.0) % 21})
    labels = {"dose": {0: "none", 1: "low", 5: "high"}, "pain": {0: "no pain", 20: "worst"}}
    path = tmp_path / f"t.{write.__name__[-3:]}"
    write(frame, path, variable_value_labels=labels)
    table = load(path)
    assert (table.schema["dose"].categories, table.schema["dose"].order) == (
        ("none", "low", "high"),
        (0, 1, 5),
    )
    assert values(table, "pain").tolist() == frame.pain.tolist()


@pytest.mark.parametrize(("start", "censored"), [(1, True), (1978, False)])
def test_a_calendar_year_is_no_duration(rng, start, censored):
    frame = pd.DataFrame({"x": rng.normal(size=300), "death": rng.integers(2, size=300)})
    frame["year"] = start + rng.integers(30, size=300)
    result = firstcause.discover(frame, "year", method="evidence")
    assert ("event" in result.settings) == censored
