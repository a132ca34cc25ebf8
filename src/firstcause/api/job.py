"""One call of `discover`, from Python or the command line: read once, answer each target, save."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from firstcause.api.discovery import Discovery
from firstcause.core.errors import InputError
from firstcause.core.progress import Progress, silent
from firstcause.core.table import Table
from firstcause.core.text import in_words
from firstcause.discovery.arrangement import arrange
from firstcause.discovery.settings import Settings
from firstcause.discovery.targets import discover_each
from firstcause.prediction.lagged import with_lagged_causes
from firstcause.reading.checks.redundancy import restates_batch
from firstcause.reading.load import load_table
from firstcause.reading.options import ReadOptions
from firstcause.store.origin import describe_origin
from firstcause.store.save import Saver, check_early

if TYPE_CHECKING:
    from firstcause.prediction.predictor import Predictor


@dataclass(frozen=True)
class Job:
    table: Table
    targets: list[str]
    settings: Settings
    saver: Saver | None
    fit_predictor: bool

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
        """Without `targets`, every usable column that varies within a batch is one."""
        if fit_predictor and out is None:
            raise InputError("--fit-predictor saves a model, so it needs a folder: add --out DIR.")
        if settings.require and (targets is None or len(targets) > 1):
            raise InputError(
                "--require speaks of one target's parents. For several, use edges in --knowledge."
            )
        needing = {"every": settings.every, "lags": settings.lags, "date-order": options.date_order}
        needing["time-of-day"] = options.time_of_day
        for flag, value in needing.items():
            if value and options.time is None:
                raise InputError(
                    f"--{flag} needs the rows in order. Name their column with --time."
                )
        if out is not None:
            out = out.expanduser()
            check_early(out, targets is not None and len(targets) == 1, fit_predictor, force)
        settings = replace(
            settings,
            forbid=tuple(name for name in settings.forbid if name not in ignore),
            knowledge=settings.knowledge.without(ignore),
        )
        keep = [*settings.require, *settings.knowledge.linked]
        table = load_table(
            source, targets=targets or (), batch=batch, ignore=ignore, keep=keep, options=options
        )
        needed = [table.names[table.index(name)] for name in (*(targets or ()), *keep)]
        table = arrange(table, settings, needed)
        if ignore:
            note = f"Left out on request: {in_words(ignore, most=30)}."
            table = replace(table, notes=(*table.notes, note))
        if targets is None:
            names = [c.name for c in table.columns if not restates_batch(c, table.batch)]
        else:
            names = [table.names[table.index(target)] for target in targets]
        if len(table.columns) < 2 or not names:
            raise InputError(
                "No usable column is left beside the target. Add possible causes to the table, or "
                "check what --ignore leaves out."
            )
        names, saver = list(dict.fromkeys(names)), None
        if out is not None:
            origin = describe_origin(source, table, batch, ignore, options, settings, fit_predictor)
            saver = Saver(out, table, names, origin, force)
        return Job(table, names, settings, saver, fit_predictor)

    @property
    def finished(self) -> dict[str, Discovery]:
        """The answers that an earlier run of the same command saved, which `run` reuses."""
        return {} if self.saver is None else self.saver.finished

    def run(
        self, jobs: int = 1, scheduler: str | None = None, progress: Progress = silent
    ) -> Iterator[Discovery]:
        """Yield each target's answer in order, once it is saved."""
        left = [target for target in self.targets if target not in self.finished]
        fresh = discover_each(
            self.table, left, self.settings, jobs=jobs, scheduler=scheduler, progress=progress
        )
        results = []
        for target in self.targets:
            result = self.finished.get(target) or Discovery.of(next(fresh))
            if self.saver is not None and target not in self.finished:
                predictor = self._fit(result, progress) if self.fit_predictor else None
                progress("Writing the report", 0, 1)
                self.saver.save(result, predictor)
            results.append(result)
            yield result
        if left:
            next(fresh, None)  # lets the workers shut down in good order
        if self.saver is not None:
            self.saver.finish(results)

    def _fit(self, result: Discovery, progress: Progress) -> "Predictor":
        from firstcause.prediction.predictor import fit_predictor  # JAX is slow to import

        seed, device = self.settings.seed, self.settings.device
        table, finding = with_lagged_causes(self.table, result)
        return fit_predictor(table, finding, seed=seed, device=device, progress=progress)
