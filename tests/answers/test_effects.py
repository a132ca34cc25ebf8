"""Effects against closed forms and known mechanisms."""

import json
import re
from dataclasses import asdict, replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import expit
from scipy.stats import t, ttest_ind

from firstcause.core.background import Background, indicators
from firstcause.core.column import Column
from firstcause.core.series import Series
from firstcause.core.table import Table
from firstcause.discovery.effects import estimate_sizes

pytestmark = pytest.mark.filterwarnings("error")

ROWS = 1200
BATCH = np.arange(ROWS) % 4


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def column(name, values):
    if isinstance(values, pd.Categorical):
        ranks = tuple(map(float, range(len(values.categories)))) if values.ordered else None
        return Column(name, values.codes.astype(np.int32), tuple(values.categories), ranks)
    if values.dtype.kind in "bU":
        return column(name, pd.Categorical(values.astype(str)))
    return Column(name, values.astype(float))


def table_of(batch=BATCH, rows=None, **columns):
    names = tuple(f"b{at}" for at in range(batch.max() + 1))
    typed = tuple(column(*each) for each in columns.items())
    return Table(typed, batch.astype(np.int32), names, rows=rows)


def estimate(adjusted_for=(), left_out=(), **columns):
    table = table_of(**columns)
    parents = [name for name in table.names if name not in ("y", *adjusted_for)]
    held = dict.fromkeys(parents, (*parents, *adjusted_for))
    estimates = estimate_sizes(table, "y", held, left_out)
    json.dumps([asdict(effect) for effect in estimates.effects], allow_nan=False)
    return estimates


def test_one_binary_parent_gives_the_textbook_difference_of_proportions():
    x = np.arange(3000) >= 1000
    y = np.arange(3000) % 10 < np.where(x, 6, 3)
    (effect,) = estimate(batch=np.zeros(3000, int), x=x, y=y).effects
    assert (effect.outcome, effect.size) == ("True", pytest.approx(0.3, abs=1e-3))
    error = (0.3 * 0.7 / 1000 + 0.6 * 0.4 / 2000) ** 0.5
    assert effect.high - effect.size == pytest.approx(1.96 * error, rel=0.01)


def test_slope_and_robustness_match_a_fit_with_an_intercept_for_each_batch(rng):
    x, z = rng.normal(BATCH), rng.normal(size=ROWS)
    y = 0.5 * x + z + 3 * BATCH + rng.normal(size=ROWS)
    effect, _ = estimate(x=x, z=z, y=y).effects
    design = np.column_stack([x, z, np.eye(4)[BATCH]])
    slopes, (squares,), *_ = np.linalg.lstsq(design, y)
    f2 = slopes[0] ** 2 / (squares * np.linalg.inv(design.T @ design)[0, 0])
    assert effect.size == pytest.approx(slopes[0], rel=1e-5)
    assert effect.robustness == pytest.approx((np.sqrt(f2**2 + 4 * f2) - f2) / 2, rel=1e-4)
    assert effect.low < 0.5 < effect.high


def test_a_batch_with_its_own_mechanism_is_left_out(rng):
    x = rng.normal(size=ROWS)
    y = np.where(BATCH == 3, 0, 2 * x) + rng.normal(size=ROWS)
    estimates = estimate(x=x, y=y, left_out=["b3"])
    assert estimates.effects[0].size == pytest.approx(2, abs=0.1)
    everywhere = estimate(x=x, y=y, left_out=["b0", "b1", "b2", "b3"])
    assert (everywhere.effects[0].n_rows, everywhere.notes) == (ROWS, [])


def test_a_likely_parent_is_held_fixed_and_gets_no_effect(rng):
    a = rng.normal(size=ROWS)
    m = 4 * a + rng.normal(size=ROWS)
    (effect,) = estimate(a=a, m=m, y=rng.normal(m - 3 * a), adjusted_for=["m"]).effects
    assert (effect.parent, effect.size) == ("a", pytest.approx(-3, abs=0.3))


@pytest.mark.parametrize("factor", [10, 1e6, 1e200])
@pytest.mark.parametrize(("cell", "classes"), [("x", False), ("y", False), ("x", True)])
def test_a_mistyped_cell_moves_nothing_and_its_row_is_named(rng, cell, classes, factor):
    x = rng.normal(1200, 15, ROWS)
    y = rng.normal(0.01 * x)
    data = {"x": x, "y": y > 12 if classes else y}
    (clean,) = estimate(**data).effects
    data[cell][41] *= factor
    estimates = estimate(**data, rows=np.arange(ROWS) + 100)
    assert estimates.effects[0].size == pytest.approx(clean.size, rel=0.05)
    (warning,) = estimates.warnings
    assert "data row 142," in warning


def test_rows_that_jump_together_are_left_out(rng):
    x = rng.normal(size=ROWS)
    y = rng.normal(x)
    x[:10], y[:10] = rng.normal(30, 3, 10), rng.normal(-30, 3, 10)
    estimates = estimate(x=x, y=y)
    assert estimates.effects[0].size == pytest.approx(1, abs=0.1)
    assert "rows 1, 2, 3, 4, 5, 6, 7, 8, 9 and 10," in estimates.warnings[0]


@pytest.mark.parametrize("kind", ["category", "spike", "threshold", "zeros", "small batch"])
def test_a_rare_but_real_event_is_no_outlier(rng, kind):
    x, rare, noise = rng.normal(size=ROWS), np.arange(ROWS) < 12, rng.normal(size=ROWS)
    data = {
        "category": {"x": rare, "y": 50 * rare + noise},
        "spike": {"x": x + 100 * rare, "y": x + 100 * rare + noise},
        "threshold": {"x": x, "y": 50 * (x > 2.3) + noise},
        "zeros": {"x": x, "y": rare * np.exp(x)},
        "small batch": {"x": x, "y": x + 50 * rare + noise, "batch": rare * 1},
    }[kind]
    estimates = estimate(**data)
    assert (len(estimates.effects), estimates.warnings) == (1, [])


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng, mean: rng.poisson(mean),
        lambda rng, mean: mean * rng.lognormal(-0.5, 1, len(mean)),
        lambda rng, mean: mean + rng.standard_t(2, len(mean)),
    ],
    ids=["counts", "lognormal", "heavy tails"],
)
def test_awkward_targets_with_batch_offsets_keep_their_coverage(rng, draw):
    runs = []
    for _ in range(120):
        x = rng.normal(0.3 * BATCH)
        mean = np.exp(0.4 * x + 0.2 * BATCH)
        (effect,), truth = estimate(x=x, y=draw(rng, mean)).effects, 0.4 * mean.mean()
        runs.append([effect.low < truth < effect.high, effect.size / truth])
    coverage, ratio = np.mean(runs, axis=0)
    assert coverage >= 0.9
    assert ratio == pytest.approx(1, abs=0.04)


def test_a_parent_that_is_constant_in_each_batch_is_judged_on_the_batches(rng):
    batch, dose = np.arange(ROWS) % 6, np.arange(6.0)
    y = rng.normal((2 * dose + [1, -1, 1, -1, 1, -1])[batch])
    (effect,) = estimate(batch=batch, dose=dose[batch], y=y).effects
    line = sm.OLS(np.bincount(batch, y) / 200, sm.add_constant(dose)).fit(cov_type="HC2")
    assert (effect.size, effect.n_batches) == (pytest.approx(line.params[1], rel=1e-5), 6)
    assert t.ppf(0.975, 4) < (effect.high - effect.size) / line.bse[1] < t.ppf(0.975, 2)


def test_a_parent_that_cannot_be_told_from_the_batch_gets_no_effect(rng):
    x, arm = rng.normal(size=ROWS), BATCH % 2
    estimates = estimate(batch=arm, arm=arm > 0, x=x, y=rng.normal(x + arm))
    assert [effect.parent for effect in estimates.effects] == ["x"]
    assert "No size is given for arm = True" in estimates.warnings[0]
    estimates = estimate(flat=0 * x, same=x > 9, y=rng.normal(x))
    assert estimates.effects == []
    assert "No size is given for flat and same" in estimates.warnings[0]


def test_a_column_that_another_determines_is_sized_without_it(rng):
    day, x = rng.integers(3, size=ROWS), rng.normal(size=ROWS)
    y = rng.normal(x + 2 * (day == 2))
    estimates = estimate(day=np.array(["fri", "mon", "sun"])[day], weekend=day == 2, x=x, y=y)
    assert [effect.size for effect in estimates.effects] == pytest.approx([0, 2, 2, 1], abs=0.2)
    assert (estimates.held["weekend"], estimates.warnings) == (["weekend", "x"], [])
    assert "day and weekend" in estimates.notes[0]


def test_the_usual_range_follows_the_curve(rng):
    x = rng.normal(size=ROWS)
    (effect,) = estimate(x=x, y=rng.normal(3 * np.tanh(2 * x), 0.3)).effects
    assert (effect.usual_low, effect.usual_high) == pytest.approx((-1.28, 1.28), abs=0.1)
    assert effect.usual_change == pytest.approx(6 * np.tanh(2.56), abs=0.2)
    assert effect.direction == "increases"
    assert estimate(x=x, y=rng.normal(x**2)).effects[0].direction == "both"


def test_ordered_columns_have_one_trend(rng):
    grades, steps = list("edcba"), rng.integers(5, size=ROWS)
    x = pd.Categorical.from_codes(steps, grades, ordered=True)
    y = pd.Categorical.from_codes(rng.binomial(4, 0.1 + 0.2 * steps), grades, ordered=True)
    estimates = estimate(x=x, y=y)
    (effect,) = estimates.effects
    assert (effect.level, effect.outcome, effect.usual_steps) == (None, None, "e to a")
    assert effect.size == pytest.approx(0.8, abs=0.06)
    assert estimates.notes == ["Sizes count y in steps, from 0 for e to 4 for a."]


def test_the_rare_class_is_the_one_reported(rng):
    x = rng.normal(size=ROWS)
    chance = expit(x - 3)
    (effect,) = estimate(x=x, y=np.where(rng.random(ROWS) < chance, "fail", "pass")).effects
    assert effect.outcome == "fail"
    assert effect.low < np.mean(chance * (1 - chance)) < effect.high


def test_a_category_with_a_handful_of_rows_is_flagged_and_is_no_baseline(rng):
    kind = np.where(np.arange(ROWS) < 5, "a", np.where(rng.random(ROWS) < 0.7, "b", "c"))
    estimates = estimate(kind=kind, y=(rng.random(ROWS) < 0.3) & (kind != "a"))
    rare, _ = estimates.effects
    assert (rare.level, rare.baseline, rare.n_rows) == ("a", "b", 5)
    assert rare.high - rare.low > 0.2
    assert "handful of rows have kind = a (5)" in estimates.warnings[0]


def test_dummies_are_stated_against_one_of_them(rng):
    coat = rng.integers(3, size=ROWS)
    dummies = {name: coat == at for at, name in enumerate(("bare", "matt", "wax"))}
    effects = estimate(**dummies, y=rng.normal(coat)).effects
    assert [(e.parent, e.baseline) for e in effects] == [("matt", "bare"), ("wax", "bare")]
    assert [effect.size for effect in effects] == pytest.approx([1, 2], abs=0.2)


def test_too_few_complete_rows_give_a_warning(rng):
    x = np.where(np.arange(ROWS) < 4, rng.normal(size=ROWS), np.nan)
    estimates = estimate(x=x, y=rng.normal(size=ROWS))
    assert (estimates.effects, "Too few rows" in estimates.warnings[0]) == ([], True)


@pytest.mark.parametrize("unit", [1e-150, 1, 1e150])
def test_an_exact_product_is_sized_in_any_unit(rng, unit):
    a, b = rng.normal(3, size=(2, ROWS))
    of_a, of_b = estimate(a=a * unit, b=b, y=a * b * unit).effects
    assert (of_a.size, of_b.size / unit) == pytest.approx((b.mean(), a.mean()), rel=1e-5)


def test_a_censored_duration_gets_hazard_ratios(rng):
    age, drug = rng.normal(60, 10, ROWS), rng.random(ROWS) < 0.5
    days, end = rng.exponential(np.exp(-0.03 * age + 0.7 * drug + BATCH)), rng.exponential(2, ROWS)
    table = table_of(age=age, drug=drug, y=np.minimum(days, end))
    table = replace(table, event=Column("died", 1.0 * (days < end)))
    of_age, of_drug = estimate_sizes(table, "y", {"age": ["drug"], "drug": ["age"]}).effects
    assert (of_drug.measure, of_drug.direction) == ("hazard_ratio", "decreases")
    oracle = sm.PHReg(np.minimum(days, end), np.column_stack([age, drug]), days < end, strata=BATCH)
    expected = np.exp(oracle.fit().conf_int())
    assert (of_age.low, of_age.high) == pytest.approx(expected[0], rel=0.001)
    assert (of_drug.low, of_drug.high) == pytest.approx(expected[1], rel=0.01)
    assert of_age.usual_change == pytest.approx(
        of_age.size ** (of_age.usual_high - of_age.usual_low), rel=1e-4
    )


def panel_of(subject, **columns):
    table = table_of(batch=0 * subject, **columns)
    background = Background((indicators(subject),), nested=True)
    series = Series(np.arange(len(subject)), np.full(len(subject), -1), 0.0, background)
    return replace(table, subjects=Column("person", subject.astype(np.int32), ()), series=series)


def test_an_arm_is_sized_between_subjects_and_a_changing_cause_within_them(rng):
    subject = np.arange(ROWS) % 8
    level, arm = rng.normal(0, 2, 8)[subject], subject < 4
    x = rng.normal(level)
    y = rng.normal(x + 3 * arm + level)
    table = panel_of(subject, arm=arm, x=x, y=y)
    of_arm, of_x = estimate_sizes(table, "y", {"arm": [], "x": ["arm"]}).effects
    means = np.bincount(subject, y) / 150
    interval = ttest_ind(means[:4], means[4:]).confidence_interval()
    assert (of_arm.low, of_arm.high) == pytest.approx(interval, abs=0.02)
    assert (of_arm.n_subjects, of_x.n_subjects) == (8, None)
    assert of_x.size == pytest.approx(1, abs=0.1)


def test_no_size_names_a_subject_or_a_category_of_under_five_rows(rng):
    subject = np.arange(ROWS) % 8
    kind = np.where(np.arange(ROWS) < 4, "secret", np.where(rng.random(ROWS) < 0.5, "a", "b"))
    table = panel_of(
        subject, name=np.char.add("Dr ", subject.astype(str)), kind=kind, y=rng.normal(subject)
    )
    estimates = estimate_sizes(table, "y", {"name": ["kind"], "kind": ["name"]})
    assert [effect.level for effect in estimates.effects] == ["b"]
    assert not re.search("Dr|secret", repr(estimates))


def test_a_category_that_fills_a_batch_is_compared_between_batches(rng):
    batch = np.arange(ROWS) % 8
    kind = np.where(batch > 5, "c", np.where(rng.random(ROWS) < 0.5, "a", "b"))
    y = rng.normal(1.0 * (kind != "a") + rng.normal(size=8)[batch])
    assert [e.n_batches for e in estimate(batch=batch, kind=kind, y=y).effects] == [None, 8]


def test_a_column_that_is_mostly_missing_is_not_held_fixed(rng):
    x, z = rng.normal(size=(2, ROWS))
    y = rng.normal(x + z)
    z[100:] = np.nan
    estimates = estimate(x=x, z=z, y=y)
    assert [effect.n_rows for effect in estimates.effects] == [ROWS, 100]
    assert "do not hold z fixed" in estimates.notes[0]


def test_a_curve_that_flattens_says_where(rng):
    x = rng.uniform(0, 100, ROWS)
    (effect,) = estimate(x=x, y=rng.normal(np.minimum(x, 50), 3)).effects
    assert (effect.flat_below, effect.flat_above) == (None, pytest.approx(50, abs=5))
    bounds = effect.usual_change_low, effect.usual_change_high
    assert bounds == pytest.approx([50 - effect.usual_low] * 2, abs=2)
    (effect,) = estimate(x=x, y=rng.normal(x + x**2 / 100, 3)).effects
    assert (effect.flat_below, effect.flat_above) == (None, None)


def test_the_usual_range_gives_away_no_extreme(rng):
    x = np.where(np.arange(ROWS) < 60, rng.uniform(1, 9, ROWS), 0)
    (effect,) = estimate(x=x, y=rng.normal(x)).effects
    assert 0 == effect.usual_low < effect.usual_high < np.sort(x)[-3]


def test_a_long_logistic_fit_pools_only_the_rarest_of_very_many_categories(rng):
    shares = 1 / np.arange(1, 201)
    site, x = rng.choice(200, 20_000, p=shares / shares.sum()), rng.normal(size=20_000)
    y = rng.random(20_000) < expit(x + (site == 1))
    found = estimate(batch=0 * site, site=np.char.mod("s%03d", site), x=x, y=y)
    sizes = {effect.level: effect for effect in found.effects}
    assert found.notes == ["Sizes tell apart only the 31 commonest categories of site."]
    assert len(sizes) == 31
    assert sizes["s001"].low < np.mean(expit(x + 1) - expit(x)) < sizes["s001"].high
