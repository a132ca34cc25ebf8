"""Taking the background out of the basis functions, and the bias that this leaves among lags."""

from collections.abc import Sequence

import numpy as np

from firstcause.core.arrays import Floats, Indices
from firstcause.core.background import Background, by_observed_rows
from firstcause.core.batches import Batches
from firstcause.core.column import Column

_LONGEST_RESPONSE = 40
_CORRECTIONS = 12


def remove_background(
    basis: Floats,
    columns: Sequence[Column],
    background: Background,
    rows: Indices,
    batches: Batches,
) -> Floats:
    """Changes `basis` in place, and returns the share of each variable's variance that is left.

    Drift and nested subjects also move the batches' means, which then differ by more than
    independent rows would. All those means are scaled down alike, as in a random-effects fit.
    """
    means, ratios = np.zeros((*basis.shape[:2], len(batches)), basis.dtype), []
    for indices, at in by_observed_rows(columns, range(len(columns))):
        own = basis[indices]
        own[..., at], means[indices], ratio = _split(
            own.take(at, axis=2), background, rows[at], batches.of_row[at], len(batches)
        )
        basis[indices] = own
        ratios += ratio.tolist()
    counts = np.array([max(column.n_observed, 1) for column in columns])
    kept = (basis[:, 0] ** 2).sum(axis=1) / counts + means[:, 0] ** 2 @ batches.sizes / len(rows)
    means /= np.sqrt(np.maximum(ratios or [1], 1).mean())
    for functions, levels, column, count in zip(basis, means, columns, counts, strict=True):
        functions += np.repeat(levels, batches.sizes, axis=1) * column.observed
        spread = np.sqrt((functions * functions).sum(axis=1) / count)
        functions /= np.where(spread > 1e-6, spread, np.inf)[:, None]
    return np.asarray(kept)


def _split(
    basis: Floats, background: Background, rows: Indices, batch: Indices, n_batches: int
) -> tuple[Floats, Floats, Floats]:
    """What is left within batches, the batches' means, and each variable's design effect.

    That is the mean square of the drift and nested subjects, over the mean square of what is left.
    """
    whole, across = (
        part.projection(rows, batch) for part in (background, background.across_batches)
    )
    flat, sizes = basis.reshape(-1, len(rows)), np.bincount(batch, minlength=n_batches)
    left = whole.remove(flat).reshape(basis.shape)
    flat = across.remove(flat, keep_batches=True) if across.rank else flat
    means = np.array([np.bincount(batch, each, n_batches) for each in flat]) / sizes.clip(1)
    means = (means - (means @ sizes / len(rows))[:, None]).reshape(*basis.shape[:2], -1)
    noise = left[:, 0].var(axis=1) + 1e-9
    taken = flat[:: basis.shape[1]].var(axis=1) - means[:, 0] ** 2 @ sizes / len(rows) - noise
    ratio = taken / max(whole.rank - across.rank, 1) / noise * max(len(rows) - whole.rank, 1)
    return left, means, ratio * (whole.rank > across.rank)


def correct_short_series(basis: Floats, lags: int, group: Indices, runs: Batches) -> None:
    """Undo, in place, what centring many short series does to the slopes on earlier values.

    A series' mean holds its future, so centred lags correlate with the present noise (Nickell's
    bias). In a vector autoregression with responses R_h and noise covariance S, lag j's sum of
    products with the noise has the mean  -sum_h w_(h+j) R_h S,  where w_k sums 1 / (the group's
    rows) over the pairs of rows that are k steps apart. The slopes are solved with that taken off,
    and the present values are moved by the difference.
    """
    size, sizes = len(basis) // (lags + 1), np.bincount(group)
    values = basis[:, 0].astype(float)
    values -= np.array([np.bincount(group, each) for each in values])[:, group] / sizes[group]
    present, past = values[:size], values[size:]
    inverse = np.linalg.inv(past @ past.T + 1e-3 * len(group) * np.eye(len(past)))
    cross, scatter = present @ past.T, values @ values.T
    distances = np.arange(_LONGEST_RESPONSE + lags)[:, None]
    weights = np.maximum(runs.sizes - distances, 0) @ (1 / sizes[group[runs.starts]])
    slopes = centred = cross @ inverse
    for _ in range(_CORRECTIONS):
        noise = np.hstack([np.eye(size), -slopes])
        state = np.eye(len(past), size) @ noise @ scatter @ noise.T / (len(group) - weights[0])
        companion = np.vstack([slopes, np.eye(len(past) - size, len(past))])
        companion /= max(np.abs(np.linalg.eigvals(companion)).max(), 1)
        bias = np.zeros_like(state)
        for weight in weights[1:][weights[1:] > 0]:
            bias, state = bias + weight * state, companion @ state
        slopes = (cross + bias.T) @ inverse
    # Each function of a variable moves as far as it follows the variable's value.
    follows = (basis[:size] @ basis[:size, 0, :, None]) / (basis[:size, :1] ** 2).sum(
        axis=2, keepdims=True
    ).clip(1e-9)
    basis[:size] += follows * ((slopes - centred) @ past)[:, None] * (basis[:size, :1] != 0)
