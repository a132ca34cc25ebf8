"""`firstcause predict`: the target of new rows, from a saved run."""

import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from firstcause.cli import reading
from firstcause.cli.terminal import remark
from firstcause.core.errors import InputError
from firstcause.core.files import check_writable, write_output

if TYPE_CHECKING:
    import pandas as pd

    from firstcause.prediction.predictor import Prediction

_SUFFIXES = (".csv", ".tsv", ".parquet", ".txt", "")


def predict(
    run: Annotated[
        Path, typer.Argument(metavar="DIR", help="A run saved by discover --out --fit-predictor.")
    ],
    file: Annotated[
        str, typer.Argument(metavar="NEW_FILE", help="Rows to predict, or - for standard input.")
    ],
    context: Annotated[
        str | None,
        typer.Option(
            metavar="FILE",
            help="Rows of the same batch whose target is known, to adapt to and to calibrate the "
            "intervals on. Without it, predictions rest on the direct causes, where there are any.",
        ),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Write a .csv, .tsv or .parquet file, and print nothing."
        ),
    ] = None,
    level: Annotated[
        float | None,
        typer.Option(
            metavar="P",
            help="The share of rows whose target should lie between low and high.",
            show_default="0.95",
        ),
    ] = None,
    target: Annotated[
        str | None, typer.Option(metavar="COL", help="Which target, if the run has several.")
    ] = None,
    device: Annotated[str, typer.Option(metavar="KIND", help="auto, cpu or gpu.")] = "auto",
    missing: reading.Missing = None,
    fill_down: reading.FillDown = None,
    sheet: reading.Sheet = None,
    delimiter: reading.Delimiter = None,
    decimal: reading.Decimal = None,
    encoding: reading.Encoding = None,
) -> None:
    """Predict the target of new rows from a saved run, as CSV with a line for each row.

    A number comes with an interval, and a class with the probability of each class.
    """
    if file == context == "-":
        raise InputError("Only one of NEW_FILE and --context can be standard input.")
    if out is not None:
        _check_out(out, [file, context or file])

    from firstcause.api.load import SavedRun, load
    from firstcause.prediction.basis import LEVEL
    from firstcause.report.spreadsheet import to_csv

    saved = load(run, target)
    if not isinstance(saved, SavedRun):
        raise InputError(
            f"{run} holds a run of explain or effect. Give one that `discover --out` wrote."
        )
    options = reading.read_options(
        missing=missing,
        sheet=sheet,
        delimiter=delimiter,
        decimal=decimal,
        encoding=encoding,
        fill_down=fill_down,
    )
    if level is None and saved._predictor.errors is not None:
        level = LEVEL
    prediction = saved._forecast(file, context, options, partial(remark, "warning"), level, device)
    if context is not None:
        share = f"{prediction.context_weight:.0%}"
        remark("note", f"Forecasts that use the context have {share} of the weight.")
    table = _tabulate(prediction, saved._predictor.classes)
    if out is None:
        sys.stdout.write(to_csv(table, newline="\n"))
        return
    if out.suffix.lower() == ".parquet":
        write_output("predict", {out: table.to_parquet(index=False)})
    else:
        separator = "\t" if out.suffix.lower() == ".tsv" else ","
        write_output("predict", {out: to_csv(table, separator=separator)})
    remark("note", f"Wrote {len(table):,} prediction{'s' * (len(table) != 1)} to {out}.")


def _check_out(out: Path, inputs: list[str]) -> None:
    if out.is_dir() or out.suffix.lower() not in _SUFFIXES:
        raise InputError(f"Cannot write {out}. Give --out a .csv, .tsv or .parquet file.")
    if out.exists() and any(Path(name).exists() and out.samefile(name) for name in inputs):
        raise InputError(f"--out would overwrite the input {out}. Choose another name.")
    check_writable(out.parent)


def _tabulate(prediction: "Prediction", classes: tuple[str, ...] | None) -> "pd.DataFrame":
    import numpy as np
    import pandas as pd

    values, limits = prediction.values, prediction.limits
    if classes is None:
        interval = {} if limits is None else {"low": limits[:, 0], "high": limits[:, 1]}
        return pd.DataFrame({"prediction": values, **interval})
    table = pd.DataFrame(values.round(6), columns=[f"p_{name}" for name in classes])
    table.insert(0, "prediction", np.array(classes, object)[values.argmax(axis=1)])
    return table
