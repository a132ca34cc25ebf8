"""The graph for other tools: NetworkX, Graphviz's DOT language, and DAGitty's."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from firstcause.core.errors import InputError
from firstcause.core.text import printable
from firstcause.discovery.answer import Answer, Edge
from firstcause.discovery.combined import CombinedGraph
from firstcause.report.wording import chance


def local_graph(
    result: Answer, undecided: bool, batch: str | None
) -> tuple[dict[str, str], list[Edge]]:
    """Each node's role, and the edges. Columns that no edge reaches and no role needs are left
    out, since nothing is known of the links among them."""
    roles: dict[str, str] = {variable.name: variable.role for variable in result._variables}
    roles = {result.target: "target", **roles}
    linked = {end for edge in result._edges for end in (edge.cause, edge.effect)}
    nodes = {name: role for name, role in roles.items() if role != "unrelated" or name in linked}
    return _select(nodes, result._edges, roles, result.shifts, undecided, batch)


def whole_graph(
    graph: CombinedGraph, results: Mapping[str, Answer], undecided: bool, batch: str | None
) -> tuple[dict[str, str], list[Edge]]:
    """As `local_graph`. Whether a target's mechanism changes is taken from its own answer."""
    shifts: dict[str, list[str]] = {}
    for target, result in results.items():
        for name, batches in result.shifts.items():
            if name == target or name not in results:
                shifts.setdefault(name, []).extend(batches)
    return _select(graph.roles, graph.edges, graph.columns, shifts, undecided, batch)


def _select(
    nodes: dict[str, str],
    edges: list[Edge],
    columns: Collection[str],
    shifts: Mapping[str, list[str]],
    undecided: bool,
    batch: str | None,
) -> tuple[dict[str, str], list[Edge]]:
    edges = [edge for edge in edges if edge.directed or undecided]
    if batch is None:
        return nodes, edges
    if batch in columns:
        raise InputError(f"{batch!r} is a column of the graph. Name the batch column instead.")
    if not shifts:
        raise InputError(
            "The method dynamics does not tell which mechanisms the batch changes. Use the "
            "method auto or evidence, or leave out batch."
        )
    edges += [Edge(batch, name, None, True) for name in nodes if shifts.get(name)]
    return {**nodes, batch: "batch"}, edges


def edge_label(edge: Edge) -> str:
    """What is written beside an edge. One that the user required is no finding: it is `given`."""
    number = "" if edge.probability is None else chance(edge.probability)
    return ("given" if edge.assumed else number) + f", lag {edge.lag}" * bool(edge.lag)


def to_networkx(nodes: dict[str, str], edges: Iterable[Edge]) -> Any:
    """A link without a direction becomes two arrows. No attribute is None, as GML requires."""
    import networkx

    graph = networkx.DiGraph()
    graph.add_nodes_from((name, {"role": role}) for name, role in nodes.items())
    for edge in edges:
        known = {} if edge.probability is None else {"probability": edge.probability}
        delay = {} if edge.lag is None else {"lag": edge.lag}
        graph.add_edge(
            edge.cause, edge.effect, directed=edge.directed, assumed=edge.assumed, **known, **delay
        )
        if not edge.directed:
            graph.add_edge(edge.effect, edge.cause, directed=False, assumed=False, **known)
    return graph


def to_dot(nodes: dict[str, str], edges: Iterable[Edge]) -> str:
    """A link without a direction is dashed and has no arrowhead."""
    lines = ["digraph {", "  rankdir=LR;"]
    for name, role in nodes.items():
        looks = ["shape=box", "style=bold"] if role == "target" else []
        # Graphviz reads entities such as &lt; in a label.
        if (label := printable(name).replace("&", "&amp;")) != name:
            looks.append(f"label={_quoted(label)}")
        lines.append(_statement(_quoted(name), looks))
    for edge in edges:
        looks = [f'label="{label}"'] if (label := edge_label(edge)) else []
        looks += [] if edge.directed else ["dir=none", "style=dashed"]
        lines.append(_statement(f"{_quoted(edge.cause)} -> {_quoted(edge.effect)}", looks))
    return "\n".join([*lines, "}\n"])


def to_dagitty(nodes: dict[str, str], edges: Iterable[Edge]) -> str:
    """A link without a direction makes it a `pdag`. A lone target is the outcome."""
    edges = list(edges)
    targets = [name for name, role in nodes.items() if role == "target"]
    lines = [f"  {_quoted(name)}{' [outcome]' * (targets == [name])}" for name in nodes]
    lines += [
        f"  {_quoted(e.cause)} {'->' if e.directed else '--'} {_quoted(e.effect)}" for e in edges
    ]
    kind = "dag" if all(edge.directed for edge in edges) else "pdag"
    return "\n".join([f"{kind} {{", *lines, "}\n"])


def _statement(subject: str, attributes: list[str]) -> str:
    return f"  {subject} [{', '.join(attributes)}];" if attributes else f"  {subject};"


def _quoted(name: str) -> str:
    return '"' + printable(name.replace("\\", "\\\\").replace('"', '\\"')) + '"'
