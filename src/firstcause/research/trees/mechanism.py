"""What the trained transformer attends to, and whether its weights are the construction's."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.special import softmax

from firstcause.models.disentangled_training import SelectorPlan, run_contexts
from firstcause.research.store import Store
from firstcause.research.study import Claim, Findings, Study, judge
from firstcause.research.style import BLUE, GREY, RED, panels
from firstcause.research.trees.runs import (
    ENOUGH_STEPS,
    Trained,
    TreeTraining,
    softmax_error,
    spread,
    trained,
)
from firstcause.simulation.sequences import log_posterior


@dataclass(frozen=True, kw_only=True)
class MechanismSettings(TreeTraining):
    examples: int = 10
    free_rate: float = 0.02
    random_rate: float = 0.03
    random_factor: int = 4

    def variant(self, *, free: bool, head_start: bool) -> list[SelectorPlan]:
        """Without the head start, w_L starts as noise, and training is `random_factor` as long."""
        if head_start:
            return self.plans(self.examples, free=free, rate=self.free_rate if free else self.rate)
        steps = self.random_factor * self.steps
        return self.plans(
            self.examples, free=free, rate=self.random_rate, steps=steps, head_start=0.0, noise=1.0
        )


DEFAULT = MechanismSettings(seeds=2)
FULL = MechanismSettings(contexts=256, seeds=10, tests=10_000)


def run(settings: MechanismSettings, store: Store) -> Findings:
    runs = trained(store, settings, settings.variant(free=True, head_start=True))
    table = pd.DataFrame([_measure(one) for one in runs])
    figure = _figure(runs[0])
    testable = settings.steps >= ENOUGH_STEPS
    shortfall = (table.bma_accuracy - table.accuracy).max()
    chance = np.mean(1 / np.arange(1, settings.length))
    learned = shortfall < (table.bma_accuracy.min() - chance) / 4
    claims = [
        Claim(
            "tree-attention",
            "Figure 2",
            "Trained, layer 2 attends to the true parent.",
            "by eye",
            f"largest weight on the true parent at {spread(table.accuracy)} of positions; "
            f"BMA {spread(table.bma_accuracy)}",
            judge(learned and shortfall < 0.02, learned and shortfall < 0.1, testable=testable),
            "Holds if that share is within 0.02 of BMA's for every seed, and partly within 0.1. It "
            "must also close 3/4 of the gap from chance.",
        ),
        Claim(
            "tree-offset",
            "Figure 3",
            "Each head's w_H peaks at offset 0.",
            "by eye",
            f"{table.heads_at_zero.sum()} of {settings.examples * len(runs)} heads; weight on "
            f"offset 0 {spread(table.weight_at_zero, 2)}",
            judge(
                table.heads_at_zero.min() == settings.examples,
                table.heads_at_zero.mean() > settings.examples / 2,
                testable=testable,
            ),
            "Holds if every head does, from a start at w_H = 0.",
        ),
        Claim(
            "tree-block-diagonal",
            "Figure 3",
            "The free W_KQ comes out block-diagonal.",
            "by eye",
            f"diagonal blocks hold {spread(table.diagonal_share, 2)} of the squared weight, "
            "with head k started on example k",
            judge(
                table.diagonal_share.min() > 0.9,
                table.diagonal_share.min() > 0.5,
                testable=testable,
            ),
            "Holds above 0.9 for every seed. An unstructured matrix has 1/L.",
        ),
        Claim(
            "tree-readout",
            "Figure 3",
            "softmax(W_OV) is near the kernel.",
            "by eye",
            f"row error {spread(table.readout_error)}",
            judge(
                table.readout_error.max() < 0.05,
                table.readout_error.max() < 0.15,
                testable=testable,
            ),
            "Holds if the mean L1 distance between rows is below 0.05 for every seed.",
        ),
    ]
    return Findings(claims, {"weights": table}, {"mechanism": figure})


def _measure(one: Trained) -> dict[str, float]:
    model, test, heads = one.model, one.job.held_out(), one.model.heads
    attention = np.asarray(run_contexts(model, test.examples, test.queries)[0])
    best = log_posterior(one.job.task.scores(test.examples)).argmax(axis=-1)
    blocks = (np.reshape(model.w_kq, (heads, one.job.states, heads, -1)) ** 2).sum(axis=(1, 3))
    offsets = softmax(np.asarray(model.w_h), axis=1)
    return {
        "seed": one.job.plan.seed,
        "accuracy": (attention.argmax(axis=-1) == test.parents[:, 1:]).mean(),
        "bma_accuracy": (best == test.parents[:, 1:]).mean(),
        "heads_at_zero": int((offsets[:, 0] > offsets[:, 1:].max(axis=1)).sum()),
        "weight_at_zero": offsets[:, 0].mean(),
        "diagonal_share": np.trace(blocks) / max(blocks.sum(), 1e-30),
        "readout_error": softmax_error(model.w_ov, one.kernel, axis=1),
    }


def _figure(one: Trained) -> Figure:
    model, test = one.model, one.job.held_out()
    figure, (learned, exact, offsets, heads, matrix, readout) = panels(3, 2, width=3.2)
    length = one.job.plan.length
    for axes, title, weights in (
        (learned, "Layer 2's attention", run_contexts(model, test.examples, test.queries)[0][0]),
        (exact, "BMA posterior", np.exp(log_posterior(one.job.task.scores(test.examples[:1])))[0]),
    ):
        extent = (0.5, length + 0.5, length + 0.5, 1.5)
        axes.imshow(weights, "Blues", vmin=0, vmax=1, extent=extent, aspect="auto")
        axes.plot(test.parents[0, 1:] + 1, np.arange(2, length + 1), "x", color=RED)
        axes.set(title=f"{title} (x: true parent)", xlabel="Parent", ylabel="Position")
    offsets.plot(np.asarray(model.w_h).T, color=BLUE, linewidth=0.8)
    offsets.set(title="w_H, a line for each head", xlabel="Offset")
    shares = heads.imshow(model.example_attention(), "Blues", vmin=0, vmax=1, aspect="auto")
    heads.set(title="softmax(w_L)", xlabel="Example", ylabel="Head")
    figure.colorbar(shares, ax=heads)
    largest = max(float(np.abs(model.w_kq).max()), 1e-6)
    cells = matrix.imshow(model.w_kq, "RdBu", vmin=-largest, vmax=largest, aspect="auto")
    matrix.set(title="The free W_KQ", xlabel="Child's feature", ylabel="Parent's feature")
    figure.colorbar(cells, ax=matrix)
    readout.axline((0, 0), slope=1, color=GREY, linewidth=0.8)
    readout.plot(one.kernel.ravel(), np.ravel(model.readout()), "o", markersize=3)
    readout.set(title="softmax(W_OV) against π", xlabel="π", ylabel="Learned")
    return figure


STUDY = Study(
    "tree-mechanism",
    "Training finds the construction: attention, w_H, W_KQ and W_OV.",
    DEFAULT,
    FULL,
    run,
)
