"""The ranking of experiments, on posteriors whose answer can be worked out by hand."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import firstcause
from firstcause.discovery.experiments import rank_experiments
from firstcause.evidence.posterior import GraphPosterior


def ranked(chances, excluded=()):
    names = sorted({name for pair in chances for name in pair})
    edges = np.zeros((len(names), len(names)))
    for (cause, effect), chance in chances.items():
        edges[names.index(cause), names.index(effect)] = chance
    dataset = SimpleNamespace(
        members=[(name,) for name in names], columns=[SimpleNamespace(name=n) for n in names]
    )
    posterior = GraphPosterior(np.arange(len(names)), edges, *[0 * edges] * 3, edges[:1], {})
    found = rank_experiments(dataset, posterior, names.index("y"), [*map(names.index, excluded)])
    return {each.column: (each.gain, each.settles) for each in found}


def test_an_open_link_is_worth_one_bit():
    assert ranked({"xy": 0.5, "yx": 0.5, "ay": 1.0, "ax": 1.0}) == {"x": (1.0, ["x"])}


def test_nothing_is_advised_where_nothing_is_in_doubt():
    assert ranked({"xy": 0.99, "yc": 0.98, "cy": 0.02}) == {}


def test_one_experiment_on_a_chain_also_tells_of_the_other_link():
    # Three graphs are equally likely. Moving a tells whether a -> y, and if it does, y -> b.
    found = ranked({"ay": 1 / 3, "ya": 2 / 3, "by": 1 / 3, "yb": 2 / 3})
    assert found["a"][0] == pytest.approx(0.918 + (0.918 - 2 / 3), abs=0.2)
    assert found["a"][0] > 0.95
    assert list(ranked({"ay": 0.5, "ya": 0.5, "by": 0.1}, excluded="a")) == ["b"]


def test_following_the_advice_settles_the_answer():
    def rows(shift, seed):
        x, noise, other = np.random.default_rng(seed).normal(size=(3, 500))
        return pd.DataFrame({"x": x + shift, "y": x + shift + noise, "other": other})

    first = firstcause.discover(rows(0, 0), "y", method="evidence")
    assert first.to_dict()["experiments"][0] == first.experiments.iloc[0].to_dict()
    assert first.experiments.loc[0, ["column", "settles"]].tolist() == ["x", ["x"]]
    assert "x" not in set(
        firstcause.discover(rows(0, 0), "y", None, "evidence", root="x").experiments["column"]
    )
    later = firstcause.discover([rows(0, 0), rows(2, 1)], "y", method="evidence")
    assert (later.parents, later.undecided) == (["x"], [])
