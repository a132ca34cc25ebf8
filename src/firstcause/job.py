"""One call of `discover`, from Python or the command line: read once, answer each target, save."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from firstcause.discovery.result import Discovery
from firstcause.discovery.settings import Settings
from firstcause.discovery.targets import discover_each
from firstcause.errors import InputError
from firstcause.progress import Progress, silent
from firstcause.tables.load import load_table
from firstcause.tables.options import ReadOptions
from firstcause.tables.table import Table


@dataclass(frozen=True)
class Job:
    table: Table
    targets: list[str]
    settings: Settings
    out: Path | None
    fit_predictor: bool
    force: bool

    @staticmethod
    def read(
        source: Any,
        targets: Sequence[str] | None,
        batch: Any,
        ignore: Sequence[str],
        options: ReadOptions,
        settings: Settings,
        out: Path | None,
        fit_predictor: bool,
        force: bool,
    ) -> "Job":
        """Without `targets`, every usable column is one."""
        if fit_predictor and out is None:
            raise InputError("--fit-predictor saves a model, so it needs a folder: add --out DIR.")
        if settings.require and (targets is None or len(targets) > 1):
            raise InputError("--require speaks of one target's parents. Run each target by itself.")
        table = load_table(
            source,
            targets=targets or (),
            batch=batch,
            ignore=ignore,
            keep=[*settings.require, *(name for name in settings.forbid if name not in ignore)],
            options=options,
        )
        names = table.names if targets is None else [table.names[table.index(t)] for t in targets]
        if len(table.columns) < 2:
            raise InputError(
                "No usable column is left beside the target. Add possible causes to the table, or "
                "check what --ignore leaves out."
            )
        return Job(table, list(dict.fromkeys(names)), settings, out, fit_predictor, force)

    def run(
        self, jobs: int = 1, scheduler: str | None = None, progress: Progress = silent
    ) -> Iterator[Discovery]:
        """Yield each target's answer in order."""
        yield from discover_each(
            self.table,
            self.targets,
            self.settings,
            jobs=jobs,
            scheduler=scheduler,
            progress=progress,
        )
