"""Sums of products of a few variables' features, from one pass over all rows.

The features are the basis functions, the product of each pair of variables and, where rows depend
on their neighbours, each variable's past. Sums are kept for each part: a batch that may be left
out, or the remaining batches of one group. Leaving a batch out then needs no second pass.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage

from firstcause.core.arrays import Floats, Indices, Mask
from firstcause.evidence.dataset.basis import WIDTH
from firstcause.evidence.dataset.dataset import Dataset
from firstcause.evidence.dataset.memory import past
from firstcause.regression.imputation import impute

MOST_GROUPS = 12
_CHUNK_ROWS = 4096


@dataclass(frozen=True, eq=False)
class Statistics:
    """`group`, `part` and `kept` have an entry a batch, and the sums an entry a part."""

    dataset: Dataset
    nodes: Indices
    """The variables, as indices into the dataset."""
    group: Indices
    part: Indices
    kept: Mask
    factors: Indices
    """(2, product): the two nodes of each product."""
    sums: Floats
    """(part, feature)"""
    products: Floats
    """(part, feature, feature)"""
    between: Floats
    """(part, feature, feature): what `products` would be if each row were its batch's mean."""
    sample: Floats
    """(feature, row of the dataset's sample)"""
    unfilled: Floats
    """(node,): the variance of `z` that filled cells lack in `sample`. `products` includes it."""

    @property
    def has_past(self) -> bool:
        return bool(self.sums.shape[1] > len(self.nodes) * WIDTH + self.factors.shape[1])

    @cached_property
    def groups(self) -> Indices:
        """The groups that still hold rows."""
        return np.unique(self.group[self.kept])

    @cached_property
    def membership(self) -> Floats:
        """(group, batch): the rows that each kept batch gives to each of `groups`."""
        rows = self.dataset.batches.sizes * self.kept
        return np.where(self.group == self.groups[:, None], rows, 0.0)

    @cached_property
    def moments(self) -> "Moments":
        member = np.zeros((len(self.groups), len(self.sums)))
        member[np.searchsorted(self.groups, self.group[self.kept]), self.part[self.kept]] = 1
        rows, size = self.membership.sum(axis=1), self.sums.shape[1]
        means = member @ self.sums / rows[:, None]
        squares = (member @ self.products.reshape(len(self.sums), -1)).reshape(-1, size, size)
        between = np.tensordot(member.sum(axis=0), self.between, 1) / rows.sum()
        within = squares.sum(axis=0) / rows.sum() - between
        centre = rows @ means / rows.sum()
        squares /= rows[:, None, None]
        squares -= means[:, :, None] * means[:, None]
        between -= np.outer(centre, centre)
        return Moments(rows, int(self.kept.sum()), centre, means - centre, squares, within, between)

    def with_products(self, chosen: Indices) -> "Statistics":
        """The same without the products that no regression uses."""
        first, last = len(self.nodes) * WIDTH, len(self.nodes) * WIDTH + self.factors.shape[1]
        kept = np.r_[:first, first + chosen, last : self.sums.shape[1]]
        return replace(
            self,
            factors=self.factors[:, chosen],
            sums=self.sums[:, kept],
            products=self.products[:, kept[:, None], kept],
            between=self.between[:, kept[:, None], kept],
            sample=self.sample[kept],
        )

    def without(self, batches: Sequence[int]) -> "Statistics":
        """Each must be a part of its own. Missing cells are filled anew from the other rows."""
        kept = self.kept & ~np.isin(np.arange(len(self.kept)), batches)
        if _missing(self.dataset, self.nodes) is None:
            return replace(self, kept=kept)
        return _gather(self.dataset, self.nodes, self.group, self.part, kept, self.factors)


@dataclass(frozen=True, eq=False)
class Moments:
    rows: Floats
    """(group,)"""
    n_batches: int
    centre: Floats
    means: Floats
    """(group, feature), less `centre`."""
    covariances: Floats
    """(group, feature, feature)"""
    within: Floats
    """The covariance within batches. With `between` it adds up to that of all rows."""
    between: Floats

    @property
    def n_rows(self) -> float:
        return float(self.rows.sum())


def gather(dataset: Dataset, nodes: Indices, alone: Indices) -> Statistics:
    """The statistics of the variables `nodes`. The batches in `alone` can be left out later."""
    group = _groups(dataset, nodes)
    labels = group.copy()
    labels[alone] = MOST_GROUPS + alone
    part = np.unique(labels, return_inverse=True)[1]
    factors = np.array(np.triu_indices(len(nodes), 1))
    return _gather(dataset, nodes, group, part, np.ones(len(group), bool), factors)


def _groups(dataset: Dataset, nodes: Indices) -> Indices:
    """A few batches stand alone. More go by environment, joining those that `nodes` barely part."""
    batches = dataset.batches
    if len(batches) <= MOST_GROUPS:
        return np.arange(len(batches))
    environment = dataset.environments
    if environment.max() < MOST_GROUPS:
        return environment
    weights = (environment == np.arange(environment.max() + 1)[:, None]) * batches.sizes
    means = np.vstack([batches.means(dataset.basis[node]) for node in nodes]) @ weights.T
    tree = linkage((means / weights.sum(axis=1)).T, "ward")
    return np.asarray(fcluster(tree, MOST_GROUPS, "maxclust")[environment] - 1, np.intp)


def _missing(dataset: Dataset, nodes: Indices) -> Mask | None:
    columns = [dataset.columns[node] for node in nodes]
    if all(column.n_observed == dataset.n_rows for column in columns):
        return None
    return ~np.array([column.observed for column in columns])


def _gather(
    dataset: Dataset, nodes: Indices, group: Indices, part: Indices, kept: Mask, factors: Indices
) -> Statistics:
    batches = dataset.batches
    basis, in_use = dataset.basis[nodes], kept[batches.of_row]
    missing = _missing(dataset, nodes)
    if dataset.nominal[nodes].any():
        _rotate_contrasts(basis, dataset.nominal[nodes])
    unfilled = np.zeros(len(nodes))
    if missing is not None:
        filled = basis.compress(in_use, axis=2)
        uncertainty = impute(filled, missing[:, in_use], group[batches.of_row[in_use]])
        basis[:, :, in_use] = filled
        unfilled = uncertainty[:, 0, 0] * missing[:, in_use].mean(axis=1)
    history = past(basis[:, 1], batches) if dataset.memory.any() else basis[:0, 0]
    flat = basis.reshape(len(nodes) * WIDTH, -1)

    def features(rows: Indices) -> Floats:
        own = flat.take(rows, axis=1)
        pairs = own[factors[0] * WIDTH] * own[factors[1] * WIDTH]
        return np.concatenate([own, pairs, history.take(rows, axis=1)], dtype=float)

    sample = features(dataset.sample)
    n_parts, size = part.max() + 1, len(sample)
    sums, (products, between) = np.zeros((n_parts, size)), np.zeros((2, n_parts, size, size))
    part_of_row = np.where(in_use, part[batches.of_row], -1)
    for each in np.unique(part[kept]):
        rows, members = np.flatnonzero(part_of_row == each), np.flatnonzero(part == each)
        batch_sums = np.zeros((size, len(members)))
        for chunk in np.array_split(rows, -(-len(rows) // _CHUNK_ROWS)):
            values = features(chunk)
            products[each] += values @ values.T
            present, starts = np.unique(batches.of_row[chunk], return_index=True)
            batch_sums[:, np.searchsorted(members, present)] += np.add.reduceat(values, starts, 1)
        sums[each] = batch_sums.sum(axis=1)
        between[each] = batch_sums / batches.sizes[members] @ batch_sums.T
        if missing is not None:
            for node, count in enumerate(missing[:, rows].sum(axis=1)):
                own = slice(node * WIDTH, (node + 1) * WIDTH)
                products[each, own, own] += count * uncertainty[node]
    return Statistics(
        dataset, nodes, group, part, kept, factors, sums, products, between, sample, unfilled
    )


def _rotate_contrasts(basis: Floats, nominal: Mask) -> None:
    """Put first, as the responses, the contrasts of each nominal node that the others follow."""
    flat = basis.reshape(len(basis) * WIDTH, -1)
    cross = (flat @ flat.T).astype(float).reshape(len(basis), WIDTH, -1) / flat.shape[1]
    for node in np.flatnonzero(nominal):
        # A node's own block is the identity on its contrasts, which keeps them ahead of padding.
        directions = np.linalg.eigh(cross[node] @ cross[node].T)[1][:, ::-1]
        basis[node] = directions.T.astype(np.float32) @ basis[node]
