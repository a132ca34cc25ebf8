import numpy as np
import pandas as pd
import pytest

from firstcause.reading.load import load_table
from firstcause.reading.options import ReadOptions

_OPTIONS = set(ReadOptions.__dataclass_fields__)


@pytest.fixture
def rng():
    return np.random.default_rng(7)


@pytest.fixture
def frame(rng):
    """A clean table of 120 rows from three sites."""
    dose = rng.normal(2000, 900, 120).round(2)
    return pd.DataFrame(
        {
            "site": np.tile(["north", "south", "Zürich"], 40),
            "dose": dose,
            "colour": rng.choice(["red", "dark green", "blue"], 120),
            "grade": rng.integers(1, 4, 120),
            "y": (dose / 900 + rng.normal(size=120)).round(3),
        }
    )


@pytest.fixture
def load():
    """`load_table` with the reading options as keywords."""

    def run(source, **keywords):
        options = {key: keywords.pop(key) for key in _OPTIONS & set(keywords)}
        return load_table(source, options=ReadOptions(**options), **keywords)

    return run


@pytest.fixture
def write(tmp_path):
    def run(content, name="table.csv"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return run


@pytest.fixture(scope="session")
def content():
    """A table's columns as plain lists, with None for missing and the batch under "@"."""

    def run(table):
        columns = {"@": [table.batch_names[code] for code in table.batch]}
        for column in table.columns:
            names = column.categories
            columns[column.name] = [
                None if not seen else value if names is None else names[value]
                for value, seen in zip(column.values.tolist(), column.observed, strict=True)
            ]
        return columns

    return run
