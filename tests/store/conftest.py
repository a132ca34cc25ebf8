import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def frame():
    """x -> y -> z in three sites that move x and z."""
    rng = np.random.default_rng(0)
    site = np.repeat([0, 1, 2], 100)
    x = rng.normal(site, 1)
    y = x + rng.normal(size=300)
    z = y + rng.normal(2 * (site == 1), 1)
    return pd.DataFrame({"site": np.array(["a", "b", "c"])[site], "x": x, "y": y, "z": z}).round(3)


@pytest.fixture
def discover(command, frame, tmp_path):
    """Run `discover` on `frame`, saving in tmp_path/run."""
    frame.to_csv(tmp_path / "data.csv", index=False)

    def run(*more, out=tmp_path / "run"):
        fixed = ("--batch", "site", "--method", "evidence", "--out", out)
        return command("discover", tmp_path / "data.csv", *fixed, *more)

    return run


@pytest.fixture
def plain_pages(monkeypatch):
    """Skip drawing the reports, which is most of the time that a small run takes."""
    monkeypatch.setattr("firstcause.report.page.render_page", lambda result, _: result.summary)


@pytest.fixture
def snapshot():
    """Every file under a folder, with its bytes."""
    return lambda folder: {
        str(path.relative_to(folder)): path.read_bytes()
        for path in folder.rglob("*")
        if path.is_file()
    }


@pytest.fixture
def frozen(tmp_path):
    """A copy of the run saved in format 1, with rows to predict and what was predicted then."""
    return shutil.copytree(Path(__file__).parent / "format-1", tmp_path / "frozen")
