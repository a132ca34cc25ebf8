"""Sequences that share a random tree, with the exact posterior over that tree.

Each position h > 0 has one parent, uniform over the earlier positions. A context is L example
sequences and some queries, all with the same tree. Given the examples, Bayesian model averaging
(BMA) gives

    P(parent of h is j) = softmax_j Σ_l log π(x_h^l | x_j^l),   j < h.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_softmax

from firstcause.core.arrays import Floats

Parents = NDArray[np.intp]
"""Each position's parent, on the last axis. The first position has -1."""


@dataclass(frozen=True, eq=False)
class MarkovTask:
    """x_h is drawn from `kernel[x_parent]`, and the first position from the stationary law."""

    kernel: Floats

    @classmethod
    def random(cls, rng: np.random.Generator, states: int, floor: float = 0.02) -> "MarkovTask":
        """Rows uniform on the simplex, mixed with `floor` of the uniform law as a lower bound."""
        return cls((1 - floor) * rng.dirichlet(np.ones(states), states) + floor / states)

    @property
    def width(self) -> int:
        return len(self.kernel)

    @cached_property
    def stationary(self) -> Floats:
        system = np.vstack([self.kernel.T - np.eye(self.width), np.ones(self.width)])
        law = np.maximum(np.linalg.lstsq(system, np.eye(self.width + 1)[-1])[0], 0.0)
        return np.asarray(law / law.sum())

    def sample(self, rng: np.random.Generator, parents: Parents, count: int) -> NDArray[np.float32]:
        """One-hot tokens, indexed by context, sequence, position and state."""
        contexts, length = parents.shape
        # Row a's cumulative law occupies (a, a + 1], so one search serves every row.
        laws = np.vstack([self.kernel, self.stationary])
        steps = (laws.cumsum(axis=1).clip(max=1) + np.arange(self.width + 1)[:, None]).ravel()
        uniform = rng.random((length, contexts, count))
        codes = np.full((length, contexts, count), self.width)
        each = np.arange(contexts)
        for h in range(length):
            row = codes[parents[:, h], each]
            found = np.searchsorted(steps, row + uniform[h], side="right") - row * self.width
            codes[h] = np.minimum(found, self.width - 1)
        return np.eye(self.width, dtype=np.float32).take(codes.transpose(1, 2, 0), axis=0)

    def expected(self, tokens: NDArray[Any]) -> NDArray[Any]:
        """The mean of a child's token given each of these parents: here, its law."""
        return _through(tokens, self.kernel)

    def scores(self, examples: NDArray[Any]) -> Floats:
        """Σ_l log π(x_h | x_j) at [context, h, j]."""
        return _paired(examples, examples @ np.log(self.kernel))

    def joint(self, parents: Parents) -> Floats:
        """The exact P(x_j = a, x_h = b) at [h, j, a, b], for one tree."""
        length = len(parents)
        joint = np.zeros((length, length, self.width, self.width))
        for h in range(length):
            joint[h, :h] = joint[parents[h], :h] @ self.kernel
            joint[:h, h] = joint[h, :h].swapaxes(-1, -2)
            joint[h, h] = np.diag(self.stationary)
        return joint


@dataclass(frozen=True, eq=False)
class LinearTask:
    """x_h = rho Aᵀ x_parent + sqrt(1 - rho²) noise. A is orthogonal, so each x is N(0, I)."""

    rotation: Floats
    rho: float

    @classmethod
    def random(cls, rng: np.random.Generator, width: int, rho: float) -> "LinearTask":
        q, r = np.linalg.qr(rng.standard_normal((width, width)))
        return cls(q * np.sign(np.diag(r)), rho)

    @property
    def width(self) -> int:
        return len(self.rotation)

    @property
    def noise_variance(self) -> float:
        return 1 - self.rho**2

    def sample(self, rng: np.random.Generator, parents: Parents, count: int) -> NDArray[np.float32]:
        """Vectors, indexed by context, sequence, position and coordinate."""
        contexts, length = parents.shape
        x = rng.standard_normal((length, contexts, count, self.width), dtype=np.float32)
        x[1:] *= self.noise_variance**0.5
        for h in range(1, length):
            x[h] += self.expected(x[parents[:, h], np.arange(contexts)])
        return np.ascontiguousarray(x.transpose(1, 2, 0, 3))

    def expected(self, tokens: NDArray[Any]) -> NDArray[Any]:
        """The mean of a child given each of these parents."""
        return _through(tokens, self.rho * self.rotation)

    def scores(self, examples: NDArray[Any]) -> Floats:
        """Σ_l log π(x_h | x_j) at [context, h, j], less a term that does not depend on j."""
        means = self.expected(examples.astype(np.float64))
        sizes = (means**2).sum(axis=(1, 3))[:, None, :]
        return np.asarray((_paired(examples, means) - sizes / 2) / self.noise_variance)


Task = MarkovTask | LinearTask


@dataclass(frozen=True, eq=False)
class Contexts:
    """`examples` and `queries` are indexed by context, sequence, position and feature."""

    parents: Parents
    examples: NDArray[np.float32]
    queries: NDArray[np.float32]

    def query_parents(self) -> NDArray[np.float32]:
        """The token of each query position's true parent, from the second position on."""
        contexts, count = self.queries.shape[:2]
        return self.queries[
            np.arange(contexts)[:, None, None], np.arange(count)[:, None], self.parents[:, None, 1:]
        ]


def random_trees(rng: np.random.Generator, count: int, length: int) -> Parents:
    parents = (rng.random((count, length)) * np.arange(length)).astype(np.intp)
    parents[:, 0] = -1
    return parents


def draw_contexts(
    task: Task, rng: np.random.Generator, count: int, examples: int, length: int, queries: int = 1
) -> Contexts:
    """`count` contexts, each with its own tree."""
    parents = random_trees(rng, count, length)
    sequences = task.sample(rng, parents, examples + queries)
    return Contexts(parents, sequences[:, :examples], sequences[:, examples:])


def log_posterior(scores: NDArray[Any]) -> Floats:
    """log softmax over j < h of `scores[..., h, j]`, from the second position on."""
    earlier = np.tri(scores.shape[-1], k=-1, dtype=bool)
    masked = np.where(earlier, scores.astype(np.float64), -np.inf)
    return np.asarray(log_softmax(masked[..., 1:, :], axis=-1))


def parent_loss(scores: NDArray[Any], parents: Parents) -> float:
    """The mean of -log P(true parent), in nats, over contexts and positions after the first."""
    return float(-np.take_along_axis(log_posterior(scores), parents[:, 1:, None], axis=-1).mean())


def _through(tokens: NDArray[Any], matrix: Floats) -> NDArray[Any]:
    flat = tokens.reshape(-1, len(matrix)) @ matrix.astype(tokens.dtype)
    return np.asarray(flat.reshape(tokens.shape))


def _paired(children: NDArray[Any], keys: NDArray[Any]) -> Floats:
    """Σ_l children[l, h] · keys[l, j] at [context, h, j]."""
    left, right = (x.swapaxes(1, 2).reshape(len(x), x.shape[2], -1) for x in (children, keys))
    return np.asarray(left @ right.swapaxes(1, 2), dtype=np.float64)
