"""The evidence that one variable's mechanism changed, under every offered parent set.

The changed rows' residuals r from the baseline's fit are summed up by their mean and variance. If
the mechanism holds, both stray only as far as `chance` allows. If it changed, its level, its spread
or its response to its parents is drawn from a wide prior.

No fit is trusted outside the range that it has seen. So even an unchanged mechanism may add
b . u, where u is how far its parents lie beyond their usual range, and b ~ N(0, slack^2). A change
of response adds b . x for the parents x themselves.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from firstcause.changes.chance import judge_chance, log_logistic, log_student
from firstcause.changes.fits import fit_sets
from firstcause.changes.signals import Signals
from firstcause.evidence.arrays import Floats, Mask
from firstcause.evidence.averaging import IMPOSSIBLE, members
from firstcause.evidence.dataset.batches import Batches

HOW = ("level", "spread", "response")
SLACKS = np.array([0, 0.1, 0.3, 1.0, 0.5])
"""In standard deviations of the effect for each of the cause. The last is a change of response."""
_SLACK_PRIOR = np.log([0.5, 0.2, 0.15, 0.15])
_RESPONSE_PRIOR = 0.15
_CHANGE_PRIOR = np.log([0.6, 0.15, 0.25])
"""The level alone, the spread alone, and both."""

BASELINE_ROWS = 150
CHANGED_ROWS = 20
"""Rows beyond so many independent ones add nothing to the choice of parents."""
_LEAST_DRIFT = 0.02
_LEAST_LOG_DRIFT = 0.1
_LEAST_VARIANCE = 1e-6
_NOISE_A_PUSH = 0.15
_ROWS_A_PARENT = 5


@dataclass(frozen=True, eq=False)
class Family:
    """Bit k of a parent set stands for `offered[k]`. The first axis of each array is the set."""

    required: tuple[int, ...]
    offered: tuple[int, ...]
    baseline: Floats
    """The log score of the baseline's rows."""
    likelihood: Floats
    """(set, unchanged or changed): the log likelihood of the changed rows."""
    slack: Floats
    """(set, unchanged or changed, slack): the posterior over `SLACKS`."""
    parts: Floats
    """(set, `HOW`): how much of a change is of each kind, as squared standard errors."""
    divergence: Floats
    """(set, `HOW`): the same in nats for each row."""
    level: Floats
    """(set, signal): the changed rows' mean residual."""
    level_error: Floats
    spread: Floats
    """(set, signal): the variance of their residuals, over the usual one."""

    def parents(self, chosen: int) -> tuple[int, ...]:
        free = (each for bit, each in enumerate(self.offered) if chosen >> bit & 1)
        return (*self.required, *free)

    @cached_property
    def log_bayes_factor(self) -> Floats:
        return np.asarray(self.likelihood[:, 1] - self.likelihood[:, 0])


def score_family(
    signals: Signals, variable: int, required: Sequence[int] = (), offered: Sequence[int] = ()
) -> Family:
    """A variable with several signals has changed if any of them has."""
    inputs = signals.of(*required, *offered)
    sets = np.hstack([np.ones((1 << len(offered), len(required)), bool), members(len(offered))])
    sets = sets.repeat([len(signals.of(each)) for each in (*required, *offered)], axis=1)
    scored = [_score(signals, signal, inputs, sets) for signal in signals.of(variable)]
    baseline, joint, parts, divergence, *residuals = map(np.array, zip(*scored, strict=True))
    each = np.logaddexp.reduce(joint, axis=3)
    unchanged, factors = each[..., 0].sum(axis=0), each[..., 1] - each[..., 0]
    either = np.maximum(np.logaddexp(0, factors).sum(axis=0), 1e-300)
    changed = unchanged + either + np.log(-np.expm1(-either) / (2 ** len(scored) - 1))
    leading = factors.argmax(axis=0), np.arange(len(sets))
    return Family(
        tuple(required),
        tuple(offered),
        baseline.sum(axis=0),
        np.column_stack([unchanged, changed]),
        np.exp(joint - each[..., None])[leading],
        parts[leading],
        divergence[leading],
        *(each.T for each in residuals),
    )


def _score(signals: Signals, signal: int, inputs: list[int], sets: Mask) -> tuple[Floats, ...]:
    fits, (before, after, batches) = fit_sets(signals, signal, inputs, sets), signals.split(signal)
    n_rows, count = len(after), min(signals.rows.n_changed_batches, len(after))
    window = batches, signals.rows.serial, n_rows, count
    squares = batches.centre(fits.before) ** 2
    mean, power = judge_chance(fits.before, *window), judge_chance(squares, *window)
    is_class = signals.classes[signal] is not None
    floor = 1.0 if signals.constant[signal] else _LEAST_VARIANCE
    variance = np.maximum(fits.before.var(axis=1), floor)
    usual = np.maximum(variance - mean.window, 0.05 * variance) * n_rows / max(n_rows - 1, 1)
    usual = np.where(n_rows > 1, usual, variance)
    drift = np.maximum(mean.difference, floor * (1 / n_rows + 1 / len(before)))
    drift += variance * (_LEAST_DRIFT**2 + fits.leverage * mean.memory)
    log_drift = np.log1p(np.maximum(power.difference / variance**2, 2 / n_rows))
    tails = mean.degrees_of_freedom
    if signals.constant[signal] and is_class:
        tails = np.minimum(tails, 3 + 6 * n_rows / len(before))

    parents = signals.values[inputs][:, after]
    beyond = signals.beyond(inputs, parents)
    adapted = [
        _adapt(fits.after, beyond, sets, usual, SLACKS[:-1]),
        _adapt(fits.after, parents, sets, usual, SLACKS[-1:]),
    ]
    fit, level, doubt, ratio, reach, rows = map(np.vstack, zip(*adapted, strict=True))

    noise = fits.noise if is_class else np.maximum(ratio, 1)
    error = drift + (noise - 1).clip(0) * variance / n_rows + doubt
    same_level = log_student(level, error, tails)
    new_level = _log_wide(level, 9 * error + variance)
    same_spread = new_spread = np.zeros_like(level)
    if n_rows > 1 and not is_class:
        # Noise often grows with the mean, so parents far from usual may bring more of it.
        log_error = (
            log_drift
            + _LEAST_LOG_DRIFT**2
            + (np.log1p(_NOISE_A_PUSH**2 * reach / variance) / 2) ** 2
        )
        log_ratio = np.log(ratio).clip(0 if signals.constant[signal] else None)
        same_spread = log_logistic(log_ratio, log_error)
        new_spread = log_student(log_ratio, 4 * log_error + 4, np.array(1.0))
    ways = np.stack([new_level + same_spread, same_level + new_spread, new_level + new_spread])
    joint = np.stack([same_level + same_spread, np.logaddexp.reduce(ways.T + _CHANGE_PRIOR, 2).T])
    if not is_class and not signals.constant[signal]:
        allowed = (
            variance + doubt + _NOISE_A_PUSH**2 * reach + variance * fits.leverage * mean.memory
        )
        strange = _strangeness(
            fits.before, rows * np.sqrt(variance / allowed)[..., None], signals, batches
        )
        joint[0] = joint[1] - np.logaddexp(joint[1] - joint[0], strange)
    joint[:, :-1] += _SLACK_PRIOR[:, None] + np.log([1, 1 - _RESPONSE_PRIOR])[:, None, None]
    joint[1, -1] = np.logaddexp(joint[0, -1], joint[1, -1]) + np.log(_RESPONSE_PRIOR / 2)
    joint[0, -1] = IMPOSSIBLE
    joint += fit

    weights = np.exp(joint[1] - np.logaddexp.reduce(joint[1]))
    shift, spread = (weights * level).sum(axis=0), np.exp((weights * np.log(ratio)).sum(axis=0))
    turned = weights[-1] * np.maximum(ratio[0] - ratio[-1], 0)
    wider = np.zeros(len(sets)) if is_class else spread - 1 - np.log(spread)
    divergence = np.column_stack([shift**2 / variance, wider, turned]) / 2
    parts = np.column_stack([shift**2 / drift, 2 * wider / log_drift, 2 * turned / log_drift])

    rows = min(
        len(before), signals.independent_rows, np.sqrt(BASELINE_ROWS * signals.independent_rows)
    )
    baseline = rows * fits.gain - np.log(max(rows, 8)) / 2 * fits.lines
    baseline -= fits.curves * max(rows / len(before) * np.log(len(before)), 0.5)
    baseline[(fits.lines > fits.lines[0]) & (fits.lines * _ROWS_A_PARENT > len(before))] = (
        IMPOSSIBLE
    )
    joint = np.moveaxis(joint, 2, 0)
    return baseline, joint, parts, divergence, shift, np.sqrt(drift), spread


def _strangeness(before: Floats, after: Floats, signals: Signals, batches: Batches) -> Floats:
    """(slack, set): the log Bayes factor for a change, from how many rows are far out.

    After a baseline with rare spikes, a mean and a variance cannot tell one more spike from many.
    """
    centre = np.median(before, axis=1, keepdims=True)
    unit = np.abs(before - centre).mean(axis=1, keepdims=True) + _LEAST_VARIANCE
    usual, now = (np.log1p(((each - centre) / unit) ** 2) for each in (before, after))
    n_rows = after.shape[2]
    count = min(signals.rows.n_changed_batches, n_rows)
    chance = judge_chance(usual, batches, signals.rows.serial, n_rows, count)
    excess = np.maximum(now.mean(axis=2) - usual.mean(axis=1), 0)
    error = chance.difference + _LEAST_LOG_DRIFT**2
    return _log_wide(excess, 9 * error + 1) - log_student(excess, error, chance.degrees_of_freedom)


def _log_wide(value: Floats, variance: Floats) -> Floats:
    """The log density of a two-sided Lomax prior, whose tails are heavier than any of chance."""
    width = np.sqrt(variance)
    return np.asarray(-np.log(4 * width) - 1.5 * np.log1p(np.abs(value) / width))


def _adapt(
    residuals: Floats, features: Floats, sets: Mask, usual: Floats, slacks: Floats
) -> tuple[Floats, ...]:
    """Ridge regressions of the changed rows' centred `residuals` (set, row) on `features`.

    Each result is (slack, set): the log marginal likelihood, the mean residual that is left and its
    variance, the variance that is left over the `usual` one, and the variance that the prior adds.
    One imagined row with the usual variance keeps a perfect fit finite.
    """
    n_rows, centre = residuals.shape[1], features.mean(axis=1)
    weight, some = min(CHANGED_ROWS / n_rows, 1), slice(None, None, -(-n_rows // CHANGED_ROWS))
    centred, rows = features - centre[:, None], weight * (n_rows - 1)
    scatter = weight * centred @ centred.T * (sets[:, :, None] & sets[:, None])
    sizes, axes = np.linalg.eigh(scatter)
    sizes = sizes.clip(0)
    cross = np.einsum("si,sij->sj", weight * residuals @ centred.T * sets, axes)
    offset = np.einsum("si,sij->sj", centre * sets, axes)
    total = weight * n_rows * residuals.var(axis=1)
    prior, noise = slacks[:, None, None] ** 2, np.tile(usual, (len(slacks), 1))
    for _ in range(4):
        shrink = prior / (prior * sizes + noise[..., None])
        slopes = cross * shrink
        left = (total - (slopes * (2 * cross - sizes * slopes)).sum(axis=2)).clip(0)
        noise = (left + weight * usual) / (
            rows + weight - (sizes * shrink).sum(axis=2).clip(0, rows)
        )
    misfit = (total - (slopes * cross).sum(axis=2)).clip(0) / noise
    occam = np.log1p(prior * sizes / noise[..., None]).sum(axis=2)
    return (
        -(occam + rows * np.log(noise / usual) + misfit) / 2,
        residuals.mean(axis=1) - (offset * slopes).sum(axis=2),
        noise * (offset**2 * shrink).sum(axis=2),
        noise / usual,
        prior[:, 0] * (sets @ (features**2).mean(axis=1)),
        residuals[:, some] - np.einsum("sij,tsj->tsi", axes, slopes) @ features[:, some],
    )
