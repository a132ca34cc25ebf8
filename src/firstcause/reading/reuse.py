"""Reading new data with the typing that a model was trained on."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from firstcause.core.column import MISSING, Column
from firstcause.core.errors import InputError, unknown_name
from firstcause.core.schema import ColumnSchema, Lag, Schema
from firstcause.core.series import earlier
from firstcause.core.spelling import Names, counted, quoted
from firstcause.core.table import Table
from firstcause.core.text import in_words
from firstcause.reading.checks.fills import is_code
from firstcause.reading.options import ReadOptions, Request, listed, missing_codes
from firstcause.reading.read.raw import Reading, Stack
from firstcause.reading.read.sources import read_sources
from firstcause.reading.series.steps import find_steps, spell_length
from firstcause.reading.typing.clocks import with_time_of_day
from firstcause.reading.typing.labels import labels_of, matched
from firstcause.reading.typing.numerals import NumberReader, Numerals
from firstcause.reading.typing.times import read_times

_DETECT = ReadOptions()


def load_with_schema(
    source: Any,
    schema: Schema,
    *,
    columns: Sequence[str] | None = None,
    options: ReadOptions = _DETECT,
    every_row: bool = True,
    optional: Sequence[str] = (),
    quiet: Sequence[str] = (),
) -> Table:
    """The `columns` of `schema` (by default all) from `source`, in that order and coding.

    Columns are matched by name. Empty cells, unseen categories and words among numbers are
    missing, with one warning for all. Empty rows and totals stay, if `every_row` is wanted.
    The `optional` columns follow, where the source has them. The `quiet` ones raise no warning.
    """
    if listed(options.categorical) or listed(options.numeric) or listed(options.ordered):
        raise InputError("The columns' types are fixed by training, so they cannot be set here.")
    saved = {column.name: column for column in schema.columns}
    wanted = list(saved) if columns is None else listed(columns)
    source_of = {name: c.lag.source if c.lag else name for name, c in saved.items()}
    needed = list(dict.fromkeys(source_of[name] for name in wanted))
    reading = Reading(options, needed, every_row)
    with reading.explaining():
        stack = read_sources(source, reading)
    if not stack.n_rows:
        raise InputError("The table has no rows. Pass at least one.")
    names = Names(stack.names)
    # Matching all saved names keeps a new column `t` from answering for a saved `T`.
    spelled = names.match(dict.fromkeys(source_of.values()))
    if absent := [name for name in needed if name not in spelled]:
        unclaimed = [name for name in stack.names if name not in spelled.values()]
        hint = unknown_name("column", absent[0], unclaimed or stack.names).for_command
        raise InputError(f"The data lacks {in_words(absent)}, which the model needs. {hint}")
    dated = names.find(options.time or "") is not None
    wanted += [
        name
        for name in optional
        if name not in wanted and source_of[name] in spelled and (dated or not saved[name].lag)
    ]
    codes, reader = missing_codes(options, names), NumberReader(stack, options.decimal)

    lags = [lag for name in wanted if (lag := saved[name].lag)]
    previous = _previous_rows(stack, lags, reading) if lags else np.zeros(0, np.intp)
    typed, troubles = [], []
    for column in (saved[name] for name in wanted):
        name = spelled[source_of[column.name]]
        declared = column.missing + codes.get(name, ()) + codes.get(None, ())
        here = replace(column, name=name, missing=declared)
        heard = Reading(options, needed, every_row) if column.name in quiet else reading
        if column.categories is None or column.levels is not None:
            values, odd = _numbers(reader, here, heard)
        else:
            values, odd = _categories(stack, here)
        if column.bounds is not None:
            _warn_of_far(values, name, column.bounds, stack, heard)
        typed.append(Column(column.name, values, column.categories, column.order))
        if ((lost := stack.n_rows - typed[-1].n_observed) or odd) and heard is reading:
            source = source_of[column.name]
            troubles.append(f"{source} ({counted(lost, 'row')}{f', {odd}' if odd else ''})")
        if column.lag:
            typed[-1] = typed[-1].take(earlier(previous, column.lag.steps))
    if troubles := list(dict.fromkeys(troubles)):
        reading.warnings.append(
            f"Some cells are empty or unknown, and count as missing: {in_words(troubles)}."
        )
    return Table(
        tuple(typed),
        np.zeros(stack.n_rows, np.int32),
        ("all",),
        notes=tuple(reading.notes),
        warnings=tuple(dict.fromkeys(reading.warnings)),
        schema=Schema(tuple(saved[name] for name in wanted)),
    )


def _previous_rows(stack: Stack, lags: list[Lag], reading: Reading) -> NDArray[np.intp]:
    """The row one step before each, or -1."""
    names, options = Names(stack.names), reading.options
    if (time := names.find(options.time or "")) is None:
        raise InputError(
            f"The model uses earlier values of {lags[0].source}, so the rows must say when they "
            f"were recorded. Add the column {options.time}, and the rows that come just before."
        )
    times = read_times(stack, Request(time), reading)
    if options.time_of_day:
        times = with_time_of_day(times, stack, Request(names.require(options.time_of_day)))
    if len(undated := np.flatnonzero(np.isnan(times.values))):
        raise InputError(f"{time} has no time in {stack.where(undated[0])}. Fill it in.")
    labels = [labels_of(stack.cells(n)).codes for n in map(names.find, options.series) if n]
    series = np.unique([np.zeros(stack.n_rows), *labels], axis=1, return_inverse=True)[1].ravel()
    if len(np.unique([series, times.values], axis=1)[0]) < stack.n_rows * 0.75:
        raise InputError(
            f"{time} repeats its stamps, so no row is the one before. Predict one series at a time."
        )
    steps = find_steps(Table((), series.astype(np.int32), (), times=times))
    if steps.usual and not 0.75 < steps.usual / lags[0].length < 1.33:
        ours, theirs = (spell_length(times, each) for each in (steps.usual, lags[0].length))
        raise InputError(
            f"{time} moves in steps of {ours}, but the model learned on steps of {theirs}. Pass "
            "rows that are as far apart as those."
        )
    longest = max(lag.steps for lag in lags)
    if lacking := int(np.sum(earlier(steps.previous, longest) < 0)):
        reading.warnings.append(
            f"The model looks {counted(longest, 'step')} back, and lacks earlier values for "
            f"{counted(lacking, 'row')}, whose predictions are rough. Add the rows before them."
        )
    return steps.previous


def _warn_of_far(
    values: NDArray[Any], name: str, bounds: tuple[float, float], stack: Stack, reading: Reading
) -> None:
    """Far means outside the training range by more than that range's width."""
    low, high = bounds
    if len(rows := np.flatnonzero((values < 2 * low - high) | (values > 2 * high - low))):
        reading.warnings.append(
            f"{name} is far outside its training range, {low:g} to {high:g}, in "
            f"{counted(len(rows), 'row')}, first {values[rows[0]]:g} in {stack.where(rows[0])}. "
            "Predictions there are unreliable. Check its units and its decimal mark."
        )


def _numbers(
    reader: NumberReader, column: ColumnSchema, reading: Reading
) -> tuple[NDArray[Any], str | None]:
    """The values, and an example of what could not be read."""
    read = reader.read(column.name, column.missing, column.decimal, column.unit)
    reading.warnings.extend(read.warnings())
    odd = f"such as {' in '.join(read.first_word)}" if read.n_words else None
    if column.bounds is not None:
        _mend_outside(read, *column.bounds)
    if column.levels is None:
        return read.values, odd
    levels = np.array(column.levels)
    nearest = np.searchsorted(levels[:-1] + np.diff(levels) / 2, read.values)
    # The slack lets a level pass through float32, yet never reaches towards its neighbour.
    slack = np.minimum(1e-6 * np.abs(levels), np.diff(levels).min(initial=np.inf) / 100)
    known = np.abs(read.values - levels[nearest]) <= slack[nearest]
    if len(unseen := read.values[~known & ~np.isnan(read.values)]):
        odd = f"such as the unseen value {unseen[0]:g}"
    return np.where(known, nearest, MISSING).astype(np.int32), odd


def _mend_outside(read: Numerals, low: float, high: float) -> None:
    """Blank fill codes far outside the training range, and move limits halfway to its ends."""
    values = read.values
    far = np.unique(values[(values < 2 * low - high) | (values > 2 * high - low)])
    values[np.isin(values, list(filter(is_code, far)))] = np.nan
    if read.sides is not None:
        ends = np.where(read.sides < 0, np.minimum(values, low), np.maximum(values, high))
        values[read.sides != 0] = ((values + ends) / 2)[read.sides != 0]


def _categories(stack: Stack, column: ColumnSchema) -> tuple[NDArray[Any], str | None]:
    """The codes, and an example of an unseen category."""
    categories = column.categories or ()
    code = {name: position for position, name in enumerate(categories)}
    code |= dict.fromkeys(column.pooled, len(categories) - 1)
    labels = labels_of(stack.cells(column.name))
    codes, unseen = matched(labels, code, column.missing)
    odd = f"such as the unseen category {quoted(unseen[0])}" if unseen else None
    return labels.recoded(codes, categories).codes, odd
