"""Saved files get passed around. No command saves a cell, a rare category or a subject's name."""

import json

import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import load_file

SALARY = 987654.5
SECRETS = ("secret", "555-0199", "987654", "987,654", "9.87654", "9.88e")


@pytest.fixture(scope="module")
def visits(tmp_path_factory):
    """Each odd cell of this file once drew a message that quoted it."""
    rng, person = np.random.default_rng(0), np.arange(400) // 10
    visit, dose = np.arange(400) % 10, rng.normal(size=400).round(2)
    frame = pd.DataFrame(
        {
            "patient": [f"Secret {chr(65 + n % 26)}{chr(97 + n // 26)}" for n in person],
            "period": np.where(visit < 7, "before", "after"),
            "visit": visit,
            "ward": rng.choice(["north", "south"], 400),
            "dose": dose + 2 * (visit >= 7),
            "salary": rng.normal(50_000, 5000, 400).round(1),
            "weight": rng.normal(70, 5, 400).round(1).astype(object),
        }
    )
    frame["y"] = (2 * frame.dose + 3 * (frame.ward == "south") + rng.normal(size=400)).round(2)
    frame.loc[[8, 59, 109], ["ward", "y"]] = "Secret ward", 25.0
    frame.loc[[4, 5], "ward"] = ["SECRET WARD", "Secret-ward"]
    frame.loc[[20, 31], "period"] = "Secret period"
    frame.loc[40, "salary"], frame.loc[41, "weight"] = SALARY, "call 555-0199"
    path = tmp_path_factory.mktemp("visits") / "visits.csv"
    path.write_text(f"Exported by Secret Agent\n\n{frame.to_csv(index=False)}")
    return path


@pytest.mark.parametrize(
    "arguments",
    [
        "discover --batch period --method evidence --require ward --require salary --fit-predictor",
        "discover --batch patient --subject patient --time visit --method evidence",
        "effect --treatment dose --batch period --subject patient",
        "effect --treatment ward --batch patient --subject patient --by patient",
        "explain --batch period --changed after",
    ],
)
def test_no_saved_file_holds_a_secret(visits, command, snapshot, tmp_path, arguments):
    name, *options = arguments.split()
    done = command(name, visits, "--target", "y", *options, "--out", tmp_path)
    assert done.status == 0, done.err
    saved = {name: text.decode("latin-1").lower() for name, text in snapshot(tmp_path).items()}
    assert json.loads(saved["result.json"])["target"] == "y"
    leaks = [
        (name, text[max(at - 80, 0) : at + 40])
        for name, text in saved.items()
        for at in map(text.find, SECRETS)
        if at >= 0
    ]
    assert not leaks
    if "--fit-predictor" in options:
        arrays = load_file(tmp_path / "predictor.safetensors").values()
        assert not any(np.isclose(array, SALARY).any() for array in arrays)
