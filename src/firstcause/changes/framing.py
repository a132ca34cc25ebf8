"""From a typed table and its two periods to the `Incident` that the model sees."""

from dataclasses import dataclass, replace

import numpy as np

from firstcause.changes.comparison import Comparison
from firstcause.changes.expectation import DAILY, Expected, expect, same_hours
from firstcause.changes.incident import Incident
from firstcause.changes.periods import Periods
from firstcause.changes.preparation import prepare, with_batch_column
from firstcause.changes.signals import make_signals, numbers_of
from firstcause.core.column import Column
from firstcause.core.dummies import gather_causes
from firstcause.core.table import Table
from firstcause.discovery.constraints import resolve
from firstcause.evidence.dataset.dataset import make_dataset


@dataclass(frozen=True, eq=False)
class Framed:
    """The lists have an entry for each variable."""

    incident: Incident
    table: Table
    """With what was set aside, and why."""
    names: list[str]
    columns: list[Column]
    """Less their trend and cycles, at the level that was expected of the changed rows."""
    expectations: list[Expected | None]
    labels: list[Column]
    """Every column of classes, in use or not."""


def frame_incident(
    table: Table, periods: Periods, comparison: Comparison, rng: np.random.Generator
) -> Framed:
    target, stated = comparison.target, comparison.settings.knowledge
    changed = {
        table.batch_names[code].casefold() for code in np.unique(table.batch[periods.changed])
    }
    acted_on = [name for batch, name in stated.intervened if batch.casefold() in changed]
    table, roots = with_batch_column(table, periods, comparison.batch or "batch")
    labels = [column for column in table.columns if column.categories]
    stated = replace(stated, roots=(*stated.roots, *roots))
    comparison = replace(comparison, settings=replace(comparison.settings, knowledge=stated))
    table, settings = prepare(table, periods, comparison)
    rows = periods.rows(table)
    # Sorting makes neighbours alike too, and a dataset's memory is blind to that.
    serial = table.times is not None or make_dataset(table.take(rows.baseline)).memory.any()
    rows = replace(rows, serial=bool(serial))
    # Dummies are merged only if they spell out one variable in both periods.
    dataset = make_dataset(table.take(rows.both))
    knowledge = resolve(table, dataset, target or "", settings)
    used = [name for members in dataset.members for name in members]
    columns = [column for column, _ in gather_causes(table, used, dataset.members)]

    expectations: list[Expected | None] = [None] * len(columns)
    if (times := table.times) is not None:
        in_order = rows.baseline[np.argsort(times.values[rows.baseline], kind="stable")]
        expectations = [expect(column, times, in_order, rows.changed) for column in columns]
        if any(each and DAILY in each.parts for each in expectations):
            rows = replace(rows, alike=same_hours(times, rows.baseline, rows.changed))
    for index, (column, expected) in enumerate(zip(columns, expectations, strict=True)):
        if expected is not None:
            now = expected.values[rows.changed[column.observed[rows.changed]]].mean()
            columns[index] = Column(column.name, numbers_of(column) - expected.values + now)

    focus = None if target is None else dataset.index(target)
    errors = [each.error if each else 0.0 for each in expectations]
    incident = Incident(
        make_signals(columns, rows, rng, focus, errors),
        knowledge,
        focus,
        {dataset.index(table.names[table.index(name)]) for name in acted_on},
    )
    names = [target if target in members else members[0] for members in dataset.members]
    return Framed(incident, table, names, columns, expectations, labels)
