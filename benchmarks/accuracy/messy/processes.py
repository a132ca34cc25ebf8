"""Systems whose rows are not independent draws from an acyclic graph that is seen in full."""

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.ndimage import gaussian_filter1d
from scipy.signal import lfilter
from scipy.special import expit

from benchmarks.accuracy.messy.system import (
    TARGET,
    System,
    random_node,
    shift,
    signed,
    some,
    standardised,
)

_FEEDBACK_STEPS = 60


def hidden_cause(system: System, rng: Generator) -> None:
    """An unrecorded cause of the target and of one or two other columns. It shifts in 30%."""
    environments = int(system.environment.max()) + 1
    node = random_node(rng, [], len(system.batch), environments)
    if rng.random() < 0.3:
        shift(rng, node, int(rng.integers(1, environments)))
    first = some(rng, [name for name in system.others if name not in system.parents], 1)
    for name in dict.fromkeys([TARGET, *first, *some(rng, system.others, rng.integers(2))]):
        system.nodes[name].weights["hidden"] = signed(rng, 0.4, 1.0)
    system.nodes = {"hidden": node, **system.nodes}
    system.hidden.append("hidden")


def drift(system: System, rng: Generator) -> None:
    """One slow trend, running through all batches, moves the target and two or three columns."""
    rows = len(system.batch)
    trend = standardised(gaussian_filter1d(rng.standard_normal(rows).cumsum(), rows / 50))
    for name in [TARGET, *some(rng, system.others, rng.integers(2, 4))]:
        system.nodes[name].disturbance = signed(rng, 0.4, 1.0) * trend


def autocorrelation(system: System, rng: Generator) -> None:
    """Each node's noise is an AR(1) process with a coefficient from 0.6 to 0.97."""
    for node in system.nodes.values():
        memory = rng.uniform(0.6, 0.97)
        node.noise = lfilter([np.sqrt(1 - memory**2)], [1, -memory], node.noise)


def repeated_measures(system: System, rng: Generator) -> None:
    """A subject has 4 to 15 rows in a row, and accounts for 40% to 90% of each node's noise."""
    visit = np.arange(len(system.batch)) - np.searchsorted(system.batch, system.batch)
    subject = np.cumsum(visit % rng.integers(4, 16) == 0) - 1
    for node in system.nodes.values():
        share, own = rng.uniform(0.4, 0.9), rng.standard_normal(subject[-1] + 1)
        node.noise = np.sqrt(share) * own[subject] + np.sqrt(1 - share) * node.noise


def selection(system: System, rng: Generator) -> None:
    """About half the rows are kept, by a score of two columns. In 70% one is the target."""
    pair = some(rng, system.others, 2)
    if rng.random() < 0.7:
        pair[0] = TARGET

    def select(frame: pd.DataFrame) -> pd.DataFrame:
        score = sum(signed(rng, 1.0, 2.0) * standardised(frame[n].rank().to_numpy()) for n in pair)
        return frame[rng.random(len(frame)) < expit(score)]

    system.recording.append(select)


def feedback(system: System, rng: Generator) -> None:
    """The target or its child acts back on a parent, within limits. Rows are at equilibrium."""
    children = [effect for cause, effect in system.edges if cause == TARGET]
    source, parent = some(rng, [TARGET, *children], 1)[0], some(rng, system.parents, 1)[0]
    weight, node = signed(rng, 0.3, 0.6), system.nodes[parent]
    for _ in range(_FEEDBACK_STEPS):
        pull = 2 * weight * np.tanh(standardised(system.run()[source]) / 2)
        node.disturbance = (node.disturbance + pull) / 2
    system.other_edges.append((source, parent))


def batch_constant(system: System, rng: Generator) -> None:
    """A parent is a setting with one value a batch. In half the tables another column is too."""
    bystanders = [name for name in system.others if name not in system.parents]
    for name in [*some(rng, system.parents, 1), *some(rng, bystanders, rng.integers(2))]:
        node = system.nodes[name]
        node.weights, node.noise = {}, np.zeros(len(system.batch))
        node.intercept = rng.standard_normal(len(node.intercept))
