"""One call of `discover`, from Python or the command line: read once, answer each target, save."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from firstcause.api.discovery import Discovery
from firstcause.api.options import Options
from firstcause.core.errors import InputError
from firstcause.core.progress import Progress, silent
from firstcause.core.spelling import counted
from firstcause.core.table import Table
from firstcause.discovery.answer import Answer
from firstcause.discovery.constraints import check_targets
from firstcause.discovery.discover import discover_table
from firstcause.discovery.lag_search import find_lags
from firstcause.discovery.statements import Statements
from firstcause.discovery.targets import discover_each
from firstcause.prediction.lagged import with_lagged_causes
from firstcause.reading.checks.redundancy import restates_batch
from firstcause.store.origin import describe_origin
from firstcause.store.save import Saver, check_early

if TYPE_CHECKING:
    from firstcause.prediction.predictor import Predictor


@dataclass(frozen=True, kw_only=True)
class Job:
    source: Any
    batch: Any
    options: Options
    table: Table
    targets: list[str]
    out: Path | None
    fit_predictor: bool
    force: bool

    @staticmethod
    def read(
        source: Any,
        targets: Sequence[str] | None,
        batch: Any,
        options: Options,
        *,
        out: str | os.PathLike[str] | None = None,
        fit_predictor: bool = False,
        force: bool = False,
    ) -> "Job":
        """Without `targets`, every usable column that varies within a batch is one."""
        folder = None if out is None else Path(out).expanduser()
        if fit_predictor and folder is None:
            raise InputError("--fit-predictor saves a model, so it needs a folder: add --out DIR.")
        check_targets(options.settings, targets)
        if folder is not None:
            check_early(folder, targets is not None and len(targets) == 1, fit_predictor, force)
        loaded = options.load(source, targets or (), batch)
        table = options.arrange(loaded, targets or ())
        if targets is None:
            names = [c.name for c in table.columns if not restates_batch(c, table.batch)]
        else:
            names = [table.names[table.index(target)] for target in targets]
        if len(table.columns) < 2 or not names:
            raise InputError(
                "No usable column is left beside the target. Add possible causes to the table, or "
                "check what --ignore leaves out."
            )
        if options.seek_lags and options.settings.takes_lags and (lags := find_lags(table, names)):
            options = replace(options, settings=replace(options.settings, lags=lags))
            note = (
                f"Found signs of a cause that acts {counted(lags, 'step')} later, and so looked "
                "that far back. --lags sets another number."
            )
            table = options.arrange(replace(loaded, notes=(*loaded.notes, note)), targets or ())
            names = [name for name in names if name in table.names]
        return Job(
            source=source,
            batch=batch,
            options=options,
            table=table,
            targets=list(dict.fromkeys(names)),
            out=folder,
            fit_predictor=fit_predictor,
            force=force,
        )

    def knowing(self, stated: Statements) -> "Job":
        """The same job on the table as it was read, with other knowledge."""
        return replace(self, options=self.options.knowing(stated))

    def preview(self, progress: Progress = silent) -> Answer:
        """The first target's answer from the evidence step alone. Nothing is saved."""
        settings = replace(self.options.settings, method="evidence", window=None, threshold=None)
        return discover_table(self.table, self.targets[0], settings, progress=progress)

    @property
    def finished(self) -> dict[str, Answer]:
        """The answers that an earlier run of the same command saved, which `run` reuses."""
        return {} if self._saver is None else self._saver.finished

    def run(
        self, jobs: int = 1, scheduler: str | None = None, progress: Progress = silent
    ) -> Iterator[Discovery]:
        """Yield each target's answer in order, once it is saved."""
        left = [target for target in self.targets if target not in self.finished]
        saver, settings = self._saver, self.options.settings
        fresh = discover_each(
            self.table, left, settings, jobs=jobs, scheduler=scheduler, progress=progress
        )
        results = []
        for target in self.targets:
            result = Discovery._of(self.finished.get(target) or next(fresh))
            if saver is not None and target not in self.finished:
                predictor = self._fit(result, progress) if self.fit_predictor else None
                progress("Writing the report", 0, 1)
                saver.save(result, predictor)
            results.append(result)
            yield result
        if left:
            next(fresh, None)  # lets the workers shut down in good order
        if saver is not None:
            saver.finish(results)

    @cached_property
    def _saver(self) -> Saver | None:
        if self.out is None:
            return None
        read = self.batch, self.options.ignore, self.options.reading, self.options.settings
        origin = describe_origin(self.source, self.table, *read, self.fit_predictor)
        return Saver(self.out, self.table, self.targets, origin, self.force)

    def _fit(self, result: Discovery, progress: Progress) -> "Predictor":
        from firstcause.prediction.training import fit_predictor  # JAX is slow to import

        seed, device = self.options.settings.seed, self.options.settings.device
        table, finding = with_lagged_causes(self.table, result)
        return fit_predictor(table, finding, seed=seed, device=device, progress=progress)
