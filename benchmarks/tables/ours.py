"""What firstcause names on a real table: alone, with knowledge, and beside decoys."""

from typing import Any

import numpy as np
import pandas as pd

import firstcause
from benchmarks.tables.truth import RealTable
from firstcause.discovery.questions import Interview

Claims = dict[str, list[str]]
"""For each row of the report, the columns that are named."""

ANSWERS = 3
_COPY_NOISE = 0.5


def discover(table: RealTable, frame: pd.DataFrame | None = None, **known: Any) -> Any:
    frame = table.frame if frame is None else frame
    return firstcause.discover(frame, table.target, method="evidence", **table.design, **known)


def unaided(table: RealTable) -> Claims:
    found = discover(table)
    p_parent, p_linked = found.variables["p_parent"], found.variables["p_linked"]
    return {
        "sure": [name for name in found.parents if p_parent[name] >= 0.9],
        "named": found.parents,
        "likely": found.likely_parents,
        "linked": p_linked.index[p_linked > 0.5].tolist(),
    }


def with_order(table: RealTable) -> Claims:
    return {"ordered": discover(table, knowledge={"tiers": table.tiers}).parents}


def with_answers(table: RealTable) -> Claims:
    """As `--ask` goes, with true answers. Where the time order does not say, it is "don't know"."""
    known: list[Any] = []
    interview, found = Interview(), discover(table)
    for _ in range(ANSWERS):
        if (question := interview.next(found._questions)) is None:
            break
        first = [table.came_first(column) for column in question.columns]
        if added := interview.record(question, False if False in first else all(first) or None):
            known.append(added)
            found = discover(table, knowledge=known)
    return {"answered": found.parents}


def linked_decoys(table: RealTable, rng: np.random.Generator) -> dict[str, bool]:
    """Whether a shuffled cause, and a cause plus noise of half its spread, are each linked."""
    causes = table.frame[[min(cause & set(table.frame)) for cause in table.causes]]
    decoys = {} if causes.empty else {"shuffled": rng.permutation(causes.iloc[:, 0])}
    for _, values in list(causes.select_dtypes("number").items())[:1]:
        decoys["noisy"] = values + rng.normal(0, _COPY_NOISE * values.std(), len(values))
    p_linked = discover(table, table.frame.assign(**decoys)).variables["p_linked"]
    return {name: bool(p_linked.get(name, 0) > 0.5) for name in decoys}


def randomised(table: RealTable, t: float, rng: np.random.Generator) -> float | None:
    """`p_parent` of an added coin flip, whose effect on a numeric target has exactly this `t`.

    With `t` of 0 the target is left as it is, so the estimate is whatever chance makes it.
    """
    frame = table.frame.dropna(subset=table.target).copy()
    if frame[table.target].dtype.kind not in "if" or (t and frame[table.target].nunique() < 20):
        return None
    arm, outcome = rng.integers(2, size=len(frame)), frame[table.target]
    if t:
        # Whatever follows the target would have to move with it.
        frame = frame.drop(
            columns=[
                c
                for c in frame
                if table.came_first(c) is not True
                and c not in (table.target, *table.design.values())
            ]
        )
        gap = outcome[arm == 1].mean() - outcome[arm == 0].mean()
        error = outcome.std() / (arm.std() * np.sqrt(len(arm)))
        frame[table.target] = outcome + arm * (t * error - gap)
    found = discover(table, frame.assign(coin=arm), randomised="coin")
    return float(found.variables["p_parent"]["coin"])
