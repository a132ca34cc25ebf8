"""How a mechanism may bend to fit the changed rows.

No fit is trusted outside the range that it has seen. So even an unchanged mechanism may add b . u,
where u is how far its parents lie beyond their usual range, and b ~ N(0, slack^2). Or it curves
on, and adds b . u (1 + |u|). A change of response adds b . x for the parents x themselves. Each is
a ridge regression of the changed rows' centred residuals. Their mean drifts, and is judged apart.
"""

from dataclasses import dataclass

import numpy as np

from firstcause.core.arrays import Floats, Mask

SLACKS = np.array([0, 0.1, 0.3, 1.0, 3.0, 0.3, 0.5])
"""In standard deviations of the effect for each of the cause."""
CURVED, RESPONSE = len(SLACKS) - 2, len(SLACKS) - 1
_SHOWN_ROWS = 20
_STEPS = 4
_FARTHEST_CURVE = 5.0


@dataclass(frozen=True, eq=False)
class Adapted:
    """Each array is (slack, parent set)."""

    log_likelihood: Floats
    level: Floats
    """The mean residual that is left."""
    doubt: Floats
    """The variance that the slopes add to `level`."""
    ratio: Floats
    """The variance that is left, over the usual one."""
    push: Floats
    """The mean square that the prior expects of b . u."""
    residuals: Floats
    """(slack, set, row), for a few evenly spaced rows."""


def adapt(
    residuals: Floats,
    beyond: Floats,
    parents: Floats,
    sets: Mask,
    usual: Floats,
    floor: float,
    weight: float,
) -> Adapted:
    """`residuals` is (set, row). Their `usual` variance includes `floor`. A row counts `weight`."""
    if not len(parents):
        return _unbent(residuals, usual, floor, weight)
    ways = (
        (beyond, SLACKS[:CURVED]),
        (curved(beyond), SLACKS[[CURVED]]),
        (parents, SLACKS[[RESPONSE]]),
    )
    found = [_ridge(residuals, *way, sets, usual, floor, weight) for way in ways]
    return Adapted(*map(np.vstack, zip(*found, strict=True)))


def curved(beyond: Floats) -> Floats:
    """It turns straight again far out, where a square would explain anything."""
    return np.asarray(beyond * (1 + np.minimum(np.abs(beyond), _FARTHEST_CURVE)))


def _unbent(residuals: Floats, usual: Floats, floor: float, weight: float) -> Adapted:
    """What `_ridge` gives without parents, which is the same for every slack."""
    n_rows = residuals.shape[1]
    rows = weight * (n_rows - 1)
    total = weight * n_rows * residuals.var(axis=1) + rows * floor
    noise = (total + weight * usual) / (rows + weight)
    credited = np.maximum(noise, usual)
    log_likelihood = -(rows * np.log(credited / usual) + total / credited) / 2
    some = residuals[:, :: -(-n_rows // _SHOWN_ROWS)]
    parts = log_likelihood, residuals.mean(axis=1), 0 * usual, noise / usual, 0 * usual, some
    return Adapted(*(each[None].repeat(len(SLACKS), axis=0) for each in parts))


def _ridge(
    residuals: Floats,
    features: Floats,
    slacks: Floats,
    sets: Mask,
    usual: Floats,
    floor: float,
    weight: float,
) -> tuple[Floats, ...]:
    """The noise is found by iteration. One imagined usual row keeps a perfect fit finite."""
    n_rows, centre = residuals.shape[1], features.mean(axis=1)
    some = slice(None, None, -(-n_rows // _SHOWN_ROWS))
    centred, rows = features - centre[:, None], weight * (n_rows - 1)
    sizes, axes = np.linalg.eigh(weight * centred @ centred.T * (sets[:, :, None] & sets[:, None]))
    sizes = sizes.clip(0)
    cross = np.einsum("si,sij->sj", weight * residuals @ centred.T * sets, axes)
    offset = np.einsum("si,sij->sj", centre * sets, axes)
    total = weight * n_rows * residuals.var(axis=1) + rows * floor
    prior, noise = slacks[:, None, None] ** 2, np.tile(usual, (len(slacks), 1))
    for _ in range(_STEPS):
        shrink = prior / (prior * sizes + noise[..., None])
        slopes = cross * shrink
        left = (total - (slopes * (2 * cross - sizes * slopes)).sum(axis=2)).clip(0)
        spent = (sizes * shrink).sum(axis=2).clip(0, rows)
        noise = (left + weight * usual) / (rows + weight - spent)
    # Less noise than usual earns nothing, or a steep curve would be read backwards.
    credited = np.maximum(noise, usual)
    misfit = (total - (slopes * cross).sum(axis=2)).clip(0) / credited
    occam = np.log1p(prior * sizes / noise[..., None]).sum(axis=2)
    return (
        -(occam + rows * np.log(credited / usual) + misfit) / 2,
        residuals.mean(axis=1) - (offset * slopes).sum(axis=2),
        noise * (offset**2 * shrink).sum(axis=2),
        noise / usual,
        prior[:, 0] * (sets @ (features**2).mean(axis=1)),
        residuals[:, some] - np.einsum("sij,tsj->tsi", axes, slopes) @ features[:, some],
    )
