"""Tables held in memory: pandas, Polars and Arrow tables, arrays, and dicts of columns."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from firstcause.core.errors import InputError
from firstcause.core.spelling import Names, column_name, counted, spell_number
from firstcause.reading.limits import MAX_CELL_LENGTH, check_shape, long_cell
from firstcause.reading.options import ReadOptions
from firstcause.reading.read.raw import Cells, RawTable, Reading, are_categories, named_columns

_EXACT_INTEGERS = 2**53
_MOST_SETTINGS = 50


def read_frame(frame: Any, name: str, reading: Reading) -> RawTable:
    """A level of a pandas index, live or stored, counts as a column only if it is wanted."""
    if type(frame).__module__.startswith("polars"):
        frame = frame.collect() if hasattr(frame, "collect") else frame
        frame = (frame.to_frame() if hasattr(frame, "to_frame") else frame).to_arrow()
    if isinstance(frame, pa.Table | pa.RecordBatch):
        frame = _from_arrow(pa.table(frame), name, reading)
    frame = frame if isinstance(frame, pd.DataFrame) else _as_pandas(frame, name)
    check_shape(name, *frame.shape)
    names = list(map(column_name, frame.columns.tolist()))
    series = [values for _, values in frame.items()]
    for position, level in enumerate(map(column_name, frame.index.names)):
        if Names(reading.wanted).find(level) and not Names(names).find(level):
            names.append(level)
            series.append(frame.index.get_level_values(position))
    columns = named_columns(name, names, [_cells(values, name) for values in series])
    return RawTable(name, columns, np.arange(len(frame)), is_frame=True)


def label_arrays(values: Any, n_rows: int, reading: Reading) -> list[Cells]:
    """The columns of labels that the caller gave beside the table."""
    what = "the batch labels"
    if isinstance(values, pd.MultiIndex):
        values = values.to_frame(index=False)
    elif isinstance(values, list | tuple) or len(getattr(values, "shape", ())) == 1:
        values = {"x": values}
    elif not hasattr(values, "__array__"):
        raise InputError(f"Expected {what} as an array, not {type(values).__name__}.")
    table = read_frame(values, what, replace(reading, wanted=()))
    if len(table.rows) != n_rows:
        raise InputError(
            f"The table has {counted(n_rows, 'row')}, but {what} number {len(table.rows):,}. "
            "Give one for each row."
        )
    return list(table.columns.values())


def _as_pandas(data: Any, name: str) -> pd.DataFrame:
    if hasattr(data, "toarray"):
        raise InputError(f"{name} is a sparse matrix. Pass a dense one, from its toarray().")
    if not isinstance(data, Mapping | list | tuple) and not hasattr(data, "__array__"):
        raise InputError(
            f"Cannot read a table from a value of type {type(data).__name__}. Pass a path, "
            "a pandas or Polars frame, a NumPy array, or a list or dict of those."
        )
    if isinstance(data, list | tuple) and not isinstance(data[0], Mapping):
        if len({len(row) if hasattr(row, "__len__") else -1 for row in data}) > 1:
            raise InputError(f"The rows of {name} differ in length. Give each the same columns.")
        data = np.array(data, dtype=object)
    elif not isinstance(data, Mapping | list | tuple | np.ndarray):
        data = np.asarray(data)
    is_matrix = isinstance(data, np.ndarray) and data.dtype.names is None
    if is_matrix and data.ndim != 2:
        raise InputError(
            f"{name} must have rows and columns, but its shape is {data.shape}. "
            "Reshape your data to two dimensions."
        )
    try:
        frame = pd.DataFrame(data)
    except (ValueError, TypeError) as error:
        raise InputError(f"{name} is not a table ({error}). Pass a data frame.") from error
    return frame.add_prefix("x") if is_matrix else frame


def _from_arrow(table: Any, name: str, reading: Reading) -> pd.DataFrame:
    """With the index, the labels and the types that pandas stored. Long codes keep their digits."""
    check_shape(name, *table.shape)
    for index, cells in enumerate(table.columns):
        if pa.types.is_time64(cells.type):  # Python's times stop at microseconds.
            table = table.set_column(
                index, table.field(index).name, cells.cast("time64[us]", False)
            )
        elif are_categories(cells) and any(chunk.dictionary.null_count for chunk in cells.chunks):
            table = table.set_column(
                index, table.field(index).name, cells.cast(cells.type.value_type)
            )
    frame: pd.DataFrame = table.to_pandas(integer_object_nulls=True, split_blocks=True)
    # Parquet stores categories of numbers as plain numbers, and their order nowhere.
    stored = (table.schema.pandas_metadata or {}).get("columns", ())
    for about in (each for each in stored if each["pandas_type"] == "categorical"):
        if (label := about["name"]) in list(frame) and frame[label].dtype != "category":
            frame[label] = frame[label].astype("category")
            if about["metadata"]["ordered"]:
                reading.habit("Parquet keeps no order of numbers; --ordered gives it", label)
    return frame


def _cells(values: Any, name: str) -> Cells:
    """The cells of a pandas Series or Index."""
    if isinstance(values.dtype, pd.ArrowDtype):
        values = _from_arrow(pa.table({"x": values.array}), name, Reading(ReadOptions()))["x"]
    if isinstance(values.dtype, pd.IntervalDtype):
        values = pd.Series(pd.Categorical(values, ordered=True))
    if isinstance(dtype := values.dtype, pd.CategoricalDtype):
        return _coded(values.array.codes, dtype.categories, name, bool(dtype.ordered))
    if dtype.kind == "c":
        raise InputError(f"Complex data not supported: {values.name} in {name}. Pass real numbers.")
    kind = pd.api.types.infer_dtype(values) if dtype == np.object_ else None
    if dtype.kind == "m" or kind == "timedelta":
        return _cells(pd.to_timedelta(values) / pd.Timedelta(seconds=1), name)
    if dtype.kind in "iuf" or kind in ("floating", "integer", "mixed-integer-float", "decimal"):
        numbers = _floats(values)
        if dtype.kind == "f" or kind == "floating" or not np.any(abs(numbers) >= _EXACT_INTEGERS):
            return pa.chunked_array([numbers])
    if isinstance(dtype, pd.StringDtype) and dtype.storage != "python":
        return values.array.__arrow_array__().fill_null("")
    try:
        codes, distinct = pd.factorize(values)
    except TypeError:  # Lists and dicts cannot be hashed.
        codes, distinct = np.arange(len(values)), values
    return _coded(codes, distinct, name).cast(pa.large_string())


def _floats(values: Any) -> NDArray[np.float64]:
    """As float64, in which a float32 setting of 0.1 is still 0.1."""
    single = getattr(values.dtype, "numpy_dtype", values.dtype) == np.float32
    if not isinstance(values.dtype, np.dtype) or values.dtype == np.object_:
        values = values.to_numpy(np.float32 if single else np.float64, na_value=np.nan)
    numbers = values if isinstance(values, np.ndarray) else values.to_numpy()
    if single and len(distinct := np.unique(numbers)) <= _MOST_SETTINGS:
        return distinct.astype(str).astype(np.float64)[np.searchsorted(distinct, numbers)]
    return numbers.astype(np.float64, copy=False)


def _coded(codes: NDArray[Any], distinct: Any, name: str, ordered: bool = False) -> Cells:
    """Categories from pandas' `codes`, in which -1 is an empty cell."""
    floats = distinct.dtype.kind in "fm"
    names = ["", *map(_text, _cells(distinct, name).to_pylist() if floats else distinct.tolist())]
    if max(map(len, names)) > MAX_CELL_LENGTH:
        raise long_cell(name)
    indices, texts = np.add(codes, 1, dtype=np.int32), pa.array(names, pa.large_string())
    coded = pa.DictionaryArray.from_arrays(indices, texts, ordered=ordered, safe=False)
    return pa.chunked_array([coded])


def _text(value: object) -> str:
    if isinstance(value, float | np.floating):
        return "" if np.isnan(value) else spell_number(float(value))
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if value is None or value is pd.NA or value is pd.NaT:
        return ""
    return str(value).encode(errors="backslashreplace").decode()
