"""Reading new data with the typing that a model was trained on."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from firstcause.errors import InputError, unknown_name
from firstcause.tables.batches import batch_columns, find_batches, mentioned_columns
from firstcause.tables.kinds import Request
from firstcause.tables.labels import column_labels, declared_labels
from firstcause.tables.measurements import MeasurementReader
from firstcause.tables.numerals import number_in
from firstcause.tables.options import ReadOptions, listed, missing_codes
from firstcause.tables.raw import Remarks
from firstcause.tables.schema import ColumnSchema, Schema
from firstcause.tables.sources import Stack, read_sources
from firstcause.tables.spelling import MISSING_WORDS, Names, counted, quoted
from firstcause.tables.table import MISSING, Column, Table
from firstcause.text import in_words

_DETECT = ReadOptions()


def load_with_schema(
    source: Any,
    schema: Schema,
    *,
    columns: Sequence[str] | None = None,
    optional: Sequence[str] = (),
    options: ReadOptions = _DETECT,
    batch: Any = None,
) -> Table:
    """The `columns` of `schema` (by default all) from `source`, in that order and coding.

    Columns are matched by name, and an `optional` one may be absent. Empty cells, unseen
    categories and words among numbers are missing, with one warning for all. Only a row without
    a label in `batch` is dropped.
    """
    if listed(options.categorical) or listed(options.numeric):
        raise InputError("The columns' types are fixed by training, so they cannot be set here.")
    saved = {column.name: column for column in schema.columns}
    wanted = list(saved) if columns is None else listed(columns)
    remarks, spared = Remarks(), set(listed(optional))
    stack = read_sources(source, [*wanted, *mentioned_columns(batch)], options, remarks)
    if not stack.n_rows:
        raise InputError("The table has no rows. Pass at least one.")
    names = Names(stack.names)
    # Matching all saved names keeps a new column `t` from answering for a saved `T`.
    spelled = names.match(saved)
    if absent := [name for name in wanted if name not in spelled and name not in spared]:
        unclaimed = [name for name in stack.names if name not in spelled.values()]
        hint = unknown_name("column", absent[0], unclaimed or stack.names)
        raise InputError(f"The data lacks {in_words(absent)}, which the model needs. {hint}")
    codes = missing_codes(options, names)
    by = {n: Request(n, missing=codes.get(n, ())) for n in batch_columns(batch, stack, names)}
    batches = find_batches(stack, batch, by, remarks)
    reader = MeasurementReader(stack, options.decimal)

    schemas = [saved.get(name) or schema[name] for name in wanted]
    typed, troubles = [], []
    for column in schemas:
        values: NDArray[Any]
        if (name := spelled.get(column.name)) is None:
            numeric = column.categories is None
            values = np.full(stack.n_rows, np.nan if numeric else np.int32(MISSING))
            odd = None
        else:
            declared = column.missing + codes.get(name, ()) + codes.get(None, ())
            here = replace(column, name=name, missing=declared)
            if column.categories is None or column.levels is not None:
                values, odd = _numbers(reader, here, remarks)
            else:
                values, odd = _categories(stack, here)
        values = values if batches.rows is None else values[batches.rows]
        typed.append(Column(column.name, values, column.categories))
        lost = int(np.sum(~typed[-1].observed))
        if odd or (lost and column.name not in spared):
            troubles.append(f"{column.name} ({counted(lost, 'row')}{f', {odd}' if odd else ''})")
    if troubles:
        remarks.warnings.append(
            f"Some cells are empty or unknown, and count as missing: {in_words(troubles)}."
        )
    return Table(
        tuple(typed),
        batches.codes,
        batches.names,
        notes=tuple(remarks.notes),
        warnings=tuple(remarks.warnings),
        schema=Schema(tuple(schemas)),
        rows=batches.rows,
    )


def _numbers(
    reader: MeasurementReader, column: ColumnSchema, remarks: Remarks
) -> tuple[NDArray[Any], str | None]:
    """The values, and an example of what could not be read."""
    read = reader.read(column.name, column.missing, column.decimal, column.unit)
    reader.settle(column.name, read, remarks)
    odd = f"such as {reader.first_word(column.name, read)}" if len(read.words) else None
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
    known = Names(code)
    by_number = {number: c for name, c in code.items() if not np.isnan(number := number_in(name))}
    labels = column_labels(stack, column.name)
    declared = set(declared_labels(labels.names, column.missing))
    codes, unseen = [], []
    for label in labels.names:
        match = known.find(label)
        # "NA" means missing even where the saved categories have "Na".
        if match is not None and (match == label or label != "NA"):
            found = code[match]
        else:
            found = by_number.get(number_in(label), MISSING) if by_number else MISSING
        codes.append(MISSING if label in declared else found)
        if found == MISSING and label not in declared and label.casefold() not in MISSING_WORDS:
            unseen.append(label)
    odd = f"such as the unseen category {quoted(unseen[0])}" if unseen else None
    return labels.recoded(codes, categories).codes, odd
