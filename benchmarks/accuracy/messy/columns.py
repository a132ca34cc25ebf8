"""Columns that are not linear and Gaussian."""

import numpy as np
from numpy.random import Generator
from scipy.special import expit

from benchmarks.accuracy.messy.system import (
    TARGET,
    Curve,
    Floats,
    Node,
    System,
    signed,
    some,
    standardised,
)

_CURVES: tuple[Curve, ...] = (
    lambda z: np.tanh(1.5 * z),
    lambda z: np.logaddexp(0, 3 * z),
    lambda z: np.exp(0.6 * z.clip(-3, 3)),
    lambda z: (z.clip(-3, 3) - 0.5) ** 2,
    lambda z: np.exp(-(z**2)),
    lambda z: np.sin(1.5 * z),
    lambda z: (z > 0.3).astype(float),
)


def survey(system: System, rng: Generator) -> None:
    """Every column is an answer on a scale of 5 or 7 points, with uneven steps."""
    points, acts = int(rng.choice([5, 7])), rng.random() < 0.5
    for name in system.observed:
        cuts = np.linspace(-1.5, 1.5, points - 1) + rng.normal(0, 0.15, points - 1)
        cuts = np.sort(cuts) + rng.uniform(-0.6, 0.6)
        _reshape(system.nodes[name], lambda v, c=cuts: 1.0 + np.digitize(standardised(v), c), acts)


def counts(system: System, rng: Generator) -> None:
    """Negative binomial counts with a log link."""

    def count(mean: float, shape: float, node: Node) -> None:
        def response(signal: Floats, noise: Floats) -> Floats:
            rate = mean * np.exp(0.7 * signal.clip(-5, 5))
            return rng.poisson(rng.gamma(shape, rate / shape)).astype(float)

        _amount(node, rng)
        node.response = response

    for node in _most(system, rng):
        count(np.exp(rng.uniform(0.5, 3.0)), rng.uniform(1.5, 6.0), node)


def zero_inflated(system: System, rng: Generator) -> None:
    """Log-normal amounts, of which 25% to 60% are zero, by chance or where the signal is low."""

    def inflate(log_odds: float, slope: float, node: Node) -> None:
        def response(signal: Floats, noise: Floats) -> Floats:
            zero = rng.random(len(signal)) < expit(log_odds - slope * signal)
            return np.where(zero, 0.0, 20 * np.exp(0.5 * (signal + noise)))

        _amount(node, rng)
        node.response = response

    for node in _most(system, rng):
        inflate(rng.uniform(-1.1, 0.4), rng.choice([0.0, 1.0]), node)


def floored(system: System, rng: Generator) -> None:
    """The lowest 15% to 50% of a column sit at a floor: a physical one, or a detection limit."""
    acts = rng.random() < 0.5
    for node in _most(system, rng):
        share = rng.uniform(0.15, 0.5)
        _reshape(node, lambda v, q=share: np.maximum(v - np.quantile(v, q), 0.0), acts)


def skewed(system: System, rng: Generator) -> None:
    """Every column is log-normal. In a third of tables the amounts act, and not their logs."""
    acts = rng.random() < 1 / 3
    for name in system.observed:
        unit, sigma = 10 ** rng.uniform(0, 3), rng.uniform(0.5, 0.8 if acts else 1.3)

        def amount(values: Floats, unit: float = unit, sigma: float = sigma) -> Floats:
            return unit * np.exp(sigma * standardised(values).clip(-5, 5))

        _reshape(system.nodes[name], amount, acts)


def rare_event(system: System, rng: Generator) -> None:
    """A logistic target that is 1 in 1% to 5% of rows."""
    rate, node = rng.uniform(0.01, 0.05), system.nodes[TARGET]

    def response(signal: Floats, noise: Floats) -> Floats:
        risk = 1.5 * signal + rng.logistic(size=len(signal))
        return (risk > np.quantile(risk, 1 - rate)).astype(float)

    node.response, node.reading = response, np.asarray
    node.acts_as = lambda event: 2.5 * event


def curves(system: System, rng: Generator) -> None:
    """70% of links are curved, and half the nodes with several parents multiply two of them."""
    for node in system.nodes.values():
        parents = list(node.weights)
        node.curves = {
            p: _CURVES[rng.integers(len(_CURVES))] for p in parents if rng.random() < 0.7
        }
        if len(parents) > 1 and rng.random() < 0.5:
            first, second = some(rng, parents, 2)
            node.products[first, second] = signed(rng, 0.4, 0.8)


def _most(system: System, rng: Generator) -> list[Node]:
    """The target, and 60% of the other columns."""
    return [system.nodes[n] for n in system.observed if n == TARGET or rng.random() < 0.6]


def _reshape(node: Node, shape: Curve, acts: bool) -> None:
    """With `acts` the children see the reshaped value. Without it only the table does."""
    if acts:
        node.response, node.reading = lambda signal, noise: shape(signal + noise), np.asarray
    else:
        node.reading = shape


def _amount(node: Node, rng: Generator) -> None:
    """An amount is written as it is, and acts through its logarithm or its square root."""
    flatten = np.log1p if rng.random() < 0.5 else np.sqrt
    node.reading, node.acts_as = np.asarray, lambda values: standardised(flatten(values))
