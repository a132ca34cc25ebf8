"""Simulated series and panels with known causes. None of this is in the pretraining prior."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy.signal import lfilter

_CURVES: list[Callable[[Any], Any]] = [
    lambda x: 1.5 * np.tanh(x),
    lambda x: x + 5 * x**2 * np.exp(-(x**2) / 20) / 4,  # after Runge (2020)
    lambda x: 1.5 * np.minimum(np.abs(x), 3),
    lambda x: 1.6 * np.sin(x),
]


@dataclass(frozen=True, eq=False)
class Case:
    frame: pd.DataFrame
    lags: dict[tuple[str, str], int | None]
    """Each true (cause, effect), with its delay if that is known."""
    options: dict[str, Any] = field(default_factory=dict)

    @property
    def columns(self) -> list[str]:
        return [name for name in self.frame if name not in ("time", "batch", "subject")]


def _frame(values: np.ndarray, **index: Any) -> pd.DataFrame:
    return pd.DataFrame(values, columns=[f"x{i}" for i in range(values.shape[1])]).assign(**index)


def _links(rng: np.random.Generator, size: int, delays: list[int]) -> dict[tuple[int, int], int]:
    """One and a quarter links a column. Those within a step follow a random order."""
    rank, links = rng.permutation(size), {}
    while len(links) < size * 5 // 4:
        (cause, effect), lag = rng.choice(size, 2, replace=False).tolist(), int(rng.choice(delays))
        if lag or rank[cause] < rank[effect]:
            links[cause, effect] = lag
    return dict(sorted(links.items(), key=lambda link: rank[link[0][1]]))


def lagged_system(
    seed: int,
    size: int = 8,
    steps: int = 2000,
    *,
    curved: bool = False,
    same_step: bool = False,
    changing: bool = False,
    seasonal: bool = False,
) -> Case:
    """Each column follows its own last value, and its causes up to 2 steps before.

    If `changing`, a third of the columns take a new level and noise in each quarter.
    If `seasonal`, a cycle and a trend push every column.
    """
    rng = np.random.default_rng([seed, size, curved, same_step, changing])
    while True:
        links = _links(rng, size, [0, 1, 2] if same_step else [1, 2])
        own = rng.uniform(0.2, 0.8, size)
        weights = rng.uniform(0.2, 0.5, len(links)) * rng.choice([-1, 1], len(links))
        matrices = np.zeros((3, size, size))
        matrices[1] = np.diag(own)
        for ((cause, effect), lag), weight in zip(links.items(), weights, strict=True):
            matrices[lag, effect, cause] = weight
        reduced = np.linalg.solve(np.eye(size) - matrices[0], np.hstack(matrices[1:]))
        if np.abs(np.linalg.eigvals(np.vstack([reduced, np.eye(size, 2 * size)]))).max() < 0.95:
            break
    curves = [_CURVES[rng.integers(4)] if curved and rng.random() < 0.7 else float for _ in links]
    values = rng.standard_normal((steps + 100, size))
    if changing:
        moves = rng.random((4, size)) < 1 / 3
        quarter = np.maximum(np.arange(-100, steps), 0) * 4 // steps
        values *= np.exp(moves * rng.normal(0, 0.4, moves.shape))[quarter]
        values += (moves * rng.normal(0, 0.7, moves.shape))[quarter]
    if seasonal:
        time = np.arange(len(values))[:, None]
        values += rng.uniform(0, 1.5, size) * np.sin(
            2 * np.pi * time / 24 + rng.uniform(0, 2, size)
        )
        values += rng.normal(0, 1, size) * (2 * time / steps - 1)
    terms = list(zip(links.items(), weights.tolist(), curves, strict=True))
    for step in range(2, len(values)):
        values[step] += own * values[step - 1]
        for ((cause, effect), lag), weight, curve in terms:
            values[step, effect] += weight * curve(values[step - lag, cause])
    truth = {(f"x{cause}", f"x{effect}"): lag for (cause, effect), lag in links.items()}
    return Case(_frame(values[100:], time=np.arange(steps)), truth, {"time": "time", "lags": 2})


def unrelated(seed: int, kind: str, lags: int) -> Case:
    """Five series with no cause among them."""
    rng = np.random.default_rng([seed, len(kind), lags])
    steps = int(rng.choice([300, 1000, 3000]))
    noise, time = rng.standard_normal((steps, 5)), np.arange(steps)
    if kind == "random walks":
        values = noise.cumsum(axis=0)
    else:
        age, phase = (
            time[:, None] / steps,
            2 * np.pi * time[:, None] / rng.choice([7, 12, 24, 52.2]),
        )
        shift = rng.uniform(0, 1.5, 5)
        shared = {
            "trend": age ** rng.uniform(0.5, 3),
            "season": np.sin(phase + shift) + 0.4 * np.sin(2 * phase + 1),
            "growing season": (1 + 2 * age) * (2 + np.sin(phase + shift)),
            "wandering level": rng.standard_normal((steps, 1)).cumsum(axis=0),
        }[kind]
        values = lfilter([1], [1, -rng.choice([0, 0.5, 0.8])], noise, axis=0)
        values = values / values.std() + shared / shared.std() * rng.uniform(0.5, 3, 5)
    return Case(_frame(values, time=time), {}, {"time": "time", "lags": lags})


def panel(seed: int, *, lags: int = 0, batches: int = 5, curved: bool = False) -> Case:
    """300 subjects by 5 visits. Their levels in all columns share a factor.

    Subjects keep to one batch, in which half of the columns take a new level and noise.
    """
    rng = np.random.default_rng([seed, lags, batches])
    size = 6
    links = _links(rng, size, [lags])
    batch, burn_in = np.arange(300) % batches, 10 * lags
    moves = rng.random((batches, size)) < 0.5
    levels = rng.standard_normal((300, size)) + rng.normal(size=(300, 1)) * rng.normal(size=size)
    values = rng.standard_normal((5 + burn_in, 300, size))
    values *= np.exp(moves * rng.normal(0, 0.45, moves.shape))[batch]
    values += levels + (moves * rng.normal(0, 1, moves.shape))[batch]
    weights = rng.uniform(0.4, 1, len(links)) * rng.choice([-1, 1], len(links)) / (1 + lags)
    curves = [_CURVES[rng.integers(4)] if curved else np.asarray for _ in links]
    for visit in range(lags, len(values)):
        values[visit] += 0.3 * lags * values[visit - 1]
        for (cause, effect), weight, curve in zip(links, weights, curves, strict=True):
            values[visit, :, effect] += weight * curve(values[visit - lags, :, cause])
    index = {"subject": np.tile(np.arange(300), 5), "batch": np.tile(batch, 5)}
    options: dict[str, Any] = {"subject": "subject", "batch": "batch"}
    if lags:
        index["time"] = np.repeat(np.arange(5), 300)
        options |= {"time": "time", "lags": lags}
    truth = {(f"x{cause}", f"x{effect}"): lags or None for cause, effect in links}
    return Case(_frame(values[burn_in:].reshape(-1, size), **index), truth, options)


def autocorrelated(seed: int, size: int = 6) -> Case:
    """Causes act within the step. The noise has memory, and changes between five batches."""
    rng = np.random.default_rng([seed, size])
    links, batch = _links(rng, size, [0]), np.arange(1500) // 300
    moves, memory = rng.random((5, size)) < 0.5, rng.choice([0.6, 0.9, 0.98, 0.995])
    values = lfilter([np.sqrt(1 - memory**2)], [1, -memory], rng.normal(size=(2000, size)), axis=0)
    values = values[500:] * np.exp(moves * rng.normal(0, 0.45, moves.shape))[batch]
    values += (moves * rng.normal(0, 1, moves.shape))[batch]
    for cause, effect in links:
        values[:, effect] += rng.uniform(0.4, 1) * rng.choice([-1, 1]) * values[:, cause]
    truth = dict.fromkeys((f"x{cause}", f"x{effect}") for cause, effect in links)
    frame = _frame(values, time=np.arange(1500), batch=batch)
    return Case(frame, truth, {"time": "time", "batch": "batch"})


def known_effect(seed: int, kind: str) -> Case:
    """A unit of x adds 0.5 to y: at once, or a step later if `kind` says lagged."""
    rng, lag = np.random.default_rng([seed, len(kind)]), int("lagged" in kind)
    shape = (200, 25) if "subjects" in kind else (1, 1020)
    memory = 0.9 if kind == "noise with memory" else 0.4
    x, noise = lfilter([1], [1, -memory], rng.standard_normal((2, *shape)))
    shared, slopes = np.zeros(shape), np.full((shape[0], 1), 0.5)
    if kind == "shared drift":
        shared = rng.standard_normal(shape).cumsum(axis=1) / 10
    if "subjects" in kind:
        shared, slopes = rng.standard_normal(slopes.shape), rng.normal(slopes, 0.3)
    x = x + shared
    y = slopes * np.roll(x, lag, axis=1) + shared
    y = lfilter([1], [1, -0.4], y + rng.standard_normal(shape)) if lag else y + noise
    subject, time = np.indices(shape)[:, :, 20:].reshape(2, -1)
    frame = pd.DataFrame({"x": x[:, 20:].ravel(), "y": y[:, 20:].ravel(), "time": time})
    options: dict[str, Any] = {"time": "time", "lags": lag}
    if "subjects" in kind:
        frame, options = frame.assign(subject=subject), options | {"subject": "subject"}
    return Case(frame, {("x", "y"): lag}, options)
