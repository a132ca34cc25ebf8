"""No command replaces a file that it did not write."""

import pytest

from firstcause.core.errors import InputError
from firstcause.core.files import check_output, write_output


def test_a_command_replaces_its_own_output_until_that_is_edited(tmp_path):
    path = tmp_path / "new" / "p.csv"
    for text in ("one", "two"):
        write_output("predict", {path: text})
        assert path.read_text() == text
    with pytest.raises(InputError, match="simulate did not write it"):
        check_output("simulate", [path])
    path.write_text("two, with my notes")
    with pytest.raises(InputError, match="in the way"):
        write_output("predict", {path: "three"})
    assert path.read_text() == "two, with my notes"


def test_a_copy_under_another_name_is_the_users(tmp_path):
    write_output("predict", {tmp_path / "p.csv": "one"})
    (tmp_path / "kept.csv").write_text("one")
    with pytest.raises(InputError, match="in the way"):
        write_output("predict", {tmp_path / "kept.csv": "two"})


def test_equal_content_is_no_obstacle(tmp_path):
    (tmp_path / "p.csv").write_text("same")
    write_output("simulate", {tmp_path / "p.csv": "same", tmp_path / "q.csv": "new"})
    assert (tmp_path / "q.csv").read_text() == "new"


@pytest.mark.parametrize("mine", ["t.csv", "t.truth.json"])
def test_simulate_writes_nothing_where_a_file_is_in_the_way(command, snapshot, tmp_path, mine):
    (tmp_path / mine).write_text("mine")
    refused = command("simulate", "--rows", 5, "--out", tmp_path / "t.csv")
    assert (refused.status, snapshot(tmp_path)) == (2, {mine: b"mine"})
    assert f"{mine} is in the way" in refused.err


def test_simulate_runs_again_with_another_seed(command, tmp_path):
    tables = set()
    for seed in (0, 1):
        assert not command(
            "simulate", "--rows", 5, "--seed", seed, "--out", tmp_path / "t.csv"
        ).status
        tables.add((tmp_path / "t.csv").read_text())
    assert len(tables) == 2
