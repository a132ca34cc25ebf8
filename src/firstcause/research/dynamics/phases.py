"""Figure 1: which distribution the model is nearest to as it trains."""

from dataclasses import asdict

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from firstcause.core.spelling import counted
from firstcause.research.dynamics.flat_runs import FlatRun
from firstcause.research.dynamics.pairs import ARMS, by_arm, paired_runs
from firstcause.research.dynamics.rules import (
    BY_SEEDS,
    BY_SEEDS_WHEN_FULL,
    CLOSE,
    by_seeds,
    count,
    find_phases,
    pooled_kl,
)
from firstcause.research.dynamics.settings import Paired
from firstcause.research.store import Store
from firstcause.research.study import Claim, Findings
from firstcause.research.style import BLUE, GREEN, GREY, ORANGE, panels

_CURVES = {
    "kl_parents": ("P(Y | Pa)", BLUE),
    "kl_pooled": ("pooled P(Y | X)", ORANGE),
    "kl_boundary": ("P(Y | MB, e)", GREEN),
}


def phases(settings: Paired, store: Store) -> Findings:
    positioned, plain = paired_runs(settings, store)
    found = [find_phases(run) for run in positioned]
    first = [
        each.parents_learned is not None
        and each.phase_one_ends < settings.steps
        and run.tests["kl_parents"].min() < pooled_kl(run, "parents")
        for run, each in zip(positioned, found, strict=True)
    ]
    second = [
        each.boundary_learned is not None
        and each.boundary_learned > each.phase_one_ends
        and run.tests["kl_boundary"].iloc[-1] < pooled_kl(run, "boundary")
        for run, each in zip(positioned, found, strict=True)
    ]
    neither = [
        find_phases(run).parents_learned is None and run.tests["kl_boundary"].min() > CLOSE
        for run in plain
    ]
    last = np.median([run.tests["kl_boundary"].iloc[-1] for run in positioned])
    verdict_without = by_seeds(neither)
    if verdict_without != "fails" and not settings.complete:
        verdict_without = "untested"
    claims = [
        Claim(
            "phase-one",
            "Figure 1a",
            "The model first learns P(Y | Pa).",
            "shown for one run",
            f"{count(first)}; median least KL {_median_least(positioned, 'kl_parents'):.3f}, at "
            f"step {np.median([each.phase_one_ends for each in found]):,.0f}; the pooled P(Y | X) "
            f"has {np.median([pooled_kl(run, 'parents') for run in positioned]):z.3f}",
            by_seeds(first, conclusive=settings.complete),
            f"KL from P(Y | Pa) falls to {CLOSE}, to half its first value and below that of the "
            f"pooled P(Y | X), and is least before the last step. {BY_SEEDS_WHEN_FULL}",
        ),
        Claim(
            "phase-two",
            "Figure 1a",
            "It then moves on to P(Y | MB, e).",
            "shown for one run",
            f"{count(second)}; median last KL {last:.3f}, where the pooled P(Y | X) has "
            f"{np.median([pooled_kl(run, 'boundary') for run in positioned]):z.3f}; that is itself "
            f"nearest for a time in {count(each.pooled_nearest is not None for each in found)}",
            by_seeds(second, conclusive=settings.complete),
            "From some step after Phase I, P(Y | MB, e) stays nearer than P(Y | Pa), and the "
            f"model ends nearer to it than the pooled P(Y | X) is. {BY_SEEDS_WHEN_FULL}",
        ),
        Claim(
            "no-positions",
            "Figure 1b",
            "Without positional embeddings it learns neither.",
            "shown for one run",
            f"{count(neither)}; median least KL {_median_least(plain, 'kl_parents'):.3f} from "
            f"P(Y | Pa) and {_median_least(plain, 'kl_boundary'):.3f} from P(Y | MB, e)",
            verdict_without,
            f"It never meets the KL test of Phase I, nor comes within {CLOSE} of P(Y | MB, e). "
            f"{BY_SEEDS} Short of 30,000 steps, it can only fail or be untested.",
        ),
    ]
    tables = {
        "divergences": by_arm(
            positioned, plain, lambda run: run.tests[list(_CURVES)].reset_index()
        ),
        "phases": by_arm(positioned, plain, lambda run: pd.DataFrame([asdict(find_phases(run))])),
    }
    return Findings(claims, tables, {"phases": _figure(positioned, plain)}, [*positioned, *plain])


def _median_least(runs: list[FlatRun], measure: str) -> float:
    return float(np.median([run.tests[measure].min() for run in runs]))


def _figure(positioned: list[FlatRun], plain: list[FlatRun]) -> Figure:
    figure, axes = panels(2, 2, width=4.3, height=2.7, sharex=True, sharey=True)
    for column, (arm, runs) in enumerate(zip(ARMS, (positioned, plain), strict=True)):
        one, every = axes[column], axes[column + 2]
        steps = runs[0].tests.index[1:]
        for measure, (label, colour) in _CURVES.items():
            curves = np.array([run.tests[measure].iloc[1:] for run in runs])
            one.plot(steps, curves[0], color=colour, label=label)
            low, middle, high = np.quantile(curves, [0.25, 0.5, 0.75], axis=0)
            every.plot(steps, middle, color=colour)
            every.fill_between(steps, low, high, color=colour, alpha=0.15, linewidth=0)
        one.set(title=f"{arm.capitalize()}, seed {runs[0].problem.seed}", xscale="log")
        every.set(
            title=f"Median and quartiles of {counted(len(runs), 'seed')}", xlabel="training step"
        )
        _mark_phases(one, runs[0])
    for left in axes[::2]:
        left.set(ylabel="KL to the model (nats)", ylim=(0, None))
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    return figure


def _mark_phases(axes: Axes, run: FlatRun) -> None:
    found = find_phases(run)
    if found.parents_learned is None:
        return
    axes.axvline(found.phase_one_ends, color=GREY, linestyle=":")
    labels = [("Phase I  ", "right")] + [("  Phase II", "left")] * bool(found.boundary_learned)
    near_top = axes.get_xaxis_transform()
    for text, side in labels:
        axes.text(found.phase_one_ends, 0.93, text, ha=side, color=GREY, transform=near_top)
