"""Which parents each variable is offered, and the prior odds that the pair transformer gives them.

The transformer sees the baseline alone. A link may be silent there and show only in the changed
rows, so variables that moved in step are offered to each other too.
"""

from dataclasses import dataclass

import numpy as np

from firstcause.changes.signals import Signals
from firstcause.evidence.arrays import Floats, Indices
from firstcause.evidence.dataset.knowledge import Knowledge
from firstcause.evidence.evidence import Weigher
from firstcause.progress import Progress

MOST_OFFERED = 8
_LEAST_IN_STEP = 0.2
_UNSEEN = 0.02
"""The probability of an edge that the transformer was not shown."""
_NETWORK_WEIGHT = 0.5
"""The transformer and the baseline's score read the same rows, so neither counts in full."""
_UNSTATED_NATS = 3.0
"""Against each further edge, where the user's graph takes in every column."""
_LEAST_LINK = 0.1
_SUREST = 0.005


@dataclass(frozen=True, eq=False)
class Offer:
    required: list[int]
    offered: list[int]
    log_odds: Floats
    """For each offered parent, against no link at all."""


def weigh_edges(
    weigher: Weigher, knowledge: Knowledge, judged: Indices, progress: Progress
) -> Floats:
    """(cause, effect), averaged over the neighbourhoods of `judged`. NaN where none holds both."""
    size = len(weigher.dataset.columns)
    sums, weights = np.zeros((2, size, size))
    for done, variable in enumerate(judged.tolist()):
        progress("Weighing the graph", done, len(judged))
        if size > 1 and len(weigher.dataset.counts[variable]) > 1:
            posterior = weigher.weigh(variable, knowledge).posterior
            focus = posterior.nodes == variable
            # Other pairs may lack their own neighbours there.
            weight, among = 0.02 + (focus[:, None] | focus), np.ix_(*[posterior.nodes] * 2)
            sums[among] += weight * posterior.edges
            weights[among] += weight
    return np.asarray(sums / np.where(weights > 0, weights, np.nan))


def make_offers(
    signals: Signals, edges: Floats, knowledge: Knowledge, judged: Indices, moved: Floats
) -> list[Offer]:
    """`moved` is the probability that each variable's distribution differs in the changed rows."""
    size = len(edges)
    starts = np.searchsorted(signals.variable, np.arange(size))
    constant = np.logical_and.reduceat(signals.constant, starts)
    silent = constant[:, None] | constant
    edges = np.nan_to_num(edges, nan=_UNSEEN) * ~silent
    links = edges + edges.T
    log_odds = _NETWORK_WEIGHT * np.log(edges.clip(_SUREST) / (1 - links).clip(_SUREST))
    # The baseline says nothing of a constant's links. A typical variable has about one parent.
    log_odds[silent] = -np.log(size)
    log_odds -= _UNSTATED_NATS * len({end for edge in knowledge.required for end in edge}) / size

    after = signals.values[:, signals.n_baseline :]
    lengths = np.sqrt((after**2).mean(axis=1))
    unit = after / np.maximum(lengths, 1e-9)[:, None]
    # A cause is seldom much nearer to normal than its effect.
    cosines = np.abs(unit @ unit.T) / after.shape[1]
    cosines *= np.minimum(lengths[:, None] / np.maximum(lengths, 1e-9), 1) ** 0.1
    in_step = _by_variable(cosines, starts) * moved[:, None] * moved

    direct = _partial_correlations(signals, starts)
    # The causes of a root cause have not moved, and a close effect can hide them.
    near = (links @ links).clip(max=1) * (1.2 - moved[:, None]) * moved
    near += direct * 5
    in_step[in_step < _LEAST_IN_STEP] = near[near < _LEAST_LINK] = 0
    linked = (links + edges) * (1 + moved[:, None]) * (links > _LEAST_LINK)

    offers = [Offer([], [], np.empty(0))] * size
    for effect in judged.tolist():
        required = sorted(a for a, b in knowledge.required if b == effect)
        barred = {effect, *required, *(a for a, b in knowledge.forbidden if b == effect)}
        near[linked[:, effect] > 0, effect] = 0
        # The three rankings take turns, and the transformer's has two.
        turns = [
            (first + step * place, cause)
            for scores, first, step in ((linked, 0, 1), (in_step, 1.5, 2), (near, 2.5, 2))
            for place, cause in enumerate(_best(scores[:, effect], barred))
        ]
        offered = list(dict.fromkeys(cause for _, cause in sorted(turns)))[:MOST_OFFERED]
        offers[effect] = Offer(required, offered, log_odds[offered, effect])
    return offers


def _best(scores: Floats, barred: set[int]) -> list[int]:
    order = np.argsort(-scores, kind="stable")[: np.count_nonzero(scores)]
    return [each for each in order.tolist() if each not in barred]


def _partial_correlations(signals: Signals, starts: Indices) -> Floats:
    """(variable, variable): their size in the baseline given all else, less what chance gives."""
    before = signals.values[:, : signals.n_baseline]
    chance = 1 / signals.independent_rows
    precision = np.linalg.inv(before @ before.T / before.shape[1] + chance * np.eye(len(before)))
    scale = np.sqrt(precision.diagonal())
    return _by_variable(np.abs(precision) / np.outer(scale, scale) - 2 * np.sqrt(chance), starts).clip(0)


def _by_variable(pairs: Floats, starts: Indices) -> Floats:
    """The greatest over each variable's signals."""
    return np.maximum.reduceat(np.maximum.reduceat(pairs, starts, 0), starts, 1)
