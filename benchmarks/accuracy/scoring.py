"""From stored answers to the figures of one method on one family."""

from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass
from itertools import compress
from statistics import fmean, median, stdev
from typing import Any

import pandas as pd
from sklearn.metrics import adjusted_rand_score, average_precision_score

from benchmarks.accuracy.records import Record

SURE = 0.9
LIKELY = 0.5

Pair = tuple[set[tuple[str, str]], set[tuple[str, str]]]
"""What was named and what is true, as (column, target) pairs."""


@dataclass(frozen=True)
class Score:
    tables: int
    unfinished: int
    """Tables on which the method ran out of time or failed. Its F1 there is 0."""
    f1: float
    f1_error: float | None
    """The standard error over tables."""
    lenient_f1: float
    """F1 if every undecided column, or undirected neighbour, were named too."""
    precision: float | None
    boundary_f1: float | None
    wrong_runs: float
    """The share of targets for which a non-parent is named."""
    undecided: float | None
    """The share of true parents left undecided."""
    cpu_seconds: float
    """The median over tables."""
    runs: int
    """One for each target of each table."""
    likely_f1: float | None = None
    """F1 of the columns above `LIKELY`. From here on, None for a method without probabilities."""
    average_precision: float | None = None
    """The mean over the tables that have a true parent."""
    sure_wrong_runs: int | None = None
    """The runs in which a non-parent reaches `SURE`."""
    sure_claims: int | None = None
    sure_right: int | None = None


def f1(named: Collection[Hashable], true: Collection[Hashable]) -> float:
    """To name nothing where there is nothing is a perfect answer."""
    return 2 * len({*named} & {*true}) / (len(named) + len(true)) if named or true else 1.0


def score(records: Sequence[Record]) -> Score | None:
    """F1 pools the targets of a table, then averages over tables. None if no table finished."""
    tried = [record for record in records if record.status in ("done", "timeout", "failed")]
    done = [record for record in tried if record.status == "done"]
    if not done:
        return None
    parents = [_pair(record, "parents", "parents") for record in tried]
    finished = [record.status == "done" for record in tried]
    each = [f1(*pair) * counts for pair, counts in zip(parents, finished, strict=True)]
    open_ = [_pair(record, "undecided", "parents") for record in tried]
    lenient = [f1(n | u, t) for (n, t), (u, _) in zip(parents, open_, strict=True)]
    has_boundary = all(a.boundary is not None for record in done for a in record.answers.values())
    boundary = sum(f1(*_pair(record, "boundary", "boundary")) for record in done) / len(tried)
    wrong = sum(len({target for _, target in named - true}) for named, true in parents)
    runs = sum(len(record.truth) for record in tried)
    return Score(
        tables=len(tried),
        unfinished=len(tried) - len(done),
        f1=fmean(each),
        f1_error=stdev(each) / len(each) ** 0.5 if len(each) > 1 else None,
        lenient_f1=sum(compress(lenient, finished)) / len(tried),
        precision=_share(sum(len(n & t) for n, t in parents), sum(len(n) for n, _ in parents)),
        boundary_f1=boundary if has_boundary else None,
        wrong_runs=wrong / runs,
        undecided=_share(sum(len(u & t) for u, t in open_), sum(len(t) for _, t in open_)),
        cpu_seconds=median(record.cpu_seconds for record in tried),
        runs=runs,
        **_probability_scores(done),
    )


def chances(records: Sequence[Record]) -> pd.DataFrame:
    """A row for each column of each run: its `p_parent`, and whether it `is_parent`.

    `table` is the record's place. A true parent that the method set aside has probability 0.
    """
    rows = [
        (table, target, chance, name in parents)
        for table, record in enumerate(records)
        for target, answer in record.answers.items()
        if answer.p_parent
        for parents in [record.truth[target].parents]
        for name, chance in (dict.fromkeys(parents, 0.0) | answer.p_parent).items()
    ]
    frame = pd.DataFrame(rows, columns=["table", "target", "p_parent", "is_parent"])
    return frame.astype({"p_parent": float, "is_parent": bool})


def rand_indices(records: Sequence[Record]) -> list[float]:
    """The adjusted Rand index of each run that groups batches whose environments are known."""
    indices = []
    for record in records:
        for target, answer in record.answers.items():
            true = record.truth[target].environments
            if true and answer.environments is not None:
                group = {b: at for at, batches in enumerate(answer.environments) for b in batches}
                indices.append(adjusted_rand_score([*true.values()], [group[b] for b in true]))
    return indices


def ceiling(records: Sequence[Record]) -> float | None:
    """The F1 of an oracle that names just the parents that the true graph and shifts orient."""
    each = [
        f1({(name, target) for name in one.identified}, {(name, target) for name in one.parents})
        for record in records
        for target, one in record.truth.items()
        if one.identified is not None
    ]
    return fmean(each) if each else None


def _probability_scores(records: Sequence[Record]) -> dict[str, Any]:
    if not any(answer.p_parent for record in records for answer in record.answers.values()):
        return {}
    columns = chances(records)
    tables = [(one["is_parent"], one["p_parent"]) for _, one in columns.groupby("table")]
    precisions = [average_precision_score(true, said) for true, said in tables if true.any()]
    sure = columns[columns["p_parent"] >= SURE]
    return {
        "likely_f1": fmean(
            f1(said.index[said > LIKELY].tolist(), true.index[true].tolist())
            for true, said in tables
        ),
        "average_precision": fmean(precisions) if precisions else None,
        "sure_wrong_runs": len(sure[~sure["is_parent"]].drop_duplicates(["table", "target"])),
        "sure_claims": len(sure),
        "sure_right": int(sure["is_parent"].sum()),
    }


def _pair(record: Record, said: str, true: str) -> Pair:
    return (
        {(name, t) for t, answer in record.answers.items() for name in getattr(answer, said) or ()},
        {(name, t) for t, expected in record.truth.items() for name in getattr(expected, true)},
    )


def _share(part: int, whole: int) -> float | None:
    return part / whole if whole else None
