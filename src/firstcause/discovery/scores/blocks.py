"""Many small blocks of one matrix, padded to one width so that they are solved at once."""

from collections.abc import Sequence

import numpy as np

from firstcause.discovery.sample import Floats, Indices


def block_places(widths: Sequence[int] | Indices) -> Indices:
    """(block, member): where consecutive blocks' members stand, with -1 as padding."""
    sizes = np.asarray(widths, np.intp)
    member = np.arange(max(sizes.max(initial=0), 1))
    starts = np.cumsum(sizes) - sizes
    return np.where(member < sizes[:, None], starts[:, None] + member, -1)


def block_rows(matrix: Floats, places: Indices) -> Floats:
    """(..., feature, k) to (..., block, member, k), with zeros as padding."""
    return np.asarray(matrix.take(places, axis=-2) * (places >= 0)[:, :, None])


def diagonal_blocks(matrix: Floats, places: Indices) -> Floats:
    """(feature, feature) to (block, member, member), with zeros as padding."""
    real = places >= 0
    blocks = matrix[places[:, :, None], places[:, None, :]]
    return np.asarray(blocks * (real[:, :, None] & real[:, None, :]))
