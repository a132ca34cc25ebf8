"""Printing the graph that several targets share."""

from collections.abc import Sequence

from rich.text import Text

from firstcause.answers.combined import combined_edges
from firstcause.answers.result import Answer
from firstcause.cli.answer import new_table
from firstcause.cli.terminal import console
from firstcause.report import wording
from firstcause.text import printable


def print_combined(results: Sequence[Answer]) -> None:
    table = new_table("cause", "", "effect", "probability")
    for cause, effect, probability, directed in combined_edges(results).to_numpy().tolist():
        cells = (cause, "->" if directed else "--", effect, wording.chance(probability))
        table.add_row(*(Text(printable(cell)) for cell in cells))
    console().print("\nThe combined graph (-- marks a link whose direction is open):", style="bold")
    console().print(table if table.rows else "It has no edges.")
