"""What every command prints the same way: results, warnings and progress."""

import json
import math
import sys
import textwrap
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import accumulate
from typing import TYPE_CHECKING, Any

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from firstcause.core.text import Remark, printable

if TYPE_CHECKING:
    from rich.progress import Progress


def console(*, stderr: bool = False) -> Console:
    """A console that reads no markup or emoji codes in what it prints."""
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def print_json(document: Mapping[str, Any]) -> None:
    """One object on one line of standard output."""
    sys.stdout.write(json.dumps(document, allow_nan=False) + "\n")
    sys.stdout.flush()


def say(sentence: str, style: str = "", *, indent: int = 0) -> None:
    """One paragraph of standard output."""
    out = console()
    out.print(Text(_wrapped(out, sentence, " " * indent, " " * indent), style), soft_wrap=True)


def remark(kind: str, message: str) -> None:
    """One paragraph of standard error. `kind` is `note`, `warning` or `error`."""
    out = console(stderr=True)
    if isinstance(message, Remark) and message.quotation:
        message = f"{message} The first such cell is {message.quotation}."
    text = Text(_wrapped(out, message, f"{kind}: ", "  "))
    text.stylize({"note": "dim", "warning": "yellow", "error": "bold red"}[kind], 0, len(kind) + 1)
    out.print(text, soft_wrap=True)


def _wrapped(out: Console, text: str, first: str, later: str) -> str:
    """On a terminal, lines break between words. A file or a pipe gets one line, to suit grep."""
    if not out.is_terminal:
        return first + printable(text)
    return textwrap.fill(
        printable(text), out.width, initial_indent=first, subsequent_indent=later,
        break_long_words=False, break_on_hyphens=False,
    )  # fmt: skip


def print_table(
    headers: Sequence[str],
    rows: Sequence[Sequence[str]],
    *,
    right: Collection[str] = (),
    styles: Sequence[str] = (),
    optional: Sequence[str] = (),
) -> list[str]:
    """Print a table in which no cell is broken, and return the headers that it shows.

    `right` has the headers to align right, and `styles` a style for each row. Empty columns are
    left out. So are the `optional` ones, in that order, while the table is wider than the terminal.
    Columns that still do not fit move to a line below each row.
    """
    out = console()
    room = out.width if out.is_terminal else math.inf
    columns = [list(map(printable, c)) for c in zip(headers, *rows, strict=False) if any(c[1:])]
    for header in optional:
        if sum(max(map(cell_len, column)) + 2 for column in columns) > room:
            columns = [column for column in columns if column[0] != header]
    widths = [max(map(cell_len, column)) for column in columns]
    fitting = max(sum(end <= room for end in accumulate(width + 2 for width in widths)), 1)
    line_styles = ["dim", *(styles or [""] * len(rows))]
    for index, cells in enumerate(zip(*columns, strict=True)):
        line = ""
        for cell, column, width in zip(cells, columns, widths[:fitting], strict=False):
            padding = " " * (width - cell_len(cell))
            line += "  " + (padding + cell if column[0] in right else cell + padding)
        out.print(Text(line.rstrip(), line_styles[index]), soft_wrap=True)
        rest = zip(columns[fitting:], cells[fitting:], strict=True)
        if index and (more := [f"{column[0]}: {cell}" for column, cell in rest if cell]):
            say("; ".join(more), "dim", indent=4)
    return [column[0] for column in columns]


class Bar:
    """A `Progress` that draws the current stage on standard error, if that is a terminal."""

    def __init__(self) -> None:
        errors = console(stderr=True)
        self._bars = _bars(errors) if errors.is_terminal else None

    def __call__(self, stage: str, done: int, total: int) -> None:
        if self._bars is not None:
            (task,) = self._bars.task_ids
            self._bars.update(task, description=printable(stage), completed=done, total=total)
            self._bars.start()

    def hide(self) -> None:
        """Make way for other output, until there is more progress to show."""
        if self._bars is not None and self._bars.live.is_started:
            self._bars.stop()


def _bars(errors: Console) -> "Progress":
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

    bars = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        console=errors,
        transient=True,
        redirect_stdout=False,
    )
    bars.add_task("Starting", total=None)
    return bars


@contextmanager
def progress_bar() -> Iterator[Bar]:
    bar = Bar()
    try:
        yield bar
    finally:
        bar.hide()
