"""The benchmark's scores for any function that gives each column a probability.

scores = evaluate(my_function, ["messy"], range(10))
scores.loc["messy", ["f1", "average_precision", "sure_wrong_runs", "runs"]]
"""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path

import pandas as pd

from benchmarks.accuracy.cases import load_case
from benchmarks.accuracy.families import FAMILIES, choose
from benchmarks.accuracy.records import Answer, Record
from benchmarks.accuracy.scoring import score

PARENT = 0.75
"""The probability from which `discover` names a parent."""

Finder = Callable[[pd.DataFrame, str, str], Mapping[str, float]]
"""From a frame, its target and its batch column to each other column's `p_parent`."""


def evaluate(
    find: Finder, families: Iterable[str], seeds: range, data: Path | None = None
) -> pd.DataFrame:
    """`families` are names of families or groups. The result is that of `summary`."""
    return summary(records_of(find, families, seeds, data))


def records_of(
    find: Finder, families: Iterable[str], seeds: range, data: Path | None = None
) -> list[Record]:
    """Nothing is stored. `reliability(chances(records))` gives the calibration."""
    records = []
    for family in choose(families):
        for seed in family.seeds(seeds):
            problem, truth = load_case(family, seed, data)
            start = time.process_time()
            answers = {
                t: answer_from(find(problem.frame, t, problem.batch)) for t in problem.targets
            }
            seconds = time.process_time() - start
            records.append(Record(family.name, seed, "ablation", "done", seconds, truth, answers))
    return records


def summary(records: Sequence[Record]) -> pd.DataFrame:
    """The fields of `Score`, with a row for each family and then one for each group."""
    parts: dict[str, list[Record]] = {}
    for record in records:
        parts.setdefault(record.family, []).append(record)
    for record in records:
        parts.setdefault(FAMILIES[record.family].group, []).append(record)
    scores = {name: asdict(found) for name, part in parts.items() if (found := score(part))}
    return pd.DataFrame.from_dict(scores, orient="index")


def answer_from(probabilities: Mapping[str, float]) -> Answer:
    p_parent = {name: float(chance) for name, chance in probabilities.items()}
    parents = sorted(name for name, chance in p_parent.items() if chance >= PARENT)
    return Answer(parents, boundary=None, p_parent=p_parent)
