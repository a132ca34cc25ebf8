"""Whether each parent would still be one without any single batch."""

from dataclasses import dataclass
from typing import TypeVar

from firstcause.discovery.averaging import fixed_edges
from firstcause.discovery.evidence import Evidence
from firstcause.discovery.graphs import Graphs
from firstcause.discovery.orientation import members
from firstcause.discovery.scores.family import Shifts

MOST_LEFT_OUT = 20
_PLENTY = 30.0
"""In nats."""
_FAIR_SHARE = 0.25

_Batch = TypeVar("_Batch", bound=int | None)


@dataclass(frozen=True)
class Stability:
    tried: list[int]
    """The batches that were left out in turn."""
    needs: dict[int, list[int]]
    """For each parent's node, the batches without which it is no longer named."""


def leave_batches_out(evidence: Evidence, parents: list[int]) -> Stability:
    """Test each of the nodes `parents` in the best graph, without each batch in turn.

    A parent stays if the target's score is still better with it than without it, and if the
    remaining batches still orient its edge. Among many batches, those in which the target or a
    parent changes are tried first, and then the largest.
    """
    graphs, average = evidence.graphs, evidence.average
    everyone = graphs.scores.sample.batches.ids.tolist()
    if len(everyone) < 2 or not parents:
        return Stability([], {node: [] for node in parents})
    family = average.best[0] | sum(1 << node for node in parents)
    telling = [average.shifts[node].changed for node in members(family | 1)]
    rarest = {b: min((len(s) for s in telling if b in s), default=len(everyone)) for b in everyone}
    tried = sorted(sorted(everyone, key=rarest.__getitem__)[:MOST_LEFT_OUT])
    earns = _earns_its_place(graphs, family, parents, tried)
    needs: dict[int, list[int]] = {node: [] for node in parents}
    for batch in tried:
        remaining = frozenset(everyone) - {batch}
        fixed = fixed_edges(graphs, average.best, [_among(s, remaining) for s in average.shifts])[0]
        for node in parents:
            oriented = fixed >> node & 1 or (average.leaning[node, 0] > 0 and len(remaining) > 1)
            stays = oriented and earns[node, batch]
            if not (stays or graphs.required >> node & 1):
                needs[node].append(batch)
    return Stability(tried, needs)


def _earns_its_place(
    graphs: Graphs, family: int, parents: list[int], batches: list[int]
) -> dict[tuple[int, int], bool]:
    """For each (parent, batch left out), whether the target scores better with that parent.

    A regression is not fitted again if the sketch shows that plenty of the gain lies elsewhere.
    """
    earns: dict[tuple[int, int], bool] = {}
    if graphs.is_regression(0, family):
        whole = [(node, None) for node in parents]
        fitted, sketched = _gains(graphs, family, whole), _gains(graphs.rough, family, whole)
        apart = [(n, b) for n in parents for b in batches if graphs.sketch.can_leave_out(b)]
        for (node, batch), rest in _gains(graphs.rough, family, apart).items():
            share = rest / max(sketched[node, None], _PLENTY)
            if share > _FAIR_SHARE and min(rest, share * fitted[node, None]) > _PLENTY:
                earns[node, batch] = True
    unsure = [(node, batch) for node in parents for batch in batches if (node, batch) not in earns]
    return earns | {case: gain > 0 for case, gain in _gains(graphs, family, unsure).items()}


def _gains(
    graphs: Graphs, family: int, cases: list[tuple[int, _Batch]]
) -> dict[tuple[int, _Batch], float]:
    """What each (parent, batch left out) adds to the weight of the target's `family`."""
    asked = [(mask, batch) for node, batch in cases for mask in (family, family & ~(1 << node))]
    weights = [
        graphs.weigh(0, mask, score)
        for (mask, _), score in zip(asked, graphs.score(0, asked), strict=True)
    ]
    return {case: weights[2 * place] - weights[2 * place + 1] for place, case in enumerate(cases)}


def _among(shifts: Shifts, batches: frozenset[int]) -> Shifts:
    if len(batches) < 2:
        return Shifts()
    changed = shifts.changed & batches
    return shifts._replace(changed=batches if len(changed) >= len(batches) - 1 else changed)
