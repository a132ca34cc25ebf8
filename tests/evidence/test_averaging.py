"""The exact average, against a sum over every order and every choice of parents."""

from itertools import permutations, product

import numpy as np
import pytest
from scipy.special import softmax

from firstcause.evidence.averaging import IMPOSSIBLE, average, edge_probabilities
from firstcause.evidence.scores.families import others


def enumerated(log_weights, offered):
    size, places = offered.shape
    graphs, logs = [], []
    for order in permutations(range(size)):
        early = [np.isin(offered[node], order[: order.index(node)]) for node in range(size)]
        masks = [int(each @ (1 << np.arange(places))) for each in early]
        allowed = [[s for s in range(1 << places) if not s & ~mask] for mask in masks]
        for graph in product(*allowed):
            graphs.append(graph)
            logs.append(log_weights[graph, range(size)].sum())
    chances = np.zeros(log_weights.shape)
    np.add.at(chances, (np.array(graphs), np.arange(size)), softmax(logs)[:, None])
    return chances


@pytest.mark.parametrize("spread", [0, 1, 30, 900])
@pytest.mark.parametrize(
    "offered", [others(4), np.array([[1, 4], [2, 0], [0, 3], [4, 1], [2, 3]])], ids=["all", "two"]
)
def test_the_average_equals_enumeration(rng, offered, spread):
    log_weights = spread * rng.normal(size=(1 << offered.shape[1], len(offered), 3))
    log_weights[1, 0, 2] = IMPOSSIBLE
    found = average(log_weights, offered)
    for score in range(3):
        expected = enumerated(log_weights[..., score], offered)
        np.testing.assert_allclose(found[..., score], expected, atol=1e-3 if spread > 30 else 2e-5)


def test_without_evidence_a_quarter_of_the_edges_is_expected():
    edges = edge_probabilities(average(np.zeros((16, 5, 1)), others(5)), others(5))[..., 0]
    np.testing.assert_allclose(edges, (1 - np.eye(5)) / 4, atol=1e-5)
