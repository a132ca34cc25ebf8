"""How a column follows from its causes, fitted once for the effects and the report's charts.

    E[target] or logit P(class) = constant + batch offset + sum of coefficient * term

Each cause has a line or indicators. Hinges and products are added where the data call for them.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from firstcause.core.arrays import Floats, Indices
from firstcause.core.background import Background, Projection
from firstcause.core.batches import Batches
from firstcause.core.column import Column
from firstcause.core.dummies import gather_causes as gather_causes
from firstcause.core.table import Table
from firstcause.regression.outliers import find_outliers
from firstcause.regression.regression import Regression, fit_regression, stack_regressors
from firstcause.regression.terms import (
    Basis,
    Term,
    evaluate,
    is_quantity,
    list_terms,
    make_basis,
    select_terms,
    values_of,
)

MOST_CLASSES = 20
_FEWEST_ROWS = 6
_MOST_SAMPLED = 40_000
_MOST_STRETCHES = 60
_SHORTEST_STRETCH = 8
_FEWEST_CLUSTERS = 10
_MINORITY = 0.4
"""Of two classes the second is modelled, unless the first has less than this share of the rows."""


@dataclass(frozen=True, eq=False)
class Equation:
    """The fit of a quantity, or of one class against the others."""

    terms: list[Term]
    regression: Regression


@dataclass(frozen=True, eq=False)
class Mechanism:
    target: Column
    causes: list[Column]
    bases: list[Basis]
    equations: dict[str | None, Equation]
    """By the target's class. A quantity has one, under None."""
    centre: float
    scale: float
    """A quantity is fitted as (value - centre) / scale. For classes these are 0 and 1."""
    rows: Indices
    """The rows of the table that were fitted, in the order of `batches`."""
    batches: Batches
    outliers: Indices
    """The rows of the table that were left out for lying far from the rest."""
    left_out: list[str]
    """The batches that were left out."""
    background: Projection | None = None
    """Takes drift, cycles, subjects' levels and batch means out of `rows`."""
    clusters: tuple[Indices, ...] = ()
    """Ways of grouping `rows` so that only those of one group depend on each other."""

    def inputs(self, rows: Indices) -> list[Floats]:
        """Each cause's values in `rows` of the table."""
        return [values_of(cause, rows) for cause in self.causes]

    def observed(self, rows: Indices, outcome: str | None = None) -> Floats:
        """The target in `rows` of the table, or 1 where it has the class `outcome` and else 0."""
        return _observed(self.target, rows, outcome)

    def score(
        self, inputs: Sequence[Floats], outcome: str | None = None, alone: int | None = None
    ) -> Floats:
        """The mean or the log odds in an average batch, or the part due to one cause `alone`."""
        equation = self.equations[outcome]
        regressors = stack_regressors(evaluate(equation.terms, self.bases, inputs))
        coefficients = self.scale * equation.regression.coefficients[: len(regressors)]
        if alone is None:
            return self.centre + coefficients @ regressors
        own = [False, *(len(term) == 1 and term[0][0] == alone for term in equation.terms)]
        return np.asarray((coefficients * own) @ regressors)

    def predict(self, inputs: Sequence[Floats], outcome: str | None = None) -> Floats:
        """The target's mean, or the probability of the class `outcome`, in an average batch."""
        equation = self.equations[outcome]
        regressors = stack_regressors(evaluate(equation.terms, self.bases, inputs))
        return self.centre + self.scale * equation.regression.predict(regressors)


def complete_rows(columns: Sequence[Column]) -> Indices:
    return np.flatnonzero(np.logical_and.reduce([column.observed for column in columns]))


def sample_rows(n_rows: int, most: int = _MOST_SAMPLED) -> Indices:
    """Rising places of at most `most` rows, the same on every call."""
    if n_rows <= most:
        return np.arange(n_rows)
    return np.sort(np.random.default_rng(0).choice(n_rows, most, replace=False))


def fit_mechanism(
    table: Table, target: str, causes: Sequence[Column], changed_in: Sequence[str] = ()
) -> Mechanism | None:
    """The batches `changed_in` are left out if others remain. None if the rows are too few."""
    response = table.columns[table.index(target)]
    rows = complete_rows([response, *causes])
    usual = rows[~np.isin(table.batch_names, changed_in)[table.batch[rows]]]
    rows, left_out = (usual, list(changed_in)) if len(usual) >= _FEWEST_ROWS else (rows, [])
    if not causes or len(rows) < _FEWEST_ROWS:
        return None
    rows = rows[np.argsort(table.batch[rows], kind="stable")]
    far = find_outliers(response, causes, rows, _batches(table.batch[rows]).of_row)
    outliers, rows = np.sort(rows[far]), np.delete(rows, far)

    batches, sample = _batches(table.batch[rows]), sample_rows(len(rows))
    inputs = [values_of(cause, rows) for cause in causes]
    bases = [make_basis(*each, sample) for each in zip(causes, inputs, strict=True)]
    fixed, optional = list_terms(bases)
    candidates = [*fixed, *optional]
    trial = evaluate(candidates, bases, [values[sample] for values in inputs])
    sampled = _batches(batches.of_row[sample])
    centre, scale, equations = 0.0, 1.0, {}
    background = table.series.background if table.series else Background()

    def cleaned(values: Floats, at: Indices | slice = slice(None)) -> Floats:
        return background.remove(values, rows[at], batches.of_row[at]) if background else values

    trial = cleaned(trial, sample)
    for outcome in _outcomes(response, rows):
        observed = _observed(response, rows, outcome)
        if outcome is None:
            centre, scale = float(observed.mean()), float(np.ptp(observed)) or 1.0
        observed = (observed - centre) / scale
        terms = fixed
        if optional:
            logistic = outcome is not None
            working, weights = working_response(
                trial[: len(fixed)], observed[sample], sampled, logistic
            )
            working = cleaned(working, sample)
            terms = select_terms(candidates, trial, len(fixed), working, weights, sampled)
        design = evaluate(terms, bases, inputs)
        within = cleaned(design) if background else None
        regression = fit_regression(design, observed, batches, outcome is not None, within)
        equations[outcome] = Equation(terms, regression)
    projection = background.projection(rows, batches.of_row) if background else None
    return Mechanism(
        response, list(causes), bases, equations, centre, scale, rows, batches, outliers, left_out,
        projection, _clusters(table, rows),
    )  # fmt: skip


def _clusters(table: Table, rows: Indices) -> tuple[Indices, ...]:
    """The subjects, and long stretches of time, where there are enough of them."""
    if table.series is None:
        return ()
    found = [] if table.subjects is None else [table.subjects.values[rows]]
    stamps = np.argsort(table.series.order) if table.times is None else table.times.values
    steps = np.unique(stamps[rows], return_inverse=True)[1]
    found.append(steps // max(steps.max() // _MOST_STRETCHES, _SHORTEST_STRETCH))
    groupings = (np.unique(labels, return_inverse=True)[1] for labels in found)
    return tuple(labels for labels in groupings if labels.max() + 1 >= _FEWEST_CLUSTERS)


def _batches(codes: NDArray[np.integer]) -> Batches:
    """The runs of sorted `codes`. Batches of mostly single rows are taken as one."""
    sizes = np.bincount(codes)
    if len(codes) < 2 * len(ids := np.flatnonzero(sizes)):
        return Batches(np.array([len(codes)]), ids[:1])
    return Batches(sizes[ids], ids)


def _outcomes(target: Column, rows: Indices) -> list[str | None]:
    if target.categories is None or is_quantity(target):
        return [None]
    counts = np.bincount(target.values[rows])
    codes = sorted(sorted(np.flatnonzero(counts), key=lambda code: -counts[code])[:MOST_CLASSES])
    if len(codes) <= 2:
        codes = codes[:1] if counts[codes[0]] < _MINORITY * len(rows) else codes[1:]
    return [target.categories[code] for code in codes]


def _observed(target: Column, rows: Indices, outcome: str | None) -> Floats:
    if outcome is None or target.categories is None:
        return values_of(target, rows)
    return np.asarray(target.values[rows] == target.categories.index(outcome), float)


def working_response(
    design: Floats, response: Floats, batches: Batches, logistic: bool
) -> tuple[Floats, Floats | None]:
    """The response and the weights with which least squares can judge a further term."""
    if not logistic:
        return response, None
    fit = fit_regression(design, response, batches, logistic)
    chance = fit.predict(stack_regressors(design, np.repeat(fit.controls, batches.sizes, axis=1)))
    weights = np.maximum(chance * (1 - chance), 1e-3)
    return (response - chance) / weights, weights
