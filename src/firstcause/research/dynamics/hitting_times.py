"""Observation 3.1: how soon the test loss reaches each level, with and without positions."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from firstcause.research.dynamics.flat_runs import FlatRun
from firstcause.research.dynamics.pairs import ARMS, paired_runs
from firstcause.research.dynamics.settings import Paired
from firstcause.research.store import Store
from firstcause.research.study import Claim, Findings, judge
from firstcause.research.style import BLUE, GREY, RED, panels

_SHARES = np.arange(1, 10) / 10


def hitting_times(settings: Paired, store: Store) -> Findings:
    positioned, plain = paired_runs(settings, store)
    rows = [
        (pair[0].problem.seed, share, level, *(_hitting_time(run, level) for run in pair))
        for pair in zip(positioned, plain, strict=False)
        for share, level in zip(_SHARES, _levels(pair[0]), strict=True)
    ]
    table = pd.DataFrame(rows, columns=["seed", "share_of_gap", "loss_level", *ARMS])
    reached = table[np.isfinite(table[list(ARMS)]).any(axis=1)]
    with_positions, without = (reached[arm] for arm in ARMS)
    sooner = with_positions < without
    both = np.isfinite(with_positions + without) & (with_positions > 0)
    measured = f"sooner in {sooner.sum()} of {len(reached)} pairs of seed and level"
    if both.any():
        measured += (
            f"; median ratio {(without / with_positions)[both].median():.1f} in the "
            f"{both.sum()} that both reach"
        )
    claim = Claim(
        "hitting-times",
        "Observation 3.1",
        "With positional embeddings, each level of test loss is reached sooner.",
        "T_p < T_w/p; no figures",
        measured,
        judge(sooner.mean() >= 0.9, sooner.mean() >= 0.5, testable=len(reached)),
        "Nine levels divide the gap from H(Y) to H(Y | MB, e). Of the pairs of seed and level that "
        "either model reaches, it holds if T_p is the smaller in 90%, and partly in half.",
    )
    figures = {"hitting-times": _figure(table, settings.steps)}
    return Findings([claim], {"hitting-times": table}, figures, [*positioned, *plain])


def _levels(run: FlatRun) -> np.ndarray:
    """From just below the loss of the best constant answer to just above the least possible."""
    exam = run.exam
    constant, least = map(exam.expected_loss, (exam.boundary.mean(axis=(0, 1)), exam.boundary))
    return constant - _SHARES * (constant - least)


def _hitting_time(run: FlatRun, level: float) -> float:
    """Eqs. 2 and 3. It is infinite if the run never gets there."""
    return float(min(run.tests.index[run.tests["test_loss"] <= level], default=np.inf))


def _figure(table: pd.DataFrame, steps: int) -> Figure:
    figure, (axes,) = panels(width=5.5, height=3.3)
    never = 3 * steps
    spread = table["seed"].rank(method="dense") / table["seed"].nunique()
    for arm, colour, side in zip(ARMS, (BLUE, RED), (-1, 1), strict=True):
        times = table[arm].clip(1, never)
        across = 100 * table["share_of_gap"] + side * 3 * spread
        axes.scatter(across, times, s=12, color=colour, alpha=0.6, linewidths=0)
        median = table.groupby("share_of_gap")[arm].median()
        axes.plot(100 * median.index, median.clip(1, never), color=colour, label=arm)
    axes.axhline(1.7 * steps, color=GREY, linewidth=0.7)
    ticks = [
        10**power for power in range(9) if table[list(ARMS)].min().min() / 10 < 10**power <= steps
    ]
    axes.set(
        yscale="log",
        xlabel="share of the gap from H(Y) to H(Y | MB, e) that is closed (%)",
        ylabel="first step at that loss",
        title="Hitting times: a dot for each seed, a line for the median",
    )
    axes.set_yticks([*ticks, never], [*(f"{tick:,}" for tick in ticks), "never"])
    axes.minorticks_off()
    axes.legend(loc="lower right")
    return figure
