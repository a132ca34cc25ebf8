"""From a source to a `Table`: read it, find the batches, type each column, and check the whole."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from firstcause.errors import InputError
from firstcause.tables import identifiers, redundancy
from firstcause.tables.batches import (
    Batches,
    batch_columns,
    find_batches,
    mentioned_columns,
)
from firstcause.tables.exactness import FunctionSearch, exact_warning
from firstcause.tables.kinds import ColumnTyper, Request, Typed
from firstcause.tables.measurements import MeasurementReader
from firstcause.tables.oddities import BatchComparison
from firstcause.tables.options import ReadOptions, listed, missing_codes
from firstcause.tables.raw import Remarks
from firstcause.tables.schema import Schema
from firstcause.tables.sources import Stack, read_sources
from firstcause.tables.spelling import Names, counted
from firstcause.tables.table import SetAside, Table
from firstcause.text import in_words

MIN_ROWS = 10
_DETECT = ReadOptions()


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
) -> Table:
    """Read and type `source`: a path, "-", a frame, an array, or a list or dict of those.

    `batch` names one or more columns, or holds a label for each row. Without it each table is a
    batch. The `targets` and the columns in `keep` are never set aside. With `positions`, empty,
    constant and duplicate columns stay, and no category is pooled. Raises `InputError` for
    anything that cannot be used.
    """
    remarks = Remarks()
    targets, ignore, keep = listed(targets), listed(ignore), listed(keep)
    stack = read_sources(source, [*targets, *keep, *mentioned_columns(batch)], options, remarks)
    _check_rows(stack.n_rows, min_rows)
    names = Names(stack.names)
    by = batch_columns(batch, stack, names)
    targets, ignore, keep = ([*map(names.require, given)] for given in (targets, ignore, keep))
    requests = _requests(stack, names, options, targets, keep, by, ignore)
    batches = find_batches(stack, batch, {name: requests.pop(name) for name in by}, remarks)
    _check_rows(len(batches.codes), min_rows)
    _warn_of_absent(stack, requests, remarks)

    reader = MeasurementReader(stack, options.decimal)
    typer = ColumnTyper(stack, batches.rows, batches.codes, reader, remarks, positions)
    found = {name: typer.type(request) for name, request in requests.items()}
    remarks.notes.extend(typer.notes())
    del stack, reader, typer
    pa.default_memory_pool().release_unused()

    if not positions:
        _set_aside_redundant(found, requests, batches, remarks)
    for name, outcome in found.items():
        if isinstance(outcome, SetAside) and requests[name].needed:
            raise _unusable(requests[name], outcome.reason)
    columns = tuple(item[0] for item in found.values() if not isinstance(item, SetAside))
    schemas = tuple(item[1] for item in found.values() if not isinstance(item, SetAside))
    if not positions:
        remarks.warnings.extend(
            BatchComparison(batches.codes, batches.names).warnings(columns, schemas)
        )
    if targets:
        search = FunctionSearch(columns, schemas)
        for column in columns:
            if requests[column.name].is_target and (inputs := search.inputs(column)):
                remarks.warnings.append(exact_warning(column.name, inputs))
    return Table(
        columns,
        batches.codes,
        batches.names,
        tuple(item for item in found.values() if isinstance(item, SetAside)),
        tuple(remarks.notes),
        tuple(remarks.warnings),
        Schema(schemas),
        batches.rows,
    )


def _check_rows(rows: int, fewest: int) -> None:
    if rows < max(fewest, 1):
        raise InputError(
            f"There are too few rows: {rows}, where at least {max(fewest, 1)} are needed. "
            "Add more data."
        )


def _requests(
    stack: Stack,
    names: Names,
    options: ReadOptions,
    targets: Collection[str],
    keep: Collection[str],
    by: Collection[str],
    ignore: Collection[str],
) -> dict[str, Request]:
    """What the user said about each column that is not ignored."""
    numeric = set(map(names.require, listed(options.numeric)))
    categorical = set(map(names.require, listed(options.categorical)))
    targets, needed, ignore = set(targets), {*targets, *keep}, set(ignore)
    for first, second, roles in (
        (numeric, categorical, "numeric and categorical"),
        (targets, by, "the target and the batch"),
        (targets, ignore, "the target and ignored"),
        (set(keep), by, "a cause and the batch"),
        (set(keep), ignore, "required and ignored"),
        (ignore, by, "the batch and ignored"),
    ):
        if both := first.intersection(second):
            raise InputError(f"{min(both)} cannot be both {roles}. Choose one.")
    codes = missing_codes(options, names)
    return {
        name: Request(
            name,
            numeric=name in numeric,
            categorical=name in categorical,
            is_target=name in targets,
            needed=name in needed,
            missing=codes.get(name, ()) + (() if name in by else codes.get(None, ())),
        )
        for name in stack.names
        if name not in ignore
    }


def _warn_of_absent(stack: Stack, names: Collection[str], remarks: Remarks) -> None:
    absent: dict[str, list[str]] = {}
    for name in names:
        if lacking := [part.name for part in stack.parts if name not in part.columns]:
            absent.setdefault(in_words(lacking, 3), []).append(name)
    for where, columns in absent.items():
        remarks.warnings.append(
            f"There is no column {in_words(columns)} in {where}, so those rows count as missing. "
            "If it has another name there, rename it."
        )


def _set_aside_redundant(
    found: dict[str, Typed | SetAside],
    requests: dict[str, Request],
    batches: Batches,
    remarks: Remarks,
) -> None:
    columns = []
    for name, outcome in found.items():
        if isinstance(outcome, SetAside):
            continue
        reason = redundancy.why_uninformative(outcome[0], batches.codes, len(batches.names))
        kept = requests[name].needed and not requests[name].is_target
        kept |= reason == redundancy.RESTATES_BATCH and not requests[name].is_target
        if reason is None or (kept and reason != redundancy.EMPTY):
            columns.append(outcome[0])
        else:
            found[name] = SetAside(name, reason)
    needed = {name for name, request in requests.items() if request.needed}
    for name, original in redundancy.find_copies(columns, needed).items():
        reason = f"it repeats {original}, up to units or labels, so the two cannot be told apart."
        found[name] = SetAside(name, reason)
        if requests[original].is_target:
            remarks.warnings.append(
                f"{original} is an exact function of {name}, which was set aside as a copy of it. "
                f"If {name} is its cause, pass --require {name}."
            )
    many = 2 * len(batches.names) > len(batches.codes)
    single = int(np.sum(np.bincount(batches.codes) == 1)) if many else 0
    if single > 1 and 2 * single > len(batches.codes):
        remarks.warnings.append(
            f"Most rows are alone in their batch ({counted(single, 'row')}), which shows little "
            "of how batches differ. Check that the batch is not a row identifier."
        )


def _unusable(request: Request, reason: str) -> InputError:
    role = "the target" if request.is_target else "the column"
    if reason == redundancy.RESTATES_BATCH:
        remedy = "it is constant within each batch. Choose another target or another batch."
    elif reason in (identifiers.SCATTERED, identifiers.NAMES, identifiers.MIXED):
        remedy = f"{reason} Choose another, or pass --categorical or --numeric."
    else:
        remedy = f"{reason} Choose another column."
    return InputError(f"Cannot use {role} {request.name!r}: {remedy}")
