import numpy as np
import pytest
from scipy.signal import lfilter

from firstcause.evidence.dataset.change_points import find_change_points
from firstcause.tables.table import Column


def series(memory, seed):
    return lfilter([1], [1, -memory], np.random.default_rng(seed).normal(size=(6, 2000)))


def changes(values):
    order = np.random.default_rng(0).permutation(values.shape[1])
    columns = [Column(f"x{i}", each[order]) for i, each in enumerate(values)]
    return find_change_points(columns, order * 1.0)


@pytest.mark.parametrize("memory", [0, 0.8, 1])
def test_steady_series_and_random_walks_have_none(memory):
    assert sum(len(changes(series(memory, seed))) > 0 for seed in range(10)) <= 1


@pytest.mark.parametrize("memory", [0, 0.6])
def test_a_change_of_level_and_one_of_spread(memory):
    values = series(memory, 0)
    values[0, 703:] += 2
    values[1, 1404:] *= 2
    np.testing.assert_allclose(changes(values), [703, 1404], atol=15)
