"""What options and graphs state, as the edges that they rule out. No evidence is weighed."""

import networkx
import numpy as np
import pandas as pd
import pytest

import firstcause
from firstcause.api.options import Options
from firstcause.discovery.answer import Edge
from firstcause.discovery.constraints import resolve
from firstcause.discovery.statements import read_statements
from firstcause.evidence.dataset.dataset import make_dataset
from firstcause.report import export

NAMES = ["pre_a", "pre_b", "post [mg]", "arm", "y"]
FRAME = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 5)), columns=NAMES)


@pytest.fixture(scope="module")
def known():
    table = Options.of().read(FRAME, ["y"], None)
    dataset = make_dataset(table)
    names = [column.name for column in dataset.columns]

    def known(**options):
        found = resolve(table, dataset, "y", Options.of(**options).settings)
        forbidden = {(names[a], names[b]) for a, b in found.forbidden}
        return {
            "before": {b for a, b in forbidden if a == "y"},
            "after": {a for a, b in forbidden if b == "y"},
            "forbidden": forbidden,
            "named": {names[each] for each in found.named},
            "randomised": {names[each] for each in found.randomised},
        }

    return known


@pytest.mark.parametrize(
    ("options", "before", "after"),
    [
        ({"before": "PRE_*"}, {"pre_a", "pre_b"}, set()),
        ({"before": "*", "after": "pre_b"}, {"pre_a", "arm", "post [mg]"}, {"pre_b"}),
        ({"before": "*", "after": "p*"}, {"arm"}, {"pre_a", "pre_b", "post [mg]"}),
        ({"before": "*", "leaf": "arm"}, {"pre_a", "pre_b", "post [mg]"}, {"arm"}),
        ({"after": "*[mg]"}, set(), {"post [mg]"}),
        ({"after": "*r*", "randomized": "arm"}, {"arm"}, {"pre_a", "pre_b"}),
        ({"knowledge": [{"before": ["arm"]}, {"after": {"y": "pre_a"}}]}, {"arm"}, {"pre_a"}),
        ({"knowledge": {"before": {"arm": "pre_a"}}}, set(), set()),
    ],
)
def test_columns_are_placed_around_the_target(known, options, before, after):
    found = known(**options)
    assert (found["before"], found["after"]) == (before, after)
    assert {(late, early) for late in after for early in before} <= found["forbidden"]


def test_only_plain_names_count_as_named(known):
    found = known(before=["pre_*"], after="post [mg]", knowledge={"randomised": ["arm"]})
    assert (found["named"], found["randomised"]) == ({"post [mg]", "arm"}, {"arm"})
    assert {(name, "arm") for name in NAMES if name != "arm"} <= found["forbidden"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"before": "arm", "after": "arm"}, "both before and after"),
        ({"before": "arm", "knowledge": {"tiers": [["y"], ["arm"]]}}, "both before and after"),
        ({"after": "arm", "require": "arm"}, "both before and after"),
        ({"randomised": "arm", "knowledge": {"edges": [["y", "arm"]]}}, "was randomised"),
        ({"before": "*a*", "after": "pre_*"}, "'pre_a' matches a pattern of"),
        ({"before": "y"}, "cannot come before itself"),
        ({"before": "x*"}, "No column in use matches"),
        ({"before": "pre"}, "Did you mean"),
        ({"befor": "arm"}, "Did you mean 'before'"),
        ({"knowledge": "dag { a -> }"}, "ends in"),
        ({"knowledge": "dag { a ~ b }"}, "stray '~'"),
        ({"knowledge": "digraph { a -> }"}, "not valid DOT"),
        ({"knowledge": "dag { arm -> y -> pre_a -> arm }"}, "cycle"),
    ],
)
def test_what_cannot_hold_is_refused(known, options, message):
    with pytest.raises(firstcause.InputError, match=message):
        known(**options)


def test_a_pattern_may_not_cover_one_of_several_targets():
    with pytest.raises(firstcause.InputError, match="covers a target"):
        firstcause.discover_all(FRAME, ["y", "arm"], before="*")


def with_latent():
    graph = networkx.DiGraph([("a", "b c"), ("b c", "u"), ("u", "y"), ("u", "d")])
    graph.add_edges_from([("a", "d"), ("d", "a")])
    graph.nodes["u"]["latent"] = True
    return graph


@pytest.mark.parametrize(
    "graph",
    [
        with_latent(),
        'dag { bb="0,0,1,1" u [latent,pos="1,2"]\n "b c" <- a -- d; "b c" -> u -> {y d} }',
        'pdag { a -> "b c" -> {y d}\n y <-> d a -- d }',
        """// a comment
        digraph G { node [shape=box]; u [observed="no"]; a -> d [dir=none];
                    subgraph inner { a -> "b c" -> u } u -> {y d} }""",
    ],
    ids=["networkx", "dagitty", "bidirected", "dot"],
)
def test_each_language_states_the_same(graph, tmp_path):
    stated = read_statements(graph)
    assert set(stated.edges) == {("a", "b c"), ("b c", "y"), ("b c", "d")}
    assert stated.hidden == (("d", "y"),)
    assert len(stated.no_edges) == 4 * 3 - 3 - 2
    assert not {("a", "d"), ("d", "a")} & set(stated.no_edges)
    if isinstance(graph, str):
        (tmp_path / "graph.txt").write_text(graph)
        assert read_statements(tmp_path / "graph.txt") == stated


@pytest.mark.parametrize("form", [export.to_dagitty, export.to_dot, export.to_networkx])
def test_an_exported_graph_reads_back(form):
    odd = 'a "b" -> c\\'
    nodes = {"y": "target", odd: "parent", "größe": "undecided"}
    stated = read_statements(form(nodes, [Edge(odd, "y", 0.9, True), Edge("größe", "y", 1, False)]))
    assert stated.edges == ((odd, "y"),)
    assert set(stated.no_edges) == {("y", odd), (odd, "größe"), ("größe", odd)}
