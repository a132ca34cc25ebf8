"""Rows that depend on their neighbours, in a table with no time or subject."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import firstcause


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def discovered(frame):
    size = firstcause.discover(frame, "y", method="evidence", require="x").effects.iloc[0]
    return size.low, size.high


def estimated(frame):
    result = firstcause.effect(frame, "x", "y")
    return result.low, result.high


def series(rng):
    return lfilter([1], [1, -0.8], rng.normal(size=(2, 600)))


def panel(rng):
    return rng.normal(size=(2, 600)) + np.repeat(rng.normal(size=(2, 40)), 15, axis=1)


@pytest.mark.parametrize("interval", [discovered, estimated])
@pytest.mark.parametrize("draw", [series, panel])
def test_intervals_cover(interval, draw):
    """Taken as independent, such rows give intervals that cover in about 60% of tables."""
    drawn = (draw(np.random.default_rng(seed)) for seed in range(40))
    ends = [interval(pd.DataFrame({"x": x, "y": x + noise})) for x, noise in drawn]
    assert np.mean([low < 1 < high for low, high in ends]) >= 0.85


@pytest.mark.parametrize("interval", [discovered, estimated])
@pytest.mark.parametrize("by", [["y"], ["x", "y"], ["z", "x", "y"]])
def test_sorting_widens_no_interval(rng, interval, by):
    frame = pd.DataFrame(rng.integers(2, size=(1000, 2)), columns=["x", "z"])
    frame["y"] = frame.x + frame.z + rng.normal(size=1000)
    widths = [np.ptp(interval(each)) for each in (frame, frame.sort_values(by))]
    assert widths[1] == pytest.approx(widths[0], rel=0.03)


def test_effect_warns_too(rng):
    x, noise = series(rng)
    result = firstcause.effect(pd.DataFrame({"x": x, "y": x + noise}), "x", "y")
    assert any("autocorrelated" in warning for warning in result.warnings)


def test_a_column_that_an_unnamed_time_explains_has_a_remedy_that_works(rng):
    days = pd.date_range("2024-01-01", periods=400)
    frame = pd.DataFrame({"when": days, "age": np.arange(400) / 7})
    frame["y"] = frame.age / 10 + series(rng)[0, :400]
    with pytest.raises(firstcause.InputError, match=r"pass as_is= ?when"):
        firstcause.effect(frame, "age", "y")
    assert firstcause.effect(frame, "age", "y", as_is="when").size == pytest.approx(0.1, abs=0.04)
