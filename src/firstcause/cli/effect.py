"""`firstcause effect`: what happens to the target if the treatment is changed?"""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from firstcause.cli import reading
from firstcause.cli.options import (
    SAVING,
    Several,
    knowledge_options,
    option,
    reading_options,
    time_options,
)
from firstcause.cli.terminal import print_json, print_table, progress_bar, remark, say
from firstcause.core.keywords import takes

if TYPE_CHECKING:
    from firstcause.effects.record import EffectRecord

_MOST_ROWS = 24


class Population(StrEnum):
    all = "all"
    treated = "treated"


@takes(knowledge_options, time_options, reading_options)
def effect(
    files: Annotated[
        list[str], typer.Argument(metavar="FILE", help="Tables, or - for standard input.")
    ],
    treatment: Annotated[str, option("The column that you would change.", None, "COL")],
    target: Annotated[str, option("The column that it may act on.", None, "COL")],
    batch: reading.Batch = None,
    adjust: Annotated[
        Several,
        option("Adjust for just these columns; chosen by default. Repeatable.", None, "COL"),
    ] = None,
    on: Annotated[Population, option("Whose effect to give; all by default.")] = Population.all,
    by: Annotated[str | None, option("Give the effect in each group of COL.", None, "COL")] = None,
    set: Annotated[
        Several, option("Give the expected target at this setting. Repeatable.", None, "COL=VALUE")
    ] = None,
    baseline: Annotated[
        str | None, option("The treatment's category to compare the others with.", None, "VALUE")
    ] = None,
    json: Annotated[bool, option("Print one JSON object.", None, None, "--json")] = False,
    seed: Annotated[int, option("For splitting rows into folds; 0 by default.", None, "N")] = 0,
    out: Annotated[
        Path | None, option("Save the result and an HTML report in this folder.", SAVING, "DIR")
    ] = None,
    force: Annotated[bool, option("Replace a saved run.", SAVING, None, "--force")] = False,
    **shared: Any,
) -> None:
    """Say what changing a treatment does to a target, in total, for whom and through what."""
    from firstcause.api.effect import effect

    with progress_bar() as bar:
        result = effect(
            files, treatment, target, batch, adjust=adjust or None, on=on.value, by=by, set=set,
            baseline=baseline, out=out, force=force, seed=seed, progress=bar, **shared,
        )  # fmt: skip
    for note in (*result.notes, *(f"Set aside {n}: {why}" for n, why in result.set_aside.items())):
        remark("note", note)
    for warning in result.warnings:
        remark("warning", warning)
    if json:
        print_json(result.to_dict())
    else:
        _print(result)
    if out is not None:
        remark("note", f"Saved in {out}. Open {out / 'report.html'} for the report.")


def _print(record: "EffectRecord") -> None:
    from firstcause.report import total_effect_wording as wording

    say(wording.summarise(record), "bold")
    topics = wording.topics(record)
    if record._contrasts[0].level is None and record._curve:
        points = wording.curve_table(record, 5 if len(record._curve) > 10 else 1)
        topics.insert(-1, wording.Topic("The curve", [], table=points))
    for topic in topics:
        say("")
        say(topic.title, "bold")
        headers = ["", " ", "Size" if record.scale == "difference" else "Ratio", "95% interval"]
        rows = [
            [label, more, *wording.numbers(record, band)] for label, more, band in topic.effects
        ]
        headers, *rows = topic.table or [headers, *rows]
        if rows:
            print_table(headers, rows[:_MOST_ROWS], right=[h for h in headers[1:] if h.strip()])
        more = [f"{len(rows) - _MOST_ROWS} more are in --json."] * (len(rows) > _MOST_ROWS)
        for sentence in (*more, *topic.sentences):
            say(sentence, indent=2)
    say("")
    say(f"{wording.describe_method(record)} {wording.describe_overlap(record)}")
    say(wording.describe_robustness(record))
