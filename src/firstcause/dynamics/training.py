"""Train the row transformer on a table and read the order in which it learns the columns.

Under Adam a positional embedding moves at about (mean gradient) / (its spread over steps) times
the learning rate. Shrinking it by a fixed share of the rate therefore lets it grow only while its
gradient stands out from chance. Shuffled copies of columns train alongside, to show what chance
achieves.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from firstcause.core.column import Column
from firstcause.core.errors import InputError
from firstcause.core.progress import Progress, silent
from firstcause.core.table import Table
from firstcause.dynamics.reading import Dynamics, check_reading, read_norms
from firstcause.models.prompts import plan_prompts, thin_rows
from firstcause.models.row import ROW_RECIPE, Step, new_row_transformer, penalised
from firstcause.models.runtime import on_device
from firstcause.models.tokens import fit_tokeniser, lay_out, padded_size
from firstcause.models.training import start, train

_STEPS = 300
_LONGEST = 20_000
_RECORD_EVERY = 4
_RATE = 0.012
_WARM_UP = 70
_DECAY = 0.5
_SHRINKAGE = 0.4
_MOST_ROWS = 20_000
_FEWEST_DECOYS = 12
_TAIL = 0.002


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
    """Algorithm 1 on `table`. `window` and `threshold` default to values read from the run.

    Columns in `forbid` are trained on and ranked, but are never parents.
    """
    check_reading(window, threshold)
    if window is not None and window > _LONGEST:
        raise InputError(f"window may be {_LONGEST:,} steps at most. Parents show within 100.")
    answer = table.columns[table.index(target)]
    forbidden = {table.columns[table.index(name)].name for name in forbid}
    names = [name for name in table.names if name != answer.name]
    if not names:
        raise InputError(f"{answer.name!r} is the only column in use. Add its possible causes.")

    rng = np.random.default_rng(seed)
    rows = np.flatnonzero(answer.observed)
    rows = rows[thin_rows(table.batch[rows], _MOST_ROWS, rng)]
    answers, class_shares = _answers(replace(answer, values=answer.values[rows]))
    # Taking the columns by name makes the result independent of their order in the table.
    columns = sorted((c for c in table.columns if c is not answer), key=lambda c: c.name)
    cells, owner, positions = _cells_and_decoys(columns, rows, rng)
    model = new_row_transformer(owner, positions, class_shares, answers.shape[1], rng)

    steps = max(_STEPS, window or 0)
    schedule = plan_prompts(table.batch[rows], steps, rng)

    def draw(step: int) -> Step:
        prompts = schedule.prompts(step, cells, answers)
        return penalised(
            prompts, len(rows), _SHRINKAGE, _DECAY, np.random.default_rng([seed, step])
        )

    with on_device(device):
        run = train(
            ROW_RECIPE,
            start(ROW_RECIPE, model),
            draw,
            steps,
            rate=lambda step: _RATE * min(1, (step + 1) / _WARM_UP),
            chunk=25 if cells.shape[1] <= 256 else 5,
            progress=progress,
            stage="Training the transformer",
        )
    recorded = np.union1d(np.arange(0, steps + 1, _RECORD_EVERY), [window or steps])
    norms = np.vstack([np.zeros(len(owner)), run.records])[recorded]
    index = {column.name: position for position, column in enumerate(columns)}
    return read_norms(
        names,
        recorded,
        norms[:, [index[name] for name in names]],
        noise=norms[:, len(names) : positions],
        window=window,
        threshold=threshold,
        forbid=forbidden,
    )


def _answers(target: Column) -> tuple[NDArray[np.float32], NDArray[np.float64]]:
    """The target as the model predicts it, and the classes' shares (none for a number)."""
    values = target.values
    if not len(values) or values.min() == values.max():
        raise InputError(
            f"The target {target.name!r} hardly varies, so the transformer has nothing to learn. "
            "Choose another target, or the method 'evidence'."
        )
    if not target.is_numeric:
        codes = np.unique(values, return_inverse=True)[1]
        shares = np.bincount(codes) / len(codes)
        return np.eye(padded_size(len(shares), 4), dtype=np.float32)[codes], shares
    low, high = np.quantile(values, [_TAIL, 1 - _TAIL], method="nearest")
    if low == high:
        low, high = values.min(), values.max()
    unit = (np.clip(values, low, high) - low) / (high - low)
    answers = np.zeros((len(values), 4), np.float32)
    answers[:, 0] = (unit - unit.mean()) / unit.std()
    return answers, np.zeros(0)


def _cells_and_decoys(
    columns: Sequence[Column], rows: NDArray[np.intp], rng: np.random.Generator
) -> tuple[NDArray[np.float32], NDArray[np.int32], int]:
    """Tokens of the columns and then of the decoys, each slot's position, and their count."""
    tokens = []
    for column in columns:
        kept = replace(column, values=column.values[rows])
        tokens.append(fit_tokeniser(kept)(kept.values))
    # Chance favours large tokens, so the decoys cover the range of sizes from the largest down.
    by_size = sorted(tokens, key=lambda block: -block.shape[1])
    n_decoys = max(_FEWEST_DECOYS, len(tokens) // 5)
    for decoy in range(n_decoys):
        tokens.append(by_size[decoy * len(by_size) // n_decoys][rng.permutation(len(rows))])
    slots = padded_size(sum(max(block.shape[1], 1) for block in tokens) + 1, 128)
    return *lay_out(tokens, len(rows), slots), len(tokens)
