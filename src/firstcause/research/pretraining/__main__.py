"""`python -m firstcause.research.pretraining`, which `make pretrain` runs."""

from pathlib import Path
from typing import Annotated

import typer

from firstcause.core.errors import InputError
from firstcause.evidence.network import SHIPPED
from firstcause.models.pair import Shape
from firstcause.research.pretraining.pretrain import Plan, pretrain


def main(
    out: Annotated[Path, typer.Option(help="The weights to write.", show_default=False)] = SHIPPED,
    work: Annotated[Path, typer.Option(help="Where tables and checkpoints are kept.")] = Path(
        "build/pretraining"
    ),
    tables: Annotated[int, typer.Option(help="Tables to draw from the prior.")] = Plan.tables,
    steps: Annotated[int, typer.Option(help="Training steps.")] = Plan.steps,
    attention: Annotated[bool, typer.Option(help="Without it, pairs are judged alone.")] = True,
    hold_out: Annotated[
        list[str] | None, typer.Option(help="A kind of mess not to train on. Repeatable.")
    ] = None,
    start: Annotated[Path | None, typer.Option(help="Weights to go on from.")] = None,
    jobs: Annotated[int, typer.Option(help="Processes that draw tables; -1 for every core.")] = 1,
    scheduler: Annotated[str | None, typer.Option(help="A Dask scheduler to draw them on.")] = None,
    device: Annotated[str, typer.Option(help="Train on auto, cpu or gpu.")] = "auto",
) -> None:
    """Rebuild the pair transformer's weights. Run it again to resume after an interruption."""
    plan = Plan(tables, steps, Shape(attention=attention), tuple(hold_out or ()), start)

    def report(stage: str, done: int, total: int) -> None:
        typer.echo(f"{stage}: {done:,} of {total:,}", err=True)

    try:
        network = pretrain(
            plan, work, jobs=jobs, scheduler=scheduler, device=device, progress=report
        )
        network.save(out)
    except InputError as error:
        raise typer.BadParameter(str(error)) from error
    losses = ", ".join(f"{name} {nats:.4f}" for name, nats in network.about["losses"].items())
    typer.echo(f"Wrote {out}. Held-out nats a node: {losses}.")


if __name__ == "__main__":
    typer.run(main)
