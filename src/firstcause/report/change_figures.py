"""The charts of an explanation's report."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from firstcause.changes.account import Cause, ColumnSeries
from firstcause.core.arrays import Floats
from firstcause.report.change_wording import share_text
from firstcause.report.figures import CHANGED, PLAIN, ROLE_COLOURS, WIDTH, as_svg, axis_label

_MOST_DOTS = 400
_MOST_RATES = 16
_LEAST_HISTORY = 120
_PANELS_A_ROW = 2


@as_svg
def share_bars(causes: Sequence[Cause]) -> Figure:
    """Each share with its interval."""
    figure = Figure(figsize=(WIDTH, 0.6 + 0.42 * len(causes)))
    axes, indices = figure.subplots(), np.arange(len(causes))
    share, low, high = np.array([(c.share, c.low, c.high) for c in causes], float).T
    colours = [ROLE_COLOURS["parent" if c.role == "cause" else "undecided"] for c in causes]
    axes.barh(indices, share, 0.62, color=colours, alpha=0.75)
    axes.errorbar(share, indices, xerr=[share - low, high - share], fmt="none", c="k", capsize=3)
    for index, value, end in zip(indices, share, np.maximum(high, 0), strict=True):
        label = share_text(float(value))
        axes.annotate(label, (end, index), (7, 0), textcoords="offset points", va="center")
    axes.axvline(0, color=PLAIN, linewidth=1)
    axes.set_yticks(indices, [axis_label(cause.name, 36) for cause in causes])
    left, right = min(low.min(), 0), max(high.max(), 1)
    axes.set(xlim=(1.05 * left, right + 0.07 * (right - left)), ylim=(len(causes) - 0.5, -0.5))
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    return figure


@as_svg
def before_and_after(causes: Sequence[Cause], series: Mapping[str, ColumnSeries]) -> Figure:
    """Each column's rows in order, the baseline's first."""
    across, down = min(len(causes), _PANELS_A_ROW), -(-len(causes) // _PANELS_A_ROW)
    figure = Figure(figsize=(WIDTH, 2.1 * down))
    for index, cause in enumerate(causes, 1):
        axes = figure.add_subplot(down, across, index)
        course = series[cause.name]
        before, after = (p[~np.isnan(p)] for p in np.split(course.values, [course.n_baseline]))
        # A few changed rows are spread out, so that each can be seen.
        width = float(np.clip(len(after) / (len(before) + len(after)), 0.2, 0.7))
        _period(axes, before, (0, 0.98 - width), "#6b7686", cause.outcome is not None)
        _period(axes, after, (1 - width, 1), CHANGED, cause.outcome is not None)
        title = cause.name if cause.outcome is None else f"{cause.name} = {cause.outcome}"
        axes.set_title(axis_label(title, 52), loc="left", fontsize=10, weight="bold")
        axes.set_xticks([(0.98 - width) / 2, 1 - width / 2], ["baseline", "changed"])
        axes.tick_params(axis="x", length=0)
        if cause.outcome is not None:
            axes.set_ylim(bottom=0)
            axes.yaxis.set_major_formatter(PercentFormatter(1))
    return figure


@as_svg
def against_expected(causes: Sequence[Cause], series: Mapping[str, ColumnSeries]) -> Figure:
    """Each column over time, beside what its baseline's trend and cycles expect."""
    figure = Figure(figsize=(WIDTH, 0.3 + 2.1 * len(causes)))
    panels = figure.subplots(len(causes), squeeze=False)[:, 0]
    for axes, cause in zip(panels, causes, strict=True):
        course = series[cause.name]
        assert course.times is not None
        assert course.expected is not None
        times, changed = course.times, np.arange(len(course.values)) >= course.n_baseline
        rows = np.argsort(times.values, kind="stable")
        # Enough of the baseline is shown to see its cycles, and not so much as to hide the change.
        first = max(int(changed[rows].argmax()) - max(5 * int(changed.sum()), _LEAST_HISTORY), 0)
        rows = rows[first:][:: -(-len(rows[first:]) // (3 * _MOST_DOTS))]
        at = times.local.astype("M8[s]") if times.dated else times.values
        for part, colour, label in (
            (~changed, "#6b7686", "baseline"),
            (changed, CHANGED, "changed"),
        ):
            shown = rows[part[rows]]
            axes.plot(at[shown], course.values[shown], ".", color=colour, ms=4, label=label)
        axes.plot(at[rows], course.expected[rows], color="#0b64a8", lw=1, label="expected")
        if times.dated:
            locator = axes.xaxis.get_major_locator()
            axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
        axes.set_title(axis_label(cause.name, 52), loc="left", fontsize=10, weight="bold")
    figure.legend(
        *panels[0].get_legend_handles_labels(), loc="outside upper right", ncols=3, frameon=False
    )
    return figure


def _period(axes: Axes, values: Floats, span: tuple[float, float], colour: str, rate: bool) -> None:
    axes.hlines(values.mean(), *span, colors=colour, linewidth=2, zorder=3)
    if rate:
        stretches = np.array_split(values, int(np.clip(len(values) // 100, 1, _MOST_RATES)))
        values = np.array([stretch.mean() for stretch in stretches])
    kept = np.unique(
        [*range(0, len(values), -(-len(values) // _MOST_DOTS)), values.argmin(), values.argmax()]
    )
    indices, few = span[0] + (kept + 0.5) / len(values) * (span[1] - span[0]), len(kept) <= 30
    axes.plot(
        indices, values[kept], ".", color=colour, ms=8 if few else 3, alpha=0.9 if few else 0.4
    )
