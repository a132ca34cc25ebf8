"""Whether `p_parent` means what it says."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import binomtest

from benchmarks.accuracy.records import Record
from benchmarks.accuracy.scoring import chances
from firstcause.core.files import atomic_path
from firstcause.research.style import BLUE, GREY, ORANGE, panels, styled


def reliability(columns: pd.DataFrame) -> pd.DataFrame:
    """For each tenth in use, the mean `p_parent` and the share of parents, with a 95% interval."""
    tenths = np.digitize(columns["p_parent"], np.arange(1, 10) / 10)
    rows = []
    for tenth, group in columns.groupby(tenths):
        test = binomtest(int(group["is_parent"].sum()), len(group))
        low, high = test.proportion_ci(method="wilson")
        rows.append((tenth, group["p_parent"].mean(), test.statistic, low, high, len(group)))
    bins = pd.DataFrame(rows, columns=["tenth", "said", "share", "low", "high", "columns"])
    return bins.assign(error=bins["said"] - bins["share"])


def plot(groups: Mapping[str, Sequence[Record]], path: Path) -> None:
    """A panel for each group of runs. The number beside a point counts its columns."""
    with styled():
        figure, axes = panels(len(groups), width=3.8, height=3.7, sharey=True)
        for panel, (title, records), colour in zip(
            axes, groups.items(), (BLUE, ORANGE), strict=False
        ):
            bins = reliability(chances(records))
            panel.plot([0, 1], [0, 1], color=GREY, linewidth=1, linestyle="--")
            panel.vlines(bins["said"], bins["low"], bins["high"], color=colour, linewidth=1)
            panel.plot(bins["said"], bins["share"], "o", color=colour, markersize=5)
            for said, high, count in zip(bins["said"], bins["high"], bins["columns"], strict=True):
                panel.text(said, high + 0.03, f"{count:,}", fontsize=7, ha="center")
            panel.set(title=title, xlabel="p_parent", xlim=(-0.07, 1.07), ylim=(-0.04, 1.08))
        axes[0].set_ylabel("Share that are parents (95% interval)")
        with atomic_path(path) as scratch:
            figure.savefig(scratch)
