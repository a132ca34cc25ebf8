import os
import subprocess
import sys
from dataclasses import replace

import equinox as eqx
import jax
import numpy as np
import optax
import pytest
from safetensors.numpy import load, save

from firstcause.errors import InputError
from firstcause.models import compilation
from firstcause.models.row import ROW_RECIPE
from firstcause.models.runtime import current_platform, on_device
from firstcause.models.training import Recipe, from_arrays, member, stack, start, to_arrays, train
from firstcause.parallel import run_tasks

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


@pytest.mark.parametrize("platform", ["cpu", "gpu"])
def test_compiler_options_are_for_a_cpu_and_may_be_unknown(monkeypatch, platform):
    known = {"xla_backend_optimization_level": "no number"}
    monkeypatch.setattr(compilation, "_QUICK", {"gone": True} if platform == "cpu" else known)
    monkeypatch.setattr(compilation, "current_platform", lambda: platform)
    doubled = compilation.quick_jit(lambda times, x: times * x, 0)
    assert [doubled(2, np.float32(x)) for x in (3, 4)] == [6, 8]


def test_the_platform_follows_the_chosen_device():
    assert current_platform() == jax.default_backend()
    with on_device("cpu"):
        assert current_platform() == "cpu"
    with jax.default_device("cpu"):
        assert current_platform() == "cpu"


def test_only_workers_decline_to_reserve_the_memory_of_a_gpu(monkeypatch):
    def reserves(_):
        with on_device():
            return os.environ.get("XLA_PYTHON_CLIENT_PREALLOCATE")

    monkeypatch.delenv("XLA_PYTHON_CLIENT_PREALLOCATE", raising=False)
    assert reserves(0) is None
    assert list(run_tasks(reserves, [0, 1], jobs=2)) == ["false", "false"]


def test_an_unknown_device_is_refused():
    with pytest.raises(InputError, match="'auto', 'cpu' or 'gpu'"), on_device("abacus"):
        pass


def test_an_absent_gpu_is_refused():
    if jax.default_backend() == "gpu":
        pytest.skip("this machine has a GPU")
    with pytest.raises(InputError, match="no GPU"), on_device("gpu"):
        pass


@pytest.mark.skipif(sys.platform != "linux", reason="the cache is moved by an XDG variable")
@pytest.mark.parametrize("case", ["default", "the user's own", "unwritable"])
def test_the_compile_cache(tmp_path, case):
    environment = {k: v for k, v in os.environ.items() if not k.startswith("JAX_")}
    environment["XDG_CACHE_HOME"] = str(tmp_path / "cache")
    expected = {tmp_path / "cache" / "firstcause" / "jax"}
    if case == "the user's own":
        environment["JAX_COMPILATION_CACHE_DIR"] = str(tmp_path / "own")
        environment["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"
        expected = {tmp_path / "own"}
    elif case == "unwritable":
        (tmp_path / "cache").write_text("a file where the folder should be")
        expected = set()
    script = (
        "import jax; from firstcause.models.runtime import on_device\n"
        "jax.jit(lambda x: x - 1)(1)\n"
        "with on_device('cpu'): print(jax.jit(lambda x: x + 1)(1))"
    )
    done = subprocess.run(
        [sys.executable, "-W", "error::UserWarning", "-c", script],
        env=environment, capture_output=True, text=True, check=True,
    )  # fmt: skip
    assert done.stdout == "2\n"
    assert {path.parent for path in tmp_path.rglob("*-cache")} == expected
