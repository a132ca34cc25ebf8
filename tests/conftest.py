import os
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from firstcause.cli.app import main


@pytest.fixture(scope="session")
def public_data():
    """The folder of public data sets, which is not part of the repository."""
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("FIRSTCAUSE_DATA", default))
    if not folder.is_dir():
        pytest.skip("the public data sets are absent; set FIRSTCAUSE_DATA to their folder")
    return folder


@dataclass
class Finished:
    status: int
    out: str
    err: str


@pytest.fixture
def command(monkeypatch, capsys):
    """Run `firstcause ARGS...` in this process."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["firstcause", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        captured = capsys.readouterr()
        return Finished(stopped.value.code or 0, captured.out, captured.err)

    return run
