"""The design matrix of some columns: lines, indicators, hinges and products."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np

from firstcause.core.arrays import Floats, Indices
from firstcause.core.background import Block, Projection
from firstcause.core.batches import Batches
from firstcause.core.column import Column
from firstcause.regression.families import Family, sample_rows
from firstcause.regression.fit import Codes, fit_model
from firstcause.regression.terms import (
    Basis,
    Term,
    evaluate,
    list_terms,
    make_basis,
    select_terms,
    values_of,
)


@dataclass(frozen=True, eq=False)
class Design:
    columns: Sequence[Column]
    bases: Sequence[Basis]
    terms: Sequence[Term]

    def inputs(self, rows: Indices) -> list[Floats]:
        """Each column in `rows` of the table: a quantity's numbers, or else its codes."""
        return [values_of(column, rows) for column in self.columns]

    def matrix(self, inputs: Sequence[Floats]) -> Floats:
        """(row, term)"""
        return evaluate(self.terms, self.bases, inputs).T

    def with_value(self, inputs: Sequence[Floats], column: int, value: Floats | float) -> Floats:
        """The matrix if the column at that index were set to `value`."""
        values = np.broadcast_to(value, len(inputs[column]))
        return self.matrix([*inputs[:column], values, *inputs[column + 1 :]])

    def involving(self, *columns: int) -> list[int]:
        """The indices of the terms that hold all these columns."""
        wanted = set(columns)
        return [at for at, held in enumerate(self._held) if wanted <= held]

    @cached_property
    def _held(self) -> list[set[int]]:
        return [set(dict(term)) for term in self.terms]


def complete_rows(columns: Sequence[Column]) -> Indices:
    return np.flatnonzero(np.logical_and.reduce([column.observed for column in columns]))


def make_design(
    columns: Sequence[Column],
    rows: Indices,
    *,
    curved: Iterable[int] = (),
    products: Iterable[Sequence[int]] = (),
    most_categories: int | None = None,
) -> Design:
    """A line for each quantity, and an indicator for each other category but the baseline.

    Args:
        columns: At least one. A quantity holds numbers, or three or more ordered categories.
        rows: The rows that set the scales, knots and categories. None may have a missing cell.
        curved: The indices of the columns that get a linear spline, with up to seven knots.
        products: Groups of indices, whose lines and indicators are multiplied.
        most_categories: Beyond these commonest ones, a column's categories share one indicator.
    """
    sample, curved = sample_rows(len(rows)), set(curved)
    bases = [make_basis(c, values_of(c, rows), sample, most_categories) for c in columns]
    lines, optional = list_terms(bases)
    terms = [*lines, *(term for term in optional if len(term) == 1 and term[0][0] in curved)]
    for group in products:
        terms += product(*([term[0] for term in lines if term[0][0] == at] for at in sorted(group)))
    return Design(columns, bases, terms)


def select_design(
    design: Design,
    rows: Indices,
    response: Floats,
    family: Family = "linear",
    *,
    batches: Codes | None = None,
    events: Floats | None = None,
    background: Sequence[Block] = (),
) -> Design:
    """`design` with the hinges and products that the data call for.

    The other arguments are those of `fit_model`, for `rows` of the table.
    """
    optional = [term for term in list_terms(design.bases)[1] if term not in design.terms]
    if not optional:
        return design
    sample = sample_rows(len(rows))
    batches = np.zeros(len(rows), int) if batches is None else batches
    sample = sample[np.argsort(batches[sample], kind="stable")]
    ids, sizes = np.unique(batch := batches[sample], return_counts=True)
    candidates, n_fixed = [*design.terms, *optional], len(design.terms)
    trial = evaluate(candidates, design.bases, design.inputs(rows[sample]))
    working, weights, blocks = response[sample], None, [block[sample] for block in background]
    if family != "linear":
        seen = None if events is None else events[sample]
        fit = fit_model(trial[:n_fixed].T, working, family, batches=batch, events=seen)
        working, weights = fit.working_response()
    if blocks:
        projection = Projection(blocks, batch, weights)
        trial, working = projection.remove(trial), projection.remove(working[None])[0]
    working = working if weights is not None else working / (np.abs(working).max() or 1.0)
    terms = select_terms(
        candidates, trial, n_fixed, working, weights, Batches(sizes, ids.astype(np.intp))
    )
    return replace(design, terms=terms)
