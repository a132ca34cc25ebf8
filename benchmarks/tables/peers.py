"""What FLOP, BOSS and a regression name on a real table, under each of their settings."""

import numpy as np
import pandas as pd
import statsmodels.api as sm

from benchmarks.accuracy.cases import Problem
from benchmarks.accuracy.limit import OutOfTime, cpu_limit
from benchmarks.accuracy.peers import PEERS
from benchmarks.accuracy.preparation import prepared
from benchmarks.tables.ours import Claims
from benchmarks.tables.truth import RealTable

_SETTINGS = {
    "flop": [f"{batch}:{penalty}" for batch in ("pooled", "centred") for penalty in (1, 2, 4)],
    "boss": ["dg:1", "dg:2", "cg:1", "cg:2"],
}
_MOST_LEVELS = 15
_MOST_ROWS = 5000
_CPU_SECONDS = 20
_BATCH = "the batch"
_T_OF_TWO = 0.0455


def peer_claims(table: RealTable, peer: str) -> Claims:
    """FLOP's model is linear, so it gets an indicator for each category but the first."""
    frame, owners = _usable(table), {}
    words = list(frame.select_dtypes(exclude="number").columns.drop(_BATCH))
    if peer == "flop":
        frame, owners = _indicators(frame, words, table.target)
        words = []
    problem = prepared(Problem(frame, _BATCH, [table.target], [_BATCH, *words]), "")
    claims = {}
    for setting in _SETTINGS[peer]:
        try:
            with cpu_limit(_CPU_SECONDS):
                parents = PEERS[peer].run(problem, setting)[table.target].parents
        except OutOfTime:
            parents = []
        claims[f"{PEERS[peer].title} {setting}"] = [owners.get(name, name) for name in parents]
    return claims


def regression_claims(table: RealTable) -> Claims:
    """Least squares with batch intercepts. A column is named at the level of t = 2."""
    frame = _usable(table, table.frame.shape[0])
    earlier = [name for name in frame if table.came_first(name) is not False]
    return {
        "regression": _significant(frame, table.target),
        "regression, ordered": _significant(frame[earlier], table.target),
    }


def _significant(frame: pd.DataFrame, target: str) -> list[str]:
    words = list(frame.select_dtypes(exclude="number").columns.drop(_BATCH))
    frame, owners = _indicators(frame, words, target)
    batch = frame.pop(_BATCH)
    frame = frame.fillna(frame.mean())
    frame -= (
        frame.groupby(batch).transform("mean")
        if batch.nunique() < len(frame) / 10
        else frame.mean()
    )
    outcome = frame.pop(target)
    frame = frame.loc[:, frame.std() > 1e-9]
    if frame.empty:
        return []
    fit = sm.OLS(outcome, frame / frame.std()).fit()
    owner = np.array([owners.get(name, name) for name in frame])
    tests = {name: fit.f_test(np.eye(len(owner))[owner == name]) for name in dict.fromkeys(owner)}
    return [str(name) for name, test in tests.items() if test.pvalue < _T_OF_TWO]


def _usable(table: RealTable, most_rows: int = _MOST_ROWS) -> pd.DataFrame:
    """Without names, dates and constants. A gap among categories is one more category."""
    frame = table.frame.dropna(subset=table.target)
    frame = frame.sample(min(len(frame), most_rows), random_state=0).reset_index(drop=True)
    batch = frame[table.batch].astype(str) if table.batch else "all"
    frame = frame.drop(columns=[name for name in table.design.values() if name])
    words = frame.select_dtypes(exclude="number").fillna("missing").astype(str)
    frame = frame.assign(**words).drop(columns=words.columns[words.nunique() > _MOST_LEVELS])
    return frame.loc[:, frame.nunique() > 1].assign(**{_BATCH: batch})


def _indicators(
    frame: pd.DataFrame, words: list[str], target: str
) -> tuple[pd.DataFrame, dict[str, str]]:
    """A categorical target becomes whether a row is of its commonest category."""
    frame, owners = frame.copy(), {}
    for name in words:
        values = frame.pop(name)
        if name == target:
            frame[name] = (values == values.mode()[0]) * 1.0
            continue
        added = pd.get_dummies(values, prefix=name, drop_first=True, dtype=float)
        frame, owners = frame.join(added), owners | dict.fromkeys(added.columns, name)
    return frame, owners
