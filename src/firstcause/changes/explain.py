"""The steps in order, from a typed table to an explanation."""

from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from firstcause.changes.account import Account, ColumnSeries, Segment
from firstcause.changes.assessment import Assessment
from firstcause.changes.comparison import Comparison
from firstcause.changes.description import Describer
from firstcause.changes.framing import Framed, frame_incident
from firstcause.changes.periods import MOST_ROWS, find_periods
from firstcause.changes.posterior import infer_changes
from firstcause.changes.preparation import in_units_of_baseline, with_rates
from firstcause.changes.scorers import load_scorers
from firstcause.changes.segments import find_segments
from firstcause.changes.signals import numbers_of
from firstcause.changes.verdict import judge
from firstcause.core.arrays import Mask
from firstcause.core.progress import Progress, silent
from firstcause.core.table import Table


def explain_table(table: Table, comparison: Comparison, progress: Progress = silent) -> Account:
    # On matrices this small, more threads would only wait for each other.
    with threadpool_limits(limits=1, user_api="blas"):
        return _explain(table, comparison, progress)


def _explain(table: Table, comparison: Comparison, progress: Progress) -> Account:
    target = None if comparison.target is None else table.names[table.index(comparison.target)]
    comparison = replace(comparison, target=target)
    progress("Finding the changed rows", 0, 1)
    table = with_rates(table, comparison)
    periods = find_periods(table, comparison)
    if not comparison.changed:
        table = in_units_of_baseline(table, periods, comparison)
    rng, scorers = np.random.default_rng(comparison.settings.seed), load_scorers()
    framed = frame_incident(table, periods, comparison, rng)
    posterior = infer_changes(framed.incident, scorers, rng, progress)
    progress("Splitting the change", 0, 1)
    units, names = {column.name: column.unit for column in table.schema.columns}, framed.names
    assessment = Assessment(framed.incident, posterior, rng)
    describer = Describer(assessment, framed.columns, names, [units.get(n, "") for n in names])
    judgement = judge(describer, scorers, periods.n_tried)
    split, notes = judgement.split, list(framed.table.notes)
    if max(periods.baseline.sum(), periods.changed.sum()) > MOST_ROWS:
        notes.append(f"Used at most {MOST_ROWS:,} evenly spaced rows of each period.")
    subject = judgement.causes[0]
    in_mean = split.measure == "mean" if target else split.changed and subject.how == "level"
    used, expected = comparison.settings.to_dict(), zip(names, framed.expectations, strict=True)
    return Account(
        status="changed" if split.changed else "no_change",
        target=target,
        measure=split.measure,
        changed=_batches(table, periods.changed) * bool(comparison.changed),
        baseline=_batches(table, periods.baseline) * bool(comparison.changed),
        since=periods.since,
        until=periods.until,
        n_changed=int(periods.changed.sum()),
        n_baseline=int(periods.baseline.sum()),
        warnings=[*framed.table.warnings, *split.warnings],
        notes=notes,
        set_aside={column.name: column.reason for column in framed.table.set_aside},
        settings={
            **{key: used[key] for key in ("seed", "require", "forbid", "knowledge")},
            "time": comparison.time,
            "since": comparison.since,
        },
        batch=comparison.batch,
        change=split.change,
        allowed_for={name: each.parts for name, each in expected if each},
        offsetting=split.offsetting,
        changed_unit=list(table.converted),
        _causes=judgement.causes,
        _edges=judgement.edges,
        _groups=judgement.groups,
        _segments=_segments(framed, describer, target or subject.name) if in_mean else [],
        _questions=split.questions,
        _readings=split.readings,
        _courses={name: _course(framed, describer, at) for at, name in enumerate(names)},
    )


def _batches(table: Table, rows: Mask) -> list[str]:
    return [table.batch_names[code] for code in np.unique(table.batch[rows])]


def _segments(framed: Framed, describer: Describer, name: str) -> list[Segment]:
    rows = framed.incident.signals.rows
    labels = [label.take(rows.both) for label in framed.labels if label.name != name]
    return find_segments(describer.series(framed.names.index(name))[1], len(rows.baseline), labels)


def _course(framed: Framed, describer: Describer, variable: int) -> ColumnSeries:
    rows, times = framed.incident.signals.rows, framed.table.times
    values, expected = describer.series(variable)[1], None
    if (expectation := framed.expectations[variable]) is not None:
        column = framed.table.columns[framed.table.index(framed.names[variable])]
        values, expected = numbers_of(column)[rows.both], expectation.values[rows.both]
    return ColumnSeries(values, len(rows.baseline), times and times.take(rows.both), expected)
