"""What must not change the answer of the evidence step."""

import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import firstcause

WORLDS = {
    "categorical": {"nodes": 12, "rows": 60, "shift_share": 0.4, "seed": 1},
    "mixed": {"kind": "mixed", "nodes": 4, "rows": 60, "batches": 3, "seed": 2},
    "thinned": {"kind": "nonlinear", "nodes": 3, "rows": 300, "batches": 3, "seed": 3},
}


def answer(frame, world):
    most = 300 if world == "thinned" else None
    result = firstcause.discover(frame, "Y", "batch", "evidence", max_rows=most)
    return result.variables[["role", "p_parent", "p_child", "p_boundary", "stable"]].sort_index()


def renamed(frame):
    def backwards(column):
        names = sorted(set(column), reverse=True)
        return column.astype(str).map({name: f"n{place}" for place, name in enumerate(names)})

    return frame.assign(
        **{name: backwards(frame[name]) for name in frame.select_dtypes(exclude="number")}
    )


def rescaled(frame):
    numbers = frame.select_dtypes("number")
    return frame.assign(**(numbers * np.resize([1e6, -0.001, 1.8], numbers.shape[1]) + 32))


@pytest.mark.parametrize("world", WORLDS)
def test_order_units_and_names_do_not_matter(world):
    frame = firstcause.simulate(**WORLDS[world]).frame
    expected = answer(frame, world)
    assert expected["p_boundary"].max() > 0.5
    for change in (
        lambda frame: frame.sample(frac=1, random_state=0),
        lambda frame: frame[frame.columns[::-1]],
        renamed,
        rescaled,
    ):
        # Rounding may move a probability by its last digit.
        pd.testing.assert_frame_equal(answer(change(frame), world), expected, rtol=0, atol=0.0011)


def test_equal_input_gives_equal_bytes_under_any_hash_seed_and_without_jax(tmp_path):
    firstcause.simulate(**WORLDS["mixed"]).frame.to_csv(tmp_path / "t.csv", index=False)
    program = (
        "import atexit, sys; from firstcause.cli.app import main;"
        "atexit.register(lambda: print('jax' in sys.modules)); main()"
    )
    arguments = "discover t.csv --target Y --batch batch --method evidence --json".split()  # noqa: SIM905
    first, second = (
        subprocess.run(
            [sys.executable, "-c", program, *arguments],
            cwd=tmp_path,
            env={**os.environ, "PYTHONHASHSEED": seed},
            capture_output=True,
            check=True,
        ).stdout
        for seed in "12"
    )
    assert first == second
    assert first.splitlines()[1:] == [b"False"]
