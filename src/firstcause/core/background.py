"""`Background`: what time and subjects do to every column, as sparse regressors.

Taking the same regressors out of a column and of the functions of its causes leaves their relation
as it was (Frisch, Waugh and Lovell), less whatever the background gave to both.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.linalg import splu

from firstcause.core.column import Column

Block: TypeAlias = Any
"""A sparse (row, regressor) array."""
Values = NDArray[np.floating[Any]]

_RIDGE = 1e-7
_MOST_CELLS = 4_000_000


def indicators(codes: NDArray[np.integer[Any]]) -> Block:
    columns = np.unique(codes, return_inverse=True)[1]
    return sparse.csr_array((np.ones(len(codes)), (np.arange(len(codes)), columns)))


def by_observed_rows(
    columns: Sequence[Column], indices: Iterable[int]
) -> list[tuple[list[int], NDArray[np.intp]]]:
    """The `indices` whose columns have values in the same rows, and so can share a projection."""
    alike: dict[bytes, list[int]] = {}
    for index in indices:
        if columns[index].n_observed:
            alike.setdefault(np.packbits(columns[index].observed).tobytes(), []).append(index)
    return [(each, np.flatnonzero(columns[each[0]].observed)) for each in alike.values()]


class Projection:
    """Least squares on `blocks` and an intercept for each batch.

    Where a block and the intercepts could each explain something, the intercepts do.
    """

    def __init__(
        self,
        blocks: Sequence[Block],
        batch: NDArray[np.integer[Any]],
        weights: Values | None = None,
    ) -> None:
        self._intercepts = indicators(batch)
        self._design = sparse.hstack([*blocks, self._intercepts], "csr")
        self.size = self._design.shape[1] - self._intercepts.shape[1]
        """The number of regressors in the blocks."""
        self.rank = int(np.count_nonzero(self._design.sum(axis=0)[: self.size]))
        """The number of those that reach these rows."""
        ridge = sparse.diags_array(_RIDGE * (np.arange(self._design.shape[1]) < self.size))
        self._weighted = self._design.T if weights is None else self._design.T * weights
        # Subjects come first and dense blocks last, so this order fills in little.
        self._solver = splu(sparse.csc_array(self._weighted @ self._design + ridge), "NATURAL", 0)

    def remove(self, values: Values, *, keep_batches: bool = False) -> Values:
        """(function, row) less its fit. With `keep_batches` the intercepts stay in."""
        left = np.empty_like(values)
        width = max(_MOST_CELLS // values.shape[1], 1)
        for first in range(0, len(values), width):
            part = np.ascontiguousarray(values[first : first + width].T, float)
            fit = self._solver.solve(self._weighted @ part)
            if keep_batches:
                fit[self.size :] = 0
            left[first : first + width] = (part - self._design @ fit).T
        return left


@dataclass(frozen=True, eq=False)
class Background:
    subjects: tuple[Block, ...] = ()
    """The subjects' indicators, if there are subjects."""
    drift: tuple[Block, ...] = ()
    cycles: tuple[Block, ...] = ()
    """Also the indicators of a panel's visits."""
    nested: bool = False
    """Whether subjects keep to one batch."""
    n_shared: int = 0
    """How many of the first blocks of `drift` all rows share. The rest are each series' own."""

    def __bool__(self) -> bool:
        return bool(self.subjects or self.drift or self.cycles)

    @property
    def across_batches(self) -> "Background":
        """The part that can be told apart from the batches' own levels."""
        return Background(() if self.nested else self.subjects, (), self.cycles)

    @property
    def across_subjects(self) -> "Background":
        """The part that can be told apart from the subjects' own levels."""
        return Background((), self.drift[: self.n_shared], self.cycles, n_shared=self.n_shared)

    def blocks(self, rows: NDArray[np.intp]) -> list[Block]:
        """The regressors in `rows` of the table."""
        return [block[rows] for block in (*self.subjects, *self.drift, *self.cycles)]

    def projection(self, rows: NDArray[np.intp], batch: NDArray[np.integer[Any]]) -> Projection:
        """For `rows` of the table, whose batches are `batch`."""
        return Projection(self.blocks(rows), batch)

    def remove(
        self, values: Values, rows: NDArray[np.intp], batch: NDArray[np.integer[Any]]
    ) -> Values:
        """`values`, which end in the axis of `rows`, less the background within batches."""
        flat = values.reshape(-1, len(rows))
        background = Projection([], batch).remove(flat) - self.projection(rows, batch).remove(flat)
        return values - background.reshape(values.shape)
