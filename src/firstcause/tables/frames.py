"""Reading what is already typed: pandas, Polars and Arrow tables, arrays and Parquet files."""

from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from firstcause.errors import InputError
from firstcause.tables.buffers import Texts, any_larger
from firstcause.tables.limits import (
    MAX_CELL_LENGTH,
    check_shape,
    check_size,
    check_unpacked,
    long_cell,
)
from firstcause.tables.raw import Cells, CodedTexts, RawTable, first_texts, named_columns
from firstcause.tables.spelling import counted, spell_number

_EXACT_INTEGERS = 2**53


def read_parquet(path: Path, name: str) -> RawTable:
    import pyarrow.parquet as parquet

    try:
        with pa.OSFile(bytes(path)) as stream:
            file = parquet.ParquetFile(stream)
            about = file.metadata
            check_shape(name, about.num_rows, about.num_columns)
            size = sum(about.row_group(i).total_byte_size for i in range(about.num_row_groups))
            check_unpacked(name, size, path.stat().st_size)
            # As dictionaries, long texts are measured before they are repeated for every row.
            texts = [c.path for c in file.schema if c.physical_type == "BYTE_ARRAY"]
            table = parquet.ParquetFile(stream, read_dictionary=texts).read()
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{name} is a damaged Parquet file ({error}). Write it again.") from error
    index = [column for column in table.column_names if column.startswith("__index_level_")]
    return _from_arrow(table.drop_columns(index), name)


def read_frame(frame: Any, name: str, wanted: Collection[str]) -> RawTable:
    """A table held in memory. A level of a pandas index counts as a column if it is `wanted`."""
    if type(frame).__module__.startswith("polars"):
        frame = frame.collect() if hasattr(frame, "collect") else frame
        frame = (frame.to_frame() if hasattr(frame, "to_frame") else frame).to_arrow()
    if isinstance(frame, pa.Table):
        return _from_arrow(frame, name)
    if not isinstance(frame, pd.DataFrame):
        frame = _as_pandas(frame, name)
    check_shape(name, *frame.shape)
    labels = frame.columns.tolist()
    names = [" ".join(map(str, c)).strip() if isinstance(c, tuple) else str(c) for c in labels]
    series = [values for _, values in frame.items()]
    for position, level in enumerate(frame.index.names):
        if level in wanted and level not in names:
            names.append(level)
            series.append(frame.index.get_level_values(position))
    columns = named_columns(name, names, [cells_of(values, name) for values in series])
    coded = frozenset(
        column
        for column, values in zip(names, series, strict=True)
        if isinstance(dtype := values.dtype, pd.CategoricalDtype)
        and dtype.categories.dtype.kind != "O"
    )
    return RawTable(name, columns, len(frame), coded=coded)


def label_arrays(values: Any, n_rows: int) -> list[Cells]:
    """The columns of labels that the caller gave beside the table."""
    what = "the batch labels"
    if isinstance(values, pd.MultiIndex):
        values = values.to_frame(index=False)
    elif isinstance(values, list | tuple):
        values = pd.DataFrame({"x": pd.Series(values, dtype=None if values else object)})
    elif len(getattr(values, "shape", ())) == 1:
        is_pandas = isinstance(values, pd.Series | pd.Index | pd.Categorical)
        values = pd.DataFrame({"x": values if is_pandas else np.asarray(values)})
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


def cells_of(values: Any, name: str) -> Cells:
    """The cells of a pandas Series or Index."""
    dtype = values.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        return _categorical(values.array.codes, dtype.categories, name)
    if dtype.kind == "c":
        raise InputError(f"Complex data not supported: {values.name} in {name}. Pass real numbers.")
    if dtype.kind == "m":
        return np.asarray(values / pd.Timedelta(seconds=1), dtype=np.float64)
    if dtype.kind in "iuf":
        if isinstance(dtype, np.dtype):
            numbers = values.to_numpy()
        else:
            numbers = values.to_numpy(np.float64, na_value=np.nan)
        if dtype.kind == "f" or not np.any(np.abs(numbers) >= _EXACT_INTEGERS):
            return _widened(numbers)
    elif isinstance(dtype, pd.StringDtype):
        try:
            return _texts(pa.array(values), name)
        except UnicodeError:
            pass
    elif pd.api.types.is_object_dtype(dtype):
        kind = pd.api.types.infer_dtype(values)
        if kind in ("floating", "mixed-integer-float", "decimal"):
            return np.asarray(values.to_numpy(na_value=np.nan), dtype=np.float64)
    try:
        codes, distinct = pd.factorize(values)
    except TypeError:  # Lists and dicts cannot be hashed.
        codes, distinct = np.arange(len(values)), values
    return _coded(codes, distinct, name)


def _categorical(codes: NDArray[Any], categories: Any, name: str) -> Cells:
    if isinstance(categories.dtype, pd.StringDtype):
        return _coded(codes, categories.tolist(), name)
    labels = cells_of(categories, name)
    if isinstance(labels, np.ndarray):
        return np.append(labels, np.nan)[codes]
    return CodedTexts(codes, first_texts(labels, len(categories)))


def _coded(codes: NDArray[Any], distinct: Iterable[object], name: str) -> CodedTexts:
    spellings = list(map(_text, distinct))
    if max(map(len, spellings), default=0) > MAX_CELL_LENGTH:
        raise long_cell(name)
    return CodedTexts(codes, spellings)


def _text(value: object) -> str:
    if isinstance(value, float | np.floating):
        return spell_number(float(value))
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return "" if value is None else str(value).encode(errors="backslashreplace").decode()


def _widened(numbers: NDArray[Any]) -> NDArray[np.float64]:
    """A copy as float64, in which a float32 setting of 0.1 is still 0.1."""
    if numbers.dtype == np.float32 and len(np.unique(numbers[:1000])) <= 50:
        distinct, codes = np.unique(numbers, return_inverse=True)
        return distinct.astype(str).astype(np.float64)[codes]
    return numbers.astype(np.float64)


def _texts(array: Any, name: str) -> Texts:
    texts = array if array.type == pa.large_string() else array.cast(pa.large_string())
    if texts.null_count:
        texts = texts.fill_null("")
    suspect = any_larger(texts, MAX_CELL_LENGTH)
    if suspect and pc.max(pc.utf8_length(texts)).as_py() > MAX_CELL_LENGTH:
        raise long_cell(name)
    return texts if isinstance(texts, pa.ChunkedArray) else pa.chunked_array([texts])


def _from_arrow(table: Any, name: str) -> RawTable:
    check_shape(name, table.num_rows, table.num_columns)
    cells = []
    for column in table.columns:
        if pa.types.is_dictionary(column.type):
            values = column.to_pandas()
            sizes = values.cat.categories.astype(str).str.len().to_numpy()
            if len(sizes):
                check_size(name, int(sizes[values.cat.codes.to_numpy()].sum()))
        elif pa.types.is_integer(column.type) and column.null_count:
            values = pd.Series(column, dtype=pd.ArrowDtype(column.type))
        else:
            values = column.to_pandas()
        cells.append(cells_of(values, name))
    return RawTable(name, named_columns(name, table.column_names, cells), table.num_rows)
