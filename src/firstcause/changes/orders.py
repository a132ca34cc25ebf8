"""Graphs drawn from their posterior, by Gibbs sampling over orders of the variables.

As in `evidence.averaging`, an order weighs prod_j a_j(predecessors of j), where a_j sums the
weights of j's parent sets. There are too many variables here to sum over all orders. A step moves
one variable to any position, in many chains at once, which are annealed and resampled.
"""

from collections.abc import Sequence
from graphlib import TopologicalSorter

import numpy as np

from firstcause.changes.families import ParentSets
from firstcause.core.arrays import Floats, Indices
from firstcause.evidence.averaging import IMPOSSIBLE

CHAINS = 128
_INVERSE_TEMPERATURES = np.r_[np.geomspace(0.01, 1, 14), np.ones(2)]


def sample_orders(
    families: Sequence[ParentSets], sums: Sequence[Floats], rng: np.random.Generator
) -> tuple[Floats, float]:
    """Orders, and the log of an order's mean weight. `sums` are each log a_j.

    The orders are (variable, chain): numbers that rise along each chain's order.
    """
    size, chains = len(families), np.arange(CHAINS)
    required = {at: family.required for at, family in enumerate(families)}
    keys = np.empty((size, CHAINS))
    for variable in TopologicalSorter(required).static_order():
        keys[variable] = rng.uniform(keys[list(required[variable])].max(axis=0, initial=0), 1)
    # Each variable's neighbours, with the bit that it has for them and they have for it.
    bits = np.zeros((size, size), np.intp)
    for effect, family in enumerate(families):
        bits[list(family.offered), effect] = 1 << np.arange(len(family.offered))
    below = [[at for at in range(size) if variable in required[at]] for variable in range(size)]
    table = np.zeros((size, max(map(len, sums))))
    for row, each in zip(table, sums, strict=True):
        row[: len(each)] = each
    allowed = np.array([predecessors(keys, at, each) for at, each in enumerate(families)])
    around = [np.flatnonzero(bits[at] | bits[:, at]) for at in range(size)]

    log_evidence, schedule = 0.0, _INVERSE_TEMPERATURES
    for beta, rise in zip(schedule, np.diff(schedule, prepend=0), strict=True):
        log_weights = rise * np.take_along_axis(table, allowed, axis=1).sum(axis=0)
        log_evidence += np.logaddexp.reduce(log_weights) - np.log(CHAINS)
        kept = _resample(log_weights, rng)
        keys, allowed = keys[:, kept], allowed[:, kept]
        for variable, others in enumerate(around):
            if not (len(others) or required[variable] or below[variable]):
                continue
            order = np.argsort(keys[others], axis=0)
            passed, theirs = others[order], bits[variable, others, None]
            # Each neighbour that it passes may become its parent, and can no longer be its child.
            lost = table[others[:, None], allowed[others] & ~theirs]
            lost -= table[others[:, None], allowed[others] | theirs]
            own = np.zeros((len(others) + 1, CHAINS), np.intp)
            np.cumsum(bits[passed, variable], axis=0, out=own[1:])
            scores = table[variable, own]
            scores[1:] += lost[order, chains].cumsum(axis=0)
            low = keys[list(required[variable])].max(axis=0, initial=0)
            high = keys[below[variable]].min(axis=0, initial=1)
            ends = np.vstack([low, keys[passed, chains].clip(low, high), high])
            widths = ends[1:] - ends[:-1]
            scores = np.where(widths > 0, beta * scores + np.log(widths + 1e-300), -np.inf)
            gap = draw(scores.T, rng)
            start = ends[gap, chains]
            keys[variable] = start + rng.random(CHAINS) * (ends[gap + 1, chains] - start)
            allowed[variable] = own[gap, chains]
            allowed[others] = allowed[others] & ~theirs | theirs * (keys[others] > keys[variable])
    return keys, log_evidence


def predecessors(keys: Floats, variable: int, family: ParentSets) -> Indices:
    """For each chain, the offered parents that come earlier, as bits."""
    earlier = keys[list(family.offered)] < keys[variable]
    return np.asarray((1 << np.arange(len(family.offered))) @ earlier)


def set_probabilities(
    keys: Floats, variable: int, family: ParentSets, log_weights: Floats
) -> Floats:
    """(chain, parent set), given each chain's order."""
    fits = family.bits & ~predecessors(keys, variable, family)[:, None] == 0
    scores = np.where(fits, log_weights, 2 * IMPOSSIBLE)
    chances = np.exp(scores - scores.max(axis=1, keepdims=True))
    return np.asarray(chances / chances.sum(axis=1, keepdims=True))


def draw(log_weights: Floats, rng: np.random.Generator) -> Indices:
    """One index along the last axis, in proportion to its weight."""
    upto = np.exp(log_weights - log_weights.max(axis=-1, keepdims=True)).cumsum(axis=-1)
    return np.asarray((upto < rng.random((*upto.shape[:-1], 1)) * upto[..., -1:]).sum(axis=-1))


def _resample(log_weights: Floats, rng: np.random.Generator) -> Indices:
    """Systematic resampling, which replaces the chains that are stuck in a poor order."""
    upto = np.exp(log_weights - log_weights.max()).cumsum()
    return np.asarray(upto.searchsorted((np.arange(CHAINS) + rng.random()) / CHAINS * upto[-1]))


def subset_sums(family: ParentSets, log_weights: Floats) -> Floats:
    """For every set of the offered parents, the log of the total weight of its subsets."""
    sums = np.full(1 << len(family.offered), 2 * IMPOSSIBLE)
    sums[family.bits] = log_weights
    for bit in range(len(sums).bit_length() - 1):
        halves = sums.reshape(-1, 2, 1 << bit)
        halves[:, 1] = np.logaddexp(halves[:, 0], halves[:, 1])
    return np.asarray(sums)
