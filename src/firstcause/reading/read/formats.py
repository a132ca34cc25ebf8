"""Files that store their columns' types: Parquet, Feather, JSON lines, Stata, SPSS and SAS."""

import io
import json
import re
from collections.abc import Collection, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds

from firstcause.core.errors import InputError
from firstcause.reading.limits import check_shape, check_size, check_unpacked
from firstcause.reading.read.frames import read_frame
from firstcause.reading.read.raw import RawTable

_SIGNATURES = {
    "workbook": rb"PK\x03\x04|\xd0\xcf\x11\xe0",
    "Parquet": rb"PAR1[\x00-\x08\x0e-\x1f]",
    "Feather": rb"ARROW1\0",
    "Stata": rb"<stata_dta>|[\x6e-\x73][\x01\x02]\x01\0",
    "SPSS": rb"\$FL[23]@",
    "SAS": rb"\0{12}\xc2\xea\x81\x60",
    "SAS transport": rb"HEADER RECORD\*{7}LIB",
}


def stored_format(data: bytes) -> str | None:
    """The format that the first bytes of `data` announce. None stands for text."""
    return next((kind for kind, magic in _SIGNATURES.items() if re.match(magic, data)), None)


def read_stored(kind: str, source: Any, name: str, wanted: Collection[str]) -> RawTable:
    """The table in the bytes of a file of that `kind`, or in a folder of Parquet files."""
    try:
        frame = _frame(kind, source, name)
    except ModuleNotFoundError as error:
        raise InputError(
            f"{name} is in {kind} format, which needs pyreadstat. "
            "Install it with: pip install 'firstcause[spss-sas]'"
        ) from error
    except (InputError, MemoryError):
        raise
    except Exception as error:  # Each library lets through whatever its parser raises.
        raise InputError(
            f"Cannot read {name}: it is a damaged {kind} file, or an unusual one ({error}). "
            "Write it again, or save it as CSV."
        ) from error
    return read_frame(frame, name, wanted)


def _frame(kind: str, source: Any, name: str) -> Any:
    if kind == "Parquet":
        return _parquet(source, name)
    if kind == "JSON lines":
        records = _records(source)
        return pd.concat(map(pd.json_normalize, iter(lambda: list(islice(records, 2**15)), [])))
    source = io.BytesIO(source)
    if kind == "Feather":
        return pa.ipc.open_file(source).read_all()
    if kind == "Stata":
        return pd.read_stata(source, order_categoricals=False).pipe(_as_cells)

    import pyreadstat

    if kind == "SPSS":
        return pyreadstat.read_sav(source, apply_value_formats=True)[0].pipe(_as_cells)
    return (pyreadstat.read_sas7bdat if kind == "SAS" else pyreadstat.read_xport)(source)[0]


def _records(data: bytes) -> Iterator[Any]:
    """Long whole numbers stay text, since pandas would round them in a column with gaps."""
    decoder = json.JSONDecoder(parse_int=lambda digits: digits if digits[15:] else int(digits))
    for number, line in enumerate(data.splitlines(), 1):
        try:
            if line.strip() and not line.lstrip().startswith((b"#", b"//", b"```")):
                yield decoder.decode(line.decode())
        except json.JSONDecodeError as error:
            raise ValueError(f"line {number}: {error.msg}") from error


def _as_cells(frame: pd.DataFrame) -> pd.DataFrame:
    """Value labels as plain cells, since a measurement may have a label for 99 alone."""
    return frame.astype(dict.fromkeys(frame.select_dtypes("category"), object))


def _parquet(source: Path | bytes, name: str) -> Any:
    """The columns that a folder's names give are text, so that `lot=01` keeps its spelling."""
    if isinstance(source, Path):
        files = list(ds.dataset(source, partitioning="hive").get_fragments())
        schema = pa.unify_schemas([f.physical_schema for f in files], promote_options="permissive")
        keys = (key for file in files for key in ds.get_partition_keys(file.partition_expression))
        folders = pa.schema({key: pa.string() for key in keys if key not in schema.names})
        hive = ds.partitioning(folders, flavor="hive")
        dataset = ds.dataset(source, pa.unify_schemas([schema, folders]), partitioning=hive)
    else:
        files = [ds.ParquetFileFormat().make_fragment(pa.py_buffer(source))]
        dataset = ds.FileSystemDataset(files, files[0].physical_schema, files[0].format)
    check_shape(name, dataset.count_rows(), len(dataset.schema))
    groups = [file.metadata.row_group(i) for file in files for i in range(file.num_row_groups)]
    packed = sum(file.open().size() for file in files)
    check_unpacked(name, sum(group.total_byte_size for group in groups), packed)
    batches, size = [], 0
    for batch in dataset.to_batches(batch_size=2**14, batch_readahead=1, use_threads=False):
        batches.append(batch)
        check_size(name, size := size + batch.nbytes)  # Repeated text grows when it is decoded.
    return pa.Table.from_batches(batches, dataset.schema)
