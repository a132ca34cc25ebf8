"""The command, its saved run and its report."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

import firstcause

FROZEN = Path(__file__).with_name("format-1")


def test_a_saved_run_holds_the_answer_and_keeps_names_as_text(command, tmp_path):
    rng, name = np.random.default_rng(0), "=<b>[red]$z$"
    z, arm = rng.normal(size=300), rng.choice(["placebo", "drug"], 300)
    frame = pd.DataFrame({name: z, "arm": arm, "y": z + (arm == "drug") + rng.normal(size=300)})
    frame.to_csv(table := tmp_path / "trial.csv", index=False)
    ask = ("effect", table, "--treatment", "arm", "--target", "y", "--before", name)
    printed = json.loads(command(*ask, "--json", "--out", run := tmp_path / "run").out)
    loaded = firstcause.load(run)
    assert loaded.to_dict() == printed == json.loads((run / "result.json").read_text())
    assert (printed["adjusted"], printed["contrasts"][0]["baseline"]) == ([name], "placebo")
    assert (run / "variables.csv").read_text().splitlines()[1].startswith("'=<b>")
    assert "<b>" not in loaded.to_html()
    assert f"Adjusted for {name}" in command(*ask).out
    assert "--force" in command(*ask, "--out", run).err


def test_a_run_of_format_1_opens_whole():
    run = firstcause.load(FROZEN)
    saved = json.loads((FROZEN / "result.json").read_text())
    assert {**run.to_dict(), "summary": ""} == {**saved, "summary": ""}
    assert len(run.groups) > 1
    assert run.to_html() == (FROZEN / "report.html").read_text(encoding="utf-8")
