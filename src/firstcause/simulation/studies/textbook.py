"""Small linear systems whose batches move a few means, each with one classical complication."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from firstcause.core.arrays import Floats, Indices, Mask
from firstcause.simulation.messy.forms import log_uniform, pick
from firstcause.simulation.studies.measures import standard
from firstcause.simulation.studies.sampling import POPULATION, cases_and_controls

_COMPLICATIONS = ("none", "set by hand", "noisy sensor", "case-control", "detection limit")
_CHANCES = (0.1, 0.28, 0.27, 0.3, 0.05)


@dataclass(frozen=True, eq=False)
class Textbook:
    columns: list[Floats]
    batch: Indices
    edges: Mask
    differs: Mask
    """(batch, node)"""


def draw_textbook(rng: Generator) -> Textbook:
    complication = _COMPLICATIONS[rng.choice(len(_CHANCES), p=_CHANCES)]
    sampled = complication == "case-control"
    size = int(rng.integers(2, 6) if complication == "set by hand" else rng.integers(3, 9))
    n_batches, n_rows = int(rng.integers(3, 8)), int(log_uniform(rng, 100, 1200))
    batch = np.repeat(np.arange(n_batches), n_rows * (POPULATION if sampled else 1))
    edges = np.triu(rng.random((size, size)) < min(rng.uniform(1.3, 2.6) / (size - 1), 0.9), 1)
    # The complication falls on a node that something causes, or that causes something.
    weights = edges.sum(axis=int(complication == "noisy sensor")) + 0.1
    special = rng.choice(size, p=weights / weights.sum())
    rate = pick(rng, (0, 0, 0, 0.2) if sampled else (0.25, 0.5, 1))
    differs = (rng.random((n_batches, size)) < rate) & (rng.random(size) < 0.65)
    differs[:, special] &= complication != "set by hand"

    columns: list[Floats] = []
    for node in range(size):
        signal = np.zeros(len(batch))
        for parent in np.flatnonzero(edges[:, node]):
            signal += rng.choice([-1, 1]) * log_uniform(rng, 0.3, 2.5) * standard(columns[parent])
        value: Floats = rng.standard_normal(len(batch))
        value += (differs[:, node] * rng.normal(0, 1.2, n_batches))[batch]
        if node == special and complication == "set by hand":
            differs[rng.integers(n_batches), node] = True
            is_set = differs[batch, node]
            signal[is_set] = pick(rng, (0, rng.normal(0, 2)))
            value[is_set] *= pick(rng, (1, 1, 0.2, 2))
        value += signal
        if node == special and sampled:
            value += rng.logistic(size=len(batch)) * pick(rng, (0, 1))
            value = (standard(value) > rng.uniform(0, 1.2)) * 1.0
        columns.append(value)

    rows, value = np.arange(len(batch)), columns[special]
    if sampled:
        rows, differs[:, special] = cases_and_controls(value, batch, rng), True
    elif complication == "noisy sensor":
        columns[special] = value + rng.normal(0, log_uniform(rng, 0.4, 1.3), len(batch))
    elif complication == "detection limit":
        columns[special] = np.maximum(value, np.quantile(value, rng.uniform(0.1, 0.5)))
    return Textbook([column[rows] for column in columns], batch[rows], edges, differs)
