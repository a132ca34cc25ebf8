"""One cell as people write a number: decimal commas, separators, signs, units and durations."""

import math
import re
from contextlib import suppress
from functools import lru_cache

import pandas as pd

from firstcause.core.spelling import tidy

SECONDS = "seconds"
"""The unit of a duration, however it was written."""

_NOTHING = math.nan, math.nan, ""
_NUMBER = re.compile(r"[-+\u2212($€£]{0,2}[.,]?\d[\d.,' ]*(e[-+]?\d+)?[-)%]?", re.IGNORECASE)
_INFINITY = re.compile(r"[-+]?inf(inity)?", re.IGNORECASE | re.ASCII)
_ASCII_FORMS = str.maketrans(
    "\u2212\u2013\u2019" + "".join(map(chr, range(0xFF0B, 0xFF1A))),
    "--'" + "".join(map(chr, range(0x2B, 0x3A))),
)
_WRITTEN = re.compile(
    r"(?P<open>\()?'?(?P<sign>[-+]?) ?(?P<before>[$€£¥₹]?) ?(?P<inner>-?)"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,' ]*[0-9])?[.]?)(?P<power>[eEdD][-+]?[0-9]+)?"
    r" ?(?P<after>[$€£¥₹%°]|[°%]?[^\W\d_]{1,5}(?:/[^\W\d_]{1,4})?)?(?(open)\)|(?P<minus>-?))"
)
# Digits for each decimal mark, grouped in threes or, as in India, in twos and a three.
_FORMS = {
    ".": re.compile(r"([1-9]\d{0,2}([,' ]\d{3})+|[1-9]\d?(,\d\d)+,\d{3}|\d*)(\.\d*)?"),
    ",": re.compile(r"([1-9]\d{0,2}([.' ]\d{3})+|\d*)(,\d*)?"),
}
_CLOCK = re.compile(r"(-?)(?:(\d{1,9}):(?=[0-5]\d:))?(\d{1,9}):([0-5]\d(?:[.,]\d+)?)")
_DURATION = re.compile(
    r"-?\d+ days?,? \+?\d+:\d\d:[\d.]+|-?P(\d+D)?T[\d.HMS]+[HMS]"
    r"|(\d+ ?(days?|d|hours?|hr?|min|m|sec|s) ?){2,4}"
)


def looks_numeric(cell: str) -> bool:
    """A quick test that tells rows of data from rows of names."""
    return _NUMBER.fullmatch(cell) is not None


@lru_cache(1024)
def read_cell(text: str) -> tuple[float, float, str]:
    """The value with a decimal point, the value with a decimal comma, and the unit.

    NaN stands for a reading that is impossible. A duration such as 1:45 is minutes and seconds.
    """
    text = tidy(text).translate(_ASCII_FORMS)
    if _INFINITY.fullmatch(text):
        return float(text), float(text), ""
    if clock := _CLOCK.fullmatch(text):
        seconds = 3600 * int(clock[2] or 0) + 60 * int(clock[3]) + float(clock[4].replace(",", "."))
        return (-seconds, -seconds, SECONDS) if clock[1] else (seconds, seconds, SECONDS)
    if _DURATION.fullmatch(text):
        with suppress(ValueError, OverflowError):
            seconds = pd.Timedelta(text.replace("d ", "D ")) / pd.Timedelta(seconds=1)
            return seconds, seconds, SECONDS
    if (match := _WRITTEN.fullmatch(text)) is None:
        return _NOTHING
    digits, unit = match["digits"], match["before"] + (match["after"] or "")
    power = "e" + match["power"][1:] if match["power"] else ""
    negative = match["open"] or match["inner"] or match["minus"] or match["sign"] == "-"
    values = dict.fromkeys(_FORMS, math.nan)
    for mark, form in _FORMS.items():
        if form.fullmatch(digits) and not (power and ".,".replace(mark, "") in digits):
            whole, _, fraction = digits.partition(mark)
            value = float(f"{re.sub('[^0-9]', '', whole)}.{fraction}{power}")
            values[mark] = (-value if negative else value) / (100 if unit == "%" else 1)
    return _NOTHING if all(map(math.isnan, values.values())) else (values["."], values[","], unit)


def number_in(text: str) -> float:
    """The number without a unit that one cell holds, or NaN. A lone comma is a decimal mark."""
    point, comma, unit = read_cell(text)
    return math.nan if unit else comma if math.isnan(point) else point


def holds_number(text: str) -> bool:
    """Whether one cell is a number, with a unit or without."""
    return read_cell(text) is not _NOTHING
