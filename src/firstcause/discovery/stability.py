"""Whether each parent would still be one without any single batch."""

from dataclasses import dataclass

from firstcause.discovery.averaging import fixed_edges
from firstcause.discovery.evidence import Evidence
from firstcause.discovery.orientation import members
from firstcause.discovery.scores.family import Shifts

MOST_LEFT_OUT = 20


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
    masks = [family, *(family & ~(1 << node) for node in parents)]
    requests = [(mask, batch) for batch in tried for mask in masks]
    weights = {
        request: graphs.weigh(0, request[0], score)
        for request, score in zip(requests, graphs.score(0, requests), strict=True)
    }
    needs: dict[int, list[int]] = {node: [] for node in parents}
    for batch in tried:
        remaining = frozenset(everyone) - {batch}
        fixed = fixed_edges(graphs, average.best, [_among(s, remaining) for s in average.shifts])[0]
        for node, without in zip(parents, masks[1:], strict=True):
            oriented = fixed >> node & 1 or (average.leaning[node, 0] > 0 and len(remaining) > 1)
            stays = oriented and weights[family, batch] > weights[without, batch]
            if not (stays or graphs.required >> node & 1):
                needs[node].append(batch)
    return Stability(tried, needs)


def _among(shifts: Shifts, batches: frozenset[int]) -> Shifts:
    if len(batches) < 2:
        return Shifts()
    changed = shifts.changed & batches
    return shifts._replace(changed=batches if len(changed) >= len(batches) - 1 else changed)
