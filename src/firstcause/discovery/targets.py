"""Several targets of one table: sharing the statistics, or in parallel."""

import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from firstcause.core.parallel import run_tasks
from firstcause.core.progress import Progress, silent
from firstcause.core.table import Table
from firstcause.discovery.answer import Answer
from firstcause.discovery.discover import discover_table, gather
from firstcause.discovery.settings import Settings
from firstcause.evidence.evidence import Weigher
from firstcause.evidence.lags import LaggedWeigher

_shared: dict[str, Weigher | LaggedWeigher] = {}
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
) -> Iterator[Answer]:
    """Yield each target's answer in order, as soon as it is ready."""
    if scheduler is None and (jobs == 1 or (len(targets) == 1 and jobs > 0)):
        weigher = gather(table, settings)
        for target in targets:

            def named(stage: str, done: int, total: int, target: str = target) -> None:
                progress(f"{target}: {stage}" if len(targets) > 1 else stage, done, total)

            yield discover_table(table, target, settings, weigher=weigher, progress=named)
        return
    key = uuid.uuid4().hex
    tasks = [_Task(key, table, target, settings) for target in targets]
    progress("Targets", 0, len(tasks))
    for done, result in enumerate(run_tasks(_work, tasks, jobs=jobs, scheduler=scheduler), 1):
        progress("Targets", done, len(tasks))
        yield replace(result, _table=table)


def _work(task: _Task) -> Answer:
    weigher = _shared.get(task.key)
    if weigher is None:
        _shared.clear()
        weigher = _shared[task.key] = gather(task.table, task.settings)
    result = discover_table(task.table, task.target, task.settings, weigher=weigher)
    return replace(result, _table=None)
