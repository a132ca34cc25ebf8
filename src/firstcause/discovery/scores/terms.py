"""The terms that a regression may add to its straight lines, and the choice among them."""

from itertools import combinations

import numpy as np

from firstcause.discovery.sample import Batches, Floats
from firstcause.discovery.scores.blocks import block_places, block_rows, diagonal_blocks
from firstcause.discovery.scores.features import Features, curves, standardise
from firstcause.discovery.scores.least_squares import Design, Moments, solve_ridge

TERM_COST = 3.0
"""Prior log odds against each term."""
CURVE_SIZES = (0.3, 0.12, 0.06)
PRODUCT_SIZE = 0.3
SLOPE_SIZE = 0.6
"""Prior standard deviations of coefficients, for a response whose own is 1."""
_WIDEST_TERM = 16
MOST_BATCHES_WITH_SLOPES = 40
ROWS_FOR_A_SLOPE = 20
MATERIAL_SLOPE = 0.01
"""A batch's own slopes must gain this many nats a row; less is the shared curve's misfit."""


def straight_lines(parents: list[Features], n_rows: int, size: float) -> Design:
    """An intercept and each parent's main effect, for a response of standard deviation `size`."""
    intercept = Design.of(np.ones((1, n_rows)), 2 * size)
    return Design.join([intercept, *(Design.of(p.straight, size) for p in parents)])


def curves_and_products(parents: list[Features], size: float) -> list[Design]:
    terms = [
        Design.of(block, share * size)
        for parent in parents
        for block, share in zip(parent.curves[:2], CURVE_SIZES, strict=False)
    ]
    return terms + [Design.of(block, PRODUCT_SIZE * size) for block in _products(parents)]


def _products(parents: list[Features]) -> list[Floats]:
    return [
        one.times(other)
        for one, other in combinations(parents, 2)
        if 0 < len(one.straight) * len(other.straight) <= _WIDEST_TERM
    ]


def refinements(parents: list[Features], signal: Floats, size: float) -> list[Design]:
    """For a mechanism found not to be straight: finer curves, and terms in the fitted signal.

    A curve of the signal and its products with each parent fit saturation, and parents that
    multiply one another, with a handful of coefficients.
    """
    terms = [Design.of(block, CURVE_SIZES[2] * size) for p in parents for block in p.curves[2:]]
    if len(parents) > 1:
        signal = standardise(signal)
        terms += [Design.of(block, 0.3 * size) for block in curves(signal, tiers=1)]
        terms += [Design.of(block * signal, 0.2 * size) for p in parents for block in p.coarse]
        terms += [Design.of(block * signal, 0.2 * size) for block in _products(parents)]
    return terms


def choose_terms(
    design: Design,
    terms: list[Design],
    response: Floats,
    weights: Floats,
    batches: Batches,
    offset_variance: Floats,
    *,
    rescale: bool = False,
) -> list[Design]:
    """Forward selection by Bayes factor. With `rescale`, the noise shrinks as terms enter."""
    terms = [term for term in terms if 0 < len(term.precision) <= _WIDEST_TERM]
    if not terms:
        return []
    features = [design.features, *(term.features for term in terms)]
    gram = Moments(features, response, weights, batches).gram(offset_variance)
    known = len(design.precision)
    gram = _given(gram, slice(known), design.precision)[known:, known:]
    places = block_places([len(term.precision) for term in terms])
    prior_variance = np.array([1 / term.precision[0] for term in terms])[:, None, None]
    identity = np.eye(places.shape[1])
    misfit_at_first = max(gram[-1, -1], 1e-12)
    chosen: list[int] = []
    while len(chosen) < len(terms):
        noise = max(gram[-1, -1] / misfit_at_first, 1e-8) if rescale else 1.0
        curvature = identity + diagonal_blocks(gram, places) * prior_variance / noise
        pull = block_rows(gram[:, -1:], places) * np.sqrt(prior_variance) / noise
        explained = (pull * np.linalg.solve(curvature, pull)).sum(axis=(1, 2))
        gain = (explained - np.linalg.slogdet(curvature)[1]) / 2
        gain[chosen] = -np.inf
        best = int(gain.round(6).argmax())
        if gain[best] < TERM_COST:
            break
        chosen.append(best)
        first, precision = places[best, 0], terms[best].precision
        gram = _given(gram, slice(first, first + len(precision)), noise * precision)
    return [terms[index] for index in chosen]


def own_slopes(
    features: Floats, residual: Floats, weights: Floats, batches: Batches, size: float
) -> tuple[dict[int, Design], float]:
    """A second set of slopes for each batch where the shared ones fail, and the evidence gained."""
    large = np.flatnonzero(batches.sizes >= ROWS_FOR_A_SLOPE * len(features))
    if not len(features) or not 1 < len(large) <= MOST_BATCHES_WITH_SLOPES:
        return {}, 0.0
    slopes, total = {}, 0.0
    precision = np.full(len(features), (SLOPE_SIZE * size) ** -2)
    for batch in large.tolist():
        rows = slice(batches.starts[batch], batches.starts[batch] + batches.sizes[batch])
        weight = weights[rows]
        local = features[:, rows] - (features[:, rows] @ weight / weight.sum())[:, None]
        weighted = local * weight
        pull = weighted @ residual[rows]
        change, width = solve_ridge(weighted @ local.T, precision, pull)
        gain = (pull @ change - width) / 2
        if gain > TERM_COST + MATERIAL_SLOPE * batches.sizes[batch]:
            block = np.zeros_like(features)
            block[:, rows] = local
            slopes[batch] = Design(block, precision)
            total += float(gain)
    return slopes, total


def _given(gram: Floats, members: slice, precision: Floats) -> Floats:
    """The Schur complement: what is left of `gram` once `members` are in the regression."""
    rows = gram[members]
    return np.asarray(gram - rows.T @ solve_ridge(rows[:, members], precision, rows)[0])
