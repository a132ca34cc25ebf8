"""Subtotals, labels that stand for the rows below them, and cells that cannot be right."""

import numpy as np
import pandas as pd
import pytest

from firstcause.core.errors import InputError


@pytest.mark.parametrize(
    ("label", "summary", "dialect"),
    [
        ("{} Total", "sum", {}),
        ("{} Total", "count", {}),
        ("{} Average", "mean", {}),
        ("Total", "sum", {}),
        ("Subtotal", "mean", {}),
        ("Summe {}", "sum", {"sep": ";", "decimal": ","}),
    ],
)
@pytest.mark.parametrize("grand", [False, True])
def test_subtotals_are_skipped(frame, load, content, write, label, summary, dialect, grand):
    frame, pieces = frame.sort_values("site").astype({"grade": "Int64"}), []

    def total(rows, name):
        return pd.DataFrame([{"site": name, **rows[["dose", "y"]].agg(summary).round(4)}])

    for site, rows in frame.groupby("site"):
        pieces += [rows, total(rows, label.format(site))]
    pieces += [total(frame, "Grand Total")] * grand
    table = load(write(pd.concat(pieces).to_csv(index=False, **dialect)), batch="site")
    assert content(table) == content(load(frame, batch="site"))
    assert any("subtotals in" in note and "row 42" in note for note in table.notes)


@pytest.mark.parametrize("labels", [["Total", "Shell", "BP"], ["hip", "hip total", "knee total"]])
def test_a_category_called_total_is_data(frame, load, content, write, rng, labels):
    frame["colour"] = rng.choice(labels, 120)
    assert content(load(write(frame.to_csv(index=False)))) == content(load(frame))


@pytest.mark.parametrize("kind", ["text", "category", "number"])
def test_a_label_on_the_first_row_of_each_batch(frame, load, content, write, kind):
    frame = frame.sort_values("site")
    if kind != "text":
        frame["site"] = (
            frame["site"].astype("category") if kind == "category" else np.arange(120) // 40
        )
    sparse = frame.assign(site=frame["site"].mask(frame["site"].duplicated()))
    source = write(sparse.to_csv(index=False)) if kind == "text" else sparse
    with pytest.raises(InputError, match=r"117 rows with no batch label.*site to fill_down="):
        load(source, batch="site")
    filled = load(source, batch="site", fill_down="site")
    assert content(filled) == content(load(frame, batch="site"))


@pytest.fixture
def ovens(frame, rng):
    return frame.assign(dose=rng.normal(1250, 30, 120).round(1))


@pytest.mark.parametrize("wrong", [12042.0, 120.4, -1204.2, 9.96921e36, -3.4e38, 2147483647])
def test_an_extreme_cell_is_missing_and_its_row_is_named(ovens, load, content, write, wrong):
    ovens.loc[3, "dose"] = np.nan
    expected = content(load(ovens, batch="site"))
    ovens.loc[3, "dose"] = wrong
    table = load(write(ovens.to_csv(index=False)), batch="site")
    assert content(table) == expected
    (warning,) = table.warnings
    assert "row 5 of" in warning


def test_a_fill_value_may_be_frequent_or_among_few_numbers(frame, load):
    frame = frame.assign(grade=frame["grade"].astype(float).mask(frame.index % 2 == 1, 9.96921e36))
    table = load(frame)
    assert table.schema["grade"].categories == ("1", "2", "3")
    assert "fill value in 60 rows, first in row 1" in table.warnings[0]


def test_an_extreme_cell_stays_on_request(ovens, load, content):
    ovens.loc[3, "dose"] = 12042
    table = load(ovens, numeric="dose")
    assert (content(table)["dose"][3], len(table.warnings)) == (12042, 1)


def test_a_spike_that_shows_in_other_columns_stays(ovens, load, content):
    ovens.loc[3, ["dose", "y"]] = 12042, 90
    assert content(load(ovens))["dose"][3] == 12042


@pytest.mark.parametrize("rows", [200, 2000])
def test_heavy_tails_lose_nothing(load, rng, rows):
    draws = (
        lambda: rng.standard_cauchy(rows),
        lambda: rng.lognormal(0, 2.5, rows),
        lambda: rng.pareto(1, rows),
        lambda: rng.exponential(5, rows) * (rng.random(rows) < 0.1),
    )
    for draw in draws:
        for _ in range(20):
            (column,) = load({"v": draw()}).columns
            assert column.n_observed == rows


def test_models_called_max_are_not_summaries(frame, load, write):
    frame["colour"] = ["Pro", "Air"] * 58 + ["Pro", "Pro Max", "Air", "Air Max"]
    frame.loc[118, "colour"] = "Pro"
    assert load(write(frame.to_csv(index=False))).n_rows == 120
