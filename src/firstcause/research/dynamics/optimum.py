"""Theorem 3.3: how near the trained model comes to P(Y | MB, e)."""

import pandas as pd
from matplotlib.figure import Figure

from firstcause.research.dynamics.flat_runs import FlatRun, flat_runs
from firstcause.research.dynamics.pairs import by_seed
from firstcause.research.dynamics.rules import by_seeds, count, pooled_kl
from firstcause.research.dynamics.settings import OneGraph
from firstcause.research.store import Store
from firstcause.research.study import Claim, Findings, judge
from firstcause.research.style import BLUE, GREEN, GREY, INK, ORANGE, panels

_TOLERANCE = 0.01


def optimum(settings: OneGraph, store: Store) -> Findings:
    runs = flat_runs(store, settings.problems(), settings)
    table = by_seed(runs, _final)
    adapts = table["model"] < [pooled_kl(run, "boundary") for run in runs]
    optimal = adapts & (table["model"] - table["ideal"] <= _TOLERANCE)
    holds = by_seeds(optimal) == "holds"
    mean = table.mean()
    claim = Claim(
        "optimum",
        "Theorem 3.3",
        "By the end, the model predicts P(Y | MB, e).",
        "KL 0",
        f"mean KL {mean['model']:.3f}, against {mean['pooled']:z.3f} for the pooled P(Y | X) and "
        f"{mean['ideal']:z.3f} at best; optimal in {count(optimal)}, and below the pooled KL in "
        f"{adapts.sum()}",
        judge(holds, adapts.mean() >= 0.5, testable=holds or settings.complete),
        "Partly holds if the last KL is below that of the pooled P(Y | X) in half of the seeds. "
        f"Holds if in 80% it is also within {_TOLERANCE} of the best that the prompt allows. With "
        "fewer than 30,000 steps, anything less than holding is untested.",
    )
    return Findings([claim], {"optimum": table}, {"optimum": _figure(table)}, runs)


def _final(run: FlatRun) -> pd.DataFrame:
    """The KL from P(Y | MB, e) to the model and to three exact predictors."""
    exam, last = run.exam, run.tests.iloc[-1]
    exact = {
        name: exam.divergences(getattr(exam, name))["boundary"]
        for name in ("parents", "pooled", "ideal")
    }
    worst = last["kl_worst_environment"]
    return pd.DataFrame([{"model": last["kl_boundary"], "model_worst_environment": worst, **exact}])


def _figure(table: pd.DataFrame) -> Figure:
    figure, (axes,) = panels(width=6.5, height=3)
    axes.vlines(table["seed"], 0, table["parents"], color=GREY, linewidth=0.6)
    for measure, label, colour, marker in (
        ("parents", "exact P(Y | Pa)", BLUE, "_"),
        ("pooled", "exact pooled P(Y | X)", ORANGE, "_"),
        ("model", "trained model", INK, "o"),
        ("ideal", "best that the prompt allows", GREEN, "_"),
    ):
        size = 25 if marker == "o" else 160
        axes.scatter(
            table["seed"], table[measure], size, colour, marker=marker, label=label, zorder=2
        )
    axes.set(title="KL from P(Y | MB, e) at the last step", xlabel="seed", ylabel="nats")
    axes.set_xticks(table["seed"][:: 1 + len(table) // 13])
    figure.legend(loc="outside right upper")
    return figure
