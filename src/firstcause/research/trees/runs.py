"""The tasks, test contexts and trained models that the studies share."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax

from firstcause.core.arrays import Floats
from firstcause.core.errors import InputError
from firstcause.models.disentangled import Disentangled, construct
from firstcause.models.disentangled_training import SelectorPlan, score_contexts, training
from firstcause.research.store import Arrays, Checkpoint, Store
from firstcause.simulation.sequences import (
    Contexts,
    LinearTask,
    MarkovTask,
    Task,
    draw_contexts,
    parent_loss,
)

SHARP = 30.0
"""A beta at which the constructed heads copy to within float32's precision."""

ENOUGH_STEPS = 1024
"""The paper's shortest training. A shorter run leaves its claims untested."""

_WEIGHTS = ("w_l", "w_h", "w_kq", "w_ov", "w_kk")


@dataclass(frozen=True, kw_only=True)
class Sizes:
    """The paper's d and H. The seed picks the kernel, the contexts and the start of training."""

    states: int = 5
    length: int = 10
    seed: int = 0

    def __post_init__(self) -> None:
        if self.states < 2 or self.length < 3:
            raise InputError(
                "A choice of parent needs states of 2 or more and length of 3 or more."
            )


@dataclass(frozen=True, kw_only=True)
class TreeTraining(Sizes):
    """`contexts` is the batch size. The parent loss is taken on `tests` held-out contexts, at up to
    `stops` steps after the first."""

    steps: int = 1024
    contexts: int = 64
    rate: float = 0.05
    seeds: int = 3
    tests: int = 1000
    stops: int = 16

    def plans(self, examples: int, **changes: bool | float) -> list[SelectorPlan]:
        """One plan for each seed."""
        sizes = {"steps": self.steps, "contexts": self.contexts, "rate": self.rate, **changes}
        return [
            SelectorPlan(examples, self.length, seed=seed, **sizes)  # type: ignore[arg-type]
            for seed in range(self.seed, self.seed + self.seeds)
        ]


@dataclass(frozen=True)
class SelectorJob:
    """One training run. With `rho`, the task is the dynamical system in `states` dimensions."""

    plan: SelectorPlan
    states: int
    tests: int
    stops: int
    rho: float | None = None

    @property
    def task(self) -> Task:
        if self.rho is None:
            return markov_task(self.plan.seed, self.states)
        return LinearTask.random(np.random.default_rng([self.plan.seed, 2]), self.states, self.rho)

    def held_out(self, examples: int | None = None) -> Contexts:
        count = examples or self.plan.examples
        return held_out(self.task, self.plan.seed, self.tests, count, self.plan.length)


@dataclass(frozen=True, eq=False)
class Trained:
    """A job's last model, and its parent loss on held-out contexts at each of `steps`."""

    job: SelectorJob
    model: Disentangled
    steps: Floats
    losses: Floats
    bma_loss: float

    @property
    def gap(self) -> float:
        return float(self.losses[-1] - self.bma_loss)

    @property
    def kernel(self) -> Floats:
        return markov_task(self.job.plan.seed, self.job.states).kernel


def markov_task(seed: int, states: int) -> MarkovTask:
    return MarkovTask.random(np.random.default_rng([seed, 2]), states)


def held_out(task: Task, seed: int, count: int, examples: int, length: int) -> Contexts:
    return draw_contexts(task, np.random.default_rng([seed, 3]), count, examples, length)


def constructed(task: MarkovTask, examples: int, length: int, beta: float = SHARP) -> Disentangled:
    return construct(examples, length, np.log(task.kernel), np.log(task.kernel), beta=beta)


def trained(
    store: Store, settings: TreeTraining, plans: Sequence[SelectorPlan], rho: float | None = None
) -> list[Trained]:
    """Train each plan, or take it from the store."""
    jobs = [
        SelectorJob(plan, settings.states, settings.tests, settings.stops, rho) for plan in plans
    ]
    return [
        Trained(job, _model(job, kept), kept["steps"], kept["losses"], float(kept["bma_loss"]))
        for job, kept in zip(jobs, store.map(train_selector, jobs), strict=True)
    ]


def train_selector(job: SelectorJob, checkpoint: Checkpoint) -> dict[str, ArrayLike]:
    task, test = job.task, job.held_out()
    # Most of the change is early, so the stops are spaced by squares.
    stops = sorted({round(job.plan.steps * (i / job.stops) ** 2) for i in range(job.stops + 1)})
    losses = []
    for model in training(task, job.plan, stops, lambda _, *at: checkpoint.progress(*at)):
        losses.append(parent_loss(score_contexts(model, test.examples), test.parents))
    weights = {name: getattr(model, name) for name in _WEIGHTS if getattr(model, name) is not None}
    bma_loss = parent_loss(task.scores(test.examples), test.parents)
    return {**weights, "steps": stops, "losses": losses, "bma_loss": bma_loss}


def _model(job: SelectorJob, kept: Arrays) -> Disentangled:
    w_l, w_h, w_kq, w_ov = (kept[name] for name in _WEIGHTS[:4])
    return Disentangled(w_l, w_h, w_kq, w_ov, kept.get("w_kk"), job.rho is None)


def softmax_error(weights: ArrayLike, kernel: Floats, axis: int) -> float:
    """The paper's error, (1/d) Σ |softmax(W) - softmax(log π)|, by column (0) or by row (1)."""
    difference = softmax(np.asarray(weights), axis=axis) - softmax(np.log(kernel), axis=axis)
    return float(np.abs(difference).sum() / len(kernel))


def spread(values: ArrayLike, digits: int = 3) -> str:
    """The mean, with the range where there are several values."""
    numbers = np.ravel(values).astype(np.float64).round(digits + 3)
    mean, low, high = (
        f"{round(value, digits) + 0.0:.{digits}f}"
        for value in (numbers.mean(), numbers.min(), numbers.max())
    )
    return mean if low == high else f"{mean} ({low} to {high})"
