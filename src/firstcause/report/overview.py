"""The front page of a run with several targets."""

from collections.abc import Mapping, Sequence

from firstcause.answers.result import Answer, Edge
from firstcause.report.page import render


def render_overview(
    results: Sequence[Answer], links: Mapping[str, str], edges: Sequence[Edge]
) -> str:
    """The front page of a run with several targets. `links` lead to each target's report."""
    return render("overview.html", results=results, links=links, edges=edges)
