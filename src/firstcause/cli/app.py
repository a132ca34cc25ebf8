"""The `firstcause` command. Each subcommand imports its heavy work only when it runs."""

import atexit
import gc
import sys
from typing import Annotated

import typer

from firstcause import __version__
from firstcause.cli.discover import discover
from firstcause.cli.predict import predict
from firstcause.cli.reproduce import reproduce
from firstcause.cli.simulate import simulate
from firstcause.cli.terminal import remark
from firstcause.cli.tree import tree
from firstcause.errors import InputError

app = typer.Typer(
    help="Find the direct causes of a target column in data collected in batches.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"firstcause {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version)
    ] = False,
) -> None:
    pass


for _command in (discover, predict, tree, simulate, reproduce):
    app.command()(_command)


def main() -> None:
    """Run the command. Input that cannot be used gives one line and exit status 2."""
    # Importing pandas or JAX makes a million objects and no garbage; searching them is wasted.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    try:
        app()
    except InputError as error:
        remark("error", str(error))
        sys.exit(2)
