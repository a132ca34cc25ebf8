"""Quick tests of dependence between one variable and all others, given a few more.

The statistic is Pillai's trace between two variables' bases, after regressing out the given ones.
It is reported as a normal z score.
"""

from collections.abc import Sequence

import numpy as np

from firstcause.core.arrays import Floats, Indices
from firstcause.evidence.dataset.basis import WIDTH
from firstcause.evidence.dataset.dataset import MOST_EFFECTIVE_ROWS, Dataset

CLEAR = 3.0
"""A z score that is hardly chance."""
_RIDGE = 1e-3
_SECOND_TEST = 0.2
"""What a z score gives up for being the better of two."""
_COPY_R_SQUARED = 0.9
_MOST_COPIES = 2
_MOST_ROWS_FOR_PRODUCTS = 6000


class Associations:
    """Products with all the other variables are gathered once for each that is asked about."""

    def __init__(self, dataset: Dataset) -> None:
        self._dataset = dataset
        basis, batches = dataset.basis, dataset.batches
        self._flat = basis.reshape(-1, dataset.n_rows)
        self._means = batches.means(self._flat) * np.sqrt(batches.sizes, dtype=np.float32)
        means = self._means.reshape(len(basis), WIDTH, -1)
        self._own = self._split(basis @ basis.swapaxes(1, 2), means @ means.swapaxes(1, 2))
        self._crosses: dict[int, Floats] = {}

    def strength(self, variable: int, given: Sequence[int] = (), *, pooled: bool = False) -> Floats:
        """A z score for each variable; -inf for `variable` and the given ones.

        Only differences within batches count, unless `pooled`.
        """
        dataset, involved = self._dataset, [*given, variable]
        responses = WIDTH if dataset.nominal[variable] else 2
        rows = (np.array(involved)[:, None] * WIDTH + np.arange(WIDTH)).ravel()
        rows = rows[: len(given) * WIDTH + responses]
        cross = np.hstack([self._cross(each)[int(pooled)] for each in involved])[:, : len(rows)]
        root = np.linalg.cholesky(cross[rows] + _RIDGE * np.eye(len(rows)))
        whitened = (cross @ np.linalg.inv(root).T).reshape(len(dataset.columns), WIDTH, -1)
        explained, shared = whitened[..., :-responses], whitened[..., -responses:]
        left = self._own[int(pooled)] - explained @ explained.swapaxes(1, 2)
        inverse = np.linalg.inv(left + _RIDGE * np.eye(WIDTH))
        trace = (shared * (inverse @ shared)).sum(axis=(1, 2))
        # Contrasts that were chosen among many categories have spent all their degrees.
        rank = np.where(dataset.degrees > WIDTH, dataset.degrees, (inverse * left).sum(axis=(1, 2)))
        response_rank = (1 - _RIDGE / root.diagonal()[-responses:] ** 2).sum()
        response_rank *= max(dataset.degrees[variable] / WIDTH, 1)
        n_rows = dataset.n_rows - (1 if pooled else len(dataset.batches)) - 2 * len(given)
        n_rows = min(n_rows, MOST_EFFECTIVE_ROWS)
        scores = normal_score(max(n_rows, 1) * trace, response_rank * rank)
        if not dataset.nominal[variable]:
            # Most weak links are monotone, and a test with one degree finds them sooner.
            line = shared[:, 0, 0] ** 2 / (left[:, 0, 0] + _RIDGE)
            lines = normal_score(max(n_rows, 1) * line, np.ones(1)) - _SECOND_TEST
            scores = np.where(dataset.nominal, scores, np.maximum(scores, lines))
        scores = scores.round(3)
        scores[involved] = -np.inf
        return scores

    def forward(
        self,
        variable: int,
        given: Sequence[int],
        bar: float,
        most: int,
        *,
        pooled: bool = False,
        barred: Sequence[int] = (),
    ) -> list[int]:
        """Up to `most` more variables: the strongest in turn, for as long as one clears `bar`."""
        found: list[int] = []
        while len(found) < most:
            strength = self.strength(variable, [*given, *found], pooled=pooled)
            strength[list(barred)] = -np.inf
            if strength.max() < bar:
                break
            found.append(int(strength.argmax()))
        return found

    def copies(self, variable: int) -> list[int]:
        """The variables that nearly repeat `variable` within batches, the closest first."""
        variances = self._own[0, :, 0, 0] + _RIDGE
        squares = self._cross(variable)[0, ::WIDTH, 0] ** 2 / variances / variances[variable]
        squares[variable] = 0
        closest = np.argsort(-squares.round(6), kind="stable")[:_MOST_COPIES]
        return [int(each) for each in closest if squares[each] > _COPY_R_SQUARED]

    def joint_strength(self, variable: int, among: Sequence[int]) -> Floats:
        """(among, among): a z score for each pair's product, to find causes that act jointly."""
        dataset = self._dataset
        rows = slice(None) if dataset.n_rows <= _MOST_ROWS_FOR_PRODUCTS else dataset.sample
        widths = np.where(dataset.nominal, np.minimum(dataset.degrees, WIDTH), 1).astype(np.intp)
        features = np.vstack([dataset.basis[each, : widths[each]][:, rows] for each in among])
        responses = dataset.basis[variable, : widths[variable]][:, rows]
        squares = sum(((features * response) @ features.T) ** 2 for response in responses)
        sizes = widths[list(among)]
        starts = np.cumsum(sizes) - sizes
        totals = np.add.reduceat(np.add.reduceat(squares, starts, axis=0), starts, axis=1)
        scores = normal_score(totals / features.shape[1], len(responses) * np.outer(sizes, sizes))
        np.fill_diagonal(scores, -np.inf)
        return scores.round(2)

    def _cross(self, variable: int) -> Floats:
        if variable not in self._crosses:
            own = slice(variable * WIDTH, (variable + 1) * WIDTH)
            self._crosses[variable] = self._split(
                (self._flat[own] @ self._flat.T).T, self._means @ self._means[own].T
            )
        return self._crosses[variable]

    def _split(self, total: Floats, between: Floats) -> Floats:
        """The covariance within batches, and that of all rows."""
        return np.asarray(np.stack([total - between, total], dtype=float) / self._dataset.n_rows)


def normal_score(statistic: Floats, degrees: Floats | Indices) -> Floats:
    """Wilson and Hilferty's normal score for a chi-squared statistic."""
    degrees = np.maximum(degrees, 1)
    variance = 2 / (9 * degrees)
    return np.asarray((np.cbrt(statistic / degrees) - 1 + variance) / np.sqrt(variance))
