"""`firstcause discover`: which columns directly cause the target?"""

from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from firstcause.cli import reading
from firstcause.cli.options import (
    SAVING,
    Ask,
    knowledge_options,
    option,
    reading_options,
    time_options,
)
from firstcause.cli.terminal import print_json, progress_bar, remark
from firstcause.core.errors import InputError
from firstcause.core.keywords import takes
from firstcause.core.text import in_words

if TYPE_CHECKING:
    from firstcause.api.job import Job
    from firstcause.discovery.questions import Question
    from firstcause.discovery.statements import Statements

_TUNING = "Tuning"
_HARDWARE = "Hardware"


class Method(StrEnum):
    auto = "auto"
    dynamics = "dynamics"
    evidence = "evidence"


@takes(knowledge_options, time_options, reading_options)
def discover(
    files: Annotated[
        list[str], typer.Argument(metavar="FILE", help="Tables, or - for standard input.")
    ],
    target: Annotated[
        list[str] | None, option("The column whose causes you want. Repeatable.", None, "COL")
    ] = None,
    all_targets: Annotated[
        bool, option("Take every column as a target in turn.", None, None, "--all-targets")
    ] = False,
    batch: reading.Batch = None,
    method: Annotated[
        Method,
        option(
            "dynamics reads a transformer's training; evidence asks the pretrained one; "
            "auto, the default, does both."
        ),
    ] = Method.auto,
    json: Annotated[bool, option("Print one JSON object a target.", None, None, "--json")] = False,
    *,
    ask: Ask = False,
    out: Annotated[
        Path | None, option("Save the result and an HTML report in this folder.", SAVING, "DIR")
    ] = None,
    fit_predictor: Annotated[
        bool, option("Also train a model for `predict`.", SAVING, None, "--fit-predictor")
    ] = False,
    force: Annotated[bool, option("Replace a saved run.", SAVING, None, "--force")] = False,
    seed: Annotated[int, option("The transformer's seed; 0 by default.", _TUNING, "N")] = 0,
    window: Annotated[
        int | None, option("The last training step that counts as early.", _TUNING, "STEP")
    ] = None,
    threshold: Annotated[
        float | None, option("The norm that marks a parent; chosen by default.", _TUNING, "NORM")
    ] = None,
    max_rows: Annotated[
        int | None,
        option(
            "Compare graphs on only so many rows. By default 200,000, or all if rows depend on "
            "their neighbours.",
            _TUNING,
            "N",
        ),
    ] = None,
    jobs: Annotated[int, option("Targets at a time; -1 for every core.", _HARDWARE, "N")] = 1,
    scheduler: Annotated[
        str | None, option("Run targets on this Dask cluster.", _HARDWARE, "ADDRESS")
    ] = None,
    device: Annotated[str, option("auto, cpu or gpu.", _HARDWARE, "KIND")] = "auto",
    **shared: Any,
) -> None:
    """Name the columns that directly cause a target."""
    if bool(target) == all_targets:
        raise InputError("Name the column to explain with --target, or else pass --all-targets.")

    if ask and not (target and len(target) == 1):
        raise InputError("--ask puts questions about one target. Name just one with --target.")

    from firstcause.api.job import Job
    from firstcause.api.options import Options
    from firstcause.cli.asking import ask_questions, check_askable

    if ask:
        check_askable(files)
    shared |= {"window": window, "threshold": threshold, "max_rows": max_rows, "device": device}
    options = Options.of(method=method.value, seed=seed, **shared)
    job = Job.read(files, target, batch, options, out=out, fit_predictor=fit_predictor, force=force)
    reading.print_reading(job.table, warnings=False)
    if ask:
        stated = options.settings.knowledge.about(job.targets[0])
        job = job.knowing(ask_questions(stated, partial(_preview, job)))
    _answer(job, jobs, scheduler, json)
    if out is not None:
        remark("note", f"Saved in {out}. Open {out / 'report.html'} for the report.")


def _preview(job: "Job", stated: "Statements") -> tuple[str, list["Question"]]:
    with progress_bar() as bar:
        answer = job.knowing(stated).preview(bar)
    return answer.summary, answer._questions


def _answer(job: "Job", jobs: int, scheduler: str | None, json: bool) -> None:
    from firstcause.cli.answer import print_answer, print_remarks
    from firstcause.cli.combined import print_combined

    if job.finished:
        remark("note", f"Reusing the saved answers for {in_words(list(job.finished))}.")
    results, said = [], set(job.table.notes)
    with progress_bar() as bar:
        for result in job.run(jobs, scheduler, bar):
            bar.hide()
            results.append(result)
            print_remarks("note", result.notes, said)
            if json:
                print_json(result.to_dict())
            else:
                print_answer(result, first=len(results) == 1)
            print_remarks("warning", result.warnings, said)
            said.update(result.notes, result.warnings)
    if len(results) > 1 and not json:
        print_combined(results)
