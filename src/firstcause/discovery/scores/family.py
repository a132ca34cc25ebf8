"""What a local score returns, and the prior over which batches change."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from firstcause.discovery.sample import Floats, Indices

Parents = tuple[int, ...]
"""Places in a sample's columns, ascending."""


class Shifts(NamedTuple):
    """How a mechanism most probably differs between batches."""

    changed: frozenset[int] = frozenset()
    """The batches with a mechanism of their own."""
    drifts: bool = False
    """Whether the other batches scatter slightly around a common mechanism."""


@dataclass(frozen=True)
class FamilyScore:
    """Log evidence for a column given its parents, under each of two stories."""

    steady: float
    """One mechanism serves all batches."""
    shifting: float
    """Some batches differ, averaged over which ones and how."""
    shifts: Shifts
    """The most probable way to differ, supposing that some batches do."""
    alike: bool = False
    """Whether the batches' mechanisms, though they differ, clearly resemble one another."""

    def total(self, shift_cost: float) -> float:
        """The sum of both stories, when shifting has prior odds exp(-shift_cost)."""
        return float(np.logaddexp(self.steady, self.shifting - shift_cost))

    def probable_shifts(self, shift_cost: float) -> Shifts:
        return self.shifts if self.shifting - shift_cost > self.steady else Shifts()


FEWEST_ROWS = 4
NO_EVIDENCE = FamilyScore(0.0, -np.inf, Shifts())
"""The score of a family seen in fewer than `FEWEST_ROWS` rows."""


def log_prior_of_changed(count: Indices | Floats, batches: Indices | int) -> Floats:
    """Log probability of one set of `count` changed batches: uniform in the count, then the set."""
    return np.asarray(gammaln(count + 1) + gammaln(batches - count + 1) - gammaln(batches + 2))
