"""The sufficient statistics of every Gaussian regression among a few columns."""

from collections.abc import Mapping
from itertools import combinations, pairwise

import numpy as np

from firstcause.discovery.sample import Batches, Floats, Indices, Sample
from firstcause.discovery.scores.completion import complete
from firstcause.discovery.scores.family import Parents
from firstcause.discovery.scores.features import Features
from firstcause.discovery.scores.terms import CURVE_SIZES, PRODUCT_SIZE

_MOST_ENTRIES = 6_000_000
_ROWS_TO_STAND_APART = 8
_WIDEST_PRODUCT = 4


class Products:
    """The means of all features in each batch, and their products about those means.

    The features are each column's straight lines and two coarser splines, and the products of
    pairs of columns. Products are summed by group: each of the largest batches is a group, and
    the rest make up one more. Feature 0 is all zeros, for padding.
    """

    def __init__(self, sample: Sample, features: Mapping[int, Features]) -> None:
        """`features` has those of each column that takes part."""
        n_rows, batches = sample.n_rows, sample.batches
        if n_rows < 3 * len(batches):
            batches = Batches(np.array([n_rows]), np.array([-1]))
        self._blocks, self._sizes = [np.zeros((1, n_rows))], [1.0]
        self.straight = {c: self._add(each.straight, 1.0) for c, each in features.items()}
        """Each column's own features."""
        self._curves = {
            column: [
                place
                for block, size in zip(each.curves[:2], CURVE_SIZES, strict=False)
                for place in self._add(block, size)
            ]
            for column, each in features.items()
        }
        self._pairs = {
            (one, other): self._add(features[one].times(features[other]), PRODUCT_SIZE)
            for one, other in combinations(sorted(features), 2)
            if len(self.straight[one]) * len(self.straight[other]) <= _WIDEST_PRODUCT
        }
        self.precision = np.array(self._sizes) ** -2
        """(feature,): of its coefficient's prior."""
        self.term: Indices = np.repeat(np.arange(len(self._blocks)), [*map(len, self._blocks)])
        """(feature,): features of one term enter a regression together."""
        stacked = np.concatenate(self._blocks)
        del self._blocks
        self.batches = batches
        # A sample's batches come largest first.
        large = int((batches.sizes >= _ROWS_TO_STAND_APART).sum())
        self.n_apart = min(large, max(_MOST_ENTRIES // len(stacked) ** 2, 1))
        self.group = np.minimum(np.arange(len(batches)), self.n_apart)
        """(batch,)"""
        lines = slice(1, 1 + sum(map(len, self.straight.values())))
        gaps = [~sample.columns[column].observed for column in features]
        missing = np.repeat(gaps, [*map(len, self.straight.values())], axis=0)
        lacking: Floats | float = 0.0
        if missing.any():
            stacked[lines], lacking = complete(stacked[lines], missing, batches, self.group)
        self.means = batches.sums(stacked) / batches.sizes
        """(feature, batch)"""
        stacked -= batches.expand(self.means)
        edges = [*batches.starts[: self.n_apart + 1].tolist(), n_rows]
        self.within: Floats = np.stack(
            [stacked[:, a:b] @ stacked[:, a:b].T for a, b in pairwise(edges)], axis=-1
        )
        """(feature, feature, group)"""
        self.within[lines, lines] += lacking
        self.freedom = np.bincount(self.group, batches.sizes - 1)
        """(group,)"""

    def bends(self, parents: Parents) -> list[int]:
        """The features that a regression on `parents` may add to its straight lines."""
        curves = [place for parent in parents for place in self._curves[parent]]
        return curves + [p for pair in combinations(parents, 2) for p in self._pairs.get(pair, ())]

    def _add(self, block: Floats, size: float) -> list[int]:
        self._blocks.append(block)
        self._sizes += [size] * len(block)
        return list(range(len(self._sizes) - len(block), len(self._sizes)))
