"""`simulate(mess=...)`: each kind leaves its mark, and the truth stays true."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from firstcause import InputError, simulate
from firstcause.simulation.messy.recipe import MESSES
from firstcause.simulation.messy.world import draw_world


def draw(mess, **options):
    return simulate(graph="a -> y, b -> y -> c", target="y", mess=mess, batches=3, **options)


def values_in_each_batch(drawn):
    return drawn.frame.groupby("batch", observed=True)[["a", "b"]].nunique()


MARKS = {
    "nominal": lambda s: s.frame.y.dtype == "category",
    "ordered": lambda s: s.frame.y.nunique() <= 10,
    "counts": lambda s: (s.frame.y % 1 == 0).all() and s.frame.y.min() >= 0,
    "zero-inflated": lambda s: (s.frame.y == 0).mean() > 0.1,
    "floored": lambda s: (s.frame.y == s.frame.y.min()).mean() > 0.05,
    "skewed": lambda s: s.frame.y.skew() > 0.7,
    "rare-events": lambda s: 0 < s.frame.y.mean() < 0.11,
    "formulas": lambda s: "formula1" in s.truth.children,
    "second-sensors": lambda s: s.frame[["a", "b"]].corrwith(s.frame.sensor1).max() > 0.7,
    "recalibrated": lambda s: len(s.truth.target_shifts_in) == 3,
    "missing": lambda s: s.frame.y.isna().any(),
    "autocorrelation": lambda s: s.frame.y.autocorr() > 0.2,
    "repeated": lambda s: s.frame.y.autocorr() > 0.1,
    "selection": lambda s: len(s.frame) < 3000,
    "feedback": lambda s: s.truth.parents == ["a", "b", "c"],
    "batch-constant": lambda s: (values_in_each_batch(s) == 1).all().any(),
}


@pytest.mark.parametrize("kind", MESSES)
def test_each_kind_leaves_its_mark(kind):
    drawn = draw(kind)
    assert {"a", "b"} <= set(drawn.truth.parents)
    assert "c" in drawn.truth.children
    pd.testing.assert_frame_equal(drawn.frame, draw([kind]).frame)
    if kind in MARKS:
        assert MARKS[kind](drawn)
    else:
        setting = drawn.setting
        recipe = replace(setting.recipe, mess={}, delays=0 * setting.recipe.delays)
        plain = draw_world(replace(setting, recipe=recipe, constants={}))
        assert not np.allclose(plain.columns, draw_world(setting).columns)


def test_several_kinds_of_column_all_appear():
    frame = draw(["nominal", "rare-events", "counts"]).frame.drop(columns="batch")
    numbers = frame.select_dtypes("number")
    assert numbers.shape[1] < 4
    assert (numbers.nunique() == 2).any()
    assert ((numbers % 1 == 0).all() & (numbers.nunique() > 2)).any()


def test_new_rows_and_environments_keep_the_targets_mechanism():
    drawn = draw("missing", rows=3000)

    def slopes(simulation):
        frame = simulation.frame.dropna()
        return np.linalg.lstsq(frame[["a", "b"]].assign(one=1.0), frame.y)[0]

    more, unseen = drawn.new_rows(3000, seed=1), drawn.new_environments(4, 2000, seed=1)
    assert not more.frame.equals(drawn.frame)
    assert list(unseen.truth.environments) == ["new1", "new2", "new3", "new4"]
    np.testing.assert_allclose([slopes(more), slopes(unseen)], [slopes(drawn)] * 2, atol=0.1)


@pytest.mark.parametrize(
    ("options", "words"),
    [({"mess": "count"}, "Did you mean 'counts'"), ({"mess": "drift", "joint": True}, "Leave out")],
)
def test_bad_mess_is_refused(options, words):
    with pytest.raises(InputError, match=words):
        simulate(**options)


def test_the_command_writes_a_messy_table(command, tmp_path):
    done = command("simulate", "--mess", "counts", "--mess", "missing", "--out", tmp_path / "t.csv")
    assert done.status == 0
    target = pd.read_csv(tmp_path / "t.csv")["Y"]
    assert target.isna().any()
    assert (target.dropna() % 1 == 0).all()
