"""What a run was made from: enough to cite it, and to know it again when resuming."""

import hashlib
import json
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from firstcause.core.files import hash_file
from firstcause.core.spelling import Names, column_name
from firstcause.core.table import Table
from firstcause.core.version import __version__
from firstcause.discovery.settings import Settings
from firstcause.evidence.network import SHIPPED
from firstcause.reading.options import ReadOptions, category_orders, listed


def describe_origin(
    source: Any,
    table: Table,
    batch: Any,
    ignore: Sequence[str],
    options: ReadOptions,
    settings: Settings,
    fit_predictor: bool,
) -> dict[str, Any]:
    """Plain JSON values, with no time and no folder in them."""
    missing = options.missing
    if isinstance(missing, Mapping):
        missing = [
            f"{column_name(name)}={code}"
            for name, codes in missing.items()
            for code in listed(codes)
        ]
    # Labels given row by row are data, which the table's hash covers.
    named = isinstance(batch, str) or (isinstance(batch, list | tuple) and len(batch) < 10)
    reading: dict[str, Any] = {
        "batch": listed(batch) if named else None,
        "ignore": list(ignore),
        "categorical": listed(options.categorical),
        "numeric": listed(options.numeric),
        "missing": listed(missing),
        "sheet": None if options.sheet is None else str(options.sheet),
        "delimiter": options.delimiter,
        "decimal": options.decimal,
        "encoding": options.encoding,
    }
    if options.ordered:
        known = [*table.names, *(column.name for column in table.set_aside), *ignore]
        reading["ordered"] = category_orders(options, Names(known))
    if options.fill_down:
        reading["fill_down"] = listed(options.fill_down)
    used = {
        "event": options.event,
        "weights": options.weights,
        "as_is": listed(options.as_is),
        "keep_duplicates": options.keep_duplicates,
    }
    reading |= {key: value for key, value in used.items() if value}
    if table.times or table.subjects:
        reading["time"] = table.times and table.times.name
        reading["date_order"] = table.times and table.times.date_order
        reading["subject"] = table.subjects and table.subjects.name
    if table.times and table.times.time_of_day:
        reading["time_of_day"] = table.times.time_of_day
    files = [{"name": path.name, "sha256": hash_file(path)} for path in _files(source)]
    return {
        "version": __version__,
        "weights_sha256": hash_file(SHIPPED),
        "settings": {**settings.to_dict(), "fit_predictor": bool(fit_predictor)},
        "reading": reading,
        "input": {"sha256": hash_table(table), "rows": table.n_rows, "files": files},
    }


def hash_table(table: Table) -> str:
    """SHA-256 of the table as it was read, so that frames and standard input have one too."""
    labels = [table.batch_names, [(column.name, column.categories) for column in table.columns]]
    digest = hashlib.sha256(json.dumps(labels).encode())
    if orders := {column.name: column.levels for column in table.columns if column.levels}:
        digest.update(json.dumps(orders).encode())
    digest.update(np.ascontiguousarray(table.batch, "<i4").data)
    for column in table.columns:
        if column.is_numeric:  # NaN has many bit patterns
            digest.update(np.where(column.observed, column.values, np.nan).astype("<f8").data)
        else:
            digest.update(np.ascontiguousarray(column.values, "<i4").data)
    for index in (table.times, table.subjects, table.event):
        if index is not None:
            digest.update(index.values.astype("<f8").data)
    return digest.hexdigest()


def _files(source: Any) -> Iterator[Path]:
    """The regular files in `source`. A pipe cannot be read twice."""
    if isinstance(source, Mapping):
        source = list(source.values())
    for part in source if isinstance(source, list | tuple) else [source]:
        if isinstance(part, str | os.PathLike) and part != "-" and os.path.isfile(part):  # noqa: PTH113 (never raises)
            yield Path(part)
