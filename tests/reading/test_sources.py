import bz2
import gzip
import io
import lzma
import sys
import zipfile

import numpy as np
import pandas as pd
import polars as pl
import pytest

from firstcause.core.errors import InputError


@pytest.fixture
def expected(frame, load, content):
    frame.loc[3, "dose"] = np.nan
    frame.loc[4, "colour"] = None
    found = content(load(frame, batch="site"))
    assert found["dose"][:3] == frame["dose"][:3].tolist()
    assert (found["dose"][3], found["colour"][4]) == (None, None)
    return found


def zipped(data):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("table.csv", data)
    return buffer.getvalue()


@pytest.mark.parametrize("pack", [bytes, gzip.compress, bz2.compress, lzma.compress, zipped])
def test_packed_files_and_standard_input(frame, expected, load, content, write, monkeypatch, pack):
    data = pack(frame.to_csv(index=False).encode())
    assert content(load(write(data, "data.bin"), batch="site")) == expected
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
    assert content(load("-", batch="site")) == expected


def test_parquet_and_xlsx(frame, expected, load, content, tmp_path):
    frame.set_axis(frame.index[::-1] ** 2).to_parquet(tmp_path / "t.parquet")
    frame.to_excel(tmp_path / "t.xlsx", index=False, startrow=2, startcol=1)
    for name in ("t.parquet", "t.xlsx"):
        assert content(load(tmp_path / name, batch="site")) == expected


@pytest.mark.parametrize(
    "convert",
    [
        pl.from_pandas,
        lambda frame: pl.from_pandas(frame).with_columns(pl.col("colour").cast(pl.Categorical)),
        lambda frame: pl.from_pandas(frame).lazy(),
        lambda frame: frame.convert_dtypes(),
        lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
        lambda frame: frame.astype(object),
        lambda frame: frame.astype({"colour": "category", "grade": "category", "site": "category"}),
        lambda frame: frame.set_index("site"),
        lambda frame: frame.to_dict("list"),
        lambda frame: frame.to_dict("records"),
        lambda frame: frame.to_records(index=False),
        lambda frame: [frame[:50], frame[50:].iloc[:, ::-1].rename(columns=str.upper)],
    ],
)
def test_tables_in_memory(frame, expected, load, content, convert):
    assert content(load(convert(frame), batch="site")) == expected


def test_arrays(rng, load):
    x = rng.normal(size=(30, 2))
    table = load(x, batch=["p", "q"] * 15)
    assert table.names == ["x0", "x1"]
    np.testing.assert_array_equal(table.columns[1].values, x[:, 1])
    assert table.batch.tolist() == [0, 1] * 15
    assert load([x, x + 1]).batch_names == ("1", "2")
    assert load(x.tolist()).names == ["x0", "x1"]


def test_the_source_is_left_alone(frame, load):
    before = frame.copy()
    load(frame, batch="site", missing={"dose": frame["dose"][0]}).columns[0].values[:] = 0
    pd.testing.assert_frame_equal(frame, before)


def test_one_file_a_batch_in_different_dialects(frame, load, content, write):
    first, second = frame[:60].drop(columns="site"), frame[60:].drop(columns="site")
    second = second.assign(colour=second["colour"].str.upper()).rename(columns=str.title)
    paths = [
        write(first.to_csv(index=False), "day 10.csv"),
        write(second.iloc[:, ::-1].to_csv(index=False, sep=";", decimal=","), "day 2.csv"),
    ]
    table = load(paths)
    found = content(table)
    assert table.batch_names == ("day 2", "day 10")
    assert found["@"] == ["day 10"] * 60 + ["day 2"] * 60
    assert found["dose"] == frame["dose"].tolist()
    assert [colour.lower() for colour in found["colour"]] == frame["colour"].tolist()
    assert len(table.columns[1].categories) == 3


def test_files_of_one_name_stay_apart(frame, load, write):
    text = frame.to_csv(index=False)
    assert len(load([write(text, "a/t.csv"), write(text, "b/t.csv")]).batch_names) == 2


def test_a_column_that_one_table_lacks_is_missing_there(frame, load, content):
    table = load({"a": frame[:60], "b": frame[60:].drop(columns="dose")})
    assert content(table)["dose"] == frame["dose"][:60].tolist() + [None] * 60
    assert "no column dose in table b" in table.warnings[0]


def test_sheets(frame, load, tmp_path):
    path = tmp_path / "book.xlsx"
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"Notes": ["See the other sheets"]}).to_excel(book, index=False)
        frame.to_excel(book, sheet_name="May", index=False)
        frame[:50].assign(z=frame["y"] ** 2).to_excel(book, sheet_name="June", index=False)
    with pytest.raises(InputError, match=r"'May' and 'June'.*sheet="):
        load(path)
    assert [load(path, sheet=sheet).n_rows for sheet in ("may", "3", 2)] == [120, 50, 120]
    assert load(path, targets=["z"]).n_rows == 50
    with pytest.raises(InputError, match="Did you mean 'June'"):
        load(path, sheet="Jun")


def test_a_stored_number_is_not_regrouped_by_typed_decimal_commas(load, content, tmp_path):
    pd.DataFrame({"a": [1.234, "2,5", "3,5"], "b": [1, 5, 2]}).to_excel(tmp_path / "t.xlsx")
    assert content(load(tmp_path / "t.xlsx", min_rows=1))["a"] == [1.234, 2.5, 3.5]


def test_two_batch_columns(frame, load, content):
    table = load(frame, batch=["site", "grade"])
    assert content(table)["@"] == (frame["site"] + " / " + frame["grade"].astype(str)).tolist()
    assert table.names == ["dose", "colour", "y"]


@pytest.mark.parametrize(
    "labels",
    [
        ["NA", "None", "x"],
        ["1.1", "1.10", "01"],
        ["9007199254740992", "9007199254740993", "3"],
        ["2024-01-01", "2024-01-02", "=1+1"],
    ],
)
def test_batch_labels_may_be_anything(frame, load, content, write, labels):
    path = write(frame.assign(site=labels * 40).to_csv(index=False))
    assert content(load(path, batch="site"))["@"] == labels * 40


def test_rows_without_a_batch_are_left_out(frame, load, content):
    frame.loc[[0, 7], "site"] = None
    table = load(frame, batch="site")
    assert table.rows.tolist() == [i for i in range(120) if i not in (0, 7)]
    assert content(table)["y"] == frame["y"].drop([0, 7]).tolist()
    assert "2 rows with no batch label" in table.warnings[0]


@pytest.mark.parametrize("labels", [str, object])
def test_a_categorical_reads_as_its_cells_do(frame, load, content, labels):
    frame.loc[[3, 50], "colour"] = None
    frame["grade"] = frame["grade"].map({1: "1", 2: "2.0", 3: " 2"})
    plain = load(frame, batch="site")
    for name in ("site", "colour", "grade"):
        # Categories that no row has, a number among them, play no part.
        categories = pd.Index(["7", *frame[name].dropna().unique(), "RED"], dtype=labels)
        frame[name] = pd.Categorical(frame[name], categories)
    coded = load(frame, batch="site")
    assert content(coded) == content(plain)
    assert coded.batch_names == plain.batch_names
    assert [c.categories for c in coded.columns] == [c.categories for c in plain.columns]
    assert (coded.notes, coded.warnings) == (plain.notes, plain.warnings)


def test_the_first_of_several_tables_may_have_no_rows(frame, load, content):
    assert content(load([frame[:0], frame], batch="site")) == content(load(frame, batch="site"))
