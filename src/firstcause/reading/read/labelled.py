"""Stata, SPSS and SAS files, whose columns carry value labels, a measure and a display format."""

import io
import re
from dataclasses import replace
from typing import Any

import pandas as pd

from firstcause.core.spelling import Names, fold, spell_number, tidy
from firstcause.reading.notation import number_in
from firstcause.reading.options import is_as_is, missing_codes
from firstcause.reading.read.frames import read_frame
from firstcause.reading.read.raw import RawTable, Reading

_READERS = {"Stata": "dta", "SPSS": "sav", "SAS": "sas7bdat", "SAS transport": "xport"}
_MOST_GRADES = 10
_NO_ANSWER = re.compile(
    r"(refus|declin|prefer not|do(n.?t| not) know|no (answer|response)|missing|unknown|inapplic"
    r"|not (applicable|asked|answered|ascertained|stated|recorded)).*|dk|n/?a"
)
# The display formats of dates, with the length of one unit in seconds, or in months if it says so.
_STATA_DATES: dict[str, float] = {"%t[cC]": 1e-3, "%t?d": 86_400, "%tw": 365.25 * 86_400 / 52}
_STATA_MONTHS = {"%tm": 1, "%tq": 3, "%th": 6}
_SPSS_DATES: dict[str, float] = {"[AEJS]?DATE|MOYR|QYR|WKYR|YMDHMS": 1}
_SAS_DATES: dict[str, float] = {
    "DATETIME|DATEAMPM|DT|[BEI]S?8601D[TNZ]|NLDATM|MDYAMPM": 1,
    "DATE|DDMM|MMDD|MMYY|YY|MONYY|WEEKDAT|WORDDAT|JULIAN|[BEI]S?8601DA|NLDATE|YEAR|MONNAME": 86_400,
}
_CLOCKS = re.compile("D?TIME|HHMM|TOD|[BEI]S?8601TM")


def read_labelled(kind: str, data: bytes, name: str, reading: Reading) -> RawTable:
    """The file's own missing codes are missing, and labels only name the numbers."""
    import pyreadstat

    frame, about = getattr(pyreadstat, f"read_{_READERS[kind]}")(
        io.BytesIO(data), encoding=reading.options.encoding, disable_datetime_conversion=True
    )
    declared, numbers = missing_codes(reading.options, Names(frame)), {}
    for column, values in frame.items():
        if not (labels := about.variable_value_labels.get(column)):
            frame[column] = _dated(values, kind, about.original_variable_types[column] or "")
            continue
        labels = {code: tidy(label) for code, label in labels.items()}
        measure = about.variable_measure[column]
        codes = declared.get(column, ()) + declared.get(None, ())
        absent = {*map(number_in, codes), *map(fold, codes)}
        gaps = [code for code, label in labels.items() if absent & {code, fold(label)}]
        unanswered = [code for code, label in labels.items() if _NO_ANSWER.fullmatch(fold(label))]
        if measure != "nominal" and not is_as_is(reading.options, column):
            gaps += unanswered
            if values.isin(unanswered).any():
                reading.habit("Read codes with a label such as 'Refused' as missing", column)
        frame[column] = values = values.mask(values.isin(gaps))
        used = sorted(values.dropna().unique())
        graded = len(used) <= _MOST_GRADES and not any(isinstance(code, str) for code in used)
        if measure == "nominal" or (set(used) <= set(labels) and (graded or measure == "unknown")):
            names = _names(used, labels)
            ordered = graded and measure != "nominal"
            frame[column] = pd.Categorical(values, used, ordered).rename_categories(
                dict(zip(used, names, strict=True))
            )
            if ordered:
                numbers[column] = dict(zip(names, map(float, used), strict=True))
    return replace(read_frame(frame, name, reading), numbers=numbers)


def _names(codes: list[Any], labels: dict[Any, str]) -> list[str]:
    """Each code's label, with the code itself if it has none or shares it."""
    spelled = [code if isinstance(code, str) else spell_number(float(code)) for code in codes]
    names = [labels.get(code) or text for code, text in zip(codes, spelled, strict=True)]
    return [n if names.count(n) == 1 else f"{n} ({s})" for n, s in zip(names, spelled, strict=True)]


def _dated(values: Any, kind: str, layout: str) -> Any:
    """Dates where the display format says so. Durations stay seconds."""
    layout = layout.replace("%-", "%")
    if not pd.api.types.is_numeric_dtype(values):
        return values
    for pattern, months in _STATA_MONTHS.items():
        if layout.startswith(pattern):
            return ((values * months - 120).to_numpy()).astype("M8[M]").astype("M8[s]")
    for pattern, unit in {"Stata": _STATA_DATES, "SPSS": _SPSS_DATES}.get(kind, _SAS_DATES).items():
        if re.match(pattern, layout):
            epoch = pd.Timestamp("1582-10-14" if kind == "SPSS" else "1960-01-01").timestamp()
            return ((values * unit + epoch) * 1000).round().to_numpy().astype("M8[ms]")
    if _CLOCKS.match(layout) and 0 <= values.min() <= values.max() < 86_400:
        return pd.to_datetime(values, unit="s").dt.round("ms").dt.time
    return values
