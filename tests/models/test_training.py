from dataclasses import replace

import equinox as eqx
import jax
import numpy as np
import optax
import pytest
from safetensors.numpy import load, save

from firstcause.core.errors import InputError
from firstcause.models.row import ROW_RECIPE
from firstcause.models.training import Recipe, from_arrays, member, stack, start, to_arrays, train

RECIPE = Recipe(
    loss=lambda model, batch: ((batch[0] @ model["slopes"] - batch[1]) ** 2).mean() / 2,
    optimizer=optax.sgd(1.0, momentum=0.5),
    record=lambda model: model["slopes"],
)


def line(size=3):
    return {"slopes": np.zeros(size, "f4"), "untrained": np.arange(2, dtype="i4")}


def draw(step, seed=0):
    x = np.random.default_rng([seed, step]).normal(size=(7, 3)).astype("f4")
    return x, x @ np.array([1, -2, 3], "f4")


def rate(step):
    return 0.2 / (1 + step)


def test_the_loop_takes_the_steps_that_a_plain_loop_would():
    reports = []
    run = train(
        RECIPE, start(RECIPE, line()), draw, 11, rate=rate, chunk=5,
        progress=lambda *report: reports.append(report),
    )  # fmt: skip
    slopes, velocity = np.zeros(3), np.zeros(3)
    for step in range(11):
        x, y = draw(step)
        assert run.losses[step] == pytest.approx(np.mean((x @ slopes - y) ** 2) / 2, rel=1e-4)
        velocity = 0.5 * velocity + x.T @ (x @ slopes - y) / 7
        slopes = slopes - rate(step) * velocity
        assert run.records[step] == pytest.approx(slopes, rel=1e-4)
    assert reports == [("Training", 5, 11), ("Training", 10, 11), ("Training", 11, 11)]


def test_a_resumed_run_ends_with_the_same_bits():
    fresh = start(RECIPE, line())
    unbroken = train(RECIPE, fresh, draw, 13, rate=rate, chunk=5)
    stored = save({**to_arrays(train(RECIPE, fresh, draw, 7, rate=rate, chunk=5)), "x": np.ones(1)})
    resumed = train(RECIPE, from_arrays(load(stored), fresh), draw, 13, rate=rate, chunk=5)
    assert save(to_arrays(resumed)) == save(to_arrays(unbroken))
    with pytest.raises(InputError, match="another model"):
        from_arrays(load(stored), start(RECIPE, line(4)))


def test_stacked_members_train_as_they_would_alone():
    both = start(RECIPE, stack([line(), line()]), stacked=True)
    both = train(RECIPE, both, lambda s: stack([draw(s), draw(s, 1)]), 6, rate=rate, chunk=5)
    alone = train(RECIPE, start(RECIPE, line()), lambda s: draw(s, 1), 6, rate=rate, chunk=5)
    assert both.losses[:, 1] == pytest.approx(alone.losses, rel=1e-5)
    assert member(both.model, 1)["slopes"] == pytest.approx(alone.records[-1], rel=1e-5)
    assert both.records[-1, 0] != pytest.approx(alone.records[-1], rel=1e-2)


def test_the_optimizer_starts_as_optax_would_start_it():
    recipe = replace(RECIPE, optimizer=ROW_RECIPE.optimizer)
    expected = recipe.optimizer.init({"slopes": line()["slopes"]})
    assert eqx.tree_equal(jax.device_get(expected), start(recipe, line()).optimizer_state)


def test_a_brief_recipe_takes_the_same_steps():
    usual, brief = (
        train(recipe, start(recipe, line()), draw, 7, rate=rate, chunk=5)
        for recipe in (RECIPE, replace(RECIPE, brief=True))
    )
    assert brief.records == pytest.approx(usual.records, rel=1e-5)
