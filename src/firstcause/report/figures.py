"""The report's charts, as SVG whose text stays text. The same input gives the same bytes."""

import io
import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from typing import Any, ParamSpec

import matplotlib.dates
import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.collections import LineCollection
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure

from firstcause.core.lagged import lagged_name
from firstcause.core.text import plot_label
from firstcause.core.times import DAY, Times
from firstcause.dynamics.reading import Dynamics
from firstcause.report.resemblance import Resemblance
from firstcause.report.responses import Points, Response
from firstcause.report.timeline import Course
from firstcause.report.wording import shorten

Arguments = ParamSpec("Arguments")

ROLE_COLOURS = {
    "target": "#1c2430",
    "parent": "#00795a",
    "undecided": "#a86400",
    "indirect": "#4d7f70",
    "child": "#0b64a8",
    "spouse": "#8a4f9e",
    "unrelated": "#6b7481",
}
BATCH_COLOURS = (
    "#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9",
    "#d55e00", "#6a3d9a", "#8c6d31", "#a6b400", "#444444",
)  # fmt: skip
CHANGED, PLAIN = "#d55e00", "#aab2bd"
MOST_NAMED_BATCHES = 40

WIDTH = 9.6
_MOST_NAMED_CURVES = 12
_MOST_MARKS = 60
_GAP = 4
"""A line over time breaks at a step that is this many times its usual one."""
_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": PLAIN,
    "axes.formatter.useoffset": False,
    "xtick.color": "#4a5462",
    "ytick.color": "#4a5462",
    "figure.constrained_layout.use": True,
}


def as_svg(draw: Callable[Arguments, Figure]) -> Callable[Arguments, str]:
    """Draw in the report's style, whatever the user's own, and return an `<svg>` element."""

    @wraps(draw)
    def drawn(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> str:
        text = io.StringIO()
        style = {**_STYLE, "svg.hashsalt": draw.__name__}
        with matplotlib.style.context(["default", style]), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing from")  # the browser has its own
            warnings.filterwarnings("ignore", "Matplotlib currently does not support")
            metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
            draw(*arguments, **keywords).savefig(text, format="svg", metadata=metadata)
        svg = text.getvalue()
        opening, rest = svg[svg.index("<svg") :].split(">", 1)
        return re.sub(r' xmlns(:\w+)?="[^"]*"', "", opening) + ">" + rest

    return drawn


@as_svg
def embedding_curves(dynamics: Dynamics, roles: Mapping[str, str]) -> Figure:
    """Each column's norm through training, coloured by its final role."""
    figure = Figure(figsize=(WIDTH, 3.6))
    axes = figure.subplots()
    steps, norms = dynamics.steps, dict(zip(dynamics.names, dynamics.norms.T, strict=True))
    notable = [n for n in dynamics.ranking if n in dynamics.boundary or roles[n] != "unrelated"]
    named = sorted(notable, key=lambda name: roles[name] != "parent")[:_MOST_NAMED_CURVES]
    if rest := [np.column_stack([steps, norms[name]]) for name in norms if name not in named]:
        axes.add_collection(
            LineCollection(rest, colors=PLAIN, linewidths=0.7, rasterized=len(rest) > 300)
        )
    top = 1.18 * max(dynamics.norms.max(), dynamics.threshold, 1e-6)
    named.sort(key=lambda name: norms[name][-1])
    heights = _spread([norms[name][-1] for name in named], 0.06 * top, top)
    for name, height in zip(named, heights, strict=True):
        colour = ROLE_COLOURS[roles[name]]
        axes.plot(steps, norms[name], color=colour, linewidth=1.8)
        axes.annotate(
            axis_label(name), (steps[-1], norms[name][-1]), (1.03 * steps[-1], height),
            color=colour, va="center", annotation_clip=False,
            arrowprops={"arrowstyle": "-", "color": colour, "lw": 0.5, "relpos": (0, 0.5)},
        )  # fmt: skip
    axes.axvspan(steps[0], dynamics.window, color="#eef3f1", zorder=0)
    axes.hlines(dynamics.threshold, steps[0], dynamics.window, "#1c2430", "dashed", linewidth=1)
    second = max(dynamics.window, 0.08 * steps[-1])
    for start, phase in ((steps[0], "Phase 1"), (second, "Phase 2")):
        if start < steps[-1]:
            axes.text(start + 0.008 * steps[-1], 0.97 * top, phase, va="top", weight="bold")
    axes.set(xlim=(steps[0], steps[-1]), ylim=(0, top), xlabel="Training step")
    axes.set_ylabel("Reliance on the column (embedding norm)")
    return figure


@as_svg
def response_panels(
    responses: Sequence[Response], target: str, colours: Mapping[int, str], few: bool
) -> Figure:
    """With `few` batches each has intervals; with many, each is a hairline under the pooled one."""
    across = 2 if len(responses) in (1, 2, 4) else 3
    down = -(-len(responses) // across)
    figure = Figure(figsize=(WIDTH, down * (3.1 if across == 2 else 2.6)))
    for index, response in enumerate(responses, 1):
        axes = figure.add_subplot(down, across, index)
        (_draw_each if few else _draw_crowd)(axes, response, colours)
        axes.set_xlabel(lagged_name(axis_label(", ".join(response.columns), 32), response.lag))
        if response.outcome is None:
            axes.set_ylabel(axis_label(target))
        else:
            axes.set_ylabel(f"P({axis_label(target, 14)} = {axis_label(response.outcome, 10)})")
        if response.levels is not None:
            _name_ticks(axes.xaxis, response.levels, room=100 // across, width=14)
            axes.set_xlim(-0.5, len(response.levels) - 0.5)
        else:
            axes.locator_params(axis="x", nbins=5)
    return figure


@as_svg
def time_course(course: Course, times: Times, target: str) -> Figure:
    figure = Figure(figsize=(WIDTH, 3))
    axes, unit = figure.subplots(), DAY if times.dated else 1.0
    for colour, line in course.points.groupby("colour"):
        # A line stops at a gap.
        steps = np.diff(line["time"])
        gaps = 1 + np.flatnonzero(steps > _GAP * (np.median(steps) if len(steps) else 0))
        x, mean, spread = (
            np.insert(line[part].to_numpy(), gaps, np.nan) for part in ("time", "mean", "std")
        )
        dots = "." if len(line) < 40 or len(gaps) > len(line) / 10 else ""
        axes.plot(x / unit, mean, color=str(colour), linewidth=1, marker=dots, markersize=4)
        if course.banded:
            low, high = mean - spread, mean + spread
            axes.fill_between(x / unit, low, high, color=str(colour), alpha=0.18, linewidth=0)
    for start in course.starts if len(course.starts) <= _MOST_MARKS else ():
        axes.axvline(start / unit, color=PLAIN, linewidth=0.6, zorder=0)
    for change in course.changes:
        axes.axvline(change / unit, color="#1c2430", linestyle="dashed", linewidth=1)
    if times.dated:
        locator = matplotlib.dates.AutoDateLocator(tz="UTC")  # type: ignore[no-untyped-call]
        axes.xaxis.set_major_locator(locator)
        axes.xaxis.set_major_formatter(matplotlib.dates.ConciseDateFormatter(locator, "UTC"))  # type: ignore[no-untyped-call]
    axes.margins(x=0.01)
    name = axis_label(target)
    share = f"P({axis_label(target, 14)} = {axis_label(course.outcome or '', 10)})"
    axes.set(xlabel=axis_label(times.name), ylabel=name if course.outcome is None else share)
    return figure


@as_svg
def shift_grid(shifts: Mapping[str, list[str]], batches: Sequence[str]) -> Figure:
    """A row for each column, marked in the batches where its mechanism differs."""
    named = len(batches) <= MOST_NAMED_BATCHES
    changed = np.array([np.isin(batches, listed) for listed in shifts.values()])
    width = min(WIDTH, 3.4 + 0.8 * len(batches))
    figure = Figure(figsize=(width, 1.1 + 0.26 * len(shifts)))
    axes = figure.subplots()
    shades = ListedColormap(["#eef0f3", CHANGED])
    axes.imshow(changed, shades, vmin=0, vmax=1, aspect="auto", interpolation="none")
    axes.hlines(np.arange(len(shifts) + 1) - 0.5, -0.5, len(batches) - 0.5, "white", linewidth=3)
    axes.set_yticks(range(len(shifts)), [axis_label(name) for name in shifts])
    if named:
        axes.vlines(np.arange(len(batches) + 1) - 0.5, -0.5, len(shifts) - 0.5, "white", lw=3)
    _label_batches(axes, batches, room=int(11 * (width - 2)))
    return figure


@as_svg
def distance_map(resemblance: Resemblance) -> Figure:
    names, distances = resemblance.names, resemblance.distances
    side = min(2.6 + 0.16 * len(names), 6.4)
    figure = Figure(figsize=(side + 2, side))
    axes = figure.subplots()
    top = max(float(distances.max()), 0.1)
    image = axes.imshow(distances, "Blues_r", vmin=0, vmax=top, interpolation="none")
    if len(names) <= 8:
        for (row, column), value in np.ndenumerate(distances):
            colour = "white" if value < 0.45 * top else "#1c2430"
            axes.text(column, row, f"{value:.2f}", color=colour, ha="center", va="center", size=8)
    shown = names if len(names) <= MOST_NAMED_BATCHES else []
    axes.set_yticks(range(len(shown)), [axis_label(name, 22) for name in shown])
    _label_batches(axes, names, room=int(11 * side))
    figure.colorbar(image, label="Distance (dark is alike)", shrink=0.8)
    return figure


def axis_label(name: str, width: int = 28) -> str:
    return plot_label(shorten(name, width), width)


def _bars(curve: Points) -> list[Any]:
    return [abs(curve.y - curve.low), abs(curve.high - curve.y)]


def _draw_each(axes: Axes, response: Response, colours: Mapping[int, str]) -> None:
    for index, (batch, curve) in enumerate(response.by_batch.items()):
        dodge = 0.3 * ((index + 0.5) / len(colours) - 0.5) if response.levels else 0
        axes.errorbar(
            curve.x + dodge, curve.y, _bars(curve),
            color=colours[batch], marker="o", markersize=3, linewidth=1.2, elinewidth=0.7,
        )  # fmt: skip


def _draw_crowd(axes: Axes, response: Response, colours: Mapping[int, str]) -> None:
    for batch, curve in response.by_batch.items():
        axes.plot(
            curve.x, curve.y, color=colours[batch], linewidth=0.7, alpha=0.7, marker=".",
            markersize=2, zorder=1 + (colours[batch] == CHANGED),
        )  # fmt: skip
    pooled = response.pooled
    axes.errorbar(pooled.x, pooled.y, _bars(pooled), color="#1c2430", marker="o", ms=4, zorder=3)


def _label_batches(axes: Axes, names: Sequence[str], room: int) -> None:
    if len(names) <= MOST_NAMED_BATCHES:
        _name_ticks(axes.xaxis, names, room, width=22)
    else:
        axes.set(xticks=[], xlabel=f"{len(names):,} batches, with similar ones side by side")
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)


def _name_ticks(axis: Axis, names: Sequence[str], room: int, width: int) -> None:
    """Level labels if they fit in `room` letters, else slanted ones, in a figure made taller."""
    labels = [axis_label(name, width) for name in names]
    longest = max(map(len, labels))
    if (longest + 1) * len(labels) <= room:
        axis.set_ticks(range(len(labels)), labels)
    else:
        axis.set_ticks(range(len(labels)), labels, rotation=50, ha="right", rotation_mode="anchor")
        figure = axis.figure
        if isinstance(figure, Figure) and len(figure.axes) == 1:
            figure.set_figheight(figure.get_figheight() + 0.05 * longest)


def _spread(heights: list[float], gap: float, top: float) -> list[float]:
    """Rising `heights`, moved until they are `gap` apart and below `top`."""
    placed: list[float] = []
    for height in heights:
        placed.append(max(height, placed[-1] + gap if placed else gap / 2))
    return [min(height, top - gap * (len(placed) - index)) for index, height in enumerate(placed)]
