"""The report of a total effect: the estimates, the curve, and balance and overlap."""

import numpy as np
from markupsafe import Markup
from matplotlib.figure import Figure

from firstcause.effects.record import Band, EffectRecord
from firstcause.report import total_effect_wording as wording
from firstcause.report.figures import PLAIN, ROLE_COLOURS, WIDTH, as_svg, axis_label
from firstcause.report.forest import ForestRow, forest_plot
from firstcause.report.templating import render

_MOST_BALANCED = 20
_COLOUR = ROLE_COLOURS["parent"]


def render_total_effect(record: EffectRecord) -> str:
    ratio = record.scale != "difference"

    def forest(effects: list[tuple[str, str, Band]]) -> Markup:
        rows = [ForestRow(label, detail, b.size, b.low, b.high) for label, detail, b in effects]
        axis = "Hazard ratio" if ratio else f"Change in {wording.measure(record)}"
        return forest_plot(rows, axis, ratio)

    numeric = record._contrasts[0].level is None
    return render(
        "effect.html",
        record=record,
        wording=wording,
        forest=forest,
        curve=Markup(_curve(record)) if numeric and record._curve else None,
        balance=Markup(_balance(record)) if record._balance else None,
        overlap=Markup(_overlap(record)) if record.overlap["histogram"] else None,
    )


@as_svg
def _curve(record: EffectRecord) -> Figure:
    figure, points = Figure((0.7 * WIDTH, 3)), record._curve
    doses = [each.settings[record.treatment] for each in points]
    means, lows, highs = np.array([(p.expected, p.low, p.high) for p in points]).T
    axes = figure.subplots()
    axes.fill_between(doses, lows, highs, color=_COLOUR, alpha=0.15, linewidth=0)
    axes.plot(doses, means, color=_COLOUR, marker="o" if len(points) <= 10 else None)
    axes.set(xlabel=axis_label(record.treatment), ylabel=axis_label(wording.measure(record)))
    return figure


@as_svg
def _balance(record: EffectRecord) -> Figure:
    shown = record._balance[:_MOST_BALANCED][::-1]
    figure, heights = Figure((0.7 * WIDTH, 1.1 + 0.22 * len(shown))), range(len(shown))
    axes = figure.subplots()
    axes.axvline(0.1, color=PLAIN, linestyle=":")
    axes.plot([each.before for each in shown], heights, "o", color=PLAIN, label="before")
    axes.plot([each.after for each in shown], heights, "o", color=_COLOUR, label="after")
    axes.set_yticks(heights, [axis_label(each.column) for each in shown])
    numeric = record._contrasts[0].level is None
    axes.set_xlabel("Correlation with the treatment" if numeric else "Standardised difference")
    axes.set_ylim(-0.6, len(shown) - 0.4)
    figure.legend(loc="outside upper right", ncols=2, frameon=False)
    return figure


@as_svg
def _overlap(record: EffectRecord) -> Figure:
    figure, first = Figure((0.7 * WIDTH, 2.6)), record._contrasts[0]
    axes, counts = figure.subplots(), np.array(record.overlap["histogram"])
    edges = np.linspace(0, 1, counts.shape[1] + 1)
    shares = 100 * counts / counts.sum(axis=1, keepdims=True).clip(1)
    bars = [
        axes.bar(edges[:-1] + offset, own, 0.042, align="edge", color=colour)
        for own, offset, colour in zip(shares, (0.05, 0.008), (_COLOUR, PLAIN), strict=True)
    ]
    labels = [
        axis_label(f"{record.treatment} = {arm}", 40) for arm in (first.level, first.baseline)
    ]
    axes.set(xlabel=f"Propensity for {labels[0]}", ylabel="% of the arm's rows", xlim=(0, 1))
    figure.legend(
        [each[0] for each in bars], labels, loc="outside upper right", ncols=2, frameon=False
    )
    return figure
