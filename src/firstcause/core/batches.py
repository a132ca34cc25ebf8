"""Batches as consecutive runs of rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from firstcause.core.arrays import Floats, Indices


@dataclass(frozen=True, eq=False)
class Batches:
    """`ids` gives each run's index among the table's batch names."""

    sizes: Indices
    ids: Indices
    breaks: Indices | None = None
    """The rows that do not follow the row above in time, if the table has a time or subjects."""

    def __len__(self) -> int:
        return len(self.sizes)

    @cached_property
    def starts(self) -> Indices:
        return np.cumsum(self.sizes) - self.sizes

    @cached_property
    def of_row(self) -> Indices:
        return np.repeat(np.arange(len(self)), self.sizes)

    @cached_property
    def runs(self) -> "Batches":
        """The unbroken stretches of rows."""
        if self.breaks is None:
            return self
        return Batches(np.diff(self.breaks, append=self.sizes.sum()), self.of_row[self.breaks])

    def means(self, values: Floats) -> Floats:
        """Each batch's mean, along the last axis."""
        return np.add.reduceat(values, self.starts, axis=-1) / self.sizes.astype(values.dtype)

    def centre(self, values: Floats) -> Floats:
        """`values` less their batch's mean."""
        return values - np.repeat(self.means(values), self.sizes, axis=-1)
