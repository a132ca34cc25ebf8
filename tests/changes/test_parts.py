"""The sampler and the model of chance, against brute force and closed forms."""

from itertools import permutations
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats
from scipy.signal import lfilter

from firstcause.changes import chance, orders
from firstcause.core.batches import Batches


def test_orders_are_drawn_from_their_posterior():
    rng = np.random.default_rng(0)
    offered = [(1, 2, 3), (0, 2), (0, 3), (1,)]
    families = [SimpleNamespace(offered=each, required=()) for each in offered]
    families[3].required = (0,)
    log_weights = [2 * rng.normal(size=1 << len(each)) for each in offered]
    exact = np.zeros((4, 4))
    for order in (each for each in permutations(range(4)) if each.index(0) < each.index(3)):
        place, weight = np.argsort(order), 1.0
        for node, parents in enumerate(offered):
            later = sum(1 << bit for bit, each in enumerate(parents) if place[each] > place[node])
            weight *= sum(np.exp(w) for bits, w in enumerate(log_weights[node]) if not bits & later)
        exact += weight * (place[:, None] <= place)
    for family, each in zip(families, log_weights, strict=True):
        family.bits = np.arange(len(each))
    sums = list(map(orders.subset_sums, families, log_weights))
    keys = np.hstack([orders.sample_orders(families, sums, rng)[0] for _ in range(12)])
    assert (keys[:, None] <= keys).mean(axis=2) == pytest.approx(exact / exact[0, 0], abs=0.05)


def test_the_variance_of_a_mean_under_autocorrelation():
    memory, rows = 0.7, 50
    series = lfilter([1], [1, -memory], np.random.default_rng(1).normal(size=(30, 3000)))
    lags = np.abs(np.subtract.outer(range(rows), range(rows)))
    found = chance.judge_chance(series, Batches(np.array([3000]), np.array([0])), True, rows, 1)
    assert found.window.mean() == pytest.approx((memory**lags).mean() / (1 - memory**2), rel=0.1)


def test_the_variance_of_a_new_batchs_mean():
    rng = np.random.default_rng(2)
    series = rng.normal(size=(200, 500)) + 0.5 * rng.normal(size=(200, 10)).repeat(50, axis=1)
    found = chance.judge_chance(series, Batches(np.full(10, 50), np.arange(10)), False, 20, 1)
    assert found.window.mean() == pytest.approx(0.25 + 1 / 20, rel=0.1)
    assert 9 <= np.median(found.degrees_of_freedom) < 20


def test_densities():
    x, variance = np.array([-40.0, 0.3, 7]), np.array(4.0)
    assert chance.log_student(x, variance, np.array(5.0)) == pytest.approx(
        stats.t.logpdf(x, 5, 0, 2)
    )
    logistic = stats.logistic(0, np.sqrt(12) / np.pi)
    assert logistic.var() == pytest.approx(variance)
    assert chance.log_logistic(x, variance) == pytest.approx(logistic.logpdf(x))
    lomax = stats.lomax.logpdf(abs(x), 0.5, scale=2) - np.log(2)
    assert chance.log_lomax(x, variance) == pytest.approx(lomax)
