import json

import numpy as np
import pandas as pd
import pytest

from firstcause.cli.reading import print_reading
from firstcause.core.errors import InputError
from firstcause.core.schema import Schema
from firstcause.reading.reuse import load_with_schema


@pytest.fixture
def trained(frame, load):
    frame["kind"] = [f"rare {i}" for i in range(12)] + ["1", "None", "b"] * 36
    frame["grade"] = frame["grade"] / 10
    return load(frame, batch="site", targets=["y"], missing="dose=-999")


def test_a_stored_schema_gives_the_training_codes(frame, trained, content, write):
    schema = Schema.from_json(json.loads(json.dumps(trained.schema.to_json())))
    assert schema == trained.schema
    path = write(frame.iloc[:, ::-1].to_csv(index=False, sep=";", decimal=","))
    again = load_with_schema(path, schema)
    assert (again.names, again.warnings) == (trained.names, ())
    assert content(again) == content(trained) | {"@": ["all"] * 120}
    assert [c.levels for c in again.columns] == [c.levels for c in trained.columns]


def test_format_1_stays_readable(content):
    stored = (
        '{"format": 1, "columns": [{"name": "a", "categories": ["1", "2"], "levels": [1.0, 2.0],'
        ' "pooled": [], "missing": ["9"], "decimal": ".", "unit": ""}]}'
    )
    table = load_with_schema({"a": [2, 9]}, Schema.from_json(json.loads(stored)))
    assert content(table)["a"] == ["2", None]


@pytest.mark.parametrize("document", [{"format": 2}, {"format": 1}, {"format": 1, "columns": [3]}])
def test_a_bad_schema_is_refused(document):
    with pytest.raises(InputError, match="saved column types"):
        Schema.from_json(document)


def test_every_single_row_reads_as_it_did_in_training(frame, trained, content, write):
    expected = content(trained) | {"@": ["all"] * 120}
    for row in range(0, 120, 7):
        path = write(frame[row : row + 1].to_csv(index=False))
        found = content(load_with_schema(path, trained.schema))
        assert found == {name: cells[row : row + 1] for name, cells in expected.items()}


def test_unknown_cells_are_missing_with_one_warning(trained, content):
    new = pd.DataFrame(
        {
            "Dose": [-999, "oops", 3],
            "colour": [" RED", "mauve", None],
            "grade": np.float32([0.1, 0.25, 0.3]),
            "kind": [1.0, "Rare 3", "none"],
        }
    )
    table = load_with_schema(new, trained.schema, columns=["dose", "colour", "grade", "kind"])
    assert content(table) == {
        "@": ["all"] * 3,
        "dose": [None, None, 3],
        "colour": ["red", None, None],
        "grade": ["0.1", None, "0.3"],
        "kind": ["1", "(rare)", "None"],
    }
    assert table.columns[1].values.dtype == np.int32
    (warning,) = table.warnings
    assert all(example in warning for example in ("'oops'", "'mauve'", "0.25"))


def test_an_absent_column_is_named(frame, trained):
    new = frame.rename(columns={"colour": "color"})
    with pytest.raises(InputError, match=r"lacks colour.*Did you mean 'color'"):
        load_with_schema(new, trained.schema)
    assert load_with_schema(new, trained.schema, columns=["y", "dose"]).names == ["y", "dose"]


def test_the_saved_decimal_mark_settles_a_single_row(frame, load, content, write):
    schema = load(write(frame[["dose", "y"]].to_csv(index=False, sep=";", decimal=","))).schema
    assert content(load_with_schema(write("dose;y\n1,234;2\n"), schema))["dose"] == [1.234]
    assert content(load_with_schema(write("dose,y\n1.234,2\n"), schema))["dose"] == [1.234]


def test_the_account_stays_short_for_a_wide_table(load, rng, capsys):
    frame = pd.DataFrame(rng.normal(size=(30, 500))).add_prefix("x")
    constants = pd.DataFrame(np.ones((30, 500))).add_prefix("\x1b[2Jc")
    print_reading(load(frame.join(constants)))
    out, err = capsys.readouterr()
    assert (out, len(err.splitlines())) == ("", 3)
    assert len(err) < 600
    assert "470 more" in err
    assert "\x1b" not in err


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('dose\n1\n""\n2\n3\n\n', [1, None, 2, 3]),
        ("dose,y\n1,\n,\n,5\n3,4\n,\n", [1, None, None, 3, None]),
        ("dose,y\n\n1,2\n,\n2,5\n \n3,4\r\n\r\n \r\n", [None, 1, None, 2, None, 3]),
        ("dose,y\n-,-\n1,2\n3,4\n", [None, 1, 3]),
        ("dose,y\nfailed,failed\n1,2\n3,4\n", [None, 1, 3]),
        ("dose,k\n1,a\n2,a\n3,a Total\n4,b\n5,b\n9,b Total\n12,Total", [1, 2, 3, 4, 5, 9, 12]),
    ],
)
def test_every_row_keeps_its_place(trained, content, write, text, expected):
    table = load_with_schema(write(text), trained.schema, columns=["dose"])
    assert content(table)["dose"] == expected


def test_values_far_outside_the_training_range_are_reported(frame, trained):
    new = pd.DataFrame({"dose": [frame["dose"].max() + 500, 60000, -60000]})
    (warning,) = load_with_schema(new, trained.schema, columns=["dose"]).warnings
    assert "dose is far outside its training range" in warning
    assert "2 rows, first 60000 in row 1" in warning
