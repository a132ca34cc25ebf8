"""`discover` and `discover_all`, the ways in from Python."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from firstcause.api.discoveries import Discoveries
from firstcause.api.discovery import Discovery
from firstcause.api.job import Job
from firstcause.core.errors import InputError
from firstcause.discovery.settings import Method, Settings, read_every
from firstcause.discovery.statements import read_statements
from firstcause.reading.options import ReadOptions, listed

Names = str | Sequence[str]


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
        method: `"evidence"` asks the pretrained transformer, `"dynamics"` reads another's
            training (Algorithm 1), and `"auto"` does both.
        seed: The transformer's seed. The evidence step has none.
        **options: Any keyword of `discover_all`, such as `ignore`, `time`, `knowledge` and `out`.

    Raises:
        InputError: The data or an option cannot be used. The message gives the remedy.
    """
    if target is None or (isinstance(target, list | tuple | set) and not _is_label(data, target)):
        raise InputError("discover takes one target. For several, call discover_all.")
    (result,) = discover_all(data, [target], batch, method, seed, **options).results.values()
    return result


def discover_all(
    data: Any,
    targets: Names | None = None,
    batch: Any = None,
    method: Method = "auto",
    seed: int = 0,
    *,
    time: str | None = None,
    time_of_day: str | None = None,
    every: str | int | None = None,
    lags: int | None = None,
    date_order: str | None = None,
    subject: str | None = None,
    ignore: Names = (),
    require: Names = (),
    forbid: Names = (),
    root: Names = (),
    leaf: Names = (),
    intervened: Names | Mapping[Any, Names] = (),
    knowledge: str | os.PathLike[str] | Mapping[str, Any] | None = None,
    out: str | os.PathLike[str] | None = None,
    fit_predictor: bool = False,
    force: bool = False,
    categorical: Names = (),
    numeric: Names = (),
    ordered: Names | Mapping[str, Sequence[object]] = (),
    missing: Names | Mapping[str, object] = (),
    fill_down: Names = (),
    sheet: str | int | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    window: int | None = None,
    threshold: float | None = None,
    max_rows: int | None = None,
    jobs: int = 1,
    scheduler: str | None = None,
    device: str = "auto",
) -> Discoveries:
    """`discover` for each of `targets`, or for every column, reading and counting only once.

    Each keyword is the option of the same name in `firstcause discover --help`.
    """
    columns: list[Any] = [targets, batch, ignore, require, forbid, categorical, numeric, fill_down]
    columns = [[value] if _is_label(data, value) else value for value in (*columns, root, leaf)]
    targets, batch, ignore, require, forbid, categorical, numeric, fill_down, root, leaf = columns
    known = (tuple(listed(require)), tuple(listed(forbid)))
    stated = read_statements(knowledge, root, leaf, intervened)
    settings = Settings(
        method,
        seed,
        *known,
        window,
        threshold,
        max_rows,
        device,
        stated,
        read_every(every),
        lags or 0,
    )
    layout = sheet, delimiter, decimal, encoding
    index = time, date_order, subject, time_of_day
    options = ReadOptions(categorical, numeric, missing, *layout, ordered, fill_down, *index)
    named = None if targets is None else listed(targets)
    folder = None if out is None else Path(out)
    job = Job.read(
        data, named, batch, listed(ignore), options, settings, folder, fit_predictor, force
    )
    return Discoveries({result.target: result for result in job.run(jobs, scheduler)})


def _is_label(data: Any, value: object) -> bool:
    """Whether `value` is a tuple that labels one column of a frame, and not a list of columns."""
    if not isinstance(value, tuple):
        return False
    frames = data.values() if isinstance(data, Mapping) else data
    frames = frames if isinstance(data, Mapping | list | tuple) else [data]
    return any(value in list(getattr(frame, "columns", ())) for frame in frames)
