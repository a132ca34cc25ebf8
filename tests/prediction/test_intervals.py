"""Intervals hold their share of new rows, in the training batches and in a new one."""

import numpy as np
import pandas as pd
import pytest

from firstcause.api.estimators import InContextRegressor
from firstcause.core.errors import InputError


def plant(rows, seed, shift=0.0, noise=1.0):
    """y = 3 x + w + skewed noise, which is three times as large in the wet rows."""
    rng = np.random.default_rng(seed)
    x, w = rng.normal(size=(2, rows))
    wet = rng.random(rows) < 0.5
    errors = noise * np.where(wet, 1.5, 0.5) * (rng.gamma(4, 0.5, rows) - 2)
    X = pd.DataFrame({"x": x, "w": w, "weather": np.where(wet, "wet", "dry")})
    return X, 3 * x + w + wet + shift + errors


@pytest.fixture(scope="module")
def model():
    X, y = plant(2400, seed=0)
    regressor = InContextRegressor(method="evidence", require=list(X), max_steps=25)
    return regressor.fit(X, y, batch=np.arange(len(y)) % 3)


def shares(limits, y):
    """Below, within and above."""
    below, above = np.mean(y < limits[:, 0]), np.mean(y > limits[:, 1])
    return np.array([below, 1 - below - above, above])


@pytest.mark.parametrize("level", [0.5, 0.9])
@pytest.mark.parametrize("weather", ["wet", "dry"])
def test_each_tail_has_its_share_in_each_kind_of_row(model, level, weather):
    X, y = plant(8000, seed=1)
    rows = (X["weather"] == weather).to_numpy()
    expected = [(1 - level) / 2, level, (1 - level) / 2]
    found = shares(model.predict_interval(X[rows], level=level), y[rows])
    assert found == pytest.approx(expected, abs=0.035)


@pytest.mark.filterwarnings("ignore:Some cells are empty")
def test_a_missing_cause_widens_the_interval(model):
    X, y = plant(3000, seed=2)
    assert shares(model.predict_interval(X.assign(x=np.nan)), y)[1] == pytest.approx(
        0.95, abs=0.035
    )


@pytest.mark.parametrize("noise", [0.3, 3.0])
@pytest.mark.parametrize("n_known", [10, 60])
def test_known_rows_calibrate_it_in_a_batch_with_another_level_and_noise(model, n_known, noise):
    held, widths = [], []
    for seed in range(30):
        X, y = plant(n_known + 200, seed + 10, shift=4.0, noise=noise)
        limits = model.predict_interval(X[n_known:], (X[:n_known], y[:n_known]), level=0.9)
        held.append(shares(limits, y[n_known:])[1])
        widths.append(np.diff(limits).mean())
    assert 0.87 < np.mean(held) < 0.985
    # The true 90% interval is on average 3.2 times the noise wide.
    assert np.mean(widths) < 3.2 * noise * (2.2 if n_known == 10 else 1.2)
    assert shares(model.predict_interval(X, level=0.9), y)[1] < 0.5


@pytest.mark.parametrize("level", [0, 1, 95, "high"])
def test_a_level_is_a_share(model, level):
    with pytest.raises(InputError, match="between 0 and 1"):
        model.predict_interval(plant(5, 0)[0], level=level)
