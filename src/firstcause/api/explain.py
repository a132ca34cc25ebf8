"""One call of `explain`, from Python or the command line: read, explain, save."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from firstcause.api.explanation import Explanation
from firstcause.api.options import Options
from firstcause.changes.comparison import Comparison
from firstcause.changes.explain import explain_table
from firstcause.core.errors import InputError
from firstcause.core.keywords import takes
from firstcause.core.progress import Progress, silent
from firstcause.core.spelling import column_name
from firstcause.core.table import SetAside, Table
from firstcause.discovery.statements import Statements
from firstcause.reading.load import load_table
from firstcause.reading.options import ReadOptions, listed
from firstcause.reading.typing.batches import mentioned_columns
from firstcause.report.spreadsheet import to_csv
from firstcause.store.folder import REPORT, VARIABLES
from firstcause.store.origin import describe_origin
from firstcause.store.runs import check_folder, save_run

_UNUSED = ("every", "lags", "subject", "event")
"""Options of `discover` that mean nothing here."""


@takes(Options.of, ReadOptions, without=["series", *_UNUSED])
def explain(
    data: Any,
    target: str | None = None,
    batch: Any = None,
    changed: Any = None,
    *,
    baseline: Any = None,
    time: str | None = None,
    since: Any = None,
    out: str | os.PathLike[str] | None = None,
    force: bool = False,
    seed: int = 0,
    **options: Any,
) -> Explanation:
    """Name the columns whose own mechanism changed, and split the target's change among them.

    Args:
        data: A pandas or Polars frame, a NumPy array, a path, or a list or dict of those.
        target: The column whose change is to be explained. Without it, all changes are ranked.
        batch: The column (or columns) that says which batch a row is from, or a label for each
            row. Without it, each table in a list or dict is a batch.
        changed: The batch, or the batches, in which something changed.
        baseline: The batches to compare them with; by default all the others.
        time: The column that holds the time. The changed rows are then compared with what the
            baseline's trend and cycles expect. Without `changed` or `since`, the change is sought.
        since: The time of the first changed row.
        out: A folder in which to save the result and its report.
        force: Replace a run that is already saved in `out`.
        seed: For the draws of graphs.
        **options: What you know, such as `before`, `after` and `knowledge`, and how to read the
            table, such as `ignore` and `missing`. They are as in `discover_all`.

    Raises:
        InputError: The data or an option cannot be used. The message gives the remedy.
    """
    if isinstance(target, list | set):
        raise InputError("explain takes one target. Call it once for each.")
    for name in _UNUSED:
        if options.get(name) is not None:
            raise InputError(f"explain does not take {name}. Leave it out.")
    chosen = Options.of(data, method="evidence", seed=seed, time=time, **options)
    folder = None if out is None else Path(out)
    which = {"changed": changed, "baseline": baseline, "since": since}
    return Inquiry.read(data, target, batch, chosen, **which, out=folder, force=force).run()


@dataclass(frozen=True, eq=False)
class Inquiry:
    """A table that has been read, and what is asked of it."""

    source: Any
    table: Table
    batch: Any
    options: Options
    comparison: Comparison
    out: Path | None
    force: bool

    @staticmethod
    def read(
        source: Any,
        target: str | None,
        batch: Any,
        options: Options,
        *,
        changed: Any,
        baseline: Any,
        since: Any,
        out: Path | None,
        force: bool,
    ) -> "Inquiry":
        time = options.reading.time
        comparison = Comparison(
            target=None if target is None else column_name(target),
            changed=tuple(listed(changed)),
            baseline=tuple(listed(baseline)),
            time=None if time is None else column_name(time),
            since=None if since is None else str(since),
            settings=options.settings,
            batch=" / ".join(mentioned_columns(batch)) or None,
            as_is=tuple(listed(options.reading.as_is)),
        )
        if out is not None:
            check_folder(out := out.expanduser(), [VARIABLES, REPORT], force)
        # A column that is constant in each period, or repeats another, may be the very fault.
        table = load_table(
            source,
            targets=listed(comparison.target),
            batch=batch,
            ignore=options.ignore,
            keep=options.settings.require,
            options=options.reading,
            mentioned=[*comparison.changed, *comparison.baseline, *options.mentioned],
            positions=True,
        )
        left_out = [SetAside(name, "it was left out on request.") for name in options.ignore]
        table = replace(table, set_aside=(*table.set_aside, *left_out))
        return Inquiry(source, table, batch, options, comparison, out, force)

    def knowing(self, stated: Statements) -> "Inquiry":
        options = self.options.knowing(stated)
        comparison = replace(self.comparison, settings=options.settings)
        return replace(self, options=options, comparison=comparison)

    def answer(self, progress: Progress = silent) -> Explanation:
        """Without saving it."""
        return Explanation(**vars(explain_table(self.table, self.comparison, progress)))

    def run(self, progress: Progress = silent) -> Explanation:
        result, options = self.answer(progress), self.options
        if self.out is not None:
            progress("Writing the report", 0, 1)
            read = self.batch, options.ignore, options.reading, options.settings
            origin = describe_origin(self.source, self.table, *read, fit_predictor=False)
            origin["settings"], table = result.settings, result.causes
            for name, joint in (("parents", ", "), ("path", " -> ")):
                table[name] = table[name].map(joint.join)
            files = {VARIABLES: to_csv(table), REPORT: result.to_html()}
            save_run(self.out, "explanation", result.to_dict(), files, origin, force=self.force)
        return result
