"""How the target follows from some causes, fitted alike for the sizes and the report's charts.

    E[target], logit P(class) or log hazard = the batch's level + sum of coefficient * term

Each cause has a line or indicators. Hinges and products are added where the data call for them.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from firstcause.core.arrays import Floats, Indices
from firstcause.core.background import Background
from firstcause.core.column import Column
from firstcause.core.dummies import find_dummies, gather_causes
from firstcause.core.lagged import Delays, delayed
from firstcause.core.table import Table
from firstcause.regression.design import Design, complete_rows, make_design, select_design
from firstcause.regression.families import Family, sample_rows
from firstcause.regression.fit import Codes, Fit, fit_model
from firstcause.regression.outliers import find_outliers
from firstcause.regression.terms import is_quantity, values_of

Held = Mapping[str, Sequence[str]]
"""For each cause, the columns to hold fixed. The target's name stands for its own past."""

FEWEST_SHOWN = 5
"""No output describes a group of fewer rows."""
_MOST_CLASSES, _FEWEST_CLASSES = 20, 3
_MOST_SIZES = 200
"""A target's classes times its causes' terms, beyond which only the commonest classes are sized."""
_FEWEST_CATEGORIES = 20
_MOST_WORK = 20_000_000
"""Rows times squared categories, in a fit that iterates. Beyond it the rarer ones are pooled."""
_FEWEST_ROWS = 6
_FEWEST_COMPLETE = 0.25
"""A column is not held fixed if its gaps would leave less than this share of the rows."""
_MOST_CELLS = 10_000_000
"""Of a design matrix, which a fit holds three times over. Beyond it, rows are sampled."""
_NEARLY_CONSTANT = 0.02
"""The share of a cause's variance that lies within groups."""
_FEWEST_GROUPS = 6
"""With fewer, a cause is compared between groups only if it never varies within one."""
_MINORITY = 0.4
"""Of two classes the second is modelled, unless the first has less than this share of the rows."""


@dataclass(frozen=True, eq=False)
class Equation:
    """The fit of a quantity, or of one class against the others."""

    design: Design
    fit: Fit
    rows: Indices


@dataclass(frozen=True, eq=False)
class Mechanism:
    table: Table
    target: Column
    causes: list[Column]
    dummies: set[int]
    """The indices of the causes that merge a set of dummies."""
    rows: Indices
    outliers: Indices
    """The rows of the table that were left out for lying far from the rest."""
    between_subjects: bool
    between_batches: bool
    """Whether batches are compared, as clusters. Otherwise each has its own level."""

    @property
    def family(self) -> Family:
        if self.table.event is not None:
            return "cox"
        return "linear" if is_quantity(self.target) else "logistic"

    @property
    def most_classes(self) -> int:
        terms = sum(1 if is_quantity(c) else len(c.categories or ()) - 1 for c in self.causes)
        return int(np.clip(_MOST_SIZES // max(terms, 1), _FEWEST_CLASSES, _MOST_CLASSES))

    @property
    def most_categories(self) -> int | None:
        """How many of a cause's categories are told apart, if not all."""
        most = max(int(np.sqrt(_MOST_WORK / max(len(self.rows), 1))), _FEWEST_CATEGORIES)
        return None if self.family == "linear" else most

    @cached_property
    def outcomes(self) -> list[str | None]:
        """The classes that are modelled. A quantity has one outcome, None."""
        if self.target.categories is None or is_quantity(self.target):
            return [None]
        counts = np.bincount(self.target.values[self.rows])
        codes = sorted(
            np.argsort(-counts, kind="stable")[: min(np.sum(counts > 0), self.most_classes)]
        )
        if len(codes) <= 2:
            codes = codes[:1] if counts[codes[0]] < _MINORITY * len(self.rows) else codes[1:]
        return [self.target.categories[code] for code in codes if counts[code] >= FEWEST_SHOWN]

    @cached_property
    def background(self) -> Background:
        """The part of the table's background that leaves the compared groups' levels alone."""
        whole = self.table.series.background if self.table.series else Background()
        if self.between_batches:
            return Background(() if self.between_subjects else whole.subjects, (), whole.cycles)
        return whole.across_subjects if self.between_subjects or self.family == "cox" else whole

    def observed(self, rows: Indices, outcome: str | None) -> Floats:
        """The target in `rows` of the table, or 1 where it has the class `outcome` and else 0."""
        if outcome is None or self.target.categories is None:
            return values_of(self.target, rows)
        return np.asarray(self.target.values[rows] == self.target.categories.index(outcome), float)

    def members(self, index: int) -> Sequence[str]:
        """The table's columns that spell out a cause."""
        cause = self.causes[index]
        return cause.categories or () if index in self.dummies else [cause.name]

    def tied_to(self, index: int, equation: Equation) -> list[str]:
        """The other columns that are exactly collinear with a cause, as parts are with a total."""
        design = equation.design
        terms = [design.terms[at] for at in equation.fit.tied_to(design.involving(index))]
        others = sorted({term[0][0] for term in terms if len(term) == 1} - {index})
        return [name for other in others for name in self.members(other)]

    def shown_codes(self, cause: Column) -> list[int]:
        """The categories that may be named: those of enough rows, and of more than one subject."""
        codes = cause.values[self.rows]
        shown = np.bincount(codes) >= FEWEST_SHOWN
        if self.table.subjects is not None and np.ptp(subjects := self.table.subjects.values):
            pairs = np.unique(subjects[self.rows] * np.intp(len(shown)) + codes)
            shown &= np.bincount(pairs % len(shown)) > 1
        return np.flatnonzero(shown).tolist()

    def fit(self, outcome: str | None) -> Equation:
        """Terms are chosen within batches and subjects, so that no level can pass for a curve."""
        table, rows = self.table, self.rows
        design = select_design(
            make_design(self.causes, rows, most_categories=self.most_categories),
            rows,
            self.observed(rows, outcome),
            self.family,
            batches=_batches(table, rows),
            events=table.event.values[rows] if table.event else None,
            background=table.series.background.blocks(rows) if table.series else (),
        )
        rows = rows[sample_rows(len(rows), _MOST_CELLS // max(len(design.terms), 1))]
        fit = fit_model(
            design.matrix(design.inputs(rows)),
            self.observed(rows, outcome),
            self.family,
            batches=None if self.between_batches else _batches(table, rows),
            clusters=self._clusters(rows),
            events=table.event.values[rows] if table.event else None,
            background=self.background.blocks(rows),
        )
        return Equation(design, fit, rows)

    def _clusters(self, rows: Indices) -> list[Codes]:
        """The batches if they are compared. Otherwise the subjects, and stretches of rows."""
        table, found = self.table, []
        if self.between_batches:
            return [table.batch[rows]]
        if table.subjects is not None and np.ptp(subjects := table.subjects.values[rows]):
            found.append(subjects)
        stretches = table.stretches(self.target.name, rows)
        return found if stretches is None else [*found, stretches]

    def comparing_batches(self) -> "Mechanism":
        nested = bool(self.table.series and self.table.series.background.nested)
        return replace(self, between_batches=True, between_subjects=self.between_subjects or nested)


def plan_mechanisms(
    table: Table,
    target: str,
    held: Held,
    left_out: Collection[str] = (),
    delays: Delays | None = None,
) -> Iterator[tuple[Mechanism, list[int]]]:
    """The mechanisms that the keys of `held` need, each with the indices of the causes it sizes.

    The batches `left_out` are dropped if others remain. With `delays`, a column stands at its main
    lag, and its other lags are held fixed. A cause with too few rows gets no mechanism.
    """
    wanted = {target, *held, *(name for names in held.values() for name in names)}
    table, copies = delayed(table, {n: lags for n, lags in (delays or {}).items() if n in wanted})
    columns = {column.name: column for column in table.columns}
    usable = columns[target].observed & ~np.isin(table.batch_names, list(left_out))[table.batch]
    usable = usable if usable.sum() >= _FEWEST_ROWS else columns[target].observed

    plans: dict[tuple[frozenset[str], bool, bool], list[str]] = {}
    for name, others in held.items():
        rows = np.flatnonzero(usable & columns[name].observed)
        if len(rows) < _FEWEST_ROWS:
            continue
        subjects = table.subjects.values[rows] if table.subjects else None
        batches = _batches(table, rows)
        by_subject = subjects is not None and _is_fixed(columns[name], rows, subjects)
        by_batch = bool(batches.any()) and _is_fixed(columns[name], rows, batches)
        names = {name, *others} - {target}
        # Earlier rows already show the effect of a cause that is set once.
        if not (by_subject or by_batch):
            names.update(*(copies.get(source, ()) for source in (name, *others)))
        kept = _recorded_enough([columns[each] for each in sorted(names)], rows)
        plans.setdefault((kept, by_subject, by_batch), []).append(name)

    for (kept, by_subject, by_batch), sized in plans.items():
        used = [column for column in table.columns if column.name in kept]
        sets = [[member.name for member in each] for each in find_dummies(used)]
        gathered = gather_causes(table, [column.name for column in used], sets)
        causes = [cause for cause, _ in gathered]
        rows = np.intersect1d(complete_rows(causes), np.flatnonzero(usable), assume_unique=True)
        rows = rows[sample_rows(len(rows), _MOST_CELLS // len(causes))]
        measured = None if table.event else columns[target]
        far = find_outliers(measured, causes, rows, _batches(table, rows))
        dummies = {index for index, (_, merged) in enumerate(gathered) if merged}
        mechanism = Mechanism(
            table, columns[target], causes, dummies, np.delete(rows, far), rows[far],
            between_subjects=by_subject, between_batches=by_batch,
        )  # fmt: skip
        yield mechanism, [index for index, cause in enumerate(causes) if cause.name in sized]


def _recorded_enough(columns: Sequence[Column], rows: Indices) -> frozenset[str]:
    """The names of the columns that can be held fixed in `rows`, taking the fullest first."""
    fewest = max(_FEWEST_COMPLETE * len(rows), _FEWEST_ROWS)
    complete, kept = np.ones(len(rows), bool), []
    observed = {c.name: c.observed[rows] for c in columns if c.n_observed < len(c.values)}
    for name in sorted(observed, key=lambda name: -observed[name].sum()):
        if np.sum(complete & observed[name]) >= fewest:
            complete &= observed[name]
            kept.append(name)
    return frozenset({column.name for column in columns}.difference(observed).union(kept))


def _is_fixed(column: Column, rows: Indices, groups: Indices) -> bool:
    """Whether `column` is constant, or nearly so, within each of the `groups` of `rows`."""
    values, sizes = values_of(column, rows), np.bincount(groups)
    if is_quantity(column):
        values = (values - values.mean()) / (np.ptp(values) or 1.0)
        within = values - (np.bincount(groups, values) / np.maximum(sizes, 1))[groups]
        spread, whole = within @ within, values @ values
    else:
        codes = values.astype(np.intp)
        cells, counts = np.unique(groups * np.intp(codes.max() + 1) + codes, return_counts=True)
        spread = len(rows) - np.sum(counts**2 / sizes[cells // (codes.max() + 1)])
        whole = len(rows) - np.sum(np.bincount(codes) ** 2) / len(rows)
    share = _NEARLY_CONSTANT if np.count_nonzero(sizes) >= _FEWEST_GROUPS else 1e-7
    return bool(spread < share * whole)


def _batches(table: Table, rows: Indices) -> Indices:
    """Each row's batch, numbered from 0. Batches of mostly single rows are taken as one."""
    present = np.bincount(table.batch[rows]) > 0
    if len(rows) < 2 * present.sum():
        return np.zeros(len(rows), np.intp)
    return (np.cumsum(present) - 1)[table.batch[rows]]
