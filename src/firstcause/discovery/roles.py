"""From probabilities, or from the order of learning alone, to a role for each column."""

from collections.abc import Collection
from dataclasses import dataclass, field
from itertools import combinations, product

import numpy as np

from firstcause.core.arrays import Floats, Indices, Mask
from firstcause.core.knowledge import Knowledge
from firstcause.discovery.answer import LIKELY, Edge, Role, Variable
from firstcause.discovery.lookalikes import find_lookalikes
from firstcause.dynamics.reading import Dynamics
from firstcause.evidence.associations import CLEAR
from firstcause.evidence.dataset.dataset import Dataset
from firstcause.evidence.evidence import Evidence, Weigher
from firstcause.evidence.lags import LaggedEvidence, LaggedPosterior

NAMED = 0.75
"""A column is named a parent from this probability up: a wrong cause costs more than a miss."""
POSSIBLE = 0.2
"""From this probability up to `NAMED`, it is undecided."""
_TOLD_APART = 0.9
"""Noise alone can tip near-duplicates past `NAMED`, so one of them needs this much."""
_DECIMALS = 3


@dataclass(frozen=True)
class Verdict:
    """Columns that `variables` lacks are unrelated."""

    variables: dict[str, Variable]
    edges: list[Edge]
    indistinguishable: list[list[str]] = field(default_factory=list)
    rivals: dict[str, list[str]] = field(default_factory=dict)
    """For a named parent, its near-duplicates that the data passed over."""


def judge_evidence(
    dataset: Dataset,
    evidence: Evidence | LaggedEvidence,
    knowledge: Knowledge,
    target: str,
    batch_names: tuple[str, ...],
) -> Verdict:
    """The dummies of one variable share its role."""
    posterior, index = evidence.posterior, dataset.index(target)
    focus = posterior.node(index)
    names = [dataset.members[variable] for variable in posterior.nodes]
    names[focus] = (target,)
    edges, confounded, boundary = (
        values.round(_DECIMALS)
        for values in (posterior.edges, posterior.confounded[focus], posterior.boundary[focus])
    )
    linked = posterior.linked[focus].round(_DECIMALS)
    others = [node for node in range(len(names)) if node != focus]
    required, forbidden = knowledge.edges_among(posterior.nodes)
    roles = {
        node: _role(
            edges[node, focus],
            edges[focus, node],
            boundary[node],
            linked[node],
            forbidden[node, focus],
        )
        for node in others
    }

    lags = posterior.lags if isinstance(posterior, LaggedPosterior) else None

    groups, rivals = [], {}
    given = knowledge.neighbours(index)
    for variables in find_lookalikes(dataset, np.setdiff1d(posterior.nodes[others], given)):
        group = [node for node in map(posterior.node, variables) if posterior.edges[node, focus]]
        chances = edges[group, focus]
        if len(group) > 1 and chances.sum() >= POSSIBLE and chances.max() < _TOLD_APART:
            groups.append([names[node][0] for node in group])
            roles.update(dict.fromkeys(group, "undecided"))
        elif passed := [names[node][0] for node in group if roles[node] != "parent"]:
            rivals.update({names[node][0]: passed for node in group if roles[node] == "parent"})

    judged, through = {}, _through(edges, focus, roles)
    for node, role in roles.items():
        tested = role == "parent" and not required[node, focus]
        needs = evidence.needs(int(posterior.nodes[node]), index, NAMED) if tested else None
        link = (focus, node) if role == "child" else (node, focus)
        for name in names[node]:
            judged[name] = Variable(
                name,
                role,
                p_parent=float(edges[node, focus]),
                p_child=float(edges[focus, node]),
                p_boundary=float(boundary[node]),
                stable=None if needs is None else not needs,
                needs_batches=[
                    batch_names[batch] for batch in sorted(dataset.batches.ids[needs or []])
                ],
                p_confounded=float(confounded[node]),
                p_linked=float(linked[node]),
                through=sorted(name for each in through.get(node, ()) for name in names[each]),
                assumed=bool(required[node, focus]),
                lag=_lag(lags, *link) if posterior.edges[link] else None,
            )
    links = _edges(names, edges, linked, lags, required, focus, roles)
    return Verdict(judged, links, groups, rivals)


def _role(parent: float, child: float, boundary: float, linked: float, ruled_out: bool) -> Role:
    """A clear link is never `unrelated`. It is undecided while the column may be a cause."""
    if parent >= NAMED:
        return "parent"
    if parent >= POSSIBLE or (linked > LIKELY and child <= LIKELY and not ruled_out):
        return "undecided"
    if max(boundary, linked) <= LIKELY:
        return "unrelated"
    return "child" if child >= min(boundary - parent - child, LIKELY) else "spouse"


def _through(edges: Floats, focus: int, roles: dict[int, Role]) -> dict[int, list[int]]:
    """For each indirect cause, the likely parents to which a likely path leads from it."""
    paths = edges.copy()
    paths[focus] = 0
    for node in range(len(paths)):
        paths = np.maximum(paths, np.outer(paths[:, node], paths[node]))
    likely = paths * edges[:, focus] > LIKELY
    others = [node for node, role in roles.items() if role in ("unrelated", "spouse")]
    return {node: np.flatnonzero(likely[node]).tolist() for node in others}


def _edges(
    names: list[tuple[str, ...]],
    chances: Floats,
    linked: Floats,
    lags: Indices | None,
    required: Mask,
    focus: int,
    roles: dict[int, Role],
) -> list[Edge]:
    edges = []
    for one, other in combinations([focus, *roles], 2):
        tail, head = (one, other) if chances[one, other] > chances[other, one] else (other, one)
        link = min(round(float(chances[tail, head] + chances[head, tail]), _DECIMALS), 1.0)
        role = roles[other] if one == focus else None
        link = float(linked[other]) if role == "undecided" else link
        if role in ("parent", "child"):
            tail, head = (other, one) if role == "parent" else (one, other)
        directed = role in ("parent", "child") or (role is None and chances[tail, head] >= NAMED)
        if directed or role == "undecided" or (role is None and link >= 0.5):
            chance = float(chances[tail, head]) if directed else link
            if role == "undecided" and lags is not None and chances[focus, other] >= NAMED:
                chance, directed = float(chances[tail, head]), True
            arrows = [(tail, head, chance)]
            if lags is not None and directed and chances[head, tail] >= NAMED:
                arrows.append((head, tail, float(chances[head, tail])))
            edges += [
                Edge(*pair, p, bool(directed), bool(required[a, b]), _lag(lags, a, b))
                for a, b, p in arrows
                for pair in product(names[a], names[b])
            ]
    return edges


def _lag(lags: Indices | None, cause: int, effect: int) -> int | None:
    return None if lags is None else int(lags[cause, effect])


def judge_dynamics(
    dynamics: Dynamics,
    weigher: Weigher,
    target: str,
    required: Collection[str],
    forbidden: Collection[str],
) -> Verdict:
    """What is learned first is a parent. Of the rest, what depends on the target is a child.

    With a single batch, what is learned first is merely what predicts best, so nothing is named.
    """
    dataset = weigher.dataset
    several = len(dataset.batches) > 1
    parents = {*required, *(set(dynamics.parents).difference(forbidden) if several else ())}
    given = np.setdiff1d([dataset.index(name) for name in parents], dataset.index(target))
    strength = weigher.associations.strength(dataset.index(target), given.astype(int).tolist())
    variables, edges = {}, []
    for name in sorted({*dynamics.boundary, *dynamics.parents, *parents}):
        role: Role = "child" if strength[dataset.index(name)] > CLEAR else "spouse"
        if name in parents:
            role = "parent"
        elif not several and name not in forbidden:
            role = "undecided"
        variables[name] = Variable(name, role, assumed=name in required)
        if role != "spouse":
            cause, effect = (target, name) if role == "child" else (name, target)
            edges.append(Edge(cause, effect, None, role != "undecided", name in required))
    return Verdict(variables, edges)
