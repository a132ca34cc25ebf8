"""What a local score returns, and the prior over which batches change."""

from functools import lru_cache
from math import exp, log1p
from typing import NamedTuple

import numpy as np

from firstcause.discovery.sample import Floats, Indices

Parents = tuple[int, ...]
"""Places in a sample's columns, ascending."""


class Family(NamedTuple):
    """A column, its parents, and the rows on which they are scored."""

    child: int
    parents: Parents
    whole: Parents = ()
    """Only the rows count where these columns have values."""
    left_out: int | None = None
    """A batch whose rows take no part."""


class Shifts(NamedTuple):
    """How a mechanism most probably differs between batches."""

    changed: frozenset[int] = frozenset()
    """The batches with a mechanism of their own."""
    drifts: bool = False
    """Whether the other batches scatter slightly around a common mechanism."""


class FamilyScore(NamedTuple):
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
        shifting = self.shifting - shift_cost
        return max(self.steady, shifting) + log1p(exp(-abs(self.steady - shifting)))

    def probable_shifts(self, shift_cost: float) -> Shifts:
        return self.shifts if self.shifting - shift_cost > self.steady else Shifts()


FEWEST_ROWS = 4
NO_EVIDENCE = FamilyScore(0.0, -np.inf, Shifts())
"""The score of a family seen in fewer than `FEWEST_ROWS` rows."""


def log_prior_of_changed(count: Indices | int, batches: Indices | int) -> Floats:
    """Log probability of one set of `count` changed batches: uniform in the count, then the set."""
    factorials = log_products(1.0, (batches if isinstance(batches, int) else batches.max()) + 1)
    return np.asarray(factorials[count] + factorials[batches - count] - factorials[batches + 1])


def log_products(start: float, most: int) -> Floats:
    """log [start (start + 1) ...] for each number of factors from 0 to at least `most`."""
    return _log_products(start, 1 << int(most).bit_length())


@lru_cache(maxsize=32)
def _log_products(start: float, length: int) -> Floats:
    return np.concatenate([[0.0], np.log(start + np.arange(length)).cumsum()])
