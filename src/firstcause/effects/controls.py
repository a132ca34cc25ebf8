"""The columns adjusted for, as regressors, and quick comparisons of sets of them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import chdtrc

from firstcause.core.arrays import Floats
from firstcause.core.column import Column
from firstcause.effects.study import Study
from firstcause.regression.design import Design, make_design, select_design
from firstcause.regression.terms import is_quantity, values_of

MOST_CATEGORIES = 30
"""A column with more is pooled for the learners, and has an intercept a category in regressions."""
_MOST_IN_PRODUCTS = 15


def filled(column: Column) -> list[Column]:
    """`column` with no gap. Numbers get their median, and an indicator of the same name."""
    seen = column.observed
    if not is_quantity(column):
        codes = np.where(seen, column.values, len(column.categories or ()))
        counts = np.bincount(codes)
        rare = np.argsort(-counts, kind="stable")[MOST_CATEGORIES:]
        codes[np.isin(codes, rare)] = len(counts)
        return [Column(column.name, codes, tuple(map(str, range(len(counts) + 1))))]
    known = values_of(column, np.flatnonzero(seen))
    values = np.full(len(seen), np.median(known) if len(known) else 0.0)
    values[seen] = known
    gaps = [] if seen.all() else [Column(column.name, seen.astype(np.int32), ("gap", "seen"))]
    return [Column(column.name, values), *gaps]


def lines(columns: Sequence[Column]) -> Floats:
    """(row, term): a line for each quantity and an indicator for each category, gaps filled."""
    design = make_design(
        [part for column in columns for part in filled(column)],
        rows := np.arange(len(columns[0].values)),
    )
    return design.matrix(design.inputs(rows))


@dataclass(frozen=True, eq=False)
class Controls:
    columns: Sequence[Column]
    """In the study's rows."""
    matrix: Floats
    """(row, term), standardised."""
    owners: Sequence[frozenset[str]]
    """The columns of which each term is a function."""
    is_line: Sequence[bool]
    of_treatment: Sequence[bool]
    """Whether each term is a line, or a curve or product that predicts the treatment."""

    def terms_of(self, names: Collection[str]) -> list[int]:
        return [index for index, owner in enumerate(self.owners) if owner.issubset(names)]

    def lines_of(self, name: str) -> Floats:
        return self.matrix[:, [index for index in self.terms_of([name]) if self.is_line[index]]]


def make_controls(study: Study, columns: Sequence[Column]) -> Controls:
    """Lines for `columns`, and the curves and products that predict the target or the treatment.

    With that double selection, a term that is missed is too weak on both sides to bias the effect
    (Belloni, Chernozhukov and Hansen, 2014).
    """
    taken = [column.take(study.rows) for column in (*columns, *study.extra)]
    parts = [part for column in taken for part in filled(column) if np.ptp(part.values)]
    rows = np.arange(len(study.rows))
    if not parts:
        return Controls(taken, np.empty((len(rows), 0)), [], [], [])
    parts.sort(key=lambda part: -marginal_strength(study, part))
    design = make_design([*parts, study.treatment], rows)
    own = [term for term in design.terms if term[0][0] < len(parts)]
    # Products are offered among a few columns only, so the strongest get a search of their own.
    searched = {len(parts), own[min(len(own), _MOST_IN_PRODUCTS - 1) - 1][0][0] + 1}

    def selected(response: Floats, count: int) -> Design:
        some = make_design(parts[:count], rows)
        layout = {"batches": study.strata, "background": study.background}
        return select_design(some, rows, response, **layout)  # type: ignore[arg-type]

    arms = study.exposure.T[: MOST_CATEGORIES // 4]
    of_treatment = [t for arm in arms for n in sorted(searched) for t in selected(arm, n).terms]
    straight = study.fit(design.matrix(design.inputs(rows)), study.outcome)
    part = design.involving(len(parts))
    untreated = study.outcome - straight.design[:, part] @ straight.coefficients[part]
    of_target = [term for n in sorted(searched) for term in selected(untreated, n).terms]
    terms = list(dict.fromkeys([*own, *of_treatment, *of_target]))
    matrix = replace(design, terms=terms).matrix(design.inputs(rows))
    matrix -= matrix.mean(axis=0)
    matrix /= np.where((scales := matrix.std(axis=0)) > 0, scales, 1)
    return Controls(
        taken,
        matrix,
        [frozenset(parts[index].name for index, _ in term) for term in terms],
        [term in own for term in terms],
        [term in own or term in of_treatment for term in terms],
    )


def correlations(one: Floats, other: Floats) -> Floats:
    """(term of one, term of the other)"""
    one, other = (each - each.mean(axis=0) for each in (one, other))
    norms = np.outer(*(np.linalg.norm(each, axis=0) for each in (one, other)))
    return np.asarray(one.T @ other / np.where(norms > 0, norms, 1))


def marginal_strength(study: Study, column: Column) -> float:
    """Its largest correlation with the treatment or the target, in standard errors."""
    found = correlations(lines([column]), np.column_stack([study.exposure, study.outcome]))
    return float(np.abs(found).max(initial=0) * np.sqrt(len(study.rows)))


def is_balanced(study: Study, column: Column) -> bool:
    """Whether the treatment is exactly orthogonal to it, as only a design makes it."""
    found = correlations(lines([column.take(study.rows)]), study.exposure)
    return bool(found.size and np.abs(found).max() < 1e-9)


@dataclass(frozen=True, eq=False)
class Sweep:
    """Least squares for any subset of the `controls`, from one table of sums of products."""

    study: Study
    controls: Controls

    @cached_property
    def _sums(self) -> Floats:
        study = self.study
        values = study.within(
            np.column_stack([study.exposure, study.outcome, self.controls.matrix])
        )
        return values.T @ values

    def _given(self, names: Collection[str]) -> tuple[Floats, int]:
        """The sums of the treatment and the target given those columns, and their terms' number."""
        ends = self.study.exposure.shape[1] + 1
        names = {*names, *(column.name for column in self.study.extra)}
        terms = ends + np.array(self.controls.terms_of(names), int)
        cross = self._sums[terms, :ends]
        slopes = np.linalg.lstsq(self._sums[np.ix_(terms, terms)], cross, 1e-10)[0]
        return self._sums[:ends, :ends] - cross.T @ slopes, len(terms)

    def slope(self, names: Collection[str], contrast: int = 0) -> tuple[float, float]:
        """The coefficient of the treatment, and its classical standard error."""
        sums, _ = self._given(names)
        inverse = np.linalg.inv(sums[:-1, :-1] + 1e-9 * np.diag(self._floor))
        slopes = inverse @ sums[:-1, -1]
        noise = max(sums[-1, -1] - slopes @ sums[:-1, -1], 0) / len(self.study.rows)
        return float(slopes[contrast]), float(np.sqrt(noise * abs(inverse[contrast, contrast])))

    def free(self, names: Collection[str]) -> float:
        """The share of the treatment's variance that those columns leave, within the strata."""
        left, whole = (np.trace(self._given(each)[0][:-1, :-1]) for each in (names, ()))
        return float((left + 1e-9 * self._floor.sum()) / (whole + 1e-9 * self._floor.sum()))

    def links(self, name: str, others: Collection[str]) -> tuple[float, float]:
        """Given the `others`, p-values for its link to the treatment, and then to the target."""
        (small, few), (large, many) = (
            self._given(set(others) - {name}),
            self._given({*others, name}),
        )
        floor = 1e-9 * np.diag(np.append(self._floor, self._sums[len(small) - 1, len(small) - 1]))
        floor += 1e-300 * np.eye(len(floor))
        first, both = (
            np.linalg.slogdet((small + floor)[part, part])[1]
            - np.linalg.slogdet((large + floor)[part, part])[1]
            for part in (slice(-1), slice(None))
        )
        df, rows = max(many - few, 1), max(len(self.study.rows) - many - len(small), 1)
        to_treatment = chdtrc(df * (len(small) - 1), rows * max(first, 0))
        return float(to_treatment), float(chdtrc(df, rows * max(both - first, 0)))

    @cached_property
    def _floor(self) -> Floats:
        return np.asarray(self.study.exposure.var(axis=0) * len(self.study.rows) + 1e-300)
