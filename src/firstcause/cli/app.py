"""The `firstcause` command. Each subcommand imports its heavy work only when it runs."""

import sys
from importlib import import_module

import typer

from firstcause.cli.terminal import remark
from firstcause.errors import InputError

app = typer.Typer(
    help="Find the direct causes of a target column in data collected in batches.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


@app.callback()
def _root() -> None:
    pass


for _name in ("discover", "predict", "tree", "simulate", "reproduce"):
    try:
        app.command(_name)(getattr(import_module(f"firstcause.cli.{_name}"), _name))
    except ModuleNotFoundError as _error:
        if _error.name != f"firstcause.cli.{_name}":
            raise


def main() -> None:
    """Run the command. Input that cannot be used gives one line and exit status 2."""
    try:
        app()
    except InputError as error:
        remark("error", str(error))
        sys.exit(2)
