"""`firstcause simulate`: write a table with known causes, and the truth beside it."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from firstcause.cli.terminal import console, remark
from firstcause.core.errors import InputError
from firstcause.core.files import write_output
from firstcause.core.text import in_words, printable, spreadsheet_cell

if TYPE_CHECKING:
    from firstcause.simulation.simulation import Simulation

_FORMATS = (".csv", ".tsv", ".parquet")


def _option(panel: str, text: str, default: object = None, metavar: str | None = None) -> Any:
    """Options default to None, so that the library's defaults are the only ones that act."""
    shown = False if default is None else str(default)
    return typer.Option(help=text, show_default=shown, rich_help_panel=panel, metavar=metavar)


def simulate(
    out: Annotated[
        Path, typer.Option(help="The table to write: .csv, .tsv or .parquet.", metavar="FILE")
    ],
    example: Annotated[
        str | None, typer.Option(help="A named table with a story: factory.", metavar="NAME")
    ] = None,
    seed: Annotated[int, typer.Option(help="Equal options and seeds give equal tables.")] = 0,
    nodes: Annotated[int | None, _option("Graph", "Columns, the target included.", 6)] = None,
    degree: Annotated[float | None, _option("Graph", "Mean number of neighbours.", 2.5)] = None,
    max_parents: Annotated[int | None, _option("Graph", "Most parents of a node.", 4)] = None,
    target_parents: Annotated[
        int | None, _option("Graph", "The target's number of parents. With 0 it has a child.")
    ] = None,
    hidden: Annotated[int | None, _option("Graph", "Unobserved common causes.", 0)] = None,
    graph: Annotated[
        str | None, _option("Graph", "Your own edges, as 'a -> y -> c, b -> c'.", metavar="EDGES")
    ] = None,
    network: Annotated[
        Path | None, _option("Graph", "A BIF file with a graph and its tables.", metavar="FILE")
    ] = None,
    target: Annotated[
        str | None, _option("Graph", "The target in --graph or --network.", metavar="NAME")
    ] = None,
    kind: Annotated[
        str | None, _option("Columns", "categorical, linear, nonlinear or mixed.", "categorical")
    ] = None,
    states: Annotated[int | None, _option("Columns", "States of a categorical column.", 3)] = None,
    joint: Annotated[
        bool,
        typer.Option("--joint", help="The parents act only jointly.", rich_help_panel="Columns"),
    ] = False,
    heavy_tails: Annotated[
        float | None, _option("Columns", "Share of numeric columns with heavy-tailed noise.", 0)
    ] = None,
    arbitrary_units: Annotated[
        bool,
        typer.Option(
            "--arbitrary-units", help="Give numbers random units.", rich_help_panel="Columns"
        ),
    ] = False,
    mess: Annotated[
        list[str] | None,
        _option(
            "Columns",
            "A fault of real tables, such as counts or drift. Repeatable.",
            metavar="KIND",
        ),
    ] = None,
    batches: Annotated[int | None, _option("Batches", "Number of batches.", 5)] = None,
    rows: Annotated[int | None, _option("Batches", "Rows in each batch.", 1000)] = None,
    environments: Annotated[
        int | None, _option("Batches", "Distinct environments behind the batches.", "one a batch")
    ] = None,
    environment_weights: Annotated[
        str | None, _option("Batches", "The environments' chances.", metavar="P,P,...")
    ] = None,
    shift_share: Annotated[
        float | None, _option("Batches", "A mechanism's chance of changing in an environment.", 1)
    ] = None,
    shift_strength: Annotated[
        float | None, _option("Batches", "How far it changes.", "1, or 0.5 with --network")
    ] = None,
    target_shift: Annotated[
        str | None, _option("Batches", "The target changes in none, one or all of them.", "none")
    ] = None,
) -> None:
    """Write a table with known causes, and the truth beside it as NAME.truth.json."""
    options = {
        name: value for name, value in locals().items() if value is not None and value is not False
    }
    del options["out"]
    if out.suffix.lower() not in _FORMATS:
        raise InputError(f"Cannot write {out} in that format. End it in {', '.join(_FORMATS)}.")

    from firstcause.simulation import examples, generate

    if environment_weights is not None:
        options["environment_weights"] = _numbers(environment_weights)
    if example is None:
        simulation = generate.simulate(**options)
    else:
        del options["example"]
        if extra := sorted(options.keys() - {"rows", "seed"}):
            flag = "--" + extra[0].replace("_", "-")
            raise InputError(f"An example takes only --rows and --seed. Leave out {flag}.")
        simulation = examples.example(example, **options)

    truth, beside = simulation.truth, out.with_suffix(".truth.json")
    replaced = [str(path) for path in (out, beside) if path.exists()]
    answers = json.dumps(truth.to_dict(), indent=1) + "\n"
    write_output("simulate", {out: _table(simulation, out.suffix.lower()), beside: answers})
    if replaced:
        remark("note", f"Replaced {in_words(replaced)}.")
    count = len(truth.environments)
    for line in (
        f"Wrote {len(simulation.frame):,} rows in {count:,} batch{'es' * (count > 1)} to {out}, "
        f"and the truth to {beside}.",
        f"The batch column is {truth.batch}. The target is {truth.target}, and its direct causes "
        f"are: {in_words(truth.parents) or 'none'}.",
    ):
        console().print(printable(line), soft_wrap=True)


def _numbers(text: str) -> list[float]:
    try:
        return [float(part) for part in text.split(",")]
    except ValueError as error:
        raise InputError(f"Cannot read {text!r} as weights. Write them as 0.5,0.3,0.2.") from error


def _table(simulation: "Simulation", suffix: str) -> str | bytes:
    frame = simulation.frame
    if suffix == ".parquet":
        return frame.to_parquet(index=False)
    # Escaping a name would make the table disagree with its truth.
    states = [state for look in simulation.model.appearances for state in look.states or ()]
    for text in (*frame.columns, *states):
        if spreadsheet_cell(text) != text:
            raise InputError(
                f"A spreadsheet would run the name {text!r} as a formula. Rename it, or write "
                "a .parquet file."
            )
    return frame.to_csv(sep="\t" if suffix == ".tsv" else ",", index=False, lineterminator="\n")
