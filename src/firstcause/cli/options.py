"""How `discover` and `explain` declare their options, and the help panels that they share."""

import typer

KNOWLEDGE = "What you already know"
SAVING = "Saving"


def option(text: str, panel: str | None = None, metavar: str | None = None, *names: str) -> object:
    return typer.Option(
        *names, help=text, rich_help_panel=panel, metavar=metavar, show_default=False
    )
