"""The column that says whether a duration ended in the event, or was censored."""

import csv
import re

import numpy as np

from firstcause.core.column import Column
from firstcause.core.errors import InputError, unknown_name
from firstcause.core.spelling import MISSING_WORDS, fold, quoted
from firstcause.core.text import in_words
from firstcause.reading.typing.labels import Labels, declared_labels

_ANSWERS = dict.fromkeys(("1", "true", "t", "yes", "y"), True)
_ANSWERS |= dict.fromkeys(("0", "false", "f", "no", "n"), False)
_HAPPENED = re.compile(
    r"dead|died|deaths?|deceased|event|fail(ed|ure)?|relapsed?|recur(red|rence)?|churn(ed)?"
    r"|progress(ed|ion)|observed|uncensored"
)
_CENSORED = re.compile(
    r"(right[-_ ]?)?cens(or(ed|ing)?)?|alive|living|surviv(ed|ing)|ongoing|active|running"
    r"|suspended|lost|withdrawn|no[-_ ]event"
)
_DURATION_NAME = re.compile(
    r"(.* )?(\w{0,4}time|days?|weeks?|months?|years?|hours?|cycles|duration|tenure|survival"
    r"|follow ?up|tte)( .*)?"
)


def read_event(name: str, labels: Labels, happened: str | None) -> Column:
    """1 where the event was seen and 0 where not. `happened` lists the labels that mean seen."""
    known = [label for label in labels.names if label.casefold() not in MISSING_WORDS]
    if happened is None:
        seen = _seen_labels(name, known)
    else:
        listed = next(csv.reader(happened.splitlines(), skipinitialspace=True), [])
        seen = declared_labels(known, listed)
        if len(seen) < max(len(listed), 1):
            raise unknown_name(f"value of {name} called", happened, known)
    if not seen:
        raise InputError(f"No row of {name} has the event, so every duration is censored.")
    values = [float(label in seen) if label in known else np.nan for label in labels.names]
    return Column(name, np.array([*values, np.nan])[labels.codes])


def _seen_labels(name: str, labels: list[str]) -> list[str]:
    """The labels that plainly mean the event. A 1 in a column called `censored` is not plain."""
    keys = {label: fold(label) for label in labels}
    if set(keys.values()) <= set(_ANSWERS):
        if not any(map(_CENSORED.fullmatch, _words(name))):
            return [label for label, key in keys.items() if _ANSWERS[key]]
    else:
        seen = [label for label, key in keys.items() if _HAPPENED.fullmatch(key)]
        rest = [label for label, key in keys.items() if not _CENSORED.fullmatch(key)]
        if seen == rest or (seen and len(labels) == 2 > len(seen)):
            return seen
        if len(rest) == 1 < len(labels):
            return rest
    raise InputError(
        f"{name} holds {in_words(list(map(quoted, labels)), 6) or 'no values'}, and it is not "
        f"plain which means that the event happened. Name that value, as in --event {name}=VALUE. "
        f"If the target is no censored duration, pass --as-is {name} and no --event."
    )


def may_censor(column: Column, target: Column) -> bool:
    """Whether `column` looks like the event indicator of the duration `target`, by their names."""
    categories = column.categories or ()
    if not 2 <= len(categories) <= 3 or not target.is_numeric or np.any(target.values < 0):
        return False
    # Durations start near zero, and calendar years do not.
    if np.nanmin(target.values) > np.nanmax(target.values) / 2:
        return False
    words = [*_words(column.name), *map(fold, categories)]
    named = any(_HAPPENED.fullmatch(word) or word.startswith("cens") for word in words)
    coded = _words(column.name) == ["status"] and set(categories) <= {"0", "1", "2"}
    return (named or coded) and bool(_DURATION_NAME.fullmatch(" ".join(_words(target.name))))


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())
