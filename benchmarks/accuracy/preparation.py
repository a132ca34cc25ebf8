"""What a careful user would do to a table before giving it to a peer."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import ndtri
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer

from benchmarks.accuracy.cases import Problem

_MOST_DEVIATIONS = 4.0
_JITTER = 0.01


def _ranks(numbers: pd.DataFrame, batch: pd.Series) -> pd.DataFrame:
    """Normal scores."""
    return ndtri(numbers.rank() / (numbers.count() + 1))


def _logs(numbers: pd.DataFrame, batch: pd.Series) -> pd.DataFrame:
    """log(x) of a positive column, and log(1 + x) of one that reaches zero."""
    return numbers.apply(lambda x: x if x.min() < 0 else np.log(x + (x.min() == 0)))


def _trimmed(numbers: pd.DataFrame, batch: pd.Series) -> pd.DataFrame:
    """Without the rows in which a cell lies far from its batch's median."""
    distance = (numbers - numbers.groupby(batch).transform("median")).abs()
    spread = distance.groupby(batch).transform("median") / ndtri(0.75)
    return numbers[~(distance > _MOST_DEVIATIONS * spread).any(axis=1)]


def _differences(numbers: pd.DataFrame, batch: pd.Series) -> pd.DataFrame:
    """Each row minus the one before, plus its batch's mean, which keeps the shifts in view."""
    groups = numbers.groupby(batch)
    return (groups.diff() + groups.transform("mean"))[batch.duplicated()]


_PREPARATIONS: dict[str, Callable[[pd.DataFrame, pd.Series], pd.DataFrame]] = {
    "": lambda numbers, batch: numbers,
    "complete": lambda numbers, batch: numbers.dropna(),
    "ranks": _ranks,
    "logs": _logs,
    "trimmed": _trimmed,
    "differences": _differences,
}


def prepared(problem: Problem, preparation: str) -> Problem:
    """The problem after `preparation`, with no gaps and no exact linear relation left in it."""
    numbers = problem.frame.drop(columns=problem.categorical)
    if numbers.empty:
        return problem
    numbers = _PREPARATIONS[preparation](numbers, problem.frame[problem.batch])
    frame = problem.frame.loc[numbers.index].dropna(subset=problem.categorical)
    numbers, batch = numbers.loc[frame.index], frame[problem.batch]
    numbers = (numbers - numbers.mean()) / numbers.std()
    if numbers.isna().any(axis=None):
        known = np.column_stack([numbers, pd.get_dummies(batch, drop_first=True)])
        imputer = IterativeImputer(
            sample_posterior=True, max_iter=5, skip_complete=True, random_state=0
        )
        numbers[:] = imputer.fit_transform(known)[:, : numbers.shape[1]]
    within = numbers - numbers.groupby(batch).transform("mean")
    if np.linalg.eigvalsh(np.atleast_2d(within.cov()))[0] < _JITTER**4:
        # A formula, or a column that is constant in each batch, makes a Gaussian score infinite.
        numbers += np.random.default_rng(0).normal(0, _JITTER, numbers.shape)
    return replace(problem, frame=frame.assign(**numbers).reset_index(drop=True))
