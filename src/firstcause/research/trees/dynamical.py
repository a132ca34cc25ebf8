"""Proposition 2, and its remedy: the dynamical system needs a quadratic term in the key.

With s² = 1 - rho², the part of log π(x_h | x_j) that depends on j is

    (rho / s²) x_jᵀ A x_h - (rho² / 2s²) x_jᵀ A Aᵀ x_j.

A bilinear score has the first term only. W_KK supplies the second.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.optimize import minimize

from firstcause.core.arrays import Floats
from firstcause.core.errors import InputError
from firstcause.models.disentangled import Disentangled, construct
from firstcause.models.disentangled_training import score_contexts
from firstcause.research.store import Store
from firstcause.research.study import Claim, Findings, Study, judge
from firstcause.research.style import BLUE, GREY, ORANGE, panels
from firstcause.research.trees.runs import (
    ENOUGH_STEPS,
    SHARP,
    Trained,
    TreeTraining,
    spread,
    trained,
)
from firstcause.simulation.sequences import Contexts, LinearTask, log_posterior, parent_loss

_CLOSE = 0.02


@dataclass(frozen=True, kw_only=True)
class DynamicalSettings(TreeTraining):
    """`states` is the dimension of each position's vector."""

    states: int = 3
    examples: int = 4
    rho: float = 0.8

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 < self.rho < 1:
            raise InputError(f"rho must lie between 0 and 1, not {self.rho}.")


def gaussian_selector(
    task: LinearTask, examples: int, length: int, quadratic: bool
) -> Disentangled:
    """The construction for the dynamical system, with or without the term in the key."""
    step = task.rho * task.rotation
    w_kk = -step @ step.T / (2 * task.noise_variance) if quadratic else None
    block = step / task.noise_variance
    return construct(examples, length, block, step, beta=SHARP, w_kk=w_kk, categorical=False)


def least_bilinear_loss(test: Contexts) -> float:
    """The lowest parent loss of any score Σ_l x_jᵀ W x_h, with W fitted to the true parents.

    The loss is convex in W, so this is a floor for these contexts.
    """
    x = test.examples.astype(np.float64)
    features = np.einsum("clja,clhb->chjab", x, x, optimize=True)
    features = features.reshape(*features.shape[:3], -1)
    chosen = test.parents[:, 1:, None] == np.arange(x.shape[2])

    def loss(weights: Floats) -> tuple[float, Floats]:
        logs = log_posterior(features @ weights)
        slope = np.einsum("chj,chjf->f", np.exp(logs) - chosen, features[:, 1:]) / chosen.sum()
        return -float(logs[chosen].mean()), slope

    return float(minimize(loss, np.zeros(features.shape[-1]), jac=True, method="L-BFGS-B").fun)


def run(settings: DynamicalSettings, store: Store) -> Findings:
    bilinear, quadratic = (
        trained(store, settings, settings.plans(settings.examples, quadratic=flag), settings.rho)
        for flag in (False, True)
    )
    table = pd.DataFrame([_gaps(*both) for both in zip(bilinear, quadratic, strict=True)])
    built, learned = table.constructed_quadratic.abs().max(), table.trained_quadratic.max()
    claims = [
        Claim(
            "tree-bilinear-gap",
            "Proposition 2",
            "No bilinear score matches BMA on the dynamical system.",
            "proved",
            f"the best W is {spread(table.best_bilinear)} nats above BMA; trained, "
            f"{spread(table.trained_bilinear)}",
            judge(table.best_bilinear.min() > _CLOSE, testable=settings.tests >= 500),
            f"Holds if W fitted to the true parents stays over {_CLOSE} nats above BMA.",
        ),
        Claim(
            "tree-quadratic-constructed",
            "Beyond the paper",
            "A quadratic term in the key closes the gap, by construction.",
            "not studied",
            f"gap {built:.0e} nats; without the term, {spread(table.constructed_bilinear)}",
            judge(built < 1e-4),
            "Holds if the loss is within 1e-4 nats of BMA's.",
        ),
        Claim(
            "tree-quadratic-trained",
            "Beyond the paper",
            "It closes the gap by training as well.",
            "not studied",
            f"gap {spread(table.trained_quadratic)} nats",
            judge(
                learned < _CLOSE,
                learned < table.best_bilinear.min(),
                testable=settings.steps >= ENOUGH_STEPS,
            ),
            f"Holds within {_CLOSE} nats for every seed; partly if it beats every bilinear score.",
        ),
    ]
    return Findings(claims, {"gaps": table}, {"dynamical": _figure(table, bilinear, quadratic)})


def _gaps(bilinear: Trained, quadratic: Trained) -> dict[str, float]:
    job, bma = bilinear.job, bilinear.bma_loss
    task, test = job.task, job.held_out()
    assert isinstance(task, LinearTask)
    row = {"seed": job.plan.seed, "bma_loss": bma, "best_bilinear": least_bilinear_loss(test) - bma}
    for name, one in (("bilinear", bilinear), ("quadratic", quadratic)):
        model = gaussian_selector(task, job.plan.examples, job.plan.length, one is quadratic)
        loss = parent_loss(score_contexts(model, test.examples), test.parents)
        row |= {f"constructed_{name}": loss - bma, f"trained_{name}": one.gap}
    return row


def _figure(table: pd.DataFrame, bilinear: list[Trained], quadratic: list[Trained]) -> Figure:
    figure, [axes] = panels(width=5.0)
    for runs, colour, label in ((bilinear, ORANGE, "bilinear"), (quadratic, BLUE, "with W_KK")):
        losses = np.mean([one.losses for one in runs], axis=0)
        axes.plot(runs[0].steps, losses, color=colour, label=f"trained, {label}")
    floor = (table.bma_loss + table.best_bilinear).mean()
    axes.axhline(floor, color=ORANGE, linestyle=":", label="the best bilinear score")
    axes.axhline(table.bma_loss.mean(), color=GREY, linewidth=1, label="BMA")
    axes.set(title="Parent-selection loss on the dynamical system", xlabel="Step", ylabel="Nats")
    axes.set_ylim(0, None)
    axes.legend()
    return figure


STUDY = Study(
    "tree-dynamical",
    "A bilinear score cannot match BMA on a dynamical system; a quadratic term can.",
    DynamicalSettings(seeds=2),
    DynamicalSettings(contexts=256, seeds=10, tests=10_000),
    run,
)
