"""Which parents each variable is offered, and the prior odds that the pair transformer gives them.

A cause that is left out would pass for a change, so there are three sources: the transformer's
links in the baseline, the baseline's best predictors, and the variables that moved in step. The
last finds links that are silent until something goes wrong.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from firstcause.changes.signals import Signals
from firstcause.core.arrays import Floats, Indices, Mask
from firstcause.core.knowledge import Knowledge
from firstcause.core.progress import Progress
from firstcause.evidence.associations import CLEAR, Associations
from firstcause.evidence.evidence import Weigher

_MOST_OFFERED = 8
_LEAST_IN_STEP = 0.2
_LEAST_LINK = 0.1
_SUREST = 0.005
_UNSEEN = 0.02
"""The probability of an edge that the transformer was not shown."""
_NETWORK_WEIGHT = 0.5
"""The transformer and the baseline's score read the same rows, so neither counts in full."""
_THRESHOLD_NATS = 3.0
_OUTCOME_NATS = 1.5
"""Against each edge out of the target, which is usually chosen for being an outcome."""
_UNSTATED_NATS = 3.0
"""Against each further edge, where the user's graph takes in every column."""


@dataclass(frozen=True, eq=False)
class Offer:
    required: list[int]
    offered: list[int]
    log_odds: Floats
    """For each offered parent, against no link at all."""


def weigh_edges(
    weigher: Weigher, knowledge: Knowledge, around: Indices, progress: Progress
) -> Floats:
    """(cause, effect), averaged over the neighbourhoods `around` some variables."""
    size = len(weigher.dataset.columns)
    sums, weights = np.zeros((2, size, size))
    for done, variable in enumerate(around.tolist()):
        progress("Weighing the graph", done, len(around))
        if size > 1 and len(weigher.dataset.counts[variable]) > 1:
            posterior = weigher.weigh(variable, knowledge).posterior
            focus = posterior.nodes == variable
            # Other pairs may lack their own neighbours there.
            weight, among = 0.02 + (focus[:, None] | focus), np.ix_(*[posterior.nodes] * 2)
            sums[among] += weight * posterior.edges
            weights[among] += weight
    return np.asarray(np.divide(sums, weights, out=np.full_like(sums, _UNSEEN), where=weights > 0))


def make_offers(
    signals: Signals,
    associations: Associations,
    edges: Floats,
    knowledge: Knowledge,
    judged: Indices,
    moved: Floats,
    target: int | None,
) -> list[Offer]:
    """`moved` is the probability that each variable's distribution differs in the changed rows."""
    size = len(edges)
    starts = np.searchsorted(signals.variable, np.arange(size))
    constant = np.logical_and.reduceat(signals.constant, starts)
    silent = constant[:, None] | constant
    links = (edges + edges.T) * ~silent
    log_odds = _NETWORK_WEIGHT * np.log(edges.clip(_SUREST) / (1 - links).clip(_SUREST))
    # The baseline says nothing of a constant's links. A typical variable has about one parent.
    log_odds[silent] = -np.log(size)
    # Only a threshold keeps an effect constant while its cause varies, as a target often has.
    log_odds[np.ix_(~constant, constant & (np.arange(size) != target))] -= _THRESHOLD_NATS
    log_odds[[] if target is None else target] -= _OUTCOME_NATS
    log_odds -= _UNSTATED_NATS * len({end for edge in knowledge.required for end in edge}) / size
    linked = (links + edges) * (1 + moved[:, None]) * (links > _LEAST_LINK)
    in_step = np.maximum.reduceat(np.maximum.reduceat(_in_step(signals), starts), starts, 1)
    in_step *= np.outer(moved, moved)
    in_step[in_step < _LEAST_IN_STEP] = 0

    allowed = ~np.eye(size, dtype=bool)
    allowed[tuple(np.array([*knowledge.forbidden, *knowledge.required, (0, 0)]).T)] = False
    offers = [Offer([], [], np.empty(0))] * size
    for effect in judged.tolist():
        free = allowed[:, effect]
        required = sorted(cause for cause, other in knowledge.required if other == effect)
        first, second = _best(linked[:, effect] * free), _best(in_step[:, effect] * free)
        # The causes of a root cause have not moved. Those of a follower join one that has.
        still = free & (moved < 0.5)
        third = _forward(associations, effect, required, still, 4)
        for leader in [each for each in first if moved[each] > 0.5][:3]:
            third += _forward(associations, effect, [*required, leader], still, 2)
        third += _forward(associations, effect, required, free, 3)
        third = [each for each in dict.fromkeys(third) if each not in first]
        turns = [
            (start + step * place, cause)
            for ranking, start, step in ((first, 0, 1), (second, 1.5, 2), (third, 1.7, 1.5))
            for place, cause in enumerate(ranking)
        ]
        offered = list(dict.fromkeys(cause for _, cause in sorted(turns)))[:_MOST_OFFERED]
        offers[effect] = Offer(required, offered, log_odds[offered, effect])
    return offers


def _best(scores: Floats) -> list[int]:
    return list(np.argsort(-scores, kind="stable")[: np.count_nonzero(scores)].tolist())


def _forward(
    associations: Associations, effect: int, given: Sequence[int], among: Mask, most: int
) -> list[int]:
    found: list[int] = []
    while len(found) < most:
        strength = np.where(among, associations.strength(effect, [*given, *found]), -np.inf)
        if strength.max() < CLEAR:
            break
        found.append(int(strength.argmax()))
    return found


def _in_step(signals: Signals) -> Floats:
    """(cause, effect): the cosine between two signals' departures from normal, row by row."""
    after = signals.values[:, signals.n_baseline :]
    lengths = np.linalg.norm(after, axis=1) + 1e-9
    cosines = np.abs(after @ after.T) / np.outer(lengths, lengths)
    # A cause is seldom much nearer to normal than its effect.
    return np.asarray(cosines * np.minimum(lengths[:, None] / lengths, 1) ** 0.1)
