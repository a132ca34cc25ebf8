"""The posterior over parents as a heat map and as an arc diagram."""

from collections.abc import Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.axis import Axis
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from firstcause.core.text import plot_label
from firstcause.trees.result import Tree

_SHADES = LinearSegmentedColormap.from_list(
    "probability", ["white", *colormaps["Blues"](np.linspace(0.25, 1, 5))]
).with_extremes(bad="#F0F0F0")
_PROBABILITY = Normalize(0, 1)
_FAINTEST_ARC = 0.05
_MOST_CELLS = 300
_MOST_NAMES = 40


def heat_map(tree: Tree) -> Figure:
    """A row for each position, with the probability of no parent in a strip at the left."""
    names, parent, none = tree.positions, tree._posterior.parent, tree._posterior.none
    length = len(names)
    side = min(4.0 + length / 15, 9.0)
    figure = Figure(figsize=(side + 1.5, side), layout="constrained")
    strip, main = figure.subplots(1, 2, sharey=True, width_ratios=[1, min(length, 30)])
    # A cell smaller than a pixel would vanish, so long sequences show each block's largest.
    block = -(-length // _MOST_CELLS)
    starts = np.arange(0, length, block)
    cells = np.where(np.tri(length, k=-1, dtype=bool), parent, np.nan)
    cells = np.fmax.reduceat(np.fmax.reduceat(cells, starts, axis=0), starts, axis=1)
    end = len(starts) * block - 0.5
    image = main.imshow(
        cells, _SHADES, _PROBABILITY, aspect="auto", interpolation="nearest",
        extent=(-0.5, end, end, -0.5),
    )  # fmt: skip
    strip.imshow(none[:, None], _SHADES, _PROBABILITY, aspect="auto", interpolation="nearest")
    strip.set_xticks([0], ["none"], rotation=90)
    strip.set_ylabel("Position")
    _name_ticks(strip.yaxis, names, 0)
    _name_ticks(main.xaxis, names, 90)
    main.set_xlim(-0.5, length - 0.5)
    main.set_xlabel("Parent")
    pooled = f" (largest in each {block} by {block} block)" if block > 1 else ""
    main.set_title(f"Which earlier position is the parent{pooled}", loc="left")
    figure.colorbar(image, ax=main, label="Posterior probability", shrink=0.6)
    return figure


def arc_diagram(tree: Tree) -> Figure:
    """An arc for each likely parent: darker with probability, thicker with evidence."""
    names, parent, none = tree.positions, tree._posterior.parent, tree._posterior.none
    length = len(names)
    figure = Figure(figsize=(min(6.0 + length / 12, 14.0), 4.5), layout="constrained")
    axes = figure.subplots()
    children, parents = np.nonzero(parent >= _FAINTEST_ARC)
    order = np.argsort(parent[children, parents], kind="stable")
    children, parents = children[order], parents[order]
    chance = parent[children, parents]
    angle = np.linspace(0, np.pi, 60)
    radii = (children - parents) / 2
    arcs = [
        np.column_stack([start + radius * (1 - np.cos(angle)), radius * np.sin(angle)])
        for start, radius in zip(parents, radii, strict=True)
    ]
    fine = min(1.0, 12 / np.sqrt(length))
    evidence = np.maximum(tree._factors[children, parents], 0)
    widths = fine * (0.25 + 2.5 * evidence / evidence.max(initial=1.0))
    axes.add_collection(LineCollection(arcs, colors=_SHADES(chance), linewidths=widths))
    rootless = none >= parent.max(axis=1)
    fills = np.where(rootless, "white", "#222222").tolist()
    size = min(30.0, 1500 / length)
    axes.scatter(
        np.arange(length), np.zeros(length), size, fills, edgecolors="#222222",
        linewidths=0.7 * fine, zorder=3,
    )  # fmt: skip
    top = max(radii.max(initial=0.0), 1.0)
    axes.set(xlim=(-1, length), ylim=(-0.04 * top, 1.05 * top), yticks=[])
    axes.set_xlabel("Position (hollow: no parent)")
    axes.spines[:].set_visible(False)
    _name_ticks(axes.xaxis, names, 90)
    title = "Parents are on the left. Thicker arcs have more evidence"
    axes.set_title(title if arcs else "No position has a likely parent", loc="left")
    scale = ScalarMappable(_PROBABILITY, _SHADES)
    figure.colorbar(scale, ax=axes, label="Posterior probability", shrink=0.7, pad=0.01)
    return figure


def _name_ticks(axis: Axis, names: Sequence[str], rotation: int) -> None:
    indices = list(range(len(names)))
    if len(names) > _MOST_NAMES:
        round_numbers = MaxNLocator(20, steps=[1, 2, 5, 10]).tick_values(0, len(names))
        indices = [0, *(int(number) - 1 for number in round_numbers if 1 < number <= len(names))]
    labels = [plot_label(names[index], 18) for index in indices]
    short = max(map(len, labels)) <= 3
    axis.set_ticks(indices, labels, rotation=0 if short else rotation, fontsize=8)
