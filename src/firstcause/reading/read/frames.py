"""Tables held in memory: pandas, Polars and Arrow tables, arrays, and dicts of columns."""

import ast
import re
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from firstcause.core.errors import InputError
from firstcause.core.spelling import Names, column_name, counted, spell_number
from firstcause.reading.limits import MAX_CELL_LENGTH, check_shape, long_cell
from firstcause.reading.read.raw import Cells, RawTable, named_columns

_EXACT_INTEGERS = 2**53
_MOST_SETTINGS = 50
_TUPLE = re.compile(r"""\((('[^'\\\n\0]*'|"[^"\\\n\0]*")(, )?)+\)""")


def read_frame(frame: Any, name: str, wanted: Collection[str]) -> RawTable:
    """A level of a pandas index, live or stored, counts as a column only if it is `wanted`."""
    asked = Names(wanted)
    if type(frame).__module__.startswith("polars"):
        frame = frame.collect() if hasattr(frame, "collect") else frame
        frame = (frame.to_frame() if hasattr(frame, "to_frame") else frame).to_arrow()
    if isinstance(frame, pa.Table | pa.RecordBatch):
        check_shape(name, *frame.shape)
        names, series = _arrow_columns(pa.table(frame), asked)
    else:
        frame = frame if isinstance(frame, pd.DataFrame) else _as_pandas(frame, name)
        check_shape(name, *frame.shape)
        names = list(map(column_name, frame.columns.tolist()))
        series = [values for _, values in frame.items()]
        for position, level in enumerate(map(column_name, frame.index.names)):
            if asked.find(level) and not Names(names).find(level):
                names.append(level)
                series.append(frame.index.get_level_values(position))
    columns = named_columns(name, names, [_cells(values, name) for values in series])
    return RawTable(name, columns, np.arange(len(frame)), is_frame=True)


def label_arrays(values: Any, n_rows: int) -> list[Cells]:
    """The columns of labels that the caller gave beside the table."""
    what = "the batch labels"
    if isinstance(values, pd.MultiIndex):
        values = values.to_frame(index=False)
    elif isinstance(values, list | tuple) or len(getattr(values, "shape", ())) == 1:
        values = {"x": values}
    elif not hasattr(values, "__array__"):
        raise InputError(f"Expected {what} as an array, not {type(values).__name__}.")
    table = read_frame(values, what, ())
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


def _arrow_columns(table: Any, asked: Names) -> tuple[list[str], list[Any]]:
    about = table.schema.pandas_metadata or {}
    index = about.get("index_columns", [])
    # pandas stores a label that is a tuple as its `repr`.
    tuples = len(about.get("column_indexes", ())) > 1
    # Parquet stores categories of numbers as plain numbers, and only pandas' metadata tells.
    dtypes = {
        column.get("field_name"): pd.CategoricalDtype(ordered=column["metadata"]["ordered"])
        for column in about.get("columns", ())
        if column["pandas_type"] == "categorical"
    }
    names, series = [], []
    for label, column in zip(table.column_names, table.columns, strict=True):
        if asked.find(label) or not (label in index or label.startswith("__index_level_")):
            is_tuple = tuples and _TUPLE.fullmatch(label)
            names.append(column_name(ast.literal_eval(label)) if is_tuple else label)
            plain = label in dtypes and not pa.types.is_dictionary(column.type)
            series.append(_series(column).astype(dtypes[label]) if plain else column)
    return names, series


def _series(column: Any) -> Any:
    if pa.types.is_time64(column.type):  # Python's times stop at microseconds.
        column = column.cast(pa.time64("us"), safe=False)
    if pa.types.is_integer(column.type) and column.null_count:  # Floats would round long codes.
        return pd.Series(column, dtype=pd.ArrowDtype(column.type))
    return column.to_pandas()


def _cells(values: Any, name: str) -> Cells:
    """The cells of a pandas Series or Index, or of an Arrow column."""
    if isinstance(getattr(values, "dtype", None), pd.ArrowDtype):
        values = values.array.__arrow_array__()
    if isinstance(values, pa.ChunkedArray) and pa.types.is_dictionary(values.type):
        # By hand, since pandas takes no null or repeat among categories.
        chunks = []
        for chunk in values.chunks or [pa.array([], values.type)]:
            codes = chunk.indices.cast("int64").fill_null(-1).to_numpy()
            chunks += _coded(codes, _series(chunk.dictionary), name, values.type.ordered).chunks
        return pa.chunked_array(chunks)
    values = _series(values) if isinstance(values, pa.ChunkedArray) else values
    dtype = values.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        return _coded(values.array.codes, dtype.categories, name, bool(dtype.ordered))
    if dtype.kind == "c":
        raise InputError(f"Complex data not supported: {values.name} in {name}. Pass real numbers.")
    kind = pd.api.types.infer_dtype(values) if dtype == np.object_ else None
    if dtype.kind == "m" or kind == "timedelta":
        return _cells(pd.to_timedelta(values) / pd.Timedelta(seconds=1), name)
    if dtype.kind in "iuf" or kind in ("floating", "mixed-integer-float", "decimal"):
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
