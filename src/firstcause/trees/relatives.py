"""Weights for related sequences, whose common descent would pass for dependence between positions.

Let r[i, k] be the correlation of sequences i and k, over positions from which each position's
letter frequencies are subtracted. If two positions evolve independently, the variance of their
weighted covariance is proportional to Σ w_i w_k r[i, k]². With

    w_i = 1 / Σ_k r[i, k]²

that is about Σ w, as it is for Σ w independent sequences. So m copies of a sequence count as one,
as in alignment tools, and distant relatives count in part, with no cut-off on identity.

Strong links between positions also make independent sequences alike. So weights are used only if
sequences stay alike once each position's likely parent is allowed for.
"""

from collections.abc import Sequence

import numpy as np

from firstcause.core.arrays import Floats, Indices
from firstcause.core.column import Column
from firstcause.trees.marginals import dependence_mean
from firstcause.trees.tokens import common_tokens

_CHANCE_PAIRS = 20_000
_CHANCE_SHARE = 0.002
"""A correlation counts only above this upper quantile of those between shuffled sequences."""
_TIMES_CHANCE = 3.0
_LEAST_RELATIVES = 0.02
"""Sequences are related if Σ r² over the others is on average this far above 3 times chance."""
_MOST_FEATURES = 2048
_MOST_COMPARED = 5000
_BLOCK_ROWS = 1024


def sequence_weights(columns: Sequence[Column], by_pair: Floats) -> Floats | None:
    """Each sequence's weight, or None where they do not seem related.

    The columns share one alphabet, and `by_pair` holds their log Bayes factors without weights.
    """
    tokens = common_tokens(columns, columns[0].categories)
    possible = np.isfinite(by_pair)
    varying = np.flatnonzero(possible.any(axis=0) | possible.any(axis=1))
    if not len(varying):
        return None
    chosen = varying[_evenly(len(varying), max(1, _MOST_FEATURES // tokens.width))]
    centred = tokens.features(chosen)
    residuals = np.empty_like(centred)
    for index, position in enumerate(chosen):
        letters = centred[index].copy()
        present = letters.any(axis=0)
        centred[index] -= present * letters[:, present].mean(axis=1, keepdims=True)
        residuals[index] = centred[index]
        if by_pair[position].max() > np.log(len(columns)):
            [parent] = tokens.features(by_pair[position].argmax(keepdims=True))
            expected = dependence_mean((parent @ letters.T).astype(np.float64)).T @ parent
            both = present & parent.any(axis=0)
            residuals[index][:, both] = (letters - expected)[:, both]
    relatives, by_chance = _relatives(residuals)
    if relatives.mean() <= _TIMES_CHANCE * by_chance + _LEAST_RELATIVES:
        return None
    return 1 / (1 + _relatives(centred)[0])


def _relatives(deviations: Floats) -> tuple[Floats, float]:
    """Each sequence's Σ r² over the others, and its mean with every position shuffled.

    `deviations` has axes position, letter and sequence.
    """
    count, rng = deviations.shape[-1], np.random.default_rng(0)
    flat = deviations.reshape(-1, count)
    variance = float(np.vdot(flat, flat)) / count
    shuffled = np.zeros(_CHANCE_PAIRS)
    for position in deviations:
        first, second = position.take(rng.integers(count, size=(2, _CHANCE_PAIRS)), 1).swapaxes(
            0, 1
        )
        shuffled += (first * second).sum(axis=0) / variance
    least = np.quantile(shuffled, 1 - _CHANCE_SHARE)

    def squares(correlations: Floats) -> Floats:
        return np.where(np.abs(correlations) > least, np.minimum(correlations**2, 1), 0)

    compared, sums = _evenly(count, _MOST_COMPARED), []
    others = flat[:, compared] / variance
    for rows in np.array_split(np.arange(count), -(-count // _BLOCK_ROWS)):
        sums.append(squares(flat[:, rows].T @ others).sum(axis=1, where=rows[:, None] != compared))
    relatives = np.concatenate(sums, dtype=np.float64) * count / len(compared)
    return relatives, (count - 1) * float(squares(shuffled).mean())


def _evenly(count: int, most: int) -> Indices:
    """Up to `most` indices below `count`, evenly spaced."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.intp)
