"""What is known before the data are seen."""

from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np

from firstcause.core.arrays import Indices, Mask

Pairs = frozenset[tuple[int, int]]


@dataclass(frozen=True)
class Knowledge:
    """Variables and batches are named by their indices in the `Dataset`."""

    required: Pairs = field(default_factory=frozenset)
    """(cause, effect)"""
    forbidden: Pairs = field(default_factory=frozenset)
    """(cause, effect)"""
    intervened: Pairs = field(default_factory=frozenset)
    """(batch, variable): an experiment acted on that variable in that batch."""
    lagged: frozenset[tuple[int, int, int]] = field(default_factory=frozenset)
    """(copy, original, delay): the copy holds the original's value of `delay` rows before."""
    randomised: frozenset[int] = field(default_factory=frozenset)
    """Variables assigned at random: they have no cause, and no hidden common cause."""
    named: frozenset[int] = field(default_factory=frozenset)
    """Variables that the user named, which the screen always keeps."""

    def unaided(self) -> "Knowledge":
        """What follows from the table itself, without anything that the user stated."""
        return Knowledge(lagged=self.lagged)

    def among(self, variables: Collection[int]) -> "Knowledge":
        """What is known of `variables` alone."""
        kept = frozenset(variables)
        return Knowledge(
            frozenset(edge for edge in self.required if kept.issuperset(edge)),
            frozenset(edge for edge in self.forbidden if kept.issuperset(edge)),
            frozenset(pair for pair in self.intervened if pair[1] in kept),
            frozenset(copy for copy in self.lagged if copy[0] in kept),
            self.randomised & kept,
            self.named & kept,
        )

    def neighbours(self, variable: int) -> list[int]:
        """Its required causes and effects."""
        return sorted({a + b - variable for a, b in self.required if variable in (a, b)})

    def non_causes(self, variable: int) -> list[int]:
        return sorted(cause for cause, effect in self.forbidden if effect == variable)

    def edges_among(self, nodes: Indices) -> tuple[Mask, Mask]:
        """The required and the forbidden edges, as (cause, effect). Nothing causes the past."""
        original, delay = self.lags(nodes)
        forbidden = _among(self.forbidden, nodes, nodes) | (delay[:, None] < delay)
        forbidden |= np.isin(original, list(self.randomised)) & (original[:, None] != original)
        return _among(self.required, nodes, nodes), forbidden

    def interventions(self, n_batches: int, nodes: Indices) -> Mask:
        """(batch, node)"""
        return _among(self.intervened, np.arange(n_batches), nodes)

    def lags(self, nodes: Indices) -> tuple[Indices, Indices]:
        """Each node's original variable, and its delay."""
        known = {copy: (original, delay) for copy, original, delay in self.lagged}
        original, delay = np.array([known.get(node, (node, 0)) for node in nodes.tolist()]).T
        return original, delay


def _among(pairs: Pairs, rows: Indices, columns: Indices) -> Mask:
    if not pairs:
        return np.zeros((len(rows), len(columns)), bool)
    return np.array([[(a, b) in pairs for b in columns.tolist()] for a in rows.tolist()])
