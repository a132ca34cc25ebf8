"""`Column`: one typed column."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

MISSING = -1
"""The code of a missing cell in a categorical column. Numeric columns use NaN."""


@dataclass(frozen=True, eq=False)
class Column:
    """Float64 numbers, or int32 codes into `categories` with one coding for all batches."""

    name: str
    values: NDArray[Any]
    categories: tuple[str, ...] | None = None
    levels: tuple[float, ...] | None = None
    """For ordered categories, the increasing number that each stands for."""

    @property
    def is_numeric(self) -> bool:
        return self.categories is None

    @property
    def observed(self) -> NDArray[np.bool_]:
        """Which rows hold a value."""
        observed: NDArray[np.bool_] = (
            ~np.isnan(self.values) if self.is_numeric else self.values != MISSING
        )
        return observed

    @cached_property
    def n_observed(self) -> int:
        return int(np.count_nonzero(self.observed))

    @cached_property
    def bounds(self) -> tuple[float, float] | None:
        """A numeric column's least and greatest value, if they differ."""
        low, high = float(np.fmin.reduce(self.values)), float(np.fmax.reduce(self.values))
        return (low, high) if low < high else None

    def take(self, rows: NDArray[np.intp]) -> "Column":
        """The cells in `rows`. A row of -1 gives a missing cell."""
        gap = np.nan if self.is_numeric else MISSING
        return replace(self, values=np.where(rows < 0, gap, self.values[rows]))

    def with_groups(self, groups: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        """The values that are there, and the `groups` of their rows."""
        if self.n_observed == len(self.values):
            return self.values, groups
        observed = self.observed
        return self.values[observed], groups[observed]
