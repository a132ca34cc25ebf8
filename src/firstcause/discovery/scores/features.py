"""Each column as orthonormal features whose span ignores units and the names of categories."""

from dataclasses import dataclass

import numpy as np

from firstcause.discovery.sample import Batches, Floats, Mask
from firstcause.tables.table import Column

# Inner knots of three nested natural cubic splines, as shares of the way along a column.
_KNOTS = (
    (8 / 24, 16 / 24),
    (2 / 24, 5 / 24, 12 / 24, 19 / 24, 22 / 24),
    tuple((k + 0.5) / 14 for k in range(14)),
)
_EVENNESS = (0.5, 0.5, 0.95)
"""How far each spline's knots lean from quantiles towards even spacing."""
_TAIL = 0.002
"""Beyond this quantile at either end, curves go on as straight lines."""
_SKEWED = 1.0
"""Within-batch skewness above which a column is also tried on a log scale."""
_OFFSETS = (0.003, 0.01, 0.03, 0.1, 0.3, 1.0)
_ATOM = 0.1
"""A value that fills this share of the rows is a floor or a code, not a draw from a density."""


@dataclass(frozen=True, eq=False)
class Features:
    """Blocks of (feature, row), each with mean 0 and variance 1. A missing cell is 0."""

    straight: Floats
    """A number itself, or the contrasts between categories."""
    curves: tuple[Floats, ...] = ()
    """What each finer spline adds to the line and to the coarser ones."""

    @property
    def coarse(self) -> tuple[Floats, ...]:
        return (self.straight, *self.curves[:1])

    def times(self, other: "Features") -> Floats:
        """The products of the two columns' straight features."""
        return (self.straight[:, None] * other.straight).reshape(-1, self.straight.shape[-1])

    def on(self, rows: Mask) -> "Features":
        if rows.all():
            return self
        straight, *curves = (b.compress(rows, axis=1) for b in (self.straight, *self.curves))
        return Features(straight, tuple(curves))


@dataclass(frozen=True, eq=False)
class Scale:
    """A numeric column as a response: its features, and how finely it was recorded."""

    features: Features
    log_jacobian: Floats
    """(row,): log of d(this scale) / d(the recorded scale), both standardised."""
    resolution: float
    """The typical step between recorded values, in standard deviations."""
    has_atom: bool


def categorical_features(column: Column) -> Features:
    codes = column.values
    share = np.bincount(codes[codes >= 0], minlength=1) / max(1, int(column.observed.sum()))
    used = np.flatnonzero(share)
    root = np.sqrt(share[used])
    contrasts = np.zeros((max(len(used) - 1, 0), len(share) + 1))
    if len(used) > 1:
        contrasts[:, used] = np.linalg.svd(root[None])[2][1:] / root
    return Features(contrasts[:, codes])


def numeric_scales(column: Column, batches: Batches) -> list[Scale]:
    """The column as recorded and, if it is strongly skewed, on a log scale as well."""
    seen = column.observed
    values = standardise(column.values[seen])
    scales = [_scale(values, np.zeros(len(values)), seen)]
    if scales[0].has_atom or len(values) < 3:
        return scales
    present = batches.select(seen)
    groups = present if len(values) >= 10 * len(present) else None
    skew = _skewness(values, groups)
    if abs(skew) > _SKEWED:
        above = np.sign(skew) * values
        above = above - above.min()
        shifted = [above + offset * np.median(above) for offset in _OFFSETS]
        best = min(shifted, key=lambda x: abs(_skewness(np.log(x), groups)))
        logs = np.log(best)
        if abs(_skewness(logs, groups)) < abs(skew) / 3:
            scales.append(_scale(standardise(logs), -logs - np.log(logs.std()), seen))
    return scales


def standardise(values: Floats) -> Floats:
    if not len(values):
        return values
    centred = values - values.mean()
    # Dividing by the largest first keeps squares of huge or tiny units finite.
    centred /= np.abs(centred).max() or 1.0
    return np.asarray(centred / (centred.std() or 1.0))


def curves(values: Floats, tiers: int = len(_KNOTS)) -> tuple[Floats, ...]:
    """The nested splines of a standardised variable.

    Each knot stands between an evenly spaced one and a quantile, so that neither a dense
    middle nor a sparse tail (a batch that was pushed far out) goes without.
    """
    ordered = np.sort(values)

    def quantile(share: Floats) -> Floats:
        place = share * (len(values) - 1)
        below, above = np.floor(place).astype(int), np.ceil(place).astype(int)
        return np.asarray((ordered[below] + ordered[above]) / 2)

    if len(values) < 2:
        return ()
    low, high = quantile(np.array([_TAIL, 1 - _TAIL]))
    if high - low < 1e-9:
        return ()
    left, right = _cubed(values - low), _cubed(values - high)
    blocks = [np.stack([np.ones(len(values)), values])]
    for shares, even in zip(map(np.array, _KNOTS[:tiers]), _EVENNESS, strict=False):
        by_rank = quantile(_TAIL + shares * (1 - 2 * _TAIL))
        knots = even * (low + shares * (high - low)) + (1 - even) * by_rank
        along = (knots[:, None] - low) / (high - low)
        # The second derivative of each spline is a hat that peaks at its knot.
        splines = _cubed(values - knots[:, None]) - (1 - along) * left - along * right
        blocks.append(_orthonormal(splines, np.concatenate(blocks)))
    return tuple(blocks[1:])


def _cubed(values: Floats) -> Floats:
    return np.asarray(np.abs(values) * values * values)


def _orthonormal(block: Floats, known: Floats) -> Floats:
    """What `block` adds to the orthonormal rows `known`."""
    n_rows = block.shape[1]
    floor = 1e-13 * (block * block).mean() + 1e-20
    for _ in range(2):
        block = block - (block @ known.T / n_rows) @ known
    variances, directions = np.linalg.eigh(block @ block.T / n_rows)
    kept = variances > floor
    return np.asarray((directions[:, kept] / np.sqrt(variances[kept])).T @ block)


def _scale(values: Floats, log_jacobian: Floats, seen: Mask) -> Scale:
    def in_all_rows(block: Floats) -> Floats:
        full = np.zeros((*block.shape[:-1], len(seen)))
        full[..., seen] = block
        return full

    distinct, times = np.unique(values, return_counts=True)
    return Scale(
        features=Features(in_all_rows(values[None]), tuple(map(in_all_rows, curves(values)))),
        log_jacobian=in_all_rows(log_jacobian),
        resolution=float(np.median(np.diff(distinct))) if len(distinct) > 1 else 1.0,
        has_atom=bool(times.max(initial=0) > max(_ATOM * len(values), 2)),
    )


def _skewness(values: Floats, batches: Batches | None) -> float:
    """Within batches where they are large enough, so that a shift is not taken for skew."""
    centred = batches.centre(values) if batches else values - values.mean()
    if batches:
        spread = np.sqrt(batches.sums(centred**2) / batches.sizes)
        centred = centred / batches.expand(np.maximum(spread, 1e-9))
    return float((centred * centred * centred).mean() / max(centred.std() ** 3, 1e-27))
