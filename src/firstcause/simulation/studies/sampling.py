"""Which rows a study has: its batches, its unrecorded clusters, and its design's cells."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from firstcause.core.arrays import Floats, Indices
from firstcause.simulation.messy.forms import log_uniform, pick
from firstcause.simulation.studies.protocol import Protocol

POPULATION = 4
"""A case-control study draws its rows from so many times more."""


@dataclass(frozen=True, eq=False)
class Sampling:
    batch: Indices
    cluster: Indices
    """Runs of rows with something unrecorded in common: a subject, a plot, a neighbourhood."""
    batch_spread: float
    """The usual size of a batch's offset, beside the noise."""
    cluster_spread: float
    case_control: bool
    cut_on_outcome: bool

    @property
    def n_batches(self) -> int:
        return int(self.batch[-1]) + 1


def draw_sampling(protocol: Protocol, rng: Generator) -> Sampling:
    kind, n_rows = protocol.kind, protocol.n_rows
    case_control = rng.random() < {"cohort": 0.13, "diagnosis": 0.2}.get(kind, 0) and n_rows < 6000
    cut_on_outcome = not case_control and kind != "device" and rng.random() < 0.025
    n_batches = 1
    if kind == "device":
        n_batches = int(pick(rng, (1, *rng.integers(3, 20, 5))))
    elif case_control:
        n_batches = int(pick(rng, (1, 2, 3, 4, 5, 8)))
    elif rng.random() < 0.5 and not cut_on_outcome:
        n_batches = int(log_uniform(rng, 2, 10 if rng.random() < 0.55 else min(300, n_rows / 3)))
    n_rows *= POPULATION if case_control else 1
    uneven = 0 if kind in ("experiment", "device") and rng.random() < 0.6 else rng.uniform(0.1, 0.9)
    shares = np.exp(rng.normal(0, uneven, n_batches))
    sizes = np.maximum(np.round(n_rows * shares / shares.sum()), 1).astype(np.intp)
    if not uneven:
        # A whole number of replicates of most factorial designs.
        sizes[:] = sizes[0] // 24 * 24 or sizes[0] // 12 * 12 or sizes[0]
    batch = np.repeat(np.arange(n_batches), sizes)
    within = np.arange(len(batch)) - (np.cumsum(sizes) - sizes)[batch]
    clustered = kind != "device" and not case_control and rng.random() < 0.3
    length = int(pick(rng, (2, 3, 4, 6, 12, 24, max(n_rows // 12, 2)))) if clustered else 1
    cluster = np.cumsum(within % length == 0) - 1
    batch_spread = pick(rng, (0, 0, 0.15) if case_control else (0, 0.1, 0.2, 0.35, 0.6, 1))
    batch_spread *= kind != "device" and n_batches > 1
    cluster_spread = log_uniform(rng, 0.2, 1.5) * (length > 1)
    return Sampling(batch, cluster, batch_spread, cluster_spread, case_control, cut_on_outcome)


def cases_and_controls(outcome: Floats, batch: Indices, rng: Generator) -> Indices:
    """Each batch recruits its own share of cases."""
    wanted = rng.uniform(0.12, 0.7, batch[-1] + 1)[batch]
    natural = np.clip(outcome.mean(), 0.01, 0.99)
    chance = np.where(outcome > 0, wanted / natural, (1 - wanted) / (1 - natural)) / POPULATION
    return np.flatnonzero(rng.random(len(batch)) < chance)
