"""What is left behind, and what is said, when a run is killed or runs out of room."""

import io
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from firstcause.core.files import atomic_path
from firstcause.report.spreadsheet import to_csv


def test_the_next_run_clears_a_killed_runs_scratch_folder(discover, tmp_path, plain_pages):
    stale, other = (tmp_path / "run" / f".firstcause-{end}" for end in ("0123456789ab", "notes"))
    for folder in (stale, other):
        folder.mkdir(parents=True)
        (folder / "result.json").write_text("{")
    assert discover("--target", "y").status == 0
    assert list((tmp_path / "run").glob(".*")) == [other]


def test_writing_a_file_clears_its_stale_scratch_copies(tmp_path):
    for name in (".0123456789ab.p[1].csv", ".0123456789ab.q.csv"):
        (tmp_path / name).write_text("half")
    with atomic_path(tmp_path / "p[1].csv") as scratch:
        scratch.write_text("whole")
    assert {path.name for path in tmp_path.iterdir()} == {"p[1].csv", ".0123456789ab.q.csv"}


@pytest.mark.parametrize("error", [MemoryError(), RuntimeError("RESOURCE_EXHAUSTED: 9 GB")])
def test_running_out_of_memory_gives_one_line(discover, monkeypatch, error):
    def fail(*_, **__):
        raise error

    monkeypatch.setattr("firstcause.api.options.load_table", fail)
    done = discover("--target", "y")
    assert (done.status, done.err.count("\n")) == (1, 1)
    assert "out of memory" in done.err


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_on_standard_output_gives_one_line():
    program = [sys.executable, "-c", "from firstcause.cli.app import main; main()", "--version"]
    with Path("/dev/full").open("w") as full:
        done = subprocess.run(program, stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "Cannot write the output" in done.stderr


def test_saved_tables_spell_out_control_characters():
    table = pd.DataFrame({"a\x07": ["\x1b[2Jx"]}, index=pd.Index(["b\rc"], name="row"))
    assert list(map(str.strip, io.StringIO(to_csv(table)))) == ["row,a\\x07", "b\\rc,\\x1b[2Jx"]


def test_another_order_is_another_run(discover, frame, tmp_path, plain_pages):
    frame["size"] = ["S", "M", "L", "M"] * 75
    frame["setting"] = frame["site"].map({"a": 1, "b": 4, "c": 9})
    frame.to_csv(tmp_path / "data.csv", index=False)
    assert discover("--all-targets", "--ordered", "size=S,M,L").status == 0
    assert {path.name for path in (tmp_path / "run").glob("*/")} == {"x", "y", "z", "size"}
    assert "Reusing" in discover("--all-targets", "--ordered", "size=S,M,L").err
    assert "cannot be resumed" in discover("--all-targets", "--ordered", "size=L,M,S").err
