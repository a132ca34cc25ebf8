import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def sites(rng):
    """Four sites of 150 rows, with unrelated columns."""
    columns = {name: rng.normal(70, 12, 600) for name in ("a", "b", "c")}
    columns |= {name: rng.choice(3, 600, p=[0.6, 0.3, 0.1]) for name in ("p", "q", "r")}
    return pd.DataFrame({"site": np.repeat(list("nesw"), 150), **columns})


@pytest.mark.parametrize(
    ("formula", "inputs"),
    [
        (lambda t: (t.a - 2 * t.c).round(3), "a and c"),
        (lambda t: t.a / t.b**2, "a and b"),
        (lambda t: np.tanh(t.b / 50), "b"),
        (lambda t: t.c > 75, "c"),
        (lambda t: (t.p + t.r) % 2, "p and r"),
        (lambda t: t.q > 0, "q"),
        (lambda t: t.a + 5 * t.p, "a and p"),
        (lambda t: (t.a + t.b).mask(t.index % 5 == 0), "a and b"),
    ],
)
def test_exact_functions(sites, load, formula, inputs):
    (warning,) = load(sites.assign(y=formula), batch="site", targets=["y"]).warnings
    assert f"y is an exact function of {inputs}." in warning


def test_a_copy_of_the_target_is_a_warning(sites, load):
    table = load(sites.assign(y=2 * sites["a"]), batch="site", targets=["y"])
    assert "y is an exact function of a" in table.warnings[0]
    assert "a" not in table.names


def test_strong_or_sparse_relations_are_not_exact(sites, load, rng):
    sites["y"] = sites["a"] + rng.normal(0, 0.1, 600)
    sites["z"] = (sites["p"] > 0) ^ (np.arange(600) == 599)
    sites["rare"] = sites["b"] == sites["b"].max()
    assert not load(sites, batch="site", targets=["y", "z", "rare"]).warnings


@pytest.mark.parametrize(
    ("name", "recode", "message"),
    [
        ("a", lambda x: x * 2.2046, "a may be in other units in batch 'w' (2.205 times"),
        ("a", lambda x: x / 1000, "a may be in other units in batch 'w'"),
        ("a", lambda x: (x - 32) / 1.8, "Celsius and Fahrenheit"),
        ("a", lambda x: x.mask(x > 80, 0), "--missing a=0"),
        ("a", lambda x: x.mask(x > 60), "a is mostly missing in batch 'w'"),
        ("p", lambda x: x + 1, "p may be coded differently in batch 'w'"),
        ("p", lambda x: x.map({0: "lo", 1: "mid", 2: "hi"}), "p may be coded differently"),
    ],
)
def test_one_batch_recorded_differently(sites, load, name, recode, message):
    odd = sites[450:].assign(**{name: recode(sites[name][450:])})
    (warning,) = load([sites[:450], odd], batch="site").warnings
    assert message in warning


@pytest.mark.parametrize(
    "intervene",
    [
        lambda t: t.assign(a=t.a + 80),
        lambda t: t.assign(a=70 + 5 * (t.a - 70)),
        lambda t: t.assign(a=0.0),
        lambda t: t.assign(p=2),
        lambda t: t.assign(p=3),
        lambda t: t.assign(p=2 - t.p),
    ],
)
def test_interventions_raise_no_alarm(sites, load, intervene):
    assert not load([sites[:450], intervene(sites[450:])], batch="site").warnings


@pytest.mark.parametrize(
    ("path", "batch", "shape"),
    [
        ("sachs/measurements.csv", "condition", (5400, 11, 9)),
        ("sachs/sachs.interventional.txt", "INT", (5400, 11, 6)),
        ("light-tunnel/measurements.csv", "environment", (17000, 20, 17)),
    ],
)
def test_public_experiments_raise_no_alarm(public_data, load, path, batch, shape):
    names = load(public_data / path, batch=batch).names
    table = load(public_data / path, batch=batch, targets=names)
    assert (table.n_rows, len(names), len(table.batch_names)) == shape
    assert (table.warnings, table.set_aside) == ((), ())


def test_heart_loses_its_two_copied_rows_and_names_its_known_faults(public_data, load):
    table = load(public_data / "heart/four-sites.csv", batch="site", targets=["num"])
    assert np.bincount(table.batch).tolist() == [303, 293, 123, 199]
    assert len(table.columns) == 14
    for fault in ("--missing chol=0", "num may be coded differently", "ca is mostly missing"):
        assert any(fault in warning for warning in table.warnings)


def test_labels_that_differ_only_in_punctuation(sites, load):
    (warning,) = load(sites.assign(v=["non-smoker", "non smoker.", "smoker"] * 200)).warnings
    assert "both 'non smoker.' and 'non-smoker'" in warning
    assert not load(sites.assign(v=["A+", "A-", "A", "1.1", "11"] * 120)).warnings
