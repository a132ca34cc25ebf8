from itertools import permutations, product

import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import multivariate_t

from firstcause.research.store import Store
from firstcause.research.trees import many_parents
from firstcause.research.trees.linear_world import AS_MODELLED, draw_table, exact_edges


def test_the_exact_average_equals_a_sum_over_every_order_and_graph():
    batch = np.arange(12) % 2
    values, _ = draw_table(AS_MODELLED, 3, batch, np.random.default_rng(3))

    def likelihood(node, parents):
        total = 0
        for shifts in product([0, 1], repeat=2):
            design = np.c_[0.7 * values[:, parents], np.ones(12), np.eye(2)[batch] * shifts]
            law = multivariate_t(shape=np.eye(12) + design @ design.T, df=10)
            total += law.pdf(values[:, node]) * np.prod(np.where(shifts, 0.25, 0.75))
        return np.log(total)

    graphs, weights = [], []
    for (a, b, c), present in product(permutations(range(3)), product([False, True], repeat=3)):
        graphs.append(np.zeros((3, 3), bool))
        graphs[-1][[a, a, b], [b, c, c]] = present
        prior = np.log(np.where(present, 0.4, 0.6)).sum()
        weights.append(prior + sum(likelihood(node, graphs[-1][:, node]) for node in range(3)))
    expected = np.tensordot(softmax(weights), graphs, axes=1)
    assert exact_edges(values, batch) == pytest.approx(expected, abs=1e-5)


def test_it_is_calibrated_on_tables_drawn_as_modelled():
    batch, rng = np.arange(40) % 2, np.random.default_rng(0)
    drawn = [draw_table(AS_MODELLED, 4, batch, rng) for _ in range(300)]
    chances = np.ravel([exact_edges(values, batch) for values, _ in drawn])
    edges = np.ravel([edges for _, edges in drawn])
    for low, high in ((0.02, 0.2), (0.2, 0.8), (0.8, 1.1)):
        within = (low <= chances) & (chances < high)
        assert edges[within].mean() == pytest.approx(chances[within].mean(), abs=0.04)


def test_a_transformer_that_ignores_the_table_fails_every_claim(monkeypatch, tmp_path):
    monkeypatch.setattr(many_parents, "_ENOUGH_TABLES", 1)
    monkeypatch.setattr(many_parents, "_transformer_edges", lambda *_: np.full((4, 4), 0.2))
    found = many_parents.run(many_parents.ManyParentsSettings(nodes=4, tables=5), Store(tmp_path))
    assert [claim.verdict for claim in found.claims] == ["fails"] * 3
