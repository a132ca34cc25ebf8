"""Claim 3.2: the gradient on the parents' embeddings, and the ability to tell environments apart.

The claim is that g_Pa(t) - g_rest(t) >= c / alpha(t) for 0 < t <= T_I and some c > 0 (Eq. 5). The
largest such c is the least value of that gap times alpha. `Exam.identification` defines alpha.
"""

from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from firstcause.research.dynamics.flat_runs import FlatRun, flat_runs
from firstcause.research.dynamics.pairs import by_seed
from firstcause.research.dynamics.rules import (
    BY_SEEDS,
    by_seeds,
    count,
    find_phases,
    saw_phase_one,
)
from firstcause.research.dynamics.settings import OneGraph
from firstcause.research.store import Store
from firstcause.research.study import Claim, Findings
from firstcause.research.style import BLUE, GREEN, GREY, RED, panels

_SLACK = 0.1
_NO_ALPHA = "the environments do not change P(Y | MB, e), so alpha is undefined"
_EARLY = (
    "T_I is the first test at which the parents are learned. If there is none it is the end of "
    "Phase I, and a shortened run is untested."
)


def gradients(settings: OneGraph, store: Store) -> Findings:
    runs = flat_runs(store, settings.problems(), settings)
    table = by_seed(runs, _history)
    seeds = [rows for _, rows in table.groupby("seed")]
    early = [rows[rows["early"]] for rows in seeds]
    gaps = [rows["parents"] - rows["others"] for rows in early]
    leads = [_leads(gap) for gap in gaps]
    chance = np.mean([_chance(run, rows["step"]) for run, rows in zip(runs, early, strict=True)])
    verdict = by_seeds(leads) if np.mean(leads) > chance else "fails"
    constants = [
        (gap * rows["alpha"].clip(0, 1)).min() for gap, rows in zip(gaps, early, strict=True)
    ]
    fits = [constant > 0 for constant in constants]
    alphas = [rows["alpha"] for rows in seeds]
    falls = [(alpha.cummax() - alpha).max() for alpha in alphas]
    grows = [
        abs(alpha.iloc[0]) <= _SLACK < alpha.iloc[-1] and fall <= _SLACK
        for alpha, fall in zip(alphas, falls, strict=True)
    ]
    has_alpha = bool(table["alpha"].notna().all())
    settled = settings.complete or saw_phase_one(runs)
    early_alpha = table["alpha"][table["early"]]
    claims = [
        Claim(
            "parent-gradients",
            "Claim 3.2",
            "Early on, the parents' embeddings get the larger gradient.",
            "stated, not proved",
            f"{count(leads)}; at {(pd.concat(gaps) > 0).mean():.0%} of the early tests; any other "
            f"set of as many columns does so in {chance:.0%}",
            verdict if settled else "untested",
            f"{_EARLY} The parents' gradient is the larger on average and at 90% of the tests up "
            f"to T_I. {BY_SEEDS} It fails unless other sets of columns do so less often.",
        ),
        Claim(
            "alpha-grows",
            "Claim 3.2",
            "The ability to identify the environment starts at 0 and never falls.",
            "assumed, with no measure",
            f"{count(grows)}; mean alpha {np.mean([alpha.iloc[0] for alpha in alphas]):z.2f} at "
            f"first and {np.mean([alpha.iloc[-1] for alpha in alphas]):z.2f} at last; "
            f"median largest fall {np.median(falls):.2f}"
            if has_alpha
            else _NO_ALPHA,
            by_seeds(grows) if has_alpha and settings.complete else "untested",
            f"Alpha starts within {_SLACK} of 0, ends above {_SLACK}, and never falls more than "
            f"{_SLACK} below an earlier value. {BY_SEEDS} Short of 30,000 steps it is untested.",
        ),
        Claim(
            "gradient-bound",
            "Claim 3.2, Eq. 5",
            "The parents' lead is at least c / alpha(t), for some c > 0.",
            "stated, not proved",
            f"some c > 0 fits in {count(fits)}; median alpha up "
            f"to T_I is {early_alpha.median():z.3f}"
            if has_alpha
            else _NO_ALPHA,
            by_seeds(fits) if has_alpha and settled else "untested",
            f"{_EARLY} The lead times alpha, cut to [0, 1], is positive at every test up to T_I. "
            f"{BY_SEEDS}",
        ),
    ]
    bounds = pd.DataFrame({"seed": [run.problem.seed for run in runs], "largest_c": constants})
    tables = {"gradients": table, "bounds": bounds}
    return Findings(claims, tables, {"gradients": _figure(table)}, runs)


def _leads(gap: Any) -> bool:
    return bool(gap.mean() > 0 and (gap > 0).mean() >= 1 - _SLACK)


def _chance(run: FlatRun, steps: "pd.Series[int]") -> float:
    """The share of the other sets of columns, as many as the parents, that lead at `steps`."""
    squares, parents = run.gradients.loc[steps] ** 2, set(run.truth.parents)
    rivals = [list(each) for each in combinations(squares, len(parents)) if set(each) != parents]
    own = [squares[rival].sum(axis=1) for rival in rivals]
    return float(np.mean([_leads(x**0.5 - (squares.sum(axis=1) - x).abs() ** 0.5) for x in own]))


def _history(run: FlatRun) -> pd.DataFrame:
    found = find_phases(run)
    end = max(found.parents_learned or found.phase_one_ends, run.tests.index[1])
    is_parent = run.gradients.columns.isin(run.truth.parents)
    return pd.DataFrame(
        {
            "parents": np.linalg.norm(run.gradients.loc[:, is_parent], axis=1),
            "others": np.linalg.norm(run.gradients.loc[:, ~is_parent], axis=1),
            "alpha": run.tests["alpha"],
            "early": (run.tests.index > 0) & (run.tests.index <= end),
        }
    ).reset_index()


def _figure(table: pd.DataFrame) -> Figure:
    figure, (norms, ability, bound) = panels(3, width=3.3)
    steps = table[table["step"] > 0].groupby("step")
    for axes, measure, label, colour in (
        (norms, "parents", "parents", BLUE),
        (norms, "others", "other columns", RED),
        (ability, "alpha", None, GREEN),
    ):
        low, middle, high = (steps[measure].quantile(share) for share in (0.25, 0.5, 0.75))
        axes.plot(middle, color=colour, label=label)
        axes.fill_between(middle.index, low, high, color=colour, alpha=0.15, linewidth=0)
    early = table[table["early"]]
    for axes in (norms, ability):
        end = early.groupby("seed")["step"].max().median()
        axes.axvline(end, color=GREY, linestyle=":", label="median $T_I$")
        axes.set(xscale="log", xlabel="training step")
    norms.set(title="Gradient norm: median, quartiles", yscale="log")
    norms.legend()
    ability.set(title=r"Environment identification $\alpha$", ylim=(-0.1, 1))

    lead = early["parents"] - early["others"]
    fits = (lead > 0) & (early["alpha"] > 0)
    for chosen, label, colour in ((fits, "allows some c > 0", BLUE), (~fits, "allows none", RED)):
        bound.scatter(early["alpha"][chosen], lead[chosen], s=9, color=colour, label=label)
    bound.axhline(0, color=GREY, linewidth=0.7)
    bound.axvline(0, color=GREY, linewidth=0.7)
    bound.set(title="Eq. 5 at each test up to $T_I$", xlabel=r"$\alpha$", ylabel="parents' lead")
    bound.legend(frameon=True)
    return figure
