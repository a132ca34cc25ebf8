"""Telling columns that label a row, or date or describe it, from columns that measure it."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from firstcause.core.spelling import ID_NAME, names_rows
from firstcause.reading.notation import holds_number

IDENTIFIER = "it identifies rows. If it is a measurement, pass --numeric."
DATES = "it holds dates or times. If rows follow each other in time, pass it to --time."
CLOCK = "it holds times of day. If they are durations, pass --numeric."
FREE_TEXT = "it is free text."
NAMES = "nearly every row has its own value, like an identifier."
MIXED = "it mixes numbers with words, different units or another decimal mark."
SCATTERED = "most of its values occur in only a few rows."

_FEWEST_ROWS = 10
_LONG_COUNT = 50
_ROW_NAMES = re.compile(r"(?i)column 1|unnamed: ?0|\.\.\.1|level_0|rownames?")
_DATE_NAME = re.compile(r"(?i)(.*[\W_])?(date|datum|day|datetime|timestamp)([\W_].*)?")
# Spreadsheet serial numbers, yyyymmdd, and Unix time in seconds and milliseconds.
_DATE_RANGES = ((25_000, 60_000), (19_000_101, 21_001_231), (6e8, 4e9), (6e11, 4e12))
_MONTH = r"(jan|feb|m[aä]r|apr|ma[yi]|jun|jul|aug|sep|o[ck]t|nov|de[cz])[a-z]*\.?"
_TIME = r"\d{1,2}:\d\d(:\d\d([.,]\d+)?)?( ?[ap]m)?( ?(z|utc|gmt|[-+]\d\d:?(\d\d)?))?"
_DAY = (
    r"(19|20)\d\d[-/.][01]?\d([-/.][0-3]?\d)?|[0-3]?\d[-/.][0-3]?\d[-/.](19|20)\d\d"
    r"|[0-3]?\d/[0-3]?\d/\d\d|[0-3]\d[-.][0-3]\d[-.]\d\d"
    rf"|\d\d?\.?[- /]?{_MONTH}[- /,]*\d{{2,4}}|{_MONTH}[- ](\d\d?,? )?\d{{2,4}}"
)
# A time on its own has two digits for the hour, or it could be a ratio such as 1:10.
_DATE = rf"(?i)([a-z]{{3,9}},? )?({_DAY})(,?[ t]{_TIME})?|(?=\d\d:|\d:\d\d\D){_TIME}"
_DURATION_NAME = re.compile(
    r"(?i)durat|dauer|elapsed|lap\b|pace|wait|delay|cycle|(run|down|lead) ?_?time"
)
_CLOCK_NAME = re.compile(r"(?i)time|clock|hour|stamp|zeit|uhr|heure|hora|start|end|when|\b(at|t)\b")
_HOUR = re.compile(r"(\d\d?):\d\d(:[\d.,]+)?")


def are_serial_dates(name: str, values: NDArray[np.float64]) -> bool:
    """Whether the numbers count days as a spreadsheet does, by their column's name."""
    low, high = _DATE_RANGES[0]
    return bool(
        _DATE_NAME.fullmatch(name) and low <= np.nanmin(values) <= np.nanmax(values) <= high
    )


def names_a_thing(name: str, values: NDArray[np.float64]) -> bool:
    """Whether the numbers are labels by their column's name, as in `machine_id`."""
    return ID_NAME.fullmatch(name) is not None and _whole(values[~np.isnan(values)])


def why_not_measured(
    name: str, values: NDArray[np.float64], batch: NDArray[np.int32]
) -> str | None:
    """Why a numeric column is no measurement, if it is none. The order of rows plays no part."""
    named = names_rows(name)
    if not (named or _DATE_NAME.fullmatch(name)) and np.any(values[:20] % 1 > 0):
        return None
    observed = ~np.isnan(values)
    numbers = values[observed]
    if len(numbers) < _FEWEST_ROWS:
        return None
    low, high = float(numbers.min()), float(numbers.max())
    if _DATE_NAME.fullmatch(name) and any(a <= low and high <= b for a, b in _DATE_RANGES):
        return DATES
    if not _whole(numbers):
        # Even steps alone could be a designed sweep, so the name must agree.
        steps = np.diff(np.sort(numbers)) if named else np.zeros(1)
        return IDENTIFIER if steps[0] > 0 and np.allclose(steps, steps[0], atol=0) else None
    if _ROW_NAMES.fullmatch(name):
        return IDENTIFIER
    span = high - low + 1
    if (named or 1 <= span / len(numbers) <= 1.1) and _all_differ(numbers):
        return IDENTIFIER
    if low not in (0, 1) or span > len(numbers):
        return None
    # A count of rows that starts again in each batch.
    sizes = np.bincount(batch[observed])
    if (named or span >= _LONG_COUNT) and np.all(numbers - low < sizes[batch[observed]]):
        return IDENTIFIER if _all_differ(batch[observed] * span + numbers) else None
    return None


def _all_differ(numbers: NDArray[np.float64]) -> bool:
    return len(np.unique(numbers)) == len(numbers)


def _whole(numbers: NDArray[np.float64]) -> bool:
    return np.array_equal(numbers, np.rint(numbers))


def are_dates(labels: Sequence[str]) -> bool:
    sample = labels[:: max(1, len(labels) // 100)]
    return sum(bool(re.fullmatch(_DATE, label)) for label in sample) > 0.8 * len(sample)


def may_be_a_clock(name: str, seconds: NDArray[np.float64]) -> bool:
    """Whether a column is named like a time, or rises down the rows as a log's time does."""
    return bool(_CLOCK_NAME.search(name) or np.mean(np.diff(seconds) >= 0) > 0.8)


def are_times_of_day(name: str, labels: Sequence[str]) -> bool:
    """Whether cells such as 14:30 tell the time. Durations pass 23:59 or stay under 8:00."""
    hours = [int(match[1]) for label in labels if (match := _HOUR.fullmatch(label))]
    most = len(hours) > 0.8 * len(labels)
    return most and 8 <= max(hours) < 24 and not _DURATION_NAME.search(name)


def why_scattered(labels: Sequence[str], distinct: int, rows: int) -> str:
    """What a column is whose values are mostly too rare to be categories."""
    sample = labels[:: max(1, len(labels) // 100)]
    if are_dates(sample):
        return DATES
    if 2 * sum(map(holds_number, sample)) > len(sample) > 2 * sum(map(str.isdecimal, sample)):
        return MIXED
    if sum(label.count(" ") for label in sample) >= 2 * len(sample):
        return FREE_TEXT
    return NAMES if distinct > 0.9 * rows else SCATTERED
