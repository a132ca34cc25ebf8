"""One variable's scores under every offered parent set, in the baseline and the changed rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from firstcause.changes.fits import Fits, fit_sets
from firstcause.changes.hypotheses import weigh_hypotheses
from firstcause.changes.signals import Signals
from firstcause.core.arrays import Floats
from firstcause.evidence.averaging import IMPOSSIBLE, members

_UNTEMPERED_ROWS = 150
"""Beyond so many independent rows, the baseline's weight grows only as their square root."""
_ROWS_A_PARENT = 5


@dataclass(frozen=True, eq=False)
class Family:
    """Bit k of a parent set stands for `offered[k]`. The first axis of each array is the set.

    The last five are as in `Hypotheses`. Two are of the signal that changed most surely.
    """

    required: tuple[int, ...]
    offered: tuple[int, ...]
    baseline: Floats
    """The log score of the baseline's rows."""
    likelihood: Floats
    """(set, unchanged or changed): the log likelihood of the changed rows."""
    slack: Floats
    """(set, unchanged or changed, slack): the posterior over `SLACKS`."""
    surprise: Floats
    divergence: Floats
    level: Floats
    """(set, signal), as are the next two."""
    level_error: Floats
    spread: Floats

    def parents(self, chosen: int) -> tuple[int, ...]:
        free = (each for bit, each in enumerate(self.offered) if chosen >> bit & 1)
        return (*self.required, *free)

    @cached_property
    def log_bayes_factor(self) -> Floats:
        return np.asarray(self.likelihood[:, 1] - self.likelihood[:, 0])


def score_family(
    signals: Signals, variable: int, required: Sequence[int] = (), offered: Sequence[int] = ()
) -> Family:
    """A variable with several signals has changed if any of them has."""
    inputs = signals.of(*required, *offered)
    sets = np.hstack([np.ones((1 << len(offered), len(required)), bool), members(len(offered))])
    sets = sets.repeat([len(signals.of(each)) for each in (*required, *offered)], axis=1)
    baseline, weighed = np.zeros(len(sets)), []
    for signal in signals.of(variable):
        fits = fit_sets(signals, signal, inputs, sets)
        baseline += _baseline_score(fits, signals.independence * signals.n_baseline)
        weighed.append(vars(weigh_hypotheses(signals, signal, inputs, sets, fits)).values())
    joint, surprise, divergence, *residuals = map(np.array, zip(*weighed, strict=True))
    each = np.logaddexp.reduce(joint, axis=3)
    unchanged, factors = each[..., 0].sum(axis=0), each[..., 1] - each[..., 0]
    either = np.maximum(np.logaddexp(0, factors).sum(axis=0), 1e-300)
    changed = unchanged + either + np.log(-np.expm1(-either) / (2 ** len(weighed) - 1))
    surest = factors.argmax(axis=0), np.arange(len(sets))
    return Family(
        tuple(required),
        tuple(offered),
        baseline,
        np.column_stack([unchanged, changed]),
        np.exp(joint - each[..., None])[surest],
        surprise[surest],
        divergence[surest],
        *(each.T for each in residuals),
    )


def _baseline_score(fits: Fits, independent_rows: float) -> Floats:
    """A tempered BIC. Curves have already earned their place on all the rows, and pay less."""
    n_rows = fits.before.shape[1]
    rows = min(n_rows, independent_rows, np.sqrt(_UNTEMPERED_ROWS * independent_rows))
    penalty = np.log(max(rows, 8)) / 2 * fits.lines
    penalty += max(2 * rows / n_rows, 0.5) * fits.curves
    crowded = (fits.lines > fits.lines[0]) & (fits.lines * _ROWS_A_PARENT > n_rows)
    return np.asarray(np.where(crowded, IMPOSSIBLE, rows * fits.gain - penalty))
