import numpy as np
import pytest
from scipy import special

from firstcause.discovery.scores.family import log_prior_of_changed, log_products
from firstcause.discovery.special import expit, log_rising, t_quantile


@pytest.mark.parametrize("steps", [2.0, 3.0, 17.0, 200_000.0])
def test_log_rising_is_a_difference_of_log_gammas(steps):
    start = np.geomspace(1e-6, 100, 500)
    expected = special.gammaln(start + steps) - special.gammaln(start)
    assert log_rising(start, np.full(500, steps)) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("most", [0, 1, 64, 200_000])
def test_log_products_reach_far_enough(most):
    expected = special.gammaln(0.7 + most) - special.gammaln(0.7)
    assert log_products(0.7, most)[most] == pytest.approx(expected, abs=1e-6)


def test_the_prior_over_sets_of_changed_batches_sums_to_one():
    count = np.arange(8)
    assert special.comb(7, count) @ np.exp(log_prior_of_changed(count, 7)) == pytest.approx(1)


@pytest.mark.parametrize("freedom", [1, 99, 100, 4000, np.int64(10**7)])
def test_t_quantile(freedom):
    assert t_quantile(0.975, freedom) == pytest.approx(special.stdtrit(freedom, 0.975), abs=1e-9)


@pytest.mark.filterwarnings("error")
def test_expit_does_not_overflow():
    logits = np.array([-1e9, -30.0, 0.0, 2.0, 1e9])
    assert expit(logits) == pytest.approx(special.expit(logits))
