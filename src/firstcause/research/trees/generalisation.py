"""A model trained with L examples, tested with L'.

The L' examples are cut into groups of L, the last group is filled with zero tokens, and layer 2's
scores are added over the groups. No weight changes.
"""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.figure import Figure
from numpy.typing import NDArray
from scipy.stats import spearmanr

from firstcause.models.disentangled import Disentangled
from firstcause.models.disentangled_training import score_contexts
from firstcause.research.store import Store
from firstcause.research.study import Claim, Findings, Study, judge
from firstcause.research.style import INK, panels
from firstcause.research.trees.runs import ENOUGH_STEPS, Trained, TreeTraining, trained
from firstcause.simulation.sequences import parent_loss


@dataclass(frozen=True, kw_only=True)
class GeneralisationSettings(TreeTraining):
    states: int = 10
    length: int = 15
    examples: tuple[int, ...] = (1, 2, 3, 5, 10, 20)
    test_examples: tuple[int, ...] = (1, 2, 3, 5, 7, 10, 15, 20, 40, 60)
    free: bool = False
    contexts: int = 32
    seeds: int = 1
    tests: int = 500
    stops: int = 1


def run(settings: GeneralisationSettings, store: Store) -> Findings:
    sizes, tested = sorted(set(settings.examples)), sorted(set(settings.test_examples))
    plans = [plan for size in sizes for plan in settings.plans(size, free=settings.free)]
    runs = trained(store, settings, plans)
    parts = [_test(runs[first :: settings.seeds], tested) for first in range(settings.seeds)]
    table = pd.concat(parts, ignore_index=True)
    table["excess"] = table.parent_loss - table.bma_loss
    mean = table.groupby(["examples", "test_examples"], as_index=False).mean()
    excess = mean.groupby("examples").excess.mean()
    last = mean[mean.test_examples == tested[-1]].parent_loss.max()
    first = mean[mean.test_examples == tested[0]].parent_loss.min()
    trend = float(spearmanr(sizes, excess).statistic) if excess.nunique() > 1 else 0.0
    blind = float(np.log(np.arange(1, settings.length)).mean())
    learned = excess.max() < (blind - mean.bma_loss.mean()) / 4
    worst = mean.excess.max() if learned else np.inf
    long_enough = settings.steps >= ENOUGH_STEPS
    claims = [
        Claim(
            "tree-other-sizes",
            "Figure 5",
            "The parent loss stays near BMA's when L' differs from L.",
            "by eye",
            f"largest excess {mean.excess.max():.3f} nats over all L and L'",
            judge(worst < 0.02, worst < 0.1, testable=long_enough),
            "Holds if every excess, averaged over seeds, is below 0.02 nats; partly below 0.1. "
            "Each model must also close 3/4 of the gap from even attention to BMA.",
        ),
        Claim(
            "tree-smaller-is-better",
            "Figure 5",
            "A smaller training L generalises better.",
            "by eye",
            f"mean excess {excess.iloc[0]:.4f} at L = {sizes[0]}, {excess.iloc[-1]:.4f} at "
            f"L = {sizes[-1]}; rank correlation with L {trend:.2f}",
            judge(
                trend >= 0.8 and excess.iloc[-1] > excess.iloc[0],
                excess.iloc[-1] > excess.iloc[0],
                testable=long_enough and len(sizes) >= 4,
            ),
            "Holds if the excess rises with L at rank correlation 0.8; partly if only end to end.",
        ),
        Claim(
            "tree-loss-vanishes",
            "Figure 5",
            "For a fixed L the loss vanishes as L' grows.",
            "limit 0",
            f"at least {first:.2f} nats at L' = {tested[0]}, at most {last:.4f} at "
            f"L' = {tested[-1]}",
            judge(last < 0.01, last < first / 10, testable=long_enough and tested[-1] >= 40),
            "Holds if every model's loss at the largest L' is below 0.01 nats.",
        ),
    ]
    return Findings(claims, {"generalisation": table}, {"generalisation": _figure(mean)})


def _test(runs: list[Trained], tested: list[int]) -> pd.DataFrame:
    """Each model's parent loss at each L'. The runs have one seed, so they share their contexts."""
    test, task = runs[0].job.held_out(tested[-1]), runs[0].job.task
    bma = [parent_loss(task.scores(test.examples[:, :count]), test.parents) for count in tested]
    rows = [
        (one.model.heads, one.job.plan.seed, count, parent_loss(scores, test.parents), bma_loss)
        for one in runs
        for count, bma_loss, scores in zip(
            tested, bma, scores_by_count(one.model, test.examples, tested), strict=True
        )
    ]
    return pd.DataFrame(
        rows, columns=["examples", "seed", "test_examples", "parent_loss", "bma_loss"]
    )


def scores_by_count(model: Disentangled, examples: NDArray[Any], counts: list[int]) -> list[Any]:
    """The model's scores on the first `count` examples, for each count.

    A group of examples that several counts share is scored once, and all have one compiled shape.
    """

    @cache
    def group(first: int, stop: int) -> NDArray[np.float32]:
        padding = (0, 0), (0, first + model.heads - stop), (0, 0), (0, 0)
        return score_contexts(model, np.pad(examples[:, first:stop], padding))

    return [
        sum(group(first, min(first + model.heads, count)) for first in range(0, count, model.heads))
        for count in counts
    ]


def _figure(mean: pd.DataFrame) -> Figure:
    figure, (whole, excess) = panels(2)
    groups = mean.groupby("examples")
    shades = colormaps["viridis"](np.linspace(0, 0.9, len(groups)))
    for (examples, part), shade in zip(groups, shades, strict=True):
        whole.plot(part.test_examples, part.parent_loss, color=shade, label=f"L = {examples}")
        excess.plot(part.test_examples, part.excess, "o-", markersize=3, color=shade)
    whole.plot(part.test_examples, part.bma_loss, ":", color=INK, label="BMA")
    for axes, title in ((whole, "Parent-selection loss"), (excess, "Excess over BMA")):
        axes.set(title=title, xlabel="Examples at test, L'", ylabel="Nats", xscale="log")
        axes.xaxis.set_major_formatter("{x:g}")
    figure.legend(title="Trained with", ncols=1 + len(groups) // 11, loc="outside right center")
    return figure


STUDY = Study(
    "tree-generalisation",
    "Trained with L examples, the model works with any other number.",
    GeneralisationSettings(),
    GeneralisationSettings(examples=tuple(range(1, 21)), contexts=128, seeds=3, tests=2000),
    run,
)
