"""`firstcause explain`: what changed, and how much of the target's change is due to it?"""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from firstcause.cli import reading
from firstcause.cli.options import SAVING, Ask, Several, knowledge_options, option, reading_options
from firstcause.cli.terminal import print_json, progress_bar, remark
from firstcause.core.errors import InputError
from firstcause.core.keywords import takes
from firstcause.core.text import in_words

if TYPE_CHECKING:
    from firstcause.api.explain import Inquiry
    from firstcause.discovery.questions import Question
    from firstcause.discovery.statements import Statements

_WHEN = "Which rows changed"


@takes(knowledge_options, reading_options)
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
    time_of_day: Annotated[
        str | None, option("The column of hours, where --time holds only days.", _WHEN, "COL")
    ] = None,
    weights: reading.Weights = None,
    ask: Ask = False,
    out: Annotated[
        Path | None, option("Save the result and an HTML report in this folder.", SAVING, "DIR")
    ] = None,
    force: Annotated[bool, option("Replace a saved run.", SAVING, None, "--force")] = False,
    **shared: Any,
) -> None:
    """Say what changed, and how much of a target's change is due to it."""
    from firstcause.api.explain import Inquiry
    from firstcause.api.options import Options
    from firstcause.cli.account import print_account
    from firstcause.cli.asking import ask_questions, check_askable

    if ask and target is None:
        raise InputError("--ask puts questions about one target. Name it with --target.")
    if ask:
        check_askable(files)
    shared |= {"time": time, "date_order": date_order, "time_of_day": time_of_day}
    options = Options.of(method="evidence", seed=seed, weights=weights, **shared)
    which: dict[str, Any] = {"changed": changed, "baseline": baseline, "since": since}
    inquiry = Inquiry.read(files, target, batch, options, **which, out=out, force=force)
    if ask and target:
        stated = options.settings.knowledge.about(inquiry.table.names[inquiry.table.index(target)])
        inquiry = inquiry.knowing(ask_questions(stated, partial(_preview, inquiry)))
    with progress_bar() as bar:
        result = inquiry.run(bar)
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


def _preview(inquiry: "Inquiry", stated: "Statements") -> tuple[str, list["Question"]]:
    with progress_bar() as bar:
        answer = inquiry.knowing(stated).answer(bar)
    return answer.summary, answer._questions
