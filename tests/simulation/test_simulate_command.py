import json

import pandas as pd
import pytest

from firstcause.simulation.generate import simulate


@pytest.mark.parametrize(
    ("name", "read"),
    [("t.csv", pd.read_csv), ("t.tsv", pd.read_table), ("t.parquet", pd.read_parquet)],
)
def test_the_command_writes_what_python_returns(command, tmp_path, name, read):
    options = "--kind mixed --rows 7 --shift-share 0 --target-parents 0 --arbitrary-units --seed 3"
    done = command("simulate", *options.split(), "--out", tmp_path / name)
    expected = simulate(
        kind="mixed", rows=7, shift_share=0, target_parents=0, arbitrary_units=True, seed=3
    )
    assert done.status == 0
    written = read(tmp_path / name).astype(expected.frame.dtypes)
    pd.testing.assert_frame_equal(written, expected.frame)
    truth = json.loads((tmp_path / "t.truth.json").read_text())
    assert truth == json.loads(json.dumps(expected.truth.to_dict()))
    assert truth["format"] == 1


def test_the_example_names_its_causes(command, tmp_path):
    done = command("simulate", "--example", "factory", "--rows", 5, "--out", tmp_path / "f.csv")
    assert "oven_temp and supplier" in done.out
    assert len(pd.read_csv(tmp_path / "f.csv")) == 25


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--example", "factry"], "Did you mean 'factory'"),
        (["--example", "factory", "--nodes", 3], "Leave out --nodes"),
        (["--environment-weights", "a,b"], "as weights"),
        (["--network", "absent.bif"], "Cannot read"),
        (["--graph", "=1+1 -> Y"], "formula"),
    ],
)
def test_bad_input_gives_one_line_and_leaves_the_old_file(command, tmp_path, arguments, message):
    out = tmp_path / "t.csv"
    out.write_text("old")
    done = command("simulate", *arguments, "--out", out)
    assert (done.status, done.err.count("\n")) == (2, 1)
    assert message in done.err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_replacing_a_file_is_reported(command, tmp_path):
    arguments = ("simulate", "--rows", 5, "--out", tmp_path / "t.csv")
    assert command(*arguments).err == ""
    assert f"Replaced {tmp_path / 't.csv'} and " in command(*arguments).err
