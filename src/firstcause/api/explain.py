"""One call of `explain`, from Python or the command line: read, explain, save."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from firstcause.api.explanation import Explanation
from firstcause.changes.explain import explain_table
from firstcause.changes.question import Question
from firstcause.core.errors import InputError
from firstcause.core.progress import Progress, silent
from firstcause.core.spelling import column_name
from firstcause.core.table import SetAside
from firstcause.discovery.settings import Settings
from firstcause.discovery.statements import Source, read_statements
from firstcause.reading.load import load_table
from firstcause.reading.options import ReadOptions, listed
from firstcause.reading.typing.batches import mentioned_columns
from firstcause.report.spreadsheet import to_csv
from firstcause.store.folder import REPORT, VARIABLES
from firstcause.store.origin import describe_origin
from firstcause.store.runs import check_folder, save_run

Names = str | Sequence[str]


def explain(
    data: Any,
    target: str | None = None,
    batch: Any = None,
    changed: Any = None,
    *,
    baseline: Any = None,
    time: str | None = None,
    since: Any = None,
    ignore: Names = (),
    require: Names = (),
    forbid: Names = (),
    root: Names = (),
    leaf: Names = (),
    intervened: Names | Mapping[Any, Names] = (),
    knowledge: Source = None,
    out: str | os.PathLike[str] | None = None,
    force: bool = False,
    seed: int = 0,
    **reading: Any,
) -> Explanation:
    """Name the columns whose own mechanism changed, and split the target's change among them.

    Args:
        data: A pandas or Polars frame, a NumPy array, a path, or a list or dict of those.
        target: The column whose change is to be explained. Without it, all changes are ranked.
        batch: The column (or columns) that says which batch a row is from, or a label for each
            row. Without it, each table in a list or dict is a batch.
        changed: The batch, or the batches, in which something changed.
        baseline: The batches to compare them with; by default all the others.
        time: The column that holds the time. Without `changed` or `since`, the change is sought.
        since: The time of the first changed row.
        **reading: The reading options of `discover`, such as `categorical` and `missing`. These
            and the other keywords are the options of the same name in `firstcause explain --help`.

    Raises:
        InputError: The data or an option cannot be used. The message gives the remedy.
    """
    if isinstance(target, list | set):
        raise InputError("explain takes one target. Call it once for each.")
    ignored = listed(ignore)
    stated = read_statements(knowledge, root, leaf, intervened)
    question = Question(
        None if target is None else column_name(target),
        tuple(listed(changed)),
        tuple(listed(baseline)),
        None if time is None else column_name(time),
        None if since is None else str(since),
        settings=Settings(
            "evidence", seed, tuple(listed(require)), tuple(listed(forbid)), knowledge=stated
        ),
    )
    folder = None if out is None else Path(out)
    return Inquiry(question, batch, ignored, ReadOptions(**reading), folder, force).run(data)


@dataclass(frozen=True)
class Inquiry:
    question: Question
    batch: Any
    ignore: Sequence[str]
    options: ReadOptions
    out: Path | None
    force: bool

    def run(self, source: Any, progress: Progress = silent) -> Explanation:
        question, options = self.question, replace(self.options, time=self.question.time)
        if self.out is not None:
            check_folder(self.out.expanduser(), [VARIABLES, REPORT], self.force)
        # A column that is constant in each period, or repeats another, may be the very fault.
        table = load_table(
            source,
            targets=listed(question.target),
            batch=self.batch,
            ignore=self.ignore,
            keep=question.settings.require,
            options=options,
            positions=True,
        )
        left_out = [SetAside(name, "it was left out on request.") for name in self.ignore]
        table = replace(table, set_aside=(*table.set_aside, *left_out))
        question = replace(question, batch=" / ".join(mentioned_columns(self.batch)) or "batch")
        result = Explanation(**vars(explain_table(table, question, progress)))
        if self.out is not None:
            progress("Writing the report", 0, 1)
            read = self.batch, self.ignore, options, question.settings
            origin = describe_origin(source, table, *read, fit_predictor=False)
            _save(self.out.expanduser(), result, origin, self.force)
        return result


def _save(folder: Path, result: Explanation, origin: dict[str, Any], force: bool) -> None:
    table = result.causes
    for name, joint in (("parents", ", "), ("path", " -> ")):
        table[name] = table[name].map(joint.join)
    files = {VARIABLES: to_csv(table), REPORT: result.to_html()}
    origin = {**origin, "settings": result.settings}
    save_run(folder, "explanation", result.to_dict(), files, origin, force=force)
