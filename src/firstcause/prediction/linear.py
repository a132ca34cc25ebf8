"""The row transformer that computes a linear or logistic regression.

It stands in for the trained one wherever held-out rows cannot tell the two apart, because it needs
fewer rows, and goes on in a straight line when a new batch pushes a parent out of its old range.
"""

from collections.abc import Mapping

import equinox as eqx
import numpy as np
from numpy.typing import NDArray
from scipy.linalg import orth

from firstcause.core.arrays import Floats, Indices, Mask
from firstcause.models.row import RowTransformer, new_row_transformer
from firstcause.prediction.encoding import Encoding
from firstcause.prediction.fitting import Examples
from firstcause.regression.ridge import best_penalties, fit_ridge

_PENALTIES = (0.1, 1.0, 4.0, 16.0, 64.0)
"""In rows. The first is not for classes, which it would let a small table separate."""
_ON_INTERCEPT = 0.1
_MOST_TO_TUNE = 3000
_DRAWS = 20
_MOST_ROWS_IN_ALL_DRAWS = 500_000
_MOST_BATCHES = 50
_BATCH_PRIOR = 25.0


def fit_on_causes(
    examples: Examples, priors: Mapping[str, float], chances: Mapping[str, float], seed: int
) -> RowTransformer:
    """The mean of the regressions on sets of columns that are drawn by their `chances`.

    A slope's prior variance is in step with its column's value in `priors`.
    """
    encoding = examples.encoding
    slots = _straight_slots(encoding, chances)
    design, answers = _design(examples, slots), examples.targets
    penalties = _tuned(design, answers, encoding.by_slot(priors)[slots])
    # Each column is in the share of the draws that its chance gives, and the columns mix at random.
    grid = np.tile((np.arange(_DRAWS) + 0.5) / _DRAWS, (encoding.slots, 1))
    draws = np.random.default_rng([seed, 0, 4]).permuted(grid, axis=1)[encoding.owner[slots]]
    sets, counts = np.unique(encoding.by_slot(chances)[slots] > draws.T, axis=0, return_counts=True)
    stride = 1 + len(sets) * len(design) // _MOST_ROWS_IN_ALL_DRAWS
    mean = np.zeros((design.shape[1], answers.shape[1]))
    for index, (chosen, count) in enumerate(zip(sets, counts, strict=True)):
        terms, rows = np.r_[True, chosen], slice(index % stride, None, stride)
        fitted = fit_ridge(design[rows, terms], answers[rows], penalties[terms])
        mean[terms] += fitted * count / _DRAWS
    return _as_transformer(encoding, slots, mean)


def fit_pooled(examples: Examples, priors: Mapping[str, float]) -> RowTransformer:
    """The regression on all columns, whose slopes have prior variances in step with `priors`.

    Each batch has its own intercept, so that what sets batches apart is not taken for a slope.
    """
    encoding = examples.encoding
    slots = _straight_slots(encoding, priors)
    design = _design(examples, slots)
    contrasts = _batch_contrasts(design, examples.batch)
    design, answers = np.hstack([design, contrasts]), examples.targets
    variances = np.r_[encoding.by_slot(priors)[slots], np.full(contrasts.shape[1], _BATCH_PRIOR)]
    fitted = fit_ridge(design, answers, _tuned(design, answers, variances))
    return _as_transformer(encoding, slots, fitted[: 1 + len(slots)])


def _design(examples: Examples, slots: Indices) -> Floats:
    return np.c_[np.ones(len(examples.cells)), examples.cells[:, slots]]  # type: ignore[no-any-return]


def _tuned(design: Floats, answers: Floats, variances: Floats) -> Floats:
    """The penalty of the intercept, then of each term whose relative prior variance is given."""
    rows = slice(None, None, 1 + len(design) // _MOST_TO_TUNE)
    choices = (
        np.r_[_ON_INTERCEPT, each / variances] for each in _PENALTIES[answers.shape[1] > 1 :]
    )
    return best_penalties(design[rows], answers[rows], choices)


def _batch_contrasts(design: Floats, batch: NDArray[np.int32]) -> Floats:
    """Indicators, less what the terms that are constant in each batch can account for."""
    _, first, codes = np.unique(batch, return_index=True, return_inverse=True)
    if len(first) > _MOST_BATCHES:
        return design[:, :0]
    steady: Mask = (design == design[first[codes]]).all(axis=0)
    span, indicators = orth(design[:, steady]), np.eye(len(first))[codes]
    return np.asarray(indicators - span @ (span.T @ indicators))


def _straight_slots(encoding: Encoding, names: Mapping[str, float]) -> Indices:
    straight = [
        name in names and (slot == 0 or name not in encoding.continuous)
        for name, tokeniser in encoding.tokenisers.items()
        for slot in range(tokeniser.size)
    ]
    return np.flatnonzero(straight)


def _as_transformer(encoding: Encoding, slots: Indices, coefficients: Floats) -> RowTransformer:
    """Layer 1 holds the slopes and the head reads them off. The MLPs add nothing."""
    width, outputs = max(32, encoding.outputs), coefficients.shape[1]
    model = new_row_transformer(
        encoding.owner,
        len(encoding.tokenisers),
        np.ones(encoding.n_classes),
        encoding.outputs,
        np.random.default_rng(0),
        width=width,
    )
    position, bias = np.zeros_like(model.position), np.zeros_like(model.bias)
    bias[:outputs], position[slots, :outputs] = coefficients[0], coefficients[1:]
    head = np.eye(width, encoding.outputs, dtype=np.float32)
    nothing = np.zeros_like(model.row_mlp.down)
    linear: RowTransformer = eqx.tree_at(
        lambda m: (m.position, m.bias, m.head, m.row_mlp.down, m.final_mlp.down),
        model,
        (position, bias, head, nothing, nothing),
    )
    return linear
