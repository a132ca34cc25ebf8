"""The columns that describe a row and are no variables: its time, subject, event and count."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from firstcause.core.arrays import Floats, Indices
from firstcause.core.column import Column
from firstcause.core.errors import InputError
from firstcause.core.spelling import ID_NAME, counted
from firstcause.core.table import Table
from firstcause.core.times import Times
from firstcause.reading.checks import dependence
from firstcause.reading.options import ReadOptions, Request
from firstcause.reading.read.raw import Reading, Stack
from firstcause.reading.typing import identifiers
from firstcause.reading.typing.batches import cleaned
from firstcause.reading.typing.clocks import with_time_of_day
from firstcause.reading.typing.events import may_censor, read_event
from firstcause.reading.typing.labels import declared_labels, labels_of, renamed
from firstcause.reading.typing.times import read_times
from firstcause.reading.typing.weights import likely_counts

_MANY_SUBJECTS = 20
_DISTINCT_STAMPS = 0.75


def named_roles(options: ReadOptions) -> dict[str, str]:
    roles = {"time": options.time, "time of day": options.time_of_day, "subject": options.subject}
    roles |= {"count": options.weights, "event": options.event and options.event.split("=")[0]}
    return {role: name for role, name in roles.items() if name is not None}


def role_request(role: str, name: str, requests: dict[str, Request]) -> Request:
    """The request for the column that has `role`."""
    if name not in requests or requests[name].needed:
        other = "ignored" if name not in requests else "a target or a cause"
        raise InputError(f"{name} cannot be both the {role} and {other}. Choose one.")
    return requests[name]


def read_roles(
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


@dataclass
class Found:
    """The columns that plainly have a role, those that name people, and notes on the doubtful."""

    roles: dict[str, Any] = field(default_factory=dict)
    people: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def find_roles(
    table: Table, stack: Stack, targets: Sequence[Column], free: Collection[str], reading: Reading
) -> Found:
    """Which `free` columns are an event or counts, or a time or subject that a target follows."""
    batch, aside = table.batch.astype(np.intp), {c.name: c.reason for c in table.set_aside}
    found, subjects = Found(), table.subjects.values if table.subjects else np.zeros_like(batch)

    def depends(groups: Indices, keys: Floats) -> bool:
        return any(dependence.are_neighbours_alike(c, batch, groups, keys) for c in targets)

    if table.event is None and len(targets) == 1:
        events = [c.name for c in table.columns if c.name in free and may_censor(c, targets[0])]
        if events:
            found.roles["event"] = events[0]
    if reading.options.weights is None:
        counts = likely_counts(table.columns, table.batch)
        if counts and counts.name in free and counts.n_observed == table.n_rows:
            found.roles["weights"] = counts.name
    scattered = [name for name, reason in aside.items() if reason == identifiers.SCATTERED]
    labels = [c.name for c in table.columns if c.categories and not c.levels]
    likely = list(
        dependence.likely_subjects(
            lambda n: labels_of(stack.cells(n)).counts, free, [*labels, *scattered]
        )
    )
    found.people = list(filter(dependence.names_a_person, likely))
    if table.subjects is None:
        plain = found.people or [n for n in likely if ID_NAME.fullmatch(n) or n in scattered]
        if len(plain) == 1 and (codes := labels_of(stack.cells(plain[0])).codes).min() >= 0:
            # A fixed shuffle pairs a subject's rows whatever the file is sorted by.
            shuffle = np.random.default_rng(0).random(len(codes))
            if (found.people or codes.max() >= _MANY_SUBJECTS) and depends(codes, shuffle):
                found.roles["subject"], subjects = plain[0], codes
        found.notes += [
            f"If {name} names who or what was measured several times, pass it to --subject."
            for name in likely
        ]
    if table.times is None:
        dates = [name for name in free if aside.get(name) == identifiers.DATES]
        counters = [name for name in free if aside.get(name) == identifiers.IDENTIFIER]
        clocks = dates or list(filter(dependence.TIME_NAME.fullmatch, counters))
        varying = [name for name in free if name not in aside or name in counters]
        with suppress(InputError):
            if len(clocks) == 1:
                stamps = read_times(stack, Request(clocks[0]), Reading(reading.options)).values
                series = batch * (subjects.max() + 1) + subjects
                distinct = len(np.unique(series + 1j * stamps)) > _DISTINCT_STAMPS * len(stamps)
                if distinct and not np.isnan(stamps).any() and depends(series, stamps):
                    found.roles["time"] = clocks[0]
        found.notes += [
            f"If {name} says when each row was recorded, pass it to --time."
            for name in dependence.likely_times(varying, table.columns)[: 0 if dates else 1]
        ]
    return found
