"""The command, its saved run and its report."""

import json
import re
import shlex
import shutil
from pathlib import Path

import pytest

import firstcause

FROZEN = Path(__file__).with_name("format-1")
ASK = ("--target", "y", "--batch", "period", "--changed", "new")


def test_the_manual_prints_what_it_shows(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = (Path(__file__).parents[2] / "docs" / "explain.md").read_text()
    calls = re.findall(r"^\$ firstcause (.*)\n([^$`\n]*)", text, re.MULTILINE)
    assert any(shown for _, shown in calls)
    for arguments, shown in calls:
        done = command(*shlex.split(arguments))
        assert done.status == 0, done.err
        assert done.out.startswith(shown)


def test_a_saved_run_holds_the_answer_and_keeps_names_as_text(command, plant, tmp_path):
    name, table, run = "=<b>[red]$t$", tmp_path / "plant.csv", tmp_path / "run"
    plant(feed=3).rename(columns={"feed": name}).to_csv(table, index=False)
    done = command("explain", table, *ASK, "--json", "--out", run)
    printed, loaded = json.loads(done.out), firstcause.load(run)
    assert printed["causes"][0]["name"] == name
    assert loaded.to_dict() == printed == json.loads((run / "result.json").read_text())
    assert (run / "variables.csv").read_text().splitlines()[1].startswith("'=<b>")
    page = loaded.to_html()
    assert "<b>" not in page
    assert all(f'id="{part}"' in page for part in ("shares", "rows", "paths"))

    refused = command("explain", table, *ASK, "--out", run)
    assert (refused.status, "--force" in refused.err) == (2, True)
    assert "a run of explain" in command("predict", run, table).err
    assert f"comes from {name}, which ran" in command("explain", table, *ASK).out


def test_each_file_is_a_batch(command, plant, tmp_path):
    for period, rows in plant(temp=2).groupby("period"):
        rows.drop(columns="period").to_csv(tmp_path / f"{period}.csv", index=False)
    done = command("explain", tmp_path / "old.csv", tmp_path / "new.csv", "--changed", "new")
    assert done.out.startswith("The change is in temp, which ran 2")


def test_no_change_has_a_report_too(plant):
    result = firstcause.explain(plant(), None, "period", "new")
    assert "Nothing changed beyond the baseline" in result.to_html()


def test_a_run_of_format_1_opens_whole():
    run = firstcause.load(FROZEN)
    saved = json.loads((FROZEN / "result.json").read_text())
    assert list(run.causes.index[:2]) == ["oven_temp", "supplier"]
    assert run.causes.share.tolist() == [cause["share"] for cause in saved["causes"]]
    assert (run.status, run.elsewhere, run.changed) == ("changed", ["humidity"], ["week_8"])
    assert run.to_html() == (FROZEN / "report.html").read_text(encoding="utf-8")


def test_a_run_of_format_2_opens_whole():
    folder = FROZEN.with_name("format-2")
    run, saved = firstcause.load(folder), json.loads((folder / "result.json").read_text())
    assert {**run.to_dict(), "summary": ""} == {**saved, "summary": ""}
    assert run.to_html() == (folder / "report.html").read_text(encoding="utf-8")


def test_a_damaged_run(tmp_path):
    run = shutil.copytree(FROZEN, tmp_path / "run")
    (run / "report.html").unlink()
    assert "oven_temp" in firstcause.load(run).to_html()
    (run / "result.json").write_text('{"format": 1, "status": "changed"}')
    with pytest.raises(firstcause.InputError, match="damaged"):
        firstcause.load(run)
