"""Train the row transformer on a table and read the order in which it learns the columns."""

from collections.abc import Collection
from typing import Any

import numpy as np
import optax

from firstcause.discovery.dynamics_reading import Dynamics, check_reading, read_norms
from firstcause.models.prompts import plan_prompts
from firstcause.models.row import RowTransformer, mean_loss, new_row_transformer
from firstcause.models.runtime import on_device
from firstcause.models.tokens import fit_tokeniser, lay_out, padded_size
from firstcause.models.training import Recipe, start, train
from firstcause.progress import Progress, silent
from firstcause.tables.table import Column, Table

_RECIPE = Recipe(
    loss=lambda model, batch: mean_loss(model, batch[0]),
    optimizer=optax.flatten(optax.adam(1.0, b2=0.99)),
    record=RowTransformer.position_norms,
    constrain=lambda model, batch, rate: model.shrink(rate * batch[1]),
)


def _setup(table: Table, target: str, rng: np.random.Generator) -> Any:
    answer = table.columns[table.index(target)]
    rows = np.flatnonzero(answer.observed)
    rows = rng.permutation(rows)[:20000]
    columns = sorted((c for c in table.columns if c is not answer), key=lambda c: c.name)
    tokens = []
    for column in columns:
        kept = Column(column.name, column.values[rows], column.categories)
        tokens.append(fit_tokeniser(kept)(kept.values))
    for decoy in range(max(12, len(columns) // 4) if columns else 0):
        tokens.append(tokens[decoy % len(columns)][rng.permutation(len(rows))])
    slots = padded_size(sum(max(t.shape[1], 1) for t in tokens) + 1, 64)
    cells, owner = lay_out(tokens, len(rows), slots)
    y = answer.values[rows]
    shares = np.zeros(0) if answer.is_numeric else np.bincount(y) / len(y)
    answers = np.zeros((len(rows), padded_size(len(shares), 4)), np.float32)
    if answer.is_numeric:
        answers[:, 0] = (y - y.mean()) / y.std()
    else:
        answers[np.arange(len(y)), y] = 1
    model = new_row_transformer(owner, len(tokens), shares, answers.shape[1], rng)
    return [c.name for c in columns], len(tokens), model, cells, answers, table.batch[rows]


def read_dynamics(
    table: Table,
    target: str,
    *,
    seed: int = 0,
    window: int | None = None,
    threshold: float | None = None,
    forbid: Collection[str] = (),
    device: str = "auto",
    progress: Progress = silent,
) -> Dynamics:
    """Algorithm 1 on `table`."""
    check_reading(window, threshold)
    rng = np.random.default_rng(seed)
    names, used, model, cells, answers, batch = _setup(table, target, rng)
    steps = max(250, window or 0)
    plan = plan_prompts(batch, steps, 8, 48, rng)
    with on_device(device):
        run = train(
            _RECIPE,
            start(_RECIPE, model),
            lambda step: (plan.prompts(step, cells, answers), np.array(0.2, np.float32)),
            steps,
            rate=lambda step: 0.005,
            progress=progress,
        )
    shown = [name for name in table.names if name != target]
    place = {name: index for index, name in enumerate(names)}
    return read_norms(
        shown,
        np.arange(1, steps + 1),
        run.records[:, [place[name] for name in shown]],
        noise=run.records[:, len(names) : used],
        window=window,
        threshold=threshold,
        forbid=forbid,
    )
