import html
import re
from itertools import combinations

import networkx
import pytest

from firstcause.core.text import printable
from firstcause.report.layers import assign_layers
from firstcause.report.network import lay_out


def drawing(results):
    return lay_out(results._graph.edges, results._graph.roles, {})


def points(curve):
    """Where the curve starts, and both ends of each level stretch."""
    found = [tuple(map(int, re.match(r"M(\d+) (\d+)", curve.path).groups()))]
    for left, y, right in re.findall(r"(\d+) (\d+)H(\d+)", curve.path):
        found += [(int(left), int(y)), (int(right), int(y))]
    return found


@pytest.fixture(scope="module")
def wide(made_up, random_claims):
    return made_up(random_claims(100, 160, seed=0), targets=[f"c{n}" for n in range(100)])


@pytest.fixture(scope="module")
def network(wide):
    return drawing(wide)


def test_layers_keep_edges_short():
    edges = [("a", "b"), ("b", "c"), ("c", "d"), ("late", "d"), ("a", "early")]
    assert assign_layers(edges) == {"a": 0, "b": 1, "c": 2, "d": 3, "late": 2, "early": 1}


def test_100_boxes_and_their_labels_stay_apart(network):
    areas = [(b.x, b.y, network.box_width, network.box_height) for b in network.boxes]
    assert len(areas) == 100
    areas += [(curve.x, curve.y, 34, 12) for curve in network.arrows]
    for x, y, width, height in areas:
        assert width / 2 <= x <= network.width - width / 2
        assert height / 2 <= y <= network.height - height / 2
    for a, b in combinations(areas, 2):
        assert abs(a[0] - b[0]) > (a[2] + b[2]) / 2 or abs(a[1] - b[1]) > (a[3] + b[3]) / 2


def test_each_link_joins_its_own_boxes_and_passes_through_none(wide, network):
    def touched(x, y):
        across, down = network.box_width / 2, network.box_height / 2
        return [b.name for b in network.boxes if abs(b.x - x) <= across and abs(b.y - y) <= down]

    assert len(network.arrows) == len(wide.edges) > 100
    for curve in network.arrows:
        course, ends = points(curve), [curve.edge.cause, curve.edge.effect]
        met = [name for point in course for name in touched(*point)]
        assert met == ends or (met == ends[::-1] and not curve.edge.directed)
        assert course == sorted(course)


def test_a_tree_is_drawn_without_crossings(made_up):
    tree = networkx.balanced_tree(2, 4, networkx.DiGraph)
    results = made_up({(f"{a * 17 % 31}", f"{b * 17 % 31}"): 0.9 for a, b in tree.edges})
    courses = [points(curve) for curve in drawing(results).arrows]
    beside = [(a, b) for a, b in combinations(courses, 2) if a[0][0] == b[0][0]]
    assert beside
    assert all(len({p[1] < q[1] for p, q in zip(a, b, strict=True)}) == 1 for a, b in beside)


def test_the_drawing_does_not_depend_on_the_order_of_the_columns(made_up, random_claims):
    claims = random_claims(12, 20, seed=1)
    forwards, backwards = made_up(claims), made_up(dict(reversed(claims.items())))
    assert list(forwards) != list(backwards)
    assert drawing(forwards) == drawing(backwards)


def test_names_stay_text(made_up):
    names = [
        "</svg><script>alert(1)</script>",
        '"><img src=x>{{ 7*7 }}',
        "\x1b\u202e" + "long" * 99,
    ]
    results = made_up({(names[0], names[1]): 0.9, (names[1], names[2]): 0.5})
    page = results.to_html()
    assert not re.search("<script|<img|href=|[\x1b\u202e]", page)
    titles = re.findall("<g [^>]*><title>(.*?)</title>", page)
    assert sorted(map(html.unescape, titles)) == sorted(map(printable, names))
    assert max(len(box.label) for box in drawing(results).boxes) <= 24
