"""How to read a table, where the table cannot say so itself."""

import csv
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from firstcause.core.errors import InputError
from firstcause.core.spelling import Names, column_name


@dataclass(frozen=True)
class ReadOptions:
    """Each field is a flag of the commands and a keyword in Python. None means "detect it".

    `missing` holds `"COL=VALUE"` strings, or maps a column to a code or a list of codes.
    `ordered` holds `"COL=A,B,C"` strings, or maps a column to its categories, lowest first.
    `date_order` is `"dmy"`, `"mdy"` or `"ymd"`, for dates such as 03/04/24 in the `time` column.
    `event` is `"COL"`, or `"COL=VALUE"` with the value that means that the event happened.
    `weights` names a column of row counts. The `as_is` columns, or all for `"*"`, are not repaired.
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
    time: str | None = None
    date_order: str | None = None
    subject: str | None = None
    time_of_day: str | None = None
    event: str | None = None
    weights: str | None = None
    as_is: str | Sequence[str] = ()
    keep_duplicates: bool = False
    series: Sequence[str] = ()
    """For new rows: the columns that, where the rows have them, part one series from another."""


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
    as_is: bool = False


def listed(value: object) -> list[str]:
    """An option that takes nothing, one thing or several, as a list of strings."""
    if isinstance(value, Iterable) and not isinstance(value, str):
        return [column_name(item) for item in value]
    return [] if value is None else [str(value)]


def missing_codes(options: ReadOptions, names: Names) -> dict[str | None, tuple[str, ...]]:
    """The declared codes by column. Those under None hold for every column but the batch."""
    codes: dict[str | None, tuple[str, ...]] = {}
    for name, value in _declarations(options.missing, names):
        if name is None and names.find(value) is not None:
            raise InputError(f"--missing needs the code as well as the column, as in {value}=-999.")
        codes[name] = (*codes.get(name, ()), *listed(value))
    return codes


def category_orders(options: ReadOptions, names: Names) -> dict[str, list[str]]:
    """The declared order of each column's categories."""
    orders: dict[str, list[str]] = {}
    for name, order in _declarations(options.ordered, names):
        if name is None:
            raise InputError("--ordered takes a column and its categories, as in size=S,M,L.")
        if name in orders or isinstance(order, set | frozenset):
            raise InputError(f"--ordered needs one list for {name}, lowest category first.")
        if isinstance(order, str):
            order = next(csv.reader(order.splitlines(), skipinitialspace=True), [])
        orders[name] = listed(order)
    return orders


def is_as_is(options: ReadOptions, name: str) -> bool:
    """Whether the column `name` is to get no automatic repair."""
    spared = Names(listed(options.as_is))
    return bool(spared.find("*") or spared.find(name))


def event_column(event: str, names: Names) -> tuple[str, str | None]:
    """The column that `event` names, and the value that means the event if it gives one."""
    name, value = next(_declarations(event, names))
    return (names.require(value), None) if name is None else (name, value)


def _declarations(option: object, names: Names) -> Iterator[tuple[str | None, Any]]:
    """Each column and its value. Either part of `COL=VALUE` may hold an equals sign."""
    if isinstance(option, Mapping):
        yield from ((names.require(name), value) for name, value in option.items())
        return
    for text in listed(option):
        splits = [(text[:at], text[at + 1 :]) for at, char in enumerate(text) if char == "="]
        found = [split for split in splits if names.find(split[0])] or splits
        known = names.find(text) is not None
        yield (names.require(found[0][0]), found[0][1]) if found and not known else (None, text)


def column_requests(
    columns: Sequence[str],
    options: ReadOptions,
    targets: Collection[str],
    keep: Collection[str],
    by: Collection[str],
    ignore: Collection[str],
) -> dict[str, Request]:
    """What the user said about each column that is not ignored."""
    names = Names(columns)
    numeric = set(map(names.require, listed(options.numeric)))
    numeric |= set(targets if options.event else ())
    as_is = listed(options.as_is)
    as_is = list(columns) if "*" in as_is else list(map(names.require, as_is))
    categorical = set(map(names.require, listed(options.categorical)))
    targets, needed, ignore = set(targets), {*targets, *keep}, set(ignore)
    orders, codes = category_orders(options, names), missing_codes(options, names)
    for first, second, roles in (
        (numeric, categorical, "numeric and categorical"),
        (numeric, orders, "numeric and ordered"),
        (set(orders), by, "ordered and the batch"),
        (targets, by, "the target and the batch"),
        (targets, ignore, "the target and ignored"),
        (set(keep), by, "a cause and the batch"),
        (set(keep), ignore, "required and ignored"),
        (ignore, by, "the batch and ignored"),
    ):
        if both := first.intersection(second):
            raise InputError(f"{min(both)} cannot be both {roles}. Choose one.")
    return {
        name: Request(
            name,
            numeric=name in numeric,
            categorical=name in categorical,
            is_target=name in targets,
            needed=name in needed,
            missing=codes.get(name, ()) + (() if name in by else codes.get(None, ())),
            order=orders.get(name),
            as_is=name in as_is,
        )
        for name in columns
        if name not in ignore
    }
