"""Where the shares turn on whether a column came before the target: both readings."""

from collections.abc import Sequence

import numpy as np

from firstcause.changes.account import Readings
from firstcause.changes.assessment import Assessment
from firstcause.changes.shares import share_intervals
from firstcause.core.arrays import Floats
from firstcause.discovery.questions import Question, ask_order

_FEWEST_DRAWS = 2
_LEAST_SHARE = 0.15
_LEAST_GAIN = 0.3
_LEAST_SHOWN = 0.025


def find_readings(
    assessment: Assessment, target: int, parts: Floats, names: Sequence[str]
) -> tuple[list[Question], list[Readings]]:
    """The best first. `parts` are each variable's contribution in each draw that was replayed.

    A question's gain is the part of the change that would pass to other columns with its answer.
    """
    samples, knowledge = assessment.contributions.samples, assessment.incident.knowledge
    usable, stated = parts.sum(axis=1) != 0, knowledge.forbidden | knowledge.required
    earlier = assessment.reaching[:, samples] & usable
    later = assessment.posterior.related(target, upstream=False)[:, samples] & usable
    found = []
    for variable, name in enumerate(names):
        sides = earlier[variable], later[variable]
        if variable == target or {(variable, target), (target, variable)} & stated:
            continue
        if min(side.sum() for side in sides) < _FEWEST_DRAWS:
            continue
        before, after = (share_intervals(parts[side])[:, 0] for side in sides)
        gain = float(min(np.abs(before - after).sum() / 2, 1))
        if abs(before[variable]) >= _LEAST_SHARE and gain >= _LEAST_GAIN:
            shares = (
                {
                    names[at]: float(each[at])
                    for at in np.argsort(-each)
                    if abs(each[at]) > _LEAST_SHOWN
                }
                for each in (before, after)
            )
            chance = float(sides[0].sum() / (sides[0] | sides[1]).sum())
            found.append((ask_order([name], names[target], gain), Readings(name, chance, *shares)))
    found.sort(key=lambda each: -abs(each[1].if_before[each[1].column]) * each[1].p_before)
    return [question for question, _ in found], [readings for _, readings in found]
