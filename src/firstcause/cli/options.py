"""The options that `discover`, `explain` and `effect` share, declared once.

A command decorated with `takes(knowledge_options, ...)` gets each group's options in its
`**options`, under the names of the Python keywords.
"""

from typing import Annotated

import typer

from firstcause.cli import reading

KNOWLEDGE = "What you already know"
SAVING = "Saving"
_TIME = "Time and subjects"

Several = list[str] | None


def option(text: str, panel: str | None = None, metavar: str | None = None, *names: str) -> object:
    return typer.Option(
        *names, help=text, rich_help_panel=panel, metavar=metavar, show_default=False
    )


def _known(text: str, metavar: str = "COL", *names: str) -> object:
    return option(f"{text} Repeatable.", KNOWLEDGE, metavar, *names)


Ask = Annotated[
    bool, option("Ask what would settle most, and answer again.", KNOWLEDGE, None, "--ask")
]


def knowledge_options(
    before: Annotated[
        Several,
        _known(
            "A column that came before the target (in effect, the treatment), or a pattern such as "
            "'pre_*' or '*'."
        ),
    ] = None,
    after: Annotated[
        Several, _known("A column or pattern that came after it, and so cannot cause it.")
    ] = None,
    randomised: Annotated[
        Several, _known("A column assigned at random.", "COL", "--randomised", "--randomized")
    ] = None,
    root: Annotated[Several, _known("A column that no other causes, such as age.")] = None,
    leaf: Annotated[Several, _known("A column that causes no other.")] = None,
    require: Annotated[Several, _known("A direct cause of the target.")] = None,
    forbid: Annotated[Several, _known("No direct cause of the target; maybe an effect.")] = None,
    intervened: Annotated[
        Several, _known("An experiment acted on COL in BATCH.", "BATCH=COL")
    ] = None,
    knowledge: Annotated[
        str | None,
        option("A TOML file of tiers and edges, or a graph in DOT or DAGitty.", KNOWLEDGE, "FILE"),
    ] = None,
) -> None:
    """What is known before the data are seen."""


def time_options(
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
        int | None,
        option("Offer values up to N steps earlier as causes; chosen by default.", _TIME, "N"),
    ] = None,
    date_order: Annotated[
        str | None, option("How to read 03/04/24: dmy, mdy or ymd.", _TIME, "ORDER")
    ] = None,
    subject: Annotated[
        str | None,
        option("The column that names who or what was measured repeatedly.", _TIME, "COL"),
    ] = None,
    event: reading.Event = None,
    weights: reading.Weights = None,
) -> None:
    """How the rows belong together."""


def reading_options(
    ignore: reading.Ignore = None,
    categorical: reading.Categorical = None,
    numeric: reading.Numeric = None,
    ordered: reading.Ordered = None,
    missing: reading.Missing = None,
    fill_down: reading.FillDown = None,
    as_is: reading.AsIs = None,
    keep_duplicates: reading.KeepDuplicates = False,
    sheet: reading.Sheet = None,
    delimiter: reading.Delimiter = None,
    decimal: reading.Decimal = None,
    encoding: reading.Encoding = None,
) -> None:
    """How to read the table."""
