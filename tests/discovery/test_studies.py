"""Tables shaped like trials and cohorts, and floors of recall and precision on real ones."""

import json

import numpy as np
import pandas as pd
import pytest

import firstcause


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def discover(frame, target="y", **options):
    return firstcause.discover(frame, target, method="evidence", **options)


def test_a_weak_cause_among_thirty_columns_is_kept(rng):
    frame = pd.DataFrame(rng.normal(size=(2000, 30))).add_prefix("x")
    frame["y"] = frame.x0 + frame.x1 + 0.12 * frame.x2 + rng.normal(size=2000)
    assert discover(frame, before="*").parents == ["x0", "x1", "x2"]


def test_a_randomised_column_is_judged_by_its_own_test(rng):
    frame = pd.DataFrame(rng.normal(size=(400, 20))).add_prefix("x")
    frame = frame.assign(arm=np.arange(400) % 2, sham=rng.integers(2, size=400))
    frame["y"] = frame.x0 + 0.45 * frame.arm + rng.normal(size=400)
    found = discover(frame, randomised=["arm", "sham"]).variables
    assert (found.role["arm"], found.p_confounded["arm"]) == ("parent", 0)
    assert 0 < found.p_parent["sham"] < 0.3


def test_a_censored_duration_has_hazard_ratios_and_no_cause_in_the_date_of_entry(rng):
    age, drug, entry = rng.normal(size=1500), rng.integers(2, size=1500), rng.uniform(0, 1, 1500)
    until = rng.exponential(np.exp(0.7 * drug - 0.5 * age))
    frame = pd.DataFrame({"age": age, "drug": drug, "entry": entry})
    frame = frame.assign(days=np.minimum(until, 1.05 - entry), died=1 * (until < 1.05 - entry))
    result = discover(frame, "days", event="died", before="*")
    assert sorted(result.likely_parents) == result.parents == ["age", "drug"]
    assert result.effects["size"].tolist() == pytest.approx(np.exp([0.5, -0.7]), rel=0.2)
    unaided = discover(frame, "days", before="*")
    assert (unaided.parents, "--event died" in unaided.warnings[0]) == (result.parents, True)


def test_row_counts_stand_for_their_rows(rng):
    x, w = rng.integers(2, size=(2, 900))
    rows = pd.DataFrame({"x": x, "w": w, "y": rng.random(900) < 0.3 + 0.3 * x})
    counted = discover(rows.value_counts().reset_index(), weights="count", before="*")
    assert counted.parents == ["x"]
    many = pd.concat([rows.assign(g=g) for g in "ab"])[100:].value_counts().reset_index()
    assert "the rows look aggregated" in discover(many).warnings[0]
    assert counted.effects["size"][0] == pytest.approx(
        discover(rows, before="*").effects["size"][0]
    )


def test_floors_on_real_tables(public_data):
    from benchmarks.tables import ours, truth

    counts = {}
    for table in truth.load_tables(public_data):
        for row, named in (ours.unaided(table) | ours.with_order(table)).items():
            counts[row] = counts.get(row, 0) + np.array(table.count(named))
    floors = {"named": (32, 0.88), "likely": (48, 0.82), "ordered": (57, 0.99)}
    for row, (fewest, precision) in floors.items():
        right, wrong = counts[row]
        assert (right >= fewest, right / (right + wrong) >= precision) == (True, True), (
            row,
            counts,
        )


def test_the_training_trial(command, public_data):
    options = ("--target", "re78", "--randomised", "treat", "--method", "evidence", "--json")
    answer = json.loads(command("discover", public_data / "studies/nsw.csv", *options).out)
    sizes = {link["column"]: link["size"] for link in answer["links"]}
    assert (answer["likely_parents"][0], sizes["treat"]) == ("treat", pytest.approx(1794, abs=300))


def test_a_size_holds_a_possible_mediator_fixed(rng):
    site = np.arange(2000) % 4
    a = rng.normal(np.array([0, 1, -1, 0])[site])
    m = rng.normal(4 * a)
    result = discover(pd.DataFrame({"a": a, "m": m, "y": rng.normal(m - 3 * a)}), batch=site)
    assert result.links.set_index("column")["size"].to_dict() == pytest.approx(
        {"a": -3, "m": 1}, abs=0.2
    )
