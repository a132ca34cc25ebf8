import io

import numpy as np
import pandas as pd
import pytest

import firstcause
from firstcause.api.load import load


def test_the_format_1_run_opens_and_predicts_as_it_did(frozen, command):
    """Never save this run again. A new format gets a new folder beside it."""
    saved = load(frozen / "run")
    assert (saved.target, saved.parents) == ("grade", ["oven_temp", "supplier"])
    assert saved.variables.role["rework_minutes"] == "child"
    assert saved.dynamics.norms.shape[1] == len(saved.variables)
    assert set(saved.effects.parent) == set(saved.parents)
    assert ("oven_temp", "grade") in saved.to_networkx().edges
    assert "directly caused by" in saved._repr_html_()
    done = command("predict", frozen / "run", frozen / "rows.csv")
    expected = pd.read_csv(frozen / "predictions.csv")
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(done.out)), expected, atol=1e-4)


def test_python_matches_columns_by_name_and_keeps_the_index(frozen):
    saved, expected = load(frozen / "run"), pd.read_csv(frozen / "predictions.csv")
    rows = pd.read_csv(frozen / "rows.csv")[["supplier", "oven_temp"]][::-1]
    assert saved.predict(rows).sort_index().tolist() == expected.prediction.tolist()
    np.testing.assert_allclose(
        saved.predict_proba(rows)["fail"].sort_index(), expected.p_fail, atol=1e-4
    )
    with pytest.warns(UserWarning, match="unseen category"):
        assert len(saved.predict(rows.assign(supplier="elm"))) == len(rows)


def test_a_context_is_a_table_or_a_pair(frozen, command):
    saved, rows = load(frozen / "run"), pd.read_csv(frozen / "rows.csv")
    known = rows.assign(grade="fail")
    known.to_csv(frozen / "known.csv", index=False)
    adapted = saved.predict_proba(rows, known)["fail"]
    assert adapted.mean() > saved.predict_proba(rows)["fail"].mean() + 0.1
    pair = (known.drop(columns="grade"), known.grade)
    np.testing.assert_allclose(saved.predict_proba(rows, pair)["fail"], adapted)
    done = command(
        "predict", frozen / "run", frozen / "rows.csv", "--context", frozen / "known.csv"
    )
    np.testing.assert_allclose(pd.read_csv(io.StringIO(done.out)).p_fail, adapted, atol=1e-5)


@pytest.mark.parametrize(
    ("name", "read"),
    [("p.csv", pd.read_csv), ("p.tsv", pd.read_table), ("p.parquet", pd.read_parquet)],
)
def test_out_writes_the_kind_of_file_that_it_names(frozen, command, name, read):
    done = command("predict", frozen / "run", frozen / "rows.csv", "--out", frozen / name)
    assert (done.status, done.out) == (0, "")
    assert read(frozen / name).prediction.tolist() == (
        pd.read_csv(frozen / "predictions.csv").prediction.tolist()
    )


@pytest.mark.parametrize(
    "name", ["rows.csv", "predictions.csv", "run/variables.csv", "run", "p.xlsx"]
)
def test_out_destroys_nothing(frozen, command, snapshot, name):
    before = snapshot(frozen)
    assert (
        command("predict", frozen / "run", frozen / "rows.csv", "--out", frozen / name).status == 2
    )
    assert snapshot(frozen) == before


def test_refusals_give_the_remedy(discover, command, frozen, tmp_path, plain_pages):
    discover("--target", "y")
    data = tmp_path / "data.csv"
    for run, remedy in (
        (tmp_path / "run", "--fit-predictor"),
        (tmp_path / "nowhere", "discover --out"),
        (frozen / "run", "lacks oven_temp"),
    ):
        done = command("predict", run, data)
        assert (done.status, done.out) == (2, "")
        assert remedy in done.err


def test_each_input_row_gets_a_line_and_far_values_a_warning(frozen, command):
    first = pd.read_csv(frozen / "rows.csv").iloc[0]
    usual = f"{first.supplier},{first.oven_temp}\n"
    text = f"supplier,oven_temp\n{usual},\n\n{usual}{first.supplier},1e6\nTotal,{first.oven_temp}\n"
    (frozen / "new.csv").write_text(text)
    done = command("predict", frozen / "run", frozen / "new.csv")
    chances = pd.read_csv(io.StringIO(done.out)).p_fail
    assert len(chances) == 6
    assert chances[0] == chances[3] != chances[1] == chances[2]
    assert "oven_temp is far outside its training range" in done.err
    assert "1e+06 in row 6" in done.err


def test_a_declared_order_is_saved_and_predicts(frame, tmp_path, plain_pages):
    grades = ["low", "mid", "high"]
    frame["x"] = pd.qcut(frame["x"], 3, labels=grades).astype(str)
    options = {"out": tmp_path, "fit_predictor": True, "ordered": {"X": grades}}
    firstcause.discover(frame, "y", "site", "evidence", require="x", **options)
    saved = load(tmp_path)
    assert saved.manifest["reading"]["ordered"] == {"x": grades}
    assert saved.predict(pd.DataFrame({"x": grades})).is_monotonic_increasing
