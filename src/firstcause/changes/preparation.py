"""The columns that can be compared between two periods, and what the user knows of them."""

from dataclasses import replace
from itertools import permutations, product

import numpy as np

from firstcause.changes.comparison import Comparison
from firstcause.changes.mixes import changed_within
from firstcause.changes.periods import Periods, why_unusable
from firstcause.changes.signals import holds_numbers
from firstcause.core.arrays import Indices
from firstcause.core.column import Column
from firstcause.core.errors import InputError
from firstcause.core.spelling import Names
from firstcause.core.table import SetAside, Table
from firstcause.core.text import in_words
from firstcause.discovery.settings import Settings
from firstcause.discovery.statements import Statements
from firstcause.reading.checks.extremes import without_extremes
from firstcause.reading.checks.redundancy import find_copies, is_determined, why_uninformative
from firstcause.reading.review import converted

_REGULAR_STEPS = 0.9
_COUNTER_RISES, _COUNTER_RESETS = 0.3, 0.01
"""The least share of a counter's steps that rise, and the most that fall."""
_FEWEST_COUNTER_ROWS = 30
_NESTED_NATS = 7.0


def with_rates(table: Table, comparison: Comparison) -> Table:
    """A running total, such as requests served, always rises. Its steps are compared instead."""
    time = np.arange(table.n_rows) if table.times is None else table.times.values
    batch = table.batch * (table.times is not None and len(np.unique(time)) < len(time))
    order = np.lexsort((time, batch))
    apart = np.where(np.diff(batch[order]) == 0, np.diff(time[order]), 0)
    if table.n_rows < _FEWEST_COUNTER_ROWS or "*" in comparison.as_is or not apart.any():
        return table
    columns, counters, as_is = list(table.columns), [], Names(comparison.as_is)
    for index, column in enumerate(columns):
        if not column.is_numeric or as_is.find(column.name) or _counts_rows(column):
            continue
        steps = np.where(apart > 0, np.diff(column.values[order]), np.nan)
        # A table that is sorted by a column within each batch falls only where a batch begins.
        seams = np.diff(table.batch[order]) != 0
        resets = np.mean(steps < 0) > _COUNTER_RESETS or (steps[seams] < 0).any()
        if np.mean(steps > 0) >= _COUNTER_RISES and not resets:
            rates = np.full(table.n_rows, np.nan)
            rates[order[1:]] = np.where(steps < 0, np.nan, steps) / (apart + (apart == 0))
            columns[index] = Column(column.name, rates * np.median(apart[apart > 0]))
            counters.append(column.name)
    if not counters:
        return table
    note = (
        f"Read as running totals, and so compared by their rise from row to row: "
        f"{in_words(counters)}. To compare the values themselves, name them with --as-is."
    )
    return replace(table, columns=tuple(columns), notes=(*table.notes, note))


def in_units_of_baseline(table: Table, periods: Periods, comparison: Comparison) -> Table:
    """The reader's repair of units between batches, for periods that are cut in time."""
    as_is = Names(comparison.as_is)
    spared = [name for name in table.names if as_is.find(name) or as_is.find("*")]
    cut = replace(
        table, batch=periods.changed.astype(np.int32), batch_names=("baseline", "changed")
    )
    found = converted(cut, [*spared, *table.converted])
    both = table.converted + found.converted
    return replace(found, batch=table.batch, batch_names=table.batch_names, converted=both)


def with_batch_column(table: Table, periods: Periods, name: str) -> tuple[Table, list[str]]:
    """Batches that run side by side are a cause like any other. Returns the root that they add."""
    if len(table.batch_names) < 2 or not periods.share_batches(table):
        return table, []
    name += "_" * sum(each.startswith(name) for each in table.names)
    columns = (*table.columns, Column(name, table.batch, table.batch_names))
    return replace(table, columns=columns, batch=0 * table.batch, batch_names=("all",)), [name]


def prepare(table: Table, periods: Periods, comparison: Comparison) -> tuple[Table, Settings]:
    """A column that is constant in the baseline stays, and so does any wild changed cell."""
    stated, target, baseline = comparison.settings.knowledge, comparison.target, periods.baseline
    named = {n.casefold() for n in (*stated.linked, *comparison.settings.require, target or "")}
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
        if column.name not in aside and np.ptp(column.values[baseline & column.observed])
    ]
    # Copies of a quantity stay and are reported as a group. One of the target would explain it all.
    for name, original in find_copies(varying, table.batch, needed).items():
        if original == target or not table.columns[table.index(name)].is_numeric:
            aside[name] = f"it repeats {original}, up to units or labels."
    labels = [c for c in varying if not holds_numbers(c) and c.name not in (*aside, *needed)]
    aside |= _nested(labels, periods)
    kept = replace(table, columns=tuple(c for c in table.columns if c.name not in aside))
    if not kept.columns:
        raise InputError("No column has values that differ in both periods. Check the table.")

    columns, warnings = _without_glitches(kept, np.flatnonzero(baseline))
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
    stated, absent = _bridged(stated, kept.names, [each.name for each in set_aside])
    if absent:
        warnings.append(
            f"The knowledge has edges of {in_words(absent)}, which the table lacks. Paths through "
            "them were kept. If one is misspelled, correct it."
        )
    warnings = [*table.warnings, *warnings]
    table = replace(table, columns=tuple(columns), set_aside=set_aside, warnings=tuple(warnings))
    return table, replace(comparison.settings, knowledge=stated)


def _counts_rows(column: Column) -> bool:
    steps = np.diff(column.values)
    if not column.is_numeric or not (step := np.median(steps)):
        return False
    return bool(np.isclose(steps, step).mean() >= _REGULAR_STEPS)


def _nested(labels: list[Column], periods: Periods) -> dict[str, str]:
    """Of two nested labels, such as item and brand, one stays: the coarser, if it tells it all."""
    aside: dict[str, str] = {}
    for fine, coarse in permutations(sorted(labels, key=lambda c: len(c.categories or ())), 2):
        rows = fine.observed & coarse.observed & (periods.baseline | periods.changed)
        codes, groups, size = fine.values[rows], coarse.values[rows], len(fine.categories or ())
        if {fine.name, coarse.name} & aside.keys() or size <= len(coarse.categories or ()):
            continue
        if not is_determined(groups, codes, size, _NESTED_NATS):
            continue
        if changed_within(codes, groups, periods.changed[rows]):
            aside[coarse.name] = f"it follows from {fine.name}, which shows the mix in more detail."
        else:
            aside[fine.name] = f"it subdivides {coarse.name}, and its mix held within each."
    return aside


def _without_glitches(table: Table, rows: Indices) -> tuple[list[Column], list[str]]:
    """The reader's rule for extreme cells, on the baseline's `rows` alone."""
    baseline, source = table.take(rows), rows if table.rows is None else table.rows[rows]
    cleaned, warnings = without_extremes(
        baseline.columns, baseline.batch, (), lambda row: f"data row {source[row] + 1:,}"
    )
    columns = [replace(column, values=column.values.copy()) for column in table.columns]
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
