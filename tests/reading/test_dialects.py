"""Write a table in a random dialect, and read it back."""

import csv
import gzip
import io
import json

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from firstcause.core.errors import InputError
from firstcause.reading.load import load_table
from firstcause.reading.options import ReadOptions
from firstcause.reading.read.raw import Reading
from firstcause.reading.read.sources import read_sources

WORDS = ["red", "dark green", "a, b", "semi;colon", 'say "hi"', "Zürich", "x|y", "€ zone", "it's"]
SEEDED = settings(
    max_examples=300,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
DIALECTS = st.fixed_dictionaries(
    {
        "delimiter": st.sampled_from(",;\t| "),
        "decimal": st.sampled_from(".,"),
        "thousands": st.booleans(),
        "encoding": st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"]),
        "newline": st.sampled_from(["\n", "\r\n", "\r"]),
        "quoting": st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
        "missing": st.sampled_from(["", "NA", "NaN", "n/a", "?", "null", "#N/A"]),
        "title": st.sampled_from(["", "Results\n\n", "# run 4, exported; today\n# by the lab\n"]),
        "extra": st.sampled_from(["", "row names", "empty column", "empty rows", "padding"]),
        "upper": st.booleans(),
        "gzip": st.booleans(),
    }
)


def random_table(seed):
    rng = np.random.default_rng(seed)
    rows = int(rng.integers(30, 60))
    columns = {"site": rng.choice(["north", "south side"], rows).tolist()}
    for i in range(rng.integers(1, 5)):
        kind = rng.integers(3)
        if kind == 0:
            cells = rng.choice(rng.choice(WORDS, 3, replace=False), rows).tolist()
        elif kind == 1:
            cells = rng.normal(0, 10.0 ** rng.integers(5), rows).round(2).tolist()
        else:
            cells = rng.choice(["1", "2", "3"], rows).tolist()
        columns[f"var {i}"] = [None if rng.random() < 0.05 else cell for cell in cells]
    order = rng.permutation(list(columns))
    return {str(name): columns[name] for name in order}


def written(columns, dialect):
    def spell(cell):
        if cell is None:
            return dialect["missing"] or ("NA" if dialect["delimiter"] == " " else "")
        if isinstance(cell, float):
            cell = f"{cell:,.2f}" if dialect["thousands"] else f"{cell:.2f}"
            cell = cell.translate(str.maketrans(".,", ",.")) if dialect["decimal"] == "," else cell
        return f" {cell} " if dialect["extra"] == "padding" else cell

    header = [name.upper() if dialect["upper"] else name for name in columns]
    rows = [list(map(spell, row)) for row in zip(*columns.values(), strict=True)]
    if dialect["extra"] == "row names":
        rows = [[str(number), *row] for number, row in enumerate(rows, 1)]
    if dialect["extra"] == "empty column":
        header, rows = [*header, ""], [[*row, ""] for row in rows]
    if dialect["extra"] == "empty rows":
        rows = [*rows[:5], [], *rows[5:], [""] * len(header)]
    text = io.StringIO()
    text.write(dialect["title"])
    style = {key: dialect[key] for key in ("delimiter", "quoting")}
    csv.writer(text, lineterminator="\n", **style).writerows([header, *rows])
    data = text.getvalue().replace("\n", dialect["newline"]).encode(dialect["encoding"])
    return gzip.compress(data) if dialect["gzip"] else data


@SEEDED
@given(seed=st.integers(0, 2**32), dialect=DIALECTS)
def test_every_dialect_reads_back(write, content, seed, dialect):
    columns = random_table(seed)
    table = load_table(write(written(columns, dialect)), batch="site")
    columns["@"] = columns.pop("site")
    assert {name.lower(): cells for name, cells in content(table).items()} == columns


PIECES = ["a", "b", "1", "2.5", "3,5", "NA", ",", ",", ";", "\t", " ", '"', "\n", "\n", "\r", "#"]


@SEEDED
@given(st.lists(st.sampled_from([*PIECES, "-", "é", "\0", "1e999", "%", "Total"]), max_size=40))
def test_any_text_gives_a_table_or_an_input_error(write, pieces):
    try:
        table = load_table(write("".join(pieces)), min_rows=1)
    except InputError:
        return
    assert all(len(column.values) == table.n_rows > 0 for column in table.columns)


def test_csv_spectrum(public_data):
    paths = sorted((public_data / "csv-spectrum").glob("*.csv"))
    assert len(paths) == 11
    for path in paths:
        (raw,) = read_sources(path, Reading(ReadOptions())).parts
        expected = json.loads(path.with_suffix(".json").read_text(encoding="utf-8"))
        found = {name: cells.to_pylist() for name, cells in raw.columns.items()}
        assert found == {key: [row[key] for row in expected] for key in expected[0]}, path.name


@pytest.mark.parametrize(
    "text",
    [
        "sep=;\na;b\n1.5;x\n2.5;y\n4.5;x\n",
        "'a','b'\n'1.5','x'\n'2.5','y'\n'4.5','x'\n",
        "a:b\n1.5:x\n2.5:y\n4.5:x\n",
        "  a    b\n1.5 \t x\n 2.5  y  \n4.5 x",
        'a, b\n1.5, "x"\n2.5, "y"\n4.5, "x"\n',
        "a,b\n1.5,x,\n2.5,y,\n4.5,x,\n",
        "a,b,\n1.5,x\n2.5,y\n4.5,x\n",
        "# a b\n1.5 x\n2.5 y\n4.5 x\n",
        "# a,b\n1.5,x\n2.5,y\n4.5,x\n",
        "a,b\n[mg],\n1.5,x\n2.5,y\n4.5,x\n",
        "a,b\n1.5,x\n# a comment\n2.5,y\n4.5,x\n",
        "a,b\n1.5,x\n2.5,y\na,b\n4.5,x\n",
        "a,b\n1.5,x\n2.5,y\n4.5,x\n8.5,Total\n",
        "a,b\n1.5,x\n2.5,y\n4.5,x\n\nSource: the lab\n",
        "a,b\n1.5,x\n2.5,y\n4.5,x\n(3 rows)\n",
        "a,b\n1.5,x\n2.5,y\n4.5,x\n\x1a",
        "Operator,Ann\nDevice,Scale\n\na,b\n1.5,x\n2.5,y\n4.5,x\n",
        ",,\n,a,b\n,1.5,x\n,2.5,y\n,4.5,x\n",
        "```csv\na,b\n1.5,x\n2.5,y\n4.5,x\n```\n",
        "| a | b |\n|---|---|\n| 1.5 | x |\n| 2.5 | y |\n| 4.5 | x |\n",
        "a;b\n1,5;x\n2,5;y\n4,5;x\n",
        "a b\n1,5 x\n2,5 y\n4,5 x\n",
    ],
)
def test_layouts(write, content, text):
    found = content(load_table(write(text), min_rows=1))
    assert found == {"@": ["all"] * 3, "a": [1.5, 2.5, 4.5], "b": ["x", "y", "x"]}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("dose\n1,5\n2,5\n3,25\n", {"dose": [1.5, 2.5, 3.25]}),
        ("colour\ndark red\nblue\ndark red\n", {"colour": ["dark red", "blue", "dark red"]}),
        ("my dose\n1.5\n2.5\n3.25\n", {"my dose": [1.5, 2.5, 3.25]}),
        ("0,1\n5,9\n7,2\n6,4\n", {"0": [5, 7, 6], "1": [9, 2, 4]}),
        ("y,400,402\n5,9,1\n7,2,3\n6,4,8\n", {"y": [5, 7, 6], "400": [9, 2, 4], "402": [1, 3, 8]}),
        ("5.5,9\n7,2\n6,4\n", {"x0": [5.5, 7, 6], "x1": [9, 2, 4]}),
        ("T,t\n5,9\n7,2\n6,4\n", {"T": [5, 7, 6], "t": [9, 2, 4]}),
    ],
)
def test_headers_and_single_columns(write, content, text, expected):
    assert content(load_table(write(text), min_rows=1)) == {"@": ["all"] * 3, **expected}


def test_the_named_columns_tell_a_header_from_a_title_as_wide(frame, write):
    path = write("Study,Trial,Lab,Smith,Draft\n" + frame.to_csv(index=False))
    table = load_table(path, batch="site", targets=["y"])
    assert (table.names, table.n_rows) == (["dose", "colour", "grade", "y"], 120)


def test_a_title_above_columns_that_end_early(frame, write):
    frame.loc[40:, ["dose", "colour", "grade"]] = None
    table = load_table(write("Study,5,,,\n" + frame.to_csv(index=False)))
    assert (table.names, table.n_rows) == (list(frame), 120)


def test_a_late_accent_and_a_named_encoding(write, content):
    path = write(("a,b\n" + "tea,1\n" * 9000 + "café,2\n").encode("cp1252"))
    assert content(load_table(path, positions=True))["a"][-1] == "café"
    path = write("a,b\n東,1\n西,2\n西,4\n".encode("shift_jis"))
    table = load_table(path, min_rows=1, options=ReadOptions(encoding="shift_jis"))
    assert content(table)["a"] == ["東", "西", "西"]


@pytest.mark.parametrize("word", ["°C", "±", "½", "‰", "™", "€", "µg/m³", "≥5", "㎡", "✅", "Å"])
@pytest.mark.parametrize("rows", [1, 3, 30])
def test_symbols_in_utf8_are_never_taken_for_another_encoding(write, word, rows):
    path = write(f"a;{word};c\n" + f"0.5;{word}x;-3\n" * rows)
    assert load_table(path, positions=True, min_rows=1).names == ["a", word, "c"]


@pytest.mark.parametrize("delimiter", [", ", "§"])
def test_quoted_cells_beside_unusual_delimiters(write, content, delimiter):
    rows = [["a", "b"], ['5" pipe', '"x, ""y"" §"'], ['"two\nlines"', '""'], ["bolt", '"z"']]
    path = write("\n".join(map(delimiter.join, rows)))
    table = load_table(
        path, min_rows=1, positions=True, options=ReadOptions(delimiter=delimiter[0])
    )
    assert content(table)["a"] == ['5" pipe', "two lines", "bolt"]
    assert content(table)["b"] == ['x, "y" §', None, "z"]
