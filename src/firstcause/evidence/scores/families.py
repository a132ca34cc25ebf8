"""Which parent sets get scored: every subset of the nodes that each node is offered."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from firstcause.core.arrays import Floats, Indices, Mask
from firstcause.evidence.averaging import IMPOSSIBLE, members
from firstcause.evidence.dataset.basis import WIDTH
from firstcause.evidence.statistics import Statistics

MOST_OFFERED = 6
_PRODUCTS_A_NODE = 3
_RIDGE = 1e-4


@dataclass(frozen=True, eq=False)
class Families:
    offered: Indices
    """(node, slot), the most promising first."""
    products: Indices
    """(node, term): the products that its regressions may use, as indices into the statistics."""
    needs: Indices
    """(node, term): the subset that holds the factors of each product. -1 where none does."""
    product_strength: Floats
    """(factor, node): the largest chi-squared statistic of a product with that factor."""

    @cached_property
    def members(self) -> Floats:
        """(subset, slot)"""
        return members(self.offered.shape[1]) * 1.0

    def subsets(self, edges: Mask) -> Indices:
        """Each node's subset that holds its offered parents among `edges` (cause, effect)."""
        held = edges[self.offered, np.arange(len(edges))[:, None]]
        return np.asarray(held @ (1 << np.arange(held.shape[1])))


def others(size: int) -> Indices:
    """(node, slot): every node but itself."""
    return np.nonzero(~np.eye(size, dtype=bool))[1].reshape(size, -1)


def log_prior(offered: Indices, required: Mask, forbidden: Mask) -> Floats:
    """(subset, node): a nat for each parent, and no weight against what is known."""
    nodes = np.arange(len(offered))[:, None]
    bits, subsets = 1 << np.arange(offered.shape[1]), np.arange(1 << offered.shape[1])[:, None]
    broken = (subsets & forbidden[offered, nodes] @ bits) | (
        ~subsets & required[offered, nodes] @ bits
    )
    return np.where(broken, IMPOSSIBLE, -1.0 * np.bitwise_count(subsets))


def choose_families(
    statistics: Statistics, linear_edges: Floats, required: Mask, forbidden: Mask
) -> tuple[Statistics, Families]:
    """Offer each node its likely parents and children, then what else predicts it.

    `linear_edges` are edge probabilities under a linear model, in which every set was scored.
    The statistics come back without the products that are not used.
    """
    size, moments = len(statistics.nodes), statistics.moments
    n_basis, n_products = size * WIDTH, statistics.factors.shape[1]
    scatter = moments.within + 0.1 * moments.between
    scatter += _RIDGE * np.eye(len(scatter))
    basis, cross = scatter[:n_basis, :n_basis], scatter[:n_basis, n_basis : n_basis + n_products]
    precision = np.linalg.inv(basis)
    slopes = precision @ cross
    left = scatter.diagonal()[n_basis : n_basis + n_products] - (slopes * cross).sum(axis=0)
    slopes = whiten(precision) @ slopes.reshape(size, WIDTH, -1)
    degrees = np.minimum(statistics.dataset.degrees[statistics.nodes], WIDTH)
    strength = moments.n_rows * np.log1p((slopes**2).sum(axis=1) / left) - 2 * degrees[:, None]
    is_factor = (statistics.factors[:, None] == np.arange(size)[:, None]).any(axis=0)
    strength = np.where(is_factor, 0, np.maximum(strength, 0))  # node, product
    by_factor = (strength * is_factor[:, None]).max(axis=2)

    def excess(matrix: Floats) -> Floats:
        found = moments.n_rows * (canonical(matrix) ** 2).sum(axis=(2, 3))
        return np.asarray(np.maximum(found - np.outer(degrees, degrees), 0))

    priority = np.log1p(excess(precision) + by_factor / 2) + 0.4 * np.log1p(excess(basis))
    priority += 8 * linear_edges + 4 * linear_edges.T + 100 * (required * 1.0 - forbidden)
    np.fill_diagonal(priority, -np.inf)
    indices = min(size - 1, MOST_OFFERED)
    offered = np.argsort(-priority.round(3), axis=0, kind="stable")[:indices].T

    bits = np.zeros((size, size), np.intp)
    bits[np.arange(size)[:, None], offered] = 1 << np.arange(indices)
    first, second = bits[:, statistics.factors[0]], bits[:, statistics.factors[1]]
    needs = np.where(first * second > 0, first | second, -1)
    ranked = np.argsort(np.where(needs > 0, -strength.round(3), 1), axis=1, kind="stable")
    terms = ranked[:, :_PRODUCTS_A_NODE]
    used, products = np.unique(terms, return_inverse=True)
    families = Families(offered, products, np.take_along_axis(needs, terms, 1), by_factor)
    return statistics.with_products(used), families


def blocks(matrix: Floats) -> Floats:
    """A matrix over basis functions as (node, node, function, function)."""
    size = len(matrix) // WIDTH
    return matrix.reshape(size, WIDTH, size, WIDTH).swapaxes(1, 2)


def whiten(matrix: Floats) -> Floats:
    """(node, function, function): the inverse Cholesky factor of each diagonal block."""
    nodes = np.arange(len(matrix) // WIDTH)
    return np.linalg.inv(np.linalg.cholesky(blocks(matrix)[nodes, nodes]))


def canonical(matrix: Floats) -> Floats:
    """The blocks, whitened on both sides. Their squares sum to Pillai's trace."""
    root = whiten(matrix)
    return np.asarray(root[:, None] @ blocks(matrix) @ root.swapaxes(1, 2))
