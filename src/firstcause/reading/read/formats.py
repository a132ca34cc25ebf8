"""Files that are not delimited text, each known by its first bytes and read by its library."""

import json
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds

from firstcause.core.errors import InputError
from firstcause.reading.limits import check_shape, check_size, check_unpacked
from firstcause.reading.read.frames import read_frame
from firstcause.reading.read.labelled import read_labelled
from firstcause.reading.read.raw import RawTable, Reading
from firstcause.reading.read.workbook import read_workbook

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


def read_stored(kind: str, source: Any, name: str, reading: Reading) -> dict[str, RawTable]:
    """The tables in the bytes of a file of that `kind`, or in a folder of Parquet files."""
    try:
        if kind == "workbook":
            return read_workbook(source, name, reading)
        if kind == "Parquet":
            frame = _parquet(source, name)
        elif kind == "Feather":
            frame = pa.ipc.open_file(source).read_all()
        elif kind == "JSON lines":
            records = _records(source)
            frame = pd.concat(map(pd.json_normalize, iter(lambda: [*islice(records, 2**15)], [])))
        else:
            return {"": read_labelled(kind, source, name, reading)}
    except (InputError, MemoryError):
        raise
    except Exception as error:  # Each library lets through whatever its parser raises.
        remedy = "Pass its --encoding" if isinstance(error, UnicodeError) else "Write it again"
        raise InputError(
            f"Cannot read {name}: it is a damaged {kind} file, or an unusual one ({error}). "
            f"{remedy}, or save it as CSV or .xlsx without a password."
        ) from error
    return {"": read_frame(frame, name, reading)}


def _records(data: bytes) -> Iterator[Any]:
    """Long whole numbers stay text, since pandas would round them in a column with gaps."""
    decoder = json.JSONDecoder(parse_int=lambda digits: digits if digits[15:] else int(digits))
    for number, line in enumerate(data.splitlines(), 1):
        try:
            if line.strip() and not line.lstrip().startswith((b"#", b"//", b"```")):
                yield decoder.decode(line.decode())
        except json.JSONDecodeError as error:
            raise ValueError(f"line {number}: {error.msg}") from error


def _parquet(source: Path | bytes, name: str) -> Any:
    """The columns that a folder's names give are text, so that `lot=01` keeps its spelling."""
    if isinstance(source, Path):
        paths = [str(path) for path in sorted(source.rglob("*")) if _is_part(path, source)]
        if not paths:
            raise InputError(f"{name} is a folder. Name the files in it, as in {source}/*.csv.")
        folder = {"partition_base_dir": str(source), "format": "parquet"}
        files = list(ds.dataset(paths, partitioning="hive", **folder).get_fragments())
        schema = pa.unify_schemas([f.physical_schema for f in files], promote_options="permissive")
        keys = (key for file in files for key in ds.get_partition_keys(file.partition_expression))
        folders = pa.schema({key: pa.string() for key in keys if key not in schema.names})
        hive = ds.partitioning(folders, flavor="hive")
        dataset = ds.dataset(
            paths, pa.unify_schemas([schema, folders]), partitioning=hive, **folder
        )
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


def _is_part(path: Path, folder: Path) -> bool:
    """Whether `path` is a Parquet file, and not a README, a checksum or a writer's leftover."""
    if not path.is_file() or any(part[0] in "._" for part in path.relative_to(folder).parts):
        return False
    with path.open("rb") as file:
        return path.suffix == ".parquet" or file.read(4) == b"PAR1"
