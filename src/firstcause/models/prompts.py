"""Prompts: runs of rows that come from one batch, packed into arrays of one shape."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

LINES = 8
LENGTH = 48
"""A step trains on `LINES` lines of `LENGTH` rows."""


class Prompts(NamedTuple):
    """Lines of rows. A line holds one prompt, or several short ones end to end."""

    cells: Any
    """Tokens of the predictors: line, row, slot."""
    answers: Any
    """The target, one-hot or standardised in the first place: line, row, output."""
    prompt: Any
    """Rows with equal numbers here are one prompt. The numbers do not identify the batch."""
    weight: Any
    """How much each row counts in the loss; 0 for padding."""


@dataclass(frozen=True, eq=False)
class Schedule:
    """Which table row stands at each (step, line, row), and the prompt that it is part of."""

    rows: NDArray[np.intp]
    prompt: NDArray[np.int32]

    def prompts(
        self, step: int, cells: NDArray[np.float32], answers: NDArray[np.float32]
    ) -> Prompts:
        rows = self.rows[step]
        return Prompts(cells[rows], answers[rows], self.prompt[step], np.ones(rows.shape, "f4"))


def thin_rows(batch: NDArray[np.int32], most: int, rng: np.random.Generator) -> NDArray[np.intp]:
    """About `most` rows, each with the same chance. Small batches are kept or dropped whole, so
    that their rows keep their context."""
    if len(batch) <= most:
        return np.arange(len(batch))
    share = most / len(batch)
    batch_chance = np.clip(share * np.bincount(batch) / LENGTH, share, 1)
    row_chance = (rng.random(len(batch_chance)) < batch_chance) * share / batch_chance
    return np.flatnonzero(rng.random(len(batch)) < row_chance[batch])


def _shuffled_prompts(
    batch: NDArray[np.int32], length: int, rng: np.random.Generator
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Every row once, in prompts of up to `length` rows of one batch: the rows and their prompts.

    Full prompts come first, so that they line up with lines of that length.
    """
    rows = rng.permutation(len(batch))
    rows = rows[np.argsort(batch[rows], kind="stable")]
    opens = np.r_[True, batch[rows[1:]] != batch[rows[:-1]]]
    index = np.arange(len(rows)) - np.flatnonzero(opens)[np.cumsum(opens) - 1]
    prompt = np.cumsum(index % length == 0) - 1
    short = np.bincount(prompt) < length
    rank = np.argsort(np.argsort(rng.random(len(short)) + short))[prompt]
    order = np.argsort(rank, kind="stable")
    return rows[order], rank[order]


def plan_prompts(
    batch: NDArray[np.int32],
    steps: int,
    rng: np.random.Generator,
    *,
    lines: int = LINES,
    length: int = LENGTH,
) -> Schedule:
    """Pass over the rows again and again, shuffled anew each time.

    A row is never twice in a prompt, where it could read its own answer.
    """
    needed = steps * lines
    passes = -(-needed * length // len(batch))
    # Each pass is a separate set of batches, so one shuffle serves them all.
    codes = np.unique(batch, return_inverse=True)[1].astype(np.int32)
    copies = (np.arange(passes, dtype=np.int32)[:, None] * (codes.max() + 1) + codes).ravel()
    rows, prompt = _shuffled_prompts(copies, length, rng)
    whole = len(rows) // length
    rows, prompt = (array[: whole * length].reshape(whole, length) for array in (rows, prompt))
    # Lines are taken pass by pass, so that no stretch of training favours some rows.
    order = np.argsort(rows[:, 0] // len(batch) + rng.random(whole))[:needed]
    shape = steps, lines, length
    return Schedule(
        (rows[order] % len(batch)).reshape(shape), prompt[order].astype(np.int32).reshape(shape)
    )


def each_row_once(
    cells: NDArray[np.float32],
    answers: NDArray[np.float32],
    batch: NDArray[np.int32],
    rng: np.random.Generator,
) -> list[Prompts]:
    """Prompts in the shape of training steps that hold every row once, and then padding."""
    rows, prompt = _shuffled_prompts(batch, LENGTH, rng)
    placed, number, weight = (
        np.pad(part, (0, -len(part) % (LINES * LENGTH))).reshape(-1, LINES, LENGTH)
        for part in (rows, prompt.astype(np.int32), np.ones(len(rows), np.float32))
    )
    return [
        Prompts(cells[placed[step]], answers[placed[step]], number[step], weight[step])
        for step in range(len(placed))
    ]
