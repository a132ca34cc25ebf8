import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import stats

from firstcause.core.errors import InputError
from firstcause.simulation.examples import example
from firstcause.simulation.generate import simulate


def differing_batches(simulation, column):
    """Whether a categorical column's law given its parents depends on the batch."""
    frame = simulation.frame
    parents = [cause for cause, effect in simulation.truth.edges if effect == column]
    groups = [rows for _, rows in frame.groupby(parents, observed=True)] if parents else [frame]
    tests = [stats.chi2_contingency(pd.crosstab(rows["batch"], rows[column])) for rows in groups]
    return stats.chi2.sf(sum(t.statistic for t in tests), sum(t.dof for t in tests)) < 1e-5


@pytest.mark.parametrize("kind", ["categorical", "linear", "nonlinear", "mixed"])
def test_a_seed_settles_the_table(kind):
    first, again, other = (simulate(kind=kind, rows=20, seed=seed) for seed in (1, 1, 2))
    assert first.frame.equals(again.frame)
    assert first.truth == again.truth
    assert not first.frame.equals(other.frame)
    assert list(first.frame) == ["batch", "X0", "X1", "X2", "X3", "X4", "Y"]
    numeric = first.frame.select_dtypes(float).shape[1]
    assert numeric in {"categorical": [0], "mixed": range(1, 6)}.get(kind, [6])


@pytest.mark.parametrize("target_shift", ["none", "one", "all"])
def test_the_truth_names_exactly_the_mechanisms_that_differ(target_shift):
    simulation = simulate(shift_share=0.2, target_shift=target_shift, rows=3000, seed=3)
    shifts = simulation.truth.shifts
    assert len(simulation.truth.target_shifts_in) == {"none": 0, "one": 1, "all": 5}[target_shift]
    assert {bool(batches) for batches in shifts.values()} == {True, False}
    for column, batches in shifts.items():
        assert differing_batches(simulation, column) == bool(batches)


@pytest.mark.parametrize("options", [{"batches": 1}, {"shift_share": 0}, {"environments": 1}])
def test_batches_that_do_not_differ_have_no_shifts(options):
    assert not any(simulate(rows=2, **options).truth.shifts.values())


@pytest.mark.parametrize("hidden", [0, 3])
@pytest.mark.parametrize("seed", range(8))
def test_the_boundary_is_the_columns_that_nothing_else_separates(seed, hidden):
    simulation = simulate(nodes=9, hidden=hidden, rows=1, seed=seed)
    truth = simulation.truth
    graph = nx.DiGraph(truth.edges)
    graph.add_edges_from((cause, c) for cause, children in truth.hidden.items() for c in children)
    columns = set(simulation.frame) - {"batch", "Y"}
    graph.add_nodes_from(columns)
    needed = {c for c in columns if not nx.is_d_separator(graph, {"Y"}, {c}, columns - {c})}
    assert set(truth.markov_boundary) == needed
    assert set(truth.parents) == set(graph.predecessors("Y")) & columns != set()
    assert len(truth.hidden) == hidden


def test_names_and_spreads_do_not_give_away_the_causal_order():
    forward, wider = [], []
    for seed in range(60):
        simulation = simulate(nodes=8, kind="linear", batches=1, shift_share=0, rows=200, seed=seed)
        spread = simulation.frame.std(numeric_only=True)
        edges = [edge for edge in simulation.truth.edges if "Y" not in edge]
        forward += [cause < effect for cause, effect in edges]
        wider += [spread[cause] < spread[effect] for cause, effect in edges]
    assert 0.4 < np.mean(forward) < 0.6
    assert 0.4 < np.mean(wider) < 0.6


@pytest.mark.parametrize("count", [0, 8])
def test_the_targets_number_of_parents_can_be_set(count):
    for seed in range(10):
        truth = simulate(nodes=10, target_parents=count, kind="linear", rows=1, seed=seed).truth
        assert len(truth.parents) == count
        assert count or truth.children


@pytest.mark.parametrize("kind", ["categorical", "linear"])
def test_joint_parents_predict_nothing_alone(kind):
    simulation = simulate(joint=True, kind=kind, seed=1)
    frame = simulation.frame
    first, second, target = (frame[name] for name in (*simulation.truth.parents, "Y"))
    if kind == "linear":
        assert max(abs(first.corr(target)), abs(second.corr(target))) < 0.08
        assert (first * second).corr(target) > 0.5
    else:
        assert stats.chi2_contingency(pd.crosstab(first, target)).pvalue > 1e-3
        assert stats.chi2_contingency(pd.crosstab(second, target)).pvalue > 1e-3
        assert stats.chi2_contingency(pd.crosstab([first, second], target)).pvalue < 1e-100


def test_numeric_options_act():
    def residuals(**options):
        frame = simulate(graph="a -> Y", shift_share=0, seed=2, **options).frame
        straight = np.polyval(np.polyfit(frame.a, frame.Y, 1), frame.a)
        bent = np.polyval(np.polyfit(frame.a, frame.Y, 6), frame.a)
        return frame.Y - straight, frame.Y - bent

    straight, bent = residuals(kind="linear")
    assert bent.var() > 0.99 * straight.var()
    assert abs(stats.kurtosis(straight)) < 0.3
    assert stats.kurtosis(residuals(kind="linear", heavy_tails=1)[0]) > 3
    straight, bent = residuals(kind="nonlinear")
    assert bent.var() < 0.95 * straight.var()

    plain, scaled = (
        simulate(kind="linear", arbitrary_units=units).frame.drop(columns="batch")
        for units in (False, True)
    )
    np.testing.assert_allclose(plain.corrwith(scaled), 1)
    assert scaled.std().max() > 100 * scaled.std().min()


def test_new_rows_keep_the_environments_and_new_environments_keep_the_target():
    known = simulate(graph="a -> Y -> c", rows=2000, seed=4)

    def joined(other):
        first = [s.frame[s.frame["batch"] == s.frame["batch"][0]] for s in (known, other)]
        frame = pd.concat([first[0].assign(batch="old"), first[1].assign(batch="new")])
        return type(known)(frame.reset_index(drop=True), known.truth, known.model)

    more, unseen = known.new_rows(2000), known.new_environments(2, 2000)
    assert not more.frame.equals(known.frame)
    assert [differing_batches(joined(more), name) for name in "aYc"] == [False, False, False]
    assert [differing_batches(joined(unseen), name) for name in "aYc"] == [True, False, True]


def test_many_batches_share_a_few_environments():
    truth = simulate(batches=500, rows=2, environments=5).truth
    assert np.bincount(list(truth.environments.values())).tolist() == [100] * 5
    truth = simulate(batches=2000, rows=1, environment_weights=[9, 1]).truth
    assert np.mean(list(truth.environments.values())) == pytest.approx(0.1, abs=0.03)


def test_the_factorys_best_predictor_is_an_effect():
    factory = example("factory")
    truth = factory.truth
    correlations = factory.frame.corr(numeric_only=True)[truth.target].drop(truth.target)
    assert truth.children == [correlations.abs().idxmax()] == ["rework_minutes"]
    assert truth.parents == ["oven_temp", "supplier"]
    assert truth.target_shifts_in == []


def test_the_nestlings_are_one_batch_in_which_food_helps_until_there_is_plenty():
    nests = example("nestlings", rows=4000)
    frame = nests.frame
    assert (frame.year.nunique(), nests.truth.parents) == (
        1,
        ["brood_size", "caterpillars", "mites"],
    )
    scarce, plenty = frame[frame.caterpillars < 55], frame[frame.caterpillars > 75]
    assert scarce.mass.corr(scarce.caterpillars) > 0.3 > 3 * plenty.mass.corr(plenty.caterpillars)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"nodes": 1}, "nodes must be"),
        ({"rows": 0}, "rows must be"),
        ({"rows": 2.5}, "rows must be"),
        ({"batches": 10**12}, "Ask for fewer"),
        ({"seed": -1}, "seed must be"),
        ({"shift_share": float("nan")}, "shift_share must"),
        ({"kind": "liner"}, "Did you mean 'linear'"),
        ({"target_parents": 6}, "0 to 5 parents"),
        ({"graph": "a -> b -> a"}, "cycle"),
        ({"graph": "a -> "}, "Cannot read"),
        ({"graph": "batch -> Y"}, "another name"),
        ({"graph": "a -> b", "target": "c"}, "no node 'c'"),
        ({"graph": "a -> Y", "joint": True}, "two or more parents"),
        ({"environments": 3, "environment_weights": [1, 1]}, "as many weights"),
        ({"environment_weights": [0, 0]}, "not all 0"),
        ({"nodes": 30, "target_parents": 25}, "too large a table"),
    ],
)
def test_bad_options_name_their_cause(options, message):
    with pytest.raises(InputError, match=message):
        simulate(**options)
