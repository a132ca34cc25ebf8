"""Simulated studies whose total effect is known.

In all, x0 to x2 confound the treatment t and the target y, x3 acts on y alone, x4 on t alone, and
the other x on neither. `effect` is told only the tiers.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

WORLDS = (
    "mediators", "colliders", "curved", "poor overlap", "clusters", "many batches", "repeated",
    "dose", "skewed", "binary", "gaps", "few rows", "censored",
)  # fmt: skip
TRUE_SET = ["x0", "x1", "x2", "x3"]


@dataclass(frozen=True)
class World:
    frame: pd.DataFrame
    truth: float
    tiers: list[list[str]]
    options: dict[str, Any] = field(default_factory=dict)


def draw(name: str, seed: int, rows: int = 1000, columns: int = 6) -> World:
    rng = np.random.default_rng([seed, WORLDS.index(name)])
    rows = 60 if name == "few rows" else rows
    x, noise = rng.normal(size=(columns, rows)), rng.normal(size=(4, rows))
    odds = 0.5 * x[0] - 0.4 * x[1] + 0.3 * x[2] + 0.4 * x[4]
    base = x[0] - 0.7 * x[1] + 0.5 * x[2] + 0.8 * x[3]
    more, options, truth = {}, {}, 1.0
    if name == "curved":
        odds = 0.5 * (np.abs(x[0]) - 0.8) + 0.7 * np.sin(2 * x[1]) + 0.4 * x[1] * x[2] + 0.4 * x[4]
        base = 0.7 * x[0] ** 2 + 1.5 * np.sin(2 * x[1]) + x[1] * x[2] + 0.8 * x[3]
    if name == "poor overlap":
        odds = 2.5 * x[0] - x[1] + 0.3 * x[2] + 0.4 * x[4]
        base += 0.5 * np.maximum(x[0], 0) ** 2
    chance = rng.random(rows)
    if name in ("clusters", "many batches", "repeated"):
        count = {"clusters": 30, "many batches": 100, "repeated": 200}[name]
        group, level = np.arange(rows) % count, rng.normal(size=count)
        more["site"], base = [f"s{each}" for each in group], base + level[group]
        options = {"subject" if name == "repeated" else "batch": "site"}
        if name == "many batches":
            odds += level[group]
        else:  # The treatment is given to whole groups, by a trait that they share.
            x[0] = (trait := rng.normal(size=count))[group]
            base = x[0] - 0.7 * x[1] + 0.5 * x[2] + 0.8 * x[3] + level[group]
            odds, chance = 0.7 * trait[group], rng.random(count)[group]
    t = odds + noise[0] if name == "dose" else 1.0 * (chance < expit(odds))
    y = base + t * (1 + 0.5 * x[3] * (name in ("mediators", "curved"))) + noise[1]
    tiers = [[f"x{index}" for index in range(columns)], ["t"], ["y"]]
    if name == "mediators":
        more["m"] = 1.5 * t + 0.5 * x[1] + noise[2]
        y, truth, tiers = y + 0.8 * more["m"], 2.2, [*tiers[:2], ["m"], ["y"]]
    if name == "colliders":
        more["c"], tiers = t + y + noise[2], [*tiers, ["c"]]
    if name == "dose":
        y += 0.5 * x[0] ** 2
    if name == "skewed":
        y = np.exp(0.4 * base + 0.3 * t + 0.8 * noise[1])
        truth = float(np.exp((0.16 * 2.38 + 0.64) / 2) * np.expm1(0.3))
    if name == "binary":
        y = 1 * (rng.random(rows) < expit(base - 1.5 + 0.8 * t))
        scores = np.sqrt(2.38) * np.random.default_rng(0).normal(size=400_000) - 1.5
        truth = float(np.mean(expit(scores + 0.8) - expit(scores)))
    if name == "censored":
        until, ends = rng.exponential(np.exp(0.5 * (t - base))), rng.exponential(2, rows)
        y, more["died"], options = np.minimum(until, ends), 1 * (until < ends), {"event": "died"}
        truth = float(np.exp(-0.5))
    if name == "gaps":
        x[:4][rng.random((4, rows)) < 0.15] = np.nan
    frame = pd.DataFrame({**dict(zip(tiers[0], x, strict=True)), "t": t, **more, "y": y})
    return World(frame, truth, tiers, options)
