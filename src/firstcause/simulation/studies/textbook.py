"""Small systems whose batches move a few means, each with one classical complication."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from firstcause.core.arrays import Floats, Indices, Mask
from firstcause.simulation.messy import forms
from firstcause.simulation.messy.forms import log_uniform, pick
from firstcause.simulation.studies.measures import standard
from firstcause.simulation.studies.sampling import POPULATION, cases_and_controls

_COMPLICATIONS = {
    "none": 0.2,
    "set by hand": 0.11,
    "noisy sensor": 0.12,
    "case-control": 0.12,
    "detection limit": 0.03,
    "gaps": 0.09,
    "shared noise": 0.13,
    "shared drift": 0.13,
    "shared offsets": 0.07,
}
_IN_ANY_FORM = ("none", "gaps", "shared offsets")
"""These also come with curved mechanisms, and with columns of two states."""


@dataclass(frozen=True, eq=False)
class Textbook:
    columns: list[Floats]
    batch: Indices
    edges: Mask
    confounded: Mask
    differs: Mask
    """(batch, node)"""


def draw_textbook(rng: Generator) -> Textbook:
    complication = str(rng.choice(list(_COMPLICATIONS), p=list(_COMPLICATIONS.values())))
    sampled = complication == "case-control"
    form = pick(rng, (0, 1, 2)) if complication in _IN_ANY_FORM else 0
    curved, binary = form == 1, form == 2
    small = complication in ("set by hand", *_IN_ANY_FORM)
    size = int(rng.integers(2, 7) if small else rng.integers(3, 9))
    n_batches, n_rows = int(rng.integers(3, 8)), int(log_uniform(rng, 100, 1200))
    if complication == "none" and rng.random() < 0.6:
        n_batches, n_rows = 1, 3 * n_rows
    batch = np.repeat(np.arange(n_batches), n_rows * (POPULATION if sampled else 1))
    edges = np.triu(rng.random((size, size)) < min(rng.uniform(1.3, 2.6) / (size - 1), 0.8), 1)
    # The complication falls on a node that something causes, or that causes something.
    weights = edges.sum(axis=int(complication in ("noisy sensor", "gaps"))) + 0.1
    special = rng.choice(size, p=weights / weights.sum())
    shared = _hidden_cause(complication, batch, rng)
    sharing = np.zeros(size, bool)
    if shared.any():
        sharing = _share_among(edges, special, complication == "shared noise", rng)
    rate = pick(rng, (0, 0, 0, 0.2) if sampled else (0.25, 0.5, 1)) * (n_batches > 1)
    differs = (rng.random((n_batches, size)) < rate) & (rng.random(size) < 0.65)
    differs[:, special] &= complication != "set by hand"

    columns: list[Floats] = []
    for node in range(size):
        signal = np.zeros(len(batch))
        for parent in np.flatnonzero(edges[:, node]):
            shape = standard(columns[parent])
            shape = standard(forms.curve(shape, rng)) if curved else shape
            signal += rng.choice([-1, 1]) * log_uniform(rng, 0.3, 2.5 + 2 * curved) * shape
        if sharing[node]:
            signal *= pick(rng, (1, 3)) if complication == "shared noise" else 1
            signal += rng.choice([-1, 1], p=[0.2, 0.8]) * log_uniform(rng, 0.5, 2.2) * shared
        value = forms.noise(int(rng.integers(forms.NOISE_SHAPES)) * curved, len(batch), rng)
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
        columns.append((value > rng.normal(0, 0.4)) * 1.0 if binary else value)

    rows, value = np.arange(len(batch)), columns[special]
    differs[:, sharing] |= complication in ("shared drift", "shared offsets")
    if sampled:
        rows, differs[:, special] = cases_and_controls(value, batch, rng), True
    elif complication == "noisy sensor":
        columns[special] = value + rng.normal(0, log_uniform(rng, 0.4, 1.3), len(batch))
    elif complication == "detection limit":
        columns[special] = np.maximum(value, np.quantile(value, rng.uniform(0.1, 0.5)))
    elif complication == "gaps":
        scattered = rng.random(len(batch)) < rng.uniform(0.1, 0.5)
        columns[special] = np.where(scattered if rng.random() < 0.6 else batch == 0, np.nan, value)
    confounded = np.outer(sharing, sharing) & ~np.eye(size, dtype=bool)
    return Textbook([column[rows] for column in columns], batch[rows], edges, confounded, differs)


def _hidden_cause(complication: str, batch: Indices, rng: Generator) -> Floats:
    """Its value in each row, which is zero where the complication has none."""
    if complication == "shared noise":
        return rng.standard_normal(len(batch))
    if complication == "shared offsets":
        return rng.standard_normal(int(batch.max()) + 1)[batch]
    if complication == "shared drift":
        memory = np.exp(-np.arange(len(batch)) / log_uniform(rng, 20, 1000))
        return standard(np.convolve(rng.standard_normal(len(batch)), memory)[: len(batch)])
    return np.zeros(len(batch))


def _share_among(edges: Mask, special: int, sensors: bool, rng: Generator) -> Mask:
    """The nodes that the hidden cause acts on. `edges` loses most links among them.

    Sensors that share noise also tend to read the same causes.
    """
    sharing = np.zeros(len(edges), bool)
    others = np.delete(np.arange(len(edges)), special)
    others = others[-3:] if sensors else others
    sharing[[special, *rng.permutation(others)[: int(pick(rng, (1, 1, 2)))]]] = True
    if sensors:
        edges[:, sharing] |= edges[:, [special]] & (rng.random(edges[:, sharing].shape) < 0.8)
    edges &= np.triu(~np.outer(sharing, sharing) | (rng.random(edges.shape) < 0.2), 1)
    return sharing
