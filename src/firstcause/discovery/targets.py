"""Several targets of one table: sharing the statistics, in parallel, and their combined graph."""

import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from firstcause.discovery.discover import discover_table, gather
from firstcause.discovery.result import Discovery
from firstcause.discovery.scores.local import LocalScores
from firstcause.discovery.settings import Settings
from firstcause.parallel import run_tasks
from firstcause.progress import Progress, silent
from firstcause.tables.table import Table

if TYPE_CHECKING:
    import pandas as pd

_shared: dict[str, LocalScores] = {}
"""A worker's statistics for the latest table, which its later targets reuse."""


@dataclass(frozen=True)
class _Task:
    key: str
    table: Table
    target: str
    settings: Settings


def discover_each(
    table: Table,
    targets: Sequence[str],
    settings: Settings,
    *,
    jobs: int = 1,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> Iterator[Discovery]:
    """Yield each target's answer in order, as soon as it is ready."""
    if scheduler is None and (jobs == 1 or (len(targets) == 1 and jobs > 0)):
        scores = gather(table, settings)
        for target in targets:

            def named(stage: str, done: int, total: int, target: str = target) -> None:
                progress(f"{target}: {stage}" if len(targets) > 1 else stage, done, total)

            yield discover_table(table, target, settings, scores=scores, progress=named)
        return
    key = uuid.uuid4().hex
    tasks = [_Task(key, table, target, settings) for target in targets]
    progress("Targets", 0, len(tasks))
    for done, result in enumerate(run_tasks(_work, tasks, jobs=jobs, scheduler=scheduler), 1):
        progress("Targets", done, len(tasks))
        yield replace(result, _table=table)


def _work(task: _Task) -> Discovery:
    scores = _shared.get(task.key)
    if scores is None:
        _shared.clear()
        scores = _shared[task.key] = gather(task.table, task.settings)
    result = discover_table(task.table, task.target, task.settings, scores=scores)
    return replace(result, _table=None)


def combined_edges(results: Sequence[Discovery]) -> "pd.DataFrame":
    """Every named parent and undecided link of `results`, each pair of columns once.

    An edge is `directed` unless it is undecided, or each end was named a parent of the other.
    """
    import pandas as pd

    edges: dict[frozenset[str], tuple[str, str, float | None, bool]] = {}
    for result in results:
        for edge in result._edges:
            ends = frozenset((edge.cause, edge.effect))
            if result.target not in ends or (edge.directed and edge.effect != result.target):
                continue
            earlier = edges.get(ends)
            if earlier is None or (edge.directed and not earlier[3]):
                edges[ends] = (edge.cause, edge.effect, edge.probability, edge.directed)
            elif edge.directed:
                edges[ends] = (*earlier[:3], False)
    return pd.DataFrame(edges.values(), columns=["cause", "effect", "probability", "directed"])
