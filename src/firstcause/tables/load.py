"""From a source to a `Table`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from firstcause.errors import InputError, unknown_name
from firstcause.tables.options import ReadOptions
from firstcause.tables.schema import ColumnSchema, Schema
from firstcause.tables.table import Column, Table

MIN_ROWS = 10
_DETECT = ReadOptions()


def _frame(source: Any) -> tuple[pd.DataFrame, list[int]]:
    if isinstance(source, list | tuple):
        parts = [_frame(part)[0] for part in source]
        return pd.concat(parts, ignore_index=True), [len(part) for part in parts]
    frame = pd.read_csv(source) if isinstance(source, str | Path) else pd.DataFrame(source)
    if isinstance(source, np.ndarray):
        frame = frame.add_prefix("x")
    return frame.rename(columns=str), [len(frame)]


def load_table(
    source: Any,
    *,
    targets: Sequence[str] = (),
    batch: Any = None,
    ignore: Sequence[str] = (),
    keep: Sequence[str] = (),
    options: ReadOptions = _DETECT,
    positions: bool = False,
    min_rows: int = MIN_ROWS,
    target_values: Any = None,
) -> Table:
    """Read and type `source`."""
    frame, sizes = _frame(source)
    if target_values is not None:
        frame[targets[0]] = np.asarray(target_values)
    if len(frame) < min_rows:
        raise InputError(f"There are {len(frame)} rows, and at least {min_rows} are needed.")
    by = [batch] if isinstance(batch, str) else []
    if isinstance(batch, list | tuple) and len(batch) != len(frame):
        by = list(batch)
    for name in (*targets, *by, *ignore, *keep):
        if name not in frame:
            raise unknown_name("column", name, frame.columns)
    labels = np.repeat(np.arange(len(sizes)), sizes)
    if by:
        labels = frame[by[0]] if len(by) == 1 else frame[by].astype(str).agg(" / ".join, axis=1)
    elif batch is not None and len(batch):
        labels = np.asarray(batch)
    codes, names = pd.factorize(labels, sort=True)
    columns = []
    for name in frame.columns.drop([*by, *ignore]):
        cells = frame[name]
        coded, found = pd.factorize(cells, sort=True)
        many = len(found) > 10 and name not in options.categorical
        if cells.dtype.kind in "iuf" and (many or name in options.numeric):
            columns.append(Column(name, cells.to_numpy(np.float64)))
        else:
            columns.append(Column(name, coded.astype(np.int32), tuple(map(str, found))))
    schema = Schema(tuple(ColumnSchema(column.name, column.categories) for column in columns))
    return Table(tuple(columns), codes.astype(np.int32), tuple(map(str, names)), schema=schema)
