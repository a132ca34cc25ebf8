import numpy as np
import pandas as pd
import pytest

from firstcause.core.errors import InputError
from firstcause.reading.load import load_table
from firstcause.reading.options import ReadOptions
from firstcause.reading.typing.times import parse_stamp

HOURS = pd.date_range("2024-02-20 09:00", periods=40, freq="19h")
DAYS = pd.date_range("2024-02-20", periods=40)
MONTHS = pd.date_range("2021-01-01", periods=40, freq="MS")


def read(stamps, **options):
    frame = pd.DataFrame({"when": stamps, "x": np.random.default_rng(0).normal(size=len(stamps))})
    return load_table(frame, options=ReadOptions(time="when", **options))


def seconds(moments):
    return ((moments - pd.Timestamp(0)) / pd.Timedelta(seconds=1)).to_numpy()


@pytest.mark.parametrize(
    ("moments", "layout"),
    [
        (HOURS, "%Y-%m-%dT%H:%M:%SZ"),
        (HOURS, "%d/%m/%Y %H:%M"),
        (HOURS, "%m/%d/%Y %I:%M %p"),
        (HOURS, "%d.%m.%Y %H:%M:%S,000"),
        (HOURS, "%a, %d %b %Y %H:%M:%S GMT"),
        (HOURS, "%Y/%m/%d %H:%M"),
        (HOURS, "%Y%m%d%H%M"),
        (DAYS, "%B %d, %Y"),
        (DAYS, "%d-%b-%y"),
        (DAYS, "%m/%d/%y"),
        (DAYS, "%d.%m.%Y"),
        (DAYS, "%Y%m%d"),
        (MONTHS, "%b-%y"),
        (MONTHS, "%m/%Y"),
        (MONTHS, "%Y-%m"),
        (MONTHS, "%YM%m"),
        (pd.date_range("2020-12-07", periods=40, freq="7D"), "%G-W%V"),
    ],
)
def test_dates_as_people_write_them(moments, layout):
    table = read(moments.strftime(layout))
    assert table.names == ["x"]
    assert table.times.dated
    np.testing.assert_array_equal(table.times.values, seconds(moments))


@pytest.mark.parametrize("unit", [1, 10**3, 10**6, 10**9])
def test_unix_times(unit):
    times = read(seconds(HOURS).astype(np.int64) * unit).times
    np.testing.assert_allclose(times.values, seconds(HOURS), atol=1e-3, rtol=0)
    assert (
        parse_stamp(times, "2024-02-20 09:00")
        == parse_stamp(times, 1708419600 * unit)
        == 1708419600
    )


def test_quarters():
    times = read([f"Q{1 + i % 4} {2001 + i // 4}" for i in range(20)]).times
    assert times.spell(times.values[5]) == "2002-04-01"


def test_zones_across_a_change_of_clocks():
    moments = pd.date_range("2024-10-26 12:00", periods=40, freq="h", tz="Europe/Berlin")
    for stamps in (moments, moments.strftime("%d.%m.%Y %H:%M %Z")):
        times = read(stamps).times
        assert set(np.diff(times.values)) == {3600}
        assert times.spell(times.values[-1]) == "2024-10-28 02:00+01:00"
        assert (
            parse_stamp(times, "2024-10-28 02:00")
            == parse_stamp(times, "2024-10-28T01:00Z")
            == times.values[-1]
        )


@pytest.mark.parametrize("layout", ["{}", "visit {}", "T{}", "{} min"])
def test_counters(layout):
    times = read([layout.format(i) for i in range(3, 23)]).times
    assert not times.dated
    assert times.values.tolist() == list(range(3, 23))
    assert (parse_stamp(times, "7"), times.spell(7.0)) == (7, "7")


def test_named_stages_take_the_listed_order():
    stages = ["screening", "baseline", "end"]
    assert read(stages * 4, ordered={"when": stages}).times.values[:3].tolist() == [1, 2, 3]
    with pytest.raises(InputError, match="ordered="):
        read(stages * 4)


def test_ambiguous_dates_name_the_flag():
    stamps = MONTHS.strftime("%d/%m/%Y")
    guessed, told = read(stamps), read(stamps, date_order="mdy")
    np.testing.assert_array_equal(guessed.times.values, seconds(MONTHS))
    assert "--date-order mdy" in guessed.warnings[0]
    assert told.times.spell(told.times.values[1]) == "2021-01-02"
    assert not told.warnings
    with pytest.raises(InputError, match="Cannot read"):
        read(DAYS.strftime("%d/%m/%Y"), date_order="mdy")


def test_a_stamp_that_cannot_be_read():
    stamps = DAYS.strftime("%Y-%m-%d").tolist()
    stamps[3] = "2024-13-01"
    table = read(stamps)
    assert table.n_rows == len(table.times.values) == 39
    assert "Left out 1 row with no time in when, starting with row 3" in table.warnings[0]
    with pytest.raises(InputError, match="Write it like 2024-02-20"):
        parse_stamp(table.times, "soon")
    with pytest.raises(InputError, match="two ways"):
        parse_stamp(table.times, "03/04/2024")


def test_serial_numbers_are_dates_only_under_the_name_of_one():
    frame = pd.DataFrame({"date": 45_352 + np.arange(20), "x": np.sin(np.arange(20))})
    times = load_table(frame, options=ReadOptions(time="date")).times
    assert times.spell(times.values[0]) == "2024-03-01"
    assert not read(frame["date"]).times.dated


@pytest.mark.parametrize(
    "clocks", [HOURS.strftime("%H.%M.%S"), HOURS.strftime("%I:%M %p"), HOURS.hour, HOURS.time]
)
def test_the_time_of_day_in_a_column_of_its_own(clocks):
    frame = pd.DataFrame({"day": HOURS.strftime("%d/%m/%Y"), "at": clocks, "x": np.sin(range(40))})
    table = load_table(frame, options=ReadOptions(time="day", time_of_day="at"))
    assert table.names == ["x"]
    np.testing.assert_array_equal(table.times.values, seconds(HOURS))


def test_a_time_of_day_that_cannot_be_used():
    frame = pd.DataFrame({"day": DAYS, "at": "14:05", "x": np.sin(range(40))})
    options = ReadOptions(time="day", time_of_day="at")
    with pytest.raises(InputError, match="Cannot read 'noon' in at"):
        load_table(frame.assign(at="noon"), options=options)
    with pytest.raises(InputError, match="whole dates"):
        load_table(frame.assign(day=HOURS), options=options)
    frame.loc[3, "at"] = None
    assert "1 row with no time of day in at" in load_table(frame, options=options).warnings[0]


def test_times_of_day_alone_may_pass_midnight():
    assert "--time-of-day" in read(HOURS.strftime("%H:%M")).warnings[0]


def test_a_clock_under_any_name_gets_a_note():
    frame = pd.DataFrame({"sorted": np.sort(np.random.default_rng(0).normal(size=40))})
    assert not any("--time" in note for note in load_table(frame).notes)
    notes = load_table(frame.assign(ts=seconds(HOURS))).notes
    assert "If ts says when each row was recorded, pass it to --time." in notes
