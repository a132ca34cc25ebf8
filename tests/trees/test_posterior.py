"""The averaging and the closed forms, against enumeration, quadrature and sequential prediction."""

from itertools import product
from math import prod

import numpy as np
import pytest
from scipy import integrate, stats
from scipy.special import beta

from firstcause.core.column import MISSING, Column
from firstcause.trees import marginals, tokens
from firstcause.trees.kernels import LinearKernel
from firstcause.trees.pairs import pair_factors
from firstcause.trees.posterior import average_trees


@pytest.mark.parametrize("p_no_parent", [None, 0.3, 0.0])
def test_average_equals_a_sum_over_every_forest(p_no_parent):
    length = 5
    factors = np.random.default_rng(0).normal(0, 2, (length, length))
    factors[~np.tri(length, k=-1, dtype=bool)] = -np.inf
    factors[3, 1] = -np.inf
    options = [[-1, *np.flatnonzero(np.isfinite(row))] for row in factors]
    mass = np.zeros((length, length + 1))
    for forest in product(*options):
        edges = [(h, j) for h, j in enumerate(forest) if j >= 0]
        roots = length - 1 - len(edges)
        if p_no_parent is None:
            prior = (beta(len(edges) + 1, roots + 1) + (not edges)) / 2
        else:
            prior = p_no_parent**roots * (1 - p_no_parent) ** len(edges)
        weight = prior * prod(np.exp(factors[h, j]) / (len(options[h]) - 1) for h, j in edges)
        mass[range(length), forest] += weight

    posterior = average_trees(factors, p_no_parent)
    total = mass[0].sum()
    assert posterior.log_evidence == pytest.approx(np.log(total))
    assert posterior.parent == pytest.approx(mass[:, :-1] / total)
    assert posterior.none == pytest.approx(mass[:, -1] / total)


def urn(pairs, width, alpha):
    """The probability of each (row, value) in turn, by Pólya's rule."""
    seen, chance = np.zeros((10, width)), 1.0
    for row, value in pairs:
        chance *= (seen[row, value] + alpha) / (seen[row].sum() + width * alpha)
        seen[row, value] += 1
    return chance


def test_table_evidence_and_mean_follow_the_urn():
    pairs = [(0, 1), (0, 1), (1, 2), (0, 0), (1, 2), (1, 2), (0, 1)]
    counts = np.array([[1.0, 3, 0], [0, 0, 3]])

    def chance(pairs):
        return np.mean([urn(pairs, 3, alpha) for alpha in marginals.CONCENTRATIONS])

    assert np.exp(marginals.table_evidence(counts)) == pytest.approx(chance(pairs))
    following = chance([*pairs, (1, 0)]) / chance(pairs)
    assert marginals.table_mean(counts)[1, 0] == pytest.approx(following)


def test_a_categorical_pair_uses_the_sequences_that_hold_both():
    parent = np.array([0, 0, 1, 1, 1, MISSING, 0], dtype=np.int32)
    child = np.array([2, 2, 0, 1, 0, 1, MISSING], dtype=np.int32)
    both = list(zip(parent[:5], child[:5], strict=True))
    dilution = 5 * 4 / (2 * 1 + 3 * 2)
    expected = np.mean(
        [
            urn(both, 3, s / 3) / urn([(0, b) for _, b in both], 3, ((s + 1) * dilution - 1) / 3)
            for s in marginals.STRENGTHS
        ]
    )
    factors = pair_factors([Column("a", parent, ("x", "y")), Column("b", child, ("p", "q", "r"))])
    assert np.exp(factors) == pytest.approx(np.array([[0, 0], [expected, 0]]))


def zellner(design, y):
    """The log Bayes factor from the marginal covariance I + n P, with no formula in R²."""
    n, design, y = len(y), design - design.mean(axis=0), y - y.mean()
    covariance = np.eye(n) + n * design @ np.linalg.pinv(design)
    ratio = y @ np.linalg.solve(covariance, y) / (y @ y)
    return -np.linalg.slogdet(covariance)[1] / 2 - (n - 1) / 2 * np.log(ratio)


def test_numeric_and_mixed_pairs_match_the_marginal_covariance():
    rng = np.random.default_rng(1)
    group = rng.integers(3, size=23).astype(np.int32)
    x = rng.normal(size=23) + group
    y = 1e9 + 1e3 * (x + rng.normal(size=23))
    y[:4] = np.nan
    factors = pair_factors([Column("x", x), Column("g", group, ("a", "b", "c")), Column("y", y)])
    assert factors[1, 0] == pytest.approx(zellner(np.eye(3)[group][:, 1:], x))
    assert factors[2, 0] == pytest.approx(zellner(x[4:, None], y[4:]))
    assert factors[2, 1] == pytest.approx(zellner(np.eye(3)[group][4:, 1:], y[4:]))


def test_normal_evidence_matches_quadrature():
    x = np.array([0.3, -1.2, 0.9, 2.0])

    def given(variance):
        law = stats.multivariate_normal(np.full(4, x.mean()), variance * (np.eye(4) + 1))
        return law.pdf(x) * stats.invgamma.pdf(variance, 0.5, scale=x.var() / 2)

    evidence = marginals.normal_evidence(np.array([4, x.sum(), x @ x]))
    assert np.exp(evidence) == pytest.approx(integrate.quad(given, 0, np.inf)[0], rel=1e-5)


def test_a_lines_weights_give_the_normal_density():
    u, x = np.array([3.0, 5.5, 9.0]), np.array([1.0, 4.0, 2.5])
    both = tokens.common_tokens([Column("u", u), Column("x", x)], None)
    sums = tokens.products(both, np.array([1]), both, np.array([0]))[0, 0]
    score = (sums * LinearKernel(-0.4, 5.0, 1.5).weights(both)).sum() - 3 * np.log(both.scale)
    assert score == pytest.approx(stats.norm.logpdf(x, 5 - 0.4 * u, 1.5).sum())


def test_block_sizes_change_nothing(monkeypatch):
    rng = np.random.default_rng(2)
    columns = [
        Column(str(i), rng.integers(-1, k, 31).astype(np.int32), tuple("abcd"[:k]))
        if k
        else Column(str(i), rng.normal(size=31))
        for i, k in enumerate([3, 0, 2, 3, 3, 0, 4, 0, 3, 2, 3])
    ]
    whole = pair_factors(columns)
    monkeypatch.setattr(tokens, "_BLOCK_FEATURES", 6)
    monkeypatch.setattr(tokens, "_BLOCK_ROWS", 7)
    assert np.array_equal(np.isfinite(whole), np.tri(11, k=-1, dtype=bool))
    assert pair_factors(columns) == pytest.approx(whole)
