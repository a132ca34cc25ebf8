"""A forest plot: a table of estimates, each drawn beside its numbers on one shared axis."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from markupsafe import Markup
from matplotlib.ticker import MaxNLocator

from firstcause.core.arrays import Floats
from firstcause.report.numbers import readable_number, with_interval
from firstcause.report.templating import render

_WIDEST_RATIO = 1000.0


@dataclass(frozen=True)
class ForestRow:
    label: str
    """Empty where the row goes on from the one above."""
    detail: str
    """What is compared, such as `treated vs control`."""
    size: float
    low: float
    high: float
    kind: str = "parent"
    """The role whose colour it takes. `undecided` has a hollow point."""
    group: str = ""
    """The heading of a run of rows."""
    extra: Mapping[str, str] = field(default_factory=dict)
    """Further numbers, by header. A narrow screen hides them."""
    drawn: bool = True
    """False for a number on another scale, which is listed but not plotted."""


def forest_plot(rows: Sequence[ForestRow], axis: str, ratio: bool = False) -> Markup:
    """`axis` says what is measured. Ratios are drawn on a log scale, around 1."""
    null = float(ratio)

    def scaled(values: Sequence[float] | Floats) -> Floats:
        if ratio:
            return np.asarray(np.log(np.clip(values, 1 / _WIDEST_RATIO, _WIDEST_RATIO)))
        return np.array(values, float)

    ends = scaled([null, *(n for row in rows if row.drawn for n in (row.size, row.low, row.high))])
    start, end = ends[np.isfinite(ends)].min(), ends[np.isfinite(ends)].max()

    def percent(value: float) -> str:
        share = (scaled([value])[0] - start) / (end - start) if end > start else 0.5
        return f"{np.nan_to_num(share).clip(0, 1):.1%}"

    headers = dict.fromkeys(header for row in rows for header in row.extra)
    ticks = _ratio_ticks(start, end) if ratio else _ticks(start, end)
    return Markup(
        render(
            "forest.html",
            rows=[(row, *with_interval(row.size, row.low, row.high, ratio)) for row in rows],
            headers=[header for header in headers if any(row.extra.get(header) for row in rows)],
            axis=axis,
            ratio=ratio,
            null=percent(null),
            percent=percent,
            ticks={percent(tick): readable_number(tick, 3) for tick in ticks},
        )
    )


def _ticks(start: float, end: float) -> list[float]:
    ticks = MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(start, end)
    return [float(tick) for tick in ticks if start <= tick <= end]


def _ratio_ticks(start: float, end: float) -> list[float]:
    """Round ratios between these logarithms: evenly spaced ones, or powers over a wide range."""
    if end - start < np.log(4):
        return _ticks(np.exp(start), np.exp(end))
    base = next(base for base in (2, 4, 10, 100) if end - start < 4.5 * np.log(base))
    return [float(base) ** power for power in range(-4, 5) if start <= power * np.log(base) <= end]
