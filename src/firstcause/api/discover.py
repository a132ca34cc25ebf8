"""`discover` and `discover_all`, the ways in from Python."""

import os
from typing import Any

from firstcause.api.discoveries import Discoveries
from firstcause.api.discovery import Discovery
from firstcause.api.job import Job
from firstcause.api.options import Names, Options, is_label, takes_options
from firstcause.core.errors import InputError
from firstcause.discovery.settings import Method
from firstcause.reading.options import listed


def discover(
    data: Any,
    target: str,
    batch: Any = None,
    method: Method = "auto",
    seed: int = 0,
    **options: Any,
) -> Discovery:
    """Name the columns of `data` that directly cause `target`.

    Args:
        data: A pandas or Polars frame, a NumPy array, a path, or a list or dict of those.
        target: The column to explain.
        batch: The column (or columns) that says which batch a row is from, or a label for each
            row. Without it, each table in a list or dict is a batch.
        method: `"evidence"` asks the pretrained transformer, `"dynamics"` trains another on the
            table and reads the order in which it learns the columns, and `"auto"` does both.
        seed: The seed of that training. The method evidence has none.
        **options: Any keyword of `discover_all`, whose docstring explains each: what you know
            (`before`, `after`, `randomised`, `knowledge`, ...), how the rows belong together
            (`time`, `subject`, `event`, `weights`, ...), how to read them, and where to save.

    Returns:
        The roles, probabilities and sizes, and the questions that would settle most.

    Raises:
        InputError: The data or an option cannot be used. The message gives the remedy.
    """
    if target is None or (isinstance(target, list | tuple | set) and not is_label(data, target)):
        raise InputError("discover takes one target. For several, call discover_all.")
    (result,) = discover_all(data, [target], batch, method, seed, **options).results.values()
    return result


@takes_options
def discover_all(
    data: Any,
    targets: Names | None = None,
    batch: Any = None,
    method: Method = "auto",
    seed: int = 0,
    *,
    out: str | os.PathLike[str] | None = None,
    fit_predictor: bool = False,
    force: bool = False,
    window: int | None = None,
    threshold: float | None = None,
    max_rows: int | None = None,
    jobs: int = 1,
    scheduler: str | None = None,
    device: str = "auto",
    **options: Any,
) -> Discoveries:
    """`discover` for each of `targets`, or for every column, reading and counting only once.

    A keyword that takes columns takes one name or a list.

    Args:
        data, batch, method, seed: As in `discover`.
        targets: The columns to explain; by default all.
        before: Columns that were fixed before the target. Patterns such as `"pre_*"` or `"*"` are
            allowed, and a plain name beats a pattern.
        after: Columns or patterns that came after the target, and so cannot cause it.
        randomised, randomized: Columns that were assigned at random.
        root: Columns that no other causes.
        leaf: Columns that cause no other.
        require: Direct causes of the one target.
        forbid: Columns that are no direct cause of a target, though they may be its effects.
        intervened: For each batch, the columns that an experiment acted on there.
        knowledge: A TOML file or a dict with its keys, a graph (NetworkX, DOT or DAGitty), or a
            list of those.
        time: The column of dates or counts that orders the rows.
        time_of_day: The column of hours, where `time` holds only days.
        date_order: How to read 03/04/24: `"dmy"`, `"mdy"` or `"ymd"`.
        every: Cuts time into batches: `"hour"` to `"year"`, or a number of rows.
        lags: Offers each column's values up to so many steps earlier as causes. By default,
            as many as the data show signs of, up to 12.
        subject: The column that names who or what was measured repeatedly.
        event: For a duration as target, the column with 1 for the event and 0 for censoring.
        weights: The column that says how many rows each row stands for.
        ignore: Columns to leave out.
        categorical, numeric: Columns to read as that type.
        ordered: For a column, its categories from the lowest up.
        missing: For a column, the codes that mean missing; or codes for every column.
        fill_down: Columns in which an empty cell means the value above it.
        as_is: Columns that get no repair, and are not taken for the time, subject, event or
            weights unasked; `"*"` for all.
        keep_duplicates: Keep rows that look duplicated.
        sheet: A workbook's sheet, by name or number from 1, or `"*"` for all.
        delimiter, decimal, encoding: A text file's dialect; detected by default.
        out: A folder in which to save the result and its report.
        fit_predictor: Also train a model for `predict`, and save it in `out`.
        force: Replace a run that is saved in `out`.
        window: The last training step at which a column counts as learned early.
        threshold: The norm of its embedding at which a column counts as learned.
        max_rows: Compare graphs on only so many rows. By default that is 200,000 if the rows
            are independent, and otherwise all.
        jobs: How many targets to answer at a time; -1 for every core.
        scheduler: The address of a Dask cluster on which to answer the targets.
        device: Where to train: `"auto"`, `"cpu"` or `"gpu"`.

    Returns:
        A mapping from each target to its `Discovery`, with the graph that they make together.

    Raises:
        InputError: The data or an option cannot be used. The message gives the remedy.
    """
    options |= {"window": window, "threshold": threshold, "max_rows": max_rows, "device": device}
    chosen = Options.of(data, method=method, seed=seed, **options)
    named = None if targets is None else listed([targets] if is_label(data, targets) else targets)
    job = Job.read(data, named, batch, chosen, out=out, fit_predictor=fit_predictor, force=force)
    return Discoveries({result.target: result for result in job.run(jobs, scheduler)})
