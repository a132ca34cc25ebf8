"""A causal model with several environments, and sampling from it."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from firstcause.core.arrays import Floats
from firstcause.simulation.graphs import Graph
from firstcause.simulation.mechanisms import Integers, Mechanism


@dataclass(frozen=True)
class Appearance:
    """How a node is written: by its state's name, or as `offset + unit * value`."""

    states: tuple[str, ...] | None = None
    offset: float = 0.0
    unit: float = 1.0
    decimals: int | None = None

    def __call__(self, values: NDArray[Any]) -> "pd.Categorical[str] | Floats":
        if self.states is not None:
            return pd.Categorical.from_codes(values, pd.Index(self.states))
        numbers: Floats = self.offset + self.unit * values
        return numbers if self.decimals is None else numbers.round(self.decimals)


@dataclass(frozen=True, eq=False)
class CausalModel:
    """A graph, a mechanism for each node, and which version of it each environment uses.

    `versions` has axes environment, node. `weights` is P(E). `change_rates` is each node's
    chance of leaving its usual mechanism in a new environment, and `strength` how far it goes.
    `columns` lists the observed nodes in the table's order.
    """

    graph: Graph
    target: int
    columns: tuple[int, ...]
    mechanisms: tuple[Mechanism, ...]
    appearances: tuple[Appearance, ...]
    change_rates: Floats
    strength: float
    versions: Integers
    weights: Floats

    @property
    def predictors(self) -> list[int]:
        """The observed nodes other than the target, in the table's order."""
        return [node for node in self.columns if node != self.target]

    def draw_changes(self, environments: int, rng: np.random.Generator) -> NDArray[np.bool_]:
        """Which mechanisms change in each of some new environments."""
        return rng.random((environments, len(self.mechanisms))) < self.change_rates

    def with_environments(self, changed: NDArray[np.bool_], rng: np.random.Generator) -> Self:
        """The same usual mechanisms in new, equally likely environments, one a row of `changed`."""
        mechanisms = tuple(
            mechanism.varied(int(count), self.strength, rng)
            for mechanism, count in zip(self.mechanisms, changed.sum(axis=0), strict=True)
        )
        return replace(
            self,
            mechanisms=mechanisms,
            versions=np.cumsum(changed, axis=0, dtype=np.int32) * changed,
            weights=np.full(len(changed), 1 / len(changed)),
        )

    def sample(self, environment: Integers, rng: np.random.Generator) -> list[NDArray[Any]]:
        """Every node's values, with one row for each entry of `environment`."""
        values: list[NDArray[Any]] = []
        for node, mechanism in enumerate(self.mechanisms):
            values.append(mechanism.sample(values, self.versions[environment, node], rng))
        return values

    def prompts(
        self, count: int, rows: int, rng: np.random.Generator
    ) -> tuple[NDArray[Any], Integers]:
        """`count` prompts of `rows` rows, each from one environment drawn from P(E).

        Returns the cells, with axes prompt, row, column and the target last, and the environments.
        """
        environment = rng.choice(len(self.weights), count, p=self.weights)
        values = self.sample(np.repeat(environment, rows), rng)
        cells = np.stack([values[node] for node in (*self.predictors, self.target)], axis=1)
        return cells.reshape(count, rows, len(self.columns)), environment
