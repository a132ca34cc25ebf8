"""Any graph as boxes and curves, with causes to the left of their effects."""

import math
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass

import networkx
from markupsafe import Markup

from firstcause.discovery.answer import Edge
from firstcause.report.export import edge_label
from firstcause.report.layers import assign_layers, position_nodes
from firstcause.report.templating import render
from firstcause.report.wording import shorten, text_width

_MARGIN, _BOX_GAP = 12, 14
_PLAIN_HEIGHT, _CAPTIONED_HEIGHT = 28, 42
_NARROWEST_GAP, _WIDEST_GAP = 104, 220
_LAG_WIDTH = 36
_NAME_LETTER, _CAPTION_LETTER = 7.6, 6.1
"""The width of an average letter. Each text is scaled to this, so it fits in any font."""
_MOST_LETTERS = 24
_LABEL_ROW, _LINE_ROW = 17, 6
"""The height that a probability and a passing line each take in a layer."""
_UNLINKED_WIDTH = 880


@dataclass(frozen=True)
class Box:
    name: str
    label: str
    caption: str
    role: str
    x: int
    y: int
    """With `x`, the centre."""


@dataclass(frozen=True)
class Arrow:
    edge: Edge
    path: str
    label: str
    x: int
    y: int
    """With `x`, the centre of the label."""
    backwards: bool
    """Whether its cause is on the right, as where it closes a loop."""


@dataclass(frozen=True)
class Drawing:
    boxes: list[Box]
    arrows: list[Arrow]
    box_width: int
    box_height: int
    width: int
    height: int


def draw_network(
    edges: Sequence[Edge], roles: Mapping[str, str], captions: Mapping[str, str] | None = None
) -> Markup:
    """The graph as an `<svg>`. Each node has a role, which colours it, and may have a caption."""
    return Markup(
        render(
            "network.html",
            drawing=lay_out(edges, roles, captions or {}),
            roles=roles,
            number={name: index for index, name in enumerate(roles)},
            name_width=_name_width,
            caption_width=_caption_width,
        )
    )


def lay_out(
    edges: Sequence[Edge], roles: Mapping[str, str], captions: Mapping[str, str]
) -> Drawing:
    """Connected parts are stacked, the largest first. Nodes without a link come last, in rows."""
    dag, labels = _orient(edges), {name: shorten(name, _MOST_LETTERS) for name in roles}
    widest = max(*map(_name_width, labels.values()), *map(_caption_width, captions.values()), 30)
    box_width = 2 * math.ceil(widest / 2) + 20
    box_height = _CAPTIONED_HEIGHT if captions else _PLAIN_HEIGHT
    row_height, top = box_height + _BOX_GAP, _MARGIN // 2
    centres: dict[str, tuple[int, int]] = {}
    arrows = []
    for part in sorted(networkx.weakly_connected_components(dag), key=lambda p: (-len(p), min(p))):
        links = sorted(dag.edges(sorted(part), data="edge"), key=lambda link: _priority(link[2]))
        placed, drawn, top = _draw_part(links, box_width, box_height, top)
        centres |= placed
        arrows += drawn
    per_row = _UNLINKED_WIDTH // (box_width + _MARGIN)
    for index, name in enumerate(name for name in roles if name not in dag):
        row, column = divmod(index, per_row)
        left = _MARGIN + column * (box_width + _MARGIN)
        centres[name] = left + box_width // 2, top + row * row_height + row_height // 2
    boxes = [Box(n, labels[n], captions.get(n, ""), roles[n], *centres[n]) for n in roles]
    return Drawing(
        boxes,
        sorted(arrows, key=lambda arrow: arrow.edge.directed),
        box_width,
        box_height,
        max(box.x for box in boxes) + box_width // 2 + _MARGIN,
        max(top, *(box.y + box_height // 2 + _MARGIN for box in boxes)),
    )


def _name_width(text: str) -> int:
    return round(_NAME_LETTER * text_width(text))


def _caption_width(text: str) -> int:
    return round(_CAPTION_LETTER * text_width(text))


def _priority(edge: Edge) -> tuple[bool, bool, float]:
    """Arrows before open links, those without a lag first, then the likeliest."""
    return not edge.directed, bool(edge.lag), -(edge.probability or 0)


def _orient(edges: Sequence[Edge]) -> networkx.MultiDiGraph:
    """A link is laid out from its likelier cause, unless that would close a cycle."""
    dag = networkx.MultiDiGraph()
    for edge in sorted(edges, key=_priority):
        tail, head = edge.cause, edge.effect
        dag.add_nodes_from((tail, head))
        dag.add_edge(
            *(head, tail) if networkx.has_path(dag, head, tail) else (tail, head), edge=edge
        )
    return dag


def _draw_part(
    links: list[tuple[str, str, Edge]], box_width: int, box_height: int, top: int
) -> tuple[dict[str, tuple[int, int]], list[Arrow], int]:
    """The boxes' centres, the arrows and the bottom edge of one connected part.

    Boxes take the even layers. Each link has a point in every layer between its ends, and the first
    of those keeps room for its label.
    """
    ranks = assign_layers([(tail, head) for tail, head, _ in links])
    layer: dict[Hashable, int] = {name: 2 * rank for name, rank in ranks.items()}
    size: dict[Hashable, float] = dict.fromkeys(ranks, box_height + _BOX_GAP)
    paths: list[list[Hashable]] = []
    for tail, head, edge in links:
        points = [(edge.cause, edge.effect, at) for at in range(layer[tail] + 1, layer[head])]
        layer.update((point, point[2]) for point in points)
        size.update((point, _LABEL_ROW if point == points[0] else _LINE_ROW) for point in points)
        paths.append([tail, *points, head])
    y = {node: top + round(at) for node, at in position_nodes(paths, layer, size).items()}
    # Steep curves are hard to follow, so a tall part gets wider gaps.
    narrowest = _NARROWEST_GAP + _LAG_WIDTH * any(edge.lag for _, _, edge in links)
    gap = min(max((max(y.values()) - top) // 3, narrowest), _WIDEST_GAP)
    x = {node: _MARGIN + (box_width + at * (box_width + gap)) // 2 for node, at in layer.items()}

    # The links on one side of a box fan out along it, in the order in which they leave.
    sides = defaultdict(list)
    for path in paths:
        sides[path[0], "right"].append(path[1])
        sides[path[-1], "left"].append(path[-2])
    port = {
        (name, point): round(y[name] + (box_height - 2) * ((index + 0.5) / len(others) - 0.5))
        for (name, _), others in sides.items()
        for index, point in enumerate(sorted(others, key=y.__getitem__))
    }
    arrows = []
    for (_, _, edge), (start, *stops, end) in zip(links, paths, strict=True):
        # Each stretch is level: (left, right, y). A bend joins it to the next.
        reach = [
            8 + _LAG_WIDTH // 2 * bool(edge.lag) if layer[stop] % 2 else box_width // 2
            for stop in stops
        ]
        stretches = [(x[s] - half, x[s] + half, y[s]) for s, half in zip(stops, reach, strict=True)]
        arrival = x[end] - box_width // 2
        stretches.append((arrival - 8, arrival, port[end, stops[-1]]))
        at_x, at_y = x[start] + box_width // 2, port[start, stops[0]]
        course, backwards = f"M{at_x} {at_y}", edge.directed and edge.cause != start
        if backwards:
            at_x += 8
            course += f"H{at_x}"
        for left, right, level in stretches:
            middle = (at_x + left) // 2
            course += f"C{middle} {at_y} {middle} {level} {left} {level}H{right}"
            at_x, at_y = right, level
        arrows.append(Arrow(edge, course, edge_label(edge), x[stops[0]], y[stops[0]], backwards))
    bottom = max(y.values()) + box_height // 2 + _BOX_GAP
    return {name: (x[name], y[name]) for name in ranks}, arrows, bottom
