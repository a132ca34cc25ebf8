"""A column of times of day, which completes a column of dates."""

import re
from dataclasses import replace

import numpy as np

from firstcause.core.errors import InputError
from firstcause.core.spelling import MISSING_WORDS, quoted
from firstcause.core.times import DAY, Times
from firstcause.reading.options import Request
from firstcause.reading.read.raw import Stack
from firstcause.reading.typing.labels import declared_labels, labels_of

_CLOCK = re.compile(
    r"(?i)(?P<hours>\d\d?)(?:[:.](?P<minutes>[0-5]\d)(?:[:.](?P<seconds>[0-5]\d(?:\.\d+)?))?)?"
    r" ?(?P<half>[ap]m)?"
)


def with_time_of_day(days: Times, stack: Stack, request: Request) -> Times:
    """`days` plus the time in the column that `request` names. NaN where that is missing."""
    if not days.dated or np.any(days.local % DAY > 0):
        raise InputError(
            f"--time-of-day completes a column of whole dates, which {days.name} is not. Leave it "
            "out, or join the parts of the time in one column."
        )
    labels = labels_of(stack.cells(request.name))
    absent = {"", *declared_labels(labels.names, request.missing)}
    seconds = np.full(len(labels.names) + 1, np.nan)
    for code, text in enumerate(labels.names):
        if text not in absent and text.casefold() not in MISSING_WORDS:
            seconds[code] = _since_midnight(text, request.name)
    return replace(days, values=days.values + seconds[labels.codes], time_of_day=request.name)


def _since_midnight(text: str, name: str) -> float:
    if not (clock := _CLOCK.fullmatch(text)) or int(clock["hours"]) > 24:
        raise InputError(
            f"Cannot read {quoted(text)} in {name} as a time of day. Write it like 14:05, "
            "2:05 PM or 14."
        )
    hours = int(clock["hours"])
    if clock["half"]:
        hours = hours % 12 + 12 * (clock["half"].lower() == "pm")
    return 3600 * hours + 60 * int(clock["minutes"] or 0) + float(clock["seconds"] or 0)
