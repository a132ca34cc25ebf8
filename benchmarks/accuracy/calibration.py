"""Whether `p_parent` means what it says."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import binomtest

from benchmarks.accuracy.records import Record
from firstcause.files import atomic_path
from firstcause.studies.style import BLUE, GREY, ORANGE, panels, styled

_BIN_EDGES = (0.0, 0.02, 0.1, 0.25, 0.45, 0.55, 0.75, 0.9, 0.98, np.inf)


def chances(records: Sequence[Record]) -> pd.DataFrame:
    """A row for each column of each run: its `p_parent`, and whether it `is_parent`."""
    pairs = [
        (chance, name in record.truth[target].parents)
        for record in records
        for target, answer in record.answers.items()
        for name, chance in answer.p_parent.items()
    ]
    frame = pd.DataFrame(pairs, columns=["p_parent", "is_parent"])
    return frame.astype({"p_parent": float, "is_parent": bool})


def reliability(columns: pd.DataFrame) -> pd.DataFrame:
    """For each bin in use, the mean `p_parent` and the share of parents, with a 95% interval."""
    bins = np.digitize(columns["p_parent"], _BIN_EDGES)
    rows = []
    for _, group in columns.groupby(bins):
        test = binomtest(int(group["is_parent"].sum()), len(group))
        low, high = test.proportion_ci(method="wilson")
        rows.append((group["p_parent"].mean(), test.statistic, low, high, len(group)))
    return pd.DataFrame(rows, columns=["said", "share", "low", "high", "columns"])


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
