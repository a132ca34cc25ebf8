import pytest

from benchmarks.accuracy.ablation import evaluate
from benchmarks.accuracy.calibration import reliability
from benchmarks.accuracy.cases import Expected, load_case
from benchmarks.accuracy.families import FAMILIES
from benchmarks.accuracy.graphs import boundary_in, compelled
from benchmarks.accuracy.records import Answer, Record, Store
from benchmarks.accuracy.rows import Row
from benchmarks.accuracy.scoring import ceiling, chances, rand_indices, score
from benchmarks.accuracy.trust import flips

TRUTH = {"y": Expected(["a", "b"], ["a", "b", "c"], ["a"])}


def record(answer, seed=0, method="auto", status="done", truth=TRUTH):
    return Record("paper", seed, method, status, 1.0, truth, {"y": answer} if answer else {})


def test_scores_match_a_case_worked_out_on_paper():
    found = score(
        [
            record(Answer(["a", "b"], [], ["a", "b", "c"])),
            record(Answer(["a", "c"], ["b"], ["a", "b"])),
            record(None, status="timeout"),
        ]
    )
    assert (found.tables, found.unfinished) == (3, 1)
    assert found.f1 == pytest.approx((1 + 0.5 + 0) / 3)
    assert found.lenient_f1 == pytest.approx((1 + 0.8 + 0) / 3)
    assert found.boundary_f1 == pytest.approx((1 + 0.8 + 0) / 3)
    assert found.precision == pytest.approx(3 / 4)
    assert found.wrong_runs == pytest.approx(1 / 3)
    assert found.undecided == pytest.approx(1 / 6)


def test_without_parents_silence_is_right_but_a_timeout_is_not():
    none = {"y": Expected([], ["c"], [])}
    silent = record(Answer(), truth=none)
    assert score([silent]).f1 == 1
    assert score([record(Answer(["c"]), truth=none)]).f1 == 0
    assert score([silent, record(None, status="timeout", truth=none)]).f1 == 0.5


def test_the_edges_of_several_targets_are_pooled():
    truth = {"y": Expected(["a", "b", "c"], []), "z": Expected(["a"], [])}
    answers = {"y": Answer(["a", "b", "c"]), "z": Answer(["b"])}
    found = score([Record("sachs", 0, "auto", "done", 1.0, truth, answers)])
    assert (found.f1, found.wrong_runs) == (0.75, 0.5)


def test_the_ceiling_names_only_what_shifts_and_colliders_orient():
    chain = [("a", "y"), ("y", "c")]
    assert compelled(chain, {"a": (), "y": (), "c": ()}) == []
    assert compelled(chain, {"a": (), "y": (), "c": ("b1",)}) == [("y", "c")]
    assert compelled(chain, {"a": ("b1",), "y": (), "c": ()}) == chain
    diamond = [("t", "a"), ("t", "b"), ("t", "h"), ("a", "h"), ("b", "h")]
    assert compelled(diamond, dict.fromkeys("tabh", ())) == diamond[2:]
    assert ceiling([record(Answer())]) == pytest.approx(2 / 3)


def test_the_boundary_holds_spouses_but_no_grandparent():
    assert boundary_in([("a", "y"), ("y", "c"), ("s", "c"), ("g", "a")], "y") == ["a", "c", "s"]


def test_calibration_counts_each_column_in_its_bin():
    bins = reliability(chances([record(Answer(p_parent={"a": 1.0, "b": 0.5, "c": 0.5, "d": 0}))]))
    assert bins[["said", "share", "columns"]].to_numpy().tolist() == [
        [0, 0, 1],
        [0.5, 0.5, 2],
        [1, 1, 1],
    ]
    assert bins["tenth"].tolist() == [0, 5, 9]


def test_probabilities_match_a_case_worked_out_on_paper():
    found = score(
        [
            record(Answer(p_parent={"a": 0.95, "c": 0.9, "d": 0.9, "b": 0.6})),
            record(Answer(p_parent={"a": 0.9, "c": 0.5})),
        ]
    )
    assert (found.sure_wrong_runs, found.sure_claims, found.sure_right) == (1, 4, 2)
    assert found.likely_f1 == pytest.approx((4 / 6 + 2 / 3) / 2)
    # The second run set b aside, which ranks it last.
    assert found.average_precision == pytest.approx(((1 + 2 / 4) / 2 + (1 + 2 / 3) / 2) / 2)
    assert score([record(Answer(["a"]))]).sure_wrong_runs is None


def test_environments_are_scored_whatever_their_order():
    truth = {"y": Expected([], [], environments={"p": 0, "q": 0, "r": 1, "s": 1})}
    groupings = [[["s", "r"], ["q", "p"]], [["p", "q", "r", "s"]], None]
    assert rand_indices([record(Answer(environments=g), truth=truth) for g in groupings]) == [1, 0]


def test_an_arrow_flips_only_if_it_was_sure_and_is_reversed():
    one = Answer(p_parent={"a": 0.95, "b": 0.95, "c": 0.8}, p_child={"d": 0.6})
    other = Answer(p_parent={"d": 0.9}, p_child={"a": 0.6, "b": 0.4, "c": 0.8})
    assert flips(one, other) == [True, False, True]


def test_any_function_can_be_scored():
    def everything(frame, target, batch):
        return dict.fromkeys(frame.columns.drop([target, batch]), 1.0)

    scores = evaluate(everything, ["counts", "drift", "many-parents"], range(2))
    assert scores.loc["many-parents", "f1"] == pytest.approx(2 * 20 / (20 + 29))
    assert scores.loc["messy", ["sure_wrong_runs", "runs"]].tolist() == [4, 4]


def test_a_loss_is_judged_on_the_tables_that_both_ran(tmp_path):
    store = Store(tmp_path)
    store.save(record(Answer(["a"]), seed=1000))
    store.save(record(Answer(["a", "b"]), seed=1001))
    store.save(record(Answer(["a", "b"]), seed=1000, method="boss@bdeu"))
    assert Row.load(store, FAMILIES["paper"], range(1000, 1002)).shortfalls("auto") == [
        "loses to BOSS, 0.67 to 1.00 on 1 of the tables",
    ]


@pytest.mark.parametrize(
    ("name", "targets", "edges"),
    [
        ("sachs", 11, 17),
        ("sachs-continuous", 11, 17),
        ("light-tunnel", 9, 39),
        ("monitoring-web", 10, 14),
        ("monitoring-storm", 8, 9),
    ],
)
def test_real_data_has_every_target_and_edge(public_data, name, targets, edges):
    problem, truth = load_case(FAMILIES[name], 0, public_data)
    assert len(problem.targets) == targets
    assert sum(len(one.parents) for one in truth.values()) == edges
