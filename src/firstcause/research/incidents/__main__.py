"""`python -m firstcause.research.incidents`: rebuild the weights of `explain`'s scorers."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from firstcause.changes.scorers import SHIPPED
from firstcause.core.parallel import run_tasks
from firstcause.research.incidents import fitting


def main(
    out: Annotated[Path, typer.Option(help="The weights to write.", show_default=False)] = SHIPPED,
    scenes: Annotated[int, typer.Option(help="Incidents to draw. A tenth are held out.")] = 6000,
    jobs: Annotated[int, typer.Option(help="Processes that draw them; -1 for every core.")] = 1,
) -> None:
    """Fit the scorers on simulated incidents. No recorded incident is used."""
    pairs = [
        each for each in run_tasks(fitting.pair_lessons, range(scenes // 6), jobs=jobs) if each
    ]
    scorers = {
        "edge": fitting.fit_scorer([kinds for kinds, _ in pairs], n_units=0),
        "offer": fitting.fit_scorer([links for _, links in pairs], n_units=8),
    }
    work = partial(fitting.column_lesson, scorers)
    lessons = [each for each in run_tasks(work, range(scenes), jobs=jobs) if each]
    held_out = len(lessons) // 10
    scorers["column"] = fitting.fit_ensemble(lessons[held_out:], n_units=16)
    scores = fitting.score_lessons(scorers["column"], lessons[:held_out])
    fitting.save_scorers(out, scorers, {"scenes": scenes, "held_out": scores})
    typer.echo(f"Wrote {out}. On {held_out} held-out incidents: {scores}.")


if __name__ == "__main__":
    typer.run(main)
