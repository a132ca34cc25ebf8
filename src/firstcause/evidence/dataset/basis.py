"""A few functions of each column, whose sums of products stand for the rows.

An ordered column has its standardised value z, its normal score g, its centred rank u, g^2 and
u^2. A nominal column has whitened contrasts. The first two functions also serve as responses, so
each number is modelled both on its own scale and on one that no monotone map alters.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri

from firstcause.core.arrays import Floats
from firstcause.core.column import Column

WIDTH = 5
"""Basis functions a column. Those that a column does not need are zero, or repeat the others."""
_TAIL_SHARE = 0.01


def is_nominal(column: Column) -> bool:
    return column.levels is None and len(column.categories or ()) > 2


def expand(column: Column, others: Sequence[Column]) -> tuple[Floats, Floats]:
    """The basis (function, row), zero where a cell is missing, and the count of each value."""
    observed = column.observed
    rows = slice(None) if observed.all() else observed
    values = column.values[rows]
    basis = np.zeros((WIDTH, len(observed)), np.float32)
    if column.is_numeric:
        levels, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    else:
        codes, counts = values, np.bincount(values, minlength=len(column.categories or ()))
        levels = np.array(column.levels or range(len(counts)), float)
    if np.count_nonzero(counts) > 1:
        shares = counts / len(values)
        if is_nominal(column):
            table = _contrasts(column, shares, others)
        else:
            table = _ordered_functions(levels, shares)
        basis[: len(table), rows] = table.astype(np.float32).take(codes, axis=1)
    return basis, counts[counts > 0].astype(float)


def _ordered_functions(levels: Floats, shares: Floats) -> Floats:
    """(function, level), each with mean 0 and variance 1."""
    upto = np.cumsum(shares)
    rank = np.clip(upto - shares / 2, 1e-9, 1 - 1e-9)
    value = levels / np.abs(levels).max()
    low = value[np.searchsorted(upto, _TAIL_SHARE + 1e-9)]
    high = value[np.searchsorted(upto, 1 - _TAIL_SHARE - 1e-9)]
    if low < high:
        # A few wild cells must not set the scale.
        value = np.clip(value, low - (high - low) / 2, high + (high - low) / 2)
    score, rank = ndtri(rank), 2 * rank - 1
    table = np.stack([value, score, rank, score * score, rank * rank])
    table -= (table @ shares)[:, None]
    spread = np.sqrt((table * table) @ shares)
    return np.asarray(table / np.where(spread > 1e-13, spread, np.inf)[:, None])


def _contrasts(column: Column, shares: Floats, others: Sequence[Column]) -> Floats:
    """(function, category). Among many categories, the contrasts that other columns follow most."""
    root = np.sqrt(shares)
    span = np.diag(shares > 0) - np.outer(root, root)
    rank = int(np.count_nonzero(shares)) - 1
    if rank > WIDTH:
        profiles = [_profile(column, other) for other in others if other is not column]
        profile = span @ np.hstack([shares[:, None] ** 2, *profiles])
        span = profile @ profile.T + 1e-6 * span
    directions = np.linalg.eigh(span)[1][:, ::-1][:, : min(rank, WIDTH)]
    return np.asarray(directions.T / np.where(root > 0, root, np.inf))


def _profile(column: Column, other: Column) -> Floats:
    """(category, feature of `other`): Pearson residuals, as in correspondence analysis."""
    both = column.observed & other.observed
    codes, values = column.values[both].astype(np.intp), other.values[both]
    height = len(column.categories or ())
    counts = np.bincount(codes, minlength=height)[:, None] + 1e-9
    if not len(codes):
        return np.zeros((height, 0))
    if other.is_numeric:
        values = values / (np.abs(values).max() or 1.0)
        values = np.tanh((values - values.mean()) / (2 * values.std() + 1e-300))
        values = (values - values.mean()) / (values.std() + 1e-300)
        return np.asarray(np.bincount(codes, values, height)[:, None] / np.sqrt(counts))
    width = len(other.categories or ())
    table = np.bincount(codes * width + values, minlength=height * width).reshape(height, width)
    expected = counts * table.sum(axis=0) / len(codes) + 1e-12
    return np.asarray((table - expected) / np.sqrt(expected))
