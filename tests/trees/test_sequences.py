from itertools import product

import numpy as np
import pytest
from scipy import stats

from firstcause.simulation.sequences import (
    LinearTask,
    MarkovTask,
    draw_contexts,
    log_posterior,
    parent_loss,
    random_trees,
)


def markov(rng):
    task = MarkovTask.random(rng, 3)
    return task, lambda parent, child: task.kernel[parent.argmax(), child.argmax()]


def linear(rng):
    task = LinearTask.random(rng, 3, 0.6)

    def density(parent, child):
        return stats.norm.pdf(child, 0.6 * task.rotation.T @ parent, 0.8).prod()

    return task, density


@pytest.mark.parametrize("make", [markov, linear])
def test_bma_equals_enumerating_trees(make):
    rng = np.random.default_rng(0)
    task, density = make(rng)
    examples = draw_contexts(task, rng, 1, 2, 5).examples
    mass = np.zeros((4, 5))
    for tree in product(*(range(h) for h in range(1, 5))):
        chances = [density(x[j], x[h]) for x in examples[0] for h, j in enumerate(tree, start=1)]
        mass[range(4), tree] += np.prod(chances)
    posterior = np.exp(log_posterior(task.scores(examples)))[0]
    assert posterior == pytest.approx(mass / mass[0].sum(), abs=1e-6)


def test_the_joint_law_matches_enumeration_and_samples():
    rng = np.random.default_rng(1)
    task, parents = MarkovTask.random(rng, 3), np.array([-1, 0, 0, 1, 2])
    exact = np.zeros((5, 5, 3, 3))
    for x in product(range(3), repeat=5):
        steps = [task.kernel[x[parents[h]], x[h]] for h in range(1, 5)]
        for h, j in product(range(5), repeat=2):
            exact[h, j, x[j], x[h]] += task.stationary[x[0]] * np.prod(steps)
    assert task.joint(parents) == pytest.approx(exact)
    tokens = task.sample(rng, parents[None], 40_000)[0]
    assert np.einsum("lja,lhb->hjab", tokens, tokens) / 40_000 == pytest.approx(exact, abs=0.01)


def test_the_dynamical_system_keeps_unit_variance_and_follows_its_parent():
    rng = np.random.default_rng(2)
    task = LinearTask.random(rng, 2, 0.8)
    x = task.sample(rng, np.array([[-1, 0, 1, 1]]), 40_000)[0]
    assert np.cov(x[:, 3].T) == pytest.approx(np.eye(2), abs=0.03)
    assert x[:, 1].T @ x[:, 3] / 40_000 == pytest.approx(0.8 * task.rotation, abs=0.03)


def test_parents_are_uniform_so_flat_scores_lose_log_h():
    parents = random_trees(np.random.default_rng(3), 20_000, 5)
    assert np.bincount(parents[:, 4]) / 20_000 == pytest.approx([0.25] * 4, abs=0.01)
    assert parent_loss(np.zeros((20_000, 5, 5)), parents) == pytest.approx(np.log(24) / 4)
