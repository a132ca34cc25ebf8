"""Which batches sit apart, given one noisy estimate a batch (an intercept or a log variance).

Each batch's true value is the common one plus a Gaussian offset. A story gives the offsets'
variances: none at all; a wide one for a few batches; or some scatter for every batch.
"""

from dataclasses import dataclass

import numpy as np

from firstcause.discovery.sample import Floats, Mask
from firstcause.discovery.scores.family import log_prior_of_changed

_SCATTER = np.array([0.0, 0.06, 0.2, 0.6, 2.0, 6.0])
"""Standard deviations of scatter, in units of the noise."""
_SLIGHT = 0.25
"""Scatter below this is drift; anything wider changes every batch."""
_LOG_PRIOR_OF_SCATTER = np.log(np.array([0.5] + [0.1] * 5))
_MOST_ANCHORS = 12


@dataclass(frozen=True, eq=False)
class Offsets:
    """A story of how the batches differ, with its log prior among the shifting stories."""

    variance: Floats
    changed: Mask
    drifts: bool = False
    log_prior: float = 0.0

    @staticmethod
    def none(n_batches: int) -> "Offsets":
        return Offsets(np.zeros(n_batches), np.zeros(n_batches, bool))

    @property
    def shifting(self) -> bool:
        return self.drifts or bool(self.changed.any())


def propose_offsets(estimates: Floats, errors: Floats, unit: float, wide: float) -> Offsets:
    """The most probable shifting story for `estimates` with error variances `errors`.

    `unit` is the size of the noise, and `wide` the standard deviation of a batch's own offset.
    """
    n_batches = len(estimates)
    anchors = estimates
    if n_batches > _MOST_ANCHORS:
        lower = np.arange(_MOST_ANCHORS // 2) * n_batches // _MOST_ANCHORS + n_batches // 24
        anchors = np.sort(estimates)[np.concatenate([lower, n_batches - 1 - lower])]
    # Axes: scatter, the anchor from which the common value is sought, batch.
    near = (_SCATTER[:, None, None] * unit) ** 2 + errors
    far = near + wide**2
    threshold = np.log(far / near) + 2 * np.log(max(n_batches / 2, 1.5))
    centre = anchors[None, :, None]
    for _ in range(2):
        apart = (estimates - centre) ** 2 * (1 / near - 1 / far) > threshold
        precision = 1 / np.where(apart, far, near)
        total = precision.sum(axis=-1, keepdims=True)
        centre = (precision * estimates).sum(axis=-1, keepdims=True) / total
    prior = log_prior_of_changed(apart.sum(axis=-1), n_batches) + _LOG_PRIOR_OF_SCATTER[:, None]
    fit = (np.log(precision) - precision * (estimates - centre) ** 2).sum(axis=-1)
    evidence = (fit - np.log(total[..., 0])) / 2 + prior
    evidence[0, ~apart[0].any(axis=-1)] = -np.inf
    level, anchor = np.unravel_index(evidence.round(8).argmax(), evidence.shape)
    own = apart[level, anchor]
    everywhere = _SCATTER[level] > _SLIGHT or own.sum() >= n_batches - 1
    return Offsets(
        variance=(_SCATTER[level] * unit) ** 2 + wide**2 * own,
        changed=own | everywhere,
        drifts=bool(level > 0 and not everywhere),
        log_prior=float(prior[level, anchor]),
    )


def shrink(estimates: Floats, errors: Floats, offsets: Offsets) -> tuple[Floats, float, float]:
    """Each batch's posterior offset, the story's log evidence, and the Occam factor within it."""
    precision = 1 / (errors + offsets.variance)
    gap = estimates - precision @ estimates / precision.sum()
    pull = offsets.variance * precision
    width = np.log(precision * errors).sum() - np.log(precision.sum() / (1 / errors).sum())
    evidence = (width - precision @ gap**2) / 2 + offsets.log_prior
    occam = (width - (pull * precision) @ gap**2) / 2 + offsets.log_prior
    return pull * gap, float(evidence), float(occam)


def rough_evidence(
    estimates: Floats, errors: Floats, used: Mask, unit: Floats, wide: Floats
) -> Floats:
    """The log density of many rows of estimates (row, batch), each under its best story.

    A quick stand-in for `propose_offsets`: the common value is sought from the median alone.
    """
    count = used.sum(axis=1)
    ranked = np.sort(np.where(used, estimates, np.inf), axis=1)
    rows = np.arange(len(used))
    middle = (ranked[rows, (count - 1) // 2] + ranked[rows, count // 2]) / 2
    gaps = np.where(used, estimates - np.where(count > 0, middle, 0.0)[:, None], 0.0)
    # Axes: scatter, row, batch.
    near = (_SCATTER[:, None, None] * unit[:, None]) ** 2 + errors
    far = near + wide[:, None] ** 2
    threshold = np.log(far / near) + 2 * np.log(np.maximum(count / 2, 1.5))[:, None]
    apart = (gaps * gaps * (1 / near - 1 / far) > threshold) & used
    spread = np.where(apart, far, near)
    precision = used / spread
    total = precision.sum(axis=2) + 0.25
    misfit = (precision * gaps * gaps).sum(axis=2) - (precision * gaps).sum(axis=2) ** 2 / total
    width = (np.log(2 * np.pi * spread) * used).sum(axis=2) + np.log(4 * total)
    prior = log_prior_of_changed(apart.sum(axis=2), count) + _LOG_PRIOR_OF_SCATTER[:, None]
    prior[0, ~apart[0].any(axis=1)] = 0.0
    return np.asarray((prior - (misfit + width) / 2).max(axis=0))
