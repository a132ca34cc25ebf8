import numpy as np
import pandas as pd
import pytest

from firstcause.core.errors import InputError
from firstcause.reading.checks import redundancy
from firstcause.reading.typing import identifiers


def aside(table):
    return {column.name: column.reason for column in table.set_aside}


@pytest.fixture
def categories(load, frame):
    """The categories of a column that cycles through `labels`."""

    def run(labels, **keywords):
        table = load(frame.assign(v=(labels * 120)[:120]), **keywords)
        return table.columns[table.index("v")].categories

    return run


def test_a_clean_table_needs_no_remark(frame, load):
    table = load(frame, batch="site", targets=["Y"])
    assert {column.name: column.categories for column in table.columns} == {
        "dose": None,
        "colour": ("blue", "dark green", "red"),
        "grade": ("1", "2", "3"),
        "y": None,
    }
    assert table.batch_names == ("north", "south", "Zürich")
    assert (table.notes, table.warnings, table.set_aside, table.rows) == ((), (), (), None)


@pytest.mark.parametrize(("scale", "shift"), [(0.1, 0), (1e-30, 0), (1e200, 0), (1.8, 1e6)])
def test_order_and_units_do_not_matter(frame, load, rng, scale, shift):
    frame["copy"] = frame["dose"] * -2
    before = load(frame, batch="site", targets=["y"])
    order = rng.permutation(120)
    changed = frame.iloc[order, ::-1].copy()
    changed[["dose", "grade", "y"]] = changed[["dose", "grade", "y"]] * scale + shift
    after = load(changed, batch="site", targets=["y"])
    assert (after.names, aside(after)) == (before.names[::-1], aside(before))
    assert after.warnings == ()
    np.testing.assert_array_equal(after.batch, before.batch[order])
    for old, new in zip(before.columns, after.columns[::-1], strict=True):
        assert old.is_numeric == new.is_numeric
        if not old.is_numeric:
            np.testing.assert_array_equal(new.values, old.values[order])


def test_few_numbers_are_categories_unless_overridden(categories):
    assert categories([10, 2, -1, 0.1 + 0.2, 0.3]) == ("-1", "0.3", "2", "10")
    assert categories([1, 2, 5, 7], numeric="v") is None
    assert categories([i * i for i in range(11)]) is None
    assert len(categories([i * i for i in range(11)], categorical="v")) == 11
    assert categories(["1", "2", "3+", "1"]) == ("1", "2", "3+")
    assert categories(["5 mg", "10 mg"]) == ("5 mg", "10 mg")
    assert categories(["1.1", "1.10"], categorical="v") == ("1.1", "1.10")
    assert categories([True, False]) == ("False", "True")


def test_measurements_in_a_small_table_stay_numeric(load, rng):
    assert all(column.is_numeric for column in load(rng.normal(size=(10, 3))).columns)


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (["None", "mild", "severe", "mild"], ("mild", "None", "severe")),
        (["None", "yes", "no", "no"], ("no", "yes")),
        (["NA", "EU", "APAC", "EU"], ("APAC", "EU", "NA")),
        (["NA", "red", "blue", "n/a", "?"], ("blue", "red")),
        (["NA", "AA", "AB", "BB"], ("AA", "AB", "BB")),
        (["Na", "K", "NA", "Ca"], ("Ca", "K", "Na")),
        (["-", "+"], ("+", "-")),
        (["Male", "male", "male", " MALE ", "female"], ("female", "male")),
        (["a", "a", "\uff21", "b"], ("a", "b")),
        (["AA", "Aa", "aa", "aa"], ("AA", "Aa", "aa")),
        (["caf\u00e9", "cafe\u0301", "tea\u00a0room", "tea room"], ("caf\u00e9", "tea room")),
    ],
)
def test_spellings_of_categories(categories, labels, expected):
    assert categories(labels) == expected


def test_the_decision_on_none_is_told_and_can_be_overruled(frame, load, categories):
    assert "Kept 'None' as a category" in load(frame.assign(v=["None", "mild"] * 60)).notes[0]
    assert categories(["None", "a", "b", "b"], missing="v=none") == ("a", "b")
    assert categories(["NA", "a", "A", "b"], categorical="v") == ("A", "a", "b", "NA")


def test_rare_categories_are_pooled_by_count_alone(frame, load, content):
    rare = [f"rare {i}" for i in range(12)]
    frame["v"] = rare * 2 + ["a", "b"] * 48
    table = load(frame)
    assert content(table)["v"] == ["(rare)"] * 24 + ["a", "b"] * 48
    assert table.schema["v"].pooled == tuple(rare)
    assert len(load(frame, targets=["v"], categorical="v").schema["v"].categories) == 14


def test_columns_that_are_set_aside(frame, load, rng):
    days = pd.date_range("2024-01-01", periods=120)
    extra = {
        "empty": (np.nan, redundancy.EMPTY),
        "constant": ("a", redundancy.CONSTANT),
        "counter": (rng.permutation(120) + 1000, identifiers.IDENTIFIER),
        "patient_id": (rng.choice(10**6, 120, replace=False), identifiers.IDENTIFIER),
        "row": (np.arange(120) // 3, identifiers.IDENTIFIER),
        "code": ([f"P{i}" for i in range(120)], identifiers.NAMES),
        "comment": ([f"seen on round {i} today" for i in range(120)], identifiers.FREE_TEXT),
        "when": (days, identifiers.DATES),
        "written": (days.strftime("%d %b %Y"), identifiers.DATES),
        "dotted": (days.strftime("%d.%m.%Y")[rng.integers(3, size=120)], identifiers.DATES),
        "visit date": (rng.integers(45000, 45900, 120), identifiers.DATES),
        "start": ([f"{6 + i // 10}:{i % 60:02}" for i in range(120)], identifiers.CLOCK),
    }
    table = load(frame.assign(**{name: cells for name, (cells, _) in extra.items()}), batch="site")
    assert aside(table) == {name: reason for name, (_, reason) in extra.items()}
    assert table.names == ["dose", "colour", "grade", "y"]
    with pytest.raises(InputError, match="set aside: it has only one value"):
        table.index("Constant")


def test_measurements_that_resemble_identifiers_stay(frame, load, rng):
    frame = frame.assign(
        rising=np.sort(rng.normal(size=120)),
        counts=np.sort(rng.choice(10**6, 120, replace=False)),
        sweep=np.linspace(0, 1, 120),
        acid=rng.choice(10**6, 120, replace=False),
        dilution=rng.choice(["1:10", "1:20"], 120),
        machine_id=np.arange(120) % 12,
        step=rng.permutation(120),
    )
    table = load(frame, numeric="step")
    assert not table.set_aside
    assert len(table.schema["machine_id"].categories) == 12


def test_copies_keep_the_shortest_name_or_the_needed_one(frame, load):
    frame["mg"] = (32 - 1.8 * frame["dose"]).astype(np.float32)
    frame["shade"] = frame["colour"].map({"red": 3, "blue": 9, "dark green": 1})
    frame["near"] = frame["dose"].round(-1)
    table = load(frame)
    assert set(aside(table)) == {"dose", "colour"}
    assert "repeats mg" in aside(table)["dose"]
    assert "cannot be told apart" in aside(table)["dose"]
    assert set(aside(load(frame, targets=["dose"], keep=["colour"]))) == {"mg", "shade"}


def test_a_shared_outlier_does_not_make_copies(frame, load):
    frame.loc[0, ["dose", "y"]] = 1e30
    assert not load(frame).set_aside


def test_columns_that_are_constant_in_each_batch_stay(frame, load):
    settings = {
        "heat": [20, 35, 80],
        "fahrenheit": [68, 95, 176],
        "speed": [1, 2, 3],
        "town": ["Arosa", "Bern", "Chur"],
        "chief": ["Ann", "Bob", "Cy"],
        "lid": [0, 0, 1],
        "covered": [0, 0, 1],
        "fan": [5, 5, 9],
    }
    frame = frame.assign(**{name: values * 40 for name, values in settings.items()})
    table = load(frame, batch="site", targets=["y"])
    assert list(aside(table)) == ["fahrenheit", "covered"]
    assert table.columns[table.index("heat")].levels == (20, 35, 80)


def test_tiny_batches_do_not_make_a_target_restate_them(frame, load):
    assert load(frame, batch=np.arange(120), targets=["grade"]).n_rows == 120
    pairs = np.arange(120) // 2
    with pytest.raises(InputError, match="constant within each batch"):
        load(frame.assign(v=pairs % 2), batch=pairs, targets=["v"])


def test_positions_keep_their_place(load, rng, content):
    letters = rng.choice(list("ACDEFGHIKLMNPQRSTVWYa-."), 30)
    names = [f"seq{i}" for i in range(30)]
    frame = pd.DataFrame({"name": names, "p1": "A", "p2": letters, "p3": letters, "p4": None})
    table = load(frame.assign(p5="-"), positions=True)
    assert table.names == ["p1", "p2", "p3", "p4", "p5"]
    assert content(table)["p3"] == list(letters)
    assert table.columns[-1].categories == ("-",)
    assert load(frame[:1], positions=True, min_rows=1).n_rows == 1
