"""Which parents each variable is offered, and their prior odds. Fitted scorers give both.

A cause that is left out would pass for a change. So the offer draws on the baseline's best
predictors and also on the variables that moved in step, which finds links that are silent until
something goes wrong. The prior sees neither, since the likelihood counts them.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from firstcause.changes.incident import Incident
from firstcause.changes.scorers import Features, Scorers
from firstcause.core.arrays import Floats, Indices, Mask

_MOST_JUDGED = 200
"""The most variables that are linked to each other. Those that moved most surely come first."""
_OFFERED = (4, 8)
"""The fewest and the most parents that are offered."""
_LEAST_CHANCE = 0.02
_FORWARD_STEPS = 7


@dataclass(frozen=True, eq=False)
class Offer:
    required: list[int]
    offered: list[int]
    log_odds: Floats
    """For each offered parent, against no edge."""


def make_offers(incident: Incident, scorers: Scorers) -> list[Offer]:
    signals, knowledge = incident.signals, incident.knowledge
    named = incident.is_target | np.isin(np.arange(incident.size), [*incident.acted_on])
    judged = np.sort(np.lexsort((-incident.evidence, ~named))[:_MOST_JUDGED])
    kinds = kind_features(incident, judged)
    (log_odds,) = scorers["edge"](kinds)
    (chances,) = expit(scorers["offer"]({**kinds, **link_features(incident, judged)}))
    # Both directions of a link are offered, so that the choice between them is the posterior's.
    chances = chances + chances.T / 2
    allowed = ~np.logical_or(*knowledge.edges_among(judged)) & ~np.eye(len(judged), dtype=bool)
    # A label with many classes, such as a product, is taken to have no cause among the columns.
    allowed[:, signals.largest(signals.of_mix)[judged]] = False

    required: list[list[int]] = [[] for _ in range(incident.size)]
    for cause, effect in sorted(knowledge.required):
        required[effect].append(cause)
    offers = [Offer(each, [], np.empty(0)) for each in required]
    for index, effect in enumerate(judged.tolist()):
        causes = np.flatnonzero(allowed[:, index])
        causes = causes[np.argsort(-chances[causes, index], kind="stable")]
        causes = causes[: np.clip((chances[causes, index] > _LEAST_CHANCE).sum(), *_OFFERED)]
        offers[effect] = Offer(required[effect], judged[causes].tolist(), log_odds[causes, index])
    return offers


def kind_features(incident: Incident, judged: Indices) -> Features:
    """(cause, effect): what is known of two variables before their rows are compared."""
    signals, target = incident.signals, incident.is_target[judged] * 1.0
    constant = 1.0 - signals.largest(~signals.constant)[judged]
    stated = {end for edge in incident.knowledge.required for end in edge}
    return {
        "log_size": np.full((len(judged),) * 2, np.log(incident.size)),
        "share_stated": np.array(len(stated) / incident.size),
        "cause_constant": constant[:, None],
        "effect_constant": constant,
        "both_constant": constant[:, None] * constant,
        "cause_target": target[:, None],
        "effect_target": target,
    }


def link_features(incident: Incident, judged: Indices) -> Features:
    """(cause, effect): how two variables go together in the baseline and in the changed rows."""
    signals = incident.signals
    own = signals.of(*judged.tolist())
    starts = np.flatnonzero(np.diff(signals.variable[own], prepend=-1))
    before, after = np.split(signals.values[own], [signals.n_baseline], axis=1)
    moved, rows = expit(incident.evidence), signals.independence * signals.n_baseline
    correlations = cosines(before.clip(-5, 5), centred=True)
    apart = signals.variable[own] != signals.variable[own, None]

    def strongest(values: Floats) -> Floats:
        return np.asarray(np.maximum.reduceat(np.maximum.reduceat(values, starts), starts, 1))

    def nats(explained: Floats) -> Floats:
        return strongest(np.log1p(-rows / 2 * np.log1p(-explained.clip(0, 1 - 1e-6))))

    forward = nats(_forward_selection(correlations, apart))
    still = apart & (moved[signals.variable[own], None] < 0.5)
    sizes = np.log1p(signals.largest(np.abs(signals.values[:, signals.n_baseline :]).mean(1)))
    moved, sizes, in_step = moved[judged], sizes[judged], strongest(np.abs(cosines(after)))
    return {
        "marginal": nats(correlations**2),
        "forward": forward,
        "backward": forward.T,
        "forward_among_still": nats(_forward_selection(correlations, still)),
        "cause_moved": moved[:, None],
        "effect_moved": moved,
        "in_step": -np.log(1.001 - in_step) * moved[:, None] * moved,
        "in_step_centred": strongest(np.abs(cosines(after, centred=True))) * moved[:, None] * moved,
        "size_ratio": sizes[:, None] - sizes,
        "cause_size": sizes[:, None] - sizes.max(),
        "log_changed_rows": np.array(np.log(after.shape[1])),
    }


def cosines(values: Floats, centred: bool = False) -> Floats:
    """Between the rows of `values`. One that is all zeros has none."""
    values = values - centred * values.mean(axis=1, keepdims=True)
    units = values / (np.linalg.norm(values, axis=1, keepdims=True) + 1e-6)
    return np.asarray(units @ units.T)


def _forward_selection(correlations: Floats, allowed: Mask) -> Floats:
    """(cause, effect): the squared partial correlation with which each is chosen, or else zero.

    All effects are served at once. `factors` holds each one's Cholesky factor of its chosen causes.
    """
    size = len(correlations)
    effects, found, factors = np.arange(size), np.zeros((size, size)), np.zeros((0, size, size))
    covariances, variances = correlations.copy(), np.ones((size, size))
    for _ in range(min(_FORWARD_STEPS, size - 1)):
        left = variances.clip(1e-4)
        explained = allowed.T * covariances**2 / left / left[effects, effects, None]
        best = explained.argmax(axis=1)
        found[best, effects] = np.maximum(found[best, effects], explained[effects, best])
        factor = correlations[best] - np.einsum("ke,kes->es", factors[:, effects, best], factors)
        factor *= (explained[effects, best] > 0)[:, None] / np.sqrt(left[effects, best, None])
        factors = np.concatenate([factors, factor[None]])
        covariances -= factor[effects, effects, None] * factor
        variances -= factor**2
    return found
