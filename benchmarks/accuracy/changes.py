"""Changes to a run that ought to leave its answer alone."""

from dataclasses import replace

import numpy as np

from benchmarks.accuracy.cases import Problem

CHANGES = ("rows", "columns", "names", "seed")
CHANGED_FAMILY = "small"
"""With the fewest rows, answers lie nearest to the thresholds."""
CHANGED_TABLES = 10
LOGGED_FAMILIES = ("skewed", "sachs-continuous")
"""Every column of these is positive, so they are also run after the change `logs`."""


def changed(problem: Problem, change: str, rng: np.random.Generator) -> tuple[Problem, int]:
    """The problem after `change`, and the seed to train with."""
    frame = problem.frame
    if change == "rows":
        frame = frame.iloc[rng.permutation(len(frame))].reset_index(drop=True)
    elif change == "columns":
        frame = frame[frame.columns[rng.permutation(frame.shape[1])]]
    elif change == "logs":
        frame = frame.assign(**np.log(frame.drop(columns=problem.categorical)))
    elif change == "names":
        frame = frame.copy()
        for name in problem.categorical:
            old = list(frame[name].cat.categories)
            new = [f"kind_{number}" for number in rng.permutation(len(old))]
            frame[name] = frame[name].cat.rename_categories(new).cat.reorder_categories(sorted(new))
    return replace(problem, frame=frame), int(change == "seed")


def changed_label(method: str, change: str | None) -> str:
    """The name under which records are stored."""
    return method if change is None else f"{method}@{change}"
