"""How to read a table, where the table cannot say so itself."""

import csv
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from firstcause.errors import InputError
from firstcause.tables.spelling import Names, column_name


@dataclass(frozen=True)
class ReadOptions:
    """Each field is a flag of the commands and a keyword in Python. None means "detect it".

    `missing` holds `"COL=VALUE"` strings, or maps a column to a code or a list of codes.
    `ordered` holds `"COL=A,B,C"` strings, or maps a column to its categories, lowest first.
    A single string may stand for a list of one.
    """

    categorical: str | Sequence[str] = ()
    numeric: str | Sequence[str] = ()
    missing: str | Sequence[str] | Mapping[str, object] = ()
    sheet: str | int | None = None
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    ordered: str | Sequence[str] | Mapping[str, Sequence[object]] = ()
    fill_down: str | Sequence[str] = ()


@dataclass(frozen=True)
class Request:
    """What the user said about one column. A `needed` one is not set aside on a guess."""

    name: str
    numeric: bool = False
    categorical: bool = False
    is_target: bool = False
    needed: bool = False
    missing: tuple[str, ...] = ()
    order: Sequence[str] | None = None


def listed(value: object) -> list[str]:
    """An option that takes nothing, one thing or several, as a list of strings."""
    if isinstance(value, Iterable) and not isinstance(value, str):
        return [column_name(item) for item in value]
    return [] if value is None else [str(value)]


def missing_codes(options: ReadOptions, names: Names) -> dict[str | None, tuple[str, ...]]:
    """The declared codes by column. Those under None hold for every column but the batch."""
    pairs: list[tuple[str | None, str]] = []
    if isinstance(options.missing, Mapping):
        items = options.missing.items()
        pairs = [(names.require(name), code) for name, codes in items for code in listed(codes)]
    for text in () if isinstance(options.missing, Mapping) else listed(options.missing):
        if names.find(text) is not None:
            raise InputError(f"--missing needs the code as well as the column, as in {text}=-999.")
        pairs.append(_declaration(text, names) if "=" in text else (None, text))
    codes: dict[str | None, tuple[str, ...]] = {}
    for name, code in pairs:
        codes[name] = (*codes.get(name, ()), code)
    return codes


def category_orders(options: ReadOptions, names: Names) -> dict[str, list[str]]:
    """The declared order of each column's categories."""
    if isinstance(options.ordered, Mapping):
        pairs = [(names.require(name), order) for name, order in options.ordered.items()]
    elif all("=" in text for text in listed(options.ordered)):
        pairs = [_declaration(text, names) for text in listed(options.ordered)]
    else:
        raise InputError("--ordered takes a column and its categories, as in size=S,M,L.")
    orders: dict[str, list[str]] = {}
    for name, order in pairs:
        if name in orders or isinstance(order, set | frozenset):
            raise InputError(
                f"--ordered needs one list for {name}, with the lowest category first."
            )
        lines = order.splitlines()[:1] if isinstance(order, str) else None
        rows = [order] if lines is None else csv.reader(lines, skipinitialspace=True)
        orders[name] = [category for row in rows for category in listed(row)]
    return orders


def _declaration(text: str, names: Names) -> tuple[str, str]:
    """`COL=VALUE` in two. Either part may hold an equals sign."""
    splits = [(text[:at], text[at + 1 :]) for at, char in enumerate(text) if char == "="]
    name, value = next((split for split in splits if names.find(split[0])), splits[0])
    return names.require(name), value
