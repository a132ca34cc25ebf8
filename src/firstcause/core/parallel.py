"""Independent tasks on local processes or a Dask cluster, with results in the tasks' order."""

import logging
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from firstcause.core.errors import InputError

Task = TypeVar("Task")
Outcome = TypeVar("Outcome")

_RESTARTS = 3
_CONNECT_SECONDS = 10
_SILENT_SECONDS = 5.0
_NO_WORKERS = (
    "Waiting: the Dask scheduler at %s has no workers. Start one with `dask worker %s`, or stop "
    "with Ctrl-C."
)


def run_tasks(
    work: Callable[[Task], Outcome],
    tasks: Sequence[Task],
    *,
    jobs: int = 1,
    scheduler: str | None = None,
) -> Iterator[Outcome]:
    """Yield `work(task)` for each task in order, each as soon as it is ready.

    `work` must depend on its task alone, since a task whose worker dies is run again. A caller
    that stores each outcome as it arrives loses no finished work to an interruption.
    """
    if jobs == 0 or jobs < -1:
        raise InputError(f"jobs must be a positive number, or -1 for every core, not {jobs}.")
    if scheduler is not None:
        return _on_cluster(work, tasks, scheduler)
    if jobs == 1 or len(tasks) < 2:
        return map(work, tasks)
    return _on_processes(work, tasks, jobs)


def _on_processes(
    work: Callable[[Task], Outcome], tasks: Sequence[Task], jobs: int
) -> Iterator[Outcome]:
    from concurrent.futures.process import BrokenProcessPool

    from joblib import Parallel, delayed

    done = 0
    for restarts_left in reversed(range(_RESTARTS + 1)):
        pool = Parallel(n_jobs=jobs, return_as="generator", batch_size=1)
        try:
            for outcome in pool(delayed(work)(task) for task in tasks[done:]):
                done += 1
                yield outcome
        except BrokenProcessPool:
            if not restarts_left:
                raise
        else:
            return


def _on_cluster(
    work: Callable[[Task], Outcome], tasks: Sequence[Task], scheduler: str
) -> Iterator[Outcome]:
    # joblib's Dask backend hands back nothing until every task has ended, so futures are used.
    try:
        import distributed
    except ImportError as error:
        raise InputError(
            'A scheduler needs Dask. Install the extra from a clone: pip install ".[dask]"'
        ) from error
    try:
        client: Any = distributed.Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {scheduler}. Start one with `dask scheduler` and pass "
            "the address that it prints."
        ) from error
    with client:
        # A cluster may start its workers only once it has tasks, so having none is no error.
        had_workers = True
        for future in client.map(work, tasks, pure=False):
            while not future.done():
                try:
                    future.exception(timeout=_SILENT_SECONDS)
                except TimeoutError:
                    has_workers = bool(client.nthreads())
                    if had_workers and not has_workers:
                        logging.getLogger("firstcause").warning(_NO_WORKERS, scheduler, scheduler)
                    had_workers = has_workers
            yield future.result()
