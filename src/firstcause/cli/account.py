"""Printing what `explain` found."""

from firstcause.changes.account import Account
from firstcause.cli.asking import print_question
from firstcause.cli.terminal import print_table, say
from firstcause.report import change_wording as wording

_MOST_ROWS = 12


def print_account(account: Account) -> None:
    say(summary := wording.summarise(account), "bold")
    leading = wording.leading(account)
    if shown := leading[:_MOST_ROWS]:
        rows = [wording.cells(account, cause) for cause in shown]
        styles = ["green" if cause.role == "cause" else "yellow" for cause in shown]
        cells = [list(row.values()) for row in rows]
        say("")
        print_table(list(rows[0]), cells, right=wording.NUMERIC_CELLS, styles=styles)
        if leading[_MOST_ROWS:]:
            say(f"{len(leading) - _MOST_ROWS} more are in --json.", indent=2)
        say("")
    for sentence in (*wording.describe_paths(account), *wording.describe_others(account)):
        say(sentence)
    for question, readings in zip(account._questions[:1], account._readings, strict=False):
        say("")
        print_question(question)
        for sentence in wording.describe_readings(account, readings):
            if sentence not in summary:
                say(sentence, indent=2)
        say("")
    say(f"{wording.describe_rows(account)} {wording.ASSUMPTION * bool(leading)}".strip(), "dim")
