"""The conversions by buffer, against Arrow's own, on arrays with slices and empty chunks."""

import numpy as np
import pyarrow as pa
import pytest

from firstcause.tables import buffers

WORDS = ["", "é", "red", "東京", "", "red", "blue", "a b", "é", "last", "red"]


def pieces(values, kind):
    whole = pa.array(values, kind)
    return pa.chunked_array([whole[1:4], whole[:0], whole[9:], whole[3:]])


def test_numbers_and_flags():
    numbers = pieces([None if i % 3 == 0 else i / 2 for i in range(11)], pa.float64())
    np.testing.assert_array_equal(buffers.to_numbers(numbers, np.float64), numbers.to_numpy())
    flags = pieces([i % 3 == 0 for i in range(11)], pa.bool_())
    assert buffers.to_flags(flags).tolist() == flags.to_pylist()


@pytest.mark.parametrize("kind", [pa.string(), pa.large_string()])
def test_texts(kind):
    cells = pieces(WORDS, kind)
    texts = cells.to_pylist()
    assert buffers.arrow_texts(texts).to_pylist() == texts
    assert b"".join(buffers.joined(cells)).decode() == "".join(texts)
    assert buffers.take(cells, np.arange(12, dtype=np.int32)[::5]).to_pylist() == texts[:12:5]
    codes, distinct = buffers.encoded(cells)
    assert (distinct.take(codes).to_pylist(), len(distinct)) == (texts, len(set(texts)))
    assert [buffers.any_larger(cells, size) for size in (5, 6)] == [True, False]


def test_no_cells():
    cells = pa.chunked_array([], pa.string())
    assert [len(part) for part in buffers.encoded(cells)] == [0, 0]
    assert not buffers.any_larger(cells, 0)
    assert len(buffers.to_numbers(cells.cast(pa.float64()), np.float64)) == 0
