"""Rows inside a table that sum up other rows.

"Total" may also be a category, so a label is not enough. It must name the group beside it, as
"North Total" does, or its rows must hold that group's sums or means.
"""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from firstcause.core.spelling import fold
from firstcause.reading.notation import number_in
from firstcause.reading.read.raw import Cells, Rows

TOTAL = (
    "(?:(?:grand |sub[- ]?)?tota(?:ls?|al|le)|sum|(?:zwischen)?summe|gesamt|(?:gesamt)?ergebnis)"
)
STATISTIC = "(?:mean|average|avg|median|sd|std|stdev|min|max|count)"

_LABEL = rf"(?i)^\s*{TOTAL}\b|\b{TOTAL}:?\s*$| {STATISTIC}$"
_ROWS_JUDGED = 5


def find_subtotals(columns: Sequence[Cells], rows: Rows) -> list[int]:
    """The subtotals among `rows`."""
    texts = [_with_letters(chunk) for column in columns for chunk in column.chunks]
    words = pa.chunked_array(texts, pa.string()).unique()
    labels = words.filter(pc.match_substring_regex(words, _LABEL))
    if not 0 < 2 * len(labels) < len(rows):
        return []
    found: dict[str, list[int]] = {}
    marked = np.zeros(len(rows), bool)
    for column in columns:
        hits = np.flatnonzero(np.asarray(pc.is_in(column, labels), bool)[rows] & ~marked)
        marked[hits] = True
        for index, label in zip(hits.tolist(), column.take(rows[hits]).to_pylist(), strict=True):
            found.setdefault(label, []).append(index)
    edges = np.r_[-1, np.flatnonzero(marked), len(rows)]

    def is_subtotal(index: int, label: str) -> bool:
        at = np.searchsorted(edges, index)
        above, below = rows[edges[at - 1] + 1 : index], rows[index + 1 : edges[at + 1]]
        group = fold(re.sub(_LABEL, "", label)).strip(" :()")
        one_of_several = len(found[label]) == 1 < len(found)
        fewest = 1 if re.search(f"(?i){TOTAL}", label) else 3  # "Pro Max" may follow one "Pro".
        blocks = [block for block in (above, below) if len(block) >= fewest]
        if group and one_of_several and any(_is_group(columns, block, group) for block in blocks):
            return True
        if not len(above):  # A total of subtotals covers the rows since the last such.
            start = max((other for other in found[label] if other < index), default=0)
            above = rows[start:index][~marked[start:index]]
        return any(_sums_up(columns, rows[index], block) for block in (above, below) if len(block))

    return [
        rows[index]
        for label, indices in found.items()
        if all(is_subtotal(index, label) for index in indices[:_ROWS_JUDGED])
        for index in indices
    ]


def _with_letters(chunk: Cells) -> Cells:
    """The cells that hold a letter. The raw bytes show at once that most columns have none."""
    if np.frombuffer(chunk.buffers()[2] or b"", np.uint8).max(initial=0) < ord("A"):
        return chunk[:0]
    return chunk.filter(pc.ascii_is_upper(pc.ascii_upper(chunk)))


def _is_group(columns: Sequence[Cells], block: Rows, group: str) -> bool:
    """Whether some column labels the rows of `block` as `group`, or only the first of them."""
    cells = (column.take(block).unique().to_pylist() for column in columns)
    return any(len(some) <= 3 and set(map(fold, some)) - {""} == {group} for some in cells)


def _sums_up(columns: Sequence[Cells], row: int, block: Rows) -> bool:
    """Whether at least half of the numbers in `row` are the sum or the mean of those in `block`.

    One number alone must be a sum, since a rating often equals the mean of its neighbours.
    """
    numbers = sums = matches = 0
    for column in columns:
        if total := np.nan_to_num(number_in(column[row].as_py())):
            values = np.array([number_in(cell) for cell in column.take(block).to_pylist()])
            values = values[~np.isnan(values)]
            if len(values) > 1 and values.min() == values.max() == total:
                continue  # The group's own label.
            summaries = values.sum() / np.array([1, max(1, len(values))])
            is_sum, is_mean = np.isclose(summaries, total, rtol=1e-3).tolist()
            numbers, sums, matches = numbers + 1, sums + is_sum, matches + (is_sum or is_mean)
    return 2 * matches >= numbers and (matches > 1 or (sums > 0 and len(block) > 2))
