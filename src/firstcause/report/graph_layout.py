"""Where the local graph's boxes and arrows go: causes on the left, effects on the right."""

from dataclasses import dataclass

from firstcause.discovery.answer import Answer, Edge
from firstcause.report.export import edge_label
from firstcause.report.wording import ranked, shorten

BOX_WIDTH, BOX_HEIGHT = 152, 44
_COLUMN, _ROW, _MARGIN = 262, 62, 44
_LAG_WIDTH = 40
"""The room that a lag takes in an arrow's label."""
_MOST_IN_A_COLUMN = 12
_LABEL_WIDTH = 18
_MOST_SIDE_LINKS = 5
_RUNWAY = 50
"""The level stretch of an arrow that carries its probability."""
_CAPTIONS = {
    "target": "target",
    "parent": "direct cause",
    "undecided": "undecided",
    "child": "effect",
    "spouse": "shares an effect",
    "unrelated": "further upstream",
}


@dataclass(frozen=True)
class Box:
    name: str
    role: str
    x: float
    y: float
    """With `x`, the centre."""

    @property
    def caption(self) -> str:
        return _CAPTIONS[self.role]

    @property
    def label(self) -> str:
        return shorten(self.name, _LABEL_WIDTH)


@dataclass(frozen=True)
class Arrow:
    path: str
    role: str
    """The role of the end that is not the target, or `unrelated` if neither is."""
    directed: bool
    label: str
    x: float
    y: float


@dataclass(frozen=True)
class Layout:
    boxes: list[Box]
    arrows: list[Arrow]
    width: float
    height: float
    left_out: int
    """Columns near the target for which there was no room."""
    links_left_out: int


def lay_out(result: Answer) -> Layout:
    roles: dict[str, str] = {variable.name: variable.role for variable in ranked(result)}
    causes = [name for name, role in roles.items() if role in ("parent", "undecided")]
    feeding = [
        edge.cause
        for cause in causes[:_MOST_IN_A_COLUMN]
        for edge in result._edges
        if edge.directed and edge.effect == cause and roles.get(edge.cause) == "unrelated"
    ]
    spouses, children = ([n for n in roles if roles[n] == role] for role in ("spouse", "child"))
    wanted = [list(dict.fromkeys(feeding)), causes, [result.target, *spouses], children]
    columns = [column[:_MOST_IN_A_COLUMN] for column in wanted if column]
    places: dict[str, tuple[int, float]] = {}
    for across, column in enumerate(columns):
        # The target stays level with the middle of its causes, and spouses hang below it.
        first = 0 if result.target in column else -(len(column) - 1) / 2
        places |= {name: (across, first + down) for down, name in enumerate(column)}
    room = _LAG_WIDTH * any(edge.lag for edge in result._edges)
    top = min(down for _, down in places.values())
    boxes = {
        name: Box(
            name,
            roles.get(name, "target"),
            _MARGIN + BOX_WIDTH / 2 + across * (_COLUMN + room),
            _MARGIN + (down - top) * _ROW,
        )
        for name, (across, down) in places.items()
    }
    edges = [edge for edge in result._edges if edge.cause in boxes and edge.effect in boxes]
    main = [edge for edge in edges if _explains_a_role(boxes[edge.cause], boxes[edge.effect])]
    drawn = edges if len(edges) - len(main) <= _MOST_SIDE_LINKS else main
    arrows = [_arrow(edge, boxes[edge.cause], boxes[edge.effect], room) for edge in drawn]
    return Layout(
        list(boxes.values()),
        sorted(arrows, key=lambda arrow: arrow.role != "unrelated"),
        max(box.x for box in boxes.values()) + BOX_WIDTH / 2 + _MARGIN,
        max(box.y for box in boxes.values()) + _MARGIN,
        sum(map(len, wanted)) - len(boxes),
        len(edges) - len(drawn),
    )


def _explains_a_role(tail: Box, head: Box) -> bool:
    ends = {tail.role, head.role}
    return "target" in ends or ends == {"spouse", "child"} or tail.role == "unrelated" != head.role


def _arrow(edge: Edge, tail: Box, head: Box, room: int) -> Arrow:
    """A curve from the side of one box to the side of the other. Labels get `room` to spare."""
    column, runway = _COLUMN + room, _RUNWAY + room
    role = {tail.role: head.role, head.role: tail.role}.get("target", "unrelated")
    way = 1 if head.x > tail.x else -1
    start, end = tail.x + way * BOX_WIDTH / 2, head.x - way * BOX_WIDTH / 2
    lean = max(-16, min((head.y - tail.y) / 6, 16))
    x, y = start + way * runway / 2, tail.y
    if head.x == tail.x:
        side = -1 if tail.role in ("parent", "undecided", "unrelated") else 1
        start = tail.x + side * BOX_WIDTH / 2
        out = start + side * min(26 + abs(head.y - tail.y) / 12, 50)
        low, high = tail.y + 12, head.y - 12
        path = f"M {start} {low} C {out:.0f} {low} {out:.0f} {high} {start} {high}"
        x, y = (start + 3 * out) / 4, (low + high) / 2
    elif abs(head.x - tail.x) > column:
        over = min(tail.y, head.y) - BOX_HEIGHT - 4
        bends = f"{start + way * 70} {over} {end - way * 70} {over}"
        path = f"M {start} {tail.y - 14} C {bends} {end} {head.y - 14}"
        x, y = (start + end) / 2, (tail.y + head.y - 28 + 6 * over) / 8
    elif tail.role == "target" and way < 0:
        # Feedback runs below the arrow that it answers.
        x, y, low = end + 10 + runway / 2, head.y + 17, tail.y + 19
        path = f"M {start} {low} {_bend(start, low, end + runway + 10, y)} H {end}"
    elif tail.role == "target":
        landing = end - way * (runway + 10)
        path = f"M {start} {tail.y} {_bend(start, tail.y, landing, head.y)} H {end}"
        x, y = landing + way * runway / 2, head.y
    else:
        # Only arrows that explain a role start at the middle of a side, where the numbers are.
        y += 0 if _explains_a_role(tail, head) else 14
        lift = start + way * runway
        arrival = round(head.y - lean * (1 if head.role == "target" else 1.2))
        path = f"M {start} {y} H {lift} {_bend(lift, y, end - way * 10, arrival)} H {end}"
    numbered = role != "unrelated" or (_explains_a_role(tail, head) and head.x - tail.x == column)
    label = edge_label(edge) if numbered or edge.assumed else ""
    return Arrow(path, role, edge.directed, label, x, y)


def _bend(x: float, y: float, to_x: float, to_y: float) -> str:
    middle = (x + to_x) / 2
    return f"C {middle} {y} {middle} {to_y} {to_x} {to_y}"
