"""A predictor from `discover --fit-predictor` to `predict`, on a dose that had four values."""

import io

import numpy as np
import pandas as pd
import pytest

import firstcause
from firstcause.core.errors import InputError


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """y = x + a response to the dose that rises by 0.1 a unit up to 40, and then by 0.05."""
    rng = np.random.default_rng(0)
    x, dose = rng.normal(size=900), rng.choice([10, 20, 40, 80], 900)
    y = x + np.interp(dose, [0, 40, 80], [0, 4, 6]) + rng.normal(0, 0.3, 900)
    frame = pd.DataFrame({"x": x, "dose": dose, "y": y, "site": np.arange(900) % 3})
    folder = tmp_path_factory.mktemp("run")
    options = {"require": ["x", "dose"], "out": folder, "fit_predictor": True}
    firstcause.discover(frame, "y", "site", "evidence", **options)
    return folder


@pytest.mark.filterwarnings("error")
def test_a_dose_that_was_not_seen_is_still_a_number(run):
    rows = pd.DataFrame({"x": 0.0, "dose": [10, 11, 30, 40, 79, 80, 100]})
    *within, beyond = firstcause.load(run).predict(rows)
    assert within == pytest.approx([1, 1.1, 3, 4, 5.95, 6], abs=0.07)
    assert 6.9 < beyond < 7.6


def test_the_command_gives_every_row_a_prediction_and_an_interval(run, command, tmp_path):
    new = tmp_path / "new.csv"
    new.write_text("x,dose\nunknown,none\n1,10\nx,dose\n1,10\n,\n3,80\n")
    table = pd.read_csv(io.StringIO(command("predict", run, new, "--level", 0.9).out))
    assert list(table) == ["prediction", "low", "high"]
    assert len(table) == 6
    assert table.loc[1].tolist() == pytest.approx([2, 2 - 0.49, 2 + 0.49], abs=0.1)
    assert table["high"][0] - table["low"][0] > 5
    with pytest.warns(UserWarning, match="count as missing"):
        limits = firstcause.load(run).predict_interval(new, level=0.9)
    pd.testing.assert_frame_equal(limits, table[["low", "high"]])
    assert "between 0 and 1" in command("predict", run, new, "--level", 90).err


def test_a_number_has_no_classes_and_classes_have_no_interval(run, frozen):
    with pytest.raises(InputError, match="Call predict"):
        firstcause.load(run).predict_proba(frozen / "rows.csv")
    with pytest.raises(InputError, match="probabilities and no interval"):
        firstcause.load(frozen / "run").predict_interval(frozen / "rows.csv")


def test_a_censored_target_is_refused_before_any_work(frame, tmp_path):
    frame = frame.assign(y=np.exp(frame["y"]), seen=np.arange(len(frame)) % 4 > 0)
    with pytest.raises(InputError, match="censored"):
        firstcause.discover(frame, "y", "site", event="seen", out=tmp_path, fit_predictor=True)
    assert not list(tmp_path.iterdir())
