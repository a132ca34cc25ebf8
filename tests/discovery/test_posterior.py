from collections import Counter, defaultdict
from itertools import combinations, permutations, product

import numpy as np
import pytest

from firstcause.discovery.orientation import compelled_parents, members
from firstcause.discovery.posterior import Choices, Posterior

NODES = 4


def fitting_orders(graph):
    return sum(
        all(set(members(graph[node])) <= set(order[:place]) for place, node in enumerate(order))
        for order in permutations(range(len(graph)))
    )


MASKS = [[mask for mask in range(1 << NODES) if not mask >> node & 1] for node in range(NODES)]
DAGS = {graph: orders for graph in product(*MASKS) if (orders := fitting_orders(graph))}


def random_choices(seed, spread, share=1.0):
    rng = np.random.default_rng(seed)
    kept = [[mask for mask in masks if not mask or rng.random() < share] for masks in MASKS]
    return [Choices(np.array(masks), spread * rng.normal(size=len(masks))) for masks in kept]


def log_weights(choices):
    weights = [dict(zip(each.masks, each.weights, strict=True)) for each in choices]
    return {
        graph: sum(weights[node][mask] for node, mask in enumerate(graph))
        for graph in DAGS
        if all(mask in weights[node] for node, mask in enumerate(graph))
    }


def enumerate_posterior(choices):
    logs = {graph: log + np.log(DAGS[graph]) for graph, log in log_weights(choices).items()}
    total = np.logaddexp.reduce(list(logs.values()))
    return {graph: np.exp(log - total) for graph, log in logs.items()}, total


def test_there_are_543_graphs_on_four_nodes():
    assert len(DAGS) == 543


@pytest.mark.parametrize(("spread", "share"), [(0, 1), (1, 1), (2, 0.5), (900, 1)])
def test_the_posterior_equals_enumeration(spread, share):
    choices = random_choices(1, spread, share)
    graphs, total = enumerate_posterior(choices)
    posterior = Posterior(choices)
    assert posterior.log_total == pytest.approx(total)
    for node, marginal in enumerate(posterior.log_marginals):
        expected = [sum(p for g, p in graphs.items() if g[node] == m) for m in choices[node].masks]
        assert np.exp(marginal) == pytest.approx(expected, abs=1e-10)


def test_maxima_give_the_best_graph_and_how_far_each_family_trails():
    choices = random_choices(2, 3, 0.7)
    logs = log_weights(choices)
    best = max(logs, key=logs.get)
    leader = Posterior(choices, best_only=True)
    (drawn,) = leader.draw(1, None)
    assert tuple(each.masks[index] for each, index in zip(choices, drawn, strict=True)) == best
    for node, trail in enumerate(leader.log_marginals):
        expected = [max(w for g, w in logs.items() if g[node] == m) for m in choices[node].masks]
        assert trail + logs[best] == pytest.approx(expected)


def test_draws_follow_the_posterior():
    choices = random_choices(3, 2)
    graphs, _ = enumerate_posterior(choices)
    draws = Posterior(choices).draw(20_000, np.random.default_rng(0))
    seen = Counter(zip(*(each.masks[draws[:, n]] for n, each in enumerate(choices)), strict=True))
    assert set(seen) <= set(graphs)
    assert max(abs(seen[graph] / 20_000 - p) for graph, p in graphs.items()) < 0.01


@pytest.mark.parametrize("shifts", [(0, 0, 0, 0), (1, 0, 0, 0), (1, 1, 0, 0), (1, 2, 0, 0)])
def test_compelled_edges_are_those_that_all_equivalent_graphs_share(shifts):
    classes = defaultdict(list)
    for graph in DAGS:
        edges = {(tail, head) for head in range(NODES) for tail in members(graph[head])}
        links = frozenset(map(frozenset, edges))
        colliders = frozenset(
            (pair, head)
            for head in range(NODES)
            for pair in combinations(members(graph[head]), 2)
            if frozenset(pair) not in links
        )
        across = frozenset(edge for edge in edges if shifts[edge[0]] != shifts[edge[1]])
        classes[links, colliders, across].append(graph)
    assert len(classes) >= 185  # the number of Markov equivalence classes on four nodes
    for graphs in classes.values():
        shared = np.bitwise_and.reduce(np.array(graphs), axis=0).tolist()
        for graph in graphs:
            assert compelled_parents(graph, shifts, [0] * NODES) == shared
