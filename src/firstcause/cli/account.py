"""Printing what `explain` found."""

from rich import box
from rich.table import Table
from rich.text import Text

from firstcause.changes.account import Account
from firstcause.cli.terminal import console
from firstcause.core.text import printable
from firstcause.report import change_wording as wording

_MOST_ROWS = 12


def print_account(account: Account) -> None:
    out = console()

    def say(sentence: str, style: str = "") -> None:
        out.print(Text(printable(sentence), style), soft_wrap=True)

    say(wording.summarise(account), "bold")
    leading = wording.leading(account)
    if leading:
        rows = [wording.cells(account, cause) for cause in leading[:_MOST_ROWS]]
        table = Table(box=box.SIMPLE_HEAD)
        for header in rows[0]:
            right = header in wording.NUMERIC_CELLS
            table.add_column(header, justify="right" if right else "left", overflow="fold")
        for cause, row in zip(leading, rows, strict=False):
            cells = (Text(printable(cell)) for cell in row.values())
            table.add_row(*cells, style="green" if cause.role == "cause" else "yellow")
        out.print(table)
    if len(leading) > _MOST_ROWS:
        say(f"{len(leading) - _MOST_ROWS} more are in --json.")
    for sentence in (*wording.describe_paths(account), *wording.describe_others(account)):
        say(sentence)
    say(wording.describe_rows(account), "dim")
    if leading:
        say(wording.ASSUMPTION, "dim")
