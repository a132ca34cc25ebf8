import numpy as np
import pytest
from scipy.signal import lfilter

from firstcause.core.column import Column
from firstcause.evidence.dataset.change_points import find_change_points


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


def test_a_smooth_trend_has_no_abrupt_change():
    values, times = series(0.3, 1) + 6 * np.linspace(0, 1, 2000) ** 2, np.arange(2000.0)
    columns = [Column(f"x{i}", each) for i, each in enumerate(values)]
    assert len(find_change_points(columns, times))
    assert not len(find_change_points(columns, times, abrupt=True))
    values[0, 900:] += 3
    np.testing.assert_allclose(find_change_points(columns, times, abrupt=True), [900], atol=15)


def test_a_great_leap_in_a_slow_series():
    values = series(0.97, 0)
    values[0, 1200:] += 60
    np.testing.assert_allclose(changes(values), [1200], atol=3)
