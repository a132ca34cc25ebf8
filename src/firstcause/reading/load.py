"""From a source to a `Table`: read it, find the batches, type each column, and check the whole."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from firstcause.core.column import MISSING, Column
from firstcause.core.errors import InputError
from firstcause.core.schema import Schema
from firstcause.core.spelling import Names, counted
from firstcause.core.table import SetAside, Table
from firstcause.core.text import in_words
from firstcause.core.times import Times
from firstcause.reading.checks import dependence, redundancy
from firstcause.reading.checks.exactness import FunctionSearch, exact_warning
from firstcause.reading.checks.extremes import without_extremes
from firstcause.reading.checks.oddities import BatchComparison
from firstcause.reading.options import (
    ReadOptions,
    Request,
    category_orders,
    event_column,
    listed,
    missing_codes,
)
from firstcause.reading.read.raw import Reading, Stack
from firstcause.reading.read.sources import read_sources
from firstcause.reading.typing import identifiers
from firstcause.reading.typing.batches import (
    batch_columns,
    cleaned,
    find_batches,
    mentioned_columns,
)
from firstcause.reading.typing.clocks import with_time_of_day
from firstcause.reading.typing.events import may_censor, read_event
from firstcause.reading.typing.kinds import ColumnTyper
from firstcause.reading.typing.labels import declared_labels, labels_of, renamed
from firstcause.reading.typing.numerals import NumberReader
from firstcause.reading.typing.times import read_times
from firstcause.reading.typing.weights import likely_counts, repeated_rows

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
    every_row: bool = False,
) -> Table:
    """Read and type `source`: a path, "-", a frame, an array, or a list or dict of those.

    `batch` names one or more columns, or holds a label for each row. Without it each table is a
    batch. The `targets` and the columns in `keep` are never set aside. With `positions`, empty,
    constant and duplicate columns stay, and no category is pooled. With `every_row`, empty rows
    and totals stay. Raises `InputError` for anything that cannot be used.
    """
    targets, ignore, keep = listed(targets), listed(ignore), listed(keep)
    roles = {"time": options.time, "time of day": options.time_of_day, "subject": options.subject}
    roles |= {"count": options.weights, "event": options.event and options.event.split("=")[0]}
    roles = {role: name for role, name in roles.items() if name is not None}
    wanted = [*targets, *keep, *mentioned_columns(batch), *listed(roles.values())]
    reading = Reading(
        options, wanted, every_row, sheets_are_batches=batch is None and not positions
    )
    with reading.explaining():
        stack = read_sources(source, reading)
        _check_rows(stack.n_rows, 1 if options.weights else min_rows)
        names, happened = Names(stack.names), None
        if options.event is not None:
            roles["event"], happened = event_column(options.event, names)
            if len(targets) != 1:
                raise InputError("--event censors one duration. Name it, alone, with --target.")
        by = batch_columns(batch, stack, names)
        targets, ignore, keep = ([*map(names.require, given)] for given in (targets, ignore, keep))
        requests = _requests(stack, names, options, targets, keep, by, ignore)
        index = {role: _indexing(role, names.require(n), requests) for role, n in roles.items()}
        batches = find_batches(stack, batch, {name: requests[name] for name in by}, reading)
        for name in {*by, *(request.name for request in index.values())}:
            del requests[name]
        times, subjects, event, labelled = _row_roles(stack, index, happened, reading)
        rows, codes, batch_names = None, batches.codes, batches.names
        if not (labelled := labelled & (codes != MISSING)).all() or "count" in index:
            rows = np.flatnonzero(labelled)
            if "count" in index:
                rows = rows[repeated_rows(stack.take(rows), index["count"], reading)]
            stack = stack.take(rows)
            _check_rows(len(rows), min_rows)
            used, codes = np.unique(codes[rows], return_inverse=True)
            codes, batch_names = codes.astype(np.int32), tuple(batch_names[b] for b in used)
            times = times and times.take(rows)
            subjects = subjects and subjects.take(rows)
            event = event and event.take(rows)
        _warn_of_absent(stack, requests, reading)

        typer = ColumnTyper(stack, codes, NumberReader(stack, options.decimal), reading, positions)
        aside, columns, schemas = {}, [], {}
        for name, request in requests.items():
            if isinstance(typed := typer.type(request), SetAside):
                aside[name] = typed.reason
            else:
                values, schemas[name] = typed
                columns.append(Column(name, values, schemas[name].categories, schemas[name].order))
        trusted = {name for name, request in requests.items() if request.numeric or positions}
        trusted |= {name for name, request in requests.items() if request.as_is}
        columns, warnings = without_extremes(columns, codes, trusted, stack.where)
        reading.warnings.extend(warnings)
        if not positions:
            aside |= _redundant(columns, requests, codes, reading)
        for target in (column for column in columns if requests[column.name].is_target):
            if event and np.any(target.values < 0):
                raise InputError(
                    f"--event makes {target.name} a duration, but it is negative in "
                    f"{stack.where(int(np.argmax(target.values < 0)))}. Correct it."
                )
            for column in columns if not event and len(targets) == 1 else ():
                request = requests[column.name]
                if not (request.needed or request.as_is) and may_censor(column, target):
                    aside[column.name] = f"it seems to say whether {target.name} was censored."
                    reading.warnings.append(
                        f"{target.name} looks like a censored duration, and {column.name} like its "
                        f"event. If so, pass --event {column.name}, or the sizes are biased. If "
                        f"{column.name} may be a cause, pass --as-is {column.name}."
                    )
        for name, reason in aside.items():
            if requests[name].needed:
                raise _unusable(requests[name], reason)

    columns = [column for column in columns if column.name not in aside]
    saved = [
        replace(schemas[c.name], bounds=c.bounds) if c.is_numeric else schemas[c.name]
        for c in columns
    ]
    if not positions:
        comparison = BatchComparison(codes, batch_names, stack.where)
        reading.warnings.extend(comparison.warnings(columns, saved))
        stamps = [] if times is None else [Column("", times.values)]
        identity = [*columns, *stamps, *([subjects] if subjects else []), Column("", codes * 1.0)]
        if options.weights is None and not options.keep_duplicates:
            reading.warnings.extend(dependence.describe_duplicates(identity, stack))
        counts = None if options.weights else likely_counts(columns, codes)
        if counts and not (requests[counts.name].needed or requests[counts.name].as_is):
            reading.warnings.append(
                f"The rows look aggregated: no combination comes twice, and {counts.name} seems to "
                f"count each. If so, pass --weights {counts.name}, or most of the evidence is lost."
            )
        free = [name for name in requests if not requests[name].needed]
        if times is None and identifiers.DATES not in aside.values():
            reading.notes.extend(dependence.suggest_time(free, columns))
        if subjects is None:
            labels = [c.name for c in columns if c.categories and not c.levels]
            labels += [name for name, reason in aside.items() if reason == identifiers.SCATTERED]
            reading.notes.extend(dependence.suggest_subject(stack, free, labels))
    if targets:
        search = FunctionSearch(columns, saved)
        for column in columns:
            if requests[column.name].is_target and (inputs := search.inputs(column)):
                reading.warnings.append(exact_warning(column.name, inputs))
    return Table(
        tuple(columns),
        codes,
        batch_names,
        tuple(SetAside(name, aside[name]) for name in requests if name in aside),
        reading.all_notes(),
        tuple(reading.warnings),
        Schema(tuple(saved)),
        rows,
        times,
        subjects,
        duration=targets[0] if event else None,
        event=event,
    )


def _indexing(role: str, name: str, requests: dict[str, Request]) -> Request:
    """The request for the column that gives each row's time or subject."""
    if name not in requests or requests[name].needed:
        other = "ignored" if name not in requests else "a target or a cause"
        raise InputError(f"{name} cannot be both the {role} and {other}. Choose one.")
    return requests[name]


def _row_roles(
    stack: Stack, index: dict[str, Request], happened: str | None, reading: Reading
) -> tuple[Times | None, Column | None, Column | None, NDArray[np.bool_]]:
    """Each row's time, subject and event, where asked for, and which rows have them all."""
    times, subjects, event, known = None, None, None, {}
    for one, other in combinations(index, 2):
        if (name := index[one].name) == index[other].name:
            raise InputError(f"{name} cannot be both the {one} and the {other}. Choose one.")
    if "time" in index:
        times = read_times(stack, index["time"], reading)
        known["time"] = ~np.isnan(times.values)
        if request := index.get("time of day"):
            times = with_time_of_day(times, stack, request)
            known["time of day"] = ~np.isnan(times.values) | ~known["time"]
    if request := index.get("subject"):
        labels = cleaned(labels_of(stack.cells(request.name)), request, reading)
        subjects = Column(request.name, labels.codes, labels.names)
        known["subject"] = subjects.observed
    if request := index.get("event"):
        labels = labels_of(stack.cells(request.name))
        labels = renamed(labels, dict.fromkeys(declared_labels(labels.names, request.missing), ""))
        event = read_event(request.name, labels, happened)
        known["event"] = event.observed
    for role, rows in known.items():
        if not rows.all():
            reading.lost(
                f"Left out {counted(int(np.sum(~rows)), 'row')} with no {role} in "
                f"{index[role].name}, starting with {stack.where(int(rows.argmin()))}."
            )
    complete = np.logical_and.reduce([np.ones(stack.n_rows, bool), *known.values()])
    return times, subjects, event, complete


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
    numeric |= set(targets if options.event else ())
    as_is = listed(options.as_is)
    as_is = list(stack.names) if "*" in as_is else list(map(names.require, as_is))
    categorical = set(map(names.require, listed(options.categorical)))
    targets, needed, ignore = set(targets), {*targets, *keep}, set(ignore)
    orders, codes = category_orders(options, names), missing_codes(options, names)
    for first, second, roles in (
        (numeric, categorical, "numeric and categorical"),
        (numeric, orders, "numeric and ordered"),
        (set(orders), by, "ordered and the batch"),
        (targets, by, "the target and the batch"),
        (targets, ignore, "the target and ignored"),
        (set(keep), by, "a cause and the batch"),
        (set(keep), ignore, "required and ignored"),
        (ignore, by, "the batch and ignored"),
    ):
        if both := first.intersection(second):
            raise InputError(f"{min(both)} cannot be both {roles}. Choose one.")
    return {
        name: Request(
            name,
            numeric=name in numeric,
            categorical=name in categorical,
            is_target=name in targets,
            needed=name in needed,
            missing=codes.get(name, ()) + (() if name in by else codes.get(None, ())),
            order=orders.get(name),
            as_is=name in as_is,
        )
        for name in stack.names
        if name not in ignore
    }


def _warn_of_absent(stack: Stack, names: Collection[str], reading: Reading) -> None:
    absent: dict[str, list[str]] = {}
    for name in names:
        if lacking := [part.name for part in stack.parts if name not in part.columns]:
            absent.setdefault(in_words(lacking, 3), []).append(name)
    for where, columns in absent.items():
        reading.warnings.append(
            f"There is no column {in_words(columns)} in {where}, so those rows count as missing. "
            "If it has another name there, rename it."
        )


def _redundant(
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


def _unusable(request: Request, reason: str) -> InputError:
    role = "the target" if request.is_target else "the column"
    guessed = reason in (identifiers.SCATTERED, identifiers.NAMES, identifiers.MIXED)
    remedy = (
        "Choose another, or pass --categorical or --numeric."
        if guessed
        else "Choose another column."
    )
    return InputError(f"Cannot use {role} {request.name!r}: {reason} {remedy}")
