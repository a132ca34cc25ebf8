"""Dirichlet-multinomial scores of discrete nodes given discrete parents.

For counts N_ck of state k under parent configuration c, with K states and a prior count a,

    log evidence = sum_c [ sum_k log (a)_{N_ck}  -  log (K a)_{N_c} ],

where (a)_n is the rising factorial. One table over all the offered parents is counted, and each
subset's table is a margin of it.
"""

from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln

from firstcause.core.arrays import Floats, Indices, Mask
from firstcause.evidence.scores.families import Families
from firstcause.evidence.statistics import Statistics

PRIOR_COUNT = 0.8
_MOST_STATES = 10
_MOST_CONFIGURATIONS = 5000
"""Over all subsets of one node. The least promising parents are left uncounted beyond it."""
_LEAST_COMPLETE_SHARE = 0.3
"""A node whose gaps would leave fewer of the rows is scored by regression instead."""
MOST_PARENTS = 4
_HOPELESS_NATS = 1e4


@dataclass(frozen=True, eq=False)
class CountScores:
    """The last two axes are subset and node. Parents that are not counted change nothing."""

    counted: Indices
    """(node,): the subset of counted parents, or -1 if the node itself is not counted."""
    pooled: Floats
    """One table serves all groups."""
    separate: Floats
    """Each group has its own."""
    sparse: Floats
    """Some groups have their own."""
    misfits: Floats
    """(group, ...): how much better each group does with its own table than the pooled one."""
    changed: Floats
    """(group, ...): the probability that it has its own."""


def score_counts(statistics: Statistics, families: Families) -> CountScores:
    dataset, (size, indices) = statistics.dataset, families.offered.shape
    n_groups = len(statistics.groups)
    scores = CountScores(
        np.full(size, -1),
        *np.zeros((3, 1 << indices, size)),
        *np.zeros((2, n_groups, 1 << indices, size)),
    )
    discrete, rows = _complete_cases(statistics)
    if not discrete:
        return scores
    columns = {node: dataset.columns[statistics.nodes[node]] for node in discrete}
    group = np.searchsorted(statistics.groups, statistics.group)[dataset.batches.of_row[rows]]
    levels = {node: len(column.categories or ()) for node, column in columns.items()}
    codes = {node: column.values[rows].astype(np.intp) for node, column in columns.items()}
    for node in discrete:
        cell = group * levels[node] + codes[node]
        shape: list[int] = []
        bits: list[int] = []
        for index, parent in enumerate(families.offered[node].tolist()):
            grown = [*shape, levels.get(parent, _MOST_CONFIGURATIONS)]
            if np.prod(np.add(grown, 1)) <= _MOST_CONFIGURATIONS:
                cell, shape, bits = cell * levels[parent] + codes[parent], grown, [*bits, index]
        table = np.bincount(cell, minlength=n_groups * levels[node] * int(np.prod(shape)))
        table = table.reshape(n_groups, levels[node], -1)
        found = _score(*_margins(table, tuple(shape)), len(shape), dataset.n_rows)
        subsets = np.arange(1 << indices)
        local = sum(((subsets >> index & 1) << bit for bit, index in enumerate(bits)), 0 * subsets)
        scores.counted[node] = sum(1 << index for index in bits)
        kinds = (scores.pooled, scores.separate, scores.sparse, scores.misfits, scores.changed)
        for kind, values in zip(kinds, found, strict=True):
            kind[..., node] = values[..., local]
    return scores


def _complete_cases(statistics: Statistics) -> tuple[list[int], Mask]:
    """The discrete nodes that are counted, and the kept rows that hold them all.

    Were a gap one more state, a parent's own causes would seem to act wherever it is missing.
    """
    dataset = statistics.dataset
    rows = statistics.kept[dataset.batches.of_row]
    least = _LEAST_COMPLETE_SHARE * rows.sum()
    counted: list[int] = []
    columns = [dataset.columns[variable] for variable in statistics.nodes]
    for node in sorted(range(len(columns)), key=lambda node: -columns[node].n_observed):
        discrete = 0 < len(columns[node].categories or ()) <= _MOST_STATES
        if discrete and statistics.nodes[node] not in dataset.adjusted:
            complete = rows & columns[node].observed
            if complete.sum() >= least:
                rows, counted = complete, [*counted, node]
    return counted, rows


def _margins(table: Indices, shape: tuple[int, ...]) -> tuple[NDArray[np.int32], Indices]:
    """The (configuration, state, group) counts that occur in any subset, and each one's subset."""
    n_groups, states = table.shape[:2]
    counts = table.transpose(2, 1, 0).astype(np.int32)
    outer = 1
    for levels in shape:
        counts = counts.reshape(outer, levels, -1)
        counts = np.concatenate([counts, counts.sum(axis=1, keepdims=True, dtype=np.int32)], axis=1)
        outer *= levels + 1
    order, subset = _configurations(shape)
    counts = counts.reshape(outer, states * n_groups).take(order, axis=0)
    occurs = counts.any(axis=1)
    return counts[occurs].reshape(-1, states, n_groups), subset[occurs]


@cache
def _configurations(shape: tuple[int, ...]) -> tuple[Indices, Indices]:
    """The configurations of small subsets, in order of subset, and the subset of each."""
    subset = np.zeros(1, np.intp)
    for bit, levels in enumerate(shape):
        subset = np.add.outer(subset, np.r_[[1 << bit] * levels, 0]).ravel()
    order = np.argsort(subset, kind="stable")
    order = order[np.bitwise_count(subset[order]) <= MOST_PARENTS]
    return order, subset[order]


def _score(
    counts: NDArray[np.int32], subset: Indices, indices: int, most: int
) -> tuple[Floats, ...]:
    """The fields of `CountScores` for one node.

    The sparse score sums the nested sets of groups met by taking the worst-fitting group out of
    the shared table in turn. Each term is exact, so the sum is a lower bound.
    """
    counts = np.ascontiguousarray(counts.transpose(2, 1, 0))  # group, state, configuration
    n_groups, states, _ = counts.shape
    present, starts, owner = np.unique(subset, return_index=True, return_inverse=True)
    totals = np.full((3, 1 << indices), -_HOPELESS_NATS - most * np.log(states))
    by_group = np.zeros((2, n_groups, 1 << indices))
    if not len(present):
        return (*totals, *by_group)
    each, whole = _log_rising(PRIOR_COUNT, most), _log_rising(PRIOR_COUNT * states, most)

    def evidence(tables: NDArray[np.int32]) -> Floats:
        terms = each.take(tables).sum(axis=1) - whole.take(tables.sum(axis=1))
        return np.add.reduceat(terms, starts, axis=1)

    own = evidence(counts)
    pooled = counts.sum(axis=0) + PRIOR_COUNT
    plug_in = np.einsum("gsc,sc->gc", counts, np.log(pooled / pooled.sum(axis=0)))
    misfits = own - np.add.reduceat(plug_in, starts, axis=1)
    order = np.argsort(misfits.round(6), axis=0, kind="stable")
    nested = np.take_along_axis(counts, order.take(owner, axis=1)[:, None], axis=0)
    for group in range(1, n_groups):
        nested[group] += nested[group - 1]
    shared = evidence(nested)
    value = shared + own.sum(axis=0) - np.take_along_axis(own, order, 0).cumsum(axis=0)
    n_changed = np.arange(n_groups)[::-1]
    prior = gammaln(n_changed + 1) + gammaln(n_groups - n_changed + 1) - gammaln(n_groups + 2)
    prior[0] = prior[-1] = np.log(1 / 3)
    value += prior[:, None]
    sparse = np.logaddexp.reduce(value, axis=0)
    chances = np.exp(value - sparse)
    changed = np.empty_like(chances)
    np.put_along_axis(changed, order, chances.cumsum(axis=0) - chances, 0)
    totals[:, present] = shared[-1], own.sum(axis=0), sparse
    by_group[:, :, present] = misfits, changed
    return (*totals, *by_group)


@lru_cache(maxsize=_MOST_STATES + 1)
def _log_rising(start: float, most: int) -> Floats:
    """log (start)_n for n from 0 to `most`."""
    return np.append(0.0, np.log(start + np.arange(most)).cumsum())
