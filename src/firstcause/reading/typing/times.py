"""A time column as numbers: dates as people write them, zones, Unix times and counters."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pyarrow as pa

from firstcause.core.arrays import Floats
from firstcause.core.errors import InputError, unknown_name
from firstcause.core.spelling import MISSING_WORDS, counted, quoted
from firstcause.core.times import DAY, EPOCH, Times
from firstcause.reading.notation import SECONDS
from firstcause.reading.options import Request
from firstcause.reading.read.raw import Reading, Stack, are_categories
from firstcause.reading.typing import identifiers, ordering
from firstcause.reading.typing.labels import declared_labels, labels_of
from firstcause.reading.typing.numerals import NumberReader

DATE_ORDERS = {"dmy": r"\3-\2-\1", "mdy": r"\3-\1-\2", "ymd": r"\1-\2-\3"}
_SERIAL_EPOCH = 25_569
_UNIX_SECONDS = (1e8, 5e9)
_PACKED = {6: "%Y%m", 8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
_NUMERIC_DATE = re.compile(r"^(?:[^\W\d]+,? )?(\d\d?)[-/.] ?(\d\d?)[-/.] ?(\d{4}|\d\d)(?!\d)")
_NUMBERED = re.compile(r"(\D*?)(-?\d+(?:\.\d+)?)(\D*)")
_OFFSET = re.compile(r":\d\d(?:\.\d+)? ?(?:[AaPp][Mm] ?)?([-+])(\d\d?):?(\d\d)?$")
_ZONE_HOURS = {
    "UTC": 0, "GMT": 0, "BST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "JST": 9, "AEST": 10,
    "AEDT": 11, "EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8,
    "PDT": -7,
}  # fmt: skip
_ZONE = re.compile(rf" ?\b({'|'.join(_ZONE_HOURS)})$")
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[A-Za-z]*\.?"
_SHORT_YEAR = re.compile(
    rf"((?:(?<![\d-])\d\d?[- /.]*{_MONTH}|{_MONTH} \d\d?\b,?)[- /,]*)'?(\d\d)(?![\d.]|:\d\d$)"
)
_DAYS = {"min": 1 / 1440, "h": 1 / 24, "d": 1.0, "w": 7.0, "mo": 365.25 / 12, "y": 365.25}
_UNIT = re.compile(
    r"(min)(?:ute)?s?|(h)(?:(?:ou)?rs?)?|(d)(?:ays?)?|(w)(?:(?:ee)?ks?)?|(mo)(?:nth)?s?|(y)(?:(?:ea)?rs?)?"
)
# Forms that pandas does not read, or misreads, and what it reads in their place.
_REWRITES = [
    (re.compile(r" ?(?:UTC|GMT)(?=[-+]\d)"), ""),
    (re.compile(r"(?<=:\d\d),(?=\d)"), "."),
    (re.compile(rf"^({_MONTH})[- ]'?(\d\d)$"), r"1 \1 \2"),
    (re.compile(rf"^(\d\d?)[- .]*({_MONTH})$"), r"\1 \2 2000"),
    (re.compile(rf"^({_MONTH})$"), r"1 \1 2000"),
    (re.compile(r"^(\d\d?)[-/.](\d{4})$"), r"\2-\1"),
    (re.compile(r"^(\d{4}) ?M(\d\d?)$"), r"\1-\2"),
    (re.compile(r"^(Q\d)[-/ ]?(\d{4})$"), r"\2\1"),
]
_WEEK = re.compile(r"(\d{4})-?W(\d\d)")
_MOST_UNREADABLE = 0.05


def parse_stamp(times: Times, stamp: object) -> float:
    """One stamp on the scale of `values`. Without a zone it is in the column's own."""
    text = str(stamp).strip()
    if not times.dated:
        if numbered := _NUMBERED.fullmatch(text):
            return float(numbered[2]) * (_DAYS.get(_affix(numbered), 1) if times.in_days else 1)
    elif re.fullmatch(r"[\d.]{5,}", text) and (
        (found := _from_numbers(np.array([pd.to_numeric(text, errors="coerce")]))) is not None
    ):
        return float(found[0])
    else:
        orders = [times.date_order] if times.date_order else ["dmy", "mdy"]
        readings = [_from_text([text], order) for order in orders]
        valid = {value[0]: offset[0] for value, offset in readings if not np.isnan(value[0])}
        if len(valid) > 1:
            raise InputError(f"{text!r} can be read two ways. Write it as YYYY-MM-DD.")
        for value, offset in valid.items():
            nearest = np.abs(times.local - value).argmin()
            return float(value - times.offsets[nearest] * np.isnan(offset))
    raise InputError(
        f"Cannot read {text!r} as a time in {times.name}. "
        f"Write it like {times.spell(float(times.values[0]))}."
    )


def read_times(stack: Stack, request: Request, reading: Reading) -> Times:
    """The column that `request` names. A row without a readable stamp has NaN."""
    name, order = request.name, reading.options.date_order
    if order is not None and order not in DATE_ORDERS:
        raise unknown_name("date order", str(order), DATE_ORDERS)
    read = NumberReader(stack, reading.options.decimal).read(name, request.missing)
    no_zone = np.zeros(stack.n_rows)
    if request.order is None and not read.n_words and not np.isnan(read.values).all():
        if read.unit == SECONDS and identifiers.are_times_of_day(
            name, labels_of(stack.cells(name)).names
        ):
            reading.warnings.append(
                f"{name} seems to hold times of day, so all rows are ordered as if of one day. If "
                f"they pass midnight, give their date to --time, and {name} to --time-of-day."
            )
        seconds = None if read.unit or request.numeric else _from_numbers(read.values)
        if not request.numeric and identifiers.are_serial_dates(name, read.values):
            seconds = np.round((read.values - _SERIAL_EPOCH) * DAY)
        return Times(
            name, read.values if seconds is None else seconds, no_zone, seconds is not None
        )

    if not (request.order or request.missing):
        # Arrow reads whole columns of ISO stamps many times faster than what follows.
        with suppress(pa.ArrowException):
            texts_only = (cells.cast(pa.string()) for cells in stack.cells(name))
            ticks = np.concatenate([each.cast(pa.timestamp("us")) for each in texts_only])
            return Times(name, ticks.astype(np.int64) / 1e6, no_zone, True)

    labels = labels_of(stack.cells(name))
    absent = set(declared_labels(labels.names, request.missing))
    absent |= {label for label in labels.names if label.casefold() in MISSING_WORDS}
    texts = ["" if label in absent else label for label in labels.names]
    stored = list(filter(are_categories, stack.cells(name)))
    if listed := request.order or ordering.stored_order(stored, labels):
        codes = ordering.in_listed_order(request, labels, listed)[0]
        return Times(name, np.where(codes < 0, np.nan, codes + 1.0), no_zone, False)
    numbered = [_NUMBERED.fullmatch(text) for text in texts]
    affixes = {_affix(match) for match in numbered if match}
    in_days = len(affixes) > 1 and affixes <= set(_DAYS)
    counts = (len(affixes) == 1 or in_days) and not any(re.fullmatch(_MONTH, a) for a in affixes)
    if counts and 2 * sum(map(bool, numbered)) > len(texts):
        # Labels such as "visit 2" or "3 months", or numbers among which a few cells hold words.
        values = np.array([float(match[2]) if match else np.nan for match in numbered])
        if in_days:
            values *= [_DAYS[_affix(match)] if match else 1 for match in numbered]
        seconds = _from_numbers(values)
        dated = seconds is not None
        offsets: Floats = np.zeros(len(values))
        values = values if seconds is None else seconds
    else:
        order = order or _date_order(name, texts, reading)
        dated, (values, offsets) = True, _from_text(texts, order)
    unread = np.append(np.isnan(values) & np.array([bool(text) for text in texts]), False)
    times = Times(
        name, np.append(values, np.nan), np.nan_to_num(np.append(offsets, 0)), dated, order
    )
    times = replace(times, in_days=in_days)
    if np.isnan(values).all() and not unread.any():
        raise InputError(f"{name} is empty. Choose another column for --time.")
    if (rows := np.flatnonzero(unread[labels.codes])).size > _MOST_UNREADABLE * stack.n_rows:
        raise InputError(
            f"Cannot read {counted(len(rows), 'cell')} of {name} as a time, first "
            f"{quoted(texts[labels.codes[rows[0]]])} in {stack.where(rows[0])}. Write dates like "
            "2024-03-31 14:05, check --date-order, or list named stages in order with --ordered."
        )
    return times.take(labels.codes)


def _affix(numbered: re.Match[str]) -> str:
    """What stands around a label's number: a key of `_DAYS`, if it is a unit of time."""
    affix = re.sub(r"^(st|nd|rd|th)\b", "", (numbered[1] + numbered[3]).lower()).strip(" -_.")
    return unit[unit.lastindex or 0] if (unit := _UNIT.fullmatch(affix)) else affix


def _full_year(year: int) -> int:
    """Two digits stand for 1969 to 2068, as in POSIX."""
    return year + (0 if year > 99 else 1900 if year > 68 else 2000)


def _from_numbers(numbers: Floats) -> Floats | None:
    """Seconds since 1970, if the numbers are Unix times or dates such as 20240331."""
    known = numbers[~np.isnan(numbers)]
    if not len(known):
        return None
    layout = _PACKED.get(len(f"{known.max():.0f}"))
    if layout and not np.any(known % 1) and f"{known.min():.0f}"[:2] in ("18", "19", "20"):
        digits = pd.Series(numbers).astype("Int64").astype("string")
        seconds = _seconds(pd.to_datetime(digits, format=layout, errors="coerce", utc=True))
        if np.count_nonzero(~np.isnan(seconds)) == len(known):
            return seconds
    for unit in (1, 1e3, 1e6, 1e9):
        if _UNIX_SECONDS[0] <= np.median(known) / unit <= _UNIX_SECONDS[1]:
            return numbers / unit
    return None


def _date_order(name: str, texts: Sequence[str], reading: Reading) -> str | None:
    """The reading of 03/04/2024 under which most dates are valid, and then lie closest together."""
    dates = sorted({match[0] for match in map(_NUMERIC_DATE.match, texts) if match})
    if not dates:
        return None
    days = {order: _from_text(dates, order)[0] for order in DATE_ORDERS}
    valid = {order: np.sort(values[~np.isnan(values)]) for order, values in days.items()}
    rivals = [order for order in valid if len(valid[order]) == max(map(len, valid.values()))]

    def unevenness(order: str) -> tuple[float, float]:
        steps = np.diff(valid[order], prepend=valid[order][:1] - DAY)[1:]
        spread = steps.std() / steps.mean() if steps.any() else 0.0
        return round(spread, 1), steps.sum()

    best = min(rivals, key=unevenness)
    others = [o for o in rivals if not np.array_equal(days[o], days[best], equal_nan=True)]
    if others and len(valid[best]):
        reading.warnings.append(
            f"The order of day and month in {name} is ambiguous. Read it as {best}, which spaces "
            f"the dates most evenly. Settle it with --date-order {best} or "
            f"--date-order {others[0]}."
        )
    return best


def _from_text(texts: Sequence[str], order: str | None) -> tuple[Floats, Floats]:
    """Seconds since 1970 and east of UTC. Each is NaN where the text does not give it."""
    stamps = pd.Series([_standardised(text, order) for text in texts], dtype=object)
    seconds = _seconds(pd.to_datetime(stamps, format="ISO8601", errors="coerce", utc=True))
    # The lenient parser would swap a month of 13 with the day, and date a bare time today.
    left = np.isnan(seconds) & stamps.str.contains(r"\d{4}|[A-Za-z]{3}.*\d").to_numpy(bool)
    left &= ~stamps.str.match(r"\d{4}-(?:1[3-9]|[2-9]\d)-|\d\d?[-/.]\d\d?[-/.]").to_numpy(bool)
    seconds[left] = _seconds(
        pd.to_datetime(stamps[left], format="mixed", errors="coerce", utc=True)
    )
    seconds[seconds < (datetime(1000, 1, 1, tzinfo=UTC) - EPOCH).total_seconds()] = np.nan
    return seconds, np.array([_offset(stamp) for stamp in stamps], float)


def _standardised(text: str, order: str | None) -> str:
    if re.fullmatch(r"\d{4}-[\d :T+.-]{5,}Z?", text):
        return text
    if week := _WEEK.fullmatch(text):
        fourth = pd.Timestamp(int(week[1]), 1, 4)  # The first ISO week holds 4 January.
        return str(fourth + pd.Timedelta(days=7 * (int(week[2]) - 1) - fourth.weekday()))
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    if quarter := re.fullmatch(r"(\d{4})[-/ ]?Q([1-4])", text):
        return f"{quarter[1]}-{3 * int(quarter[2]) - 2:02}"
    text = _ZONE.sub(lambda zone: f" {_ZONE_HOURS[zone[1]]:+03}:00", text)
    if order and (date := _NUMERIC_DATE.match(text)):
        year, month, day = map(int, date.expand(DATE_ORDERS[order]).split("-"))
        if day > 31 or month > 12:
            return ""
        return f"{_full_year(year)}-{month:02}-{day:02}{text[date.end() :].lstrip(',')}"
    return _SHORT_YEAR.sub(lambda date: f"{date[1]}{_full_year(int(date[2]))}", text, count=1)


def _offset(stamp: str) -> float:
    if zone := _OFFSET.search(stamp):
        return float(f"{zone[1]}{3600 * int(zone[2]) + 60 * int(zone[3] or 0)}")
    return 0.0 if stamp.endswith("Z") else np.nan


def _seconds(moments: "pd.Series[pd.Timestamp]") -> Floats:
    ticks = moments.dt.tz_localize(None).to_numpy().astype("datetime64[us]")
    return np.asarray((ticks - np.datetime64(0, "us")) / np.timedelta64(1, "s"))
