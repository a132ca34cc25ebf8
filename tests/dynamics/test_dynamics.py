import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from firstcause.core.column import MISSING, Column
from firstcause.core.errors import InputError
from firstcause.core.table import Table
from firstcause.dynamics.reading import Dynamics, read_norms
from firstcause.dynamics.training import read_dynamics
from firstcause.reading.load import load_table
from firstcause.simulation.generate import simulate

NAMES = ["late", "parent", "idle", "stand-in", "weaker parent"]
STEPS = np.arange(0, 301, 10)
NORMS = np.stack(
    [
        np.interp(STEPS, [100, 200], [0, 1.2]),
        np.interp(STEPS, [0, 40], [0, 1]),
        np.full(31, 0.01),
        np.interp(STEPS, [0, 20, 30], [0, 0.6, 0]),
        np.interp(STEPS, [0, 40], [0, 0.7]),
    ],
    axis=1,
)
NOISE = np.full((31, 2), 0.02)


def test_algorithm_1_on_drawn_curves():
    found = read_norms(NAMES, STEPS, NORMS, noise=NOISE)
    assert found.parents == ["parent", "weaker parent"]
    assert found.boundary == ["late", "parent", "weaker parent"]
    assert found.ranking[:4] == ["late", "parent", "weaker parent", "idle"]
    assert found.threshold == 0.55
    assert 40 <= found.window <= 50
    assert found.learned_at == dict(zip(NAMES, [150, 30, None, None, 40], strict=True))


@pytest.mark.parametrize(
    ("settings", "parents"),
    [
        ({"window": 300}, ["late", "parent", "weaker parent"]),
        ({"window": 20, "threshold": 0.55}, ["stand-in"]),
        ({"threshold": 2.0}, []),
        ({"forbid": ["parent"]}, ["weaker parent"]),
        ({"noise": 50 * NOISE}, []),
    ],
)
def test_the_settings_decide_the_parents(settings, parents):
    assert read_norms(NAMES, STEPS, NORMS, **{"noise": NOISE, **settings}).parents == parents


def test_norms_that_never_move_name_nothing():
    found = read_norms(NAMES, STEPS, np.full((31, 5), 0.1))
    assert found.parents == found.boundary == []


@pytest.mark.parametrize(
    "settings", [{"window": 0}, {"window": 2.5}, {"threshold": -1}, {"threshold": float("nan")}]
)
def test_unusable_settings_are_refused(settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        read_norms(NAMES, STEPS, NORMS, **settings)


def test_dynamics_pass_through_json():
    found = read_norms(NAMES, STEPS, NORMS, noise=NOISE, threshold=np.float32(0.5))
    stored = json.loads(json.dumps(found.to_dict(), allow_nan=False))
    assert Dynamics.from_dict(stored) == found
    with pytest.raises(InputError, match="newer"):
        Dynamics.from_dict({**stored, "format": 2})
    with pytest.raises(InputError, match="damaged"):
        Dynamics.from_dict({**stored, "norms": [[1.0]]})


def test_reading_needs_no_jax():
    script = "import sys, firstcause.dynamics.reading; sys.exit('jax' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def simulated(graph, **settings):
    frame = simulate(graph=graph, target="y", **settings).frame
    return load_table(frame, targets=["y"], batch="batch")


def table_of(batch, **columns):
    typed = tuple(
        Column(name, v, None if v.dtype.kind == "f" else tuple(map(str, range(v.max() + 1))))
        for name, v in columns.items()
    )
    return Table(typed, batch.astype(np.int32), tuple(map(str, np.unique(batch))))


def test_parents_come_first_then_the_child_and_its_other_parent():
    table = simulated("g -> a -> y -> c, b -> y, s -> c, lone")
    found = read_dynamics(table, "y")
    assert sorted(found.parents) == ["a", "b"]
    assert set(found.ranking[:4]) == {"a", "b", "c", "s"}
    assert found.learned_at["a"] <= found.window <= found.learned_at["c"]
    assert found.learned_at["lone"] is None

    backwards = read_dynamics(replace(table, columns=table.columns[::-1]), "y")
    assert np.array_equal(backwards.norms[:, ::-1], found.norms)
    assert backwards.ranking == found.ranking
    assert not np.array_equal(read_dynamics(table, "y", seed=1).norms, found.norms)

    chosen = read_dynamics(table, "y", window=33, threshold=0.01, forbid=["a"])
    assert (chosen.window, chosen.threshold) == (33, 0.01)
    assert "a" in set(chosen.boundary) - set(chosen.parents)


@pytest.mark.parametrize("rows", [4, 1000])
def test_an_unrelated_target_has_no_parents(rows):
    assert read_dynamics(simulated("a -> b -> c, d, y", rows=rows), "y").parents == []


def test_mixed_columns_with_gaps_in_batches_of_one_row():
    rng = np.random.default_rng(0)
    x, other = rng.normal(size=(2, 2000))
    kind = rng.integers(3, size=2000)
    y = 1e6 * (x**2 + 1.5 * kind + rng.normal(size=2000))
    x[:200], kind[200:400], y[400:600] = np.nan, MISSING, np.nan
    table = table_of(np.arange(2000), x=x, kind=kind, other=other, flat=np.ones(2000), y=y)
    assert read_dynamics(table, "y").boundary == ["x", "kind"]


def test_parents_that_act_only_jointly_lead_the_ranking():
    rng = np.random.default_rng(0)
    a, b, c, d, e = rng.integers(2, size=(5, 4000))
    y = b ^ d ^ (rng.random(4000) < 0.1)
    found = read_dynamics(table_of(np.arange(4000) % 4, a=a, b=b, c=c, d=d, e=e, y=y), "y")
    assert set(found.ranking[:2]) == {"b", "d"}


def test_tables_with_nothing_to_learn_are_refused():
    batch, x = np.zeros(20), np.arange(20.0)
    with pytest.raises(InputError, match="hardly varies"):
        read_dynamics(table_of(batch, x=x, y=np.ones(20)), "y")
    with pytest.raises(InputError, match="only column"):
        read_dynamics(table_of(batch, y=x), "y")


def test_an_angle_sensor_follows_its_polariser(public_data):
    path = public_data / "light-tunnel" / "measurements.csv"
    table = load_table(path, targets=["angle_1"], batch="environment")
    assert read_dynamics(table, "angle_1").parents == ["pol_1"]
