"""A saved run with lags, from the command line."""

import io
import json

import numpy as np
import pandas as pd
import pytest

import firstcause
from firstcause.reading.options import ReadOptions
from firstcause.reading.reuse import load_with_schema


@pytest.fixture(scope="module")
def run(loop, tmp_path_factory):
    folder = tmp_path_factory.mktemp("lags") / "run"
    options = {"time": "when", "lags": 2, "every": "month", "out": folder, "fit_predictor": True}
    firstcause.discover(loop[:1200], "defects", **options)
    return folder


def test_the_options_are_recorded(run):
    saved = firstcause.load(run)
    assert saved.manifest["reading"]["time"] == saved.settings["time"] == "when"
    assert saved.manifest["settings"].items() >= {"lags": 2, "every": "month"}.items()
    assert saved.variables.loc["temp", "lag"] == saved.effects.lag[0] == 1


def test_predict_takes_earlier_values_from_rows_in_any_order(run, loop, command, tmp_path):
    new = loop[1200:].sample(frac=1, random_state=0)
    new[["when", "temp"]].to_csv(tmp_path / "new.csv", index=False)
    done = command("predict", run, tmp_path / "new.csv")
    assert "lacks earlier values for 2 rows" in done.err
    errors = pd.read_csv(io.StringIO(done.out)).prediction.to_numpy() - new.defects.to_numpy()
    assert np.std(errors) < 1.15 < new.defects.std()


def test_predict_refuses_rows_that_it_cannot_order(run, loop):
    saved = firstcause.load(run)
    for rows, remedy in (
        (loop[:50].drop(columns="when"), "Add the column when"),
        (loop[::24], "steps of 1 day, but the model learned on steps of 1 hour"),
        (pd.concat([loop[:50]] * 2), "one series at a time"),
    ):
        with pytest.raises(firstcause.InputError, match=remedy):
            saved.predict(rows)


def test_a_delayed_cause_in_doubt_is_read_where_the_rows_have_times(run, loop):
    schema = firstcause.load(run)._predictor.schema
    copies = [column.name for column in schema.columns if column.lag]
    for rows, expected in ((loop[:50], copies), (loop[:50].drop(columns="when"), [])):
        options = ReadOptions(time="when")
        table = load_with_schema(rows, schema, columns=[], optional=copies, options=options)
        assert list(table.names) == expected
    assert copies


def test_the_command_takes_the_flags(loop, command, tmp_path):
    loop.assign(when=loop.when.dt.strftime("%d/%m/%y %H:%M")).to_csv(
        tmp_path / "a.csv", index=False
    )
    flags = "--target", "temp", "--time", "when", "--date-order", "dmy", "--every", "500"
    result = json.loads(command("discover", tmp_path / "a.csv", *flags, "--lags", 2, "--json").out)
    assert list(result["batches"].values()) == [500] * 3
    assert [(v["name"], v["lag"]) for v in result["variables"] if v["role"] == "parent"] == [
        ("valve", 2)
    ]
