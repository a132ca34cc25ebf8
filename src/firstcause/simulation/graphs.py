"""Directed acyclic graphs: random ones, a user's, and the roles that they give their nodes."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from graphlib import CycleError, TopologicalSorter

import numpy as np

from firstcause.core.errors import InputError, unknown_name


@dataclass(frozen=True)
class Graph:
    """Named nodes with their parents' indices. Every parent comes before its children.

    Hidden nodes are roots that the table leaves out.
    """

    names: tuple[str, ...]
    parents: tuple[tuple[int, ...], ...]
    hidden: frozenset[int] = frozenset()

    @property
    def observed(self) -> list[int]:
        return [node for node in range(len(self.names)) if node not in self.hidden]

    def index(self, name: str) -> int:
        if name not in self.names:
            raise unknown_name("node", name, self.names)
        return self.names.index(name)

    def children(self, node: int) -> list[int]:
        return [child for child, parents in enumerate(self.parents) if node in parents]

    def markov_boundary(self, node: int) -> set[int]:
        """Parents, children and spouses, and the same reached through hidden common causes."""
        families = {node, *self.children(node)}
        while True:
            parents = {parent for member in families for parent in self.parents[member]}
            linked = {child for cause in parents & self.hidden for child in self.children(cause)}
            if linked <= families:
                return (families | parents) - self.hidden - {node}
            families |= linked


def graph_of(parents: Mapping[str, Sequence[str]]) -> Graph:
    """The graph in which each name has the given parents, in the given order."""
    try:
        names = tuple(TopologicalSorter(parents).static_order())
    except CycleError as error:
        raise InputError(
            f"The graph has a cycle: {' -> '.join(error.args[1])}. Remove one of these edges."
        ) from error
    index = {name: node for node, name in enumerate(names)}
    return Graph(names, tuple(tuple(index[p] for p in parents.get(name, ())) for name in names))


def graph_from_edges(edges: str | Iterable[tuple[str, str]]) -> Graph:
    """From (cause, effect) pairs, or from text such as `a -> y -> c, b -> c, lone`."""
    if isinstance(edges, str):
        chains = [part.split("->") for part in edges.replace("\n", ",").split(",") if part.strip()]
    else:
        chains = [list(map(str, edge)) for edge in edges]
    parents: dict[str, list[str]] = {}
    for chain in chains:
        names = [name.strip() for name in chain]
        if not all(names) or any("<-" in name for name in names):
            raise InputError(
                f"Cannot read {'->'.join(chain).strip()!r} as edges. Write 'a -> b, c -> b'."
            )
        for index, name in enumerate(names):
            known = parents.setdefault(name, [])
            if index and names[index - 1] not in known:
                known.append(names[index - 1])
    if len(parents) < 2:
        raise InputError("The graph needs at least two nodes. Write it as 'a -> b, c -> b'.")
    return graph_of(parents)


def random_graph(
    nodes: int,
    degree: float,
    max_parents: int,
    target_parents: int | None,
    rng: np.random.Generator,
) -> Graph:
    """A graph whose pairs are joined at random, with a target called Y.

    A node has `degree` neighbours on average before the cap on parents. The target has at least
    one parent, or exactly `target_parents`; with none, it has a child. The other nodes are
    numbered at random, so their names say nothing of the causal order.
    """
    chance = min(1.0, degree / (nodes - 1))

    def earlier(node: int, count: int) -> tuple[int, ...]:
        return tuple(sorted(rng.choice(node, count, replace=False).tolist())) if count else ()

    parents = [earlier(node, min(max_parents, rng.binomial(node, chance))) for node in range(nodes)]
    if target_parents is None:
        if not any(parents):
            parents[-1] = earlier(nodes - 1, 1)
        target = int(rng.choice([node for node in range(nodes) if parents[node]]))
    else:
        target = int(rng.integers(target_parents, nodes - (target_parents == 0)))
        parents[target] = earlier(target, target_parents)
        if not target_parents and not any(target in family for family in parents):
            child = int(rng.integers(target + 1, nodes))
            parents[child] = tuple(sorted((target, *parents[child][: max_parents - 1])))
    names = [f"X{number}" for number in rng.permutation(nodes - 1)]
    names.insert(target, "Y")
    return Graph(tuple(names), tuple(parents))


def with_root_parents(graph: Graph, target: int) -> Graph:
    """The graph without the edges into the target's parents."""
    causes = graph.parents[target]
    kept = (() if node in causes else parents for node, parents in enumerate(graph.parents))
    return replace(graph, parents=tuple(kept))


def with_confounders(graph: Graph, target: int, count: int, rng: np.random.Generator) -> Graph:
    """Add hidden roots with two children each.

    The first joins the target to a column that is not its neighbour, if there is one.
    """
    nodes = len(graph.names)
    others = [node for node in range(nodes) if node != target]
    neighbours = {*graph.parents[target], *graph.children(target)}
    strangers = [node for node in others if node not in neighbours] or others
    parents = [[parent + count for parent in family] for family in graph.parents]
    for cause in range(count):
        pair = rng.choice(nodes, 2, replace=False) if cause else (target, rng.choice(strangers))
        for child in pair:
            parents[child].append(cause)
    unused = (name for n in range(count + nodes) if (name := f"hidden{n}") not in graph.names)
    names = tuple(next(unused) for _ in range(count))
    return Graph(
        names + graph.names, ((),) * count + tuple(map(tuple, parents)), frozenset(range(count))
    )
