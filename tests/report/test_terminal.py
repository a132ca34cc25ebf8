import re

import pytest

from firstcause.cli.terminal import print_table, remark, say

NAME = "mean-concave_points_of_the_worst_nucleus"


@pytest.fixture
def screen(monkeypatch, capsys):
    """The lines that were printed on a terminal of 60 columns."""
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "60")
    return lambda: re.sub("\x1b\\[[0-9;]*m", "", "".join(capsys.readouterr())).splitlines()


def test_a_narrow_terminal_breaks_no_name_and_loses_no_cell(screen):
    say(f"The best lead of all the columns here is {NAME}.")
    print_table(["column", "lag", "size", "interval"], [[NAME, "", "+1.5", "+1.000 to +2.000"]])
    remark("note", f"It would be as well to check {NAME}.")
    lines = screen()
    assert max(map(len, lines)) <= 60
    assert sum(NAME in line for line in lines) == 3
    assert "    interval: +1.000 to +2.000" in lines
    assert not any("lag" in line for line in lines)


def test_cells_line_up_and_escapes_are_spelled_out(screen):
    print_table(["column", "size"], [["温度", "+1"], ["\x1b[2J", "+100"]], right=["size"])
    assert screen() == ["  column   size", "  温度       +1", r"  \x1b[2J  +100"]


def test_optional_columns_go_only_while_the_table_is_too_wide(screen):
    row = [NAME, "1234567", "1234567", "1234567"]
    shown = print_table(["column", "a", "b", "c"], [row], optional=["b", "a"])
    assert (shown, len(screen())) == (["column", "a", "c"], 2)
