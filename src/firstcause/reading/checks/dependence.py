"""Rows that are not independent: copies, a series in time, or repeated measures of a subject."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence

import numpy as np
import pandas as pd

from firstcause.core.arrays import Floats, Indices
from firstcause.core.column import Column
from firstcause.core.spelling import ID_NAME

TIME_NAME = re.compile(r"(?i)t|time|(time_?)?step|year|month|week|day|visit|wave|epoch|tick")
_NUMBERED = r"([\W_]?(id|no|nr|number|code|name))?"
_PERSON_NAME = re.compile(
    r"(?i)(subj(ect)?|patient|participant|person|respondent|individual|user|customer|student|"
    rf"animal|household){_NUMBERED}|[ps]id"
)
_ALWAYS_A_PERSON = re.compile(r"(?i)patient|participant|respondent")
_PLACE_NAME = re.compile(rf"(?i)(firm|company|country|store){_NUMBERED}")
_FEWEST_SUBJECTS = 10
_MANY_LABELS = 50
_FIRST_ROWS = 200
_SMALLEST_CORRELATION = 0.2
_CLEAR_Z = 4.0
_CHANCE_OF_A_COPY = 0.01


def likely_times(names: Collection[str], columns: Sequence[Column]) -> list[str]:
    """The columns that are named like a count of time, or run like a clock."""
    ticking = {column.name for column in columns if column.is_numeric and _ticks(column)}
    return [name for name in names if TIME_NAME.fullmatch(name) or name in ticking]


def _ticks(column: Column) -> bool:
    """Whether the first rows nearly always rise, and mostly by the same step."""
    steps = np.diff(column.values[:_FIRST_ROWS])
    rises = steps[steps > 0]
    if len(rises) < max(0.9 * len(steps), 1):
        return False
    return bool(np.mean(np.abs(rises / np.median(rises) - 1) < 0.05) > 0.5)


def names_a_person(name: str) -> bool:
    return bool(_PERSON_NAME.fullmatch(name))


def likely_subjects(
    counts_of: Callable[[str], Indices], names: Collection[str], labels: Collection[str]
) -> Iterator[str]:
    """Each column whose many values come back, by its name or for being among `labels`."""
    for name in names:
        named = names_a_person(name) or ID_NAME.fullmatch(name) or _PLACE_NAME.fullmatch(name)
        if named or name in labels:
            counts = counts_of(name)
            fewest = 3 if _ALWAYS_A_PERSON.match(name) else _FEWEST_SUBJECTS
            if (
                len(counts) >= (fewest if named else _MANY_LABELS)
                and 2 * counts[counts > 1].sum() > counts.sum()
            ):
                yield name


def are_neighbours_alike(column: Column, batch: Indices, groups: Indices, keys: Floats) -> bool:
    """Whether rows that follow each other by `keys`, within `groups`, agree beyond their batch."""
    rows = np.flatnonzero(column.observed & (groups >= 0) & ~np.isnan(keys))
    rows = rows[np.lexsort((keys[rows], groups[rows]))]
    ranks = pd.Series(column.values[rows]).rank()
    centred = (ranks - ranks.groupby(batch[rows]).transform("mean")).to_numpy()
    follows = np.diff(groups[rows]) == 0
    if not follows.any() or not centred.any():
        return False
    correlation = np.mean((centred[1:] * centred[:-1])[follows]) / centred.var()
    return bool(correlation > max(_SMALLEST_CORRELATION, _CLEAR_Z / np.sqrt(follows.sum())))


def copied_rows(columns: Sequence[Column], batch: Indices) -> Indices:
    """The rows that repeat an earlier one in every column, where chance would not do that.

    A copy may be in another batch, unless that leaves little of the batch.
    """
    rows = np.arange(len(batch) if columns else 0)
    for column in sorted(columns, key=lambda column: not column.is_numeric):
        rows = rows[pd.Series(column.values[rows]).duplicated(keep=False).to_numpy()]
        if not len(rows):
            break
    if not len(rows):
        return rows
    cells = pd.DataFrame({index: column.values[rows] for index, column in enumerate(columns)})
    copies = cells.duplicated().to_numpy()
    within = cells.assign(batch=batch[rows]).duplicated().to_numpy()
    sizes = np.bincount(batch)
    if np.any(np.bincount(batch[rows[copies & ~within]], minlength=len(sizes)) > 0.9 * sizes):
        copies = within
    shares = np.empty((len(columns), len(rows)))
    for index, column in enumerate(columns):
        codes = pd.factorize(column.values, use_na_sentinel=False)[0]
        shares[index] = np.bincount(codes)[codes[rows]] / len(batch)
    # Dependent columns tend to agree together, so each one after the rarest counts for less.
    discounts = np.arange(1, len(columns) + 1) ** -0.5
    expected = len(batch) * np.exp(discounts @ np.log(np.sort(shares, axis=0)))
    copies = copies & (expected < 1)
    # Where most of the repeats are such as chance gives, so are the others.
    plain = 2 * np.sum(expected[copies] < _CHANCE_OF_A_COPY) > copies.sum()
    return np.asarray(rows[copies & plain])
