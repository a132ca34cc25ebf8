"""The answers for several targets as one graph."""

from collections.abc import Sequence

import pandas as pd

from firstcause.answers.result import Answer


def combined_edges(results: Sequence[Answer]) -> pd.DataFrame:
    """Every named parent and undecided link of `results`, each pair of columns once.

    An edge is `directed` unless it is undecided, or each end was named a parent of the other.
    """
    edges: dict[frozenset[str], tuple[str, str, float | None, bool]] = {}
    for result in results:
        for edge in result._edges:
            ends = frozenset((edge.cause, edge.effect))
            if result.target not in ends or (edge.directed and edge.effect != result.target):
                continue
            earlier = edges.get(ends)
            if earlier is None or (edge.directed and not earlier[3]):
                edges[ends] = (edge.cause, edge.effect, edge.probability, edge.directed)
            elif edge.directed:
                edges[ends] = (*earlier[:3], False)
    return pd.DataFrame(edges.values(), columns=["cause", "effect", "probability", "directed"])
