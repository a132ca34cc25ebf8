"""A simulated table with its truth, and more tables from the same model."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from firstcause.core.errors import InputError
from firstcause.simulation.mechanisms import Integers
from firstcause.simulation.model import CausalModel
from firstcause.simulation.truth import Truth, truth_of

_MOST_CELLS = 1_000_000_000


@dataclass(frozen=True, eq=False)
class Simulation:
    """`frame` holds the batch column and the observed columns. `model` made it."""

    frame: pd.DataFrame
    truth: Truth
    model: CausalModel

    def new_rows(self, rows: int = 1000, *, seed: int = 0) -> "Simulation":
        """Fresh rows, `rows` a batch, from the same batches."""
        known = self.truth.environments
        environment = np.array(list(known.values()))
        rng = seeded(seed, "new rows")
        return draw(self.model, self.truth.batch, list(known), environment, rows, rng)

    def new_environments(
        self, batches: int = 1, rows: int = 1000, *, seed: int = 0
    ) -> "Simulation":
        """Batches from unseen environments, whose mechanisms change at the model's rates."""
        check_size(batches, rows, len(self.model.mechanisms))
        rng = seeded(seed, "new environments")
        model = self.model.with_environments(self.model.draw_changes(batches, rng), rng)
        return draw(
            model, self.truth.batch, numbered("new", batches), np.arange(batches), rows, rng
        )


def draw(
    model: CausalModel,
    batch: str,
    batch_names: Sequence[str],
    environment: Integers,
    rows: int,
    rng: np.random.Generator,
) -> Simulation:
    """`rows` rows for each named batch, from that batch's entry of `environment`."""
    check_size(len(batch_names), rows, len(model.mechanisms))
    codes = np.repeat(np.arange(len(batch_names)), rows)
    values = model.sample(environment[codes], rng)
    columns = {model.graph.names[n]: model.appearances[n](values[n]) for n in model.columns}
    labels = pd.Categorical.from_codes(codes, pd.Index(batch_names))
    frame = pd.DataFrame({batch: labels, **columns})
    return Simulation(frame, truth_of(model, batch, batch_names, environment), model)


def seeded(seed: int, purpose: str) -> np.random.Generator:
    """A stream of its own for each purpose, so that one option does not disturb other draws."""
    at_least("seed", seed, 0)
    return np.random.default_rng([seed, *purpose.encode()])


def numbered(prefix: str, count: int) -> list[str]:
    """Names that sort in their own order: b01, b02, ..., b12."""
    return [f"{prefix}{number:0{len(str(count))}}" for number in range(1, count + 1)]


def check_size(batches: int, rows: int, nodes: int) -> None:
    at_least("batches", batches, 1)
    at_least("rows", rows, 1)
    if int(batches) * int(rows) * int(nodes) > _MOST_CELLS:
        raise InputError(
            f"{batches:,} batches of {rows:,} rows by {nodes:,} nodes make over {_MOST_CELLS:,} "
            "cells. Ask for fewer, and draw more with new_rows."
        )


def at_least(name: str, value: int, least: int) -> None:
    if not isinstance(value, int | np.integer) or value < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")
