"""Which batches resemble each other, judged by the distribution of each column.

A number is cut at its pooled quartiles, and a missing cell is a category of its own. With p and q
the shares of a column's categories in two batches, their distance is

    sqrt( mean over columns of |p - q|^2 / 2 )

which is 0 for equal distributions and at most 1. |p|^2 is estimated from distinct pairs of rows,
so that small batches do not look different merely because they are small.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.hierarchy import leaves_list, linkage
from scipy.spatial.distance import squareform

from firstcause.core.column import Column
from firstcause.core.table import Table
from firstcause.core.text import FEWEST_SHOWN

_MOST_BATCHES = 500
_MOST_ROWS = 200_000
_MOST_CATEGORIES = 12


@dataclass(frozen=True, eq=False)
class Resemblance:
    names: list[str]
    """The batches compared, with similar ones next to each other."""
    distances: NDArray[np.float64]

    @property
    def closest(self) -> list[str]:
        apart = self.distances + np.diag(np.full(len(self.names), np.inf))
        return [self.names[index] for index in divmod(int(apart.argmin()), len(apart))]

    @property
    def most_unusual(self) -> str:
        return self.names[int(self.distances.sum(axis=1).argmax())]


def compare_batches(table: Table) -> Resemblance | None:
    """None unless two batches have five rows each. Of very many, the largest are compared."""
    rows = np.arange(table.n_rows)
    if table.n_rows > _MOST_ROWS:
        order = np.random.default_rng(0).permutation(table.n_rows)
        order = order[np.argsort(table.batch[order], kind="stable")]
        rank = rows - np.searchsorted(table.batch[order], table.batch[order])
        rows = order[rank < _MOST_ROWS // min(len(table.batch_names), _MOST_BATCHES)]
    sizes = np.bincount(table.batch[rows], minlength=len(table.batch_names))
    chosen = np.sort(
        np.argsort(-sizes, kind="stable")[: min(_MOST_BATCHES, np.sum(sizes >= FEWEST_SHOWN))]
    )
    if len(chosen) < 2:
        return None
    rows = rows[np.isin(table.batch[rows], chosen)]
    batch, sizes = np.searchsorted(chosen, table.batch[rows]), sizes[chosen]

    blocks, own = [], np.zeros(len(chosen))
    for column in table.columns:
        codes = _codes(column, rows)
        width = int(codes.max()) + 1
        counts = np.bincount(batch * width + codes, minlength=len(chosen) * width)
        counts = counts.reshape(-1, width)
        blocks.append(counts / sizes[:, None])
        own += (counts * (counts - 1)).sum(axis=1) / (sizes * (sizes - 1))
    shares = np.hstack(blocks)
    squares = np.maximum(own[:, None] + own - 2 * shares @ shares.T, 0)
    np.fill_diagonal(squares, 0)
    distances = np.sqrt(squares / (2 * len(table.columns)))
    order = leaves_list(linkage(squareform(distances, checks=False), "average"))
    names = [table.batch_names[code] for code in chosen[order]]
    return Resemblance(names, distances[np.ix_(order, order)])


def _codes(column: Column, rows: NDArray[np.intp]) -> NDArray[np.intp]:
    """Small codes, with 0 for a missing cell."""
    values, observed = column.values[rows], column.observed[rows]
    codes = np.zeros(len(rows), np.intp)
    if not observed.any():
        return codes
    values = values[observed]
    if column.is_numeric:
        quartiles = np.quantile(values, [0.25, 0.5, 0.75], method="lower")
        codes[observed] = 1 + np.searchsorted(quartiles, values)
    else:
        rank = np.argsort(np.argsort(-np.bincount(values), kind="stable"))
        codes[observed] = 1 + np.minimum(rank[values], _MOST_CATEGORIES)
    return codes
