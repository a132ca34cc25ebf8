"""Where the local graph's boxes and arrows go: causes on the left, effects on the right."""

from dataclasses import dataclass
from unicodedata import east_asian_width

import numpy as np

from firstcause.discovery.result import Discovery, Edge
from firstcause.report.wording import chance, ranked
from firstcause.text import printable

BOX_WIDTH, BOX_HEIGHT = 156, 44
_COLUMN, _ROW, _MARGIN = 250, 62, 44
_MOST_IN_A_COLUMN = 12
_LABEL_WIDTH = 19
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
        """The name, cut in the middle to fit, since long names often differ only at the end."""
        text = printable(self.name)
        keep = len(text)
        while _width(text) > _LABEL_WIDTH:
            keep = min(keep - 1, _LABEL_WIDTH)
            whole = printable(self.name)
            text = f"{whole[: keep - keep // 3]}…{whole[-(keep // 3) :]}"
        return text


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


def lay_out(result: Discovery) -> Layout:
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
    places = {}
    for across, column in enumerate(columns):
        # The target stays level with the middle of its causes, and spouses hang below it.
        first = 0 if result.target in column else -(len(column) - 1) / 2
        places |= {name: (across, first + down) for down, name in enumerate(column)}
    top = min(down for _, down in places.values())
    boxes = {
        name: Box(
            name,
            roles.get(name, "target"),
            _MARGIN + BOX_WIDTH / 2 + across * _COLUMN,
            _MARGIN + (down - top) * _ROW,
        )
        for name, (across, down) in places.items()
    }
    arrows = [
        _arrow(edge, boxes[edge.cause], boxes[edge.effect])
        for edge in result._edges
        if edge.cause in boxes and edge.effect in boxes
    ]
    return Layout(
        list(boxes.values()),
        sorted(arrows, key=lambda arrow: arrow.role != "unrelated"),
        max(box.x for box in boxes.values()) + BOX_WIDTH / 2 + _MARGIN,
        max(box.y for box in boxes.values()) + _MARGIN,
        sum(map(len, wanted)) - len(boxes),
    )


def _arrow(edge: Edge, tail: Box, head: Box) -> Arrow:
    """A cubic curve from the side of one box to the side of the other."""
    way = np.sign(head.x - tail.x)
    half, along = BOX_WIDTH / 2, 0.5
    if way == 0:
        side = -1 if tail.role in ("parent", "undecided", "unrelated") else 1
        x, bulge = tail.x + side * half, side * min(26 + abs(head.y - tail.y) / 12, 50)
        points = [(x, tail.y + 12), (x + bulge, tail.y + 12), (x + bulge, head.y - 12)]
        points.append((x, head.y - 12))
    elif abs(head.x - tail.x) > _COLUMN:
        start, end = tail.x + way * half, head.x - way * half
        over = min(tail.y, head.y) - BOX_HEIGHT - 4
        points = [(start, tail.y - 14), (start + way * 70, over), (end - way * 70, over)]
        points.append((end, head.y - 14))
    else:
        start, end = tail.x + way * half, head.x - way * half
        lean = float(np.clip((head.y - tail.y) / 6, -16, 16))
        middle = (start + end) / 2
        points = [(start, tail.y), (middle, tail.y), (middle, head.y - lean), (end, head.y - lean)]
        along = 0.62 if tail.role == "target" and lean else 0.3 if lean else 0.45
    rest = 1 - along
    x, y = np.array([rest**3, 3 * rest**2 * along, 3 * rest * along**2, along**3]) @ points
    first, *others = (f"{x:.0f} {y:.0f}" for x, y in points)
    role = {tail.role: head.role, head.role: tail.role}.get("target", "unrelated")
    shown = edge.probability is not None and (role != "unrelated" or along != 0.5)
    label = chance(edge.probability) if shown else ""
    return Arrow(f"M {first} C {' '.join(others)}", role, edge.directed, label, round(x), round(y))


def _width(text: str) -> float:
    """Roughly, in average letters."""
    return sum(
        1.8 if east_asian_width(char) in "WF" or char in "WM@" else 1.25 if char.isupper() else 1
        for char in text
    )
