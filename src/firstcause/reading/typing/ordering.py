"""Categories with an order: one that was declared or stored, or that of the amounts they spell."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from firstcause.core.column import MISSING
from firstcause.core.errors import InputError, unknown_name
from firstcause.core.schema import ColumnSchema
from firstcause.core.spelling import quoted
from firstcause.core.text import in_words
from firstcause.reading.limits import MAX_CATEGORIES
from firstcause.reading.options import Request
from firstcause.reading.read.raw import Cells
from firstcause.reading.typing.categories import Typed, levels_of
from firstcause.reading.typing.labels import Labels, declared_labels, encoded, label_of, matched


def stored_order(stored: Sequence[Cells], labels: Labels) -> list[str] | None:
    """`labels` in the order of the first of the `stored` columns whose order covers them all."""
    used = set(labels.names)
    for cells in (cells for cells in stored if cells.type.ordered):
        names = dict.fromkeys(map(label_of, encoded(cells)[1].to_pylist()))
        order = [name for name in names if name in used]
        if 0 < len(order) == len(used) <= MAX_CATEGORIES:
            return order
    return None


def in_listed_order(request: Request, labels: Labels, listed: Sequence[str]) -> Typed:
    """The levels are 0, 1, 2 and so on. Every label must be listed, and no other."""
    name, order = request.name, list(map(label_of, listed))
    if repeated := [category for category, count in Counter(order).items() if count > 1]:
        raise InputError(f"--ordered lists {quoted(repeated[0])} twice for {name}. Keep one.")
    declared = declared_labels(order, request.missing)
    order = [category for category in order if category not in declared]
    codes, unlisted = matched(labels, {n: i for i, n in enumerate(order)}, request.missing)
    if unknown := sorted(set(range(len(order))) - set(codes)):
        hint = unknown_name(
            f"category of {name} called", order[unknown[0]], unlisted or labels.names
        )
        raise InputError(f"{hint.for_command} Correct --ordered, or leave that one out.")
    if unlisted:
        raise InputError(
            f"{name} also has {in_words(list(map(quoted, unlisted)))}, which --ordered does not "
            "list. Add each in its place, or declare it with --missing."
        )
    labels, ranks = labels.recoded(codes, order), tuple(map(float, range(len(order))))
    levels = levels_of(labels.names)
    return labels.codes, ColumnSchema(name, labels.names, levels, (), request.missing, order=ranks)


def in_order_of_amount(typed: Typed, values: NDArray[np.float64]) -> Typed:
    """Labels such as `5 mg` in the order of their rows' `values`, if each has its own."""
    codes, schema = typed
    amounts = np.full(len(names := schema.categories or ()) + 1, np.nan)
    amounts[codes] = values
    order = np.argsort(amounts[:MISSING])
    if not np.all(np.diff(amounts[order]) > 0):
        return typed
    labels = Labels(codes, names).recoded(np.argsort(order).tolist(), [names[i] for i in order])
    ordered = replace(schema, categories=labels.names, order=tuple(amounts[order].tolist()))
    return labels.codes, ordered
