"""The one fitter: linear, logistic, count and Cox regression, with an intercept for each batch.

Slopes are learned within batches. A linear fit projects the intercepts and the background out
(Frisch, Waugh and Lovell), and a Cox fit takes the batches as strata. A logistic or count fit has
a dummy for each of a few large batches. For many or small ones it has the terms' batch means as
further regressors (Mundlak's device), since an intercept for each would bias the slopes.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from firstcause.core.arrays import Floats, Indices
from firstcause.core.background import Block, Projection, indicators
from firstcause.regression.families import Family, Problem, mean_and_slope, solve
from firstcause.regression.sandwich import Interval, Sandwich

Codes = NDArray[np.integer[Any]]
Rows = Indices | slice

_ALIASED = 1e-9
"""The variance that is left of a standardised term when the others determine it."""
_PRIOR = 0.3
"""A pseudo-row's distance, in a term's units. The prior's standard deviation is then about 5."""
_MOST_DUMMIES = 50
_ROWS_A_DUMMY = 20
_MOST_DUMMY_CELLS = 10_000_000


@dataclass(frozen=True, eq=False)
class Fit:
    """Its contrasts are None where the data cannot give them.

    That is so for a term that the batches or the other terms determine, and where too few rows or
    clusters are left to judge it by.
    """

    family: Family
    design: Floats
    coefficients: Floats
    """One for each term: slopes, or log odds, log rate or log hazard ratios."""
    levels: Floats
    """Each row's intercept: the constant, with its batch's part and the background's."""
    residuals: Floats
    """The response less its fitted mean. In Cox's model, the martingale residuals."""
    _offset: Floats
    _batch_levels: dict[int, float]
    _basis: Floats
    """(term, direction): takes the terms to the first regressors."""
    _aliased: Floats
    """(term, direction): the combinations of terms of which nothing is known."""
    _scales: Floats
    _sandwich: Sandwich

    @cached_property
    def intercept(self) -> float:
        """That of an average batch."""
        return float(self.levels.mean())

    @cached_property
    def covariance(self) -> Floats:
        """The coefficients' robust covariance, by the first of the clusterings if any."""
        sandwich = self._sandwich
        gradients = np.eye(self._basis.shape[1], len(sandwich.inverse))
        found = len(gradients) and sandwich.covariance(gradients, [*sandwich.clusters, None][0])
        inner = (
            found[0] if found else sandwich.dispersion * gradients @ sandwich.inverse @ gradients.T
        )
        return np.asarray((basis := sandwich.unit * self._basis) @ inner @ basis.T)

    def predict(self, design: Floats, batches: Codes | None = None) -> Floats:
        """The mean, probability or log hazard of new rows. An unknown batch is an average one."""
        score = design @ self.coefficients
        if batches is None:
            return mean_and_slope(self.family, score + self.intercept)[0]
        codes, index = np.unique(batches, return_inverse=True)
        levels = np.array([self._batch_levels.get(code, self.intercept) for code in codes.tolist()])
        return mean_and_slope(self.family, score + levels[index])[0]

    def fitted(self, design: Floats, rows: Rows = slice(None)) -> Floats:
        """The same for the fitted `rows`, with their own levels, if their terms were `design`."""
        return mean_and_slope(self.family, self._score(design, rows))[0]

    def contrast(self, weights: ArrayLike) -> Interval | None:
        """The sum of the coefficients times `weights`."""
        weights = np.asarray(weights, float)
        if not self._is_known(weights):
            return None
        return self._sandwich.interval(weights @ self.coefficients, self._gradient(weights))

    def average(self, design: Floats, rows: Rows = slice(None)) -> Interval | None:
        """The mean of `fitted(design, rows)`."""
        moved = design - self.design[rows]
        if not self._is_known(moved.mean(axis=0)):
            return None
        means, slopes = mean_and_slope(self.family, self._score(design, rows))
        gradient = slopes @ self._sandwich.regressors[rows] + self._gradient(slopes @ moved)
        return self._sandwich.interval(float(means.mean()), gradient / len(means))

    def fitted_with(self, terms: Sequence[int], values: Floats, rows: Rows) -> Floats:
        """`fitted` for the `rows`, if only these terms had other `values`, (row or 1, term)."""
        return self._moved(terms, values, rows)[1]

    def change(
        self, terms: Sequence[int], after: Floats, before: Floats, rows: Rows = slice(None)
    ) -> Interval | None:
        """The mean of `fitted_with` for the values `after`, less that for those `before`."""
        weights = np.zeros(len(self.coefficients))
        weights[terms] = (after - before).mean(axis=0)
        if not self._is_known(weights):
            return None
        (up, end, at_end), (down, start, at_start) = (
            self._moved(terms, values, rows) for values in (after, before)
        )
        weights[terms] = at_end @ up - at_start @ down
        gradient = (at_end - at_start) @ self._sandwich.regressors[rows] + self._gradient(weights)
        return self._sandwich.interval(float(np.mean(end - start)), gradient / len(end))

    def wald(self, weights: ArrayLike) -> float | None:
        """The p-value against all the contrasts in `weights`, (contrast, term), being zero."""
        weights = np.atleast_2d(np.asarray(weights, float))
        if not all(map(self._is_known, weights)):
            return None
        gradients = np.array([self._gradient(each) for each in weights])
        return self._sandwich.wald(weights @ self.coefficients, gradients)

    def tied_to(self, terms: Sequence[int]) -> Indices:
        """The terms that are exactly collinear with any of `terms`, which may be among them."""
        ties = np.abs(self._aliased[list(terms)] @ self._aliased.T) > 1e-4
        return np.flatnonzero(ties.any(axis=0))

    def working_response(self) -> tuple[Floats, Floats]:
        """The residuals and weights with which least squares gives the score test of a new term."""
        sums = self._sandwich.sums
        weights = np.maximum(sums.curvatures, 1e-3)
        dispersion = np.mean(sums.residuals**2 / weights) if self.family == "count" else 1.0
        return self._sandwich.unit * sums.residuals / weights, weights / max(dispersion, 1.0)

    def _score(self, design: Floats, rows: Rows) -> Floats:
        return design @ self.coefficients + self.levels[rows] + self._offset[rows]

    @cached_property
    def _own_score(self) -> Floats:
        return self._score(self.design, slice(None))

    def _moved(self, terms: Sequence[int], values: Floats, rows: Rows) -> tuple[Floats, ...]:
        """How far the terms move, and the means and their slopes there."""
        moved = values - self.design[:, terms][rows]
        score = self._own_score[rows] + moved @ self.coefficients[terms]
        return moved, *mean_and_slope(self.family, score)

    def _gradient(self, weights: Floats) -> Floats:
        n_controls = len(self._sandwich.inverse) - self._basis.shape[1]
        return np.append(weights @ self._basis, np.zeros(n_controls))

    def _is_known(self, weights: Floats) -> bool:
        scaled = weights / self._scales
        return bool(np.linalg.norm(scaled @ self._aliased) <= 1e-3 * np.linalg.norm(scaled))


def fit_model(
    design: Floats,
    response: ArrayLike,
    family: Family = "linear",
    *,
    batches: Codes | None = None,
    clusters: Sequence[Codes] = (),
    weights: Floats | None = None,
    offset: Floats | None = None,
    events: ArrayLike | None = None,
    background: Sequence[Block] = (),
) -> Fit:
    """Regress `response` on `design`, which is (row, term) with no constant and no missing cell.

    Args:
        design: The terms. They may be collinear, and there may be none.
        response: Numbers; 0 or 1 for `logistic`; counts for `count`; durations for `cox`.
        family: The likelihood. Intervals are robust, so `count` allows overdispersion.
        batches: Each row's code, in any order. Each batch gets its own intercept.
        clusters: Codings of the rows, such as `[subjects]`, under which the rows of one cluster
            may depend on each other. An interval is the widest that the rows or any coding give.
        weights: Positive weights, such as inverse probabilities. They are not row counts.
        offset: Added to the linear predictor, such as the log of an exposure.
        events: For `cox`: 1 where the event was seen, and 0 where censored. By default all 1.
        background: Sparse regressors to allow for, as from `Background.blocks`.
    """
    response, n_rows = np.asarray(response, float), len(design)
    ones = np.ones(n_rows)
    codes, batch = np.unique(np.zeros(n_rows, int) if batches is None else batches, False, True)
    weights = ones if weights is None else weights / weights.mean()
    offset = 0 * ones if offset is None else offset
    projection = Projection(background, batch, weights)
    scales = _scales(design)
    regressors, basis, aliased = _regressors(design, scales, family, batch, projection)

    target, unit = response, 1.0
    if family == "linear":
        target = projection.remove((response - offset)[None])[0]
        unit = float(np.abs(target).max()) or 1.0
    problem = Problem(
        family,
        regressors,
        target / unit,
        weights,
        0 * ones if family == "linear" else offset,
        ones if events is None else np.asarray(events, float),
        batch,
        _prior(design, scales, basis, regressors.shape[1], family),
    )
    solution, sums = solve(problem)
    coefficients, residuals = (
        basis @ (unit * solution[: basis.shape[1]]),
        unit * sums.residuals / weights,
    )
    score = response - offset - residuals if family == "linear" else regressors @ solution
    levels = score - design @ coefficients

    absorbs, linear = family in ("linear", "cox"), family == "linear"
    if sums.at_risk is not None:
        # Cox's scores ignore a stratum's mean, and the leverages need it weighted by the risk.
        centred = Projection([], batch, sums.curvatures + 1e-12).remove(regressors.T).T
        at_risk = sums.at_risk - sums.residuals[:, None] * (regressors - centred)
        regressors, sums = centred, replace(sums, at_risk=at_risk)
    inverse = np.linalg.pinv(sums.information, 1e-12, hermitian=True)
    variances, axes = np.linalg.eigh(inverse)
    root = axes * np.sqrt(variances.clip(0))
    if linear:
        root[-1] = 0  # The batches' intercepts hold the constant.
    residual_df = n_rows - regressors.shape[1] - linear * (len(codes) - 1 + projection.rank)
    sandwich = Sandwich(
        regressors,
        sums,
        inverse,
        root,
        absorbed=batch if absorbs else None,
        background_rank=projection.rank * linear,
        residual_df=residual_df,
        dispersion=np.sum(sums.residuals**2 / weights) / max(residual_df, 1) if linear else 1.0,
        unit=unit,
        clusters=[np.unique(labels, return_inverse=True)[1] for labels in clusters],
    )
    means = np.bincount(batch, levels) / np.bincount(batch)
    batch_levels = dict(zip(codes.tolist(), means.tolist(), strict=True))
    return Fit(
        family, design, coefficients, levels, residuals,
        offset, batch_levels, basis, aliased, scales, sandwich,
    )  # fmt: skip


def _scales(design: Floats) -> Floats:
    """Each term's standard deviation. A constant's is large beside its rounding errors."""
    return np.array([t.std() if np.ptp(t) else abs(t[0]) or 1.0 for t in design.T])


def _whiten(columns: Floats, scales: Floats | float = 1.0) -> tuple[Floats, Floats]:
    """What takes centred `columns` to uncorrelated ones of variance 1, and their null space."""
    scales = np.broadcast_to(scales, columns.shape[1])
    variances, axes = np.linalg.eigh(columns.T @ columns / len(columns) / np.outer(scales, scales))
    kept = variances > _ALIASED
    return axes[:, kept] / np.sqrt(variances[kept]) / scales[:, None], axes[:, ~kept]


def _regressors(
    design: Floats, scales: Floats, family: Family, batch: Indices, projection: Projection
) -> tuple[Floats, Floats, Floats]:
    """The whitened terms within batches, the controls and a constant; the basis; the null space."""
    within = projection.remove(design.T).T
    basis, aliased = _whiten(within, scales)
    n_rows, n_batches = len(batch), batch.max() + 1
    controls: Floats = np.empty((n_rows, 0))
    if family != "linear" and (n_batches > 1 or projection.size):
        controls = (design - within) / scales
        few = n_batches <= min(_MOST_DUMMIES, n_rows / _ROWS_A_DUMMY, _MOST_DUMMY_CELLS / n_rows)
        if family == "cox":
            controls = Projection([], batch).remove(controls.T).T
        elif few:
            dummies = indicators(batch).toarray()
            controls = np.hstack([dummies, controls]) if projection.size else dummies
        controls -= controls.mean(axis=0)
    control_basis = _whiten(controls)[0]
    ends = np.cumsum([basis.shape[1], control_basis.shape[1], family != "cox"])
    regressors = np.ones((n_rows, ends[-1]))
    np.matmul(within, basis, out=regressors[:, : ends[0]])
    np.matmul(controls, control_basis, out=regressors[:, ends[0] : ends[1]])
    return regressors, basis, aliased


def _prior(design: Floats, scales: Floats, basis: Floats, size: int, family: Family) -> Floats:
    """A pseudo-row for each term and control. An indicator's unit is its step."""
    if family in ("linear", "count"):
        return np.empty((0, size))
    two_valued = [np.all((term == term.min()) | (term == term.max())) for term in design.T]
    units = np.where(two_valued, np.ptp(design, axis=0), scales)
    terms = np.pad(units[:, None] * basis, ((0, 0), (0, size - basis.shape[1])))
    return _PRIOR * np.vstack([terms, np.eye(size)[basis.shape[1] :]])
