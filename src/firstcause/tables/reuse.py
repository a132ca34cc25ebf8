"""Reading new data with the typing that a model was trained on."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from firstcause.errors import InputError, unknown_name
from firstcause.tables.options import ReadOptions, listed, missing_codes
from firstcause.tables.read.raw import Reading, Stack
from firstcause.tables.read.sources import read_sources
from firstcause.tables.schema import ColumnSchema, Schema
from firstcause.tables.spelling import Names, counted, quoted
from firstcause.tables.table import MISSING, Column, Table
from firstcause.tables.typing.labels import labels_of, matched
from firstcause.tables.typing.numerals import NumberReader
from firstcause.text import in_words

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
    reading = Reading(options, wanted, every_row)
    with reading.explaining():
        stack = read_sources(source, reading)
    if not stack.n_rows:
        raise InputError("The table has no rows. Pass at least one.")
    names = Names(stack.names)
    # Matching all saved names keeps a new column `t` from answering for a saved `T`.
    spelled = names.match(saved)
    if absent := [name for name in wanted if name not in spelled]:
        unclaimed = [name for name in stack.names if name not in spelled.values()]
        hint = unknown_name("column", absent[0], unclaimed or stack.names).for_command
        raise InputError(f"The data lacks {in_words(absent)}, which the model needs. {hint}")
    wanted += [name for name in optional if name in spelled and name not in wanted]
    codes, reader = missing_codes(options, names), NumberReader(stack, options.decimal)

    typed, troubles = [], []
    for column in (saved[name] for name in wanted):
        name = spelled[column.name]
        declared = column.missing + codes.get(name, ()) + codes.get(None, ())
        here = replace(column, name=name, missing=declared)
        heard = Reading(options, wanted, every_row) if column.name in quiet else reading
        if column.categories is None or column.levels is not None:
            values, odd = _numbers(reader, here, heard)
        else:
            values, odd = _categories(stack, here)
        if column.bounds is not None:
            _warn_of_far(values, name, column.bounds, stack, heard)
        typed.append(Column(column.name, values, column.categories, column.order))
        if ((lost := stack.n_rows - typed[-1].n_observed) or odd) and heard is reading:
            troubles.append(f"{column.name} ({counted(lost, 'row')}{f', {odd}' if odd else ''})")
    if troubles:
        reading.warnings.append(
            f"Some cells are empty or unknown, and count as missing: {in_words(troubles)}."
        )
    return Table(
        tuple(typed),
        np.zeros(stack.n_rows, np.int32),
        ("all",),
        notes=tuple(reading.notes),
        warnings=tuple(reading.warnings),
        schema=Schema(tuple(saved[name] for name in wanted)),
    )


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
    odd = f"such as {read.first_word}" if read.n_words else None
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


def _categories(stack: Stack, column: ColumnSchema) -> tuple[NDArray[Any], str | None]:
    """The codes, and an example of an unseen category."""
    categories = column.categories or ()
    code = {name: position for position, name in enumerate(categories)}
    code |= dict.fromkeys(column.pooled, len(categories) - 1)
    labels = labels_of(stack.cells(column.name))
    codes, unseen = matched(labels, code, column.missing)
    odd = f"such as the unseen category {quoted(unseen[0])}" if unseen else None
    return labels.recoded(codes, categories).codes, odd
