"""Robust and clustered intervals that hold for any number of clusters.

A contrast with gradient g gives row i the influence q_i = g' H^-1 x_i and the error q_i e_i. Its
variance is the sum over clusters of their squared total errors. The fit shrinks those totals, so
each is scaled to be unbiased if the model's variance is right, by

    q_c' q_c / q_c' (I - P_cc) q_c

for the hat matrix P. The degrees of freedom are Satterthwaite's. This is Bell and McCaffrey's CR2
with one scale for each cluster in place of a matrix. It is HC2 where each row is its own cluster,
and CR2 itself for terms that are constant within clusters.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import fdtrc, stdtr, stdtrit

from firstcause.core.arrays import Floats, Indices
from firstcause.regression.families import Sums

_MOST_EXACT = 300
"""With more clusters than this, the degrees of freedom ignore the correlation of their totals."""
_FITTED_EXACTLY = 1e-3
_CORNISH_FISHER = (2 * 1.96**2 + 1) / 6
"""How far a unit of skewness moves a bound, in standard errors. Bounds only move outwards."""


@dataclass(frozen=True)
class Interval:
    """An estimate with its 95% interval."""

    size: float
    low: float
    high: float
    error: float
    """The standard error."""
    df: float
    robustness: float
    """The share of the remaining variance of both that a hidden cause must explain to erase it."""

    @property
    def p(self) -> float:
        """The two-sided p-value against zero."""
        return float(2 * stdtr(self.df, -abs(self.size) / max(self.error, 1e-300)))

    def times(self, factor: float) -> "Interval":
        """In another unit. `factor` is positive."""
        scaled = {name: factor * getattr(self, name) for name in ("size", "low", "high", "error")}
        return replace(self, **scaled)


def robustness_value(size: float, error: float, df: float) -> float:
    """Cinelli and Hazlett's (sqrt(f^4 + 4 f^2) - f^2) / 2, for the partial f = t / sqrt(df)."""
    return float(2 * abs(size) / (np.hypot(size, 2 * error * np.sqrt(df)) + abs(size) or 1.0))


@dataclass(frozen=True, eq=False)
class Sandwich:
    regressors: Floats
    sums: Sums
    inverse: Floats
    """Of the information."""
    root: Floats
    """(regressor, direction): takes the weighted regressors to a basis of the hat matrix."""
    absorbed: Indices | None
    """Each row's batch, if the intercepts are not among the regressors."""
    background_rank: int
    residual_df: int
    dispersion: float
    unit: float
    """That of the residuals in `sums` and of `dispersion`, which keeps their powers in range."""
    clusters: Sequence[Indices]

    def interval(self, size: float, gradient: Floats) -> Interval | None:
        """The widest that the rows or any clustering give. None if one of them cannot tell."""
        length = float(np.abs(gradient).max()) or 1.0
        gradient, unit = gradient / length, length * self.unit
        size /= unit
        rows = self._influence(gradient)
        by_rows = self._totals(*rows, None)
        clustered = [self._totals(*rows, labels) for labels in self.clusters]
        if by_rows is None or any(each is None for each in clustered):
            return None
        errors, df = by_rows
        model = self.dispersion * (gradient @ self.inverse @ gradient)
        squares = errors**2
        variance = float(max(squares.sum(), model))
        lean = _CORNISH_FISHER * (squares @ errors) / (variance or 1.0)
        # The degrees of freedom also fall when a few large errors carry the variance.
        df = min(df, max(3 * variance**2 / float(squares @ squares or 1.0), 3))
        error, df = max(
            [(np.sqrt(variance), df), *((np.linalg.norm(c[0]), c[1]) for c in clustered if c)],
            key=lambda each: each[0] * stdtrit(each[1], 0.975),
        )
        margin = error * stdtrit(df, 0.975)
        low, high = size - margin + min(lean, 0), size + margin + max(lean, 0)
        robustness = robustness_value(size, float(np.sqrt(model)), self.residual_df)
        bounds = float(size), float(low), float(high), float(error)
        return Interval(*bounds, float(df), robustness).times(unit)

    def covariance(self, gradients: Floats, labels: Indices | None) -> tuple[Floats, float] | None:
        """Of several contrasts, with the harmonic mean of their degrees of freedom."""
        found = [each for g in gradients if (each := self._totals(*self._influence(g), labels))]
        if len(found) < len(gradients):
            return None
        totals, dfs = map(np.array, zip(*found, strict=True))
        return totals @ totals.T, float(len(dfs) / np.sum(1 / dfs))

    def wald(self, sizes: Floats, gradients: Floats) -> float | None:
        """The largest p-value that the model, the rows or any clustering give.

        The contrasts are first made independent under the model. A robust covariance on df degrees
        of freedom then gives Hotelling's F, as in Tipton and Pustejovsky's test.
        """
        variances, axes = np.linalg.eigh(gradients @ self.inverse @ gradients.T)
        kept = variances > 1e-10 * variances.max()
        if not (rank := int(kept.sum())):
            return None
        # A fixed random rotation spreads each contrast over the clusters, as their mean df assumes.
        turn = np.linalg.qr(np.random.default_rng(0).normal(size=(rank, rank)))[0]
        whiten = turn @ (axes[:, kept] / np.sqrt(variances[kept])).T
        sizes, gradients = whiten @ sizes / self.unit, whiten @ gradients
        squared = sizes @ sizes / max(self.dispersion, 1e-300)
        p_values = [fdtrc(rank, self.residual_df, squared / rank)]
        for labels in (None, *self.clusters):
            if (found := self.covariance(gradients, labels)) is None:
                return None
            covariance, df = found
            if (left := df - rank + 1) > 0:
                squared = sizes @ np.linalg.lstsq(covariance, sizes)[0]
                p_values.append(fdtrc(rank, left, squared / rank * left / df))
            elif labels is not None:
                return None
        return float(max(p_values))

    def _influence(self, gradient: Floats) -> tuple[Floats, Floats]:
        """Each row's influence on a contrast, and its error."""
        direction = self.inverse @ gradient
        influence = self.regressors @ direction
        errors = influence * self.sums.residuals
        if self.sums.at_risk is not None:
            errors -= self.sums.at_risk @ direction
        return influence, errors

    def _totals(
        self, influence: Floats, errors: Floats, labels: Indices | None
    ) -> tuple[Floats, float] | None:
        """Each cluster's scaled error, and the degrees of freedom of their sum of squares."""
        if self.residual_df < 1:
            return None
        weights = self.sums.curvatures
        shares: Any = influence**2 * weights
        fitted: Floats
        if labels is None and len(errors) > _MOST_EXACT:
            fitted, overlap = shares * self._leverages, None
        else:
            spare = self.background_rank / len(errors) if labels is None else 0.0
            labels = np.arange(len(errors)) if labels is None else labels
            errors, shares = np.asarray(np.bincount(labels, errors)), np.bincount(labels, shares)
            fitted, overlap = self._fitted(influence * weights, labels)
            fitted = fitted + spare * shares
        # A cluster that is fitted exactly, as the only treated one is, takes the others' variance.
        usable = shares - fitted > _FITTED_EXACTLY * shares
        if (usable_share := shares[usable].sum()) <= 1e-9 * shares.sum():
            return None
        scales = np.divide(shares, shares - fitted, out=np.zeros(len(shares)), where=usable)
        spread = float(np.sum(shares[usable] ** 2))
        if overlap is not None:
            spread += float(scales @ (overlap - np.diag(overlap.diagonal())) ** 2 @ scales)
        df = np.clip(usable_share**2 / spread, 1, self.residual_df)
        return errors * np.sqrt(scales * shares.sum() / usable_share), float(df)

    def _fitted(self, weighted: Floats, labels: Indices) -> tuple[Floats, Floats | None]:
        """q_c' P q_c for each cluster, and q_c' P q_d for each pair if they are few."""
        gather = sparse.csr_array((weighted, (labels, np.arange(len(labels)))))
        dense, batches = gather @ self.regressors @ self.root, gather @ self._batch_basis
        if len(dense) > _MOST_EXACT:
            return np.sum(dense**2, axis=1) + (batches**2).sum(axis=1), None
        overlap = dense @ dense.T + (batches @ batches.T).toarray()
        return overlap.diagonal(), overlap

    @cached_property
    def _batch_basis(self) -> sparse.csr_array:
        rows = np.arange(len(self.regressors))
        if self.absorbed is None:
            return sparse.csr_array((len(rows), 1))
        totals = np.maximum(np.bincount(self.absorbed, self.sums.curvatures), 1e-300)
        return sparse.csr_array((totals[self.absorbed] ** -0.5, (rows, self.absorbed)))

    @cached_property
    def _leverages(self) -> Floats:
        parts = np.array_split(self.regressors, 1 + len(self.regressors) // 50_000)
        own = np.concatenate([np.sum((part @ self.root) ** 2, axis=1) for part in parts])
        own += (self._batch_basis**2).sum(axis=1)
        return np.asarray(own * self.sums.curvatures + self.background_rank / len(own))
