"""What is true of a simulated table."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from firstcause.simulation.mechanisms import Integers
from firstcause.simulation.model import CausalModel


@dataclass(frozen=True)
class Truth:
    """The answers for a table. Lists of columns follow the table's order.

    `edges` are (cause, effect) pairs of columns. `hidden` gives each unobserved cause's children.
    `shifts` gives, for each node, the batches where it leaves its usual mechanism, and
    `environments` each batch's environment.
    """

    target: str
    batch: str
    parents: list[str]
    children: list[str]
    markov_boundary: list[str]
    edges: list[tuple[str, str]]
    hidden: dict[str, list[str]]
    shifts: dict[str, list[str]]
    environments: dict[str, int]

    @property
    def target_shifts_in(self) -> list[str]:
        return self.shifts[self.target]

    def to_dict(self) -> dict[str, Any]:
        """The form that is stored as JSON."""
        return {"format": 1, **vars(self), "target_shifts_in": self.target_shifts_in}


def truth_of(
    model: CausalModel, batch: str, batch_names: Sequence[str], environment: Integers
) -> Truth:
    """The truth of a table whose named batches come from the given environments of `model`."""
    graph = model.graph
    index = {node: position for position, node in enumerate(model.columns)}

    def named(nodes: Sequence[int] | set[int]) -> list[str]:
        return [graph.names[node] for node in sorted(index.keys() & nodes, key=index.__getitem__)]

    names = np.array(batch_names, object)
    versions = model.versions[environment]
    # A version that every batch shares is no shift.
    shifted = (versions > 0) & (versions != versions[0]).any(axis=0)
    return Truth(
        target=graph.names[model.target],
        batch=batch,
        parents=named(graph.parents[model.target]),
        children=named(graph.children(model.target)),
        markov_boundary=named(graph.markov_boundary(model.target)),
        edges=[(p, graph.names[node]) for node in index for p in named(graph.parents[node])],
        hidden={graph.names[node]: named(graph.children(node)) for node in sorted(graph.hidden)},
        shifts={
            graph.names[node]: names[shifted[:, node]].tolist()
            for node in (*index, *sorted(graph.hidden))
        },
        environments=dict(zip(batch_names, environment.tolist(), strict=True)),
    )
