import gzip
import pickle

import numpy as np
import pandas as pd
import pytest

from firstcause.core.errors import InputError
from firstcause.reading import limits

ROWS = "".join(f"{i * i}.5,{i % 3},{i % 7}\n" for i in range(40))
TABLE = "a,b,c\n" + ROWS

BAD_FILES = {
    "empty": (b"", "is empty"),
    "blank": (b"\xef\xbb\xbf \n\n,,\n", "is empty"),
    "header alone": ("a,b,c\n", "header but no rows"),
    "header without line end": ("a,b,c", "header but no rows"),
    "few rows": ("a,b\n1,2\n3,4\n", "too few rows: 2"),
    "long row": (TABLE + "1,2,3,4\n" + ROWS, "Line 42 of .* has 4 cells where the header has 3"),
    "short row": (TABLE + "1,2\n" + ROWS, "Line 42 of .* has 2 cells"),
    "first row long": ("a,b,c\n1,2,3,4\n" + ROWS, "Line 2 of "),
    "cut short": (TABLE + "17", "Line 42 of .* has 1 cell "),
    "late ragged row": (TABLE + ROWS * 50 + "1,2\n", "Line 2042 of "),
    "line after a quoted break": ('a,b,c\n1,"x\ny",3\n' + ROWS + "1,2\n", "Line 44 of "),
    "text amid rows": (TABLE + "second run\n" + ROWS, "Line 42 of "),
    "unquoted decimal commas": ("a,b\n" + "1,5,2,5\n3,5,7,1\n" * 9, "Line 2 of .* 4 cells"),
    "open quote": (TABLE + '1,2,"3\n' + ROWS, "quotation mark on line 42"),
    "open quote on the last line": (TABLE + '\n"1,2,3\n', "quotation mark on line 43"),
    "open quote in the last cell": (TABLE + '1,2,"3', "quotation mark on line 42"),
    "late open quote": (TABLE + ROWS * 50 + '1,2,"3\n' + ROWS, "quotation mark on line 2042"),
    "late open quote at the end": (TABLE + ROWS * 50 + '1,2,"3\n', "quotation mark on line 2042"),
    "open quote at the top": ('"' + TABLE, "quotation mark on line 1"),
    "open quote in the first row": ('a,b,c\n1,2,"3\n' + ROWS, "quotation mark on line 2"),
    "quoted lines": ('"a,b,c"\n' + '"1,2,3"\n' * 20, "single column 'a,b,c'"),
    "unnamed last column": ("id,a\n" + "".join(f"{i},5,6\n" for i in range(20)), "Line 2 of "),
    "second table": (TABLE + "\nname,value\nx,1\n", "Line 43 of "),
    "repeated name": ("a,b, a\n" + ROWS, "'a' appears 2 times"),
    "binary": (np.random.default_rng(0).bytes(5000), "binary file"),
    "zeros": (bytes(5000), "binary file"),
    "old workbook": (b"\xd0\xcf\x11\xe0" + bytes(100), r"\.xls"),
    "json": ('[{"a": 1, "b": 2},\n{"a": 3, "b": 4}]', "is JSON"),
    "cut gzip": (gzip.compress(TABLE.encode())[:-20], "damaged or cut short"),
    "cut zip": (b"PK\x03\x04" + bytes(50), "damaged or cut short"),
    "cut parquet": (b"PAR1\x15\x04" + bytes(50), "damaged Parquet"),
    "unknown encoding": (TABLE.encode() + b"\x81,1,2\n", "encoding="),
    "long cell": (TABLE + "x" * 100_001 + ",1,2\n", "longer than the limit"),
    "longer cell": (TABLE + "x" * 200_000 + ",1,2\n", "longer than the limit"),
    "many columns": (",".join(map(str, range(50_001))) + "\n", "limit is 50,000"),
}


@pytest.mark.parametrize("case", BAD_FILES)
def test_bad_files(load, write, case):
    content, message = BAD_FILES[case]
    with pytest.raises(InputError, match=message):
        load(write(content))


def test_unpacking_stops_at_the_limit(load, write, monkeypatch):
    monkeypatch.setattr(limits, "_SMALL_BYTES", 2**20)
    with pytest.raises(InputError, match="500 times its size"):
        load(write(gzip.compress(b"0,0\n" * 2**20)))
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 100)
    with pytest.raises(InputError, match="GiB of data, the limit"):
        load(write(gzip.compress(TABLE.encode())))


def test_too_many_categories(load, rng):
    frame = pd.DataFrame({"a": [f"c{i}" for i in range(1001)] * 5, "y": rng.normal(size=5005)})
    assert "limit is 1,000" in load(frame).set_aside[0].reason
    with pytest.raises(InputError, match="limit is 1,000"):
        load(frame, categorical="a")


def test_bad_sources(load, write, tmp_path, frame):
    path = write(TABLE)
    for source, message in [
        (tmp_path / "absent.csv", "There is no file"),
        (tmp_path, "is a folder"),
        ("a\0b", "There is no file"),
        ("a,b\n" * 500, "Cannot read|There is no file"),
        ([path, path], "given twice"),
        ([path, frame], "shares no column name"),
        ([], "No table"),
        (None, "type NoneType"),
        (np.zeros(20), "Reshape"),
        ([[1, 2], [3]], "differ in length"),
        ({"a": [1, 2], "b": [1]}, "not a table"),
        (frame[:0], "too few rows"),
        (frame[["y", "y"]], "appears 2 times"),
    ]:
        with pytest.raises(InputError, match=message):
            load(source)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"targets": ["doze"]}, "Did you mean 'dose'"),
        ({"batch": "north"}, "There is no column 'north'"),
        ({"batch": "sight"}, "Did you mean 'site'"),
        ({"ignore": ["color"]}, "Did you mean 'colour'"),
        ({"missing": "doze=0"}, "Did you mean 'dose'"),
        ({"missing": "dose"}, "dose=-999"),
        ({"targets": ["y"], "batch": "y"}, "both the target and the batch"),
        ({"targets": ["y"], "ignore": ["y"]}, "both the target and ignored"),
        ({"numeric": "y", "categorical": "y"}, "both numeric and categorical"),
        ({"numeric": "colour"}, "cannot be read as numbers"),
        ({"targets": ["one"]}, "only one value"),
        ({"targets": ["none"]}, "no values"),
        ({"targets": ["name"]}, "like an identifier"),
        ({"targets": ["town"], "batch": "site"}, "constant within each batch"),
        ({"batch": "none"}, "No row has a batch label"),
        ({"batch": np.arange(5)}, "one for each row"),
        ({"delimiter": "::"}, "one character"),
        ({"decimal": ";"}, "decimal= takes"),
        ({"encoding": "klingon"}, "no text encoding"),
    ],
)
def test_bad_requests(load, write, frame, keywords, message):
    names = [f"p{i}" for i in range(120)]
    frame = frame.assign(one=1, none=None, name=names, town=frame["site"] + " town")
    with pytest.raises(InputError, match=message):
        load(write(frame.to_csv(index=False)), **keywords)


def test_two_stray_quotes_that_swallow_rows_are_reported(load, write):
    table = load(write(TABLE + '1,2,"3\n4,5,6\n7,8,9"\n' + ROWS))
    assert "Lines 42 to 44" in table.warnings[0]


def test_python_is_told_keywords_and_the_command_flags():
    message = "Pass --max-rows, --force or --decimal , for '--out', as in `firstcause --help`."
    error = pickle.loads(pickle.dumps(InputError(message)))
    assert error.for_command == message
    assert str(error) == (
        "Pass max_rows=, force=True or decimal=',' for '--out', as in `firstcause --help`."
    )
