"""Apparent parents that may be a second reading of the target's own causes.

Two sensors that watch the same inputs often share noise: a flicker, a supply voltage, a handling
error. One then predicts the other beyond those inputs, exactly as a cause would. A cause shows
itself when something moves it alone. If causes that a column shares with the target fix nearly all
of it, and no batch moves the remainder, the data hold no such test.
"""

from firstcause.discovery.averaging import Average
from firstcause.discovery.graphs import Graphs
from firstcause.discovery.orientation import members

_MOST_LEFT = 0.1
"""The share of the column's variance that the shared causes may leave."""
_MOST_MOVED = 0.08
"""The share of that remainder that may lie between batches."""
_MOST_LEFT_IF_MOVED = 0.01
"""A remainder this small is a sensor's drift, even if it follows the batch."""
_FEWEST_ROWS = 30


def find_siblings(graphs: Graphs, average: Average) -> list[int]:
    """Such columns among the target's parents in the best graph, as places in the sample."""
    scores = graphs.scores
    if scores.is_table(graphs.columns[:1]):
        return []
    siblings = []
    for node in members(average.best[0] & ~graphs.required):
        column = graphs.columns[node]
        shared = graphs.parents(average.best[0] & _ancestors(average.best, node))
        if not shared or scores.is_table([column]):
            continue
        rows = scores.observed((column, *shared))
        if rows.sum() < _FEWEST_ROWS:
            continue
        fitted = scores.regressions.fit(column, shared, rows)
        left = (fitted.residual + fitted.batch_offsets).var()
        unmoved = fitted.batch_offsets.var() < _MOST_MOVED * left
        if left < (_MOST_LEFT if unmoved else _MOST_LEFT_IF_MOVED):
            siblings.append(column)
    return siblings


def echoes_of(graphs: Graphs, average: Average, siblings: list[int]) -> list[int]:
    """The siblings' other descendants, which would stand in for them once they are left out."""
    sources = sum(1 << graphs.columns.index(column) for column in siblings)
    return [
        column
        for node, column in enumerate(graphs.columns)
        if node and _ancestors(average.best, node) & sources and not average.best[0] >> node & 1
    ]


def _ancestors(parents: list[int], node: int) -> int:
    found, newest = 0, parents[node]
    while newest:
        found |= newest
        for ancestor in members(newest):
            newest |= parents[ancestor]
        newest &= ~found
    return found
