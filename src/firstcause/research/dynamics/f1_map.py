"""Beyond the paper: where Algorithm 1 works, on the row transformer."""

from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from firstcause.core.errors import InputError
from firstcause.research.dynamics.problem import CausalProblem
from firstcause.research.dynamics.row_runs import RowTask, row_f1
from firstcause.research.store import Store
from firstcause.research.study import Claim, Findings, judge
from firstcause.research.style import INK, panels

_AXES = ["states", "environments", "shift_share"]
_GOOD_F1 = 0.90
_ENOUGH_GRAPHS = 20
_FEW = f"With under {_ENOUGH_GRAPHS} graphs a cell"


@dataclass(frozen=True)
class Grid:
    """Every cell has the same graphs, and `rows` in all however many environments share them."""

    state_counts: tuple[int, ...] = (2, 3, 5)
    environment_counts: tuple[int, ...] = (1, 2, 5, 10)
    shift_shares: tuple[float, ...] = (0.1, 0.3, 1.0)
    seed: int = 7000
    graphs: int = 25
    nodes: int = 6
    rows: int = 5000

    def __post_init__(self) -> None:
        if min(self.state_counts) < 2 or max(self.shift_shares) > 1:
            raise InputError("state_counts must be at least 2, and shift_shares at most 1.")


def f1_map(settings: Grid, store: Store) -> Findings:
    seeds = range(settings.seed, settings.seed + settings.graphs)
    axes = settings.state_counts, settings.environment_counts, settings.shift_shares
    cells = sorted(set(product(*axes, seeds)))
    # Nothing changes within a single environment, so those cells share their runs.
    tasks = [
        RowTask(
            CausalProblem(seed, states, count, share if count > 1 else 1.0, nodes=settings.nodes),
            settings.rows,
        )
        for states, count, share, seed in cells
    ]
    table = pd.DataFrame(cells, columns=[*_AXES, "seed"])
    table["f1"] = [float(each["f1"]) for each in store.map(row_f1, tasks, "Training the row model")]
    means = table.groupby(_AXES)["f1"].agg(["mean", "sem"]).reset_index()
    enough = settings.graphs >= _ENOUGH_GRAPHS
    claims = [_everywhere(means, enough), _from_shifts(table, enough)]
    return Findings(claims, {"graphs": table, "map": means}, {"map": _figure(means)})


def _everywhere(means: pd.DataFrame, enough: bool) -> Claim:
    cells = means[means["environments"] >= min(2, means["environments"].max())]
    good = cells["mean"] >= _GOOD_F1
    worst = cells.nsmallest(1, "mean").iloc[0]
    return Claim(
        "map",
        "beyond the paper",
        "The embeddings find the parents with other numbers of states, environments and changes.",
        "not studied",
        f"F1 is at least {_GOOD_F1:.2f} in {good.sum()} of {len(good)} cells; the least is "
        f"{worst['mean']:.2f}, with {worst['states']:.0f} states, {worst['environments']:.0f} "
        f"environments and {worst['shift_share']:.0%} changed",
        judge(good.all(), good.mean() >= 0.5, testable=enough),
        f"Holds if the mean F1 is at least {_GOOD_F1:.2f} in every cell with several environments, "
        f"and partly in half of them. {_FEW} it is untested.",
    )


def _from_shifts(table: pd.DataFrame, enough: bool) -> Claim:
    def by_graph(pick: str) -> "pd.Series[float]":
        corner = table[["environments", "shift_share"]].agg(pick)
        return table[(table[corner.index] == corner).all(axis=1)].groupby("seed")["f1"].mean()

    least, most = by_graph("min"), by_graph("max")
    gain = most - least
    error = gain.std() / np.sqrt(len(gain))
    varied = len(table[["environments", "shift_share"]].drop_duplicates()) > 1
    return Claim(
        "shifts-help",
        "beyond the paper",
        "They do better the more the environments differ.",
        "implied by Section 3.3",
        f"F1 {least.mean():.2f} with the fewest environments and changes, and {most.mean():.2f} "
        f"with the most (standard error of the difference {error:.2f})",
        judge(gain.mean() > 2 * error, gain.mean() > 0, testable=enough and varied),
        "Holds if the mean gain over the same graphs exceeds two standard errors, and partly if it "
        f"is positive. {_FEW} it is untested.",
    )


def _figure(means: pd.DataFrame) -> Figure:
    groups = list(means.groupby("states"))
    figure, axes = panels(len(groups), width=3.1, height=2.7, sharey=True)
    for panel, (states, cells) in zip(axes, groups, strict=True):
        grid = cells.pivot(index="shift_share", columns="environments", values="mean")
        image = panel.imshow(grid, cmap="Blues", vmin=0.5, vmax=1, origin="lower", aspect="auto")
        for (row, column), value in np.ndenumerate(np.array(grid, np.float64)):
            colour = "white" if value > 0.8 else INK
            panel.text(column, row, f"{value:.2f}", ha="center", va="center", color=colour)
        panel.set_xticks(range(grid.shape[1]), grid.columns)
        panel.set_yticks(range(grid.shape[0]), [f"{share:.0%}" for share in grid.index])
        panel.set(title=f"{states} states", xlabel="environments")
    axes[0].set_ylabel("mechanisms that change")
    figure.colorbar(image, ax=axes, label="mean F1 of the parents", extend="min")
    return figure
