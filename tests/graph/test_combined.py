import io
from collections.abc import Mapping
from dataclasses import replace

import networkx
import numpy as np
import pandas as pd
import pytest

import firstcause
from firstcause.api.discoveries import Discoveries
from firstcause.cli.combined import print_combined
from firstcause.core.errors import InputError
from firstcause.discovery.answer import Edge
from firstcause.discovery.roles import NAMED, POSSIBLE
from firstcause.store.contents import combined_files


def links(results):
    return {
        f"{edge.cause} {'->' if edge.directed else '--'} {edge.effect}": edge.probability
        for edge in results.edges.itertuples()
    }


@pytest.fixture(scope="module")
def chain():
    return firstcause.simulate(graph="a -> y -> c", target="y", kind="linear", seed=1).frame


@pytest.fixture(scope="module")
def found(chain):
    return firstcause.discover_all(chain, batch="batch", method="evidence")


def test_the_result_is_a_mapping(found, made_up):
    assert isinstance(found, Mapping)
    assert (sorted(found), len(found)) == (["a", "c", "y"], 3)
    assert ("y" in found, "z" in found, found.get("z")) == (True, False, None)
    assert dict(found) == found.results == found
    assert made_up({("0", "a b"): 0.9})["a", "b"].parents == ["0"]


def test_a_small_table_keeps_each_targets_probabilities(found):
    for target, result in found.items():
        own = result.variables.p_parent
        np.testing.assert_allclose(found.adjacency.loc[own.index, target], own, atol=0.002)
    assert list(found.adjacency.index) == list(found.adjacency.columns) == list(found)
    assert list(found.edges) == ["cause", "effect", "probability", "directed", "assumed", "lag"]


def test_a_forbidden_cause_keeps_its_zero(chain):
    results = firstcause.discover_all(chain, batch="batch", method="evidence", forbid="a")
    assert results["a"].variables.p_child["y"] > 0
    assert not results.adjacency.loc["a"].any()


def test_the_batch_points_at_the_mechanisms_that_it_changes(found):
    changed = {target for target, result in found.items() if result.target_shifts_in}
    assert set(found.to_networkx(batch="batch").successors("batch")) == changed != set()
    with pytest.raises(InputError, match="batch column"):
        found.to_dot(batch="y")


@pytest.mark.parametrize(
    ("claims", "expected"),
    [
        ({"ab": 0.8, "ba": 0.1}, {"a -> b": 0.8}),
        ({"ab": 0.75, "ba": 0.251}, {"a -> b": 0.75}),
        ({"ab": 0.8, "ba": 0.9}, {"b -- a": 1}),
        ({"ab": 0.1, "ba": 0.3, "bc": 0.1}, {"b -- a": 0.4}),
        (
            {"ab": 0.9, "bc": 0.8, "ca": 0.95, "cb": 0.1},
            {"a -> b": 0.9, "b -- c": 0.9, "c -> a": 0.95},
        ),
        ({"ab": 0.8, "bc": 0.8, "ca": 0.9}, {"a -- b": 0.4, "b -- c": 0.4, "c -> a": 0.9}),
    ],
    ids=["arrow", "rounding", "both ways", "doubtful", "cycle", "cycle with a tie"],
)
def test_hand_computed_graphs(made_up, claims, expected):
    assert links(made_up({tuple(pair): chance for pair, chance in claims.items()})) == expected


@pytest.mark.parametrize("seed", range(12))
def test_any_claims_give_one_coherent_graph(made_up, random_claims, seed):
    claims = random_claims(10, 45, seed, decimals=1 + seed % 3)
    named = [pair for pair, chance in claims.items() if chance >= NAMED]
    assert not networkx.is_directed_acyclic_graph(networkx.DiGraph(named))
    results = made_up(claims)
    edges, matrix, graph = results.edges, results.adjacency, results.to_networkx()
    chances = matrix.stack()

    assert networkx.is_directed_acyclic_graph(graph)
    arrows = edges[edges.directed].set_index(["cause", "effect"]).probability
    assert arrows.to_dict() == chances[chances >= NAMED].to_dict()
    assert arrows.to_dict() == networkx.get_edge_attributes(graph, "probability")
    pairs = [frozenset(pair) for pair in zip(edges.cause, edges.effect, strict=True)]
    assert len(pairs) == len(set(pairs))
    assert set(pairs) >= {frozenset(pair) for pair, chance in claims.items() if chance >= POSSIBLE}
    assert (matrix + matrix.T).to_numpy().max() <= 1
    assert set(chances[chances != 0].index) <= set(claims)

    backwards = made_up(dict(reversed(claims.items())), targets=list(results)[::-1])
    pd.testing.assert_frame_equal(backwards.edges, edges)
    assert backwards.to_dot(undecided=True) == results.to_dot(undecided=True)


def test_a_column_that_was_no_target_is_judged_by_the_targets(made_up):
    claims = {("a", "y"): 0.9, ("y", "c"): 0.8, ("a", "c"): 0.9, ("far", "a"): 0.9}
    results = made_up(claims, targets=["y", "alone"])
    assert links(results) == {"a -> y": 0.9, "y -> c": 0.8}
    assert results.adjacency.shape == (5, 5)
    assert results.adjacency.loc["a", "c"] == 0
    roles = networkx.get_node_attributes(results.to_networkx(), "role")
    assert roles == {"a": "other", "alone": "target", "c": "other", "y": "target"}


def test_dummies_in_a_cycle_fare_alike(made_up):
    claims = {("y", "z"): 0.95}
    for dummy in ("d1", "d2", "d3"):
        claims |= {(dummy, "y"): 0.9, ("z", dummy): 0.8}
    opened = {link for link in links(made_up(claims)) if "--" in link}
    assert opened == {"z -- d1", "z -- d2", "z -- d3"}


def test_near_duplicates_keep_their_links_however_thinly_they_share(made_up):
    (result,) = made_up({("a", "y"): 0.15, ("b", "y"): 0.15}, targets=["y"]).values()
    shared = replace(result, _variables=[replace(v, role="undecided") for v in result._variables])
    assert links(Discoveries({"y": shared})) == {"a -- y": 0.15, "b -- y": 0.15}


def test_dynamics_gives_a_graph_without_probabilities(made_up):
    claims = {("a", "b"): 1, ("b", "a"): 1, ("b", "c"): 1, ("c", "untested"): 1}
    results = made_up(claims, targets=["a", "b", "c"], measured=False)
    assert links(results) == {"a -- b": None, "b -> c": None}
    assert results.adjacency.loc["b"].to_dict() == {"a": 0.5, "b": 0, "c": 1, "untested": 0}
    assert "label" not in results.to_dot(undecided=True)
    assert "Numbers are" not in results.to_html()


def test_an_assumed_edge_is_never_broken_nor_shown_as_a_finding(made_up, capsys):
    claims = {("a", "b"): 1.0, ("b", "a"): 0.9, ("b", "c"): 1.0, ("c", "a"): 1.0}
    results = made_up(claims, assumed={("a", "b")})
    assert links(results) == {"a -> b": 1, "b -- c": 0.5, "c -- a": 0.5}
    assert results.edges.assumed.tolist() == [True, False, False]
    assert results.to_networkx().edges["a", "b"]["assumed"]
    assert '"a" -> "b" [label="given"]' in results.to_dot()
    assert ">given</text>" in results.to_html()
    print_combined(list(results.values()))
    assert ["a", "->", "b", "given"] in map(str.split, capsys.readouterr().out.splitlines())


def test_an_edge_assumed_between_two_other_columns_is_kept(made_up):
    result = made_up({("b", "y"): 0.9, ("a", "y"): 0.0})["y"]
    results = Discoveries({"y": replace(result, _edges=[Edge("a", "b", 1.0, True, True)])})
    assert links(results) == {"a -> b": 1, "b -> y": 0.9}


def test_the_saved_files_hold_the_same_graph(made_up, random_claims):
    results = made_up(random_claims(6, 15, seed=0))
    files = combined_files(list(results.values()), {target: target for target in results})
    pd.testing.assert_frame_equal(
        pd.read_csv(io.BytesIO(files["edges.csv"]), dtype={"lag": "Int64"}), results.edges
    )
    assert files["graph.dot"].decode() == results.to_dot(undecided=True)
    assert files["report.html"].count(b'<path class="link') == len(results.edges)


def test_a_graph_may_have_no_edges(made_up, tmp_path):
    results = made_up({}, targets=["a", "b"])
    assert results.edges[results.edges.directed].shape == (0, 6)
    assert sorted(results.to_networkx()) == ["a", "b"]
    assert results.to_html(tmp_path / "page.html").encode() == (tmp_path / "page.html").read_bytes()
