"""Runs with and without positional embeddings, alike in everything else."""

from collections.abc import Callable

import pandas as pd

from firstcause.research.dynamics.flat_runs import FlatRun, flat_runs
from firstcause.research.dynamics.settings import Paired
from firstcause.research.store import Store

ARMS = ("with positions", "without positions")


def paired_runs(settings: Paired, store: Store) -> tuple[list[FlatRun], list[FlatRun]]:
    """Every seed with positions, and the first few without."""
    return (
        flat_runs(store, settings.problems(), settings),
        flat_runs(store, settings.problems(settings.paired_seeds), settings, positions=False),
    )


def by_seed(runs: list[FlatRun], table: Callable[[FlatRun], pd.DataFrame]) -> pd.DataFrame:
    """Each run's table, one under another, with a column for the seed."""
    joined = pd.concat({run.problem.seed: table(run) for run in runs}, names=["seed"])
    return joined.reset_index("seed").reset_index(drop=True)


def by_arm(
    positioned: list[FlatRun], plain: list[FlatRun], table: Callable[[FlatRun], pd.DataFrame]
) -> pd.DataFrame:
    """The same for both arms, with a column that says which."""
    joined = pd.concat(
        {True: by_seed(positioned, table), False: by_seed(plain, table)}, names=["positions"]
    )
    return joined.reset_index("positions").reset_index(drop=True)
