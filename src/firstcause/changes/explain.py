"""The steps in order, from a typed table to an explanation."""

from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from firstcause.changes.account import Account
from firstcause.changes.description import Describer
from firstcause.changes.periods import MOST_ROWS, find_periods
from firstcause.changes.posterior import infer_changes
from firstcause.changes.preparation import prepare, take_rows
from firstcause.changes.question import Question
from firstcause.changes.signals import make_signals
from firstcause.changes.verdict import judge_all, judge_target
from firstcause.core.progress import Progress, silent
from firstcause.core.table import Table
from firstcause.discovery.constraints import resolve
from firstcause.evidence.dataset.dataset import make_dataset
from firstcause.evidence.evidence import Weigher
from firstcause.regression.mechanism import gather_causes


def explain_table(table: Table, question: Question, progress: Progress = silent) -> Account:
    # On matrices this small, more threads would only wait for each other.
    with threadpool_limits(limits=1, user_api="blas"):
        return _explain(table, question, progress)


def _explain(table: Table, question: Question, progress: Progress) -> Account:
    target = None if question.target is None else table.names[table.index(question.target)]
    question = replace(question, target=target)
    progress("Finding the changed rows", 0, 1)
    periods = find_periods(table, question)
    changed, baseline = (
        [table.batch_names[code] for code in np.unique(table.batch[mask])] * bool(question.changed)
        for mask in (periods.changed, periods.baseline)
    )
    table, settings = prepare(table, periods, question)
    rows = periods.rows(table)
    dataset = make_dataset(take_rows(table, rows.baseline))
    # Sorting makes neighbours alike too, and the dataset's memory is blind to that.
    rows = replace(rows, serial=table.times is not None or bool(dataset.memory.any()))
    knowledge = resolve(table, dataset, target or "", settings)
    acted_on = {
        dataset.place(table.names[table.index(column)])
        for batch, column in settings.knowledge.intervened
        if batch.casefold() in map(str.casefold, changed)
    }
    names = [name for members in dataset.members for name in members]
    columns = [column for column, _ in gather_causes(table, names, dataset.members)]
    place = None if target is None else dataset.place(target)

    rng = np.random.default_rng(settings.seed)
    signals = make_signals(columns, rows, rng)
    posterior = infer_changes(signals, Weigher(dataset), knowledge, place, acted_on, rng, progress)
    progress("Splitting the change", 0, 1)
    units = {column.name: column.unit for column in table.schema.columns}
    labels = [target if target in members else members[0] for members in dataset.members]
    describer = Describer(signals, posterior, labels, [units.get(name, "") for name in labels])
    if place is None:
        verdict = judge_all(describer, periods.n_tried)
    else:
        verdict = judge_target(describer, place, periods.n_tried, rng)
    notes = list(table.notes)
    if max(periods.baseline.sum(), periods.changed.sum()) > MOST_ROWS:
        notes.append(f"Used at most {MOST_ROWS:,} evenly spaced rows of each period.")
    used = question.settings.to_dict()
    return Account(
        status="changed" if verdict.changed else "no_change",
        target=target,
        measure=verdict.measure,
        changed=changed,
        baseline=baseline,
        since=periods.since,
        until=periods.until,
        n_changed=int(periods.changed.sum()),
        n_baseline=int(periods.baseline.sum()),
        warnings=[*table.warnings, *verdict.warnings],
        notes=notes,
        set_aside={column.name: column.reason for column in table.set_aside},
        settings={
            **{key: used[key] for key in ("seed", "require", "forbid", "knowledge")},
            "time": question.time,
            "since": question.since,
        },
        _causes=verdict.causes,
        _edges=verdict.edges,
        _series={name: describer.series(at) for at, name in enumerate(labels)},
    )
