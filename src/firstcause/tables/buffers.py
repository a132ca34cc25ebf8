"""Passing arrays between Arrow and NumPy through their buffers.

Arrow's own conversions import pandas, which takes longer than reading most files. So do
`pa.array`, `pa.scalar`, `to_numpy`, and a compute function that is given a Python or NumPy value.
"""

from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike, NDArray

Texts: TypeAlias = Any
"""An Arrow array of strings without nulls. An empty cell is an empty string."""


def arrow_texts(texts: Sequence[str]) -> Texts:
    encoded = [text.encode() for text in texts]
    offsets = np.array([0, *accumulate(map(len, encoded))], np.int64)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.large_string(), len(texts), buffers)


def take(cells: Texts, rows: NDArray[np.integer[Any]]) -> Texts:
    positions = pa.py_buffer(np.ascontiguousarray(rows, np.int64))
    return cells.take(pa.Array.from_buffers(pa.int64(), len(rows), [None, positions]))


def to_numbers(array: Any, dtype: DTypeLike) -> NDArray[Any]:
    """A copy of an Arrow array whose type is `dtype`. Only floats may have nulls, for NaN."""
    pieces = []
    for chunk in _chunks(array):
        values = _values(chunk, dtype)
        if chunk.null_count:
            values = np.where(_bits(chunk.buffers()[0], chunk), values, np.nan)
        pieces.append(values)
    return np.concatenate(pieces) if pieces else np.empty(0, dtype)


def to_flags(array: Any) -> NDArray[np.bool_]:
    """An Arrow array of booleans without nulls."""
    pieces = [_bits(chunk.buffers()[1], chunk) for chunk in _chunks(array)]
    return np.concatenate(pieces) if pieces else np.empty(0, bool)


def encoded(cells: Texts) -> tuple[NDArray[np.int32], Texts]:
    """A code for each cell, and the different cells that the codes stand for."""
    chunks = _chunks(cells.dictionary_encode())
    if not chunks:
        return np.empty(0, np.int32), arrow_texts([])
    codes = [_values(chunk, np.int32) for chunk in chunks]
    return np.concatenate(codes), chunks[-1].dictionary  # All chunks have the same one.


def joined(cells: Texts) -> Iterator[bytes]:
    """The UTF-8 of the cells end to end, a chunk at a time."""
    for chunk in _chunks(cells):
        offsets = _offsets(chunk)
        yield bytes(memoryview(chunk.buffers()[2])[offsets[0] : offsets[-1]])


def any_larger(cells: Texts, size: int) -> bool:
    """Whether some cell has over `size` bytes."""
    if cells.get_total_buffer_size() <= size:
        return False
    return any(np.diff(_offsets(chunk)).max() > size for chunk in _chunks(cells))


def _offsets(chunk: Texts) -> NDArray[Any]:
    width = np.int64 if pa.types.is_large_string(chunk.type) else np.int32
    return np.frombuffer(chunk.buffers()[1], width, chunk.offset + len(chunk) + 1)[chunk.offset :]


def _chunks(array: Any) -> list[Any]:
    chunks = array.chunks if isinstance(array, pa.ChunkedArray) else [array]
    return [chunk for chunk in chunks if len(chunk)]


def _values(chunk: Any, dtype: DTypeLike) -> NDArray[Any]:
    return np.frombuffer(chunk.buffers()[1], dtype, chunk.offset + len(chunk))[chunk.offset :]


def _bits(buffer: Any, chunk: Any) -> NDArray[np.bool_]:
    packed = np.frombuffer(buffer, np.uint8)
    bits = np.unpackbits(packed, count=chunk.offset + len(chunk), bitorder="little")
    return bits[chunk.offset :].view(bool)
