"""`Incident`: two periods as signals, with what the user knows."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from firstcause.changes.families import ParentSets, score_family
from firstcause.changes.signals import Signals
from firstcause.core.arrays import Floats, Mask
from firstcause.core.knowledge import Knowledge

MOVED_NATS = np.log(20)
"""The log Bayes factor at which a column has moved, whatever the others did."""


@dataclass(frozen=True, eq=False)
class Incident:
    signals: Signals
    knowledge: Knowledge
    target: int | None
    acted_on: Collection[int] = ()
    """The variables that the user says were intervened on in the changed rows."""

    @property
    def size(self) -> int:
        return len(self.signals.starts) - 1

    @cached_property
    def marginals(self) -> list[ParentSets]:
        """Each variable with no parents."""
        return [score_family(self.signals, variable) for variable in range(self.size)]

    @cached_property
    def evidence(self) -> Floats:
        """The log Bayes factor for each variable's having moved."""
        return np.array([each.log_bayes_factor[0] for each in self.marginals])

    @cached_property
    def moved(self) -> Mask:
        return np.asarray(self.evidence > MOVED_NATS)

    @cached_property
    def is_target(self) -> Mask:
        return np.asarray(np.arange(self.size) == self.target)
