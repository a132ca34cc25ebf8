"""Training the row transformer to predict, until held-out rows say stop."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import jax
import numpy as np
from numpy.typing import NDArray

from firstcause.core.progress import Progress, silent
from firstcause.core.schema import ColumnSchema, Schema
from firstcause.core.table import Table
from firstcause.models.compilation import quick_jit
from firstcause.models.prompts import (
    LENGTH,
    LINES,
    Schedule,
    each_row_once,
    plan_prompts,
    thin_rows,
)
from firstcause.models.row import (
    ROW_RECIPE,
    RowTransformer,
    Step,
    mean_loss,
    new_row_transformer,
    penalised,
)
from firstcause.models.training import joined, member, start, train
from firstcause.prediction.encoding import Encoding, fit_encoding

_RATE = 0.012
_WARM_UP = 50
_SHRINKAGE = 0.1
_DECAY = 0.03
_CHUNK = 25
_STEPS_A_PLAN = 500
_MOST_ROWS = 250_000
_HELD_OUT_SHARE = 0.15
_MOST_HELD_OUT = 10 * LINES * LENGTH
_FEWEST_TO_HOLD_OUT = 20
_LEAST_GAIN = 0.001

_mean_loss = quick_jit(mean_loss)


@dataclass(frozen=True, eq=False)
class Examples:
    """Encoded rows whose target is known."""

    encoding: Encoding
    cells: NDArray[np.float32]
    answers: NDArray[np.float32]
    batch: NDArray[np.int32]

    @property
    def targets(self) -> NDArray[np.float64]:
        """The answers without their padding: one standardised number, or a class's indicators."""
        return self.answers[:, : max(self.encoding.n_classes, 1)].astype(np.float64)

    def take(self, rows: NDArray[Any]) -> "Examples":
        return Examples(self.encoding, self.cells[rows], self.answers[rows], self.batch[rows])

    def without_context(self) -> "Examples":
        """Each row a batch of its own."""
        return replace(self, batch=np.arange(len(self.cells), dtype=np.int32))


def encode_examples(
    table: Table, target: str, names: Sequence[str], seed: int = 0, private: bool = False
) -> Examples:
    """The rows of `table` that have a target, with the columns `names`. See `fit_encoding`."""
    if not table.schema.columns:
        types = tuple(ColumnSchema(column.name, column.categories) for column in table.columns)
        table = replace(table, schema=Schema(types))
    rows = np.flatnonzero(table.columns[table.index(target)].observed)
    rows = rows[thin_rows(table.batch[rows], _MOST_ROWS, np.random.default_rng(seed))]
    encoding, table = fit_encoding(table.take(rows), target, names, private)
    rows = np.flatnonzero(table.columns[-1].observed)
    cells, answers = encoding.cells(table, rows), encoding.answers(table, rows)
    return Examples(encoding, cells, answers, table.batch[rows])


class RowTraining:
    """A row transformer in training for each pair of examples and seed. Several must have one
    shape, and train side by side under vmap.

    `models` are running averages of the weights over about the last sixth of the steps. That does
    what a decaying learning rate would, without having to know when training will end.
    """

    def __init__(self, *members: tuple[Examples, int]) -> None:
        self._streams = [_step_stream(*each) for each in members]
        self._average = joined([_untrained(*each) for each in members])
        self._run = start(ROW_RECIPE, self._average, stacked=len(members) > 1)

    @property
    def models(self) -> list[RowTransformer]:
        if not self._run.stacked:
            return [self._average]
        return [member(self._average, index) for index in range(len(self._streams))]

    def advance(self, until: int) -> list[RowTransformer]:
        """Train on to step `until`, and return `models`."""
        while (before := self._run.step) < until:
            stop = min(until, before + _CHUNK)
            self._run = train(ROW_RECIPE, self._run, self._draw, stop, rate=_rate, chunk=_CHUNK)
            share = min(1, 6 * (stop - before) / stop)
            self._average = _blend(self._average, self._run.model, share)
        return self.models

    def _draw(self, step: int) -> Step:
        return joined([stream(step) for stream in self._streams])


def _untrained(examples: Examples, seed: int) -> RowTransformer:
    encoding = examples.encoding
    counts = examples.answers[:, : encoding.n_classes].sum(axis=0, dtype=np.float64) + 0.5
    return new_row_transformer(
        encoding.owner,
        len(encoding.tokenisers),
        counts / counts.sum(),
        encoding.outputs,
        np.random.default_rng(seed),
    )


def _step_stream(examples: Examples, seed: int) -> Callable[[int], Step]:
    """Each step's input, as a function of the step alone."""

    @lru_cache(maxsize=1)
    def plan(part: int) -> Schedule:
        return plan_prompts(examples.batch, _STEPS_A_PLAN, np.random.default_rng([seed, part, 1]))

    def draw(step: int) -> Step:
        part, within = divmod(step, _STEPS_A_PLAN)
        prompts = plan(part).prompts(within, examples.cells, examples.answers)
        rng = np.random.default_rng([seed, step])
        return penalised(prompts, len(examples.batch), _SHRINKAGE, _DECAY, rng)

    return draw


def _rate(step: int) -> float:
    return _RATE * min(1, (step + 1) / _WARM_UP) / math.sqrt(1 + step / 500)


def _blend(average: RowTransformer, latest: RowTransformer, share: float) -> RowTransformer:
    def blend(old: NDArray[Any], new: NDArray[Any]) -> NDArray[Any]:
        return old + share * (new - old) if old.dtype.kind == "f" else old

    blended: RowTransformer = jax.tree.map(blend, average, jax.device_get(latest))
    return blended


def fit_transformer(
    examples: Examples,
    held: NDArray[np.bool_],
    *,
    seed: int,
    max_steps: int,
    patience: int,
    stage: str,
    progress: Progress = silent,
) -> tuple[RowTransformer, float]:
    """The model that did best on the `held` rows, which it is not trained on, and its loss there.

    Training stops once it has gone without a gain for `patience` steps, and for half as long as
    it took to reach the last gain.
    """
    training, checked = RowTraining((examples.take(~held), seed)), examples.take(held)
    rng = np.random.default_rng([seed, 0, 2])
    checks = each_row_once(checked.cells, checked.answers, checked.batch, rng)
    sizes = [prompts.weight.sum() for prompts in checks]
    checks = jax.device_put(checks)

    best, least, gained_at, step = training.models[0], np.inf, 0, 0
    while step < min(max_steps, gained_at + max(patience, gained_at // 2)):
        step = min(max_steps, step + _CHUNK * (1 + step // 250))
        (model,) = training.advance(step)
        placed = jax.device_put(model)
        loss = float(np.average([_mean_loss(placed, each) for each in checks], weights=sizes))
        if loss < least * (1 - _LEAST_GAIN):
            gained_at = step
        if loss < least:
            best, least = model, loss
        progress(stage, step, max_steps)
    progress(stage, max_steps, max_steps)
    return best, least


def hold_out(batch: NDArray[np.int32], rng: np.random.Generator) -> NDArray[np.bool_]:
    """Which rows to hold out: whole prompts where the table is large enough to spare them."""
    held = np.zeros(len(batch), bool)
    if len(batch) < _FEWEST_TO_HOLD_OUT:
        return held
    count = min(round(_HELD_OUT_SHARE * len(batch)), _MOST_HELD_OUT)
    rows = thin_rows(batch, count, rng)
    if len(batch) < 20 * LENGTH or not count / 2 < len(rows) < 2 * count:
        rows = rng.permutation(len(batch))[:count]
    held[rows] = True
    return held
