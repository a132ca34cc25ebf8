import contextlib
import json
import os
import pty
import subprocess
import sys

import pytest

import firstcause


@pytest.fixture(scope="module")
def world():
    return firstcause.simulate(seed=3, rows=300)


@pytest.fixture
def table(world, tmp_path):
    world.frame.to_csv(tmp_path / "table.csv", index=False)
    return tmp_path / "table.csv"


@pytest.fixture
def discover(command, table):
    return lambda *more: command("discover", table, "--batch", "batch", *more)


@pytest.mark.parametrize("method", ["auto", "dynamics", "evidence"])
def test_json_follows_the_contract_and_equals_python(discover, world, method):
    done = discover("--target", "Y", "--method", method, "--json")
    document = json.loads(done.out)
    assert done.status == 0
    assert (document["format"], document["target"], document["status"]) == (1, "Y", "found")
    assert {"markov_boundary", "target_shifts_in", "warnings"} <= set(document)
    assert [each["name"] for each in document["variables"]] == [f"X{i}" for i in range(5)]
    assert all(
        (each["p_parent"] is None) == (method == "dynamics") for each in document["variables"]
    )
    if method == "evidence":
        assert document["dynamics"] is None
    else:
        assert document["dynamics"]["parents"]
    if method != "dynamics":
        assert document["parents"] == sorted(world.truth.parents)
    result = firstcause.discover(world.frame, target="Y", batch="batch", method=method)
    assert json.loads(json.dumps(result.to_dict())) == document


def test_the_terminal_gives_a_sentence_then_the_sizes(discover, world):
    done = discover("--target", "Y")
    assert done.out.startswith(f"Y is directly caused by {sorted(world.truth.parents)[0]}")
    for words in ("Direct causes", "95% interval", "P(cause)", "A hidden common cause"):
        assert words in done.out
    assert "transformer learned it" not in done.out
    assert "Read 1,500 rows in 5 batches" in done.err


def test_a_terminal_shows_progress_while_the_answer_stays_clean(table):
    reader, terminal = pty.openpty()
    program = [sys.executable, "-c", "from firstcause.cli.app import main; main()", "discover"]
    options = ["--target", "Y", "--batch", "batch", "--method", "evidence", "--json"]
    running = subprocess.Popen(
        [*program, table, *options],
        stdout=subprocess.PIPE,
        stderr=terminal,
        env={**os.environ, "TERM": "xterm"},
    )
    os.close(terminal)
    shown = b""
    with contextlib.suppress(OSError):
        while more := os.read(reader, 4096):
            shown += more
    os.close(reader)
    assert json.loads(running.communicate()[0])["status"] == "found"
    assert b"Weighing the evidence" in shown


def test_each_file_is_a_batch(command, world, tmp_path):
    for name, rows in world.frame.groupby("batch"):
        rows.drop(columns="batch").to_csv(tmp_path / f"{name}.csv", index=False)
    files = sorted(tmp_path.glob("*.csv"))
    done = command("discover", *files, "--target", "Y", "--method", "evidence", "--json")
    assert json.loads(done.out)["parents"] == sorted(world.truth.parents)


def test_several_targets_print_a_line_each_and_a_combined_graph(discover, world):
    lines = discover("--all-targets", "--method", "evidence", "--json").out.splitlines()
    alone = discover("--target", "X1", "--method", "evidence", "--json").out
    assert [json.loads(line)["target"] for line in lines] == list(world.frame.columns[1:])
    assert alone.rstrip("\n") in lines
    combined = discover("--target", "Y", "--target", "X1", "--method", "evidence").out
    assert [sorted(world.truth.parents)[0], "->", "Y"] in [
        line.split()[:3] for line in combined.split("The combined graph")[1].splitlines()
    ]


def test_names_stay_text_in_the_terminal(command, world, tmp_path):
    hostile = "[bold]:smile:\x1b[2J"
    world.frame.rename(columns={world.truth.parents[0]: hostile}).to_csv(
        tmp_path / "t.csv", index=False
    )
    done = command(
        "discover", tmp_path / "t.csv", "--target", "Y", "--batch", "batch", "--method", "evidence"
    )
    assert r"[bold]:smile:\x1b[2J" in done.out
    assert "\x1b" not in done.out + done.err


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["absent.csv", "--target", "yield"], "absent.csv"),
        (["t.csv", "--target", "yeild"], "Did you mean 'yield'?"),
        (["t.csv", "--target", "flat"], "flat"),
        (["t.csv"], "--target"),
        (["t.csv", "--target", "yield", "--fit-predictor"], "--out"),
    ],
)
def test_unusable_input_gives_one_line(command, tmp_path, monkeypatch, arguments, words):
    monkeypatch.chdir(tmp_path)
    rows = "".join(f"{i % 3},{i % 4},7\n" for i in range(30))
    (tmp_path / "t.csv").write_text(f"yield,dose,flat\n{rows}")
    done = command("discover", *arguments)
    assert (done.status, done.out, done.err.count("\n")) == (2, "", 1)
    assert words in done.err


def test_help_and_import_load_nothing_heavy():
    program = (
        "import atexit, sys; from firstcause.cli.app import main;"
        "heavy = {'jax', 'pandas', 'matplotlib', 'sklearn'};"
        "atexit.register(lambda: print(sorted(heavy & set(sys.modules)))); main()"
    )
    shown = subprocess.check_output([sys.executable, "-c", program, "--help"], text=True)
    assert shown.endswith("\n[]\n")


def test_help_lists_every_command_and_a_wrong_one_is_refused(command):
    shown = command("--help").out
    assert all(name in shown for name in ("discover", "predict", "tree", "simulate", "reproduce"))
    assert command("discovr").status == 2


def test_every_public_name_resolves():
    assert all(getattr(firstcause, name).__name__ == name for name in firstcause.__all__)


def test_the_factory_example_overrules_its_best_predictor():
    frame = firstcause.example("factory", rows=400).frame
    strength = frame.select_dtypes("number").corr()["defect_rate"].drop("defect_rate").abs()
    result = firstcause.discover(frame, "defect_rate", "line", "evidence")
    assert result.parents == ["oven_temp", "supplier"]
    assert result.variables.loc[strength.idxmax(), "role"] == "child"


COLOURS = ["blue", "green", "red"]


@pytest.mark.parametrize(
    ("file", "target", "batch", "linked", "sure"),
    [
        ("light-tunnel/measurements.csv", "current", "environment", COLOURS, set(COLOURS)),
        # Given Erk and the condition, PKA's link is as likely as not by the BIC.
        ("sachs/measurements.csv", "Akt", "condition", ["Erk", "PKA"], {"Erk"}),
    ],
)
def test_public_data(command, public_data, file, target, batch, linked, sure):
    options = ["--target", target, "--batch", batch, "--method", "evidence", "--json"]
    document = json.loads(command("discover", public_data / file, *options).out)
    ranked = sorted(document["variables"], key=lambda variable: -variable["p_parent"])
    assert sorted(variable["name"] for variable in ranked[: len(linked)]) == linked
    assert set(document["parents"]) <= set(linked)
    assert {each["name"] for each in ranked if each["p_linked"] > 0.9} == sure


def test_the_light_tunnel_s_sensors(public_data):
    file, targets = (
        public_data / "light-tunnel" / "measurements.csv",
        ["current", "ir_2", "angle_1"],
    )
    found = firstcause.discover_all(file, targets, "environment", "evidence")
    assert found["current"].parents == COLOURS
    assert set(COLOURS) < set(found["ir_2"].parents) <= {*COLOURS, "l_21", "l_22"}
    assert found["angle_1"].variables["p_linked"].idxmax() == "pol_1"
    assert found["angle_1"].variables.loc["pol_1", "role"] in ("parent", "undecided")


def test_a_patchy_column_does_not_hide_a_strong_link(public_data):
    file = public_data / "heart" / "four-sites.csv"
    result = firstcause.discover(file, "num", "site", "evidence", missing="chol=0")
    assert len(result.batches) == 4
    assert "cp" in result.markov_boundary
