"""What every command prints the same way: results, warnings and progress."""

import json
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, TaskID, TaskProgressColumn, TextColumn
from rich.progress import Progress as Bars
from rich.text import Text

from firstcause.progress import Progress
from firstcause.text import printable


def console(*, stderr: bool = False) -> Console:
    """A console that reads no markup or emoji codes in what it prints."""
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def print_json(document: Mapping[str, Any]) -> None:
    """One object on one line of standard output."""
    sys.stdout.write(json.dumps(document, allow_nan=False) + "\n")
    sys.stdout.flush()


def remark(kind: str, message: str) -> None:
    """One line of standard error. `kind` is `note`, `warning` or `error`."""
    style = {"note": "dim", "warning": "yellow", "error": "bold red"}[kind]
    line = Text.assemble((f"{kind}: ", style), printable(message))
    console(stderr=True).print(line, soft_wrap=True)


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """A bar on standard error for the current stage. It shows only on a terminal."""
    errors = console(stderr=True)
    columns = (TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn())
    with Bars(
        *columns,
        console=errors,
        transient=True,
        redirect_stdout=False,
        disable=not errors.is_terminal,
    ) as bars:
        task: TaskID = bars.add_task("Starting", total=None)

        def show(stage: str, done: int, total: int) -> None:
            bars.update(task, description=printable(stage), completed=done, total=total)

        yield show
