"""One call of `effect`, from Python or the command line: read, estimate, save."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Literal

from threadpoolctl import threadpool_limits

from firstcause.api.options import Names, Options, is_label, takes_options
from firstcause.api.total_effect import TotalEffect
from firstcause.core.errors import InputError
from firstcause.core.progress import Progress, silent
from firstcause.core.spelling import column_name, fold
from firstcause.effects.estimate import estimate_effect
from firstcause.effects.query import Query
from firstcause.reading.options import listed
from firstcause.reading.typing.batches import mentioned_columns
from firstcause.report.spreadsheet import to_csv
from firstcause.store.folder import EFFECTS, REPORT, VARIABLES
from firstcause.store.origin import describe_origin
from firstcause.store.runs import check_folder, save_run


@takes_options
def effect(
    data: Any,
    treatment: str,
    target: str,
    batch: Any = None,
    *,
    adjust: Names | None = None,
    on: Literal["all", "treated"] = "all",
    by: str | None = None,
    set: Names | Mapping[str, Any] | None = None,
    baseline: object = None,
    out: str | os.PathLike[str] | None = None,
    force: bool = False,
    seed: int = 0,
    progress: Progress = silent,
    **options: Any,
) -> TotalEffect:
    """Estimate what changing `treatment` does to `target`, by every path.

    Args:
        data: A pandas or Polars frame, a NumPy array, a path, or a list or dict of those.
        treatment: The column to change: two categories, several, or numbers.
        target: Numbers, counts, two categories or ordered ones, or with `event` a duration.
        batch: The column (or columns) that says which batch a row is from, or a label for each
            row. Without it, each table in a list or dict is a batch.
        adjust: The columns to adjust for, or `[]` for none. By default they follow from the
            knowledge and the data.
        on: Whose effect to give: that on `"all"` rows, or on the `"treated"`.
        by: A column, or the batch, in whose groups to give the effect too.
        set: Settings at which to give the expected target: `"COL=VALUE"` strings, or a dict from a
            column to a value or a list of values. Several values give every combination.
        baseline: The category of the treatment that the others are compared with. By default one
            with a name such as `control` or `placebo`, or else the first.
        out: A folder in which to save the result and its report.
        force: Replace a run that is saved in `out`.
        seed: For splitting the rows into folds.
        progress: Called with a stage's name, the units done and the units in all.
        **options: The knowledge, time and reading keywords of `discover_all`. Here `before` and
            `after` place a column around the treatment.

    Raises:
        InputError: The data or an option cannot be used. The message gives the remedy.
    """
    for keyword, value in {"treatment": treatment, "target": target, "by": by}.items():
        if (value is None and keyword != "by") or (
            _is_several(value) and not is_label(data, value)
        ):
            raise InputError(f"--{keyword} takes one column. Call effect once for each.")
    query = Query(
        treatment=column_name(treatment),
        target=column_name(target),
        adjust=None if adjust is None else listed([adjust] if is_label(data, adjust) else adjust),
        on=on,
        by=None if by is None else column_name(by),
        baseline=baseline,
        set=_settings(set),
        batch=" / ".join(batches := mentioned_columns(batch)) or "batch",
    )
    chosen = Options.of(data, method="evidence", seed=seed, **options)
    folder = None if out is None else Path(out).expanduser()
    if folder is not None:
        check_folder(folder, [EFFECTS, VARIABLES, REPORT], force)
    layout = [*map(fold, batches or ["batch"])]
    named = [
        name for name in (*(query.adjust or ()), *listed(query.by)) if fold(name) not in layout
    ]
    table = chosen.read(data, [query.target], batch, [query.treatment, *named, *query.set])
    # On matrices this narrow, more threads would only wait for each other.
    with threadpool_limits(1):
        result = TotalEffect(**vars(estimate_effect(table, query, chosen.settings, progress)))
    if folder is not None:
        progress("Writing the report", 0, 1)
        tables = {EFFECTS: result.contrasts, VARIABLES: result.adjustment}
        files = {name: to_csv(each.set_index(each.columns[0])) for name, each in tables.items()}
        read = batch, chosen.ignore, chosen.reading, chosen.settings
        origin = describe_origin(data, table, *read, fit_predictor=False)
        origin["settings"] = result.settings
        files[REPORT] = result.to_html()
        save_run(folder, "effect", result.to_dict(), files, origin, force=force)
    return result


def _is_several(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str)


def _settings(given: Names | Mapping[str, Any] | None) -> dict[str, list[object]]:
    if isinstance(given, Mapping):
        return {column_name(n): list(v) if _is_several(v) else [v] for n, v in given.items()}
    found: dict[str, list[object]] = {}
    for name, _, value in (text.partition("=") for text in listed(given)):
        if not (name and value):
            raise InputError("--set takes a column and a value, as in dose=10.")
        found.setdefault(name, []).append(value)
    return found
