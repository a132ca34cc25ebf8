"""Cells that look like numbers or like each other, but are codes, durations or ordered grades."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest

from firstcause.core.errors import InputError
from firstcause.reading.reuse import load_with_schema


@pytest.fixture
def read(frame, load, write):
    """A CSV file's table, whose column v cycles through `cells`."""

    def run(cells, **keywords):
        text = frame.assign(v=(cells * 120)[:120]).to_csv(index=False)
        return load(write(text), **keywords)

    return run


@pytest.mark.parametrize(
    "codes",
    [
        ["1.1", "1.10", "1.2", "1.1"],
        ["1.9", "1.10", "1.2", "1.9"],
        [f"2.{minor}" for minor in range(1, 13)],
        ["01", "001", "1", "1"],
        ["007", "012", "120", "007"],
        [f"8901410321111851072{last}" for last in "0121"],
        [f"{i}9014103211118510720" for i in range(1, 13)],
        ["AaBb", "AABB", "aabb", "AaBb"],
        ["AABB", "aabb", "aabb", "aabb"],
    ],
)
def test_codes_keep_their_spelling_in_training_and_after(read, content, codes):
    table = read(codes)
    assert content(table)["v"] == (codes * 120)[:120]
    assert content(load_with_schema({"v": codes}, table.schema, columns=["v"]))["v"] == codes


@pytest.mark.parametrize(
    ("known", "new"),
    [
        (["01", "001"], "1"),
        (["89014103211118510720", "89014103211118510721"], "89014103211118510722"),
        (["AaBb", "CcDd"], "AABB"),
    ],
)
def test_a_new_code_is_not_taken_for_a_known_one(read, content, known, new):
    table = load_with_schema({"v": [new]}, read(known).schema, columns=["v"])
    assert content(table)["v"] == [None]


def test_two_spellings_of_a_number_are_reported_and_can_be_united(read, content):
    assert read(["1.1", "1.10"]).schema["v"].categories == ("1.1", "1.10")
    assert "read as codes" in read(["1.1", "1.10"]).notes[0]
    assert content(read(["1.1", "1.10", "2", "3"], numeric="v"))["v"][:2] == [1.1, 1.1]
    assert read(["0.05", "0.1", "0.10", "2.0", "2"]).schema["v"].levels == (0.05, 0.1, 2)


SECONDS = [60 * i * i + i for i in range(1, 21)]


@pytest.mark.parametrize(
    "spell",
    [
        lambda s: f"{s // 60}:{s % 60:02}",
        lambda s: f"{s // 3600:02}:{s // 60 % 60:02}:{s % 60:02}",
        lambda s: str(pd.Timedelta(seconds=s)),
        lambda s: pd.Timedelta(seconds=s).isoformat(),
        lambda s: f"{s // 60}m {s % 60}s" if s > 100 else f"{s}s",
    ],
)
def test_durations_in_text_are_seconds(read, content, spell):
    assert content(read(list(map(spell, SECONDS))))["v"] == SECONDS * 6


def test_stored_durations_are_seconds(frame, load, content, tmp_path):
    frame["v"] = pd.to_timedelta(SECONDS * 6, unit="s")
    frame.to_parquet(tmp_path / "t.parquet")
    objects = frame.assign(v=[datetime.timedelta(seconds=s) for s in SECONDS * 6]).astype(object)
    arrow = frame.convert_dtypes(dtype_backend="pyarrow")
    for source in (frame, objects, arrow, pl.from_pandas(frame), tmp_path / "t.parquet"):
        assert content(load(source))["v"] == SECONDS * 6


def test_times_of_day_are_durations_on_request(read, content):
    cells = [f"{hour}:30" for hour in range(6, 21)]
    assert "times of day" in read(cells).set_aside[0].reason
    assert content(read(cells, numeric="v"))["v"][0] == 390
    assert content(read([f"10:{7 * i % 30:02}:30" for i in range(30)]))["v"][0] == 36_030


def test_a_few_amounts_with_a_unit_are_ordered(read, content):
    table = read(["0.5 mg", "10 mg", "0.25 mg", "10 mg"])
    column = table.columns[-1]
    assert (column.categories, column.levels) == (("0.25 mg", "0.5 mg", "10 mg"), (0.25, 0.5, 10))
    assert content(table)["v"][:3] == ["0.5 mg", "10 mg", "0.25 mg"]


@pytest.mark.parametrize(
    "ordered", ['V=low, "mid, or so",high', {"v": ["low", "mid, or so", "high"]}]
)
def test_a_declared_order(read, content, ordered):
    table = read(["high", "LOW", "NA", "mid, or so"], ordered=ordered)
    column = table.columns[-1]
    assert (column.categories, column.levels) == (("low", "mid, or so", "high"), (0, 1, 2))
    assert column.values[:4].tolist() == [2, 0, -1, 1]
    (new,) = load_with_schema({"v": ["High", "low"]}, table.schema, columns=["v"]).columns
    assert (new.values.tolist(), new.levels) == ([2, 0], (0, 1, 2))


def test_numbers_may_be_ordered_downwards(frame, load):
    table = load(frame, ordered={"grade": [3, 2, 1]})
    assert table.columns[3].values.tolist() == (3 - frame["grade"]).tolist()
    (new,) = load_with_schema({"grade": [1.0, 3.0]}, table.schema, columns=["grade"]).columns
    assert new.values.tolist() == [2, 0]


@pytest.mark.parametrize(
    ("ordered", "message"),
    [
        ("v=low,high", "also has 'mid'.*Add each in its place"),
        ("v=low,mdi,high", "called 'mdi'. Did you mean 'mid'"),
        ("v=low,mid,high,low", "'low' twice"),
        ("v", "size=S,M,L"),
        (["v=low,mid,high", "V=high,mid,low"], "one list for v"),
        ({"v": {"low", "mid", "high"}}, "one list for v"),
        ("w=a,b", "no column 'w'"),
    ],
)
def test_a_bad_order_is_explained(read, ordered, message):
    with pytest.raises(InputError, match=message):
        read(["low", "mid", "high", "low"], ordered=ordered)


def test_which_columns_have_levels(frame, load):
    def levels(source, **keywords):
        table = load(source, **keywords)
        return table.columns[table.index("grade")].levels

    assert levels(frame.assign(grade=frame["grade"] ** 2)) == (1, 4, 9)
    assert levels(frame, categorical="grade") is None
    assert levels(frame.astype({"grade": "category"})) is None
    words = np.array(["", "low", "mid", "high"])[frame["grade"]]
    assert levels(frame.assign(grade=words)) is None
    enum = pl.Series(words.tolist(), dtype=pl.Enum(["none", "low", "mid", "high"]))
    table = load(pl.from_pandas(frame).with_columns(grade=enum))
    assert table.columns[3].levels == (0, 1, 2)
    assert table.columns[3].values.tolist() == (frame["grade"] - 1).tolist()
