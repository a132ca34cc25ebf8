"""Printing the graph that several targets share."""

from collections.abc import Sequence

from rich.text import Text

from firstcause.cli.answer import new_table
from firstcause.cli.terminal import console
from firstcause.core.text import printable
from firstcause.discovery.answer import Answer
from firstcause.discovery.combined import combine
from firstcause.report.export import edge_label


def print_combined(results: Sequence[Answer]) -> None:
    table, edges = new_table("cause", "", "effect", "probability"), combine(results).edges
    for edge in sorted(edges, key=lambda edge: not edge.directed):
        cells = (edge.cause, "->" if edge.directed else "--", edge.effect, edge_label(edge) or "-")
        table.add_row(*(Text(printable(cell)) for cell in cells))
    out = console()
    out.print("\nThe combined graph (-- marks a link that is undecided):", style="bold")
    out.print(table if edges else "It has no edges.")
    if any(edge.assumed for edge in edges):
        out.print("An edge marked given was stated by you, not found in the data.")
