"""The look that every study's figures share."""

from contextlib import AbstractContextManager
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

# Okabe and Ito's palette, which readers with colour blindness can tell apart.
BLUE, ORANGE, GREEN, RED, PURPLE, SKY = COLOURS = (
    "#0072B2",
    "#E69F00",
    "#009E73",
    "#D55E00",
    "#CC79A7",
    "#56B4E9",
)
GREY, INK = "#8A8A8A", "#222222"

_STYLE: dict[Any, Any] = {
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 10,
    "font.size": 9,
    "legend.fontsize": 8,
    "legend.frameon": False,
    "lines.linewidth": 1.5,
    "savefig.dpi": 120,
    "svg.hashsalt": "firstcause",
}


def styled() -> AbstractContextManager[None]:
    """Figures drawn and saved inside this block take the shared style."""
    return mpl.rc_context(_STYLE)


def panels(
    columns: int = 1, rows: int = 1, *, width: float = 4.0, height: float = 3.0, **options: Any
) -> tuple[Figure, list[Axes]]:
    """A figure and its panels, row by row, each `width` by `height` inches."""
    figure = Figure(figsize=(columns * width, rows * height), layout="constrained")
    return figure, list(figure.subplots(rows, columns, squeeze=False, **options).flat)
