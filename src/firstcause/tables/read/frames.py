"""Tables held in memory: pandas, Polars and Arrow tables, arrays, and dicts of columns."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from firstcause.errors import InputError
from firstcause.tables.limits import MAX_CELL_LENGTH, check_shape, long_cell
from firstcause.tables.read.raw import Cells, Labels, RawTable, named_columns
from firstcause.tables.spelling import column_name, counted, spell_number

_EXACT_INTEGERS = 2**53


def read_frame(frame: Any, name: str, wanted: Collection[str]) -> RawTable:
    """A level of a pandas index, live or stored, counts as a column only if it is `wanted`."""
    if type(frame).__module__.startswith("polars"):
        frame = frame.collect() if hasattr(frame, "collect") else frame
        frame = (frame.to_frame() if hasattr(frame, "to_frame") else frame).to_arrow()
    if isinstance(frame, pa.Table | pa.RecordBatch):
        return _from_arrow(pa.table(frame), name, wanted)
    frame = frame if isinstance(frame, pd.DataFrame) else _as_pandas(frame, name)
    check_shape(name, *frame.shape)
    names = list(map(column_name, frame.columns.tolist()))
    series = [values for _, values in frame.items()]
    for position, level in enumerate(map(column_name, frame.index.names)):
        if level in wanted and level not in names:
            names.append(level)
            series.append(frame.index.get_level_values(position))
    cells = [_cells(values, name) for values in series]
    return RawTable(name, named_columns(name, names, cells), len(frame))


def label_arrays(values: Any, n_rows: int) -> list[Cells]:
    """The columns of labels that the caller gave beside the table."""
    what = "the batch labels"
    if isinstance(values, pd.MultiIndex):
        values = values.to_frame(index=False)
    elif isinstance(values, list | tuple | pd.Series | pd.Index | pd.Categorical):
        values = pd.DataFrame({"x": values})
    elif len(getattr(values, "shape", ())) == 1:
        values = pd.DataFrame({"x": np.asarray(values)})
    elif not hasattr(values, "__array__"):
        raise InputError(f"Expected {what} as an array, not {type(values).__name__}.")
    table = read_frame(values, what, ())
    if table.n_rows != n_rows:
        raise InputError(
            f"The table has {counted(n_rows, 'row')}, but {what} number {table.n_rows:,}. "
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


def _from_arrow(table: Any, name: str, wanted: Collection[str]) -> RawTable:
    check_shape(name, table.num_rows, table.num_columns)
    about = table.schema.pandas_metadata or {}
    index = [level for level in about.get("index_columns", ()) if level not in list(wanted)]
    # Parquet stores categories of numbers as plain numbers, and only pandas' metadata tells.
    categorical = {
        column.get("field_name"): column["metadata"]["ordered"]
        for column in about.get("columns", ())
        if column["pandas_type"] == "categorical"
    }
    names, cells = [], []
    for label, column in zip(table.column_names, table.columns, strict=True):
        if label in index or label.startswith("__index_level_"):
            continue
        names.append(label)
        cells.append(_arrow_cells(column, name))
        if label in categorical and not pa.types.is_dictionary(column.type):
            values = _series(column).astype(pd.CategoricalDtype(ordered=categorical[label]))
            cells[-1] = _cells(values, name)
    return RawTable(name, named_columns(name, names, cells), table.num_rows)


def _arrow_cells(column: Any, name: str) -> Cells:
    if not pa.types.is_dictionary(column.type):
        return _cells(_series(column), name)
    chunks = column.chunks or [pa.array([], column.type)]
    pieces = [_labels(_series(c.dictionary), c.indices.cast("int64"), name) for c in chunks]
    code = {n: i for i, n in enumerate(dict.fromkeys(n for p in pieces for n in p.names))}
    codes = [piece.recoded([code[n] for n in piece.names], ()).codes for piece in pieces]
    return Labels(np.concatenate(codes), tuple(code), column.type.ordered)


def _series(column: Any) -> "pd.Series[Any]":
    if pa.types.is_time64(column.type):  # Python's times stop at microseconds.
        column = column.cast(pa.time64("us"), safe=False)
    if pa.types.is_integer(column.type) and column.null_count:  # Floats would round long codes.
        return pd.Series(column, dtype=pd.ArrowDtype(column.type))
    values: pd.Series[Any] = column.to_pandas()
    return values


def _cells(values: Any, name: str) -> Cells:
    """The cells of a pandas Series or Index."""
    dtype = values.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        return _labels(dtype.categories, values.array.codes, name, bool(dtype.ordered))
    if isinstance(dtype, pd.ArrowDtype) and dtype.kind not in "iu":
        return _arrow_cells(pa.chunked_array(values.array.__arrow_array__()), name)
    if dtype.kind == "c":
        raise InputError(f"Complex data not supported: {values.name} in {name}. Pass real numbers.")
    kind = pd.api.types.infer_dtype(values) if dtype == np.object_ else None
    if dtype.kind == "m" or kind == "timedelta":
        return np.asarray(pd.to_timedelta(values) / pd.Timedelta(seconds=1), dtype=np.float64)
    if dtype.kind in "iuf" or kind in ("floating", "mixed-integer-float", "decimal"):
        numbers = _floats(values)
        if dtype.kind == "f" or kind == "floating" or not np.any(abs(numbers) >= _EXACT_INTEGERS):
            return numbers
    if isinstance(dtype, pd.StringDtype) and dtype.storage != "python":
        texts = pa.array(values.array)
        if (pc.max(pc.binary_length(texts)).as_py() or 0) <= MAX_CELL_LENGTH:
            return texts.fill_null("") if texts.null_count else texts
    try:
        codes, distinct = pd.factorize(values)
    except TypeError:  # Lists and dicts cannot be hashed.
        codes, distinct = np.arange(len(values)), values
    return _labels(distinct, codes, name).texts


def _floats(values: Any) -> NDArray[np.float64]:
    """A copy as float64, in which a float32 setting of 0.1 is still 0.1."""
    if isinstance(values.dtype, np.dtype) and values.dtype.kind != "O":
        numbers: NDArray[Any] = values.to_numpy()
    else:
        single = getattr(values.dtype, "numpy_dtype", None) == np.float32
        numbers = values.to_numpy(np.float32 if single else np.float64, na_value=np.nan)
    if numbers.dtype == np.float32 and len(np.unique(numbers[:1000])) <= 50:
        distinct, codes = np.unique(numbers, return_inverse=True)
        return distinct.astype(str).astype(np.float64)[codes]
    return numbers.astype(np.float64)


def _labels(distinct: Any, codes: Any, name: str, ordered: bool = False) -> Labels:
    if isinstance(codes, pa.Array):
        codes = codes.fill_null(-1).to_numpy()
    values = (_cells(distinct, name) if distinct.dtype.kind in "fm" else distinct).tolist()
    names = tuple(map(_text, values))
    if max(map(len, names), default=0) > MAX_CELL_LENGTH:
        raise long_cell(name)
    return Labels(codes, names, ordered)


def _text(value: object) -> str:
    if type(value) is str and value.isascii():
        return value
    if isinstance(value, float | np.floating):
        return "" if np.isnan(value) else spell_number(float(value))
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if value is None or value is pd.NA or value is pd.NaT:
        return ""
    return str(value).encode(errors="backslashreplace").decode()
