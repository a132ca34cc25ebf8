"""The parent-selection loss over training, beside Bayesian model averaging's."""

import numpy as np
import pandas as pd

from firstcause.research.store import Store
from firstcause.research.study import Claim, Findings, Study, judge
from firstcause.research.style import BLUE, GREY, ORANGE, panels
from firstcause.research.trees.mechanism import DEFAULT, FULL, MechanismSettings
from firstcause.research.trees.runs import ENOUGH_STEPS, spread, trained

_CLOSE = 0.02
_VARIANTS = (
    ("shared", "the shared block", False, True),
    ("shared-random", "the shared block from a random w_L", False, False),
    ("free", "the free matrix", True, True),
    ("free-random", "the free matrix from a random w_L", True, False),
)


def run(settings: MechanismSettings, store: Store) -> Findings:
    figure, (whole, excess) = panels(2, height=3.4)
    claims, curves = [], []
    long_enough = settings.steps >= ENOUGH_STEPS
    for name, words, free, head_start in _VARIANTS:
        runs = trained(store, settings, settings.variant(free=free, head_start=head_start))
        gaps = [one.gap for one in runs]
        bma = np.mean([one.bma_loss for one in runs])
        losses = np.mean([one.losses for one in runs], axis=0)
        closes = losses[-1] - bma < (losses[0] - bma) / 4
        claims.append(
            Claim(
                f"tree-loss-{name}",
                "Parent-selection loss",
                f"With {words}, the parent loss approaches BMA's.",
                "slightly above BMA",
                f"{losses[-1]:.3f} against {bma:.3f} nats; gap {spread(gaps)} "
                f"after {runs[0].job.plan.steps:,} steps",
                judge(closes and max(gaps) < _CLOSE, closes, testable=long_enough),
                f"Partly if 3/4 of the gap closes; holds if all seeds are within {_CLOSE} nats.",
            )
        )
        for one in runs:
            curve = {"step": one.steps, "parent_loss": one.losses, "bma_loss": one.bma_loss}
            curves.append(pd.DataFrame({"model": name, "seed": one.job.plan.seed, **curve}))
        line = "-" if head_start else "--"
        colour = ORANGE if free else BLUE
        whole.plot(runs[0].steps, losses, line, color=colour, label=words[4:])
        excess.semilogy(runs[0].steps, np.maximum(losses - bma, 1e-4), line, color=colour)
    whole.axhline(float(bma), color=GREY, linewidth=1, label="BMA")
    whole.set(title="Parent-selection loss", xlabel="Step", ylabel="Nats")
    figure.legend(loc="outside lower center", ncols=3)
    for axes in (whole, excess):
        axes.set_xscale("symlog", linthresh=10, linscale=0.3)
        axes.set_xlim(0, None)
        axes.xaxis.set_major_formatter("{x:g}")
    excess.axhline(_CLOSE, color=GREY, linewidth=1, linestyle=":")
    excess.set(title=f"Excess over BMA (dotted: {_CLOSE})", xlabel="Step", ylabel="Nats")
    return Findings(claims, {"loss": pd.concat(curves, ignore_index=True)}, {"loss": figure})


STUDY = Study("tree-loss", "The parent-selection loss approaches BMA's.", DEFAULT, FULL, run)
