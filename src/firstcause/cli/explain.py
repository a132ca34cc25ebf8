"""`firstcause explain`: what changed, and how much of the target's change is due to it?"""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from firstcause.cli import reading
from firstcause.cli.options import KNOWLEDGE, SAVING, option
from firstcause.cli.terminal import print_json, progress_bar, remark
from firstcause.core.text import in_words

_WHEN = "Which rows changed"
Several = list[str] | None


def explain(
    files: Annotated[
        list[str], typer.Argument(metavar="FILE", help="Tables, or - for standard input.")
    ],
    target: Annotated[
        str | None,
        option("The column whose change to explain. Without it, rank all changes.", None, "COL"),
    ] = None,
    batch: reading.Batch = None,
    json: Annotated[bool, option("Print one JSON object.", None, None, "--json")] = False,
    seed: Annotated[int, option("For drawing graphs; 0 by default.", None, "N")] = 0,
    changed: Annotated[
        Several, option("A batch in which something changed. Repeatable.", _WHEN, "BATCH")
    ] = None,
    baseline: Annotated[
        Several, option("A normal batch; by default all the rest. Repeatable.", _WHEN, "BATCH")
    ] = None,
    time: Annotated[
        str | None,
        option("The column of dates or counts. Alone, it finds when things changed.", _WHEN, "COL"),
    ] = None,
    since: Annotated[
        str | None, option("The time of the first changed row.", _WHEN, "TIME")
    ] = None,
    date_order: Annotated[
        str | None, option("How to read 03/04/24: dmy, mdy or ymd.", _WHEN, "ORDER")
    ] = None,
    knowledge: Annotated[
        Path | None,
        option("A TOML file of tiers and edges, such as a call graph.", KNOWLEDGE, "FILE"),
    ] = None,
    require: Annotated[
        Several, option("A direct cause of the target. Repeatable.", KNOWLEDGE, "COL")
    ] = None,
    forbid: Annotated[
        Several, option("Not a direct cause of the target. Repeatable.", KNOWLEDGE, "COL")
    ] = None,
    root: Annotated[
        Several, option("A column that no other causes. Repeatable.", KNOWLEDGE, "COL")
    ] = None,
    leaf: Annotated[
        Several, option("A column that causes no other. Repeatable.", KNOWLEDGE, "COL")
    ] = None,
    intervened: Annotated[
        Several, option("Someone acted on COL in BATCH. Repeatable.", KNOWLEDGE, "BATCH=COL")
    ] = None,
    out: Annotated[
        Path | None, option("Save the result and an HTML report in this folder.", SAVING, "DIR")
    ] = None,
    force: Annotated[bool, option("Replace a saved run.", SAVING, None, "--force")] = False,
    ignore: reading.Ignore = None,
    categorical: reading.Categorical = None,
    numeric: reading.Numeric = None,
    ordered: reading.Ordered = None,
    missing: reading.Missing = None,
    fill_down: reading.FillDown = None,
    sheet: reading.Sheet = None,
    delimiter: reading.Delimiter = None,
    decimal: reading.Decimal = None,
    encoding: reading.Encoding = None,
) -> None:
    """Say what changed, and how much of a target's change is due to it."""
    from firstcause.api.explain import Inquiry
    from firstcause.changes.question import Question
    from firstcause.cli.account import print_account
    from firstcause.discovery.settings import Settings
    from firstcause.discovery.statements import read_statements

    stated = read_statements(knowledge, root, leaf, intervened)
    settings = Settings("evidence", seed, (*(require or ()),), (*(forbid or ()),), knowledge=stated)
    question = Question(target, (*(changed or ()),), (*(baseline or ()),), time, since, settings)
    options = reading.read_options(
        categorical=categorical, numeric=numeric, ordered=ordered, missing=missing,
        fill_down=fill_down, sheet=sheet, delimiter=delimiter, decimal=decimal, encoding=encoding,
    )  # fmt: skip
    options = replace(options, date_order=date_order)
    with progress_bar() as bar:
        result = Inquiry(question, batch, ignore or (), options, out, force).run(files, bar)
    reasons: dict[str, list[str]] = {}
    for name, reason in result.set_aside.items():
        reasons.setdefault(reason, []).append(name)
    for note in (*result.notes, *(f"Set aside {in_words(n)}: {why}" for why, n in reasons.items())):
        remark("note", note)
    for warning in result.warnings:
        remark("warning", warning)
    if json:
        print_json(result.to_dict())
    else:
        print_account(result)
    if out is not None:
        remark("note", f"Saved in {out}. Open {out / 'report.html'} for the report.")
