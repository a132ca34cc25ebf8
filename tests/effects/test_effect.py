"""`effect` on small studies whose total effect is known."""

import networkx
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy.special import expit

import firstcause

TIERS = {"tiers": [["z", "g"], ["t"], ["m"], ["y"], ["c"]]}


def study(rows=900, seed=0, confounding=1.0, modified=0.0):
    """z confounds, m mediates and c is a collider. The total effect is 1 + 2 * 0.5."""
    rng = np.random.default_rng(seed)
    z, g, *noise = rng.normal(size=(5, rows))
    t = 1 * (rng.random(rows) < expit(confounding * z))
    m = 2 * t + noise[0]
    y = t + 0.5 * m + z + 0.5 * z**2 + modified * t * (g > 0) + noise[1]
    return pd.DataFrame(
        {
            "z": z,
            "g": np.where(g > 0, "old", "young"),
            "t": t,
            "m": m,
            "y": y,
            "c": t + y + noise[2],
        }
    )


def covers(result, truth, width):
    return result.low < truth < result.high < result.low + width


@pytest.fixture(scope="module")
def found():
    return firstcause.effect(study(), "t", "y", knowledge=TIERS)


def test_the_total_effect_leaves_mediators_and_colliders_out(found):
    assert covers(found, 2, 0.5)
    assert (sorted(found.adjusted), found.method) == (["g", "z"], "doubly robust")
    assert found.balance.set_index("column").after.abs().max() < 0.1 < found.balance.before.max()
    assert 0.1 < found.robustness < 1


def test_the_effect_is_split_by_its_mediator(found):
    assert found.mediation["size"].tolist() == pytest.approx([1, 1], abs=0.25)


def test_an_open_order_gives_both_readings_and_a_question():
    result = firstcause.effect(study()[["z", "t", "m", "y"]], "t", "y", before="z")
    sizes = result.alternatives["size"]
    assert result.low < min(sizes) < 1.3 < 1.7 < max(sizes) < result.high
    assert result.questions["column"][0] == "m"


def test_a_given_adjustment_set_is_obeyed():
    result = firstcause.effect(study(), "t", "y", adjust=[])
    arms = study().groupby("t").y.mean()
    assert (result.adjusted, result.size) == ([], pytest.approx(arms[1] - arms[0]))


def test_poor_overlap_narrows_the_population_and_says_so():
    result = firstcause.effect(study(2000, confounding=5), "t", "y", knowledge=TIERS)
    assert covers(result, 2, 1)
    assert result.contrasts.share[0] < 0.8
    assert f"{result.contrasts.share[0]:.0%}" in result.summary


def test_the_treated_have_their_own_effect():
    frame = study(3000, seed=1)
    frame["y"] += frame.t * frame.z
    result = firstcause.effect(frame, "t", "y", on="treated", knowledge=TIERS)
    assert covers(result, 2 + frame.z[frame.t == 1].mean(), 0.5)


def test_groups_are_compared_when_asked_and_when_they_plainly_differ(found):
    frame = study(modified=1.5)
    groups = firstcause.effect(frame, "t", "y", by="g", knowledge=TIERS).groups.set_index("level")
    assert groups["size"].to_dict() == pytest.approx({"old": 3.5, "young": 2}, abs=0.35)
    assert groups.p_differ.max() < 0.001
    assert set(firstcause.effect(frame, "t", "y", knowledge=TIERS).interactions["column"]) == {"g"}
    assert found.interactions.empty


def test_a_dose_has_a_curve_and_a_setting_outside_it_is_refused():
    z, *noise = np.random.default_rng(1).normal(size=(3, 800))
    frame = pd.DataFrame({"z": z, "t": (t := z + noise[0]), "y": 2 * np.tanh(t) + z + noise[1] / 2})
    result = firstcause.effect(frame, "t", "y", before="z", set={"t": [1]})
    doses = np.array([each["t"] for each in result.curve.settings])
    assert result.curve.expected.to_numpy() == pytest.approx(2 * np.tanh(doses), abs=0.35)
    assert result.scenarios.expected[0] == pytest.approx(2 * np.tanh(1), abs=0.2)
    with pytest.raises(firstcause.InputError, match="outside the data"):
        firstcause.effect(frame, "t", "y", set="t=30")


def test_a_small_factorial_is_a_plain_regression_with_best_settings():
    rng = np.random.default_rng(2)
    frame = pd.DataFrame(
        [(b, n, k) for b in "abcdef" for n in (0, 1) for k in (0, 1)], columns=[*"bnk"]
    )
    frame["y"] = 5 * frame.n - 4 * frame.k + rng.normal(size=24)
    result = firstcause.effect(frame, "n", "y", "b", randomised=["n", "k"])
    assert result.size == pytest.approx(smf.ols("y ~ n + k + b", frame).fit().params["n"])
    assert (result.method, result.robustness) == ("regression", None)
    assert {name: float(value) for name, value in result.best.settings[0].items()} == {
        "n": 1,
        "k": 0,
    }


def test_a_treatment_of_whole_subjects_is_judged_between_them():
    rng, who = np.random.default_rng(3), np.arange(400) // 20
    frame = pd.DataFrame({"who": who, "t": who % 2, "y": who % 2 + rng.normal(size=20)[who]})
    frame["y"] += rng.normal(0, 0.3, 400)
    result = firstcause.effect(frame, "t", "y", subject="who")
    means = smf.ols("y ~ t", frame.groupby("who").mean()).fit()
    assert [result.low, result.high] == pytest.approx(means.conf_int().loc["t"].tolist(), abs=0.1)


def test_a_censored_target_gives_a_hazard_ratio():
    frame, rng = study()[["z", "t"]], np.random.default_rng(4)
    until, end = rng.exponential(np.exp(0.7 * frame.t - 0.5 * frame.z)), rng.exponential(2, 900)
    frame = frame.assign(y=np.minimum(until, end), died=1 * (until < end))
    result = firstcause.effect(frame, "t", "y", event="died", before="z")
    assert result.scale == "hazard ratio"
    assert covers(result, np.exp(-0.7), 0.25)


@pytest.mark.parametrize("form", ["networkx", "dot", "dagitty"])
def test_knowledge_may_be_a_graph(found, tmp_path, form):
    edges = ["zt", "zy", "gy", "tm", "my", "ty", "tc", "yc"]
    arrows = "; ".join(" -> ".join(edge) for edge in edges)
    (tmp_path / "g.dot").write_text(f"digraph {{ {arrows} }}")
    graphs = {
        "networkx": networkx.DiGraph(map(tuple, edges)),
        "dot": tmp_path / "g.dot",
        "dagitty": f"dag {{ {arrows} }}",
    }
    result = firstcause.effect(study(), "t", "y", knowledge=graphs[form])
    assert sorted(result.adjusted) == sorted(found.adjusted)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"t": 1}, {}, "'t'"),
        ({}, {"knowledge": {"tiers": [["y"], ["t"]]}}, "stated to follow the target"),
        ({"g": ["rare"] * 2 + ["usual"] * 198}, {"by": "g"}, "too few rows"),
        ({}, {"adjust": "m", "after": "m"}, "would not give the total effect"),
        (dict(zip("tyk", np.eye(3)[:, np.arange(200) % 3], strict=True)), {}, "of one variable"),
        ({}, {"set": "t"}, "a column and a value"),
        ({"t": np.linspace(0, 1, 200) ** 2}, {"on": "treated"}, "no rows are the treated"),
    ],
)
def test_refusals(change, options, message):
    with pytest.raises(firstcause.InputError, match=message):
        firstcause.effect(study(200).assign(**change), "t", "y", **options)


def test_published_studies(public_data):
    folder = public_data / "studies"
    cohort = firstcause.effect(folder / "nsw-cps.csv", "treat", "re78", on="treated", before="*")
    assert 1000 < cohort.size < 2400
    quitting = firstcause.effect(
        folder / "nhefs.csv", "qsmk", "wt82_71", knowledge=folder / "nhefs.toml"
    )
    assert 3.0 < quitting.size < 3.9


def test_doubtful_paths_do_not_add_up_to_a_consequence(public_data):
    folder = public_data / "studies"
    cohort = firstcause.effect(folder / "nsw-cps.csv", "treat", "re78", on="treated")
    assert 1000 < cohort.size < 2400
    quitting = firstcause.effect(folder / "nhefs.csv", "qsmk", "wt82_71")
    assert {"age", "race", "wt71"} <= set(quitting.adjusted)
    star = public_data / "tables" / "star_class_size" / "measurements.csv"
    assert "treadssk" not in firstcause.effect(star, "classk", "tmathssk", "schidkn").adjusted


def test_correlated_traits_of_unstated_order_are_adjusted_for():
    rng = np.random.default_rng(0)
    traits = rng.normal(size=(3000, 8)) @ np.triu(rng.uniform(0.3, 0.8, (8, 8)))
    frame = pd.DataFrame(traits).add_prefix("z")
    frame["t"] = traits.sum(axis=1) / 4 + rng.normal(size=3000)
    frame["y"] = frame.t + traits.sum(axis=1) / 4 + rng.normal(size=3000)
    assert firstcause.effect(frame, "t", "y").size == pytest.approx(1, abs=0.1)
