"""From probabilities, or from Algorithm 1 alone, to a role for each column."""

from dataclasses import dataclass, field
from itertools import combinations

import numpy as np

from firstcause.discovery.dynamics_reading import Dynamics
from firstcause.discovery.evidence import Evidence
from firstcause.discovery.graphs import Question
from firstcause.discovery.lookalikes import find_lookalikes
from firstcause.discovery.result import Edge, Role, Variable
from firstcause.discovery.sample import Floats
from firstcause.discovery.scores.associations import CLEAR
from firstcause.discovery.scores.local import LocalScores
from firstcause.discovery.stability import leave_batches_out

NAMED = 0.75
"""A column is named a parent from this probability up: a wrong cause costs more than a miss."""
POSSIBLE = 0.2
"""From this probability up to `NAMED`, it is undecided."""
_TOLD_APART = 0.95
"""A column with a near-duplicate is named only from here, since their gap is mostly noise."""


@dataclass(frozen=True)
class Verdict:
    """Columns that `variables` lacks are unrelated."""

    variables: dict[str, Variable]
    edges: list[Edge]
    indistinguishable: list[list[str]] = field(default_factory=list)
    batches_left_out: int = 0
    rivals: dict[str, list[str]] = field(default_factory=dict)
    """For a named parent, its near-duplicates that the data passed over."""


def judge_evidence(evidence: Evidence, batch_names: tuple[str, ...]) -> Verdict:
    names, average, graphs = evidence.names, evidence.average, evidence.graphs
    edge = average.edge.round(4)
    boundary = np.maximum(average.boundary, edge[0] + edge[:, 0]).clip(0, 1).round(4)
    nodes = range(1, len(names))
    roles = {node: _role(edge[node, 0], edge[0, node], boundary[node]) for node in nodes}

    groups, rivals = [], {}
    for columns in find_lookalikes(graphs.scores.sample, graphs.columns[1:]):
        group = [graphs.columns.index(column) for column in columns]
        group = [node for node in group if not graphs.forbidden >> node & 1]
        chances = edge[group, 0]
        if len(group) > 1 and chances.sum() >= POSSIBLE and chances.max() < _TOLD_APART:
            groups.append([names[node] for node in group])
            roles.update(dict.fromkeys(group, "undecided"))
        elif passed := [names[node] for node in group if roles[node] != "parent"]:
            rivals.update({names[node]: passed for node in group if roles[node] == "parent"})

    stability = leave_batches_out(evidence, [node for node in nodes if roles[node] == "parent"])
    variables = {}
    for node, role in roles.items():
        needs = stability.needs.get(node, [])
        variables[names[node]] = Variable(
            names[node],
            role,
            p_parent=float(edge[node, 0]),
            p_child=float(edge[0, node]),
            p_boundary=float(boundary[node]),
            stable=not needs if role == "parent" and stability.tried else None,
            needs_batches=[batch_names[batch] for batch in needs],
        )
    edges = _edges(names, edge, roles)
    for name in evidence.siblings:
        variables[name] = Variable(name, "undecided", 0.5, 0.5, 1.0)
        edges.append(Edge(name, names[0], 1.0, False))
    return Verdict(variables, edges, groups, len(stability.tried), rivals)


def _role(parent: float, child: float, boundary: float) -> Role:
    if parent >= NAMED:
        return "parent"
    if parent >= POSSIBLE:
        return "undecided"
    if boundary < 0.5:
        return "unrelated"
    return "child" if parent + child >= boundary / 2 else "spouse"


def _edges(names: list[str], edge: Floats, roles: dict[int, Role]) -> list[Edge]:
    edges = []
    for one, other in combinations(range(len(names)), 2):
        tail, head = (one, other) if edge[one, other] > edge[other, one] else (other, one)
        link = min(round(float(edge[tail, head] + edge[head, tail]), 4), 1.0)
        role = roles[other] if one == 0 else None
        if role in ("parent", "child"):
            tail, head = (other, one) if role == "parent" else (one, other)
        if role in ("parent", "child") or (role is None and edge[tail, head] >= NAMED):
            edges.append(Edge(names[tail], names[head], float(edge[tail, head]), True))
        elif role == "undecided" or (role is None and link >= 0.5):
            edges.append(Edge(names[tail], names[head], link, False))
    return edges


def judge_dynamics(dynamics: Dynamics, scores: LocalScores, question: Question) -> Verdict:
    """Algorithm 1's parents. The rest of its boundary are children if they depend on the target.

    With a single batch, what is learned first is merely what predicts best, so nothing is named.
    """
    names = scores.sample.names
    target = names[question.target]
    required, forbidden = (
        {names[c] for c in known} for known in (question.required, question.forbidden)
    )
    early = set(dynamics.parents) - forbidden
    parents = required | (early if len(scores.sample.batches) > 1 else set())
    strength = scores.associations.strength(question.target, sorted(map(names.index, parents)))
    variables, edges = {}, []
    for name in sorted({*dynamics.boundary, *dynamics.parents, *parents}):
        role: Role = "child" if strength[names.index(name)] > CLEAR else "spouse"
        if name in parents:
            role = "parent"
        elif len(scores.sample.batches) == 1 and name not in forbidden:
            role = "undecided"
        variables[name] = Variable(name, role)
        if role != "spouse":
            ends = (target, name) if role == "child" else (name, target)
            edges.append(Edge(*ends, None, role != "undecided"))
    return Verdict(variables, edges)
