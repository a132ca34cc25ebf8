"""What the charts compute, against mechanisms and distributions that are known exactly."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from firstcause.reading.load import load_table
from firstcause.report.resemblance import compare_batches
from firstcause.report.responses import trace_responses

ROWS = 9000
SITE = np.arange(ROWS) % 3


def table_of(site=SITE, **columns):
    return load_table(pd.DataFrame(columns), batch=site)


def test_moving_another_cause_does_not_part_the_curves():
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=ROWS), rng.normal(2.0 * SITE)
    y = 2 * a + 3 * b + a * b + rng.normal(size=ROWS)
    response, _ = trace_responses(table_of(a=a, b=b, y=y), "y", ["a", "b"], [0, 1, 2])
    for curve in response.by_batch.values():  # E b = 2, so the mean response is 4a + 6
        np.testing.assert_allclose(curve.y, 4 * curve.x + 6, atol=0.25)


def test_a_batch_with_its_own_mechanism_stands_apart():
    rng = np.random.default_rng(1)
    a = rng.normal(size=ROWS)
    y = a + 2 * (SITE == 1) + rng.normal(size=ROWS)
    (response,) = trace_responses(table_of(a=a, y=y), "y", ["a"], [0, 1, 2])
    curves = response.by_batch.values()
    assert [np.mean(c.y - c.x) for c in curves] == pytest.approx([0, 2, 0], abs=0.08)
    inner = response.by_batch[0]
    assert (inner.high - inner.y)[3] == pytest.approx(1.96 / np.sqrt(ROWS / 3 / 8), rel=0.15)


def test_shares_match_the_exact_intervention_and_stay_probabilities():
    rng = np.random.default_rng(2)
    a, b = rng.random(ROWS) < 0.5, rng.random(ROWS) < np.array([0.1, 0.5, 0.9])[SITE]
    y = rng.random(ROWS) < expit(-3 + 3 * a + 4 * b)
    response, _ = trace_responses(table_of(a=a, b=b, y=y), "y", ["a", "b"], [0, 1, 2])
    exact = [(expit(-3 + 3 * value) + expit(1 + 3 * value)) / 2 for value in (0, 1)]
    for curve in response.by_batch.values():
        np.testing.assert_allclose(curve.y, exact, atol=0.04)
        assert np.all(
            np.diff([0 * curve.y, curve.low, curve.y, curve.high, curve.y**0], axis=0) > 0
        )


def test_the_distance_of_two_coins_is_the_gap_between_their_chances():
    rng, chances = np.random.default_rng(3), np.array([0.2, 0.5, 0.9])
    found = compare_batches(table_of(coin=rng.random(ROWS) < chances[SITE]))
    ordered = chances[[int(name) for name in found.names]]
    np.testing.assert_allclose(found.distances, abs(ordered[:, None] - ordered), atol=0.03)
    assert (sorted(found.closest), found.most_unusual) == (["0", "1"], "2")


def test_a_changed_batch_does_not_bend_the_adjustment_of_the_others():
    rng = np.random.default_rng(4)
    a = rng.normal(size=ROWS)
    m = a + rng.normal(size=ROWS)
    y = np.where(SITE == 2, 0, 2 * m - 3 * a) + rng.normal(size=ROWS)
    (response,) = trace_responses(table_of(a=a, m=m, y=y), "y", ["a"], [0, 1], ["m"], ["2"])
    for curve in response.by_batch.values():
        np.testing.assert_allclose(curve.y, -3 * curve.x, atol=0.25)


def test_the_dummies_of_one_variable_share_a_panel():
    rng = np.random.default_rng(5)
    coat = rng.integers(3, size=ROWS)
    dummies = {name: coat == at for at, name in enumerate(("bare", "matt", "wax"))}
    (response,) = trace_responses(table_of(**dummies, y=rng.normal(coat)), "y", list(dummies), [0])
    assert response.columns == response.levels == list(dummies)
    np.testing.assert_allclose(response.pooled.y, [0, 1, 2], atol=0.1)
