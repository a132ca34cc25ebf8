"""Closed-form evidence for counts and for numbers, with the parameters integrated out."""

from collections.abc import Sequence

import numpy as np
from scipy.special import gammaln, softmax

from firstcause.core.arrays import Floats

CONCENTRATIONS = (0.1, 0.5, 2.5)
"""A table's rows are Dirichlet with one of these: nearly deterministic, middling or flat."""

STRENGTHS = (0.5, 2.0, 8.0)
"""A row of a pair's table is Dirichlet with one of these as its total, spread over its cells."""

LEAST_VARIANCE = 1e-12
"""In units of the standardised values. It keeps an exact copy's evidence finite."""


def table_evidence(counts: Floats) -> Floats:
    """log P(the sequences behind `counts[..., row, category]`), each row with its own law."""
    return _log_mean(_by_concentration(counts))


def table_mean(counts: Floats) -> Floats:
    """The posterior mean of each row's law, which is also its prediction for a new sequence."""
    return _averaged(counts, _by_concentration(counts), CONCENTRATIONS)


def dependence_factor(counts: Floats) -> Floats:
    """The log Bayes factor for dependence in `counts[..., parent's value, child's value]`."""
    return _log_mean(_by_strength(counts))


def dependence_mean(counts: Floats) -> Floats:
    """The posterior mean of P(child | parent) under the model of `dependence_factor`."""
    return _averaged(counts, _by_strength(counts), [s / counts.shape[-1] for s in STRENGTHS])


def _by_concentration(counts: Floats) -> Floats:
    return np.stack([_dirichlet(counts, alpha) for alpha in CONCENTRATIONS])


def _by_strength(counts: Floats) -> Floats:
    """Rows with Dirichlet priors of total s, against one law for all rows with total t.

    t + 1 = (s + 1) n (n - 1) / Σ_a n_a (n_a - 1) gives the child's totals the same mean and
    variance under both hypotheses, so that only the pairing counts. With t = s, a few dozen
    independent sequences with even frequencies would favour dependence.
    """
    width, rows = counts.shape[-1], counts.sum(axis=-1)
    n = rows.sum(axis=-1)
    dilution = np.maximum(n * (n - 1), 1) / np.maximum((rows * (rows - 1)).sum(axis=-1), 1)
    totals = counts.sum(axis=-2, keepdims=True)
    return np.stack(
        [
            _dirichlet(counts, s / width) - _dirichlet(totals, ((s + 1) * dilution - 1) / width)
            for s in STRENGTHS
        ]
    )


def _dirichlet(counts: Floats, alpha: Floats | float) -> Floats:
    """Σ_rows [Σ_b log Γ(n_b + a) / Γ(a) - log Γ(n + k a) / Γ(k a)], with k cells in a row."""
    cell = np.asarray(alpha)[..., None, None]
    row = cell[..., 0] * counts.shape[-1]
    whole, largest = counts.astype(np.intp), int(counts.max(initial=0))
    if np.ndim(alpha) == 0 and largest < counts.size and np.array_equal(whole, counts):
        # Whole counts repeat, so each is worked out once.
        terms = (gammaln(np.arange(largest + 1) + alpha) - gammaln(alpha))[whole]
    else:
        terms = gammaln(counts + cell) - gammaln(cell)
    cells = terms.sum(axis=(-2, -1))
    return np.asarray(cells - (gammaln(counts.sum(axis=-1) + row) - gammaln(row)).sum(axis=-1))


def _log_mean(each: Floats) -> Floats:
    best = each.max(axis=0)
    return np.asarray(best + np.log(np.exp(each - best).mean(axis=0)))


def _averaged(counts: Floats, evidence: Floats, priors: Sequence[float]) -> Floats:
    mean = np.zeros(counts.shape)
    for weight, prior in zip(softmax(evidence, axis=0), priors, strict=True):
        smoothed = counts + prior
        mean += weight * smoothed / smoothed.sum(axis=-1, keepdims=True)
    return mean


def scatter(moments: Floats) -> Floats:
    """Σ (x - mean)², from the count, sum and sum of squares on the last axis."""
    n, total, squares = np.moveaxis(moments, -1, 0)
    return np.asarray(np.maximum(squares - total**2 / np.maximum(n, 1), 0.0))


def normal_evidence(moments: Floats) -> Floats:
    """log P(numbers) under a normal law, with a conjugate prior worth one typical number.

    Fewer than three numbers have no spread to centre that prior on, and get -inf.
    """
    n = np.maximum(moments[..., 0], 1)
    variance = np.maximum(scatter(moments) / n, LEAST_VARIANCE)
    evidence = (
        gammaln((n + 1) / 2)
        - gammaln(0.5)
        - n / 2 * np.log(np.pi * variance)
        - (n + 2) / 2 * np.log(n + 1)
    )
    return np.where(n >= 3, evidence, -np.inf)


def regression_factor(explained: Floats, n: Floats, terms: Floats | int) -> Floats:
    """The log Bayes factor of a regression with R² `explained`, under Zellner's prior, g = n."""
    left = np.clip(1 - explained, 0.0, 1.0)
    return np.asarray((n - 1 - terms) / 2 * np.log1p(n) - (n - 1) / 2 * np.log1p(n * left))
