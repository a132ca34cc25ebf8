"""Running the methods on the tables that have no record yet."""

import importlib
import io
import logging
import time
import warnings
from collections.abc import Callable, Sequence
from contextlib import redirect_stderr
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.accuracy.cases import load_case
from benchmarks.accuracy.changes import changed, changed_label
from benchmarks.accuracy.families import Family
from benchmarks.accuracy.limit import OutOfTime, cpu_limit
from benchmarks.accuracy.ours import Method, run_ours
from benchmarks.accuracy.peers import PEERS, Answers, Inapplicable
from benchmarks.accuracy.preparation import prepared
from benchmarks.accuracy.records import Record, Status, Store
from benchmarks.accuracy.tuning import chosen_setting, label, tuning_tables
from firstcause import InputError
from firstcause.core.parallel import run_tasks
from firstcause.core.progress import Progress, silent

TRIAL_TABLES = 3
"""A peer that finishes none of a family's first tables is spared the rest."""

Task = TypeVar("Task")


@dataclass(frozen=True)
class _PeerTask:
    family: Family
    seed: int
    data: Path | None
    peer: str
    setting: str


@dataclass(frozen=True)
class _OurTask:
    family: Family
    seed: int
    data: Path | None
    method: Method
    change: str | None


@dataclass(frozen=True)
class Runner:
    store: Store
    data: Path | None
    jobs: int = 1
    scheduler: str | None = None
    progress: Progress = silent

    def run_ours(
        self,
        family: Family,
        seeds: Sequence[int],
        methods: Sequence[Method],
        change: str | None = None,
    ) -> None:
        tasks = [
            _OurTask(family, seed, self.data, method, change)
            for seed in seeds
            for method in methods
            if not self._has(family, seed, changed_label(method, change))
        ]
        self._run(_our_record, tasks, f"{family.name}: {changed_label('firstcause', change)}")

    def run_peer(self, family: Family, seeds: Sequence[int], peer: str) -> None:
        tune = partial(self._run_setting, *tuning_tables(peer, family), peer)
        setting = chosen_setting(peer, family, self.store, tune)
        name = label(peer, setting)
        self._run_setting(family, seeds[:TRIAL_TABLES], peer, setting)
        trial = self.store.load_all(family.name, seeds[:TRIAL_TABLES], name)
        if any(record.status == "done" for record in trial):
            self._run_setting(family, seeds, peer, setting)

    def _run_setting(self, family: Family, seeds: Sequence[int], peer: str, setting: str) -> None:
        name = label(peer, setting)
        tasks = [
            _PeerTask(family, seed, self.data, peer, setting)
            for seed in seeds
            if not self._has(family, seed, name)
        ]
        self._run(_peer_record, tasks, f"{family.name}: {name}")

    def _has(self, family: Family, seed: int, method: str) -> bool:
        return self.store.path(family.name, seed, method).is_file()

    def _run(self, work: Callable[[Task], Record], tasks: list[Task], stage: str) -> None:
        if not tasks:
            return
        outcomes = run_tasks(work, tasks, jobs=self.jobs, scheduler=self.scheduler)
        for done, record in enumerate(outcomes, 1):
            self.store.save(record)
            self.progress(stage, done, len(tasks))


def _our_record(task: _OurTask) -> Record:
    problem, truth = load_case(task.family, task.seed, task.data)
    seed = 0
    if task.change is not None:
        problem, seed = changed(problem, task.change, np.random.default_rng(task.seed))
    answers, seconds = run_ours(problem, task.method, seed)
    name = changed_label(task.method, task.change)
    return Record(task.family.name, task.seed, name, "done", seconds, truth, answers)


def _peer_record(task: _PeerTask) -> Record:
    peer, family = PEERS[task.peer], task.family
    problem, truth = load_case(family, task.seed, task.data)
    setting, _, preparation = task.setting.partition("+")
    answers: Answers = {}
    status: Status = "done"
    note = ""
    # Peers warn, log and draw progress bars whatever they are told.
    with warnings.catch_warnings(), redirect_stderr(io.StringIO()):
        warnings.simplefilter("ignore")
        try:
            importlib.import_module(peer.module)
        except ImportError as error:
            raise InputError(
                f'{task.peer} is not installed. Run pip install ".[benchmark]", or choose other '
                "methods with --methods."
            ) from error
        logging.getLogger("pgmpy").setLevel(logging.ERROR)
        with threadpool_limits(1):
            start = time.process_time()
            try:
                with cpu_limit(family.cpu_seconds):
                    answers = peer.run(prepared(problem, preparation), setting)
            except OutOfTime:
                answers, status = {}, "timeout"
            except Inapplicable as reason:
                status, note = "inapplicable", str(reason)
            except Exception as error:  # A peer's crash is a result, and is reported as one.
                status, note = "failed", repr(error)
            seconds = time.process_time() - start
    name = label(task.peer, task.setting)
    return Record(family.name, task.seed, name, status, seconds, truth, answers, note)
