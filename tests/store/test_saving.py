import errno
import hashlib
import json
import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import firstcause
from firstcause.api.load import load
from firstcause.core.errors import InputError


def test_a_run_holds_the_answer_and_its_origin(discover, tmp_path):
    done = discover("--target", "y", "--seed", "7", "--json")
    run = tmp_path / "run"
    assert (run / "result.json").read_text() == done.out
    assert pd.read_csv(run / "variables.csv", index_col="name").role.to_dict() == {
        "x": "parent",
        "z": "child",
    }
    saved = load(run)
    assert saved.to_dict() == json.loads(done.out)
    assert saved.to_html() == (run / "report.html").read_text(encoding="utf-8")
    manifest = saved.manifest
    assert (manifest["format"], manifest["version"]) == (1, firstcause.__version__)
    assert (manifest["settings"]["seed"], manifest["reading"]["batch"]) == (7, ["site"])
    digest = hashlib.sha256((tmp_path / "data.csv").read_bytes()).hexdigest()
    assert manifest["input"]["files"] == [{"name": "data.csv", "sha256": digest}]
    assert {path.name for path in run.iterdir()} == {*manifest["files"], "firstcause.json"}


def test_equal_input_gives_equal_bytes(discover, snapshot, tmp_path):
    discover("--target", "y")
    discover("--target", "y", out=tmp_path / "again")
    assert snapshot(tmp_path / "run") == snapshot(tmp_path / "again")


def test_the_hash_follows_the_data(frame, tmp_path, plain_pages):
    def hashed(data, name):
        result = firstcause.discover(data, "y", "site", "evidence", out=tmp_path / name)
        assert result == load(tmp_path / name)
        return load(tmp_path / name).manifest["input"]["sha256"]

    changed = frame.copy()
    changed.loc[5, "z"] += 0.001
    assert hashed(frame, "one") == hashed(frame.copy(), "two") != hashed(changed, "three")


def test_only_force_replaces_a_run(discover, snapshot, tmp_path, plain_pages):
    discover("--target", "y")
    before = snapshot(tmp_path / "run")
    refused = discover("--target", "z")
    assert (refused.status, refused.out) == (2, "")
    assert "--force" in refused.err
    assert snapshot(tmp_path / "run") == before
    assert discover("--target", "z", "--force").status == 0
    assert load(tmp_path / "run").target == "z"


def test_force_deletes_the_old_predictor_and_no_one_elses_file(discover, frozen, plain_pages):
    run = frozen / "run"
    (run / "notes.txt").write_text("mine")
    manifest = json.loads((run / "firstcause.json").read_text())
    manifest["files"] += ["notes.txt", "../rows.csv"]
    (run / "firstcause.json").write_text(json.dumps(manifest))
    assert discover("--target", "y", "--force", out=run).status == 0
    assert not (run / "predictor.safetensors").exists()
    assert (run / "notes.txt").read_text() == "mine"
    assert (frozen / "rows.csv").exists()


def test_a_strangers_file_is_never_overwritten(discover, snapshot, tmp_path):
    (tmp_path / "run").mkdir()
    (tmp_path / "run" / "report.html").write_text("mine")
    refused = discover("--target", "y", "--force")
    assert refused.status == 2
    assert "in the way" in refused.err
    assert snapshot(tmp_path / "run") == {"report.html": b"mine"}


@pytest.mark.parametrize("place", ["data.csv", "data.csv/run", "x" * 300])
def test_a_bad_folder_is_refused_before_reading(discover, tmp_path, monkeypatch, place):
    monkeypatch.setattr(
        "firstcause.api.options.load_table", lambda *_, **__: pytest.fail("it was read")
    )
    assert discover("--target", "y", out=tmp_path / place).status == 2


def test_a_refused_command_makes_no_folder(discover, tmp_path):
    assert discover("--target", "nothing").status == 2
    assert not (tmp_path / "run").exists()


def test_a_full_disk_leaves_the_old_run(discover, snapshot, tmp_path, monkeypatch, plain_pages):
    discover("--target", "y")
    before = snapshot(tmp_path / "run")
    room = [None] * 3

    def fsync(_):
        if not room:
            raise OSError(errno.ENOSPC, "No space left on device")
        room.pop()

    monkeypatch.setattr(os, "fsync", fsync)
    failed = discover("--target", "z", "--force")
    assert failed.status == 2
    assert "No space" in failed.err
    assert snapshot(tmp_path / "run") == before


@pytest.mark.parametrize("moves", [0, 1, 4, 6])
def test_a_move_cut_short_is_still_one_run(discover, tmp_path, monkeypatch, plain_pages, moves):
    discover("--target", "y")
    allowed, move = [None] * moves, Path.replace

    def replace(path, to):
        if not allowed:
            raise KeyboardInterrupt
        allowed.pop()
        return move(path, to)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", replace)
        assert discover("--target", "z", "--force").status != 0
    saved = load(tmp_path / "run")
    assert (saved.target, saved.to_html()) == ("z", saved.summary)
    assert discover("--target", "x", "--force").status == 0
    assert load(tmp_path / "run").target == "x"
    assert not list((tmp_path / "run").glob(".*"))


@pytest.mark.parametrize("name", ["firstcause.json", "result.json", "predictor.safetensors"])
@pytest.mark.parametrize("left", [None, b"", b"[]", b'{"format": 1}', slice(200)])
def test_damage_is_named(frozen, name, left):
    path = frozen / "run" / name
    if left is None:
        path.unlink()
    else:
        path.write_bytes(path.read_bytes()[left] if isinstance(left, slice) else left)
    with pytest.raises(InputError, match=f"damaged: {name}"):
        load(frozen / "run")


@pytest.mark.parametrize("manifest", ["{", '{"my": "settings"}', '{"format": 99, "files": []}'])
@pytest.mark.parametrize("targets", [("--target", "y"), ("--all-targets",)])
def test_force_needs_a_manifest_that_it_can_read(discover, snapshot, tmp_path, manifest, targets):
    run = tmp_path / "run"
    run.mkdir()
    (run / "firstcause.json").write_text(manifest)
    (run / "report.html").write_text("mine")
    before = snapshot(run)
    assert "in the way" in discover(*targets, "--force").err
    assert snapshot(run) == before


def test_force_replaces_a_run_whose_result_is_damaged(discover, frozen, plain_pages):
    (frozen / "run" / "result.json").write_text("{")
    assert discover("--target", "y", out=frozen / "run").status == 2
    assert discover("--target", "y", "--force", out=frozen / "run").status == 0
    assert load(frozen / "run").parents == ["x"]


@pytest.mark.parametrize("name", ["firstcause.json", "result.json"])
def test_a_newer_run_asks_for_an_upgrade(frozen, name):
    path = frozen / "run" / name
    path.write_text(json.dumps({**json.loads(path.read_text()), "format": 2}))
    with pytest.raises(InputError, match=r"newer.*Upgrade"):
        load(frozen / "run")


def test_reformatting_and_losing_the_page_do_no_harm(frozen):
    run = frozen / "run"
    before = load(run)
    document = json.loads((run / "result.json").read_text())
    (run / "result.json").write_text(json.dumps(document, indent=4), newline="\r\n")
    (run / "report.html").unlink()
    (run / "variables.csv").write_text("saved by a spreadsheet")
    assert load(run) == before
    assert before.summary in load(run).to_html()


def test_evidence_saves_and_loads_without_jax(discover, tmp_path):
    script = (
        "import sys, firstcause; from firstcause.api.load import load;"
        "firstcause.discover('data.csv', 'y', 'site', 'evidence', out='run');"
        "load('run')._repr_html_(); print('jax' in sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert done.stdout.strip() == b"False", done.stderr
