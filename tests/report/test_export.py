import re
import shutil
import subprocess
from dataclasses import replace
from xml.etree import ElementTree

import networkx
import pytest

from firstcause.core.errors import InputError
from firstcause.core.text import printable
from firstcause.discovery.answer import Edge


def test_the_graph_is_a_dag_of_the_answer(factory):
    graph = factory.to_networkx()
    assert networkx.is_directed_acyclic_graph(graph)
    assert sorted(graph.predecessors("defect_rate")) == ["oven_temp", "supplier"]
    assert graph.nodes["rework_minutes"]["role"] == "child"
    assert graph.edges["oven_temp", "defect_rate"]["probability"] > 0.75
    assert "humidity" not in graph


def test_the_batch_points_at_the_mechanisms_that_it_changes(factory):
    graph = factory.to_networkx(batch="line")
    assert graph.has_edge("line", "oven_temp")
    assert not graph.has_edge("line", "defect_rate")
    assert set(networkx.parse_gml(networkx.generate_gml(graph)).edges) == set(graph.edges)
    with pytest.raises(InputError, match="batch column"):
        factory.to_networkx(batch="crew")


def test_an_open_link_is_never_passed_off_as_an_arrow(factory):
    unsure = replace(factory, _edges=[Edge("crew", "defect_rate", 0.9, False)])
    assert not unsure.to_networkx().edges
    assert "->" not in unsure.to_dot()
    assert len(unsure.to_networkx(undecided=True).edges) == 2
    assert "dir=none" in unsure.to_dot(undecided=True)


def test_a_required_edge_is_marked_as_given(factory):
    edges = [Edge("oven_temp", "defect_rate", 1.0, True, True)]
    edges += [Edge("supplier", "defect_rate", 0.8, True)]
    stated = replace(factory, _edges=edges)
    assert networkx.get_edge_attributes(stated.to_networkx(), "assumed") == {
        ("oven_temp", "defect_rate"): True,
        ("supplier", "defect_rate"): False,
    }
    assert '"oven_temp" -> "defect_rate" [label="given"]' in stated.to_dot()
    labels = re.findall('<text class="chance.*?>(.*?)<', stated.to_html())
    assert {"given", "0.80"} <= set(labels)


@pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz's dot is not on PATH")
def test_graphviz_draws_hostile_names_as_written(hostile):
    done = subprocess.run(["dot", "-Tsvg"], input=hostile.to_dot().encode(), capture_output=True)
    groups = list(ElementTree.fromstring(done.stdout).iterfind(".//{*}g[@class]"))
    graph = hostile.to_networkx()
    drawn = [group.find("{*}text").text for group in groups if group.get("class") == "node"]
    assert sorted(drawn) == sorted(map(printable, graph))
    assert sum(group.get("class") == "edge" for group in groups) == len(graph.edges)
