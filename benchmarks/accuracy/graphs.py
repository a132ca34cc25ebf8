"""Questions about a graph given as (cause, effect) pairs."""

from collections.abc import Hashable, Iterable, Mapping
from itertools import combinations

Edges = list[tuple[str, str]]


def parents_in(edges: Iterable[tuple[str, str]], node: str) -> list[str]:
    return sorted(cause for cause, effect in edges if effect == node)


def boundary_in(edges: Edges, node: str) -> list[str]:
    """The parents and children of `node`, and its children's other parents."""
    children = {effect for cause, effect in edges if cause == node}
    spouses = {cause for cause, effect in edges if effect in children}
    return sorted({*parents_in(edges, node), *children, *spouses} - {node})


def compelled(edges: Edges, shifts: Mapping[str, Hashable]) -> Edges:
    """The edges of an acyclic graph that colliders, shifts and Meek's first three rules orient.

    `shifts` gives every node's changed batches. A link whose two ends differ in them is oriented.
    """
    links = {frozenset(edge) for edge in edges}
    parents = {node: parents_in(edges, node) for node in shifts}

    def apart(one: str, other: str) -> bool:
        return one != other and frozenset((one, other)) not in links

    fixed = {
        (tail, head)
        for tail, head in edges
        if shifts[tail] != shifts[head] or any(apart(tail, other) for other in parents[head])
    }

    def follows(tail: str, head: str) -> bool:
        into_head = parents_in(fixed, head)
        beside = [p for p in into_head if not apart(p, tail) and (p, tail) not in fixed]
        return (
            any(apart(earlier, head) for earlier in parents_in(fixed, tail))
            or any((tail, middle) in fixed for middle in into_head)
            or any(apart(*pair) for pair in combinations(beside, 2))
        )

    while settled := {edge for edge in edges if edge not in fixed and follows(*edge)}:
        fixed |= settled
    return [edge for edge in edges if edge in fixed]
