"""Signs that rows are not independent: a counter of time, a repeating identifier, repeated rows."""

import re
from collections.abc import Collection, Iterator, Sequence

import numpy as np
import pandas as pd

from firstcause.core.column import Column
from firstcause.core.spelling import ID_NAME, counted
from firstcause.reading.read.raw import Stack
from firstcause.reading.typing.labels import labels_of

_TIME_NAME = re.compile(r"(?i)t|time|(time_?)?step|year|month|week|day|visit|wave|epoch|tick")
_SUBJECT_NAME = re.compile(
    r"(?i)(subj(ect)?|patient|participant|person|respondent|individual|user|customer|student|"
    r"animal|household|firm|company|country|store)([\W_]?(no|nr|number|code|name))?|[ps]id"
)
_FEWEST_SUBJECTS = 10
_MANY_LABELS = 50
_FIRST_ROWS = 200


def suggest_time(names: Collection[str], columns: Sequence[Column]) -> Iterator[str]:
    """A note of the first column that is named like a count of time, or runs like a clock."""
    ticking = {column.name for column in columns if column.is_numeric and _ticks(column)}
    for name in [name for name in names if _TIME_NAME.fullmatch(name) or name in ticking][:1]:
        yield f"If {name} says when each row was recorded, pass it to --time."


def _ticks(column: Column) -> bool:
    """Whether the first rows nearly always rise, and mostly by the same step."""
    steps = np.diff(column.values[:_FIRST_ROWS])
    rises = steps[steps > 0]
    if len(rises) < max(0.9 * len(steps), 1):
        return False
    return bool(np.mean(np.abs(rises / np.median(rises) - 1) < 0.05) > 0.5)


def suggest_subject(stack: Stack, names: Collection[str], labels: Collection[str]) -> Iterator[str]:
    """A note of each column whose many values come back, by its name or for being `labels`."""
    for name in names:
        named = ID_NAME.fullmatch(name) or _SUBJECT_NAME.fullmatch(name)
        if named or name in labels:
            counts = labels_of(stack.cells(name)).counts
            enough = len(counts) >= (_FEWEST_SUBJECTS if named else _MANY_LABELS)
            if enough and 2 * counts[counts > 1].sum() > stack.n_rows:
                yield (
                    f"{name} repeats, with {len(counts):,} values in {stack.n_rows:,} rows. If it "
                    "names who or what was measured several times, pass it to --subject."
                )


def describe_duplicates(columns: Sequence[Column], stack: Stack) -> Iterator[str]:
    """A warning of rows that repeat another in every column, unless chance would do that."""
    spread = 1 + stack.n_rows // 2000
    rows, chances = np.arange(stack.n_rows), []
    for column in sorted(columns, key=lambda column: not column.is_numeric):
        counts = np.unique(column.values[::spread], return_counts=True)[1]
        chances.append((counts @ (counts - 1) + 1) / counts.sum() ** 2)
        rows = rows[pd.Series(column.values[rows]).duplicated(keep=False).to_numpy()]
        if not len(rows):
            return
    cells = pd.DataFrame({at: column.values[rows] for at, column in enumerate(columns)})
    repeats = rows[cells.duplicated().to_numpy()]
    # Dependent columns tend to agree together, so each one after the most varied counts for less.
    chance = np.prod(np.sort(chances) ** (1 / np.sqrt(1 + np.arange(len(chances)))))
    if len(repeats) > 3 * chance * stack.n_rows**2 / 2:
        yield (
            f"Found {counted(len(repeats), 'duplicated row')}, first {stack.where(repeats[0])}. "
            "Copies make the evidence look stronger than it is, so remove any that are not real."
        )
