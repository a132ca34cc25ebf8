"""The `firstcause` command. Each subcommand imports its heavy work only when it runs."""

import errno
import sys
from contextlib import suppress
from typing import Annotated, NoReturn

import typer

from firstcause.cli import discover, effect, explain, predict, reproduce, simulate, tree
from firstcause.cli.terminal import remark
from firstcause.core.errors import InputError
from firstcause.core.version import __version__

_OUT_OF_MEMORY = "Ran out of memory. Use fewer rows or columns, or a machine with more memory."


def _print_version(asked: bool) -> None:
    if asked:
        print(f"firstcause {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version)
    ] = False,
) -> None:
    pass


def _app() -> typer.Typer:
    app = typer.Typer(
        help="Find what causes a target column, by how much, and why it changed.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
    )
    app.callback()(_root)
    for command in (
        discover.discover,
        effect.effect,
        explain.explain,
        predict.predict,
        tree.tree,
        simulate.simulate,
        reproduce.reproduce,
    ):
        app.command()(command)
    return app


def main() -> None:
    """Run the command. Unusable input gives one line and exit status 2, and a lack of room 1."""
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="backslashreplace")  # cp1252 cannot spell every name
    try:
        try:
            _app()()
        finally:
            if sys.stdout is not None:
                sys.stdout.flush()
    except InputError as error:
        _stop(error.for_command, 2)
    except MemoryError:
        _stop(_OUT_OF_MEMORY, 1)
    except RuntimeError as error:
        if "RESOURCE_EXHAUSTED" not in str(error):  # How JAX reports a failed allocation.
            raise
        _stop(_OUT_OF_MEMORY, 1)
    except OSError as error:
        # Python flushes standard output again as it exits, and would report a second failure.
        with suppress(OSError):
            sys.stdout.close()
        if error.errno == errno.EPIPE:
            sys.exit(1)
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.ENOMEM):
            raise
        full = f"Cannot write the output: {error.strerror}. Free some space, or write elsewhere."
        _stop(_OUT_OF_MEMORY if error.errno == errno.ENOMEM else full, 1)


def _stop(message: str, status: int) -> NoReturn:
    remark("error", message)
    sys.exit(status)
