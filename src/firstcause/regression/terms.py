"""The terms of a mechanism: lines, indicators, hinges and their products, and which to keep."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import combinations, product
from math import prod

import numpy as np

from firstcause.core.arrays import Floats, Indices
from firstcause.core.batches import Batches
from firstcause.core.column import Column

Term = tuple[tuple[int, int], ...]
"""A product of features, each given by the index of its column and its index in that basis."""

HANDFUL = 10
"""A category with fewer rows than this is rare."""
OTHERS = -2
_KNOTS = np.array([0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 0.98])
_MOST_PRODUCTS = 120
_MOST_SELECTED = 40
_ROWS_A_TERM = 20


def is_quantity(column: Column) -> bool:
    """Whether it holds numbers, or three or more ordered categories."""
    return column.is_numeric or len(column.levels or ()) >= 3


def values_of(column: Column, rows: Indices) -> Floats:
    """A quantity's numbers, or another column's codes. The cells must not be missing."""
    values = column.values[rows]
    if column.levels and is_quantity(column):
        return np.asarray(np.array(column.levels)[values])
    return values.astype(float, copy=False)


def quantiles(values: Floats, shares: Floats) -> Floats:
    """Each is a value that occurs."""
    return np.sort(values)[np.rint(shares * (len(values) - 1)).astype(np.intp)]


@dataclass(frozen=True, eq=False)
class Hinges:
    """The features of a quantity: its standard score z, then max(z - knot, 0) for each knot."""

    centre: float
    scale: float
    knots: Floats

    def feature(self, index: int, values: Floats) -> Floats:
        scores = (values - self.centre) / self.scale
        return np.maximum(scores - self.knots[index - 1], 0) if index else scores


@dataclass(frozen=True, eq=False)
class Indicators:
    """The features of categories: a centred indicator for each of `codes` but the baseline."""

    codes: list[int]
    """The baseline comes first. `OTHERS` comes last, if the rarer categories are pooled."""
    counts: Indices
    """The number of rows with each of `codes`."""

    @cached_property
    def _shares(self) -> list[float]:
        return list(self.counts / self.counts.sum())

    def feature(self, index: int, values: Floats) -> Floats:
        code = self.codes[index + 1]
        held = ~np.isin(values, self.codes) if code == OTHERS else values == code
        return np.asarray(held - self._shares[index + 1])


Basis = Hinges | Indicators


def make_basis(column: Column, values: Floats, sample: Indices, most: int | None = None) -> Basis:
    """The baseline is the first category, or the commonest if the first is rare.

    Only the `most` commonest categories are told apart.
    """
    if not is_quantity(column):
        counts = np.bincount(values.astype(np.intp))
        codes = sorted(np.argsort(-counts, kind="stable")[: np.sum(counts > 0)][:most].tolist())
        baseline = codes[0] if counts[codes[0]] >= HANDFUL else int(counts.argmax())
        codes.sort(key=lambda code: code != baseline)
        if rest := counts.sum() - counts[codes].sum():
            return Indicators([*codes, OTHERS], np.append(counts[codes], rest))
        return Indicators(codes, counts[codes])
    low, high = values.min(), values.max()
    if low == high:
        return Hinges(float(low), 1.0, np.empty(0))
    centre, scale = values.mean(), (high - low) * np.std(values / (high - low))
    roomy = np.minimum(_KNOTS, 1 - _KNOTS) * len(sample) >= _ROWS_A_TERM
    knots = np.unique(quantiles(values[sample], _KNOTS[roomy]))
    inner = knots[(low < knots) & (knots < high)]
    return Hinges(float(centre), float(scale), (inner - centre) / scale)


def list_terms(bases: Sequence[Basis]) -> tuple[list[Term], list[Term]]:
    """The terms that every fit has, and the hinges and products that it may add."""
    features = [
        [
            (cause, index)
            for index in range(1 if isinstance(basis, Hinges) else len(basis.codes) - 1)
        ]
        for cause, basis in enumerate(bases)
    ]
    products: list[Term] = []
    for order in range(2, len(bases) + 1):
        groups = list(combinations(features, order))
        if len(products) + sum(prod(map(len, group)) for group in groups) > _MOST_PRODUCTS:
            break
        products += [term for group in groups for term in product(*group)]
    hinges: list[Term] = [
        ((cause, index + 1),)
        for cause, basis in enumerate(bases)
        if isinstance(basis, Hinges)
        for index in range(len(basis.knots))
    ]
    return [(feature,) for each in features for feature in each], hinges + products


def evaluate(terms: Sequence[Term], bases: Sequence[Basis], values: Sequence[Floats]) -> Floats:
    """(term, row): the design matrix. One of `values` may be a single number for all rows."""
    feature = cache(lambda cause, index: bases[cause].feature(index, values[cause]))
    used = {cause for term in terms for cause, _ in term}
    design = np.empty((len(terms), max(len(values[cause]) for cause in used or [0])))
    for row, (first, *others) in zip(design, terms, strict=True):
        row[:] = feature(*first)
        for other in others:
            row *= feature(*other)
    return design


def select_terms(
    terms: Sequence[Term],
    design: Floats,
    n_fixed: int,
    response: Floats,
    weights: Floats | None,
    batches: Batches,
) -> list[Term]:
    """The first `n_fixed` of the `terms` in `design`, and the others that improve the fit.

    This is forward selection within batches, so a batch's offset selects nothing. The penalty is an
    extended BIC's, but only AIC's for further hinges of a curve that bends, since too stiff a curve
    biases its mean slope. With `weights` it is the score test of a logistic fit, whose working
    residual is the `response`.
    """
    stacked, n_rows = np.vstack([design, response]), len(response)
    weighted = stacked if weights is None else stacked * weights
    means = batches.means(weighted)
    gram = weighted @ stacked.T
    floor = 1e-9 * gram.diagonal() + 1e-30
    gram -= means * batches.sizes / (1 if weights is None else batches.means(weights)) @ means.T
    degrees_of_freedom = max(n_rows - len(batches) - n_fixed, 1)

    def sweep(index: int) -> None:
        if gram[index, index] > floor[index]:
            gram[:] -= np.outer(gram[index], gram[index] / gram[index, index])

    chosen, penalties = list(range(n_fixed)), np.full(len(terms), np.log(n_rows * len(terms)))
    curves = np.array([term[0][0] if len(term) == 1 else -1 for term in terms])
    for index in chosen:
        sweep(index)
    most = n_fixed + min(degrees_of_freedom // _ROWS_A_TERM, _MOST_SELECTED)
    while len(chosen) < most:
        left = gram.diagonal()
        gains = gram[-1, :-1] ** 2 / np.where(left > floor, left, np.inf)[:-1]
        noise = max(left[-1], floor[-1]) / degrees_of_freedom if weights is None else 1.0
        best = int(np.argmax(gains / noise - penalties))
        if gains[best] <= noise * penalties[best]:
            break
        if weights is None and len(terms[best]) > 1:
            rows = [*chosen, best, -1]
            within = stacked[rows] - np.repeat(means[rows], batches.sizes, axis=1)
            if _robust_score(within) < penalties[best] / 2:
                penalties[best] = np.inf
                continue
        chosen.append(best)
        sweep(best)
        penalties[(curves == curves[best]) & (curves >= 0)] = 2.0
    return [terms[index] for index in chosen]


def _robust_score(rows: Floats) -> float:
    """White's score test of the last row but one as a predictor of the last, given the others.

    A product of skewed columns can owe its whole gain to one or two cases, so those are left out.
    """

    def scores(values: Floats) -> Floats:
        held, pair = values[:-2], values[-2:]
        slopes = np.linalg.lstsq(held @ held.T, held @ pair.T)[0]
        return np.asarray(np.prod(pair - slopes.T @ held, axis=0))

    rest = scores(np.delete(rows, np.argsort(np.abs(scores(rows)))[-2:], axis=1))
    return float(rest.sum() ** 2 / (rest @ rest + 1e-300))
