"""The likelihood of one signal's changed rows if its mechanism held, and if it changed.

Their residuals from the baseline's fit are summed up by a mean and a variance. If the mechanism
held, both stray only as far as `chance` allows. If it changed, its level, its spread or its
response to its parents comes from a wide prior.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from firstcause.changes.adaptation import adapt
from firstcause.changes.chance import Chance, judge_chance, log_logistic, log_lomax, log_student
from firstcause.changes.fits import SetFits
from firstcause.changes.signals import Signals
from firstcause.core.arrays import Floats, Mask
from firstcause.evidence.averaging import IMPOSSIBLE

HOW = ("level", "spread", "response")
_SLACK_PRIOR = np.log([0.5, 0.15, 0.12, 0.1, 0.04, 0.09])
_RESPONSE_PRIOR = 0.15
_CHANGE_PRIOR = np.log([0.6, 0.15, 0.25])
"""The level alone, the spread alone, and both."""
_MOST_ROWS = 100
"""Independent changed rows count as at most so many in the choice of parents and slopes."""
_LEAST_DRIFT = 0.02
_LEAST_LOG_DRIFT = 0.1
_LEAST_VARIANCE = 1e-3
"""Added to every residual's, or rounding would pass for a change in an exact relation."""
_NOISE_A_PUSH = 0.15
"""Parents far from usual may bring more noise, and a bend that no line follows."""


@dataclass(frozen=True, eq=False)
class ChangeTest:
    """The first axis of each array is the parent set."""

    joint: Floats
    """(set, unchanged or changed, slack): the log likelihood times the prior of the slack."""
    surprise: Floats
    """(set, `HOW`): the size of each kind of change, in squared standard errors."""
    divergence: Floats
    """(set, `HOW`): the same in nats for each row."""
    level: Floats
    """The changed rows' mean residual."""
    level_error: Floats
    spread: Floats
    """The variance of their residuals, over the usual one."""


def mechanism_change_test(
    signals: Signals, signal: int, inputs: list[int], sets: Mask, fits: SetFits
) -> ChangeTest:
    before, after, batches = signals.split(signal)
    n_rows, constant = len(after), signals.constant[signal]
    is_class = signals.nominal[signal]

    def chance(series: Floats, rows: int = n_rows) -> Chance:
        n_batches = min(signals.rows.n_changed_batches, rows)
        return judge_chance(series, batches, signals.rows.serial, rows, n_batches)

    mean = chance(fits.before)
    floor = 1.0 if constant else _LEAST_VARIANCE
    variance = fits.before.var(axis=1) + floor
    usual = np.maximum(variance - mean.window, 0.05 * variance) * n_rows / max(n_rows - 1, 1)
    unfitted = variance * (fits.leverage + signals.forecast_error[signal]) * mean.memory
    drift = np.maximum(mean.difference, floor * (1 / n_rows + 1 / len(before)))
    drift += variance * _LEAST_DRIFT**2 + unfitted
    # The summaries of a mix were chosen with both periods in view, which doubles their variance.
    drift *= 1 + signals.of_mix[signal]
    power = chance(batches.centre(fits.before) ** 2).difference if n_rows > 1 else 0
    log_drift = np.log1p(np.maximum(power / variance**2, 2 / n_rows))
    tails = mean.degrees_of_freedom
    if constant and is_class:
        tails = np.minimum(tails, 3 + 6 * n_rows / len(before))

    parents = signals.values[inputs][:, after]
    usual = usual if n_rows > 1 else variance
    beyond = signals.beyond(inputs, parents, signal)
    weight = min(_MOST_ROWS * max(signals.independence, 0.2) / n_rows, 1)
    bent = adapt(fits.after, beyond, parents, sets, usual, floor, weight)
    noise, log_ratio = fits.noise if is_class else bent.ratio, np.log(bent.ratio)
    pushed = _NOISE_A_PUSH**2 * bent.push
    error = drift + (noise - 1).clip(0) * variance / n_rows + bent.doubt + pushed
    same_level = log_student(bent.level, error, tails)
    new_level = log_lomax(bent.level, 9 * error + variance)
    same_spread = new_spread = np.zeros_like(error)
    if n_rows > 1 and not is_class:
        log_error = log_drift + _LEAST_LOG_DRIFT**2 + (np.log1p(pushed / variance) / 2) ** 2
        same_spread = log_logistic(log_ratio, log_error)
        new_spread = log_student(log_ratio, 4 * log_error + 4, np.array(1.0))
    ways = np.stack([new_level + same_spread, same_level + new_spread, new_level + new_spread], -1)
    held, changed = same_level + same_spread, np.logaddexp.reduce(ways + _CHANGE_PRIOR, axis=-1)
    if not is_class and not constant:
        scale = np.sqrt(variance / (variance + bent.doubt + pushed + unfitted))
        far = _far_rows(fits.before, bent.residuals * scale[..., None], chance)
        held = changed - np.logaddexp(changed - held, far)

    joint = np.stack([held, changed + np.log(1 - _RESPONSE_PRIOR)])
    joint[:, :-1] += _SLACK_PRIOR[:, None]
    joint[0, -1] = IMPOSSIBLE
    joint[1, -1] = np.logaddexp(held[-1], changed[-1]) + np.log(_RESPONSE_PRIOR / 2)
    joint += bent.log_likelihood * signals.weight_of(signal)

    weights = np.exp(joint[1] - np.logaddexp.reduce(joint[1]))
    level, log_spread = (weights * bent.level).sum(axis=0), (weights * log_ratio).sum(axis=0)
    turned = weights[-1] * np.maximum(bent.ratio[0] - bent.ratio[-1], 0)
    wider = (np.expm1(log_spread) - log_spread) * (not is_class)
    return ChangeTest(
        np.moveaxis(joint, 2, 0),
        np.column_stack([level**2 / drift, 2 * wider / log_drift, 2 * turned / log_drift]),
        np.column_stack([level**2 / variance, wider, turned]) / 2,
        level,
        np.sqrt(drift),
        np.exp(log_spread),
    )


def _far_rows(before: Floats, after: Floats, chance: Callable[[Floats, int], Chance]) -> Floats:
    """(slack, set): the log Bayes factor for a change, from how many rows are far out.

    After a baseline with rare spikes, a mean and a variance cannot tell one more spike from many.
    """
    centre = np.median(before, axis=1, keepdims=True)
    unit = np.abs(before - centre).mean(axis=1, keepdims=True) + np.sqrt(_LEAST_VARIANCE)
    usual, now = (np.log1p(((each - centre) / unit) ** 2) for each in (before, after))
    normal = chance(usual, after.shape[2])
    excess = np.maximum(now.mean(axis=2) - usual.mean(axis=1), 0)
    error = normal.difference + _LEAST_LOG_DRIFT**2
    return log_lomax(excess, 9 * error + 1) - log_student(excess, error, normal.degrees_of_freedom)
