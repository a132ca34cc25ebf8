"""The reading options that the commands share, and the account of how a table was read."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated

import typer
from typer.models import OptionInfo

from firstcause.cli.terminal import remark
from firstcause.core.text import in_words
from firstcause.reading.options import ReadOptions

if TYPE_CHECKING:
    from firstcause.core.table import Table

_MOST_COLUMNS = 30
_MOST_REMARKS = 15


def _option(name: str, metavar: str, text: str) -> OptionInfo:
    info: OptionInfo = typer.Option(
        name, metavar=metavar, help=text, show_default=False, rich_help_panel="Reading the table"
    )
    return info


Batch = Annotated[
    list[str] | None,
    typer.Option(
        "--batch",
        metavar="COL",
        help="The column that says which batch a row is from. Repeat it to combine columns. "
        "Without it, each file is a batch.",
        show_default=False,
    ),
]
Ignore = Annotated[list[str] | None, _option("--ignore", "COL", "Leave a column out. Repeatable.")]
Categorical = Annotated[
    list[str] | None, _option("--categorical", "COL", "Read a column as categories. Repeatable.")
]
Numeric = Annotated[
    list[str] | None, _option("--numeric", "COL", "Read a column as numbers. Repeatable.")
]
Ordered = Annotated[
    list[str] | None,
    _option("--ordered", "COL=A,B,C", "A column's categories in order, lowest first. Repeatable."),
]
FillDown = Annotated[
    list[str] | None,
    _option("--fill-down", "COL", "An empty cell there means the value above it. Repeatable."),
]
Missing = Annotated[
    list[str] | None,
    _option(
        "--missing",
        "COL=VALUE",
        "A code that means missing, such as chol=0. VALUE alone holds for every column. "
        "Repeatable.",
    ),
]
Sheet = Annotated[
    str | None,
    _option(
        "--sheet", "NAME", "The sheet of a workbook, by name or number from 1, or '*' for all."
    ),
]
Delimiter = Annotated[
    str | None,
    _option("--delimiter", "CHAR", "What separates cells: a character, 'tab' or 'space'."),
]
Decimal = Annotated[str | None, _option("--decimal", "CHAR", "The decimal mark: '.' or ','.")]
Encoding = Annotated[
    str | None, _option("--encoding", "NAME", "The text encoding, such as utf-8 or shift_jis.")
]
Event = Annotated[
    str | None,
    _option(
        "--event",
        "COL",
        "The target is a duration, and COL says whether it ended in the event or was censored. "
        "COL=VALUE names the value that means the event.",
    ),
]
Weights = Annotated[
    str | None, _option("--weights", "COL", "Each row stands for as many rows as COL says.")
]
AsIs = Annotated[
    list[str] | None,
    _option(
        "--as-is", "COL", "Make no automatic repair to a column, or to any for '*'. Repeatable."
    ),
]
KeepDuplicates = Annotated[
    bool, _option("--keep-duplicates", "", "Keep rows that seem to be copies of others.")
]


def read_options(
    *,
    categorical: list[str] | None = None,
    numeric: list[str] | None = None,
    missing: list[str] | None = None,
    sheet: str | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    ordered: list[str] | None = None,
    fill_down: list[str] | None = None,
    event: str | None = None,
    weights: str | None = None,
    as_is: list[str] | None = None,
    keep_duplicates: bool = False,
) -> ReadOptions:
    """The flags as Typer gives them, gathered for the reader."""
    return ReadOptions(
        categorical=categorical or (),
        numeric=numeric or (),
        missing=missing or (),
        sheet=sheet,
        delimiter=delimiter,
        decimal=decimal,
        encoding=encoding,
        ordered=ordered or (),
        fill_down=fill_down or (),
        event=event,
        weights=weights,
        as_is=as_is or (),
        keep_duplicates=keep_duplicates,
    )


def print_reading(table: "Table", *, types: bool = True, warnings: bool = True) -> None:
    """Say on standard error how `table` was read.

    Pass `warnings=False` where the result repeats them, and `types=False` where a saved
    schema decided the types.
    """
    if types:
        _print_types(table)
    _print_some("note", table.notes)
    reasons: dict[str, list[str]] = {}
    for column in table.set_aside:
        reasons.setdefault(column.reason, []).append(column.name)
    _print_some("note", (f"Set aside {in_words(names)}: {why}" for why, names in reasons.items()))
    if warnings:
        _print_some("warning", table.warnings)


def _print_types(table: "Table") -> None:
    batches = len(table.batch_names)
    where = f" in {batches:,} batches" if batches > 1 else ""
    remark("note", f"Read {table.n_rows:,} row{'s' * (table.n_rows != 1)}{where}.")
    numeric = [column.name for column in table.columns if column.is_numeric]
    categorical = [
        f"{column.name} ({len(column.categories)})"
        for column in table.columns
        if column.categories is not None
    ]
    if numeric:
        remark("note", f"Numeric: {in_words(numeric, _MOST_COLUMNS)}.")
    if categorical:
        remark("note", f"Categorical (categories): {in_words(categorical, _MOST_COLUMNS)}.")


def _print_some(kind: str, messages: Iterable[str]) -> None:
    listed = list(messages)
    for message in listed[:_MOST_REMARKS]:
        remark(kind, message)
    if len(listed) > _MOST_REMARKS:
        remark(kind, f"{len(listed) - _MOST_REMARKS} more are not shown.")
