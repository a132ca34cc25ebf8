"""Printing the graph that several targets share."""

from collections.abc import Sequence

from firstcause.cli.terminal import console, print_table, say
from firstcause.discovery.answer import Answer
from firstcause.discovery.combined import combine
from firstcause.report.export import edge_label


def print_combined(results: Sequence[Answer]) -> None:
    edges = sorted(combine(results).edges, key=lambda edge: not edge.directed)
    console().print()
    if not edges:
        say("The combined graph has no links.", "bold")
        return
    say("The combined graph (-- marks a link that is undecided):", "bold")
    rows = [[e.cause, "->" if e.directed else "--", e.effect, edge_label(e)] for e in edges]
    print_table(["cause", "", "effect", "probability"], rows, right=["probability"])
    if any(edge.assumed for edge in edges):
        say("An edge marked given was stated by you, not found in the data.")
