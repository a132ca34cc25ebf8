from dataclasses import replace

import numpy as np
import pytest

import firstcause
from firstcause.dynamics.reading import read_norms

HOSTILE = {
    "defect_rate": '=HYPERLINK("x")&amp;',
    "oven_temp": "<script>document.title='ran'</script>",
    "supplier": "$\\frac{a$ {{ 7*7 }} \\",
    "rework_minutes": "\x1b[31m" + "unbroken" * 40,
    "crew": "@温度センサー測定値の平均値と標準偏差",
    "belt_speed": "_a\u202eb\r+c",
}


def with_curves(result):
    """`result` with made-up training curves, which spares the tests JAX."""
    names, steps = list(result.variables.index), np.arange(0, 304, 4)
    rates = [
        20 if n in result.parents else 150 if n in result.markov_boundary else 1e4 for n in names
    ]
    dynamics = read_norms(names, steps, 1 - np.exp(-steps[:, None] / rates))
    return replace(result, dynamics=dynamics, settings={**result.settings, "method": "auto"})


@pytest.fixture(scope="session")
def factory_frame():
    return firstcause.example("factory", rows=300).frame


@pytest.fixture(scope="session")
def factory(factory_frame):
    frame = factory_frame.assign(plant="north")
    return with_curves(
        firstcause.discover(frame, "defect_rate", "line", "evidence", ignore="shift")
    )


@pytest.fixture(scope="session")
def hostile_names():
    return HOSTILE


@pytest.fixture(scope="session")
def hostile_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("hostile")


@pytest.fixture(scope="session")
def hostile(factory_frame, hostile_folder):
    frame = factory_frame.assign(
        line="</svg><img src=x onerror=\"document.title='ran'\"> $"
        + factory_frame.line.astype(str),
        supplier="=<b>$\\x$" + factory_frame.supplier.astype(str),
    ).rename(columns=HOSTILE)
    target = HOSTILE["defect_rate"]
    return with_curves(firstcause.discover(frame, target, "line", "evidence", out=hostile_folder))


@pytest.fixture(scope="session")
def large():
    """200 columns in 500 batches."""
    frame = firstcause.simulate(
        nodes=200, batches=500, rows=10, environments=5, shift_share=0.5, seed=1
    ).frame
    return with_curves(firstcause.discover(frame, "Y", "batch", "evidence", max_rows=1000))
