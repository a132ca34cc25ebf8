"""The batch of each row: from columns, from an array of labels, or from the table it was in."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from firstcause.errors import InputError
from firstcause.tables.distinct import occurring, ranks
from firstcause.tables.kinds import Request
from firstcause.tables.labels import (
    Labels,
    case_variants,
    column_labels,
    declared_labels,
    labels_of,
    missing_words,
)
from firstcause.tables.numerals import number_in
from firstcause.tables.raw import Remarks
from firstcause.tables.sources import Stack
from firstcause.tables.spelling import ALWAYS_MISSING, Names, counted, quoted
from firstcause.tables.table import MISSING

_MOST_COLUMNS = 8


@dataclass(frozen=True, eq=False)
class Batches:
    """`codes` covers `rows`, which are the rows that have a label, or None if all do."""

    codes: NDArray[np.int32]
    names: tuple[str, ...]
    rows: NDArray[np.intp] | None = None


def mentioned_columns(batch: Any) -> list[str]:
    """What in `batch` may be the name of a column, as far as can be told before reading."""
    if isinstance(batch, str | int | np.integer):
        return [str(batch)]
    if isinstance(batch, list | tuple) and len(batch) <= _MOST_COLUMNS:
        return [str(name) for name in batch]
    return []


def batch_columns(batch: Any, stack: Stack, names: Names) -> list[str]:
    """The columns that `batch` names: none, if it holds a label for each row."""
    mentioned = mentioned_columns(batch)
    one_a_row = isinstance(batch, list | tuple) and len(batch) == stack.n_rows
    if one_a_row and not all(map(names.find, mentioned)):
        return []
    columns = list(dict.fromkeys(map(names.require, mentioned)))
    for part in stack.parts:
        for name in columns:
            if name not in part.columns:
                raise InputError(
                    f"There is no column {name!r} in {part.name} to give its batch. "
                    "Add it, or leave out --batch so that each table is a batch."
                )
    return columns


def find_batches(
    stack: Stack, batch: Any, columns: Mapping[str, Request], remarks: Remarks
) -> Batches:
    """The batches by `columns`, or else by the labels in `batch`, or else by table."""
    if columns:
        pieces = [_cleaned(column_labels(stack, n), r, remarks) for n, r in columns.items()]
    elif batch is None or (isinstance(batch, list | tuple) and not batch):
        if len(stack.parts) == 1:
            return Batches(np.zeros(stack.n_rows, np.int32), ("all",))
        sizes = [part.n_rows for part in stack.parts]
        codes = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)
        pieces = [Labels(codes, stack.labels).renamed({"": "''"})]
    else:
        from firstcause.tables.frames import label_arrays  # pandas is slow to import

        pieces = [labels_of([cells]) for cells in label_arrays(batch, stack.n_rows)]
    labels = _combined(pieces)
    unlabelled = labels.codes == MISSING
    if not unlabelled.any():
        return Batches(labels.codes, labels.names)
    if unlabelled.all():
        raise InputError("No row has a batch label. Choose another column for --batch.")
    part, row = stack.locate(int(unlabelled.argmax()))
    remarks.warnings.append(
        f"Left out {counted(int(unlabelled.sum()), 'row')} with no batch label, starting with "
        f"{part.where(row)}. To use such rows, give them a label."
    )
    rows = np.flatnonzero(~unlabelled)
    return Batches(labels.codes[rows], labels.names, rows)


def _cleaned(labels: Labels, request: Request, remarks: Remarks) -> Labels:
    """A batch may be called anything, so a doubtful word is a label, except among numbers."""
    missing, real = missing_words(labels.names)
    words = {*missing, *real}
    others = (name for name in labels.names if name not in words)
    if not words or request.categorical or any(np.isnan(number_in(name)) for name in others):
        missing = [word for word in missing if word.casefold() in ALWAYS_MISSING]
    missing += declared_labels(labels.names, request.missing)
    for word in sorted(words.difference(missing)):
        remarks.notes.append(
            f"Kept {quoted(word)} as a batch. If it means unknown, pass "
            f"--missing {request.name}={word}."
        )
    if missing:
        labels = labels.renamed(dict.fromkeys(missing, ""))
    if not request.categorical and (variants := case_variants(labels)):
        old, new = min(variants.items())
        remarks.notes.append(
            f"In {request.name}, letter case was ignored: batch {quoted(old)} is {quoted(new)}. "
            "--categorical keeps such spellings apart."
        )
        labels = labels.renamed(variants)
    return labels


def _combined(pieces: Sequence[Labels]) -> Labels:
    """A label for each combination that occurs, such as `north / Monday`."""
    labels = pieces[0]
    if len(pieces) == 1 and all(occurring(labels.codes, len(labels.names))):
        return labels
    complete = np.all([piece.codes != MISSING for piece in pieces], axis=0)
    key = np.zeros(int(complete.sum()), np.int64)
    for piece in pieces:
        key = ranks(key * len(piece.names) + piece.codes[complete])
    example = np.zeros(key.max(initial=-1) + 1, np.intp)
    example[key] = np.flatnonzero(complete)
    codes = np.full(len(complete), MISSING, np.int32)
    codes[complete] = key
    parts = [[piece.names[code] for code in piece.codes[example]] for piece in pieces]
    names = [" / ".join(row) for row in zip(*parts, strict=True)]
    if len(set(names)) < len(names):
        names = [" / ".join(map(repr, row)) for row in zip(*parts, strict=True)]
    return Labels(codes, tuple(names))
