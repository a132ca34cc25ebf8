"""A random structural causal model, with its noise already drawn for every row.

    signal_j = intercept_j[e] + gain_j[e] * sum_i weight_ij * curve_ij(z_i) + disturbance_j
    value_j  = response_j(signal_j, spread_j[e] * noise_j)

`e` is the row's environment, and `z_i` is parent i's standardised value. The target's intercept,
gain and spread are the same in every environment.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.random import Generator
from numpy.typing import NDArray

Floats = NDArray[np.float64]

Integers = NDArray[np.int64]
Curve = Callable[[Floats], Floats]
Graph = dict[str, list[str]]
"""Each node's parents, in a causal order."""

TARGET = "y"
BATCH = "batch"


def standardised(values: Floats) -> Floats:
    return (values - values.mean()) / (values.std() or 1.0)


def signed(rng: Generator, low: float, high: float) -> float:
    return float(rng.choice([-1, 1]) * rng.uniform(low, high))


def some(rng: Generator, names: Sequence[str], count: int) -> list[str]:
    return [names[at] for at in rng.permutation(len(names))[:count]]


@dataclass
class Node:
    weights: dict[str, float]
    noise: Floats
    """An entry for each row, of variance 1."""
    intercept: Floats
    """An entry for each environment, like `gain` and `spread`."""
    gain: Floats
    spread: Floats
    disturbance: Floats | float = 0.0
    curves: dict[str, Curve] = field(default_factory=dict)
    products: dict[tuple[str, str], float] = field(default_factory=dict)
    response: Callable[[Floats, Floats], Floats] = np.add
    acts_as: Curve = standardised
    """What the children see of its value."""
    reading: Curve | None = None
    """How its value is written down. None stands for arbitrary units."""

    @property
    def shifts(self) -> tuple[int, ...]:
        """The environments in which its mechanism differs from the first one's."""
        mechanisms = np.column_stack([self.intercept, self.gain, self.spread])
        return tuple(np.flatnonzero((mechanisms != mechanisms[0]).any(axis=1)).tolist())


@dataclass
class System:
    nodes: dict[str, Node]
    batch: Integers
    """Each row's batch."""
    environment: Integers
    """Each batch's environment."""
    hidden: list[str] = field(default_factory=list)
    other_edges: list[tuple[str, str]] = field(default_factory=list)
    """Edges that close a loop, or that lead to a column added while recording."""
    recording: list[Callable[[pd.DataFrame], pd.DataFrame]] = field(default_factory=list)
    """What happens to the table after the system has run."""

    @property
    def observed(self) -> list[str]:
        return [name for name in self.nodes if name not in self.hidden]

    @property
    def others(self) -> list[str]:
        return [name for name in self.observed if name != TARGET]

    @property
    def parents(self) -> list[str]:
        return [name for name in self.nodes[TARGET].weights if name not in self.hidden]

    @property
    def edges(self) -> list[tuple[str, str]]:
        return [(parent, name) for name, node in self.nodes.items() for parent in node.weights]

    def run(self) -> dict[str, Floats]:
        environment = self.environment[self.batch]
        values: dict[str, Floats] = {}
        seen: dict[str, Floats] = {}
        for name, node in self.nodes.items():
            total = np.zeros(len(environment))
            for parent, weight in node.weights.items():
                curve = node.curves.get(parent)
                total += weight * (standardised(curve(seen[parent])) if curve else seen[parent])
            for (first, second), weight in node.products.items():
                total += weight * seen[first] * seen[second]
            signal = node.intercept[environment] + node.gain[environment] * total + node.disturbance
            values[name] = node.response(signal, node.spread[environment] * node.noise)
            seen[name] = node.acts_as(values[name])
        return values


def random_graph(rng: Generator, columns: int, parents: int) -> Graph:
    """The target has one or two children in 85% of graphs. Other nodes have about two links."""
    children = int(rng.choice(3, p=[0.15, 0.55, 0.3]))
    place = int(rng.integers(parents, columns - children))
    others = some(rng, [f"x{number}" for number in range(1, columns)], columns)
    order = [*others[:place], TARGET, *others[place:]]
    graph = {
        name: [other for other in order[:at] if other != TARGET and rng.random() < 2 / columns]
        for at, name in enumerate(order)
    }
    graph[TARGET] = some(rng, others[:place], parents)
    for child in some(rng, others[place:], children):
        graph[child].append(TARGET)
    return graph


def random_node(rng: Generator, parents: Sequence[str], rows: int, environments: int) -> Node:
    """A linear mechanism with Gaussian noise, the same in every environment."""
    return Node(
        weights={parent: signed(rng, 0.4, 1.0) for parent in parents},
        noise=rng.standard_normal(rows),
        intercept=np.zeros(environments),
        gain=np.ones(environments),
        spread=np.full(environments, rng.uniform(0.5, 1.0)),
    )


def unshifted(rng: Generator, graph: Graph, sizes: Integers, environment: Integers) -> System:
    """`sizes` and `environment` have an entry for each batch."""
    rows, environments = int(sizes.sum()), int(environment.max()) + 1
    nodes = {name: random_node(rng, graph[name], rows, environments) for name in graph}
    return System(nodes, np.repeat(np.arange(len(sizes)), sizes), environment)


def shift(rng: Generator, node: Node, environment: int) -> None:
    """Move the mean, and now and then also the noise's spread or the parents' effect."""
    node.intercept[environment] = node.spread[0] * signed(rng, 0.5, 2.0)
    if rng.random() < 0.3:
        node.spread[environment] = node.spread[0] * np.exp(signed(rng, 0.3, 0.7))
    if rng.random() < 0.2:
        node.gain[environment] = rng.choice([0.0, 0.5, 1.5])


def add_shifts(system: System, rng: Generator) -> None:
    """In each environment but the first, 30% of the other mechanisms shift, and at least one."""
    for environment in range(1, int(system.environment.max()) + 1):
        count = max(1, rng.binomial(len(system.others), 0.3))
        for name in some(rng, system.others, count):
            shift(rng, system.nodes[name], environment)
