"""Figure 2: the order in which the positional embeddings grow."""

from collections.abc import Mapping
from itertools import pairwise

import networkx as nx
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from firstcause.core.text import plot_label
from firstcause.research.dynamics.flat_runs import FlatRun, flat_runs
from firstcause.research.dynamics.pairs import by_seed
from firstcause.research.dynamics.rules import BY_SEEDS, by_seeds, count, find_phases, saw_phase_one
from firstcause.research.dynamics.settings import OneGraph
from firstcause.research.store import Store
from firstcause.research.study import Claim, Findings
from firstcause.research.style import COLOURS, GREY, INK, panels
from firstcause.simulation.truth import Truth

_ORDER = ("parent", "child", "spouse")
_RISEN = "An embedding has risen once its norm is half the largest norm at the end of Phase I."


def embeddings(settings: OneGraph, store: Store) -> Findings:
    runs = flat_runs(store, settings.problems(), settings)
    rises = by_seed(runs, _rises)
    seeds = [rows for _, rows in rises.groupby("seed")]
    first = [
        rows["step"][rows["role"] == "parent"].max() < rows["step"][rows["role"] != "parent"].min()
        for rows in seeds
    ]
    ordered = [_in_order(rows) for rows in seeds]
    medians = rises.groupby("role")["step"].median()
    when = ", ".join(
        f"{role} {medians[role]:,.0f}".replace("inf", "never") for role in _ORDER if role in medians
    )
    all_risen = bool(np.isfinite(rises["step"][rises["role"] != "other"]).all())
    early = settings.complete or saw_phase_one(runs)
    settled = settings.complete or (all_risen and early)
    untested = "A shortened run must have learned the parents, and for a shortfall seen all rise."
    claims = [
        Claim(
            "parents-first",
            "Figure 2",
            "The parents' positional embeddings grow first.",
            "at once, in one run",
            count(first),
            by_seeds(first, conclusive=settled) if early else "untested",
            f"{_RISEN} Every parent rises before any other column. {BY_SEEDS} {untested}",
        ),
        Claim(
            "child-then-spouse",
            "Figure 2",
            "The order is parents, child, spouse.",
            "child near step 1,500 and spouse near 4,000, in one run",
            f"{count(ordered)}; median step: {when}",
            by_seeds(ordered, conclusive=settled)
            if early and len(medians.drop("other", errors="ignore")) > 1
            else "untested",
            f"{_RISEN} Parents rise before children, and children before spouses. "
            f"{BY_SEEDS} {untested}",
        ),
    ]
    norms = by_seed(
        runs, lambda run: run.norms.loc[run.tests.index].reset_index(allow_duplicates=True)
    )
    figures = {"embeddings": _figure(runs[0], rises)}
    return Findings(claims, {"norms": norms, "rises": rises}, figures, runs)


def _role(truth: Truth, name: str) -> str:
    groups = zip(_ORDER, (truth.parents, truth.children, truth.markov_boundary), strict=True)
    return next((role for role, names in groups if name in names), "other")


def _level(run: FlatRun) -> float:
    return float(run.norms.iloc[find_phases(run).phase_one_ends].max()) / 2


def _rises(run: FlatRun) -> pd.DataFrame:
    """The step at which each column's embedding has risen, or infinity."""
    above = run.norms >= _level(run)
    return pd.DataFrame(
        {
            "column": list(above),
            "role": [_role(run.truth, str(name)) for name in above],
            "step": np.where(above.any(), above.to_numpy().argmax(axis=0), np.inf),
        }
    )


def _in_order(rises: pd.DataFrame) -> bool:
    groups = [steps for role in _ORDER if len(steps := rises["step"][rises["role"] == role])]
    in_turn = all(earlier.max() < later.min() for earlier, later in pairwise(groups))
    return in_turn and bool(np.isfinite(groups[-1]).all())


def _figure(run: FlatRun, rises: pd.DataFrame) -> Figure:
    steps = len(run.losses)
    figure, (curves, picture, order) = panels(3, width=3.3, width_ratios=[4, 2.2, 3])
    colours = {name: COLOURS[index % len(COLOURS)] for index, name in enumerate(run.norms.columns)}
    shown = run.norms.iloc[np.unique(np.geomspace(min(5, steps), steps, 300).round().astype(int))]
    for index, (name, colour) in enumerate(colours.items()):
        curves.plot(
            shown[name], color=colour, label=f"{plot_label(name)}, {_role(run.truth, name)}"
        )
        rows = rises[rises["column"] == name]
        heights = rows["seed"] + 0.4 * ((index + 0.5) / len(colours) - 0.5)
        order.scatter(rows["step"].clip(1, 2 * steps), heights, color=colour, s=22)
    curves.axhline(_level(run), color=GREY, linestyle=":", label="risen")
    curves.set(
        title=f"Embedding norms, seed {run.problem.seed}",
        xlabel="training step",
        ylabel="norm",
        xscale="log",
    )
    curves.legend(loc="upper left")
    order.set(title="When each has risen", xlabel="training step", ylabel="seed", xscale="log")
    if np.isinf(rises["step"]).any():
        order.axvline(1.3 * steps, color=GREY, linewidth=0.7)
        order.text(2 * steps, 1.01, "never", ha="center", transform=order.get_xaxis_transform())
    order.set_yticks(rises["seed"].unique()[:: 1 + rises["seed"].nunique() // 13])
    order.invert_yaxis()
    order.grid(axis="y", linewidth=0.4)
    order.set_axisbelow(True)
    _draw_graph(picture, run.truth, {**colours, run.truth.target: INK})
    return figure


def _draw_graph(axes: Axes, truth: Truth, colours: Mapping[str, str]) -> None:
    graph = nx.DiGraph(truth.edges)
    graph.add_nodes_from(colours)
    # Layers are counted from the effects up, so that a spouse stands beside the target.
    layers = [sorted(layer) for layer in nx.topological_generations(graph.reverse())]
    coordinates = {
        name: (index - (len(layer) - 1) / 2 + 0.5 * (height % 2) * (len(layer) > 1), height)
        for height, layer in enumerate(layers)
        for index, name in enumerate(sorted(layer, key=lambda name: name == truth.target))
    }
    nx.draw_networkx(
        graph,
        coordinates,
        ax=axes,
        labels={name: plot_label(name, 4) for name in graph},
        node_color=[colours[name] for name in graph],
        node_size=620,
        font_color="white",
        font_size=9,
        font_weight="bold",
        edge_color=GREY,
        arrowsize=14,
    )
    axes.set_title("The graph")
    axes.margins(0.18, 0.08)
    axes.set_axis_off()
