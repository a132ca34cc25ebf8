"""Choosing the few variables over which causal graphs are averaged."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
from scipy.special import ndtri

from firstcause.core.knowledge import Knowledge
from firstcause.evidence.associations import Associations

MOST_NODES = 12
MOST_CANDIDATES = 32
_SHARED = 7
"""The strongest neighbours join every neighbourhood of a target that needs several."""
_MOST_IN_PAIRS = 150
_FALSE_ALARMS = 0.3
"""How many unrelated variables a pass is expected to let in. They cost time, not accuracy."""
_WEAK = 1.5
"""The z score from which a few more variables become candidates."""
_MOST_WEAK = 3
_POOLED = 2
_TAKEN_OUT = 4
_FOR_A_NEIGHBOUR = 3
_FOLLOWED = 5


@dataclass(frozen=True)
class Neighbourhood:
    """Variables that are judged together, as sorted indices into the dataset."""

    nodes: tuple[int, ...]
    focus: int | None = None
    """The target around which they were chosen. None if they are the whole table."""
    left_out: int = 0
    """How many variables that seem linked to it are not among them."""


def screen(
    associations: Associations,
    size: int,
    target: int,
    knowledge: Knowledge,
    suggested: Sequence[int],
    n_columns: int | None = None,
) -> tuple[list[Neighbourhood], bool]:
    """The target's likely neighbours, then `suggested`, then the neighbours' own neighbours.

    Those last include the target's spouses, and help to orient its edges. A variable that the user
    named is always kept. More candidates than one neighbourhood holds are shared out over several,
    the strongest first. Also returns whether
    some found no room at all. Variables from `n_columns` on are lagged copies.
    """
    bar = -float(ndtri(_FALSE_ALARMS / (size + 2)))
    required = knowledge.neighbours(target)
    linked = [*required]
    if ruled_out := knowledge.non_causes(target):
        # What follows the target could hide its causes, so those are sought first.
        linked += associations.forward(target, linked, bar, MOST_CANDIDATES, barred=ruled_out)
    linked += associations.forward(target, linked, bar, MOST_CANDIDATES + 1 - len(linked))
    linked += [each for each in _joint(associations, target, linked, bar) if each not in linked]
    if len(linked) >= MOST_NODES:
        # An early choice may only have stood in for later ones, from which it would now be parted.
        for variable in linked[len(required) :][::-1]:
            rest = [each for each in linked if each != variable]
            if associations.strength(target, rest)[variable] < bar - 1:
                linked = rest
    # A cause that varies only between batches shows only in the pooled rows.
    pooled = associations.forward(target, linked, bar + 1, _POOLED, pooled=True)
    # A child or a second sensor can hide a cause, so the first few are taken out in turn.
    hidden = []
    for neighbour in linked[:_TAKEN_OUT]:
        strength = associations.strength(target, [each for each in linked if each != neighbour])
        strength[neighbour] = -np.inf
        hidden += [int(each) for each in np.argsort(-strength)[:2] if strength[each] > bar + 2]
    # A weak cause clears no bar that is meant for many columns, and is judged all the same.
    causes = [each for each in linked if each not in ruled_out]
    weak = associations.forward(target, causes, _WEAK, _MOST_WEAK, barred=[*ruled_out, *linked])
    left = associations.strength(target, linked)
    named = sorted(knowledge.named - {target}, key=lambda each: (-left[each], each))
    # Near copies are judged side by side, or each would pass for the cause.
    units: list[list[int]] = []
    for variable in [*linked[:MOST_CANDIDATES], *pooled, *hidden, *weak, *named]:
        taken = {target, *chain(*units)}
        if variable not in taken:
            # A slow column nearly repeats its own lags, which must earn a place of their own.
            alike = [
                c for c in associations.copies(variable) if (c - variable) % (n_columns or size)
            ]
            units.append([variable, *(c for c in alike if c not in taken)])
    ranked = [*chain(*units)]
    if len(ranked) >= MOST_NODES:
        units += [[variable] for variable in suggested if variable not in (target, *ranked)]
        # Apart from the neighbours that it follows, an unlinked variable would stand in for them.
        for unit in units:
            if unit[0] not in linked:
                followed = associations.forward(unit[0], [target], bar + 1, _FOLLOWED)
                unit += [each for each in followed if each in linked and each not in unit]
                del unit[MOST_NODES - 1 - _SHARED :]
        return _several(target, units, linked), len(linked) > MOST_CANDIDATES

    rings = [
        associations.forward(neighbour, [target], bar + 1, _FOR_A_NEIGHBOUR)
        for neighbour in linked[: MOST_NODES - len(ranked)]
    ]
    outer = [
        ring[depth] for depth in range(_FOR_A_NEIGHBOUR) for ring in rings if depth < len(ring)
    ]
    suggested = [variable for variable in suggested if variable != target]
    strongest = int(associations.strength(target).argmax())
    chosen = _unique([*ranked, *suggested, *outer, strongest])[: MOST_NODES - 1]
    return [Neighbourhood(tuple(sorted([target, *chosen])), target)], False


def _several(target: int, units: list[list[int]], linked: list[int]) -> list[Neighbourhood]:
    """Each holds the strongest few, then some not yet judged, then as many others as fit."""
    shared = _fill([], units, _SHARED)
    neighbourhoods, judged = [], set(shared)
    while waiting := [unit for unit in units if unit[0] not in judged]:
        chosen = _fill(shared, [*waiting, *units], MOST_NODES - 1)
        judged.update(chosen)
        left_out = len(set(linked) - set(chosen))
        neighbourhoods.append(Neighbourhood(tuple(sorted([target, *chosen])), target, left_out))
    return neighbourhoods


def _fill(chosen: list[int], units: list[list[int]], room: int) -> list[int]:
    for unit in units:
        if len(joined := _unique([*chosen, *unit])) <= room:
            chosen = joined
    return chosen


def _joint(associations: Associations, target: int, linked: list[int], bar: float) -> list[int]:
    """The members of the few strongest pairs whose product predicts the target."""
    strength = associations.strength(target)
    strength[linked] = np.inf
    among = np.argsort(-strength, kind="stable")[:-1][:_MOST_IN_PAIRS]
    scores = np.triu(associations.joint_strength(target, among.tolist()), 1)
    bar = max(bar, -float(ndtri(_FALSE_ALARMS / len(among) ** 2))) + 1
    best = np.argsort(-scores, axis=None, kind="stable")[:2]
    pairs = np.unravel_index(best[scores.ravel()[best] > bar], scores.shape)
    return _unique(among[np.stack(pairs, axis=1).ravel()].tolist())


def _unique(variables: list[int]) -> list[int]:
    return list(dict.fromkeys(variables))
