"""A tiny pretraining, and the labels that it learns from."""

from dataclasses import replace

import numpy as np
import pytest

import firstcause
from firstcause.core.errors import InputError
from firstcause.core.knowledge import Knowledge
from firstcause.evidence.dataset.dataset import make_dataset
from firstcause.evidence.evidence import Weigher
from firstcause.evidence.network import load_network
from firstcause.models.pair import Shape
from firstcause.reading.load import load_table
from firstcause.research.pretraining import fitting, pretrain, shards
from firstcause.research.pretraining.examples import draw_example
from firstcause.research.pretraining.labels import differing, draw_knowledge, equivalent_graphs
from firstcause.simulation.messy import prior
from firstcause.simulation.messy.recipe import MESSES

TINY = pretrain.Plan(tables=120, steps=60, shape=Shape(width=16, layers=1))


class Interrupted(Exception):
    pass


def test_a_tiny_pretraining_learns_and_resumes(tmp_path, monkeypatch):
    # Each size of table is compiled apart, so this prior keeps to one.
    load = shards.load_shards
    monkeypatch.setattr(prior, "_number_of_columns", lambda _: 4)
    monkeypatch.setattr(pretrain, "load_shards", lambda paths: {4: load(paths)[4]})
    monkeypatch.setattr(fitting, "_CHECKPOINT_STEPS", 20)

    def interrupt(stage, done, total):
        if (stage, done) == ("Training", 40):
            raise Interrupted

    with pytest.raises(Interrupted):
        pretrain.pretrain(TINY, tmp_path, progress=interrupt)
    monkeypatch.setattr(shards, "draw_example", lambda _: pytest.fail("a table was drawn again"))
    reported = []
    resumed = pretrain.pretrain(TINY, tmp_path, progress=lambda *call: reported.append(call))
    assert reported == [("Training", 60, 60)]

    (checkpoint,) = tmp_path.glob("*/checkpoint-*")
    checkpoint.unlink()
    unbroken = pretrain.pretrain(TINY, tmp_path)
    for name, values in unbroken.weights.items():
        np.testing.assert_array_equal(values, resumed.weights[name])
    untrained = pretrain.pretrain(replace(TINY, steps=2), tmp_path)
    assert resumed.about["losses"]["links"] < 0.95 * untrained.about["losses"]["links"]

    resumed.save(tmp_path / "weights.safetensors")
    onward = replace(TINY, steps=2, start=tmp_path / "weights.safetensors")
    losses = [
        each.about["losses"]["links"] for each in (pretrain.pretrain(onward, tmp_path), untrained)
    ]
    assert losses[0] < 0.97 * losses[1]
    table = load_table(firstcause.simulate(nodes=4, rows=50).frame, batch="batch")
    weigher = Weigher(make_dataset(table), load_network(tmp_path / "weights.safetensors"))
    assert 0 < weigher.weigh(0, Knowledge()).posterior.edges.max() < 1


def test_an_unknown_kind_cannot_be_held_out(tmp_path):
    with pytest.raises(InputError, match="Did you mean 'drift'"):
        pretrain.pretrain(replace(TINY, hold_out=("drifts",)), tmp_path)


def test_the_prior_holds_every_kind_of_mess_and_every_size():
    settings = [prior.draw_setting(np.random.default_rng(seed)) for seed in range(1500)]
    assert {kind for setting in settings for kind in setting.recipe.mess} == set(MESSES)
    batches = [len(setting.design.sizes) for setting in settings]
    rows = [setting.design.sizes.sum() for setting in settings]
    assert (min(batches), max(batches) > 700, min(rows) < 40, max(rows) > 30_000) == (
        1,
        *[True] * 3,
    )


def test_examples_are_finite_and_never_contradict_their_knowledge():
    examples = [example for example in map(draw_example, range(60)) if example]
    assert sum(example["forbidden"].any() for example in examples) > 3
    for example in examples:
        assert all(np.isfinite(values).all() for values in example.values())
        edges = example["labels"][..., :2].sum(axis=2)
        assert not edges[example["forbidden"]].any()
        assert edges[example["required"]] == pytest.approx(1, abs=0.01)


def setting_of(graph, **options):
    return firstcause.simulate(graph=graph, target="y", mess="curves", rows=5, **options).setting


@pytest.mark.parametrize(
    ("graph", "shift_share", "expected"),
    [("x -> y", 0, 5 / 7), ("x -> y", 1, 1), ("x -> y, z -> y", 0, 1)],
    ids=["lone pair", "shifted cause", "collider"],
)
def test_only_a_direction_that_rests_on_form_is_blurred(graph, shift_share, expected):
    setting, rng = setting_of(graph, shift_share=shift_share), np.random.default_rng(0)
    graphs = np.concatenate([equivalent_graphs(setting, rng) for _ in range(100)])
    assert graphs[:, 0, -1].mean() == pytest.approx(expected, abs=0.03)
    assert (graphs[:, 0, -1] ^ graphs[:, -1, 0]).all()


def test_the_batch_that_differs_is_labelled():
    setting = setting_of("x -> y", shift_share=0, target_shift="one")
    assert differing(setting).sum(axis=0).tolist() == [0, 1]


def test_drawn_knowledge_is_true():
    rng = np.random.default_rng(0)
    graph = np.triu(rng.random((7, 7)) < 0.4, 1)
    required, forbidden = np.any([draw_knowledge(graph, 6, None, rng) for _ in range(200)], 0)
    assert (required == graph).all()
    assert forbidden.any()
    assert not (forbidden & graph).any()
