"""One variable's scores under every offered parent set, in the baseline and the changed rows."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np

from firstcause.changes.fits import Mechanisms, SetFits, fit_sets, linear_gains
from firstcause.changes.hypotheses import mechanism_change_test
from firstcause.changes.signals import Signals
from firstcause.core.arrays import Floats, Indices, Mask
from firstcause.evidence.averaging import IMPOSSIBLE, members

_UNTEMPERED_ROWS = 150
"""Beyond so many independent rows, the baseline's weight grows only as their square root."""
_ROWS_A_PARENT = 5
_NO_PARENTS = members(0)
_LEAST_NATS = 2.0
"""What a parent must add to the baseline's log likelihood to have earned its place in a set."""
_MOST_SILENT = 2
"""The most parents of a set that moved but have not earned their place."""


@dataclass(frozen=True, eq=False)
class ParentSets:
    """The sets worth testing, the empty one first. The first axis of each array is the set.

    The last five are as in `ChangeTest`. Two are of the signal that changed most surely.
    """

    required: tuple[int, ...]
    offered: tuple[int, ...]
    holds: Mask
    """(set, offered parent)"""
    mechanisms: list[Mechanisms]
    """One for each of the variable's signals."""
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
        return (*self.required, *compress(self.offered, self.holds[chosen].tolist()))

    @cached_property
    def bits(self) -> Indices:
        """Each set as a number, whose bit k stands for `offered[k]`."""
        return np.asarray(self.holds @ (1 << np.arange(len(self.offered))))

    @cached_property
    def log_bayes_factor(self) -> Floats:
        return np.asarray(self.likelihood[:, 1] - self.likelihood[:, 0])


def sets_to_test(
    signals: Signals, variable: int, required: Sequence[int], offered: Sequence[int], moved: Mask
) -> Mask:
    """(set, offered parent). A parent that neither fits the baseline nor moved explains nothing."""
    holds = members(len(offered))
    inputs, sets = _by_signal(signals, required, offered, holds)
    nats = _weight(signals) * linear_gains(signals, signals.of(variable), inputs, sets)
    without = np.arange(len(holds))[:, None] & ~(1 << np.arange(len(offered)))
    idle = holds & (nats[:, None] - nats[without] < _LEAST_NATS)
    silent = moved[list(offered)] & moved[variable]
    return np.asarray(holds[~(idle & ~silent).any(axis=1) & (idle.sum(axis=1) <= _MOST_SILENT)])


def score_family(
    signals: Signals,
    variable: int,
    required: Sequence[int] = (),
    offered: Sequence[int] = (),
    holds: Mask = _NO_PARENTS,
    moved: Collection[int] = (),
) -> ParentSets:
    """A variable with several signals has changed if any of them has. `moved` are signals."""
    inputs, sets = _by_signal(signals, required, offered, holds)
    baseline, weighed, mechanisms = np.zeros(len(sets)), [], []
    for signal in signals.of(variable):
        fits = fit_sets(signals, signal, inputs, sets, moved)
        mechanisms.append(fits.mechanisms)
        baseline += _baseline_score(fits, _weight(signals) * signals.weight_of(signal))
        weighed.append(vars(mechanism_change_test(signals, signal, inputs, sets, fits)).values())
    joint, surprise, divergence, *residuals = map(np.array, zip(*weighed, strict=True))
    each = np.logaddexp.reduce(joint, axis=3)
    unchanged, factors = each[..., 0].sum(axis=0), each[..., 1] - each[..., 0]
    either = np.maximum(np.logaddexp(0, factors).sum(axis=0), 1e-300)
    changed = unchanged + either + np.log(-np.expm1(-either) / (2 ** len(weighed) - 1))
    surest = factors.argmax(axis=0), np.arange(len(sets))
    return ParentSets(
        tuple(required),
        tuple(offered),
        holds,
        mechanisms,
        baseline,
        np.column_stack([unchanged, changed]),
        np.exp(joint - each[..., None])[surest],
        surprise[surest],
        divergence[surest],
        *(each.T for each in residuals),
    )


def _by_signal(
    signals: Signals, required: Sequence[int], offered: Sequence[int], holds: Mask
) -> tuple[list[int], Mask]:
    """The parents' signals, and (set, signal): which of them each set holds."""
    sets = np.hstack([np.ones((len(holds), len(required)), bool), holds])
    widths = [len(signals.of(each)) for each in (*required, *offered)]
    return signals.of(*required, *offered), sets.repeat(widths, axis=1)


def _weight(signals: Signals) -> float:
    """How many rows the baseline counts as."""
    independent = signals.independence * signals.n_baseline
    return float(min(independent, np.sqrt(_UNTEMPERED_ROWS * independent)))


def _baseline_score(fits: SetFits, weight: float) -> Floats:
    """A tempered BIC of the lines, which is the same for every direction that they allow.

    What curves add counts only as its square root. It shows that a link exists, but on real tables
    a better curve is a poor guide to which way the link runs.
    """
    n_rows = fits.before.shape[1]
    rows = min(n_rows, weight)
    score = rows * fits.gain + np.sqrt(rows * fits.curve_gain)
    crowded = (fits.lines > fits.lines[0]) & (fits.lines * _ROWS_A_PARENT > n_rows)
    return np.asarray(np.where(crowded, IMPOSSIBLE, score - np.log(max(rows, 8)) / 2 * fits.lines))
