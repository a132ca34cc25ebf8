"""The thresholds that verdicts share, and how phases are read from a run."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from firstcause.core.spelling import counted
from firstcause.research.dynamics.flat_runs import FlatRun
from firstcause.research.dynamics.problem import REFERENCES
from firstcause.research.study import Verdict, judge

CLOSE = 0.06
"""Nats. The paper's mean KL plus its standard deviation."""
_NEARLY_ALL = 0.8
_MOST = 0.5
BY_SEEDS = "Holds if so in 80% of seeds, and partly in half."
BY_SEEDS_WHEN_FULL = f"{BY_SEEDS} Short of 30,000 steps, anything less than holding is untested."


def by_seeds(outcomes: Iterable[object], *, conclusive: bool = True) -> Verdict:
    """The verdict of `BY_SEEDS`. A shortfall that is not `conclusive` leaves a claim untested."""
    share = np.mean([bool(outcome) for outcome in outcomes])
    return judge(share >= _NEARLY_ALL, share >= _MOST, testable=conclusive or share >= _NEARLY_ALL)


def pooled_kl(run: FlatRun, reference: str) -> float:
    """The KL from `reference` to the pooled P(Y | X): what a model gets with no use of its context.

    It is rounded down, so that the pooled predictor itself does not beat it.
    """
    return run.exam.divergences(run.exam.pooled)[reference] - 1e-4


def count(outcomes: Iterable[object]) -> str:
    """Such as `7 of 10 seeds`."""
    flags = [bool(outcome) for outcome in outcomes]
    return f"{sum(flags)} of {counted(len(flags), 'seed')}"


@dataclass(frozen=True)
class Phases:
    """Steps of one run. None means never."""

    parents_learned: int | None
    """The first test with KL from P(Y | Pa) at most `CLOSE` and at most half its first value."""
    phase_one_ends: int
    """The test with the least KL from P(Y | Pa)."""
    pooled_nearest: int | None
    """The first test after Phase I at which P(Y | X) is the nearest reference."""
    boundary_learned: int | None
    """The test from which P(Y | MB, e) stays nearer than P(Y | Pa)."""


def find_phases(run: FlatRun) -> Phases:
    divergences = run.tests[[f"kl_{name}" for name in REFERENCES]]
    steps = divergences.index.to_numpy()
    parents, _, boundary = divergences.to_numpy().T
    end = int(parents.argmin())

    def first(reached: np.ndarray) -> int | None:
        return int(steps[reached.argmax()]) if reached.any() else None

    # The margin keeps rounding from choosing between references that coincide.
    nearer = boundary < parents - 1e-6
    nearest = (divergences.to_numpy() + 1e-6 * np.arange(len(REFERENCES))).argmin(axis=1)
    return Phases(
        parents_learned=first(parents <= min(CLOSE, parents[0] / 2)),
        phase_one_ends=int(steps[end]),
        pooled_nearest=first((nearest == 1) & (steps > steps[end])),
        boundary_learned=first(np.logical_and.accumulate(nearer[::-1])[::-1]),
    )


def saw_phase_one(runs: Iterable[FlatRun]) -> bool:
    """Whether every run went on long enough to learn the parents."""
    return all(find_phases(run).parents_learned is not None for run in runs)
