"""How a study's quantities become columns: as numbers, scales, counts, categories and formulas."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from firstcause.core.arrays import Floats, Indices
from firstcause.simulation.messy.forms import log_uniform, pick

SCALES = ("number", "skewed", "binary", "ordinal", "nominal", "count", "zero-inflated", "age")
SCALE_SHARES = np.array(
    [
        [1, 1, 1, 1, 1, 1, 1, 1],
        [0.04, 0.02, 0.48, 0.1, 0.17, 0.01, 0.01, 0.17],
        [0.32, 0.15, 0.2, 0.16, 0.05, 0.07, 0.03, 0.02],
        [0.36, 0.2, 0.19, 0.09, 0.01, 0.1, 0.04, 0.01],
        [0.35, 0.24, 0.15, 0.13, 0.02, 0.07, 0.03, 0.01],
    ]
)
"""(stage, scale)"""


@dataclass(frozen=True, eq=False)
class Measure:
    shown: Floats
    acting: Floats
    """What its children follow, with spread 1."""
    states: int = 0
    """The number of unordered categories, or 0."""


def standard(values: Floats) -> Floats:
    return np.asarray((values - values.mean()) / (values.std() + 1e-9))


def measure(scale: str, quantity: Floats, rng: Generator) -> Measure:
    """`quantity` has spread 1. Children mostly follow what is recorded, and sometimes it."""
    if scale == "number":
        return Measure(_as_read(quantity, rng), quantity)
    if scale == "skewed":
        shown = np.exp(rng.uniform(0.2, 1.2) * quantity.clip(-6, 6))
        return Measure(_as_read(shown, rng), quantity if rng.random() < 0.6 else standard(shown))
    if scale == "binary":
        shown = _cut(quantity, np.array([pick(rng, (0.5, rng.uniform(0.5, 0.97), 0.7))]), rng)
    elif scale == "ordinal":
        shares = rng.dirichlet(np.full(int(pick(rng, (3, 3, 4, 4, 5, 5, 6, 7, 10))), 2.5))
        shown = _cut(quantity, shares.cumsum()[:-1], rng)
    elif scale == "age":
        ranks = quantity.argsort().argsort() / len(quantity)
        shown = np.round(ranks ** rng.uniform(0.7, 1.8) * rng.integers(12, 70))
    else:
        rate = np.exp(rng.uniform(-0.7, 3) + rng.uniform(0.4, 1.1) * quantity.clip(-4, 3.5))
        shown = rng.poisson(rate) * 1.0
        if scale == "zero-inflated":
            shown = rate * (quantity + rng.logistic(size=len(rate)) / 2 > rng.normal(-0.4, 0.6))
        if rng.random() < 0.6:
            return Measure(shown, standard(np.log1p(shown)))
    return Measure(shown, standard(shown) if rng.random() < 0.85 else quantity)


def choice(signals: list[Floats], noise: Floats, rng: Generator) -> Measure:
    """A multinomial choice, in which `noise` carries whatever neighbouring rows share."""
    states = int(pick(rng, (3, 3, 3, 3, 4, 4, 5, 6, 9, 14)))
    utility = rng.normal(0, 0.7, (states, 1)) + rng.gumbel(size=(states, len(noise)))
    utility += rng.normal(0, 1.3, (states, len(signals) + 1)) @ np.array([*signals, noise])
    return categories(utility.argmax(axis=0), rng)


def categories(codes: Indices, rng: Generator) -> Measure:
    states = int(codes.max()) + 1
    return Measure(codes * 1.0, standard(rng.standard_normal(states)[codes]), states)


def derive(inputs: list[Measure], read_back: bool, rng: Generator) -> Measure:
    """A second reading, a recoding, or a formula such as a change score or a ratio."""
    first, kind = inputs[0], rng.random()
    if len(inputs) > 1:
        parts = [standard(each.shown) * log_uniform(rng, 0.6, 1.6) for each in inputs]
        if kind < 0.55:
            value = parts[0] + rng.choice([-1, 1]) * sum(parts[1:])
        else:
            logs = [np.log(part - part.min() + pick(rng, (0.3, 2, 6))) for part in parts]
            value = np.exp(logs[0] + pick(rng, (1, -1, -2)) * sum(logs[1:]))
        value = standard(value) + pick(rng, (0, 0, 0.01, 0.1)) * rng.standard_normal(len(value))
        return Measure(value, value.clip(-6, 6))
    if first.states and not read_back:
        groups = rng.permutation(first.states) % max(first.states // 2, 2)
        return categories(groups[first.shown.astype(np.intp)], rng)
    value = standard(first.shown)
    if read_back:
        value = value + pick(rng, (0, 0.01, 0.04)) * np.sin(rng.uniform(1, 3) * value)
        value = _as_read(
            value + log_uniform(rng, 0.004, 0.1) * rng.standard_normal(len(value)), rng
        )
    elif kind < 0.5:
        value = value + log_uniform(rng, 0.15, 1.2) * rng.standard_normal(len(value))
    elif kind < 0.78:
        value = _cut(value, np.sort(rng.uniform(0.1, 0.95, int(pick(rng, (1, 1, 2, 4))))), rng)
    else:
        value = (value - value.min() + pick(rng, (0.1, 1, 4))) ** pick(rng, (2, 0.01))
    return Measure(value, standard(value))


def _cut(values: Floats, shares: Floats, rng: Generator) -> Floats:
    """At quantiles that chance moves, so that the counts are no more even than a sample's."""
    shares = np.sort(rng.binomial(len(values), shares.clip(0, 1)) / len(values))
    return np.asarray(np.searchsorted(np.quantile(values, shares), values) * 1.0)


def _as_read(values: Floats, rng: Generator) -> Floats:
    """Rounded, held at a detection limit, or now and then mistyped."""
    if rng.random() < 0.05:
        values = np.maximum(values, np.quantile(values, rng.uniform(0.05, 0.5)))
    if rng.random() < 0.04:
        wild = rng.random(len(values)) < log_uniform(rng, 0.002, 0.02)
        values = values + wild * values.std() * rng.normal(4, 4, len(values))
    if rng.random() < 0.55:
        step = values.std() * log_uniform(rng, 0.005, 0.4) + 1e-9
        values = np.round(values / step) * step
    return values
