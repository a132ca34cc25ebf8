from dataclasses import asdict, replace

import numpy as np
import pytest

from firstcause.core.errors import InputError
from firstcause.models.runtime import on_device
from firstcause.research.dynamics import flat_runs as training
from firstcause.research.dynamics.f1_map import Grid, f1_map
from firstcause.research.dynamics.flat_runs import FlatTask, flat_runs, train_flat
from firstcause.research.dynamics.headline import Headline, headline
from firstcause.research.dynamics.problem import CausalProblem
from firstcause.research.dynamics.row_runs import RowTask, row_kls
from firstcause.research.dynamics.settings import OneGraph
from firstcause.research.store import Checkpoint, Store

SMALL = OneGraph(steps=300, context_rows=1, width=16, test_contexts=32, seeds=2, rate=3e-3)


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    return flat_runs(Store(tmp_path_factory.mktemp("runs")), SMALL.problems(), SMALL)


def test_the_flat_model_learns_the_parents_first(runs):
    for run in runs:
        assert run.tests["kl_parents"].min() < run.tests["kl_parents"].iloc[0] / 2
        assert run.norms.loc[100].idxmax() in run.truth.parents
        assert abs(run.tests["alpha"].iloc[0]) < 0.1
        np.testing.assert_allclose(run.norms.iloc[-1], run.model.position_norms(), rtol=1e-5)


def test_an_interrupted_run_ends_with_the_same_bits(tmp_path, monkeypatch):
    monkeypatch.setattr(training, "_SECONDS_BETWEEN_SAVES", 0)
    task = FlatTask(tuple(SMALL.problems(1)), replace(SMALL.training, steps=130))
    path, seen = tmp_path / "state", []

    def interrupt(share):
        if share > 0.5:
            raise KeyboardInterrupt

    with on_device(), pytest.raises(KeyboardInterrupt):
        train_flat(task, Checkpoint(path, interrupt))
    with on_device():
        resumed, unbroken = (
            train_flat(task, c) for c in (Checkpoint(path, seen.append), Checkpoint())
        )
    assert min(seen) > 0.5
    np.testing.assert_equal(resumed, unbroken)


def test_runs_under_vmap_match_separate_ones(runs, tmp_path):
    together = flat_runs(Store(tmp_path), SMALL.problems(), replace(SMALL, steps=20, together=2))
    assert len(list(tmp_path.iterdir())) == 1
    for joint, alone in zip(together, runs, strict=True):
        np.testing.assert_allclose(joint.losses, alone.losses[:20], atol=1e-3)
        np.testing.assert_allclose(joint.norms, alone.norms.loc[:20], atol=1e-2)
        np.testing.assert_allclose(joint.tests, alone.tests.loc[:20], atol=1e-2)


def test_row_models_under_vmap_match_separate_ones(tmp_path):
    tasks = [RowTask(CausalProblem(seed), rows=2000, steps=30) for seed in range(3)]
    together = row_kls(Store(tmp_path), tasks, 2, "Training")
    assert len(list(tmp_path.iterdir())) == 2
    for joint, alone in zip(together, row_kls(Store(tmp_path), tasks, 1, "Training"), strict=True):
        assert joint.keys() == {"kl_parents", "kl_boundary"}
        for name in joint:
            assert float(joint[name]) == pytest.approx(float(alone[name]), rel=1e-3)


def test_the_headline_and_the_map_share_the_row_models_runs(tmp_path):
    store = Store(tmp_path)
    sizes = {"graphs": 2, "nodes": 5}
    small = {**asdict(SMALL.training), "steps": 10, "reading_steps": 30, "flat_kl_graphs": 1}
    found = headline(Headline(**small, **sizes, kl_rows=20_000, row_steps=200), store)
    means = found.tables["summary"].set_index(["model", "measure"])["mean"]
    assert means["row", "f1"] > 0.7
    assert means["row", "kl_boundary"] < 0.15 < means["flat", "kl_boundary"]
    assert {claim.id: claim.verdict for claim in found.claims}["kl-flat"] == "untested"

    done = len(store.computed)
    cell = f1_map(Grid((3,), (5,), (1.0,), **sizes), store)
    assert cell.tables["map"]["mean"].tolist() == [means["row", "f1"]]
    assert len(store.computed) == done
    assert {claim.verdict for claim in cell.claims} == {"untested"}


@pytest.mark.parametrize("graph", ["a -> b", "Y -> a, b -> a", "a -> Y"])
def test_a_graph_that_cannot_show_the_claims_is_refused(graph):
    with pytest.raises(InputError, match="target called Y"):
        OneGraph(graph=graph)


def test_only_the_end_of_a_complete_headline_run_decays():
    full, short = Headline(), Headline(steps=4000)
    assert [full.rate_at(step) for step in (0, 25_000, 27_500, 30_000)] == [1e-3, 1e-3, 5e-4, 0]
    assert short.rate_at(3999) == OneGraph().rate_at(29_999) == 1e-3
