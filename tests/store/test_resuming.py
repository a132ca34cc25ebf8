import json
import re

import pandas as pd
import pytest

from firstcause.api.load import load
from firstcause.core.errors import InputError
from firstcause.discovery import targets
from firstcause.store.save import subfolder_names

pytestmark = pytest.mark.usefixtures("plain_pages")


@pytest.fixture
def worked(monkeypatch):
    """The targets worked on. Putting a name in `worked.stop_at` interrupts that target once."""

    class Worked(list):
        stop_at = None

    seen, work = Worked(), targets.discover_table

    def watched(table, target, *more, **options):
        if target == seen.stop_at:
            seen.stop_at = None
            raise KeyboardInterrupt
        seen.append(target)
        return work(table, target, *more, **options)

    monkeypatch.setattr(targets, "discover_table", watched)
    return seen


def test_each_target_has_a_run_beside_the_combined_graph(discover, tmp_path):
    assert discover("--all-targets").status == 0
    run = tmp_path / "run"
    assert load(run, "Y") == load(run / "y")
    assert load(run, "z").parents == ["y"]
    edges = pd.read_csv(run / "edges.csv")
    assert set(zip(edges.cause, edges.effect, strict=True)) == {("x", "y"), ("y", "z")}
    assert '"x" -> "y"' in (run / "graph.dot").read_text()
    links = re.findall('href="(.*?)"', (run / "report.html").read_text(encoding="utf-8"))
    assert [(run / link).is_file() for link in links] == [True] * 3
    with pytest.raises(InputError, match="x, y and z"):
        load(run)


@pytest.mark.parametrize("more", [(), ("--force",), ("--json",)])
def test_repeating_an_interrupted_command_finishes_it(discover, worked, snapshot, tmp_path, more):
    whole = discover("--all-targets", *more, out=tmp_path / "whole")
    worked.stop_at = "z"
    assert discover("--all-targets", *more).status != 0
    assert load(tmp_path / "run", "y").parents == ["x"]
    with pytest.raises(InputError, match="Repeat"):
        load(tmp_path / "run", "z")
    worked.clear()
    resumed = discover("--all-targets", *more)
    assert worked == ["z"]
    assert resumed.out == whole.out
    assert snapshot(tmp_path / "run") == snapshot(tmp_path / "whole")


def test_a_finished_run_is_reused_mended_or_forced(discover, worked, snapshot, tmp_path):
    first = discover("--all-targets")
    before = snapshot(tmp_path / "run")
    worked.clear()
    assert (discover("--all-targets").out, worked) == (first.out, [])
    (tmp_path / "run" / "y" / "result.json").write_text("{")
    assert (discover("--all-targets").out, worked) == (first.out, ["y"])
    assert (discover("--all-targets", "--force").out, worked) == (first.out, ["y", "x", "y", "z"])
    assert snapshot(tmp_path / "run") == before


def test_other_settings_or_data_are_not_resumed(discover, frame, worked, snapshot, tmp_path):
    worked.stop_at = "y"
    discover("--all-targets")
    before = snapshot(tmp_path / "run")
    assert "--force" in discover("--all-targets", "--seed", "1").err
    frame[1:].to_csv(tmp_path / "data.csv", index=False)
    assert "--force" in discover("--all-targets").err
    assert snapshot(tmp_path / "run") == before


@pytest.mark.parametrize("new", [("--target", "y"), ("--target", "y", "--target", "x")])
def test_force_clears_old_targets_but_not_what_was_put_beside_them(discover, tmp_path, new):
    discover("--all-targets")
    run = tmp_path / "run"
    (run / "z" / "notes.txt").write_text("mine")
    assert discover(*new, "--force").status == 0
    assert [path.name for path in (run / "z").iterdir()] == ["notes.txt"]
    assert (run / "x").exists() == ("x" in new)
    assert load(run, "y").parents == ["x"]


def test_a_manifest_cannot_point_outside_its_folder(discover, tmp_path):
    discover("--target", "x", out=tmp_path / "other")
    discover("--all-targets")
    path = tmp_path / "run" / "firstcause.json"
    path.write_text(json.dumps({**json.loads(path.read_text()), "targets": {"x": "../other"}}))
    with pytest.raises(InputError, match="damaged"):
        load(tmp_path / "run", "x")
    assert discover("--all-targets", "--force").status == 2
    assert load(tmp_path / "other").target == "x"


def test_subfolders_are_safe_and_distinct_on_any_file_system():
    awkward = ["..", "../up", "a/b", "a\\b", "T", "t", "nul", "-rf", "report.html", "é" * 300, " "]
    names = subfolder_names([*awkward, "oven_temp", "温度"])
    assert len({name.casefold() for name in names.values()}) == len(names)
    assert all(re.fullmatch(r"\w[\w-]*-[0-9a-f]{8}", names[name]) for name in awkward)
    assert max(len(name.encode()) for name in names.values()) < 255
    assert (names["oven_temp"], names["温度"]) == ("oven_temp", "温度")
