"""The columns that can be compared between two periods, and what the user knows of them."""

from dataclasses import replace
from itertools import product

import numpy as np

from firstcause.changes.periods import Periods, why_unusable
from firstcause.changes.question import Question
from firstcause.core.arrays import Indices
from firstcause.core.column import Column
from firstcause.core.errors import InputError
from firstcause.core.spelling import Names
from firstcause.core.table import SetAside, Table
from firstcause.core.text import in_words
from firstcause.discovery.settings import Settings
from firstcause.discovery.statements import Statements
from firstcause.reading.checks.extremes import without_extremes
from firstcause.reading.checks.redundancy import find_copies, why_uninformative

_REGULAR_STEPS = 0.9


def take_rows(table: Table, rows: Indices) -> Table:
    columns = tuple(replace(column, values=column.values[rows]) for column in table.columns)
    return replace(table, columns=columns, batch=table.batch[rows], times=None, rows=None)


def prepare(table: Table, periods: Periods, question: Question) -> tuple[Table, Settings]:
    """A column that is constant in the baseline stays, and so does any wild changed cell."""
    stated, target, baseline = question.settings.knowledge, question.target, periods.baseline
    named = {name.casefold() for name in (*stated.linked, *question.settings.require, target or "")}
    needed = {name for name in table.names if name.casefold() in named}
    aside = {}
    for column in table.columns:
        reason = why_uninformative(column) or why_unusable(column, periods)
        if reason and column.name == target:
            raise InputError(f"Cannot use the target {target!r}: {reason} Choose another column.")
        if not reason and column.name not in needed and _counts_rows(column):
            reason = "it rises in even steps, like a clock. If it is one, pass it to --time."
        if reason:
            aside[column.name] = reason
    varying = [
        column
        for column in table.columns
        if column.name not in aside and len(set(column.values[baseline & column.observed])) > 1
    ]
    for name, original in find_copies(varying, table.batch, needed).items():
        aside[name] = f"it repeats {original}, up to units or labels."
    kept = replace(table, columns=tuple(c for c in table.columns if c.name not in aside))
    if not kept.columns:
        raise InputError("No column has values that differ in both periods. Check the table.")

    columns, warnings = _without_glitches(kept, np.flatnonzero(baseline), table)
    batch, batch_names = table.batch, table.batch_names
    if len(batch_names) > 1 and periods.share_batches(table):
        # Batches that run side by side are a cause like any other, and their mix may change.
        name = question.batch + "_" * sum(n.startswith(question.batch) for n in table.names)
        columns.append(Column(name, batch, batch_names))
        stated = replace(stated, roots=(*stated.roots, name))
        batch, batch_names = np.zeros_like(batch), ("all",)
    gone = [
        column.name
        for column in table.columns
        if not column.observed[periods.changed].any() and column.observed[baseline].mean() > 0.9
    ]
    if gone:
        warnings.append(
            f"{in_words(gone)} went missing in all the changed rows. That may be the fault itself, "
            "and whatever follows from it is put down to other columns."
        )
    set_aside = (*table.set_aside, *(SetAside(*each) for each in aside.items()))
    stated, absent = _bridged(stated, [c.name for c in columns], [each.name for each in set_aside])
    if absent:
        warnings.append(
            f"The knowledge has edges of {in_words(absent)}, which the table lacks. Paths through "
            "them were kept. If one is misspelled, correct it."
        )
    table = replace(
        table,
        columns=tuple(columns),
        batch=batch,
        batch_names=batch_names,
        set_aside=set_aside,
        warnings=(*table.warnings, *warnings),
    )
    return table, replace(question.settings, knowledge=stated)


def _counts_rows(column: Column) -> bool:
    steps = np.diff(column.values)
    if not column.is_numeric or not (step := np.median(steps)):
        return False
    return bool(np.isclose(steps, step).mean() >= _REGULAR_STEPS)


def _without_glitches(kept: Table, rows: Indices, table: Table) -> tuple[list[Column], list[str]]:
    """The reader's rule for extreme cells, on the baseline's `rows` alone."""
    baseline, source = take_rows(kept, rows), rows if table.rows is None else table.rows[rows]
    cleaned, warnings = without_extremes(
        baseline.columns, baseline.batch, (), lambda row: f"data row {source[row] + 1:,}"
    )
    columns = [replace(column, values=column.values.copy()) for column in kept.columns]
    for column, part in zip(columns, cleaned, strict=True):
        column.values[rows] = part.values
    return columns, warnings


def _bridged(
    stated: Statements, names: list[str], aside: list[str]
) -> tuple[Statements, list[str]]:
    """Edges through a column that takes no part join its causes to its effects.

    A system's graph often names parts that one table lacks, and those are returned too. If half of
    its names are unknown, it is more likely the wrong graph, and `resolve` will refuse it.
    """
    known = Names([*names, *aside])
    spelled = {name: known.find(name) or name for name in stated.linked}
    absent = sorted(name for name in spelled if known.find(name) is None)
    if 2 * len(absent) >= len(spelled):
        absent = []
    edges = {(spelled[cause], spelled[effect]) for cause, effect in stated.edges}
    for name in (*absent, *aside):
        causes, effects = [a for a, b in edges if b == name], [b for a, b in edges if a == name]
        edges = {edge for edge in (*edges, *product(causes, effects)) if name not in edge}
    return replace(stated, edges=tuple(sorted(edges))).without([*absent, *aside]), absent
