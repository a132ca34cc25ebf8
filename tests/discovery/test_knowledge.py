"""What the user states is obeyed, informs the rest, and is never shown as a finding."""

import json

import numpy as np
import pandas as pd
import pytest

import firstcause
from firstcause import InputError

ROWS = 900


@pytest.fixture(scope="module")
def chain():
    """w -> x -> y -> z, in two batches that do not differ, so that no direction shows."""
    w, x, y, z = np.random.default_rng(0).normal(size=(4, ROWS)).cumsum(axis=0)
    return pd.DataFrame({"w": w, "x": x, "y": y, "z": z, "site": np.resize(["a", "b"], ROWS)})


@pytest.fixture(scope="module")
def factory():
    return firstcause.example("factory", rows=200).frame


def ask(frame, **options):
    return firstcause.discover(frame, "y", "site", "evidence", **options)


@pytest.mark.parametrize(
    "options",
    [
        {"root": "w", "leaf": "z"},
        {"knowledge": {"tiers": [["w", "x"], ["y"], ["z"]]}},
        {"knowledge": {"no_edges": [("y", "x"), ("Z", "Y")]}},
    ],
    ids=["root and leaf", "tiers", "no edges"],
)
def test_knowledge_settles_a_chain(chain, options):
    assert "x" in ask(chain).undecided
    result = ask(chain, **options)
    assert (result.parents, result.variables.loc["z", "p_parent"]) == (["x"], 0)
    assert not result.variables["assumed"].any()
    assert any("data alone would not name x" in note for note in result.notes)


def test_knowledge_of_other_columns_informs_the_target(chain):
    alone, told = (ask(chain, **o).variables.loc["x", "p_parent"] for o in ({}, {"root": "w"}))
    assert told > alone + 0.1


def test_a_root_has_no_parents_whatever_the_data_say(factory):
    result = firstcause.discover(factory, "defect_rate", "line", "evidence", root="defect_rate")
    assert (result.status, result.variables["p_parent"].max()) == ("no_parents", 0)
    assert any("ruled out: " in w and "oven_temp -> defect_rate" in w for w in result.warnings)


@pytest.mark.parametrize("columns", [0, 20], ids=["narrow", "screened"])
def test_required_edges_hold_for_every_target(chain, columns):
    noise = np.random.default_rng(1).normal(size=(ROWS, columns + 1))
    frame = chain.join(pd.DataFrame(noise).add_prefix("n"))
    found = firstcause.discover_all(
        frame, ["y", "n0"], "site", "evidence", knowledge={"edges": [["n0", "y"]]}
    )
    given, reverse = found["y"].variables.loc["n0"], found["n0"].variables.loc["y"]
    assert (given["p_parent"], given["p_child"], given["assumed"]) == (1, 0, True)
    assert (reverse["p_parent"], reverse["p_child"], reverse["role"]) == (0, 1, "child")
    assert any("no sign of what you required: n0 -> y" in w for w in found["y"].warnings)


def test_true_knowledge_draws_no_warning(factory):
    tiers = [
        ["belt_speed", "supplier", "shift"],
        ["oven_temp"],
        ["defect_rate"],
        ["rework_minutes"],
    ]
    knowledge = {"tiers": tiers, "edges": [["supplier", "defect_rate"]]}
    result = firstcause.discover(factory, "defect_rate", "line", "evidence", knowledge=knowledge)
    assert (result.parents, result.warnings) == (["oven_temp", "supplier"], [])
    assert result.summary.endswith("caused by oven_temp, and by supplier as you assumed.")


def test_a_stated_intervention_on_the_target_leaves_the_effect_and_no_warning():
    rng, site = np.random.default_rng(0), np.repeat(list("abcd"), 300)
    x = rng.normal(np.repeat([0, 1, -1, 0], 300))
    frame = pd.DataFrame({"x": x, "y": 2 * x * (site != "d") + rng.normal(size=1200), "site": site})
    result = ask(frame, intervened={"d": ["y"], "b": ["x"], "c": "x"}, root="x")
    assert (result.parents, result.target_shifts_in, result.warnings) == (["x"], ["d"], [])
    assert result.effects["size"].item() == pytest.approx(2, abs=0.08)


def test_what_was_assumed_is_marked_everywhere(command, chain, tmp_path):
    chain.to_csv(tmp_path / "t.csv", index=False)
    (tmp_path / "k.toml").write_text('edges = [["x", "y"]]\n[intervened]\na = ["w"]\n', "utf-8-sig")
    done = command(
        *("discover", tmp_path / "t.csv", "--target", "y", "--batch", "site", "--leaf", "z"),
        *("--method", "evidence", "--knowledge", tmp_path / "k.toml", "--out", tmp_path / "run"),
    )
    assert done.out.startswith("You assumed that y is directly caused by x")
    (row,) = [line for line in done.out.splitlines() if line.startswith("  x ")]
    assert (">0.99" in row, "given" in row) == (False, True)
    assert "single batch" not in done.out
    assert pd.read_csv(tmp_path / "run/variables.csv", index_col=0).loc["x", "assumed"]
    assert "Assumed, not tested" in (tmp_path / "run/report.html").read_text()
    stated = {"edges": [["x", "y"]], "leaves": ["z"], "intervened": {"a": ["w"]}}
    assert json.loads((tmp_path / "run/result.json").read_text())["settings"]["knowledge"] == stated
    saved = firstcause.load(tmp_path / "run")
    assert saved.variables["assumed"].tolist() == [False, True, False]
    assert (
        ask(chain, knowledge=saved.settings["knowledge"]).to_dict()["variables"]
        == saved.to_dict()["variables"]
    )


def test_an_estimator_takes_knowledge(chain):
    selector = firstcause.CausalSelector(method="evidence", root=["w"], leaf=["z"])
    selector.fit(chain[["w", "x", "z"]], chain["y"], batch=chain["site"])
    assert selector.get_feature_names_out().tolist() == ["x"]


def test_an_ignored_column_may_stay_in_the_knowledge(chain):
    result = ask(chain, ignore="w", knowledge={"tiers": [["w", "x"], ["y"], ["z"]], "roots": ["w"]})
    assert result.parents == ["x"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"root": "ww"}, "Did you mean 'w'"),
        ({"intervened": {"c": ["x"]}}, "no batch 'c'"),
        ({"intervened": "x"}, "Write it as intervened"),
        ({"require": "x", "root": "y"}, "required and ruled out, since 'y' is a root"),
        ({"require": "x", "leaf": "x"}, "'x' is a leaf"),
        ({"require": "x", "knowledge": {"tiers": [["y"], ["x"]]}}, "ruled out by the tiers"),
        ({"require": "x", "knowledge": {"edges": [["y", "z"], ["z", "x"]]}}, "form a cycle"),
        (
            {"require": "x", "knowledge": {"edges": [["w", "x"]], "tiers": [["y"], ["w"]]}},
            "earlier",
        ),
        ({"knowledge": {"tiers": [["x"], ["y", "X"]]}}, "in two tiers"),
        ({"knowledge": {"tiers": ["x", "y"]}}, "Write it as tiers"),
        ({"knowledge": {"edges": [["x", "y", "z"]]}}, "Write it as edges"),
        ({"knowledge": {"edges": ["xy"]}}, "Write it as edges"),
        ({"knowledge": {"tier": []}}, "Did you mean 'tiers'"),
        ({"knowledge": "absent.toml"}, "Cannot read absent.toml"),
        ({"knowledge": __file__}, "not valid TOML"),
    ],
)
def test_unusable_knowledge_is_refused_with_the_remedy(chain, options, words):
    with pytest.raises(InputError, match=words):
        ask(chain, **options)
