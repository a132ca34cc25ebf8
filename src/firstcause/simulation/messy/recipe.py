"""`Blueprint`: a causal graph, and which kind of mess each of its nodes has."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray

from firstcause.core.arrays import Mask

Mess = Literal[
    "nominal",
    "ordered",
    "counts",
    "zero-inflated",
    "floored",
    "skewed",
    "rare-events",
    "curves",
    "products",
    "formulas",
    "noisy-sensors",
    "second-sensors",
    "recalibrated",
    "outliers",
    "missing",
    "drift",
    "autocorrelation",
    "lags",
    "repeated",
    "selection",
    "feedback",
    "batch-constant",
]
MESSES: tuple[Mess, ...] = get_args(Mess)
COLUMN_KINDS = MESSES[:7]
"""A node has at most one of these."""

_ON_A_PARENT = ("noisy-sensors", "second-sensors", "batch-constant")
_LONGEST_DELAY = 3


@dataclass(frozen=True, eq=False)
class Blueprint:
    """Every parent comes before its children, except along `feedback`."""

    edges: Mask
    """(cause, effect)"""
    feedback: Mask
    """(cause, effect): edges that close a cycle."""
    delays: NDArray[np.intp]
    """(cause, effect): how many rows an edge takes to act."""
    hidden: Mask
    mess: Mapping[Mess, Mask]
    """The nodes that have each kind. The kinds that no node has are absent."""
    seed: int
    states: int | None = None
    """If given, every node is a look-up table with so many states. With 0 their numbers vary."""
    precise: bool = False
    """Whether it is a laboratory device: evenly spread settings, and quiet sensors."""
    roughness: float = 0.0
    """How far every assumption is slightly off: all mechanisms wobble, and share a faint cause."""

    def has(self, kind: Mess, node: int) -> bool:
        return kind in self.mess and bool(self.mess[kind][node])


def make_recipe(
    edges: Mask,
    hidden: Mask,
    shares: Mapping[Mess, float],
    rng: np.random.Generator,
    *,
    target: int | None = None,
    states: int | None = None,
) -> Blueprint:
    """Give each kind of mess to its share of the nodes.

    Each kind also falls on the `target` or one of its parents. Second sensors and formulas add
    nodes at the end.
    """
    size = len(edges)
    mess = {kind: rng.random(size) < share for kind, share in shares.items()}
    for kind, nodes in mess.items():
        focus = int(rng.choice(np.flatnonzero(~hidden))) if target is None else target
        if kind in _ON_A_PARENT and (parents := np.flatnonzero(edges[:, focus] & ~hidden)).size:
            focus = int(parents[edges[:, parents].sum(axis=0).argmin()])
        nodes[focus] = True
    taken = np.zeros(size, bool)
    for kind in rng.permutation([kind for kind in COLUMN_KINDS if kind in mess]):
        mess[kind] &= ~taken
        taken |= mess[kind]
    if "batch-constant" in mess:
        roots = ~edges.any(axis=0)
        mess["batch-constant"] &= roots
        if not mess["batch-constant"].any():
            mess["batch-constant"][np.argmax(roots * (1 + edges.sum(axis=1)))] = True

    added: list[tuple[Mess, list[int]]] = []
    if "second-sensors" in mess:
        read = np.flatnonzero(mess["second-sensors"] & ~hidden)[:3]
        added += [("second-sensors", [int(node)]) for node in read]
        mess["second-sensors"] = np.zeros(size, bool)
    if "formulas" in mess:
        inputs = np.flatnonzero(~hidden).tolist()
        for node in np.flatnonzero(mess["formulas"] & ~hidden)[:3]:
            rest = rng.permutation([each for each in inputs if each != node])
            added.append(("formulas", [int(node), *rest[: rng.choice([0, 1, 1, 1, 2])].tolist()]))
            inputs.append(size + len(added) - 1)
        # A node with recorded parents may itself be a formula of them.
        computed = (edges.sum(axis=0) > 1) & ~edges[hidden].any(axis=0) & ~hidden
        mess["formulas"] = computed & (rng.random(size) < shares["formulas"])
    edges, hidden = np.pad(edges, (0, len(added))), np.pad(hidden, (0, len(added)))
    mess = {kind: np.pad(nodes, (0, len(added))) for kind, nodes in mess.items()}
    for node, (kind, parents_of_added) in enumerate(added, size):
        edges[parents_of_added, node] = mess[kind][node] = True

    derived = mess.get("formulas", False) | mess.get("second-sensors", np.zeros(len(edges), bool))
    feedback = np.zeros_like(edges)
    for node in np.flatnonzero(mess.get("feedback", [])):
        # The node takes an edge back from a child or a grandchild.
        below = np.flatnonzero((edges[node] | (edges[node] @ edges)) & ~derived)
        if len(below) and not derived[node]:
            feedback[rng.choice(below), node] = True
    delays = np.zeros(edges.shape, np.intp)
    if "lags" in mess:
        delayed = (edges | feedback) & mess["lags"] & ~derived & (rng.random(edges.shape) < 0.8)
        delays[:] = delayed * np.minimum(rng.geometric(0.65, edges.shape), _LONGEST_DELAY)
    return Blueprint(edges, feedback, delays, hidden, mess, int(rng.integers(2**62)), states)
