"""From a source to a `Table`: read it, find the batches, type each column, and check the whole."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from firstcause.core.column import MISSING, Column
from firstcause.core.errors import InputError
from firstcause.core.privacy import hide_batches
from firstcause.core.schema import Schema
from firstcause.core.spelling import Names
from firstcause.core.table import SetAside, Table
from firstcause.reading import review
from firstcause.reading.checks.extremes import without_extremes
from firstcause.reading.options import ReadOptions, Request, column_requests, event_column, listed
from firstcause.reading.read.raw import Reading, Stack
from firstcause.reading.read.sources import read_sources
from firstcause.reading.roles import find_roles, named_roles, read_roles, role_request
from firstcause.reading.typing import identifiers
from firstcause.reading.typing.batches import batch_columns, find_batches, mentioned_columns
from firstcause.reading.typing.kinds import ColumnTyper
from firstcause.reading.typing.numerals import NumberReader
from firstcause.reading.typing.weights import repeated_rows

MIN_ROWS = 10
_DETECT = ReadOptions()
_WHY = {
    "time": "rows depend on those before them",
    "subject": "its rows are alike",
    "weights": "the rows look aggregated",
    "event": "the target looks like a censored duration",
}
_PEOPLE = "it names people. To use it as a cause, pass --as-is."


def load_table(
    source: Any,
    *,
    targets: Sequence[str] = (),
    batch: Any = None,
    ignore: Sequence[str] = (),
    keep: Sequence[str] = (),
    options: ReadOptions = _DETECT,
    mentioned: Collection[str] | None = None,
    positions: bool = False,
    repair: bool = True,
    min_rows: int = MIN_ROWS,
    every_row: bool = False,
) -> Table:
    """Read and type `source`: a path, "-", a frame, an array, or a list or dict of those.

    `batch` names one or more columns, or holds a label for each row. Without it each table is a
    batch. The `targets` and the columns in `keep` are never set aside. `mentioned` are the other
    columns and batches that the user has named. If it is given, a column that is not among them
    may become the time or the subject, and a batch that is not may be left unnamed for privacy.
    With `positions`, no category is pooled, no cell is too extreme and no column is redundant or
    changes its role. `repair` mends fill codes, units and copied rows. With `every_row`, empty
    rows and totals stay. Raises `InputError` for anything that cannot be used.
    """
    targets, ignore, keep = listed(targets), listed(ignore), listed(keep)
    wanted = [*targets, *keep, *mentioned_columns(batch), *listed(named_roles(options).values())]
    reading = Reading(
        options, wanted, every_row, sheets_are_batches=batch is None and not positions
    )
    with reading.explaining():
        stack = read_sources(source, reading)
        _check_rows(stack.n_rows, 1 if options.weights else min_rows)
        names = Names(stack.names)
        targets, ignore, keep = ([*map(names.require, given)] for given in (targets, ignore, keep))
        order = _Order(targets, batch, ignore, keep, mentioned, positions, repair, min_rows)
        table = order.table(stack, reading)
    del stack
    # Arrow's pool would keep the memory of the cells' text, which NumPy cannot use.
    pa.default_memory_pool().release_unused()
    return table


@dataclass(frozen=True)
class _Order:
    """What `load_table` was asked for."""

    targets: list[str]
    batch: Any
    ignore: list[str]
    keep: list[str]
    mentioned: Collection[str] | None
    positions: bool
    repair: bool
    min_rows: int

    def table(self, whole: Stack, reading: Reading) -> Table:
        untouched = reading.copy()
        table, stack, requests = self._rows(whole, reading)
        review.warn_of_absent(stack, requests, reading)
        table = self._typed(table, stack, requests, reading)
        if self.repair:
            spared = Names(self.mentioned or ())
            free = [n for n, r in requests.items() if not (r.needed or r.as_is or spared.find(n))]
            targets = [c for c in table.columns if c.name in self.targets or not self.targets]
            found = find_roles(table, stack, targets, free, reading)
            if self.mentioned is not None:
                if found.roles and not self.positions:
                    for role, name in found.roles.items():
                        said = (
                            untouched.notes if role in ("time", "subject") else untouched.warnings
                        )
                        said.append(
                            f"Took {name} for the {role}, as --{role} {name} would, since "
                            f"{_WHY[role]}. If that is wrong, pass --as-is {name}."
                        )
                    options = replace(reading.options, **found.roles)
                    return self.table(whole, replace(untouched, options=options))
                table = hide_batches(_without(table, found.people, _PEOPLE), self.mentioned)
            reading.notes.extend([] if self.positions else found.notes)
            table = review.repaired(table, stack, requests, reading)
        if self.targets:
            reading.warnings.extend(review.exact_functions(table, self.targets))
        saved = [
            replace(schema, bounds=column.bounds) if column.is_numeric else schema
            for column, schema in zip(table.columns, table.schema.columns, strict=True)
        ]
        notes, warnings = (*reading.all_notes(), *table.notes), (*reading.warnings, *table.warnings)
        return replace(table, notes=notes, warnings=warnings, schema=Schema(tuple(saved)))

    def _rows(self, stack: Stack, reading: Reading) -> tuple[Table, Stack, dict[str, Request]]:
        """A table with no columns yet, the cells of its rows, and the columns left to type."""
        options, names = reading.options, Names(stack.names)
        roles, happened = named_roles(options), None
        if options.event is not None:
            roles["event"], happened = event_column(options.event, names)
            if len(self.targets) != 1:
                raise InputError("--event censors one duration. Name it, alone, with --target.")
        by = batch_columns(self.batch, stack, names)
        requests = column_requests(stack.names, options, self.targets, self.keep, by, self.ignore)
        index = {role: role_request(role, names.require(n), requests) for role, n in roles.items()}
        batches = find_batches(stack, self.batch, {name: requests[name] for name in by}, reading)
        for name in {*by, *(request.name for request in index.values())}:
            del requests[name]
        times, subjects, event, complete = read_roles(stack, index, happened, reading)
        table = Table((), batches.codes, batches.names, times=times, subjects=subjects, event=event)
        table = replace(table, duration=self.targets[0] if event else None)
        if (complete := complete & (batches.codes != MISSING)).all() and "count" not in index:
            return table, stack, requests
        rows = np.flatnonzero(complete)
        if "count" in index:
            rows = rows[repeated_rows(stack.take(rows), index["count"], reading)]
        _check_rows(len(rows), self.min_rows)
        used, codes = np.unique(batches.codes[rows], return_inverse=True)
        labels = tuple(batches.names[code] for code in used)
        table = replace(table.take(rows), batch=codes.astype(np.int32), batch_names=labels)
        return table, stack.take(rows), requests

    def _typed(
        self, table: Table, stack: Stack, requests: dict[str, Request], reading: Reading
    ) -> Table:
        """`table` with its columns, less those that cannot take part."""
        numbers = NumberReader(stack, reading.options.decimal)
        typer = ColumnTyper(stack, table.batch, numbers, reading, self.positions, self.repair)
        aside, columns, schemas = {}, [], {}
        for name, request in requests.items():
            if isinstance(typed := typer.type(request), SetAside):
                aside[name] = typed.reason
            else:
                values, schemas[name] = typed
                columns.append(Column(name, values, schemas[name].categories, schemas[name].order))
        trusted = {n for n, r in requests.items() if r.numeric or r.as_is or self.positions}
        columns, warnings = without_extremes(columns, table.batch, trusted, stack.where)
        reading.warnings.extend(warnings)
        if not self.positions:
            aside |= review.redundant(columns, requests, table.batch, reading)
        for target in (column for column in columns if column.name == table.duration):
            if np.any(target.values < 0):
                raise InputError(
                    f"--event makes {target.name} a duration, but it is negative in "
                    f"{stack.where(int(np.argmax(target.values < 0)))}. Correct it."
                )
        for name, reason in aside.items():
            if requests[name].needed:
                raise _unusable(requests[name], reason)
        columns = [column for column in columns if column.name not in aside]
        return replace(
            table,
            columns=tuple(columns),
            set_aside=tuple(SetAside(name, aside[name]) for name in requests if name in aside),
            schema=Schema(tuple(schemas[column.name] for column in columns)),
        )


def _without(table: Table, names: Collection[str], reason: str) -> Table:
    return replace(
        table,
        columns=tuple(column for column in table.columns if column.name not in names),
        set_aside=(*table.set_aside, *(SetAside(n, reason) for n in table.names if n in names)),
        schema=Schema(tuple(column for column in table.schema.columns if column.name not in names)),
    )


def _check_rows(rows: int, fewest: int) -> None:
    if rows < max(fewest, 1):
        raise InputError(
            f"There are too few rows: {rows}, where at least {max(fewest, 1)} are needed. "
            "Add more data."
        )


def _unusable(request: Request, reason: str) -> InputError:
    role = "the target" if request.is_target else "the column"
    guessed = reason in (identifiers.SCATTERED, identifiers.NAMES, identifiers.MIXED)
    remedy = (
        "Choose another, or pass --categorical or --numeric."
        if guessed
        else "Choose another column."
    )
    return InputError(f"Cannot use {role} {request.name!r}: {reason} {remedy}")
