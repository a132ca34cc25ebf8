import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from benchmarks.accuracy.cases import load_case, simulated_table
from benchmarks.accuracy.families import FAMILIES, choose
from benchmarks.accuracy.messy.tables import SYSTEMS, draw


def numbers(family, seed):
    return draw(family, seed).frame.drop(columns="batch")


def within(frame):
    values = frame.drop(columns="batch")
    return values - values.groupby(frame["batch"]).transform("mean")


def test_the_generator_loads_nothing_of_firstcause():
    code = "import sys, benchmarks.accuracy.messy.tables; sys.exit('firstcause' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parents[2], check=True)


def test_every_messy_family_is_drawn_by_it():
    drawn = {family.name for family in choose(["messy", "checks", "many-parents"])}
    assert drawn == set(SYSTEMS)


@pytest.mark.parametrize("family", SYSTEMS)
def test_a_seed_fixes_the_table_and_the_truth_names_its_columns(family):
    frame, target, batch, parents = simulated_table(family, 3)
    assert frame.equals(simulated_table(family, 3)[0])
    assert not frame.equals(simulated_table(family, 4)[0])
    assert set(parents) <= set(frame.columns.drop([target, batch]))
    assert (frame.nunique() > 1).all()
    assert draw(family, 3).system.nodes[target].shifts == ()


SIGNS = {
    "survey": lambda x: x.isin(range(1, 8)).all(axis=None),
    "counts": lambda x: (x["y"] % 1 == 0).all() and x["y"].var() > 1.3 * x["y"].mean(),
    "zero-inflated": lambda x: 0.15 < (x["y"] == 0).mean() < 0.75,
    "floored": lambda x: (x["y"] == x["y"].min()).mean() > 0.14,
    "skewed": lambda x: (x > 0).all(axis=None) and x.skew().median() > 1,
    "rare-event": lambda x: 0.009 < x["y"].mean() < 0.051,
    "outliers": lambda x: x.kurt().median() > 3,
    "missing-cells": lambda x: x.isna().mean(axis=None) > 0.03,
    "autocorrelation": lambda x: x["y"].autocorr() > 0.55,
    "repeated-measures": lambda x: x["y"].autocorr() > 0.3,
    "second-sensor": lambda x: x.corr()["s1"].drop("s1").max() > 0.85,
    "batch-constant": lambda x: x.nunique().min() <= 16,
}


@pytest.mark.parametrize("family", SIGNS)
def test_a_family_shows_its_mess_and_a_plain_table_does_not(family):
    assert all(SIGNS[family](numbers(family, seed)) for seed in range(5))
    plain = numbers("random-labels", 0).rename(columns={"x1": "s1"})
    assert not SIGNS[family](plain)


@pytest.mark.parametrize("seed", range(3))
def test_the_target_follows_its_parents_alike_in_every_batch(seed):
    frame, target, batch, parents = simulated_table("environments", seed)

    def spread_of_batch_means(columns):
        design = np.column_stack([np.ones(len(frame)), frame[columns]])
        residual = frame[target] - design @ np.linalg.lstsq(design, frame[target])[0]
        groups = residual.groupby(frame[batch])
        return (groups.mean() ** 2 * groups.size()).mean() / residual.var()

    assert spread_of_batch_means(parents) == pytest.approx(1, abs=0.3)
    others = frame.drop(columns=batch)
    assert (within(frame).var() / others.var()).min() < 0.95


def test_nothing_orients_a_table_with_random_labels():
    truths = [load_case(FAMILIES["random-labels"], seed, None)[1]["y"] for seed in range(20)]
    assert any(truth.parents for truth in truths)
    assert not any(truth.identified for truth in truths)


def test_most_parents_of_messy_tables_can_be_oriented():
    truths = [load_case(family, 0, None)[1]["y"] for family in choose(["messy"])]
    counts = pd.DataFrame([(len(truth.identified), len(truth.parents)) for truth in truths]).sum()
    assert counts[0] / counts[1] > 0.85
