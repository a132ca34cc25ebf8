import numpy as np
import pytest

from firstcause.core.errors import InputError


@pytest.fixture
def column(load, write, content):
    """Read `cells` as numbers, from a file that has `beside` in its other column."""

    def run(cells, separator=";", beside="x", **keywords):
        rows = [f'"{cell}"{separator}"{beside}"' for cell in cells]
        path = write("\n".join([f"a{separator}b", *rows]))
        table = load(path, min_rows=1, numeric="a", keep=["a"], **keywords)
        return content(table)["a"], table.warnings

    return run


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,234.5", "12", "1,234", "1,234,567"], [1234.5, 12, 1234, 1234567]),
        (["1.234,5", "12", "1.234", "0,125"], [1234.5, 12, 1234, 0.125]),
        (["1 234,5", "1\u00a0234", "1\u202f234,25"], [1234.5, 1234, 1234.25]),
        (["1'234.5", "12,34,567"], [1234.5, 1234567]),
        (["\u22121.5", "(2.5)", "3.5-", "+4", "\uff11\uff12"], [-1.5, -2.5, -3.5, 4, 12]),
        (["1e3", "1,5E-2", "2,5", "1D2"], [1000, 0.015, 2.5, 100]),
        (["12%", "7,5 %", "0"], [0.12, 0.075, 0]),
        (["$1,200.50", "-$3", "4"], [1200.5, -3, 4]),
        (["12 kg", "7.5kg", "3"], [12, 7.5, 3]),
        (["1", "NA", "-", "None", "#DIV/0!", ".", "", "2"], [1, *[None] * 6, 2]),
        (["1.234", "2.345"], [1.234, 2.345]),
    ],
)
def test_spellings(column, cells, expected):
    assert column(cells) == (expected, ())


def test_other_columns_settle_an_ambiguous_one(column):
    assert column(["1.234", "987"], beside="0,5") == ([1234, 987], ())
    assert column(["1.234", "987"], "\t", beside="0,5") == ([1234, 987], ())
    assert column(["1,234", "987"], beside="0,5") == ([1.234, 987], ())
    assert column(["1,234", "987"], beside="0.5") == ([1234, 987], ())


@pytest.mark.parametrize("cell", ["1,234", "1.234"])
def test_ambiguity_names_the_cell_and_the_flag(column, cell):
    with pytest.raises(InputError, match=f"'{cell}' in row 3 .*decimal='.'"):
        column(["987", cell])
    assert column(["987", cell], decimal=cell[1])[0] == [987, 1.234]
    assert column(["987", cell], decimal=".,".replace(cell[1], ""))[0] == [987, 1234]


def test_a_comma_file_is_taken_to_group_by_commas_and_says_so(column):
    values, (warning,) = column(["987", "1,234"], ",")
    assert values == [987, 1234]
    assert "--decimal" in warning


def test_another_unit_is_reported_and_not_taken_at_face_value(column):
    values, (warning,) = column(["12 kg", "7 kg", "20 lb"])
    assert values == [12, 7, None]
    assert "text in row 4" in warning
    assert warning.quotation == "'20 lb'"


def test_infinity_is_missing(column):
    values, (warning,) = column(["1", "-inf", "2"])
    assert values == [1, None, 2]
    assert "infinite in 1 row, first in row 3" in warning


@pytest.mark.parametrize("row", [0, 77])
@pytest.mark.parametrize("name", ["dose", "grade"])
def test_a_stray_word_is_reported_with_its_row(frame, load, content, write, name, row):
    expected = content(load(frame, batch="site"))
    expected[name][row] = None
    frame = frame.astype({name: object})
    frame.loc[row, name] = "oops"
    table = load(write("Title\n\n" + frame.to_csv(index=False)), batch="site")
    assert content(table) == expected
    assert f"text in row {row + 4} of" in table.warnings[0]
    assert table.warnings[0].quotation == "'oops'"
    assert not load(frame, batch="site", missing=f"{name}=OOPS").warnings


@pytest.mark.parametrize("missing", ["dose=-999", ["DOSE=-999.0"], {"dose": [-999, 5]}, "-999"])
def test_declared_codes(frame, load, missing):
    frame.loc[:9, "dose"] = -999
    values = load(frame, batch="site", missing=missing).columns[0].values
    assert np.flatnonzero(np.isnan(values)).tolist() == list(range(10))


def test_a_mostly_censored_column_stays_numeric_but_wells_are_labels(frame, load):
    frame["dose"] = frame["dose"].astype(str).mask(frame["dose"] < 2400, "<LOD")
    table = load(frame.assign(well=[f"{i}{row}" for i in range(1, 13) for row in "AB"] * 5))
    assert table.schema["dose"].categories is None
    assert np.array_equal(table.columns[1].values < 2400, frame["dose"] == "<LOD")
    assert len(table.schema["well"].categories) == 24


@pytest.mark.parametrize(
    ("mark", "stray", "cell"), [(".", "12,50", "1,388"), (",", "12.50", "1.388")]
)
def test_the_declared_mark_is_obeyed(column, mark, stray, cell):
    values, (warning,) = column([cell, stray, "987"], decimal=mark)
    assert values == [1388, None, 987]
    assert "text in row 3" in warning
    assert warning.quotation == repr(stray)
