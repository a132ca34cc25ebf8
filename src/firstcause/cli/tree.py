"""`firstcause tree`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from firstcause.cli import reading
from firstcause.cli.terminal import print_json, print_table, progress_bar, remark, say
from firstcause.core.errors import InputError
from firstcause.core.files import check_output, write_output
from firstcause.core.text import FEWEST_SHOWN, in_words

if TYPE_CHECKING:
    from firstcause.trees.result import Tree

_NOTABLE = 0.05
_ALWAYS_WRITTEN = ("tree.json", "parents.csv", "posterior.csv", "heat-map.png", "arcs.png")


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
    weighting: Annotated[
        str, _model("RULE", "auto: related sequences of an alignment count for less. Or none.")
    ] = "auto",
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
    from firstcause.trees.infer import TreeSettings, infer, prepare
    from firstcause.trees.sources import read_more

    if predict is not None and out is None:
        raise InputError("--predict writes its tables to a folder. Add --out DIR.")
    if out is not None:
        check_output("tree", [out / name for name in _ALWAYS_WRITTEN])
    settings = TreeSettings(
        kernel=kernel, engine=engine, p_no_parent=p_no_parent, weighting=weighting, seed=seed
    )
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
        result = infer(sequences, settings, progress)
    for warning in result.warnings:
        remark("warning", warning)
    if json:
        print_json(result.to_dict())
    else:
        _print(result)
    if out is not None:
        from firstcause.report.tree_folder import rare_categories, tree_files

        files = tree_files(result, new)
        write_output("tree", {out / name: content for name, content in files.items()})
        remark("note", f"Wrote {in_words(list(files), len(files))} in {out}.")
        if (new or result.kernel in ("shared", "mixed")) and rare_categories(result):
            remark(
                "note",
                f"Files name no category of fewer than {FEWEST_SHOWN} cells, so predictions pool "
                "those and no kernel or transformer is saved. In Python, infer_tree gives them.",
            )


def _print(result: "Tree") -> None:
    choices, rows = ["(none)", *result.positions], []
    for (name, nats), chances in zip(result.evidence.items(), result._all, strict=True):
        best, second = (-chances).argsort(kind="stable")[:2]
        other = f"{choices[second]} ({chances[second]:.2f})" if chances[second] >= _NOTABLE else ""
        strength = "" if nats is None else f"{nats:,.1f}"
        rows.append((name, choices[best], f"{chances[best]:.3f}", strength, other))
    headings = "Position", "Parent", "Probability", "Evidence (nats)", "Next most likely"
    print_table(headings, rows, right=headings[2:4])
    say("")
    say(result.summary)
