import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def loop():
    """valve acts on temp after 2 hours, and temp on valve and on defects after 1."""
    rng = np.random.default_rng(0)
    valve, temp, defects, other = rng.normal(size=(4, 1500))
    for t in range(2, 1500):
        valve[t] += 0.5 * valve[t - 1] - 0.4 * temp[t - 1]
        temp[t] += 0.5 * temp[t - 1] + 0.6 * valve[t - 2]
        defects[t] += 0.3 * defects[t - 1] + 0.6 * temp[t - 1]
        other[t] += 0.8 * other[t - 1]
    when = pd.date_range("2024-03-01", periods=1500, freq="h")
    return pd.DataFrame(
        {"when": when, "valve": valve, "temp": temp, "defects": defects, "other": other}
    )


@pytest.fixture(scope="session")
def panel():
    """200 patients by 5 visits. a and b cause y, and a hidden frailty moves every column."""
    rng = np.random.default_rng(0)
    patient, site = np.arange(1000) // 5, np.arange(1000) // 200
    frailty = 1.5 * rng.normal(size=200)[patient]
    a, b, z = frailty + rng.normal(size=(3, 1000)) * rng.uniform(0.5, 2, (3, 5))[:, site]
    y = 0.8 * a - 0.6 * b + 2 * frailty + rng.normal(size=1000)
    index = {"patient": patient, "site": site, "visit": np.arange(1000) % 5}
    return pd.DataFrame({**index, "sex": patient % 2, "a": a, "b": b, "z": z, "y": y})
