import numpy as np
import pandas as pd
import pytest
from scipy import stats

from firstcause.answers.contrasts import logistic_effects
from firstcause.discovery.sample import Batches, arrange
from firstcause.discovery.scores.associations import Associations
from firstcause.discovery.scores.least_squares import Moments
from firstcause.discovery.scores.local import LocalScores, Request
from firstcause.discovery.scores.noise import shape_gain
from firstcause.discovery.scores.offsets import Offsets, propose_offsets
from firstcause.discovery.scores.tables import PRIOR_COUNT
from firstcause.tables.load import load_table


def sample_of(columns, max_rows=None):
    return arrange(load_table(pd.DataFrame(columns), batch="batch"), max_rows)


def urn(outcomes, keys, states):
    """The log probability of a sequence when each key has its own Polya urn."""
    urns, total = {}, 0.0
    for outcome, key in zip(outcomes, keys, strict=True):
        balls = urns.setdefault(key, np.full(states, PRIOR_COUNT))
        total += np.log(balls[outcome] / balls.sum())
        balls[outcome] += 1
    return total


@pytest.mark.parametrize("n_parents", [0, 2, 7])  # 7 is sparse enough to be counted by sorting
def test_a_steady_table_scores_as_a_polya_urn(n_parents):
    rng = np.random.default_rng(0)
    parents = {f"x{i}": rng.integers(3, size=200) for i in range(7)}
    y = rng.integers(3, size=200)
    scores = LocalScores(sample_of({**parents, "y": y, "batch": rng.integers(2, size=200)}))
    (score,) = scores.score([Request(7, tuple(range(n_parents)))])
    keys = [tuple(parents[f"x{i}"][row] for i in range(n_parents)) for row in range(200)]
    assert score.steady == pytest.approx(urn(y, keys, 3))


def test_a_table_names_the_batch_that_changed():
    rng = np.random.default_rng(0)
    batch, x = np.repeat(np.arange(6), 400), rng.integers(2, size=2400)
    y = rng.random(2400) < np.where(batch == 4, 0.8 - 0.6 * x, 0.2 + 0.6 * x)
    (score,) = LocalScores(sample_of({"x": x, "y": y, "batch": batch})).score([Request(1, (0,))])
    assert score.probable_shifts(5.0).changed == {4}


def test_least_squares_evidence_is_the_gaussian_marginal_likelihood():
    rng = np.random.default_rng(0)
    batches = Batches(np.array([5, 1, 7]), np.arange(3))
    features, response = rng.normal(size=(2, 13)), rng.normal(size=13)
    weights, precision = rng.uniform(0.5, 2, 13), np.array([0.7, 3.0])
    variance = np.array([0.0, 2.0, 0.3])
    solution = Moments([features], response, weights, batches).solve(
        precision, Offsets(variance, variance > 0)
    )
    same_batch = batches.of_row[:, None] == batches.of_row
    covariance = features.T @ np.diag(1 / precision) @ features + np.diag(1 / weights)
    covariance += same_batch * variance[batches.of_row]
    expected = stats.multivariate_normal(cov=covariance).logpdf(response)
    assert solution.evidence + np.log(weights / (2 * np.pi)).sum() / 2 == pytest.approx(expected)
    fitted = solution.coefficients @ features + solution.batch_offsets[batches.of_row]
    likelihood = stats.norm(fitted, weights**-0.5).logpdf(response).sum()
    assert likelihood + solution.occam == pytest.approx(expected)


def test_offsets_single_out_the_batches_that_sit_apart():
    estimates = np.array([0.01, 2.0, -0.02, 0.0, -3.0, 0.02, 0.0])
    story = propose_offsets(estimates, np.full(7, 0.02**2), unit=1.0, wide=2.0)
    assert np.flatnonzero(story.changed).tolist() == [1, 4]


def test_the_gain_of_a_free_noise_shape_is_the_negentropy():
    rng = np.random.default_rng(0)
    assert shape_gain(rng.normal(size=20_000), 0.0) < 1
    laplace = rng.laplace(scale=0.5**0.5, size=20_000)
    expected = stats.norm.entropy() - stats.laplace(scale=0.5**0.5).entropy()
    assert shape_gain(laplace, 0.0) / 20_000 == pytest.approx(expected, abs=0.01)


def test_association_scores_are_standard_normal_without_a_link():
    rng = np.random.default_rng(0)
    columns = {f"x{i:03}": rng.normal(size=500) for i in range(200)}
    y = columns["x000"] ** 2 + rng.normal(size=500)
    strength = Associations(sample_of({**columns, "y": y, "batch": 0})).strength(200)
    assert strength[0] > 10
    assert abs(strength[1:200].mean()) < 0.3
    assert 0.75 < strength[1:200].std() < 1.25


def test_thinning_keeps_small_batches_whole_and_ignores_row_order():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=5050), "batch": ["big"] * 5000 + ["small"] * 50})
    sample = sample_of(frame, max_rows=500)
    assert sample.batches.sizes[1] == 50
    assert 450 < sample.n_rows <= 500
    shuffled = sample_of(frame.sample(frac=1, random_state=0), max_rows=500)
    assert np.array_equal(shuffled.columns[0].values, sample.columns[0].values)


def test_one_binary_parent_gives_the_textbook_difference_of_proportions():
    design = np.array([[0.0, 1.0], [1.0, 1.0]])
    size, error = logistic_effects(
        design, np.array([[30.0, 120.0]]), np.array([100.0, 200.0]), np.array([0]), [False]
    )
    assert size[0] == pytest.approx([0.3], abs=1e-4)
    assert error[0] == pytest.approx([(0.3 * 0.7 / 100 + 0.6 * 0.4 / 200) ** 0.5], abs=1e-4)
