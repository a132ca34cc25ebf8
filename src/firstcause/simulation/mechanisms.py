"""How a node follows from its parents.

A mechanism holds all its versions along the first axis of its arrays. Version 0 is the usual one,
and each row names the version that it is drawn from, so no code loops over batches.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from firstcause.core.arrays import Floats

Integers = NDArray[np.integer[Any]]
Values = Sequence[NDArray[Any]]
"""One array a node: category codes, or numbers near mean 0 and spread 1."""

_HEAVY_TAIL_DEGREES = 3
_LARGEST_LOG_SCALE = 0.7


def _limited(x: Floats) -> Floats:
    """Nearly `x` for usual values. It keeps chains of squares and products from exploding."""
    return 5 * np.tanh(x / 5)


_CURVES: dict[str, Callable[[Floats], Floats]] = {
    "linear": lambda x: x,
    "saturating": lambda x: np.tanh(1.5 * x),
    "hinge": lambda x: np.logaddexp(0, 3 * x) / 3,
    "square": lambda x: _limited(x) ** 2,
    "wave": lambda x: np.sin(1.5 * x),
    "bump": lambda x: np.exp(-(x**2)),
}


@dataclass(frozen=True, eq=False)
class Term:
    """`weights` times a curve of `parent - knot` or a "product"; for "levels", `weights[code]`."""

    parents: tuple[int, ...]
    shape: str
    weights: Floats
    knot: float = 0.0

    def __call__(self, values: Values) -> Floats:
        """One row a sample and one column an output."""
        if self.shape == "levels":
            return np.take(self.weights, values[self.parents[0]], axis=0)
        if self.shape == "product":
            curve = np.prod([_limited(values[parent]) for parent in self.parents], axis=0)
        else:
            curve = _CURVES[self.shape](values[self.parents[0]] - self.knot)
        return np.outer(curve, self.weights)


@dataclass(frozen=True, eq=False)
class Lookup:
    """A categorical node with categorical parents. Axes: version, each parent, state."""

    parents: tuple[int, ...]
    tables: Floats

    def sample(self, values: Values, version: Integers, rng: np.random.Generator) -> Integers:
        return _draw(self.tables[(version, *(values[parent] for parent in self.parents))], rng)

    def varied(self, count: int, strength: float, rng: np.random.Generator) -> Self:
        """The usual table, then `count` mixtures of it with fresh Dirichlet(1) tables."""
        usual = self.tables[:1]
        fresh = rng.dirichlet(np.ones(usual.shape[-1]), (count, *usual.shape[1:-1]))
        return replace(self, tables=np.vstack([usual, (1 - strength) * usual + strength * fresh]))


@dataclass(frozen=True, eq=False)
class Softmax:
    """A categorical node whose log odds are a sum of terms. `offsets` has axes version, state."""

    terms: tuple[Term, ...]
    offsets: Floats

    def sample(self, values: Values, version: Integers, rng: np.random.Generator) -> Integers:
        logits = self.offsets[version] + sum(term(values) for term in self.terms)
        return np.asarray(np.argmax(logits + rng.gumbel(size=logits.shape), axis=1), np.int16)

    def varied(self, count: int, strength: float, rng: np.random.Generator) -> Self:
        """The usual log odds, then `count` versions moved by normal draws."""
        usual = self.offsets[:1]
        moved = usual + strength * rng.standard_normal((count, usual.shape[1]))
        return replace(self, offsets=np.vstack([usual, moved]))


@dataclass(frozen=True, eq=False)
class Additive:
    """A numeric node: `means[version] + sum of terms + scales[version] * noise`."""

    terms: tuple[Term, ...]
    means: Floats
    scales: Floats
    heavy_tailed: bool = False

    def sample(self, values: Values, version: Integers, rng: np.random.Generator) -> Floats:
        rows = len(version)
        if self.heavy_tailed:
            noise = rng.standard_t(_HEAVY_TAIL_DEGREES, rows) / np.sqrt(_HEAVY_TAIL_DEGREES)
        else:
            noise = rng.standard_normal(rows)
        signal = sum(term(values)[:, 0] for term in self.terms)
        return np.asarray(self.means[version] + signal + self.scales[version] * noise)

    def varied(self, count: int, strength: float, rng: np.random.Generator) -> Self:
        """The usual version, then `count` with another mean and another scale of noise."""
        means = self.means[0] + strength * rng.standard_normal(count)
        scales = self.scales[0] * np.exp(strength * _LARGEST_LOG_SCALE * rng.uniform(-1, 1, count))
        return replace(
            self, means=np.r_[self.means[0], means], scales=np.r_[self.scales[0], scales]
        )


Mechanism = Lookup | Softmax | Additive


def _draw(probabilities: Floats, rng: np.random.Generator) -> Integers:
    below = np.cumsum(probabilities[:, :-1], axis=1) <= rng.random((len(probabilities), 1))
    return np.asarray(below.sum(axis=1), np.int16)
