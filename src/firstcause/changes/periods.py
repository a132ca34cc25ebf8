"""Which rows are the baseline and which changed: by batch, by a given time, or by a search."""

from dataclasses import dataclass, replace

import numpy as np

from firstcause.changes.comparison import Comparison
from firstcause.changes.expectation import without_cycles
from firstcause.changes.families import score_family
from firstcause.changes.signals import Rows, make_signals
from firstcause.core.arrays import Floats, Indices, Mask
from firstcause.core.column import Column
from firstcause.core.errors import InputError, unknown_name
from firstcause.core.spelling import counted
from firstcause.core.table import Table
from firstcause.core.times import Times
from firstcause.evidence.dataset.change_points import find_change_points
from firstcause.reading.typing.times import parse_stamp

FEWEST_BASELINE_ROWS = 10
MOST_ROWS = 20_000
_LAST_ROWS = np.array([1, 2, 3, 4, 5, 7, 10, 14, 20, 28, 40, 56])
"""A change this near the end is too short for a change point, and is tried apart."""


@dataclass(frozen=True, eq=False)
class Periods:
    baseline: Mask
    changed: Mask
    since: str | None = None
    until: str | None = None
    n_tried: int = 1
    """How many starts were compared, of which this looked the most like a change."""

    def share_batches(self, table: Table) -> bool:
        """Whether most of the changed rows are in batches that the baseline has too."""
        return bool(np.isin(table.batch[self.changed], table.batch[self.baseline]).mean() > 0.5)

    def rows(self, table: Table) -> Rows:
        """A period of over `MOST_ROWS` rows is thinned evenly."""
        batch = table.batch.astype(np.intp) * (not self.share_batches(table))
        time = np.zeros(table.n_rows) if table.times is None else table.times.values
        order = np.lexsort((time, batch))
        before, after = (_thinned(order[mask[order]]) for mask in (self.baseline, self.changed))
        return Rows(before, after, batch[before], len(np.unique(batch[after])), serial=True)


def find_periods(table: Table, comparison: Comparison) -> Periods:
    if comparison.changed or table.times is None:
        changed = _in_batches(table, comparison.changed)
        baseline = _in_batches(table, comparison.baseline) if comparison.baseline else ~changed
        if (both := changed & baseline).any():
            name = table.batch_names[table.batch[both][0]]
            raise InputError(f"The batch {name!r} is both changed and the baseline. Choose one.")
        periods, remedy = Periods(baseline, changed), "Add rows from a time when all was normal."
    elif comparison.since is not None:
        times, start = table.times, parse_stamp(table.times, comparison.since)
        periods = _between(times, start, np.inf)
        first, last = times.spell(times.values.min()), times.spell(times.values.max())
        remedy = f"{times.name} runs from {first} to {last}; choose a --since in between."
        if not periods.changed.any():
            raise InputError(f"No row is as late as {comparison.since}. {remedy}")
    else:
        return _search(table, table.times, comparison.target)
    if (count := int(periods.baseline.sum())) < FEWEST_BASELINE_ROWS:
        raise InputError(
            f"The baseline has {counted(count, 'row')}, and needs {FEWEST_BASELINE_ROWS}. {remedy}"
        )
    return periods


def why_unusable(column: Column, periods: Periods) -> str | None:
    if not column.observed[periods.changed].any():
        return "it has no value in the changed rows."
    if column.observed[periods.baseline].sum() < FEWEST_BASELINE_ROWS:
        return f"it has under {FEWEST_BASELINE_ROWS} values in the baseline."
    return None


def _thinned(rows: Indices) -> Indices:
    return rows[:: -(-len(rows) // MOST_ROWS)]


def _in_batches(table: Table, labels: tuple[str, ...]) -> Mask:
    names, codes = table.batch_names, []
    for label in labels:
        alike = [name for name in names if name.casefold() == label.strip().casefold()]
        if label not in names and len(alike) != 1:
            if len(names) == 1:
                raise InputError(
                    f"There is no batch {label!r}, since all rows are in one. Name the column that "
                    "holds the batches with --batch."
                )
            raise unknown_name("batch", label, names)
        codes.append(names.index(label if label in names else alike[0]))
    return np.isin(table.batch, codes)


def _between(times: Times, start: float, end: float) -> Periods:
    changed = (start <= times.values) & (times.values < end)
    until = times.spell(times.values[changed].max()) if np.isfinite(end) else None
    return Periods(times.values < start, changed, times.spell(start), until)


def _search(table: Table, times: Times, target: str | None) -> Periods:
    """The stretch that differs most from all that came before it."""
    columns = list(table.columns) if target is None else [table.columns[table.index(target)]]
    columns = [without_cycles(column, times) for column in columns]
    points = find_change_points(columns, times.values).tolist()
    moments = np.unique(times.values)
    recent = moments[-_LAST_ROWS[len(moments) >= 2 * _LAST_ROWS]].tolist()
    stretches = [
        *zip(points, [*points[1:], np.inf], strict=False),
        *((start, np.inf) for start in [*points[:-1], *recent]),
    ]
    tried = [_between(times, *each) for each in stretches]
    tried = [each for each in tried if each.baseline.sum() >= FEWEST_BASELINE_ROWS]
    if not tried:
        raise InputError(
            f"{times.name} has too few different times to look for a change. Add more data, or "
            "give --since."
        )
    best = max(tried, key=lambda periods: _evidence(table, columns, periods).sum())
    return replace(best, n_tried=len(tried))


def _evidence(table: Table, columns: list[Column], periods: Periods) -> Floats:
    """For each column that can be judged, the log odds that it moved, held above zero."""
    usable = [column for column in columns if why_unusable(column, periods) is None]
    if not usable:
        return np.array([-1.0])
    signals = make_signals(usable, periods.rows(table), np.random.default_rng(0))
    factors = [score_family(signals, each).log_bayes_factor[0] for each in range(len(usable))]
    return np.logaddexp(0, factors)
