"""Cells as tokens: a few centred, uncorrelated numbers for each cell of a column.

On such tokens the gradient that reaches a column's positional embedding measures its association
with the target on one scale, whatever its units or the balance of its categories. A missing cell
is the zero token, which says nothing.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from firstcause.core.column import Column

_CURVE_WEIGHT = 0.5
"""Bends count for less than the straight line, so smooth relations are learned first."""
_FENCE = 3.0
"""Numbers further than this many 1%-to-99% ranges outside that range are pulled in."""
_RARE = 0.02
"""A category rarer than this is scaled as if it were this common."""


@dataclass(frozen=True, eq=False)
class Tokeniser:
    """A column's map from cells to tokens.

    Categorical: `knots` is empty and `table` has one token for each code.
    Numeric: `table` has the token at each knot, with straight lines between the knots.
    """

    knots: NDArray[np.float64]
    table: NDArray[np.float64]

    @property
    def size(self) -> int:
        return int(self.table.shape[1])

    def __call__(self, values: NDArray[Any]) -> NDArray[np.float32]:
        """The tokens of `values`, row by slot."""
        if not len(self.knots):
            with_missing = np.vstack([self.table, np.zeros(self.size)]).astype(np.float32)
            return with_missing.take(values, axis=0)
        tokens = np.empty((len(values), self.size), np.float32)
        for slot in range(self.size):
            tokens[:, slot] = np.interp(values, self.knots, self.table[:, slot])
        tokens[np.isnan(values)] = 0
        return tokens


def fit_tokeniser(column: Column, *, bends: int = 3, most_categories: int = 32) -> Tokeniser:
    """The tokeniser for `column`. A constant or empty column gets tokens of size 0."""
    values = column.values[column.observed]
    if column.categories is not None:
        return _categorical(np.bincount(values, minlength=len(column.categories)), most_categories)
    return _numeric(values, bends)


def _categorical(counts: NDArray[np.int64], most: int) -> Tokeniser:
    """Orthonormal contrasts between the categories; the rarest share one token."""
    group = np.minimum(np.argsort(np.argsort(-counts, kind="stable")), most - 1)
    group[counts == 0] = 0
    share = np.bincount(group, counts, minlength=1) / max(counts.sum(), 1)
    if len(share) < 2:
        return Tokeniser(np.zeros(0), np.zeros((len(counts), 0)))
    contrasts = np.linalg.qr(np.sqrt(share)[:, None], mode="complete").Q[:, 1:]
    tokens = contrasts / np.sqrt(np.maximum(share, _RARE))[:, None]
    table = (tokens - share @ tokens)[group]
    table[counts == 0] = 0
    return Tokeniser(np.zeros(0), table)


def _numeric(values: NDArray[np.float64], bends: int) -> Tokeniser:
    """The standardised value, then bends at quantiles that stay level outside the data."""
    values = np.sort(values[np.isfinite(values)])
    if not len(values) or values[0] == values[-1]:
        return Tokeniser(np.zeros(1), np.zeros((1, 0)))
    picks = np.linspace(0.01, 0.99, bends + 2) * (len(values) - 1)
    inner = np.unique(values[picks.round().astype(int)])
    if len(inner) < 2:
        inner = values[[0, -1]]
    span = inner[-1] - inner[0]
    knots = np.r_[inner[0] - _FENCE * span, inner, inner[-1] + _FENCE * span]
    unit = (knots - inner[0]) / span
    hinges = np.maximum(np.clip(unit, 0, 1)[:, None] - unit[1:-2], 0)
    line = np.interp(values, knots, unit)
    curves = np.maximum(np.clip(line, 0, 1)[:, None] - unit[1:-2], 0)
    # Whitened in order, the first hinge takes up the line and the others keep only their bend.
    mean = curves.mean(axis=0)
    covariance = (curves - mean).T @ (curves - mean) / len(values)
    root = np.linalg.cholesky(covariance + 1e-6 * np.diag(np.diag(covariance)))
    table = _CURVE_WEIGHT * np.linalg.solve(root, (hinges - mean).T).T
    table[:, 0] = (unit - line.mean()) / line.std()
    return Tokeniser(knots, table)


def padded_size(size: int, least: int) -> int:
    """`least` times a power of two, so that few shapes are ever compiled. Past 1,024, where
    padding would cost more than compiling, the next multiple of 512."""
    if size > 1024:
        return -(-size // 512) * 512
    return max(least, 1 << max(size - 1, 0).bit_length())


def lay_out(
    tokens: Sequence[NDArray[np.float32]], n_rows: int, slots: int
) -> tuple[NDArray[np.float32], NDArray[np.int32]]:
    """Columns' tokens side by side, padded to `slots`, and the column that owns each slot.

    Padding belongs to the last position, `slots - 1`.
    """
    cells = np.zeros((n_rows, slots), np.float32)
    owner = np.full(slots, slots - 1, np.int32)
    used = 0
    for position, block in enumerate(tokens):
        cells[:, used : used + block.shape[1]] = block
        owner[used : used + block.shape[1]] = position
        used += block.shape[1]
    return cells, owner
