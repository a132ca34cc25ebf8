"""A causal graph as knowledge: a NetworkX object, or text in DOT or in DAGitty's language.

As in any causal diagram, an arrow that is absent between two of its nodes is ruled out.
"""

import io
import re
from contextlib import redirect_stdout
from dataclasses import dataclass, field
from itertools import combinations, permutations, product
from typing import Any

from firstcause.core.errors import InputError
from firstcause.core.spelling import column_name

_QUOTED = r'"(?:\\.|[^"\\])*"'
_DAGITTY = re.compile(r"\s*p?dag\s*\{(.*)\}\s*", re.DOTALL)
_DOT = re.compile(
    r"(?:\s|//[^\n]*\n|#[^\n]*\n|/\*(?:[^*]|\*(?!/))*\*/)*(?:strict\s+)?(?:di)?graph\b[^{=]*\{"
)
_NAME = rf"{_QUOTED}|[\w.]+"
_TOKEN = re.compile(
    rf"(?:{_NAME})\s*=\s*(?:{_NAME})|(?P<name>{_NAME})|(?P<arrow><->|->|<-|--)"
    rf"|\[(?P<marks>(?:{_QUOTED}|[^]\"])*)\]|\{{(?P<group>(?:{_QUOTED}|[\w.\s,;])*)\}}"
    r"|(?P<stray>[^\s;,])"
)
_LATENT = ("latent", "unobserved")
_DOT_ARROWS = {"none": "--", "both": "<->", "back": "<-"}


@dataclass
class _Diagram:
    nodes: dict[str, bool] = field(default_factory=dict)
    """Whether each is latent."""
    links: list[tuple[str, str, str]] = field(default_factory=list)
    """Two ends, with `->`, `<-`, `--` or `<->` between them."""

    def add(self, name: str, latent: bool = False) -> str:
        self.nodes[name] = latent or self.nodes.get(name, False)
        return name


def is_graph_text(text: str) -> bool:
    return bool(re.match(r"\s*p?dag\s*\{", text) or _DOT.match(text))


def read_graph(graph: Any) -> dict[str, Any]:
    """What a graph or its text states, under the keys of a knowledge file."""
    import networkx  # slow to import

    if not isinstance(graph, str):
        diagram = _from_networkx(graph)
    else:
        diagram = _from_dot(graph) if _DOT.match(graph) else _from_dagitty(graph)
    arrows, undirected, hidden = networkx.DiGraph(), set(), set()
    arrows.add_nodes_from(diagram.nodes)
    for index, (one, kind, other) in enumerate(diagram.links):
        if kind == "--":
            undirected |= {(one, other), (other, one)}
        elif kind == "<->":
            arrows.add_edges_from([(index, one), (index, other)])
        else:
            arrows.add_edge(*((one, other) if kind == "->" else (other, one)))
    # A latent node passes its causes on to its effects, and is a hidden cause of those effects.
    for node in [node for node in arrows if diagram.nodes.get(node, True)]:
        effects = list(arrows.successors(node))
        arrows.add_edges_from([*product(arrows.predecessors(node), effects)])
        hidden |= {frozenset(pair) for pair in combinations(effects, 2)}
        inherited = [pair - {node} for pair in hidden if node in pair]
        hidden |= {rest | {effect} for rest, effect in product(inherited, effects)}
        arrows.remove_node(node)
    absent = (pair for pair in permutations(arrows, 2) if not arrows.has_edge(*pair))
    return {
        "edges": list(arrows.edges),
        "no_edges": [pair for pair in absent if pair not in undirected],
        "hidden": sorted(sorted(pair) for pair in hidden if len(pair & arrows.nodes) == 2),
    }


def _from_networkx(graph: Any) -> _Diagram:
    """Two opposite arrows leave the direction open. The batch node of an export is no column."""
    diagram = _Diagram()
    graph = graph.subgraph(node for node, role in graph.nodes(data="role") if role != "batch")
    for node, marks in graph.nodes(data=True):
        diagram.add(
            column_name(node), marks.get("observed") == "no" or any(map(marks.get, _LATENT))
        )
    for cause, effect, directed in graph.edges(data="directed"):
        kind = "--" if graph.has_edge(effect, cause) and not directed else "->"
        diagram.links.append((column_name(cause), kind, column_name(effect)))
    return diagram


def _from_dot(text: str) -> _Diagram:
    import pydot  # slow to import

    with redirect_stdout(io.StringIO()) as complaint:  # where pydot reports a syntax error
        graphs = pydot.graph_from_dot_data(text)
    if not graphs:
        reason = complaint.getvalue().strip().rpartition("\n")[2]
        raise InputError(f"The graph is not valid DOT: {reason}. Write it as digraph {{a -> b}}.")
    diagram, usual = _Diagram(), "->" if graphs[0].get_type() == "digraph" else "--"

    def visit(part: Any) -> list[str]:
        """The nodes of an edge's end, which is a name or a subgraph."""
        if isinstance(part, str):
            return [diagram.add(_unquoted(part))]
        graph, names = pydot.Subgraph(obj_dict=part), []
        for node in graph.get_nodes():
            if node.get_name() not in ("graph", "node", "edge"):
                marks = {key: _unquoted(str(value)) for key, value in node.get_attributes().items()}
                latent = marks.get("observed") == "no" or any(key in marks for key in _LATENT)
                names.append(diagram.add(_unquoted(node.get_name()), latent))
        for edge in graph.get_edges():
            kind = _DOT_ARROWS.get(_unquoted(edge.get("dir") or ""), usual)
            tails, heads = visit(edge.get_source()), visit(edge.get_destination())
            diagram.links += [(tail, kind, head) for tail, head in product(tails, heads)]
            names += [*tails, *heads]
        return names + [name for each in graph.get_subgraphs() for name in visit(each.obj_dict)]

    visit(graphs[0].obj_dict)
    return diagram


def _from_dagitty(text: str) -> _Diagram:
    if not (body := _DAGITTY.fullmatch(text)):
        raise _not_dagitty("its last brace is missing")
    diagram, arrow = _Diagram(), None
    last: list[str] = []
    for token in _TOKEN.finditer(body[1]):
        if token["stray"] or (token["arrow"] and (arrow or not last)):
            raise _not_dagitty(f"it has a stray {token[0]!r}")
        if token["arrow"]:
            arrow = token["arrow"]
        elif marks := token["marks"]:
            for name in last:
                diagram.add(name, any(mark in _LATENT for mark in re.findall(_NAME, marks)))
        elif ends := token["name"] or token["group"]:
            names = [diagram.add(_unquoted(name)) for name in re.findall(_NAME, ends)]
            diagram.links += [(one, arrow, other) for one, other in product(last, names) if arrow]
            last, arrow = names, None
    if arrow:
        raise _not_dagitty(f"it ends in {arrow!r}")
    return diagram


def _not_dagitty(reason: str) -> InputError:
    return InputError(f"Cannot read the DAGitty graph: {reason}. Write it as dag {{a -> b}}.")


def _unquoted(name: str) -> str:
    return re.sub(r'\\(["\\])', r"\1", name[1:-1]) if re.fullmatch(_QUOTED, name) else name
