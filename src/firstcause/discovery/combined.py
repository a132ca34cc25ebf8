"""The answers for several targets as one graph, in which only lagged edges can close a cycle."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from itertools import groupby

import numpy as np
import pandas as pd

from firstcause.discovery.answer import Answer, Edge
from firstcause.discovery.roles import NAMED, POSSIBLE

Pair = tuple[str, str]
"""(cause, effect)"""

_DECIMALS = 3
_ROUNDING_ERROR = 10**-_DECIMALS
_VOTES = {"parent": 1.0, "undecided": 0.5}
"""What stands in for a probability with the method dynamics, which gives none."""


@dataclass(frozen=True)
class CombinedGraph:
    targets: list[str]
    columns: list[str]
    """The targets, then the other columns."""
    chances: dict[Pair, float]
    """A pair that is absent has 0."""
    edges: list[Edge]
    """Sorted by name. A link that is not directed starts at its likelier cause."""

    @property
    def roles(self) -> dict[str, str]:
        """The nodes: every target, and each other column that has a link."""
        ends = {end for edge in self.edges for end in (edge.cause, edge.effect)}
        roles = dict.fromkeys(ends, "other") | dict.fromkeys(self.targets, "target")
        return dict(sorted(roles.items()))

    def edge_frame(self) -> pd.DataFrame:
        frame = pd.DataFrame(map(vars, self.edges), columns=[each.name for each in fields(Edge)])
        return frame.astype({"directed": bool, "assumed": bool, "lag": "Int64"})

    def adjacency(self) -> pd.DataFrame:
        position = {name: index for index, name in enumerate(self.columns)}
        matrix = np.zeros((len(position), len(position)))
        for (cause, effect), chance in self.chances.items():
            matrix[position[cause], position[effect]] = chance
        return pd.DataFrame(matrix, self.columns, self.columns)


def combine(results: Sequence[Answer]) -> CombinedGraph:
    """An edge is directed where its entry in `chances` reaches `NAMED`, and nowhere else."""
    variables = [(result.target, variable) for result in results for variable in result._variables]
    assumed = {(v.name, target) for target, v in variables if v.assumed}
    assumed |= {(e.cause, e.effect) for result in results for e in result._edges if e.assumed}
    claims, lags = _claims(results), _lags(results)
    chances = _reconcile({pair: chance for pair, chance in claims.items() if not lags.get(pair)})
    at_once = {pair for pair in assumed if not lags.get(pair)}
    for cause, effect in at_once:
        chances[cause, effect], chances[effect, cause] = 1.0, 0.0
    for cause, effect in _weakest_in_cycles(chances, at_once):
        half = round((chances[cause, effect] + chances[effect, cause]) / 2, _DECIMALS)
        # A direction with probability 0 may be forbidden, so it gains nothing.
        chances[cause, effect], chances[effect, cause] = half, half * (chances[effect, cause] > 0)
    for pair in filter(lags.get, [*claims, *assumed]):
        chances[pair] = 1.0 if pair in assumed else claims[pair]
        chances.setdefault(pair[::-1], 0.0)

    # Near-duplicates are undecided even where each has less than POSSIBLE.
    undecided = {frozenset((v.name, target)) for target, v in variables if v.role == "undecided"}
    measured = any(variable.p_parent is not None for _, variable in variables)
    edges = []
    for (cause, effect), chance in sorted(chances.items()):
        reverse = chances[effect, cause]
        likelier = (chance, effect) > (reverse, cause)
        if chance >= NAMED or (likelier and (chance >= POSSIBLE or {cause, effect} in undecided)):
            directed, given = chance >= NAMED, (cause, effect) in assumed
            probability = chance if directed else min(round(chance + reverse, _DECIMALS), 1.0)
            shown, lag = probability if measured else None, lags.get((cause, effect))
            edges.append(Edge(cause, effect, shown, directed, given, lag))
    targets = [result.target for result in results]
    columns = list(dict.fromkeys([*targets, *(variable.name for _, variable in variables)]))
    return CombinedGraph(targets, columns, chances, edges)


def _claims(results: Sequence[Answer]) -> dict[Pair, float]:
    """Each target speaks for its own causes, and for its effects that are not targets.

    The two ends are not averaged: a cause that was forbidden for one target must keep its 0.
    """
    targets, claims = {result.target for result in results}, {}
    for result in results:
        for v in result._variables:
            vote = _VOTES.get(v.role, 0.0)
            claims[v.name, result.target] = vote if v.p_parent is None else v.p_parent
            if v.name not in targets:
                claims[result.target, v.name] = v.p_child or 0.0
    return {pair: chance for pair, chance in claims.items() if chance}


def _lags(results: Sequence[Answer]) -> dict[Pair, int]:
    """Each edge's delay, from its effect's own answer if that has one."""
    edges = [(edge.effect == result.target, edge) for result in results for edge in result._edges]
    edges.sort(key=lambda found: found[0])
    lags = {(edge.cause, edge.effect): edge.lag for _, edge in edges if edge.lag is not None}
    causes = [(v, result.target) for result in results for v in result._variables]
    return lags | {
        (v.name, of): v.lag for v, of in causes if v.lag is not None and v.role != "child"
    }


def _reconcile(claims: dict[Pair, float]) -> dict[Pair, float]:
    """Both directions of each claimed pair, scaled down where they add up to more than 1."""
    chances = {}
    for (cause, effect), claim in claims.items():
        reverse = claims.get((effect, cause), 0.0)
        if claim >= reverse:
            chance = round(claim / max(claim + reverse - _ROUNDING_ERROR, 1), _DECIMALS)
            chances[cause, effect] = chance
            chances[effect, cause] = min(reverse, round(1 - chance, _DECIMALS))
    return chances


def _weakest_in_cycles(chances: dict[Pair, float], assumed: set[Pair]) -> list[Pair]:
    """The arrows that close a cycle when added strongest first, after the assumed ones.

    Equally strong arrows are added together, so that neither names nor order break a tie, and the
    dummies of one variable fare alike.
    """
    import networkx  # slow to import, and a run with one target does not need it

    graph, weakest = networkx.DiGraph(list(assumed)), []
    arrows = [pair for pair, chance in chances.items() if chance >= NAMED and pair not in assumed]
    for _, group in groupby(sorted(arrows, key=lambda pair: -chances[pair]), chances.get):
        tied = list(group)
        graph.add_edges_from(tied)
        closing = [pair for pair in tied if networkx.has_path(graph, pair[1], pair[0])]
        graph.remove_edges_from(closing)
        weakest += closing
    return weakest
