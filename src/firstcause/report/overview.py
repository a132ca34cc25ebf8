"""The front page of a run with several targets."""

from collections.abc import Mapping, Sequence

from firstcause.discovery.answer import Answer
from firstcause.discovery.combined import CombinedGraph
from firstcause.report.network import draw_network
from firstcause.report.templating import render


def render_overview(
    results: Sequence[Answer], graph: CombinedGraph, links: Mapping[str, str]
) -> str:
    """`links` lead to each target's report, where those were saved."""
    shared = [w for w in results[0].warnings if all(w in result.warnings for result in results)]
    roles = {name: "other" if role == "other" else "plain" for name, role in graph.roles.items()}
    return render(
        "overview.html",
        results=results,
        links=links,
        shared_warnings=shared,
        edges=sorted(graph.edges, key=lambda edge: not edge.directed),
        network=draw_network(graph.edges, roles),
        has_others="other" in roles.values(),
    )
