"""Drawing a usual mechanism for every node of a graph."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from firstcause.core.errors import InputError
from firstcause.simulation.graphs import Graph
from firstcause.simulation.mechanisms import Additive, Lookup, Mechanism, Softmax, Term, Values

Kind = Literal["categorical", "linear", "nonlinear", "mixed"]

_CURVES = ("saturating", "hinge", "square", "wave", "bump")
_PILOT_ROWS = 1000
_PRODUCT_CHANCE = 0.4
_JOINT_ACCURACY = 0.8
_LARGEST_TABLE = 2_000_000


def random_mechanisms(
    graph: Graph,
    kind: Kind,
    states: int,
    heavy_tails: float,
    joint_target: int | None,
    rng: np.random.Generator,
) -> list[Mechanism]:
    """One mechanism a node. The parents of `joint_target`, all roots, act on it only jointly.

    A pilot sample sets each numeric node to mean 0 and spread 1. Otherwise the variance would
    grow along the causal order and give that order away.
    """
    nodes = len(graph.names)
    numeric = rng.random(nodes) < {"categorical": 0.0, "mixed": 0.5}.get(kind, 1.0)
    if kind == "mixed" and numeric.all() == numeric.any():
        numeric[rng.integers(nodes)] ^= True
    curved = rng.random(nodes) < {"nonlinear": 1.0, "mixed": 0.5}.get(kind, 0.0)
    heavy = rng.random(nodes) < heavy_tails
    joint_parents = () if joint_target is None else graph.parents[joint_target]
    if joint_target is not None:
        numeric[list(joint_parents)] = numeric[joint_target]

    usual = np.zeros(_PILOT_ROWS, np.intp)
    pilot: list[NDArray[Any]] = []
    mechanisms: list[Mechanism] = []
    for node, parents in enumerate(graph.parents):
        mechanism: Mechanism
        if numeric[node]:
            if node == joint_target:
                terms = [Term(parents, "product", np.ones(1))]
            else:
                terms = _terms(parents, numeric, curved[node], states, 1, pilot, rng)
            mechanism = _standardised(terms, rng.uniform(0.5, 1.0), bool(heavy[node]), pilot)
        elif numeric[list(parents)].any():
            terms = _terms(parents, numeric, curved[node], states, states, pilot, rng)
            mechanism = Softmax(
                tuple(terms), -sum(t(pilot).mean(0) for t in terms) + np.zeros((1, 1))
            )
        elif states ** (len(parents) + 1) > _LARGEST_TABLE:
            raise InputError(
                f"{graph.names[node]} has {len(parents)} parents of {states} states, which is too "
                "large a table. Use fewer parents or fewer states."
            )
        elif node == joint_target:
            mechanism = _noisy_sum(parents, states)
        elif node in joint_parents:
            mechanism = Lookup((), np.full((1, states), 1 / states))
        else:
            mechanism = Lookup(
                parents, rng.dirichlet(np.ones(states), (1, *[states] * len(parents)))
            )
        mechanisms.append(mechanism)
        pilot.append(mechanism.sample(pilot, usual, rng))
    return mechanisms


def _terms(
    parents: tuple[int, ...],
    numeric: NDArray[np.bool_],
    curved: bool,
    states: int,
    outputs: int,
    pilot: Values,
    rng: np.random.Generator,
) -> list[Term]:
    """A term a parent, and sometimes a product of two, each with a spread of 0.5 to 1.5."""
    terms = []
    for parent in parents:
        if not numeric[parent]:
            terms.append(Term((parent,), "levels", rng.standard_normal((states, outputs))))
        else:
            shape, knot = (rng.choice(_CURVES), rng.uniform(-0.7, 0.7)) if curved else ("linear", 0)
            terms.append(Term((parent,), str(shape), rng.standard_normal(outputs), knot))
    numbers = [parent for parent in parents if numeric[parent]]
    if curved and len(numbers) > 1 and rng.random() < _PRODUCT_CHANCE:
        pair = tuple(rng.choice(numbers, 2, replace=False).tolist())
        terms.append(Term(pair, "product", rng.standard_normal(outputs)))

    def rescaled(term: Term) -> Term:
        effect = term(pilot)
        if outputs > 1:
            # Only differences of log odds matter.
            effect = effect - effect.mean(axis=1, keepdims=True)
        spread = np.sqrt(effect.var(axis=0).mean())
        floor = 0.1 * np.abs(term.weights).max()
        return replace(term, weights=term.weights * rng.uniform(0.5, 1.5) / max(spread, floor))

    return [rescaled(term) for term in terms]


def _standardised(terms: Sequence[Term], noise: float, heavy: bool, pilot: Values) -> Additive:
    signal = sum((term(pilot)[:, 0] for term in terms), np.zeros(_PILOT_ROWS))
    spread = np.sqrt(signal.var() + noise**2)
    return Additive(
        tuple(replace(term, weights=term.weights / spread) for term in terms),
        np.array([-signal.mean() / spread]),
        np.array([noise / spread]),
        heavy,
    )


def _noisy_sum(parents: tuple[int, ...], states: int) -> Lookup:
    """Mostly the parents' sum modulo `states`. No smaller set of uniform parents predicts it."""
    total = np.indices([states] * len(parents)).sum(axis=0) % states
    table = _JOINT_ACCURACY * np.eye(states)[total] + (1 - _JOINT_ACCURACY) / states
    return Lookup(parents, table[None])
