"""A training table's columns as a predictor keeps them.

A column of a few different numbers is read as ordered categories. Here it becomes numeric again,
so that a number between those seen means something. A predictor that will be saved gets passed
around, so it keeps nothing that describes fewer than `FEWEST_SHOWN` rows, or names a subject.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from firstcause.core.arrays import Floats
from firstcause.core.column import MISSING, Column
from firstcause.core.errors import InputError
from firstcause.core.privacy import nameable
from firstcause.core.schema import ColumnSchema
from firstcause.core.table import Table
from firstcause.core.text import FEWEST_SHOWN
from firstcause.models.tokens import Tokeniser, fit_tokeniser

_MOST_CATEGORIES = 128
_ROWS_FOR_FINE_BENDS = 1000
_FENCE = 3.0
"""The trend goes on for this many times the levels' range."""


def check_saveable(table: Table, target: str) -> None:
    """Refuse a target for which no predictor can be saved."""
    if table.event is not None:
        raise InputError(
            f"{target} is censored, and a predictor would take its censored durations for true "
            "ones. Leave out --fit-predictor."
        )
    column = table.columns[table.index(target)]
    if not column.is_numeric and nameable(column, table.subjects).sum() < 2:
        raise InputError(
            f"A saved predictor needs two classes of {target} with {FEWEST_SHOWN} rows each. Add "
            "rows, or leave out --fit-predictor."
        )


def kept_input(table: Table, name: str, private: bool) -> tuple[ColumnSchema, Tokeniser, bool]:
    """A column's type and tokeniser, and whether the tokens are a line and its bends."""
    column, schema = table.columns[table.index(name)], table.schema[name]
    if schema.levels is not None and schema.order is not None:
        common, kept = _without_rare(column, schema, None, private)
        numeric = replace(schema, categories=None, levels=None, order=None)
        if kept.levels is not None and len(kept.levels) > 1:
            bounds = kept.levels[0], kept.levels[-1]
            return replace(numeric, bounds=bounds), _stepped(common, kept.levels), False
        column, schema = recoded(column, schema, numeric), numeric
    if column.is_numeric:
        column = _grouped(column) if private else column
        schema = replace(schema, bounds=column.bounds)
    else:
        column, schema = _without_rare(column, schema, table.subjects, private)
    bends = 3 if table.n_rows < _ROWS_FOR_FINE_BENDS else 7
    tokeniser = fit_tokeniser(column, bends=bends, most_categories=_MOST_CATEGORIES)
    return schema, tokeniser, column.is_numeric


def kept_target(table: Table, name: str, private: bool) -> ColumnSchema:
    """The target's type. If `private`, without its rare classes."""
    column, schema = table.columns[table.index(name)], table.schema[name]
    if not column.is_numeric:
        return _without_rare(column, schema, table.subjects, private)[1]
    return replace(schema, bounds=_grouped(column).bounds) if private else schema


def recoded(column: Column, read: ColumnSchema, kept: ColumnSchema) -> Column:
    """`column`, which has the type `read`, in the type `kept`. A dropped category is missing."""
    if read.categories is None:
        return column
    if kept.categories is None:
        return Column(column.name, np.r_[read.levels, np.nan][column.values])
    code = {category: index for index, category in enumerate(kept.categories)}
    codes = np.array([*(code.get(category, MISSING) for category in read.categories), MISSING])
    return Column(column.name, codes.astype(np.int32)[column.values], kept.categories, kept.order)


def _without_rare(
    column: Column, schema: ColumnSchema, subjects: Column | None, private: bool
) -> tuple[Column, ColumnSchema]:
    counts = np.bincount(column.values[column.observed])
    common = np.flatnonzero(nameable(column, subjects) if private else counts)

    def among(values: tuple[Any, ...] | None) -> Any:
        return values and tuple(values[index] for index in common)

    kept = replace(
        schema,
        categories=among(schema.categories),
        levels=among(schema.levels),
        order=among(schema.order),
        pooled=() if private else schema.pooled,
    )
    return recoded(column, schema, kept), kept


def _grouped(column: Column, size: int = FEWEST_SHOWN) -> Column:
    """The sorted values, each replaced by the mean of `size` neighbours (microaggregation)."""
    values: Floats = np.sort(column.values[column.observed])
    if len(values) < size:
        return replace(column, values=np.full(1, np.nan))
    starts = np.arange(len(values) // size) * size
    counts = np.diff(starts, append=len(values))
    # The clip keeps the mean of equal values exact.
    means = (np.add.reduceat(values, starts) / counts).clip(
        values[starts], values[starts + counts - 1]
    )
    return replace(column, values=means.repeat(counts))


def _stepped(column: Column, numbers: tuple[float, ...]) -> Tokeniser:
    """A free token at each level, straight lines between them, and the overall trend beyond."""
    levels, tokens = np.array(numbers), fit_tokeniser(column).table
    counts = np.bincount(column.values[column.observed], minlength=len(levels))
    span = levels[-1] - levels[0]
    trend = np.polyfit((levels - levels[0]) / span, tokens, 1, w=np.sqrt(counts))[0]
    return Tokeniser(
        np.r_[levels[0] - _FENCE * span, levels, levels[-1] + _FENCE * span],
        np.vstack([tokens[0] - _FENCE * trend, tokens, tokens[-1] + _FENCE * trend]),
    )
