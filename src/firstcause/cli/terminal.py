"""What every command prints the same way: results, warnings and progress."""

import json
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from rich.console import Console
from rich.text import Text

from firstcause.core.text import printable

if TYPE_CHECKING:
    from rich.progress import Progress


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
