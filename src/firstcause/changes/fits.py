"""One signal's mechanism in the baseline, under every offered parent set at once.

The terms are those of a `Mechanism`: a line for each parent, and the hinges and products that earn
a place. Slopes are fitted mostly within batches, so that the residuals keep each batch's offset.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from firstcause.changes.signals import Signals
from firstcause.core.arrays import Floats, Indices, Mask
from firstcause.core.batches import Batches
from firstcause.core.column import Column
from firstcause.regression.mechanism import sample_rows, working_response
from firstcause.regression.terms import Term, evaluate, list_terms, make_basis, select_terms

_BETWEEN_WEIGHT = 0.05
_RIDGE = 0.1
_NEWTON_STEPS = 8
_MOST_SELECTION_ROWS = 3000
_LEAST_VARIANCE = 1e-6


@dataclass(frozen=True, eq=False)
class Fits:
    """Each array has an entry, or a row, for each parent set."""

    before: Floats
    """The residuals in the baseline."""
    after: Floats
    """The residuals in the changed rows."""
    gain: Floats
    """The log likelihood for each row of the baseline, above that of no parent."""
    lines: Floats
    """How many slopes that spends."""
    curves: Floats
    """How many hinges and products."""
    leverage: Floats
    """The variance of the changed rows' mean prediction, in residual variances."""
    noise: Floats
    """The variance that the fit expects of the changed rows, over that of the baseline."""


def fit_sets(signals: Signals, signal: int, inputs: Sequence[int], sets: Mask) -> Fits:
    """`sets` is (set, input): which of the signals `inputs` each parent set holds."""
    before, after, batches = signals.split(signal)
    response = signals.values[signal]
    varying = np.flatnonzero(~signals.constant[list(inputs)] & ~signals.constant[signal])
    values, sets = signals.values[np.array(inputs, np.intp)[varying]], sets[:, varying]
    terms, design = _design(values, response, before, batches, signals.is_logistic(signal))
    used = np.ones((len(sets), len(design)), bool)
    for place, term in enumerate(terms, 1):
        used[:, place] = sets[:, [cause for cause, _ in term]].all(axis=1)
    lines = sets.sum(axis=1) * 1.0
    curves = used.sum(axis=1) - 1 - lines
    old, new = design[:, before], design[:, after]

    if signals.is_logistic(signal):
        events = response[before] > 0
        coefficients, inverse = _logistic(old, events, used)
        chances = [expit(coefficients @ part).clip(1e-6, 1 - 1e-6) for part in (old, new)]
        fitted = [(each - signals.centre[signal]) / signals.scale[signal] for each in chances]
        share = events.mean()
        gain = np.log(np.where(events, chances[0] / share, (1 - chances[0]) / (1 - share))).mean(1)
        usual, now = (each * (1 - each) for each in chances)
        gradient, unit = now @ new.T / len(after), usual.mean(axis=1)
        noise = now.mean(axis=1) / unit
    else:
        stacked = np.vstack([old, response[before]])
        within = batches.centre(stacked)
        gram = (1 - _BETWEEN_WEIGHT) * within @ within.T + _BETWEEN_WEIGHT * stacked @ stacked.T
        gram[0, 0] = len(before)
        inverse = _inverse(gram[:-1, :-1], used, _RIDGE / len(before))
        coefficients = inverse @ gram[-1, :-1]
        fitted = [coefficients @ old, coefficients @ new]
        left = 1 - coefficients @ gram[-1, :-1] / (gram[-1, -1] + 1e-30)
        gain = -np.log(np.maximum(left, _LEAST_VARIANCE)) / 2
        gradient, unit = np.broadcast_to(new.mean(axis=1), used.shape), np.ones(len(sets))
        noise = unit
    leverage = np.einsum("si,sij,sj->s", gradient, inverse, gradient) / unit
    # Residuals of the rows that were fitted are too small.
    honest = np.sqrt(len(before) / np.maximum(len(before) - used.sum(axis=1, keepdims=True), 1))
    residuals = honest * (response[before] - fitted[0]), response[after] - fitted[1]
    return Fits(*residuals, gain, lines, curves, np.maximum(leverage - 1 / len(before), 0), noise)


def _design(
    values: Floats, response: Floats, before: Indices, batches: Batches, logistic: bool
) -> tuple[list[Term], Floats]:
    """The terms, and (constant or term, row), centred in the baseline.

    A hinge is kept if it helps beside all the inputs or beside its own alone, since a child among
    the inputs can hide a parent's curve.
    """
    if not len(values):
        return [], np.ones((1, len(response)))
    sample = sample_rows(len(before), _MOST_SELECTION_ROWS)
    bases = [make_basis(Column("", each), each[before], sample) for each in values]
    fixed, optional = list_terms(bases)
    offered = [*fixed, *(term for term in optional if len(term) <= 2)]
    trial = evaluate(offered, bases, list(values[:, before[sample]]))
    ids, sizes = np.unique(batches.of_row[sample], return_counts=True)
    runs, observed = Batches(sizes, ids), response[before[sample]]
    observed = (observed > 0) * 1.0 if logistic else observed

    def select(terms: list[Term], design: Floats, n_fixed: int) -> list[Term]:
        working = working_response(design[:n_fixed], observed, runs, logistic)
        return select_terms(terms, design, n_fixed, *working, runs)

    terms = select(offered, trial, len(fixed))
    for cause in range(len(bases)):
        own = [at for at, term in enumerate(offered) if len(term) == 1 and term[0][0] == cause]
        terms += select([offered[at] for at in own], trial[own], 1)
    terms = list(dict.fromkeys(terms))
    design = evaluate(terms, bases, list(values))
    design -= design[:, before].mean(axis=1, keepdims=True)
    return terms, np.vstack([np.ones(len(response)), design])


def _inverse(gram: Floats, used: Mask, ridge: float) -> Floats:
    """(set, term, term): the inverse of each set's own block of `gram`, and zero elsewhere."""
    block = used[:, :, None] & used[:, None]
    diagonal = np.eye(used.shape[1]) * np.where(used, ridge, 1)[:, None]
    return np.asarray(np.linalg.inv(gram * block + diagonal) * block)


def _logistic(design: Floats, events: Mask, used: Mask) -> tuple[Floats, Floats]:
    """Each set's coefficients and inverse Hessian, by damped Newton steps."""
    coefficients = np.zeros(used.shape)
    coefficients[:, 0] = logit(events.mean())
    first, second = np.triu_indices(len(design))
    products, hessian = design[first] * design[second], np.empty((*used.shape, len(design)))
    for _ in range(_NEWTON_STEPS):
        chance = expit(coefficients @ design)
        hessian[:, first, second] = hessian[:, second, first] = chance * (1 - chance) @ products.T
        inverse = _inverse(hessian, used, _RIDGE)
        slope = (events - chance) @ design.T - _RIDGE * coefficients
        step = np.einsum("sij,sj->si", inverse, slope)
        coefficients += step / np.maximum((step @ design).std(axis=1, keepdims=True) / 2, 1)
    return coefficients, inverse
