import numpy as np
import pandas as pd
import pytest


def _plant(changed=200, baseline=400, seed=0, **faults):
    """feed -> temp -> y <- dose, and y -> alarm. Each fault adds to one column's mechanism."""
    rng, rows = np.random.default_rng(seed), baseline + changed
    late = np.arange(rows) >= baseline
    frame = pd.DataFrame(index=range(rows))

    def add(name, usual, noise):
        fault = faults.get(name, 0)
        extra = fault(frame, rng) if callable(fault) else fault
        frame[name] = usual + noise * rng.normal(size=rows) + late * extra

    add("feed", 0, 1)
    add("temp", 0.8 * frame.feed, 0.6)
    add("dose", 0, 1)
    add("y", frame.temp + 0.5 * frame.dose, 0.5)
    add("alarm", 3 * frame.y, 1)
    add("weather", 0, 1)
    return frame.assign(period=np.where(late, "new", "old"))


@pytest.fixture(scope="session")
def plant():
    return _plant
