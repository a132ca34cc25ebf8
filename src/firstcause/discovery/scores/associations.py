"""Quick tests of dependence between one column and all others, given a few more.

Each column is a small block of features, centred in its batch, so columns that merely move
together between batches are not linked. The statistic is Pillai's trace between two blocks after
regressing out the given ones, reported as a normal z score.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from firstcause.discovery.sample import Floats, Sample
from firstcause.discovery.scores.blocks import block_places, block_rows
from firstcause.discovery.scores.features import standardise
from firstcause.tables.table import Column

CLEAR = 3.0
"""A z score that is hardly chance."""
_MOST_LEVELS = 8
_MOST_GROUPS = 8
_ROWS_A_GROUP = 60
_RIDGE = 1e-6


class Associations:
    """Products between blocks are gathered once, for each column that is asked about."""

    def __init__(self, sample: Sample) -> None:
        batches = sample.batches
        centred = sample.n_rows >= 3 * len(batches)
        blocks = []
        for column in sample.columns:
            block = _features(column)
            if centred:
                seen = column.observed.astype(float)
                means = batches.sums(block) / np.maximum(batches.sums(seen), 1)
                block = (block - batches.expand(means)) * seen
            blocks.append(block)
        self._places = block_places([len(block) for block in blocks])
        self._features = np.concatenate(blocks)
        self._blocks = np.split(self._features, np.cumsum([len(block) for block in blocks])[:-1])
        # A link whose sign differs between batches cancels in the total, so the largest batches
        # are also tested apart. The last group holds all the others.
        apart = min(int((batches.sizes >= _ROWS_A_GROUP).sum()), _MOST_GROUPS, len(batches) - 1)
        edges = [*batches.starts[: apart + 1].tolist(), sample.n_rows]
        self._groups = [slice(a, b) for a, b in pairwise(edges)]
        lost = [1] * apart + [len(batches) - apart if centred else 1]
        self._freedom = np.maximum(np.diff(edges) - lost, 1).astype(float)
        width = self._places.shape[1]
        self._own = np.zeros((len(self._groups), len(blocks), width, width))
        for index, block in enumerate(self._blocks):
            self._own[:, index, : len(block), : len(block)] = self._products(block, block)
        self._numeric = [column.is_numeric for column in sample.columns]
        self._crosses: dict[int, Floats] = {}

    def strength(
        self, column: int, given: Sequence[int] = (), among: Sequence[int] | None = None
    ) -> Floats:
        """A z score for each column (or each of `among`); -inf for `column` and the given ones."""
        others = np.arange(len(self._blocks)) if among is None else np.asarray(among, np.intp)
        involved = [*given, column]
        cross = np.concatenate([self._cross(index) for index in involved], axis=-1)
        rows = np.concatenate(
            [self._places[index, : len(self._blocks[index])] for index in involved]
        )
        inner, outer = cross[:, rows], block_rows(cross, self._places[others])
        parts = (inner, outer, self._own[:, others], self._freedom)
        width = len(self._blocks[column])
        scores = _z_scores(width, *(part.sum(axis=0, keepdims=True) for part in parts))
        if len(self._groups) > 1:
            scores = np.maximum(scores, _z_scores(width, *parts))
        return np.where(np.isin(others, involved), -np.inf, scores)

    def forward(self, column: int, given: list[int], bar: float, most: int) -> list[int]:
        """`given`, followed by the strongest remaining column for as long as one clears `bar`."""
        while len(given) < most:
            strength = self.strength(column, given)
            if strength.max() < bar:
                break
            given = [*given, int(strength.argmax())]
        return given

    def joint_strength(self, column: int, among: Sequence[int]) -> Floats:
        """(among, among): a z score for each pair's product, to find causes that act jointly."""
        blocks = [self._main(index) for index in among]
        features = np.concatenate(blocks).astype(np.float32)
        starts = np.cumsum([0] + [len(block) for block in blocks[:-1]])
        squares = np.zeros((len(features), len(features)))
        responses = self._main(column)
        for response in responses.astype(np.float32):
            squares += ((features * response) @ features.T).astype(float) ** 2
        totals = np.add.reduceat(np.add.reduceat(squares, starts, axis=0), starts, axis=1)
        widths = np.array([len(block) for block in blocks])
        variance = np.array([np.mean(block * block) for block in blocks]) + 1e-9
        totals /= np.outer(variance, variance) * ((responses**2).sum() / len(responses) + 1e-9)
        scores = _normal(totals, len(responses) * np.outer(widths, widths))
        np.fill_diagonal(scores, -np.inf)
        return scores.round(2)

    def _main(self, column: int) -> Floats:
        return self._blocks[column][:1] if self._numeric[column] else self._blocks[column]

    def _cross(self, column: int) -> Floats:
        if column not in self._crosses:
            self._crosses[column] = self._products(self._features, self._blocks[column])
        return self._crosses[column]

    def _products(self, left: Floats, right: Floats) -> Floats:
        return np.stack([left[:, rows] @ right[:, rows].T for rows in self._groups])


def _z_scores(width: int, inner: Floats, outer: Floats, own: Floats, freedom: Floats) -> Floats:
    """Sum the groups' chi-squared statistics. The last `width` of `inner` are the response."""
    n_given = inner.shape[-1] - width
    ridge = _RIDGE * freedom[:, None, None]
    root = np.linalg.cholesky(inner + ridge * np.eye(inner.shape[-1]))
    whitened = outer @ np.linalg.inv(root).swapaxes(1, 2)[:, None]
    explained, shared = whitened[..., :n_given], whitened[..., n_given:]
    left = own - explained @ explained.swapaxes(2, 3)
    inverse = np.linalg.inv(left + ridge[:, None] * np.eye(own.shape[-1]))
    trace = (shared * (inverse @ shared)).sum(axis=(2, 3))
    rank = (inverse * left).sum(axis=(2, 3))
    response_rank = (root.diagonal(axis1=1, axis2=2)[:, n_given:] ** 2 > 10 * ridge[:, 0]).sum(1)
    statistic = np.maximum(freedom - n_given, 1) @ trace
    return _normal(statistic, response_rank @ rank).round(6)


def _normal(statistic: Floats, freedom: Floats) -> Floats:
    """Wilson and Hilferty's normal score for a chi-squared statistic."""
    freedom = np.maximum(freedom, 1)
    variance = 2 / (9 * freedom)
    return np.asarray((np.cbrt(statistic / freedom) - 1 + variance) / np.sqrt(variance))


def _features(column: Column) -> Floats:
    """Uncorrelated features with mean 0: a number and powers of its rank, or contrasts."""
    seen = column.observed
    values = column.values[seen]
    if column.is_numeric and len(values):
        _, place, times = np.unique(values, return_inverse=True, return_counts=True)
        rank = (2 * np.cumsum(times) - times)[place] / len(values) - 1
        raw = np.stack([np.clip(standardise(values), -4, 4), rank**2, rank**4, rank**3])
    else:
        times = np.bincount(values.astype(np.intp), minlength=1)
        fewest = np.sort(times)[-_MOST_LEVELS - 1] if len(times) > _MOST_LEVELS else 0
        raw = (values == np.flatnonzero(times > fewest)[:, None]).astype(float)
    whitened: list[Floats] = []
    for row in raw:
        row = row - row.mean()
        for earlier in whitened:
            row -= (earlier @ row / len(row)) * earlier
        if (spread := np.sqrt(row @ row / len(row))) > 1e-6:
            whitened.append(row / spread)
    block = np.zeros((max(len(whitened), 1), len(seen)))
    if whitened:
        block[:, slice(None) if seen.all() else seen] = whitened
    return block
