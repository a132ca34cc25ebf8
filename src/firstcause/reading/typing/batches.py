"""The batch of each row: from columns, from an array of labels, or from the table it was in."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from firstcause.core.column import MISSING
from firstcause.core.errors import InputError
from firstcause.core.spelling import ALWAYS_MISSING, Names, column_name, counted, quoted
from firstcause.reading.notation import number_in
from firstcause.reading.options import Request
from firstcause.reading.read.frames import label_arrays
from firstcause.reading.read.raw import Reading, Stack
from firstcause.reading.typing import labels as spellings
from firstcause.reading.typing.labels import Labels, labels_of

_MOST_COLUMNS = 8


def mentioned_columns(batch: Any) -> list[str]:
    """What in `batch` may be the name of a column, as far as can be told before reading."""
    if batch is not None and pd.api.types.is_scalar(batch):
        return [str(batch)]
    if isinstance(batch, list | tuple) and len(batch) <= _MOST_COLUMNS:
        return list(map(column_name, batch))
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
    stack: Stack, batch: Any, columns: Mapping[str, Request], reading: Reading
) -> Labels:
    """Each row's batch, if it has one: by `columns`, or else by `batch`, or else by table."""
    if columns:
        pieces = [cleaned(labels_of(stack.cells(n)), r, reading) for n, r in columns.items()]
    elif batch is not None and not (isinstance(batch, list | tuple) and not batch):
        pieces = [labels_of([cells]) for cells in label_arrays(batch, stack.n_rows, reading)]
    else:
        codes = np.repeat(np.arange(len(stack.parts)), [len(part.rows) for part in stack.parts])
        names = stack.labels if len(stack.parts) > 1 else ("all",)
        pieces = [spellings.renamed(Labels(codes, names), {"": "''"})]
    labels = pieces[0] if len(pieces) == 1 and pieces[0].counts.all() else _combined(pieces)
    unlabelled = labels.codes == MISSING
    if not unlabelled.any():
        return labels
    if unlabelled.all():
        raise InputError("No row has a batch label. Choose another column for --batch.")
    gappy = (name for name, piece in zip(columns, pieces, strict=False) if piece.codes.min() < 0)
    remedy = next(
        (f" If a label holds for the rows below it, pass {n} to --fill-down." for n in gappy), ""
    )
    reading.lost(
        f"Left out {counted(int(unlabelled.sum()), 'row')} with no batch label, starting with "
        f"{stack.where(int(unlabelled.argmax()))}. To use such rows, give them a label.{remedy}"
    )
    return labels


def cleaned(labels: Labels, request: Request, reading: Reading) -> Labels:
    """A batch may be called anything, so a doubtful word is a label, except among numbers."""
    missing, real = spellings.missing_words(labels.names)
    words = {*missing, *real}
    others = (name for name in labels.names if name not in words)
    if not words or request.categorical or any(np.isnan(number_in(name)) for name in others):
        missing = [word for word in missing if word.casefold() in ALWAYS_MISSING]
    missing += spellings.declared_labels(labels.names, request.missing)
    for word in sorted(words.difference(missing)):
        reading.notes.append(
            f"Kept {quoted(word)} as a batch. If it means unknown, pass "
            f"--missing {request.name}={word}."
        )
    if missing:
        labels = spellings.renamed(labels, dict.fromkeys(missing, ""))
    if not request.categorical and (variants := spellings.case_variants(labels)):
        reading.notes.append(spellings.case_note(request.name))
        labels = spellings.renamed(labels, variants)
    return labels


def _combined(pieces: Sequence[Labels]) -> Labels:
    """A label for each combination that occurs, such as `north / Monday`."""
    complete = np.all([piece.codes != MISSING for piece in pieces], axis=0)
    key = np.zeros(int(complete.sum()), np.int64)
    for piece in pieces:
        key = key * len(piece.names) + piece.codes[complete]
        _, first, key = np.unique(key, return_index=True, return_inverse=True)
    example = np.flatnonzero(complete)[first]
    codes = np.full(len(complete), MISSING, np.int32)
    codes[complete] = key
    parts = [[piece.names[code] for code in piece.codes[example]] for piece in pieces]
    names = [" / ".join(row) for row in zip(*parts, strict=True)]
    if len(set(names)) < len(names):
        names = [" / ".join(map(repr, row)) for row in zip(*parts, strict=True)]
    return Labels(codes, tuple(names))
