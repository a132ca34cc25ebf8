"""`firstcause reproduce`: check the papers' claims."""

import os
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from firstcause.cli.terminal import console, print_json, progress_bar, remark, say
from firstcause.core.errors import InputError
from firstcause.core.text import in_words, printable

if TYPE_CHECKING:
    from firstcause.research.reproduce import Reproduction

_COLOURS = {"holds": "green", "partly": "yellow", "fails": "red", "untested": "dim"}
_INTERRUPTED = 130


def reproduce(
    studies: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[STUDY]...",
            help="Studies to run, or `dynamics` or `trees` for one paper's. By default, those "
            "that test the papers' own claims, or with --full all.",
            show_default=False,
        ),
    ] = None,
    full: Annotated[bool, typer.Option("--full", help="Use the full sizes.")] = False,
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="Where the page, figures, numbers and runs go.")
    ] = Path("reproduction"),
    overrides: Annotated[
        list[str] | None,
        typer.Option(
            "--set",
            metavar="NAME=VALUE",
            help="Change a setting, as steps=500 or phases.steps=500. May be repeated.",
        ),
    ] = None,
    show: Annotated[
        bool, typer.Option("--list", help="Show the studies and their settings, and run nothing.")
    ] = False,
    fresh: Annotated[
        bool, typer.Option("--fresh", help="Train again rather than resume from DIR.")
    ] = False,
    jobs: Annotated[int, typer.Option(metavar="N", help="Runs at once, or -1 for one a core.")] = 1,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")
    ] = None,
    device: Annotated[str, typer.Option(help="Where to train: auto, cpu or gpu.")] = "auto",
    as_json: Annotated[bool, typer.Option("--json", help="Print the claims as JSON.")] = False,
) -> None:
    """Check the claims of the two papers, and write one page with the results."""
    settings = {}
    for override in overrides or ():
        name, equals, value = override.partition("=")
        if not equals:
            raise InputError(f"--set needs NAME=VALUE, such as steps=500, not {override!r}.")
        settings[name] = value
    if show:
        _list(studies or [], full, settings, as_json)
        return

    from firstcause.research.reproduce import reproduce as run

    # A second XLA thread doubles the CPU time of models this small, and saves none.
    os.environ.setdefault("PJRT_NPROC", "1")
    try:
        with progress_bar() as progress:
            done = run(
                *studies or (),
                full=full,
                out=out,
                settings=settings,
                jobs=jobs,
                scheduler=scheduler,
                device=device,
                fresh=fresh,
                progress=progress,
            )
    except KeyboardInterrupt:
        again = "the command without --fresh" if fresh else "the same command"
        remark("note", f"Stopped. Run {again} to resume from {out}.")
        raise typer.Exit(_INTERRUPTED) from None
    if as_json:
        print_json(done.to_dict())
    else:
        _print_claims(done)
    _print_departures(done)
    if done.reused:
        remark("note", f"Runs reused from {out}: {done.reused}. Pass --fresh to train them again.")


def _list(names: list[str], full: bool, overrides: dict[str, str], as_json: bool) -> None:
    from firstcause.research.overrides import settings_for, spelled
    from firstcause.research.registry import choose

    chosen = choose(names, every=True)
    settings = {name: asdict(s) for name, s in settings_for(chosen, full, overrides).items()}
    if as_json:
        print_json({"format": 1, "claims": [], "settings": settings})
        return
    screen = console()
    for study in chosen:
        screen.print(Text.assemble((study.name, "bold"), "  ", study.summary))
        values = " ".join(f"{key}={spelled(value)}" for key, value in settings[study.name].items())
        screen.print(Padding(Text(printable(values), "dim"), (0, 0, 0, 2), expand=False))


def _print_claims(done: "Reproduction") -> None:
    screen = console()
    for name, found in done.findings.items():
        lines = Table.grid(padding=(0, 2))
        lines.add_column(min_width=8, style="dim")
        lines.add_column(overflow="fold")
        for claim in found.claims:
            verdict = Text(claim.verdict, f"not dim bold {_COLOURS[claim.verdict]}")
            lines.add_row(verdict, Text.assemble((claim.claim, "bold"), f" ({claim.source})"))
            lines.add_row("paper", claim.reported)
            lines.add_row("ours", claim.measured)
            lines.add_row()
        screen.rule(Text(name), align="left", style="dim")
        screen.print(lines)
    say(f"The page with every figure and each verdict's rule is {done.folder / 'report.html'}.")


def _print_departures(done: "Reproduction") -> None:
    alike: dict[str, list[str]] = {}
    for name, changed in done.departures.items():
        sizes = "; ".join(f"{key} {used} (full: {whole})" for key, (used, whole) in changed.items())
        if sizes:
            alike.setdefault(sizes, []).append(name)
    for sizes, names in alike.items():
        remark("note", f"{in_words(names)} ran with {sizes}.")
    if alike:
        remark("note", "Those verdicts are provisional: the full sizes can change them.")
