"""Positions as feature vectors, and the cross-products that every score is a function of.

A category is a one-hot vector, a number x is (1, x, x²), and a missing cell is zero. The sum
over sequences of φ(parent) φ(child)ᵀ is then a table of counts, or the moments of a regression,
over exactly the sequences that hold both positions.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from firstcause.core.arrays import Floats, Indices
from firstcause.core.column import MISSING, Column

_BLOCK_FEATURES = 1024
_BLOCK_ROWS = 4096


@dataclass(frozen=True, eq=False)
class PositionTokens:
    """`values[position, sequence]`: codes into `states`, or numbers as (x - centre) / scale.

    `weights` says how much each sequence counts. None is 1 each.
    """

    values: NDArray[Any]
    states: tuple[str, ...] | None = None
    centre: float = 0.0
    scale: float = 1.0
    weights: Floats | None = None

    def __len__(self) -> int:
        return len(self.values)

    @property
    def n_rows(self) -> int:
        return int(self.values.shape[1])

    @property
    def width(self) -> int:
        return 3 if self.states is None else len(self.states)

    @property
    def unit(self) -> Floats:
        """The vector whose product with a feature is 1, or 0 where the cell is missing."""
        return np.array([1.0, 0.0, 0.0]) if self.states is None else np.ones(self.width)

    @cached_property
    def frequencies(self) -> Floats:
        """Each state's share of all the cells, with one added to each count."""
        counts = np.ones(self.width)
        for codes in self.values:
            counts += np.bincount(codes - MISSING, self.weights, self.width + 1)[1:]
        return np.asarray(counts / counts.sum())

    def features(self, positions: Indices, rows: slice = slice(None)) -> NDArray[Any]:
        """φ, indexed by position, feature and sequence."""
        values = self.values[positions, rows]
        if self.states is not None:
            codes = np.arange(self.width, dtype=values.dtype)
            return np.asarray(values[:, None, :] == codes[:, None], dtype=np.float32)
        present = ~np.isnan(values)
        x = np.where(present, values, 0.0)
        return np.stack([present, x, x * x], axis=1)

    def blocks(self) -> Iterator[Indices]:
        """Runs of positions small enough for their cross-products to be held at once."""
        size = max(1, _BLOCK_FEATURES // self.width)
        for start in range(0, len(self), size):
            yield np.arange(start, min(start + size, len(self)))


def products(
    children: PositionTokens, chosen: Indices, parents: PositionTokens, candidates: Indices
) -> Floats:
    """Σ φ(parent) φ(child)ᵀ, indexed by child, parent, parent's feature and child's feature."""
    total = np.zeros((len(candidates) * parents.width, len(chosen) * children.width))
    for start in range(0, children.n_rows, _BLOCK_ROWS):
        rows = slice(start, start + _BLOCK_ROWS)
        left = parents.features(candidates, rows).reshape(total.shape[0], -1)
        right = children.features(chosen, rows).reshape(total.shape[1], -1)
        if children.weights is not None:
            right *= children.weights[rows]
        total += left @ right.T
    shaped = total.reshape(len(candidates), parents.width, len(chosen), children.width)
    return shaped.transpose(2, 0, 1, 3)


def location_and_scale(values: Floats) -> tuple[float, float]:
    """The mean and standard deviation of the cells that are present; 0 and 1 where undefined."""
    present = values[~np.isnan(values)]
    largest = float(np.abs(present).max(initial=0.0))
    if largest == 0 or present.min() == present.max():
        return float(present[0]) if present.size else 0.0, 1.0
    # Dividing first keeps the squares of very large and very small numbers finite.
    shrunk = present / largest
    return float(shrunk.mean()) * largest, float(shrunk.std()) * largest


def common_states(columns: Sequence[Column]) -> tuple[str, ...]:
    """Every category of every column, each once."""
    return tuple(sorted({state for column in columns for state in column.categories or ()}))


def common_tokens(
    columns: Sequence[Column], states: tuple[str, ...] | None, weights: Floats | None = None
) -> PositionTokens:
    """The columns on one scale, or in one alphabet that holds all of their categories."""
    if states is None:
        values = np.stack([column.values for column in columns])
        centre, scale = location_and_scale(values)
        values -= centre
        values /= scale
        return PositionTokens(values, None, centre, scale, weights)
    return PositionTokens(
        np.stack([recode(column, states) for column in columns]), states, weights=weights
    )


def recode(column: Column, states: Sequence[str]) -> NDArray[np.int16]:
    """The column as codes into `states`. A category that is not among them becomes missing."""
    index = {state: code for code, state in enumerate(states)}
    codes = [index.get(category, MISSING) for category in column.categories or ()]
    return np.asarray(np.array([*codes, MISSING], dtype=np.int16)[column.values])
