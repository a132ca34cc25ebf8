"""`firstcause tree`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.table import Table
from rich.text import Text

from firstcause.cli import reading
from firstcause.cli.terminal import console, print_json, progress_bar, remark
from firstcause.core.errors import InputError
from firstcause.core.text import in_words, printable

if TYPE_CHECKING:
    from firstcause.trees.result import Tree

_NOTABLE = 0.05
_TABLES = ("parents", "posterior", "kernel", "predictions", "probabilities")
_KERNELS = {
    "pair": "a kernel for each pair of positions",
    "shared": "one learned kernel for all positions",
    "mixed": "one learned kernel for some pairs and their own for the rest",
    "given": "the given kernel",
}


def _model(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text, rich_help_panel="The model")


def _letters(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text, rich_help_panel="Reading residues")


def tree(
    file: Annotated[
        str,
        typer.Argument(
            metavar="FILE",
            help="Aligned FASTA, A3M, Stockholm, one sequence a line, or a table with a column "
            "for each position, in order.",
            show_default=False,
        ),
    ],
    json: Annotated[bool, typer.Option("--json", help="Print the result as JSON.")] = False,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Write tables, a heat map and an arc diagram here."),
    ] = None,
    predict: Annotated[
        str | None,
        typer.Option(
            metavar="NEW_FILE",
            help="Predict each position of these sequences from the earlier ones. Needs --out.",
        ),
    ] = None,
    kernel: Annotated[
        str,
        _model(
            "NAME|FILE",
            "How a position depends on its parent: pair (a kernel for each pair), shared (one "
            "for all), mixed (either), auto (by evidence), or a CSV file that gives it.",
        ),
    ] = "auto",
    engine: Annotated[
        str,
        _model(
            "NAME|FILE",
            "exact, or a transformer with a shared kernel: constructed, trained, or a saved one.",
        ),
    ] = "exact",
    p_no_parent: Annotated[
        float | None, _model("P", "The prior probability of no parent. By default it is learned.")
    ] = None,
    seed: Annotated[int, _model("N", "For --engine trained.")] = 0,
    gaps: Annotated[str, _letters("RULE", "A gap is 'missing', or a 'state'.")] = "missing",
    alphabet: Annotated[str, _letters("NAME", "nucleotide, protein, symbols or auto.")] = "auto",
    ignore: reading.Ignore = None,
    categorical: reading.Categorical = None,
    numeric: reading.Numeric = None,
    missing: reading.Missing = None,
    fill_down: reading.FillDown = None,
    sheet: reading.Sheet = None,
    delimiter: reading.Delimiter = None,
    decimal: reading.Decimal = None,
    encoding: reading.Encoding = None,
) -> None:
    """Find which earlier position each position of a set of sequences depends on."""
    from firstcause.trees.infer import infer, prepare
    from firstcause.trees.sources import read_more

    if predict is not None and out is None:
        raise InputError("--predict writes its tables to a folder. Add --out DIR.")
    if out is not None:
        _check_folder(out, [file] if predict is None else [file, predict])
    options = reading.read_options(
        categorical=categorical,
        numeric=numeric,
        missing=missing,
        sheet=sheet,
        delimiter=delimiter,
        decimal=decimal,
        encoding=encoding,
        fill_down=fill_down,
    )
    sequences = prepare(file, ignore or (), alphabet, gaps, options)
    reading.print_reading(sequences.table, types=sequences.alphabet is None, warnings=False)
    new = None if predict is None else read_more(predict, sequences)
    for warning in new.warnings if new else ():
        remark("warning", warning)
    with progress_bar() as progress:
        result = infer(sequences, kernel, engine, p_no_parent, seed, progress)
    for warning in result.warnings:
        remark("warning", warning)
    if json:
        print_json(result.to_dict())
    else:
        _print(result)
    if out is not None:
        from firstcause.report.tree_folder import write_predictions, write_tree

        written = write_tree(result, out)
        if new is not None:
            written += write_predictions(result, new, out)
        remark("note", f"Wrote {in_words(written, len(written))} in {out}.")


def _check_folder(out: Path, inputs: list[str]) -> None:
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file. Give --out a folder.")
    written = {(out / f"{name}.csv").resolve() for name in _TABLES}
    for path in inputs:
        if Path(path).resolve() in written:
            raise InputError(f"The results would overwrite {path}. Give --out another folder.")


def _print(result: "Tree") -> None:
    names = result.positions
    headings = "Position", "Parent", "Probability", "Evidence (nats)", "Next most likely"
    table = Table(*headings, box=None, pad_edge=False)
    table.columns[2].justify = table.columns[3].justify = "right"
    for column in table.columns:
        column.overflow = "fold"
    choices = ["(none)", *map(printable, names)]
    for label, chances, nats in zip(
        choices[1:], result._all, result.evidence.values(), strict=True
    ):
        best, second = (-chances).argsort(kind="stable")[:2]
        other = f"{choices[second]} ({chances[second]:.2f})" if chances[second] >= _NOTABLE else ""
        strength = "" if nats is None else f"{nats:,.1f}"
        table.add_row(*map(Text, (label, choices[best], f"{chances[best]:.3f}", strength, other)))

    linked = [name for name in names if result.parents[name] is not None]
    sure = sum(result.probability[name] >= 0.95 for name in linked)
    summary = f"None of the {len(names):,} positions has a parent."
    if linked:
        summary = (
            f"Positions with a parent: {len(linked):,} of {len(names):,}, "
            f"{sure:,} of them with probability 0.95 or more."
        )
    count = result.n_sequences
    basis = f"From {count:,} sequence{'s' * (count != 1)}, with {_KERNELS[result.kernel]}"
    if result.engine != "exact":
        basis += f" and the {result.engine} transformer"
    screen = console()
    screen.print(table)
    screen.print(f"\n{summary}\n{basis}.", soft_wrap=True)
