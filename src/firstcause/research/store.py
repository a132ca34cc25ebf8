"""Finished work and checkpoints on disk, so that studies share runs and resume."""

import hashlib
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from safetensors import SafetensorError
from safetensors.numpy import load, save

from firstcause.core.errors import InputError
from firstcause.core.files import atomic_path
from firstcause.core.parallel import run_tasks
from firstcause.core.progress import Progress, silent
from firstcause.models.runtime import on_device

Arrays = dict[str, NDArray[Any]]
Task = TypeVar("Task")


@dataclass(frozen=True)
class Checkpoint:
    """Where one task keeps its unfinished state. Without a path, nothing is kept."""

    path: Path | None = None
    report: Callable[[float], None] | None = None

    def load(self) -> Arrays | None:
        """The last state saved, if any."""
        return None if self.path is None else _read(self.path)

    def save(self, state: Mapping[str, ArrayLike]) -> None:
        if self.path is not None:
            _write(self.path, state)

    def progress(self, done: int, total: int) -> None:
        if self.report is not None:
            self.report(done / total)


@dataclass(frozen=True)
class Store:
    """Runs tasks at most once. With `fresh`, it ignores what earlier commands left in `folder`."""

    folder: Path
    jobs: int = 1
    scheduler: str | None = None
    progress: Progress = silent
    fresh: bool = False
    device: str = "auto"
    computed: set[Path] = field(default_factory=set)
    reused: set[Path] = field(default_factory=set)

    def map(
        self,
        work: Callable[[Task, Checkpoint], Mapping[str, ArrayLike]],
        tasks: Sequence[Task],
        stage: str = "Training",
    ) -> list[Arrays]:
        """`work(task, checkpoint)` for each task, from disk where it has already run.

        `work` is a module-level function. A task is a frozen dataclass of plain values that
        settles the outcome, since it and the function's name are all that identify the run.
        """
        paths = [self.folder.absolute() / f"{_key(work, task)}.safetensors" for task in tasks]
        outcomes: dict[Path, Arrays] = {}
        waiting: dict[Path, Task] = {}
        for path, task in zip(paths, tasks, strict=True):
            if self.fresh and path not in self.computed:
                _unfinished(path).unlink(missing_ok=True)
                waiting[path] = task
            elif (stored := _read(path)) is None:
                waiting[path] = task
            else:
                outcomes[path] = stored
                if path not in self.computed:
                    self.reused.add(path)

        def report(done: int, share: float) -> None:
            self.progress(stage, round(100 * (done + share)), 100 * len(waiting))

        # A progress callback cannot cross to another process.
        here = self.scheduler is None and (self.jobs == 1 or len(waiting) == 1)
        jobs = [
            (task, path, Checkpoint(_unfinished(path), partial(report, done) if here else None))
            for done, (path, task) in enumerate(waiting.items())
        ]
        if jobs:
            report(0, 0)
            finished = run_tasks(
                partial(_run, work, self.device), jobs, jobs=self.jobs, scheduler=self.scheduler
            )
            for done, (path, outcome) in enumerate(zip(waiting, finished, strict=True)):
                if self.scheduler is not None:
                    # The worker's disk may not be this one.
                    _write(path, outcome)
                outcomes[path] = outcome
                self.computed.add(path)
                report(done, 1)
        return [outcomes[path] for path in paths]


def _run(
    work: Callable[[Task, Checkpoint], Mapping[str, ArrayLike]],
    device: str,
    job: tuple[Task, Path, Checkpoint],
) -> Arrays:
    task, path, checkpoint = job
    with on_device(device):
        outcome = {name: np.asarray(array) for name, array in work(task, checkpoint).items()}
    _write(path, outcome)
    _unfinished(path).unlink(missing_ok=True)
    return outcome


def _key(work: Callable[..., object], task: Any) -> str:
    identity = [version("firstcause"), work.__module__, work.__name__, asdict(task)]
    digest = hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()
    return f"{work.__name__.strip('_')}-{digest[:16]}"


def _unfinished(path: Path) -> Path:
    return path.with_suffix(".unfinished.safetensors")


def _read(path: Path) -> Arrays | None:
    """A damaged file counts as absent, since its work can be done again."""
    try:
        return load(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError, SafetensorError):
        return None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Choose another folder.") from error


def _write(path: Path, arrays: Mapping[str, ArrayLike]) -> None:
    dense = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    with atomic_path(path) as scratch:
        scratch.write_bytes(save(dense, metadata={"format": "1"}))
