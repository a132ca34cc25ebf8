"""The order of rows, their batches, and what is taken out of them."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from firstcause import InputError, discover
from firstcause.discovery.arrangement import arrange
from firstcause.discovery.settings import Settings
from firstcause.evidence.dataset.dataset import make_dataset
from firstcause.reading.load import load_table
from firstcause.reading.options import ReadOptions


def arranged(frame, batch=None, every=None, lags=0, **options):
    table = load_table(frame, batch=batch, options=ReadOptions(**options))
    return arrange(table, Settings(every=every, lags=lags), ())


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def test_a_lag_crosses_no_gap_batch_or_subject():
    grid = pd.MultiIndex.from_product([[0, 1], [0, 1, 2], range(40)], names=["site", "who", "t"])
    frame = grid.to_frame(index=False).query("t not in (17, 18)").sample(frac=1, random_state=0)
    frame["code"] = 1000 * frame.site + 100 * frame.who + frame.t + noise(len(frame)) / 100
    table = arranged(frame, "site", lags=2, time="t", subject="who")
    now, before, earlier = (column.values for column in make_dataset(table, lags=2).columns)
    assert len(now) == 6 * (38 - 4)
    np.testing.assert_allclose([now - before, before - earlier], 1, atol=0.1)
    assert "t has 6 gaps, which no lag crosses. The longest is 3, after data row 55." in table.notes


def test_months_are_even_steps_and_arrivals_are_not():
    months = pd.DataFrame({"t": pd.date_range("2020", periods=50, freq="MS"), "x": noise(50)})
    table = arranged(months, time="t", lags=1)
    assert table.series.previous.tolist() == list(range(-1, 49))
    assert "Ordered the rows by t, in steps of 1 month." in table.notes
    arrivals = months.assign(t=np.random.default_rng(0).exponential(size=50).cumsum())
    assert "are uneven" in arranged(arrivals, time="t", lags=1).warnings[0]


def test_repeated_stamps():
    frame = pd.DataFrame({"t": [*range(30), 7], "x": noise(31)})
    table = arranged(frame, time="t", lags=1)
    assert table.series.previous[[7, 30, 8]].tolist() == [6, 6, 30]
    assert "repeats a stamp of the same batch in 1 row, first in data row 8" in table.warnings[0]
    with pytest.raises(InputError, match="subject="):
        arranged(frame.assign(t=np.arange(31) // 3), time="t", lags=1)


@pytest.mark.parametrize(
    ("every", "first", "sizes"),
    [
        ("day", "2024-12-29", [24] * 5),
        ("week", "2024-W52", [24, 96]),
        ("month", "2024-12", [72, 48]),
        (50, "from 2024-12-29 00:00-05:00", [50, 50, 20]),
    ],
)
def test_every_follows_the_clock_on_the_wall(every, first, sizes):
    hours = pd.date_range("2024-12-29", periods=120, freq="h", tz="America/New_York")
    table = arranged(pd.DataFrame({"t": hours, "x": noise(120)}), every=every, time="t")
    assert (table.batch_names[0], np.bincount(table.batch).tolist()) == (first, sizes)


def test_a_cycle_is_found_at_its_period_and_plain_memory_is_left_alone():
    t, x = np.arange(1200), lfilter([1], [1, -0.6], noise(1200))
    assert not arranged(pd.DataFrame({"t": t, "x": x}), time="t").series.background
    for period in (12, 52.2):
        frame = pd.DataFrame({"t": t, "x": x + 3 * np.sin(2 * np.pi * t / period)})
        note = arranged(frame, time="t").notes[-1]
        assert float(note.removeprefix("Allowed for a cycle of ")[:-1]) == pytest.approx(
            period, 0.01
        )


def test_the_background_comes_out_as_in_a_dense_regression(panel):
    rows = np.arange(200)
    table = arranged(panel.drop(columns="site").iloc[rows], time="visit", subject="patient", lags=1)
    design = pd.get_dummies(panel.loc[rows, ["patient", "visit"]].astype(str)).to_numpy(float)
    values = noise(2, 200)
    left = values - (design @ np.linalg.lstsq(design, values.T)[0]).T
    found = table.series.background.projection(rows, table.batch).remove(values)
    np.testing.assert_allclose(found, left, atol=1e-5)


def test_centring_short_series_leaves_the_slopes_on_lags_unbiased():
    x, y = noise(2, 3000, 25) + 2 * noise(2, 3000, 1, seed=1)
    for t in range(1, 25):
        x[:, t] += 0.4 * x[:, t - 1]
        y[:, t] += 0.6 * x[:, t - 1]
    who, t = np.indices((3000, 5)).reshape(2, -1)
    frame = pd.DataFrame({"who": who, "t": t, "x": x[:, 20:].ravel(), "y": y[:, 20:].ravel()})
    values = make_dataset(arranged(frame, time="t", subject="who", lags=1), lags=1).basis[:, 0]
    on_x, on_y = np.linalg.lstsq(values[2:].T, values[0])[0]
    assert (on_x, on_y) == pytest.approx((0.4, 0), abs=0.04)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"lags": 1}, "Name their column with time="),
        ({"time": "when", "lags": -1}, "whole number"),
        ({"time": "when", "every": "fortnight"}, "every= takes hour"),
        ({"time": "when", "every": "hour"}, "longer period"),
        ({"time": "when", "every": "day", "batch": np.arange(200) // 50}, "one of the two"),
        ({"time": "when", "every": 3, "lags": 3}, "Lower lags="),
        ({"time": "other", "every": "day"}, "not dates"),
        ({"time": "when", "lags": 1, "method": "dynamics"}, "one row at a time"),
        ({"time": "temp"}, "both the time and a target"),
        ({"subject": "when"}, "more than one row"),
    ],
)
def test_refusals_name_the_remedy(loop, options, message):
    with pytest.raises(InputError, match=message):
        discover(loop[:200], "temp", **options)
