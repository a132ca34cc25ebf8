"""Exact conditionals of the target in a small categorical model."""

import math
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from firstcause.core.arrays import Floats
from firstcause.core.errors import InputError
from firstcause.simulation.mechanisms import Lookup
from firstcause.simulation.model import CausalModel

_MOST_CELLS = 20_000_000


@dataclass(frozen=True, eq=False)
class Conditionals:
    """Arrays with axes environment, each predictor in the table's order, and the target.

    All have the shape of `joint`, so a row's codes index any of them.
    """

    joint: Floats
    """P(e, X, Y)."""
    given_parents: Floats
    """P(Y | Pa, e), which is P(Y | Pa) in every environment if the target is invariant."""
    pooled: Floats
    """P(Y | X), with the environments mixed by P(E)."""
    given_boundary: Floats
    """P(Y | MB, e), which equals P(Y | X, e)."""


def conditionals(model: CausalModel) -> Conditionals:
    """Multiply out the model's tables. A condition that never occurs gives a uniform answer."""
    lookups = [mechanism for mechanism in model.mechanisms if isinstance(mechanism, Lookup)]
    if len(lookups) < len(model.mechanisms):
        raise InputError("Exact conditionals need a model whose columns are all categorical.")
    cells = len(model.weights) * math.prod(lookup.tables.shape[-1] for lookup in lookups)
    if cells > _MOST_CELLS:
        raise InputError(
            f"Exact conditionals need at most {_MOST_CELLS:,} combinations of environment and "
            "states. Use fewer nodes, states or environments."
        )
    within: Floats = np.ones(len(model.weights))
    for node, lookup in enumerate(lookups):
        # Axis 0 is the environment, and axis k + 1 is node k.
        axes = np.ix_(*map(np.arange, within.shape))
        rows = (model.versions[axes[0], node], *(axes[1 + parent] for parent in lookup.parents))
        within = within[..., None] * lookup.tables[rows]
    predictors = model.predictors
    order = [1 + node for node in (*predictors, model.target, *model.graph.hidden)]
    within = within.transpose(0, *order).sum(axis=tuple(range(len(predictors) + 2, within.ndim)))
    joint = within * model.weights.reshape(-1, *[1] * (within.ndim - 1))

    def given(mass: Floats, nodes: Collection[int]) -> Floats:
        others = tuple(1 + axis for axis, node in enumerate(predictors) if node not in nodes)
        mass = mass.sum(axis=others, keepdims=True)
        total = mass.sum(axis=-1, keepdims=True)
        uniform = np.full(mass.shape, 1 / mass.shape[-1])
        return np.broadcast_to(np.divide(mass, total, out=uniform, where=total > 0), joint.shape)

    return Conditionals(
        joint=joint,
        given_parents=given(within, model.graph.parents[model.target]),
        pooled=given(joint.sum(axis=0, keepdims=True), predictors),
        given_boundary=given(within, model.graph.markov_boundary(model.target)),
    )
