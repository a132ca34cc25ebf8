"""One table gives one result, however it is stored."""

import datetime
import decimal
import zipfile
from dataclasses import replace

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyreadstat
import pytest
import xlwt

import firstcause
from firstcause.core.errors import InputError


def to_xls(frame, path):
    book = xlwt.Workbook()
    sheet = book.add_sheet("data")
    for i, row in enumerate([list(frame), *frame.to_numpy().tolist()]):
        for j, cell in enumerate(row):
            sheet.write(i, j, None if pd.isna(cell) else cell)
    book.save(path)


def to_labelled_sav(frame, path):
    codes, colours = pd.factorize(frame["colour"])
    labels = {"colour": dict(enumerate(colours))}
    pyreadstat.write_sav(frame.assign(colour=codes), path, variable_value_labels=labels)


WRITERS = {
    "xls": to_xls,
    "ods": lambda frame, path: frame.to_excel(path, index=False),
    "dta": lambda frame, path: frame.astype({"colour": "category"}).to_stata(
        path, write_index=False
    ),
    "118.dta": lambda frame, path: frame.to_stata(path, write_index=False, version=118),
    "sav": to_labelled_sav,
    "xpt": pyreadstat.write_xport,
    "jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "jsonl.gz": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "feather": lambda frame, path: frame.to_feather(path),
    "arrow": lambda frame, path: pl.from_pandas(frame).write_ipc(path),
}


@pytest.mark.parametrize("suffix", WRITERS)
def test_other_programs_files(frame, load, content, tmp_path, suffix):
    frame.loc[3, "dose"] = np.nan
    WRITERS[suffix](frame, tmp_path / f"t.{suffix}")
    path = (tmp_path / f"t.{suffix}").rename(tmp_path / "table")
    assert content(load(path, batch="site")) == content(load(frame, batch="site"))
    path.write_bytes(path.read_bytes()[:333])
    with pytest.raises(InputError):
        load(path, batch="site")


def test_a_partitioned_folder_has_its_partition_columns(frame, load, content, tmp_path):
    frame["site"] = frame["site"].map({"north": "01", "south": "001", "Zürich": "a b"})
    frame = frame.sort_values(["site", "grade"], kind="stable")
    frame.to_parquet(tmp_path / "lake", partition_cols=["site", "grade"])
    table = load(tmp_path / "lake", batch="site")
    assert content(table) == content(load(frame, batch="site"))
    assert table.schema["grade"].order == (1, 2, 3)


def test_every_kind_of_frame_gives_the_same_table(frame, load, content, rng, tmp_path):
    frame["recipe"] = pd.Categorical(np.arange(120) % 20 * 7)
    frame["size"] = pd.Categorical(rng.choice(list("SML"), 120), list("XSML"), ordered=True)
    frame["stars"] = pd.Categorical(rng.choice([1, 2, 5], 120), ordered=True)
    frame["setting"] = rng.choice([0.1, 0.7], 120).astype(np.float32)
    frame["card"] = pd.array(2**60 + rng.integers(3, size=120), "Int64")
    frame.loc[5, ["recipe", "size", "card"]] = None
    frame.index = pd.Index(rng.normal(size=120), name="stamp")
    expected = load(frame, batch="site")
    assert (len(expected.schema["recipe"].categories), expected.schema["recipe"].order) == (
        20,
        None,
    )
    assert expected.schema["size"].categories == ("S", "M", "L")
    assert (expected.schema["stars"].order, len(expected.schema["card"].categories)) == (
        (0, 1, 2),
        3,
    )
    frame.to_parquet(tmp_path / "t.parquet", row_group_size=50)
    frame.to_feather(tmp_path / "t.feather")
    for source in (pa.Table.from_pandas(frame), tmp_path / "t.parquet", tmp_path / "t.feather"):
        table = load(source, batch="site")
        columns = list(expected.schema.columns)
        if source == tmp_path / "t.parquet":  # The format does not store an order of numbers.
            columns[expected.index("stars")] = replace(expected.schema["stars"], order=None)
        assert (content(table), list(table.schema.columns)) == (content(expected), columns)
        assert load(source, targets=["stamp"]).names[-1] == "stamp"
    polars = pl.from_pandas(frame).with_columns(
        pl.col("recipe").cast(pl.Int64).cast(pl.String).cast(pl.Categorical)
    )
    assert content(load(polars, batch="site")) == content(expected)


def test_unusual_arrow_types(frame, load, content):
    codes = pa.array([0, 1, 2, None] * 30)
    extra = {
        "bytes": pa.array([b"\xff", b"a", b"a"] * 40),
        "lap": pa.array([1_500_000_000 * i + 1 for i in range(1, 121)], pa.time64("ns")),
        "holes": pa.DictionaryArray.from_arrays(codes, pa.array(["a", None, "b"])),
        "price": pa.array([decimal.Decimal(i * i) / 4 for i in range(120)]),
        "nothing": pa.nulls(120),
        "lists": pa.array([[i % 5] for i in range(120)]),
    }
    table = pa.table({"y": frame["y"], **extra})
    found = content(load(table))
    assert found["bytes"][:2] == ["\\xff", "a"]
    assert found["holes"][:4] == ["a", None, "b", None]
    assert (found["lap"][:2], found["price"][:2]) == ([1.5, 3], [0, 0.25])
    assert content(load(table.to_pandas(types_mapper=pd.ArrowDtype))) == found


@pytest.mark.parametrize(
    "labels",
    [
        range(5),
        [0.5, 1.5, 2.5, 3.5, 4.5],
        pd.date_range("2024-01-01", periods=5),
        pd.MultiIndex.from_tuples([("site", ""), ("x", 1), ("x", 2), ("x", 3), ("out", "y")]),
    ],
)
def test_a_frames_own_labels_name_its_columns(frame, labels):
    frame.columns = labels
    site, dose, colour, _, y = frame.columns
    result = firstcause.discover(frame, y, site, "evidence", ignore=colour, require=[dose])
    assert (len(result.variables), len(result.parents)) == (2, 1)
    assert len(result.to_dict()["batches"]) == 3


def test_tuple_labels_are_named_alike_when_stored(frame, load, content, tmp_path):
    labels = [("site", ""), ("x", "dose"), ("x", "it's"), ("x", "grade"), ("out", "y")]
    frame.columns = pd.MultiIndex.from_tuples(labels)
    frame.to_parquet(tmp_path / "t.parquet")
    for source in (pa.Table.from_pandas(frame), tmp_path / "t.parquet"):
        assert content(load(source, batch="site")) == content(load(frame, batch="site"))


def test_an_index_level_is_named_in_any_letter_case(frame, load, content):
    indexed = frame.set_index("site")
    for source in (indexed, pa.Table.from_pandas(indexed)):
        assert content(load(source, batch="Site")) == content(load(frame, batch="site"))


def test_long_codes_in_json_lines_keep_their_digits_beside_gaps(load, write):
    lines = [f'{{"y": {i * i}.5, "card": {10**17 + i % 2}}}' for i in range(20)]
    table = load(write("\n".join([*lines, '{"y": 0.25}'])))
    assert table.schema["card"].categories == (str(10**17), str(10**17 + 1))


@pytest.fixture
def book(frame):
    """A workbook with `frame` in its first sheet, sorted by site."""
    frame["site"] = sorted(frame["site"])
    book = openpyxl.Workbook()
    for row in [list(frame), *frame.to_numpy().tolist()]:
        book.active.append(row)
    return book


@pytest.fixture
def saved(book, tmp_path):
    def run():
        book.save(tmp_path / "t.xlsx")
        return tmp_path / "t.xlsx"

    return run


def test_merged_cells_fill_their_range(frame, book, saved, load, content):
    sheet = book.active
    sheet.insert_rows(1)
    sheet["A1"], sheet["A123"] = "The spring trial", "Source: the lab, 2024"
    for cells in ("A1:E1", "A3:A42", "A43:A82", "A83:A122", "A123:E123"):
        sheet.merge_cells(cells)
    assert content(load(saved(), batch="site")) == content(load(frame, batch="site"))


def test_a_stray_cell_far_outside_the_table_is_skipped(book, saved, load):
    book.active["XFD1000000"].number_format = "0.00"
    assert load(saved()).n_rows == 120
    book.active["XFD1000000"] = "stray"
    table = load(saved())
    assert (table.n_rows, len(table.columns)) == (120, 5)
    assert "far outside the table" in table.notes[0]


def test_a_workbooks_durations_are_seconds(book, saved, load, content):
    for row in range(2, 122):
        book.active.cell(row, 2, datetime.timedelta(minutes=row * row))
    assert content(load(saved()))["dose"] == [60 * row * row for row in range(2, 122)]


def test_formulas_without_a_value_are_named(book, saved, load):
    for row in range(2, 122):
        book.active.cell(row, 5, f"=B{row}*2")
    assert "120 formulas with no stored value, starting in E2" in load(saved()).warnings[0]
    with pytest.raises(InputError, match=r"has no values.*no stored value"):
        load(saved(), targets=["y"])


def test_a_sheet_for_each_batch(frame, load, content, tmp_path):
    frame = frame.sort_values("site")
    with pd.ExcelWriter(path := tmp_path / "t.xlsx") as book:
        pd.DataFrame({"Notes": ["One sheet a site"]}).to_excel(book, index=False)
        for site, rows in frame.groupby("site"):
            rows.drop(columns="site").to_excel(book, sheet_name=site, index=False)
    assert content(load(path, targets=["y"])) == content(load(frame, batch="site"))
    with pytest.raises(InputError, match=r"read them all with sheet='\*'"):
        load(path, batch="grade")
    assert load(path, batch="grade", sheet="*").n_rows == 120


@pytest.mark.parametrize("suffix", ["xlsx", "ods"])
def test_a_merged_cell_fills_its_range(frame, load, content, tmp_path, suffix):
    frame = frame.sort_values(["site", "dose"])
    frame.set_index(["site", "dose"]).to_excel(path := tmp_path / f"t.{suffix}")
    assert content(load(path, batch="site")) == content(load(frame, batch="site"))


def test_a_workbook_that_declares_no_types(frame, load, content, tmp_path):
    frame.to_excel(whole := tmp_path / "t.xlsx", index=False)
    with zipfile.ZipFile(whole) as source, zipfile.ZipFile(tmp_path / "bare.xlsx", "w") as bare:
        for name in source.namelist():
            bare.writestr(name, "<Types/>" if "Content_Types" in name else source.read(name))
    assert content(load(tmp_path / "bare.xlsx")) == content(load(frame))
