"""One signal's mechanism in the baseline, under every offered parent set at once.

The design is `regression`'s: a line for each parent, and the hinges and products that earn a place.
Slopes are fitted mostly within batches, so that the residuals keep each batch's offset. The sets
are solved together from shared sums, which is far faster than a `fit_model` for each.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from firstcause.changes.signals import Signals
from firstcause.core.arrays import Floats, Indices, Mask
from firstcause.core.column import Column
from firstcause.regression.design import Design, select_design
from firstcause.regression.families import Family, sample_rows
from firstcause.regression.terms import Term

_BETWEEN_WEIGHT = 0.05
_RIDGE = 0.1
_NEWTON_STEPS = 8
_MOST_SELECTION_ROWS = 3000
_LEAST_VARIANCE = 1e-6


@dataclass(frozen=True, eq=False)
class Mechanisms:
    """How one signal follows its parents under each set."""

    inputs: list[int]
    """The signals that are the design's columns."""
    design: Design
    means: Floats
    """Each term's, in the baseline."""
    coefficients: Floats
    """(set, constant or term)"""
    inverse: Floats
    """(set, term, term): their covariance. In a linear fit, over the residuals' variance."""
    classes: tuple[float, float] | None
    """In a logistic fit, the signal's two values."""

    def predict(self, values: Floats, coefficients: Floats) -> Floats:
        """`values` is (input, row)."""
        score = np.full(values.shape[1], coefficients[0] - self.means @ coefficients[1:])
        if self.design.terms:
            score += self.design.matrix(list(values)) @ coefficients[1:]
        if self.classes is None:
            return score
        return np.asarray(self.classes[0] + expit(score) * (self.classes[1] - self.classes[0]))


@dataclass(frozen=True, eq=False)
class SetFits:
    """Each array has an entry, or a row, for each parent set."""

    mechanisms: Mechanisms
    before: Floats
    """The residuals in the baseline."""
    after: Floats
    """The residuals in the changed rows."""
    gain: Floats
    """The log likelihood for each row of the baseline, above that of no parent."""
    lines: Floats
    """How many slopes that spends."""
    curve_gain: Floats
    """What hinges and products add to the `gain` of a linear fit."""
    leverage: Floats
    """The variance of the changed rows' mean prediction, in residual variances."""
    noise: Floats
    """The variance that the fit expects of the changed rows, over that of the baseline."""


def fit_sets(
    signals: Signals, signal: int, inputs: Sequence[int], sets: Mask, moved: Collection[int] = ()
) -> SetFits:
    """`sets` is (set, input): which of the signals `inputs` each parent set holds."""
    before, after, batches = signals.split(signal)
    response = signals.values[signal]
    varying = np.flatnonzero(~signals.constant[list(inputs)] & ~signals.constant[signal])
    inputs, sets = [inputs[each] for each in varying.tolist()], sets[:, varying]
    design = _design(signals, signal, inputs, before, moved)
    used = np.ones((len(sets), 1 + len(design.terms)), bool)
    matrix = np.ones((used.shape[1], len(response)))
    for index, term in enumerate(design.terms, 1):
        used[:, index] = sets[:, [cause for cause, _ in term]].all(axis=1)
    if inputs:
        matrix[1:] = design.matrix(list(signals.values[inputs])).T
    means = matrix[1:, before].mean(axis=1)
    matrix[1:] -= means[:, None]
    old, new, classes, curve_gain = matrix[:, before], matrix[:, after], None, np.zeros(len(sets))

    if signals.is_logistic(signal):
        events, classes = response[before] > 0, (response[before].min(), response[before].max())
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
        coefficients, inverse, gain = _linear(gram, used)
        if len(design.terms) > len(inputs):
            straight = [*range(1 + len(inputs)), -1]
            whole, gain = gain, _linear(gram[np.ix_(straight, straight)], used[:, straight[:-1]])[2]
            curve_gain = np.maximum(whole - gain, 0)
        fitted = [coefficients @ old, coefficients @ new]
        gradient, unit = np.broadcast_to(new.mean(axis=1), used.shape), np.ones(len(sets))
        noise = unit
    leverage = np.einsum("si,sij,sj->s", gradient, inverse, gradient) / unit
    # Residuals of the rows that were fitted are too small.
    honest = np.sqrt(len(before) / np.maximum(len(before) - used.sum(axis=1, keepdims=True), 1))
    residuals = honest * (response[before] - fitted[0])
    if (alike := signals.rows.alike) is not None and alike[before].any():
        # The noise to expect is that of the same hours.
        then = residuals[:, alike[before]].std(axis=1)
        residuals *= (then / (residuals.std(axis=1) + 1e-30))[:, None]
    return SetFits(
        Mechanisms(inputs, design, means, coefficients, inverse, classes),
        residuals,
        response[after] - fitted[1],
        gain,
        sets.sum(axis=1) * 1.0,
        curve_gain,
        np.maximum(leverage - 1 / len(before), 0),
        noise,
    )


def linear_gains(signals: Signals, own: list[int], inputs: list[int], sets: Mask) -> Floats:
    """Roughly each set's `gain`, from correlations alone, summed over the signals `own`."""
    before, gains = signals.values[[*inputs, *own], : signals.n_baseline], np.zeros(len(sets))
    gram, size = before @ before.T / signals.n_baseline, len(inputs)
    inverse = _inverse(gram[:size, :size], sets, 1e-4)
    for cross, total in zip(gram[size:, :size], gram.diagonal()[size:], strict=True):
        gains -= np.log(np.maximum(1 - inverse @ cross @ cross / (total + 1e-30), _LEAST_VARIANCE))
    return gains / 2


def _design(
    signals: Signals, signal: int, inputs: list[int], before: Indices, moved: Collection[int]
) -> Design:
    """The lines come first. Curves are sought only where something moved.

    A moved input's hinges are also tried beside it alone, since a child among the inputs can hide
    a parent's curve.
    """
    columns = [Column("", signals.values[each]) for each in inputs]
    bases = [signals.bases[each] for each in inputs]
    lines: list[Term] = [((cause, 0),) for cause in range(len(inputs))]
    if not inputs or not any(each in moved for each in (signal, *inputs)):
        return Design(columns, bases, lines)
    rows, logistic = (
        before[sample_rows(len(before), _MOST_SELECTION_ROWS)],
        signals.is_logistic(signal),
    )
    response = signals.values[signal, rows] > 0 if logistic else signals.values[signal, rows]
    batches = signals.split(signal)[2].of_row[before.searchsorted(rows)]

    def select(causes: list[int]) -> list[Term]:
        start = Design(
            [columns[c] for c in causes], [bases[c] for c in causes], lines[: len(causes)]
        )
        family: Family = "logistic" if logistic else "linear"
        found = select_design(start, rows, response * 1.0, family, batches=batches)
        return [tuple((causes[cause], feature) for cause, feature in term) for term in found.terms]

    terms = select(list(range(len(inputs))))
    for cause, each in enumerate(inputs):
        terms += select([cause]) if each in moved and len(inputs) > 1 else []
    # Curves in a mix's summaries would single out each class, and its mean then gives the row away.
    mixed = signals.of_mix[inputs]
    terms = [*lines, *(term for term in terms if not any(mixed[cause] for cause, _ in term))]
    return Design(columns, bases, list(dict.fromkeys(terms)))


def _linear(gram: Floats, used: Mask) -> tuple[Floats, Floats, Floats]:
    """Each set's coefficients, inverse and gain. The response is last in `gram`."""
    inverse = _inverse(gram[:-1, :-1], used, _RIDGE / gram[0, 0])
    coefficients = inverse @ gram[-1, :-1]
    left = 1 - coefficients @ gram[-1, :-1] / (gram[-1, -1] + 1e-30)
    return coefficients, inverse, -np.log(np.maximum(left, _LEAST_VARIANCE)) / 2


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
