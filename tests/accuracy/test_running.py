from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import firstcause
from benchmarks.accuracy.__main__ import main
from benchmarks.accuracy.cases import Problem, load_case
from benchmarks.accuracy.changes import changed
from benchmarks.accuracy.families import FAMILIES
from benchmarks.accuracy.limit import OutOfTime, cpu_limit
from benchmarks.accuracy.peers import PEERS, Inapplicable, Peer
from benchmarks.accuracy.preparation import prepared
from benchmarks.accuracy.records import Answer, Store
from benchmarks.accuracy.running import TRIAL_TABLES, Runner
from benchmarks.accuracy.tuning import chosen_setting


def test_the_command_resumes_and_redoes(tmp_path, capsys):
    common = ["--out", str(tmp_path), "--families", "paper", "--first-seed", "0"]
    stored = Store(tmp_path).path("paper", 0, "evidence")
    assert main([*common, "--methods", "evidence", "--tables", "1"]) == 0
    first = stored.read_text()
    assert main([*common, "--methods", "evidence", "--tables", "2"]) == 0
    assert stored.read_text() == first
    assert len(list(stored.parent.iterdir())) == 2

    stored.write_text("{")
    assert main([*common, "--report-only"]) == 2
    assert "Delete it" in capsys.readouterr().err
    assert main([*common, "--redo", "evidence", "--tables", "1"]) == 0
    assert "The paper's task" in capsys.readouterr().out


def test_missing_data_is_refused_before_any_work(tmp_path, capsys):
    assert main(["--out", str(tmp_path), "--families", "paper", "sachs"]) == 2
    assert "--data" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_a_group_runs_by_one_word(tmp_path, capsys):
    options = ["--out", str(tmp_path), "--methods", "evidence", "--tables", "1"]
    assert main([*options, "--families", "checks", "skewed", "--first-seed", "0"]) == 0
    printed = capsys.readouterr().out
    for text in ("200 batches", "Runs with any cause", "that logs flip", "Calibration of evidence"):
        assert text in printed
    assert "The paper's task" not in printed


def test_tuning_takes_the_best_option_of_each_part(tmp_path, monkeypatch):
    family = FAMILIES["counts"]
    truth = {
        len(p.frame): t["y"].parents for p, t in (load_case(family, s, None) for s in range(10))
    }

    def fussy(problem, setting):
        parents = truth.get(len(problem.frame), [])
        wrong = [part for part in setting.split(":") if part not in ("centred", "4")]
        return {"y": Answer([*parents, *wrong])}

    monkeypatch.setitem(PEERS, "flop", Peer("FLOP", "json", fussy))
    store = Store(tmp_path)
    Runner(store, None).run_peer(family, [1000], "flop")
    assert chosen_setting("flop", family, store) == "centred:4"
    assert store.load("counts", 1000, "flop@centred_4").status == "done"


@pytest.mark.parametrize("family", ["missing-cells", "formulas", "batch-constant"])
def test_peers_get_no_gaps_and_no_exact_relations(family):
    problem, _ = load_case(FAMILIES[family], 0, None)
    frame = prepared(problem, "").frame
    assert frame.shape == problem.frame.shape
    assert frame.notna().all(axis=None)
    numbers = frame.drop(columns=problem.categorical)
    within = numbers - numbers.groupby(frame["batch"]).transform("mean")
    assert np.linalg.eigvalsh(within.cov())[0] > 1e-6


@pytest.mark.parametrize("change", ["rows", "columns", "names"])
def test_a_change_alters_the_table_but_not_its_counts(change):
    problem, _ = load_case(FAMILIES["small"], 0, None)
    before, after = problem.frame, changed(problem, change, np.random.default_rng(0))[0].frame
    assert not after.equals(before)
    assert sorted(after.value_counts()) == sorted(before.value_counts())


def test_the_limit_stops_work_in_any_thread():
    def endless():
        with cpu_limit(0.01):
            while True:
                pass

    with ThreadPoolExecutor(1) as pool, pytest.raises(OutOfTime):
        pool.submit(endless).result()


def test_a_peer_that_finishes_nothing_is_spared_the_rest(tmp_path, monkeypatch):
    def refuse(problem, setting):
        raise Inapplicable("no")

    monkeypatch.setitem(PEERS, "icp", Peer("ICP", "json", refuse))
    store, seeds = Store(tmp_path), range(1000, 1010)
    Runner(store, None).run_peer(FAMILIES["small"], seeds, "icp")
    statuses = [record.status for record in store.load_all("small", seeds, "icp@0.05")]
    assert statuses == ["inapplicable"] * TRIAL_TABLES


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("peer", "setting", "kind"),
    [
        ("boss", "bdeu", "categorical"),
        ("boss-invariant", "cg:2", "linear"),
        ("flop", "contrasts:2", "linear"),
        ("gfci", "cg:2:0.01:invariant", "linear"),
        ("cdnod", "chisq:0.01", "categorical"),
        ("hill-climbing", "bic-d:invariant", "categorical"),
        ("icp", "0.005", "linear"),
    ],
)
def test_each_peer_is_read_the_right_way_round(peer, setting, kind):
    pytest.importorskip(PEERS[peer].module)
    frame = firstcause.simulate(graph="a -> y -> c", target="y", kind=kind, seed=1).frame
    problem = Problem(frame, "batch", ["y"], list(frame.select_dtypes("category")))
    assert PEERS[peer].run(problem, setting)["y"].parents == ["a"]
