"""Checks of a typed table as a whole: what is repaired, what is set aside, and what is reported."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from firstcause.core.column import Column
from firstcause.core.errors import InputError
from firstcause.core.spelling import counted
from firstcause.core.table import Table
from firstcause.core.text import in_words
from firstcause.reading.checks import redundancy
from firstcause.reading.checks.dependence import copied_rows
from firstcause.reading.checks.exactness import FunctionSearch, exact_warning
from firstcause.reading.checks.oddities import BatchComparison, batches_in_words
from firstcause.reading.checks.units import in_one_unit
from firstcause.reading.options import Request
from firstcause.reading.read.raw import Reading, Stack


def repaired(
    table: Table, stack: Stack, requests: Mapping[str, Request], reading: Reading
) -> Table:
    """`table` in one unit a column, and without copied rows. What is left in doubt is reported."""
    batch, options = table.batch.astype(np.intp), reading.options
    table = converted(table, [name for name, request in requests.items() if request.as_is])
    columns = table.columns
    comparison = BatchComparison(batch, table.batch_names, stack.where)
    reading.warnings.extend(comparison.warnings(columns, table.schema.columns))
    if options.weights is not None:
        # A row's copies stand together, which would pass for a series.
        return table.take(np.random.default_rng(0).permutation(table.n_rows))
    stamps = Column("", table.times.values) if table.times else None
    identity = [*columns, *filter(None, (stamps, table.subjects, table.event))]
    if options.keep_duplicates or not len(copies := copied_rows(identity, batch)):
        return table
    reading.notes.append(
        f"Left out {counted(len(copies), 'duplicated row')}, first {stack.where(copies[0])}. If "
        "they are separate observations, pass --keep-duplicates."
    )
    return table.take(np.delete(np.arange(table.n_rows), copies))


def converted(table: Table, spared: Collection[str]) -> Table:
    """`table` with each column that changed its unit between batches in one unit."""
    columns, changes = in_one_unit(table.columns, table.batch.astype(np.intp), spared)
    notes, warnings = [*table.notes], [*table.warnings]
    for change in changes:
        where = f"{batches_in_words(table.batch_names, change.batches)} ({change.how})"
        if change.converted:
            notes.append(
                f"{change.column} changed its unit in {where}, and was converted. If the change is "
                f"real, pass --as-is {change.column}."
            )
        else:
            warnings.append(
                f"{change.column} may be in other units in {where}, but the other columns do not "
                "confirm it. If so, convert it, or it may pass for a change of mechanism."
            )
    return replace(
        table,
        columns=tuple(columns),
        notes=tuple(notes),
        warnings=tuple(warnings),
        converted=tuple(dict.fromkeys(change.column for change in changes if change.converted)),
    )


def exact_functions(table: Table, targets: Collection[str]) -> list[str]:
    """A warning for each target that other columns give without error."""
    search = FunctionSearch(table.columns, table.schema.columns)
    found = {c.name: search.inputs(c) for c in table.columns if c.name in targets}
    return [exact_warning(name, inputs) for name, inputs in found.items() if inputs]


def warn_of_absent(stack: Stack, names: Collection[str], reading: Reading) -> None:
    absent: dict[str, list[str]] = {}
    for name in names:
        if lacking := [part.name for part in stack.parts if name not in part.columns]:
            absent.setdefault(in_words(lacking, 3), []).append(name)
    for where, columns in absent.items():
        reading.warnings.append(
            f"There is no column {in_words(columns)} in {where}, so those rows count as missing. "
            "If it has another name there, rename it."
        )


def redundant(
    columns: Sequence[Column], requests: dict[str, Request], batch: Any, reading: Reading
) -> dict[str, str]:
    """The columns that add nothing, each with the reason."""
    aside = {}
    for column in columns:
        request, reason = requests[column.name], redundancy.why_uninformative(column)
        if request.is_target and not reason and redundancy.restates_batch(column, batch):
            raise InputError(
                f"Cannot use the target {column.name!r}: it is constant within each batch. "
                "Choose another target or another batch."
            )
        if reason == redundancy.EMPTY or (reason and (request.is_target or not request.needed)):
            aside[column.name] = reason
    needed = {name for name, request in requests.items() if request.needed}
    left = [column for column in columns if column.name not in aside]
    for name, original in redundancy.find_copies(left, batch, needed).items():
        aside[name] = (
            f"it repeats {original}, up to units or labels, so the two cannot be told apart."
        )
        if requests[original].is_target:
            reading.warnings.append(
                f"{original} is an exact function of {name}, which was set aside as a copy of it. "
                f"If {name} is its cause, pass --require {name}."
            )
    if (single := int(np.sum(np.bincount(batch) == 1))) > max(1, len(batch) / 2):
        reading.warnings.append(
            f"Most rows are alone in their batch ({counted(single, 'row')}), which shows little "
            "of how batches differ. Check that the batch is not a row identifier. If it is a "
            "date, pass it to --time."
        )
    return aside
