"""`firstcause discover`: which columns directly cause the target?"""

from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from firstcause.cli import reading
from firstcause.cli.options import KNOWLEDGE, SAVING, option
from firstcause.cli.terminal import print_json, progress_bar, remark
from firstcause.core.errors import InputError
from firstcause.core.text import in_words

_TIME = "Time and subjects"
_TUNING = "Tuning"
_HARDWARE = "Hardware"


class Method(StrEnum):
    auto = "auto"
    dynamics = "dynamics"
    evidence = "evidence"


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
    time: Annotated[
        str | None, option("The column of dates or counts that orders the rows.", _TIME, "COL")
    ] = None,
    time_of_day: Annotated[
        str | None, option("The column of hours, where --time holds only days.", _TIME, "COL")
    ] = None,
    every: Annotated[
        str | None,
        option(
            "Cut time into batches: hour, day, week, month, year or a number of rows. Without it "
            "or --batch, change points cut it.",
            _TIME,
            "PERIOD",
        ),
    ] = None,
    lags: Annotated[
        int, option("Offer each column's values up to N steps earlier as causes.", _TIME, "N")
    ] = 0,
    date_order: Annotated[
        str | None, option("How to read 03/04/24: dmy, mdy or ymd.", _TIME, "ORDER")
    ] = None,
    subject: Annotated[
        str | None,
        option("The column that names who or what was measured repeatedly.", _TIME, "COL"),
    ] = None,
    require: Annotated[
        list[str] | None, option("A column that is a parent. Repeatable.", KNOWLEDGE, "COL")
    ] = None,
    forbid: Annotated[
        list[str] | None,
        option("A column that is not a parent; it may be a child. Repeatable.", KNOWLEDGE, "COL"),
    ] = None,
    root: Annotated[
        list[str] | None,
        option("A column that no other causes, such as age. Repeatable.", KNOWLEDGE, "COL"),
    ] = None,
    leaf: Annotated[
        list[str] | None, option("A column that causes no other. Repeatable.", KNOWLEDGE, "COL")
    ] = None,
    intervened: Annotated[
        list[str] | None,
        option("An experiment acted on COL in BATCH. Repeatable.", KNOWLEDGE, "BATCH=COL"),
    ] = None,
    knowledge: Annotated[
        Path | None,
        option("A TOML file of tiers, and required or forbidden edges.", KNOWLEDGE, "FILE"),
    ] = None,
    out: Annotated[
        Path | None, option("Save the result and an HTML report in this folder.", SAVING, "DIR")
    ] = None,
    fit_predictor: Annotated[
        bool, option("Also train a model for `predict`.", SAVING, None, "--fit-predictor")
    ] = False,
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
    seed: Annotated[int, option("The transformer's seed; 0 by default.", _TUNING, "N")] = 0,
    window: Annotated[
        int | None, option("Algorithm 1's last early step; chosen by default.", _TUNING, "STEP")
    ] = None,
    threshold: Annotated[
        float | None, option("The norm that marks a parent; chosen by default.", _TUNING, "NORM")
    ] = None,
    max_rows: Annotated[
        int | None,
        option("Compare graphs on only so many rows; all by default.", _TUNING, "N"),
    ] = None,
    jobs: Annotated[int, option("Targets at a time; -1 for every core.", _HARDWARE, "N")] = 1,
    scheduler: Annotated[
        str | None, option("Run targets on this Dask cluster.", _HARDWARE, "ADDRESS")
    ] = None,
    device: Annotated[str, option("auto, cpu or gpu.", _HARDWARE, "KIND")] = "auto",
) -> None:
    """Name the columns that directly cause a target."""
    if bool(target) == all_targets:
        raise InputError("Name the column to explain with --target, or else pass --all-targets.")

    from firstcause.api.job import Job
    from firstcause.cli.answer import print_answer
    from firstcause.cli.combined import print_combined
    from firstcause.discovery.settings import Settings, read_every
    from firstcause.discovery.statements import read_statements

    settings = Settings(
        method.value,
        seed,
        tuple(require or ()),
        tuple(forbid or ()),
        window,
        threshold,
        max_rows,
        device,
        read_statements(knowledge, root, leaf, intervened),
        read_every(every),
        lags,
    )
    options = reading.read_options(
        categorical=categorical,
        numeric=numeric,
        missing=missing,
        sheet=sheet,
        delimiter=delimiter,
        decimal=decimal,
        encoding=encoding,
        ordered=ordered,
        fill_down=fill_down,
    )
    options = replace(
        options, time=time, time_of_day=time_of_day, date_order=date_order, subject=subject
    )
    job = Job.read(files, target, batch, ignore or (), options, settings, out, fit_predictor, force)
    reading.print_reading(job.table)
    if job.finished:
        remark("note", f"Reusing the saved answers for {in_words(list(job.finished))}.")
    results, said = [], {*job.table.notes, *job.table.warnings}
    with progress_bar() as bar:
        for result in job.run(jobs, scheduler, bar):
            bar.hide()
            results.append(result)
            for note in result.notes:
                if note not in said:
                    remark("note", note)
            for warning in result.warnings:
                if warning not in said:
                    remark("warning", warning)
            said.update(result.notes, result.warnings)
            if json:
                print_json(result.to_dict())
            else:
                print_answer(result, first=len(results) == 1)
    if len(results) > 1 and not json:
        print_combined(results)
    if out is not None:
        remark("note", f"Saved in {out}. Open {out / 'report.html'} for the report.")
