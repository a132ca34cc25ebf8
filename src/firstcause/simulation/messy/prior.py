"""The prior: how often each size of table, shape of graph and kind of mess occurs."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from firstcause.core.arrays import Indices, Mask
from firstcause.simulation.messy.forms import log_uniform, pick
from firstcause.simulation.messy.recipe import COLUMN_KINDS, Blueprint, Mess, make_recipe
from firstcause.simulation.messy.setting import BatchPlan, Setting

# The chance that a table has each kind, and the shares of its nodes that may then have it.
_FREQUENCIES: dict[Mess, tuple[float, tuple[float, ...]]] = {
    "nominal": (0.2, (0.1, 0.3, 0.5)),
    "ordered": (0.25, (0.1, 0.4, 0.7, 1, 1)),
    "counts": (0.1, (0, 0.3, 0.9)),
    "zero-inflated": (0.07, (0, 0.3, 0.8)),
    "floored": (0.08, (0, 0.3, 0.8)),
    "skewed": (0.16, (0.1, 0.5, 1, 1)),
    "rare-events": (0.08, (0, 0.2)),
    "curves": (0.45, (0.3, 0.6, 1)),
    "products": (0.28, (0.2, 0.5, 0.9)),
    "formulas": (0.1, (0.05, 0.15, 0.35)),
    "noisy-sensors": (0.22, (0.1, 0.5, 1, 1)),
    "second-sensors": (0.1, (0, 0.2)),
    "recalibrated": (0.13, (0.2, 0.6, 1)),
    "outliers": (0.1, (0.3, 1, 1)),
    "missing": (0.15, (0.2, 0.6, 1)),
    "repeated": (0.05, (0.6, 1)),
    "selection": (0.05, (0, 0.2)),
    "feedback": (0.055, (0, 0.2)),
    "batch-constant": (0.07, (0, 0.3)),
}
_IN_TIME: dict[Mess, tuple[float, tuple[float, ...]]] = {
    "autocorrelation": (0.7, (0.7, 1, 1)),
    "drift": (0.6, (0.3, 0.6, 1)),
    "lags": (0.55, (0.5, 1)),
}
_IN_LOOK_UP_TABLES = ("products", "noisy-sensors", "second-sensors", "missing", "selection")
_TIME_SERIES_SHARE = 0.17
_LOOK_UP_SHARE = 0.16
_DEVICE_SHARE = 0.08
"""Of the tables that are not look-up tables."""
_ROUGH_SHARE = 0.25
_MOST_CELLS = 8_000_000


def draw_setting(rng: Generator) -> Setting:
    """One table's model and batches."""
    look_up, messiness = rng.random() < _LOOK_UP_SHARE, pick(rng, (0.1, 0.6, 1, 1, 1.6))
    frequencies = {k: v for k, v in _FREQUENCIES.items() if not look_up or k in _IN_LOOK_UP_TABLES}
    shares = {
        kind: pick(rng, options)
        for kind, (chance, options) in frequencies.items()
        if rng.random() < chance * messiness * (0.4 if look_up else 1)
    }
    device = not look_up and rng.random() < _DEVICE_SHARE
    if device:
        shares = {kind: share for kind, share in shares.items() if rng.random() < 0.25}
        usual: dict[Mess, float] = {"products": 0.5, "curves": 0.4, "second-sensors": 0.15}
        shares |= {kind: share for kind, share in usual.items() if rng.random() < 0.6}
    elif not look_up and rng.random() < _TIME_SERIES_SHARE:
        timed = {k: pick(rng, v) for k, (chance, v) in _IN_TIME.items() if rng.random() < chance}
        shares |= timed or {"autocorrelation": 1.0}
    if rng.random() < 0.5:
        # Most real tables have few kinds of column.
        for kind in [kind for kind in COLUMN_KINDS if kind in shares][2:]:
            del shares[kind]

    columns = _number_of_columns(rng)
    n_hidden = int(pick(rng, (0, 0, 0, 1, 1, 2, 3)) * min(messiness * 2, 1) + 0.4) * (
        1 + columns // 20
    )
    if device:
        columns, n_hidden = int(rng.integers(5, 19)), int(pick(rng, (0, 1, 1, 2, 2, 3)))
    shape = 0.0 if device else rng.random()
    if columns > 14 and not device and rng.random() < 0.12:
        shape = 0.3
    edges, hidden = _graph(shape, columns + n_hidden, n_hidden, 4 if look_up else 24, rng)
    states = int(pick(rng, (0, 0, 2, 3, 3, 3, 4))) if look_up else None
    recipe = make_recipe(edges, hidden, shares, rng, states=states)
    roughness = log_uniform(rng, 0.03, 0.3) if rng.random() < _ROUGH_SHARE * messiness else 0.0
    recipe = replace(recipe, precise=device, roughness=roughness)
    sizes = _batch_sizes(len(recipe.edges), "batch-constant" in shares, rng)
    if device and rng.random() < 0.7:
        sizes = np.full(rng.integers(4, 20), int(log_uniform(rng, 100, 1000)))
    environment = np.arange(len(sizes))
    if len(sizes) > 3 and rng.random() < (0.6 if len(sizes) > 20 else 0.12):
        n_environments = int(log_uniform(rng, 2, min(len(sizes), 12)))
        environment = rng.permutation(len(sizes)) % n_environments
    changed = _changes(recipe, environment.max() + 1, rng)
    strength = pick(rng, (1, 1, 1, 0.5)) if look_up else float(np.exp(rng.normal(0.05, 0.55)))
    strength *= pick(rng, (1, 3, 4)) if device else 1
    design = BatchPlan(sizes, environment, changed, strength, int(rng.integers(2**62)))
    return Setting(recipe, design, int(rng.integers(2**62)))


def _number_of_columns(rng: Generator) -> int:
    kind = rng.random()
    if kind < 0.12:
        return int(rng.integers(2, 5))
    if kind < 0.82:
        return int(pick(rng, (5, 5, 6, 6, 6, 7, 7, 8, 8, 8, 9, 9, 10, 11, 12)))
    return int(log_uniform(rng, 13, 35) if kind < 0.99 else log_uniform(rng, 35, 120))


def _graph(
    kind: float, size: int, n_hidden: int, most_parents: int, rng: Generator
) -> tuple[Mask, Mask]:
    """The edges and the hidden nodes. `kind`, from 0 to 1, picks the shape."""
    degree, settings = (
        log_uniform(rng, 1.3, 4),
        int(rng.integers(max(size // 4, 1), max(size * 3 // 4, 2))),
    )
    chance = np.full((size, size), min(degree / max(size - 1, 1), 0.75))
    if kind < 0.09:  # settings, and sensors that they drive
        chance *= pick(rng, (0, 0.2, 0.5))
        chance[:, :settings] = 0
        chance[:settings, settings:] = rng.beta(0.7, 0.8, (settings, 1)) * min(1, 8 / settings)
    elif kind < 0.24:  # hubs
        chance *= rng.pareto(2.0, (size, 1)) + 0.2
    elif kind < 0.32:  # one node with many parents
        chance *= pick(rng, (0.1, 0.5, 1))
        chance[:, rng.integers(size * 2 // 3, size)] = rng.uniform(0.6, 1)
    edges = np.triu(rng.random((size, size)) < chance, 1)
    if kind > 0.88:  # a process in stages
        edges &= rng.random((size, size)) < 0.4
        edges[
            np.maximum(np.arange(1, size) - rng.geometric(0.5, size - 1), 0), np.arange(1, size)
        ] = True
    for node in np.flatnonzero(edges.sum(axis=0) > most_parents):
        edges[rng.permutation(np.flatnonzero(edges[:, node]))[most_parents:], node] = False
    hidden = np.zeros(size, bool)
    hidden[rng.permutation(max(size - 2, n_hidden))[:n_hidden]] = True
    for node in np.flatnonzero(hidden):
        # A hidden node acts on two or more later ones, and often on many.
        later = node + 1 + rng.permutation(size - node - 1)
        if kind < 0.09:
            later = later[later >= settings]
        room = later[edges[:, later].sum(axis=0) < most_parents]
        edges[
            node,
            room[
                : max(
                    int(pick(rng, (2, 3, 6, 9) if kind < 0.09 else (2, 2, 2, 3, 6)))
                    - edges[node].sum(),
                    0,
                )
            ],
        ] = True
    return edges, hidden


def _batch_sizes(n_nodes: int, needs_several: bool, rng: Generator) -> Indices:
    kind = rng.random()
    ranges = ((0.08, 30, 300), (0.45, 300, 1800), (0.945, 1200, 5500), (0.996, 5000, 18_000))
    low, high = next(((a, b) for upto, a, b in ranges if kind < upto), (20_000, 100_000))
    n_rows = log_uniform(rng, 100_000, 1_000_000) if kind > 0.9998 else log_uniform(rng, low, high)
    n_rows = min(n_rows, _MOST_CELLS / n_nodes)
    kind = rng.random()
    if kind < 0.09 and not needs_several:
        n_batches = 1
    elif kind < 0.79:
        n_batches = int(pick(rng, (2, 2, 3, 3, 4, 4, 4, 5, 5, 5, 5, 6, 6, 7, 8, 9, 10, 12)))
    else:
        n_batches = int(log_uniform(rng, 13, 40) if kind < 0.89 else log_uniform(rng, 40, 1001))
    n_batches = min(n_batches, int(n_rows / 2))
    sizes = np.exp(rng.normal(0, pick(rng, (0, 0, 0.3, 0.8)), n_batches))
    return np.asarray(np.maximum(np.round(sizes * n_rows / sizes.sum()), 1), np.intp)


def _changes(recipe: Blueprint, n_environments: int, rng: Generator) -> Mask:
    edges, hidden, size = recipe.edges, recipe.hidden, len(recipe.edges)
    kind = 0.2 if recipe.precise else rng.random()
    if kind < 0.06:
        return np.zeros((n_environments, size), bool)
    if kind < 0.3:  # experiments, on a node or two at a time
        roots = ~edges.any(axis=0) & ~hidden
        nodes = np.flatnonzero(
            roots if roots.any() and rng.random() < (0.85 if recipe.precise else 0.2) else ~hidden
        )
        changed = np.zeros((n_environments, size), bool)
        changed[np.arange(n_environments), np.resize(rng.permutation(nodes), n_environments)] = True
        changed[np.arange(n_environments), rng.choice(nodes, n_environments)] |= rng.random() < 0.4
        changed[0] = False
    else:
        rate = rng.uniform(0.12, 0.65) if kind < 0.73 else 1
        changed = rng.random((n_environments, size)) < rate
    changed[:, rng.random(size) < pick(rng, (0, 0, 0, 0.25))] = False
    if rng.random() < 0.65 and not recipe.precise:
        changed[:, rng.choice(np.flatnonzero(~hidden))] = False
    return changed
