"""A page gets passed around, so it holds no single cell, subject's name or rare category."""

import numpy as np
import pandas as pd
import pytest

import firstcause
from firstcause.report.timeline import trace_course


@pytest.fixture(scope="module")
def visits():
    rng, person = np.random.default_rng(0), np.arange(240) // 8
    ward = rng.choice(["north", "south"], 240).astype(object)
    ward[[3, 50, 99]] = "Secret_ward"
    frame = pd.DataFrame(
        {
            "patient": [f"Secret_{number}" for number in person],
            "visit": np.arange(240) % 8,
            "ward": ward,
            "dose": rng.normal(size=240),
        }
    )
    return frame.assign(y=2 * frame.dose + 3 * (ward != "north") + rng.normal(size=240))


@pytest.mark.parametrize("batch", [None, "patient"])
def test_no_subject_or_rare_category_is_named(visits, batch):
    known = {"subject": "patient", "time": "visit", "require": ["ward", "dose"]}
    page = firstcause.discover(visits, "y", batch, "evidence", **known).to_html()
    assert "south" in page
    assert "Secret" not in page


@pytest.mark.parametrize("n_rows", [23, 400])
def test_no_point_over_time_stands_for_fewer_than_five_rows(n_rows):
    rng = np.random.default_rng(1)
    frame = pd.DataFrame({"t": range(n_rows), "x": rng.normal(size=n_rows)})
    frame["y"] = rng.normal(size=n_rows)
    table = firstcause.discover(frame, "y", None, "evidence", time="t")._table
    points = trace_course(table, table.times, "y", ["blue"] * len(table.batch_names)).points
    assert (points["size"].min(), points["size"].sum()) == (5, n_rows)
    assert points["mean"].iloc[0] == pytest.approx(frame.y[: points["size"].iloc[0]].mean())
