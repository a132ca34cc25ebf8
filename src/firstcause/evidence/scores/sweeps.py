"""Least squares on every subset of some predictors at once, from a covariance matrix.

Each predictor in turn is either skipped or swept out of the rows that remain, which doubles the
number of subsets and shrinks their matrices. Bit k of a subset stands for predictor k.
"""

import numpy as np

from firstcause.core.arrays import Floats


def residual_variances(covariances: Floats) -> Floats:
    """(..., variable, variable), with the response last, to (subset, ...)."""
    size = covariances.shape[-1]
    rest = np.moveaxis(covariances.reshape(-1, size, size), 0, -1).copy()
    for _ in range(size - 1):
        skipped, cross = rest[1:, 1:], rest[0, 1:]
        rest = np.concatenate([skipped, skipped - (cross / rest[0, 0])[:, None] * cross], axis=2)
    return rest.reshape(-1, *covariances.shape[:-2])


def sweep_blocks(covariances: Floats, blocks: int, width: int) -> Floats:
    """(node, feature, feature) to (subset, node, remaining feature, feature).

    The leading features form `blocks` predictors of `width` features each. In the result, the row
    of each remaining feature holds its coefficients on those, then its residual covariances.
    """
    rows = covariances[None]
    for block in range(blocks):
        own = slice(block * width, (block + 1) * width)
        pivot, rest = rows[:, :, :width], rows[:, :, width:]
        inverse = np.linalg.inv(pivot[..., own]) if width > 1 else 1 / pivot[..., own]
        slopes = rest[..., own] @ inverse
        rows = np.empty((2 * len(rest), *rest.shape[1:]))
        skipped, swept = rows[: len(rest)], rows[len(rest) :]
        skipped[:] = rest
        skipped[..., own] = 0
        np.subtract(rest, np.matmul(slopes, pivot, out=swept), out=swept)
        swept[..., own] = slopes
    return rows
