"""Choosing the few columns over which all causal graphs are averaged."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from firstcause.discovery.graphs import Question
from firstcause.discovery.scores.associations import Associations
from firstcause.discovery.scores.local import LocalScores
from firstcause.discovery.special import normal_quantile

MOST_CANDIDATES = 15
_ROOM_IN_TABLES = 13
_ROOM_WITH_NUMBERS = 7
"""Columns two steps from the target join only up to here, since regressions are slow."""
_MOST_IN_PAIRS = 150
_FALSE_ALARMS = 0.3
"""How many unrelated columns a pass is expected to let in. They cost time, not accuracy."""
_MOST_FOR_A_NEIGHBOUR = 4


@dataclass(frozen=True)
class Screen:
    candidates: tuple[int, ...]
    crowded: bool
    """Whether columns that seem linked to the target had to be left out."""


def screen(scores: LocalScores, question: Question, suggested: Sequence[int]) -> Screen:
    """The target's likely neighbours, then `suggested`, then the neighbours' own neighbours.

    Those last include the target's spouses, and help to orient its edges.
    """
    n_columns, target, required = len(scores.sample.columns), question.target, question.required
    room = _ROOM_IN_TABLES if scores.is_table(range(n_columns)) else _ROOM_WITH_NUMBERS
    if n_columns <= room // 2 + 2:
        return Screen(tuple(column for column in range(n_columns) if column != target), False)
    associations = scores.associations
    bar = -normal_quantile(_FALSE_ALARMS / (n_columns + 2))
    linked = associations.forward(target, list(required), bar, MOST_CANDIDATES + 1)
    linked += [c for c in _joint(associations, target, linked, bar) if c not in linked]
    # A near copy of a neighbour adds nothing given that neighbour, but may be the real cause.
    for neighbour in list(linked):
        others = [column for column in linked if column != neighbour]
        strength = associations.strength(target, others)
        rivals = np.flatnonzero(strength > max(0.9 * strength[neighbour], bar + 1))
        linked += [int(column) for column in rivals[:3] if column not in linked]
    chosen = list(dict.fromkeys([*linked, *suggested]))[:MOST_CANDIDATES]
    rings = [
        associations.forward(neighbour, [target], bar + 1, _MOST_FOR_A_NEIGHBOUR + 1)[1:]
        for neighbour in linked[:MOST_CANDIDATES]
    ]
    for depth in range(_MOST_FOR_A_NEIGHBOUR):
        for ring in rings:
            if depth < len(ring) and ring[depth] not in chosen and len(chosen) < room:
                chosen.append(ring[depth])
    return Screen(tuple(sorted(chosen)), crowded=len(linked) > MOST_CANDIDATES)


def _joint(associations: Associations, target: int, linked: list[int], bar: float) -> list[int]:
    """The members of the few strongest pairs whose product predicts the target."""
    strength = associations.strength(target)
    strength[linked] = np.inf
    among = np.argsort(-strength, kind="stable")[:-1][:_MOST_IN_PAIRS]
    if len(among) < 2:
        return []
    scores = np.triu(associations.joint_strength(target, among.tolist()), 1)
    bar = max(bar, -normal_quantile(_FALSE_ALARMS / len(among) ** 2))
    best = np.argsort(-scores, axis=None, kind="stable")[:3]
    pairs = np.unravel_index(best[scores.ravel()[best] > bar], scores.shape)
    return list(dict.fromkeys(among[np.stack(pairs, axis=1).ravel()].tolist()))
