"""Narrow encodings, denied folders and idle clusters."""

import io
import logging
import os
import sys

import pytest
from distributed import LocalCluster

import firstcause
from firstcause.cli.app import main
from firstcause.core import parallel
from firstcause.core.files import try_writing


@pytest.mark.parametrize("encoding", ["cp1252", "ascii"])
@pytest.mark.parametrize(
    "arguments",
    [
        ["discover", "--target", "Y", "--batch", "batch", "--method", "evidence"],
        ["tree", "--ignore", "batch"],
    ],
    ids=["discover", "tree"],
)
def test_output_escapes_what_its_encoding_lacks(tmp_path, monkeypatch, encoding, arguments):
    frame = firstcause.simulate(graph="ΔT -> Y, b -> Y", rows=200).frame
    frame.to_csv(tmp_path / "t.csv", index=False)
    redirected = io.TextIOWrapper(io.BytesIO(), encoding)
    monkeypatch.setattr(sys, "stdout", redirected)
    monkeypatch.setattr(sys, "argv", ["firstcause", *arguments, str(tmp_path / "t.csv")])
    with pytest.raises(SystemExit) as stopped:
        main()
    assert not stopped.value.code
    assert rb"\u0394T" in redirected.buffer.getvalue()


def test_the_command_line_library_enforces_required_arguments(command):
    done = command("tree")
    assert done.status == 2
    assert "Missing argument" in done.err


def test_a_folder_is_tried_once_and_left_as_it_was(tmp_path, monkeypatch):
    try_writing(tmp_path)
    assert not list(tmp_path.iterdir())
    tries = []

    def denied(*arguments):
        tries.append(arguments)
        raise PermissionError

    with monkeypatch.context() as patched:
        patched.setattr(os, "open", denied)
        with pytest.raises(PermissionError):
            try_writing(tmp_path)
    assert len(tries) == 1


def test_a_scheduler_without_workers_says_so_and_waits_for_one(monkeypatch, caplog):
    monkeypatch.setattr(parallel, "_SILENT_SECONDS", 0.05)
    settings = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_port": 0}
    with LocalCluster(n_workers=0, processes=False, protocol="tcp", **settings) as cluster:

        def start_a_worker(record):
            cluster.scale(1)
            return True

        monkeypatch.setattr(logging.getLogger("firstcause"), "filters", [start_a_worker])
        outcomes = parallel.run_tasks(abs, [-1, -2], scheduler=cluster.scheduler_address)
        assert list(outcomes) == [1, 2]
    assert caplog.text.count("has no workers") == 1
