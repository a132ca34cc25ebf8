"""Proposition 1: W = log π + 1aᵀ attends as BMA does, so W is to be compared by column."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.special import softmax

from firstcause.models.disentangled import construct
from firstcause.models.disentangled_training import run_contexts
from firstcause.research.store import Store
from firstcause.research.study import Claim, Findings, Study, judge
from firstcause.research.style import GREY, panels
from firstcause.research.trees.runs import (
    SHARP,
    Trained,
    TreeTraining,
    softmax_error,
    spread,
    trained,
)
from firstcause.simulation.sequences import log_posterior

_PAPER_STEPS = 2048


@dataclass(frozen=True, kw_only=True)
class InvarianceSettings(TreeTraining):
    states: int = 20
    length: int = 50
    examples: int = 3
    steps: int = _PAPER_STEPS
    contexts: int = 32
    seeds: int = 1
    tests: int = 200
    stops: int = 1


def run(settings: InvarianceSettings, store: Store) -> Findings:
    runs = trained(store, settings, settings.plans(settings.examples))
    table = pd.DataFrame(
        {
            "seed": one.job.plan.seed,
            "column_error": softmax_error(one.model.w_kq, one.kernel, axis=0),
            "row_error": softmax_error(one.model.w_kq, one.kernel, axis=1),
            "gap": one.gap,
        }
        for one in runs
    )
    by_column, by_row = _effects_of_shifts(runs[0])
    ratio = (table.row_error / table.column_error).min()
    blank = np.zeros((settings.states, settings.states))
    learned = (table.column_error < [softmax_error(blank, one.kernel, 0) / 2 for one in runs]).all()
    claims = [
        Claim(
            "tree-shift",
            "Proposition 1",
            "Adding a constant to each column of log pi leaves the attention at BMA's.",
            "exact",
            f"largest change {by_column:.1e}; with rows shifted instead, {by_row:.2f}",
            judge(by_column < 1e-4 and by_row > 0.01),
            "Holds if no weight moves by 1e-4, while a shift of rows moves one by 0.01.",
        ),
        Claim(
            "tree-column-error",
            "Figure 6",
            "The trained W matches log pi by column softmax, and not by row softmax.",
            "column 0.0278, row 0.350",
            f"column {spread(table.column_error, 4)}, row {spread(table.row_error)}",
            judge(
                learned and table.column_error.max() < 0.05 and ratio >= 4,
                learned and ratio >= 2,
                testable=settings.steps >= _PAPER_STEPS,
            ),
            "Holds if each seed's column error is below 0.05 and its row error 4 times as large, "
            "and partly at twice. The column error must also be under half that of W = 0.",
        ),
    ]
    return Findings(claims, {"errors": table}, {"invariance": _figure(runs[0])})


def _effects_of_shifts(one: Trained) -> list[float]:
    """How far attention moves from BMA when log π's columns, then its rows, are shifted."""
    plan, test, log_kernel = one.job.plan, one.job.held_out(), np.log(one.kernel)
    posterior = np.exp(log_posterior(one.job.task.scores(test.examples)))
    shift = np.random.default_rng([plan.seed, 4]).standard_normal(one.job.states)
    changes = []
    for block in (log_kernel + shift, log_kernel + shift[:, None]):
        model = construct(plan.examples, plan.length, block, log_kernel, beta=SHARP)
        attention = np.asarray(run_contexts(model, test.examples, test.queries)[0])
        changes.append(float(np.abs(attention - posterior).max()))
    return changes


def _figure(one: Trained) -> Figure:
    figure, both = panels(2, width=3.4)
    for axis, (axes, name) in enumerate(zip(both, ("column", "row"), strict=True)):
        true, learned = (softmax(w, axis=axis) for w in (np.log(one.kernel), one.model.w_kq))
        axes.axline((0, 0), slope=1, color=GREY, linewidth=0.8)
        axes.plot(true.ravel(), learned.ravel(), "o", markersize=2)
        error = softmax_error(one.model.w_kq, one.kernel, axis)
        axes.set(title=f"Softmax by {name}: error {error:.3f}", xlabel="Of log π", ylabel="Of W")
    return figure


STUDY = Study(
    "tree-invariance",
    "The trained W equals log pi up to a constant in each column.",
    InvarianceSettings(),
    InvarianceSettings(contexts=128, seeds=5),
    run,
)
