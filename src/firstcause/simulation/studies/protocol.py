"""`Protocol`: what a study records, in which order things happen, and what causes what."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.random import Generator

from firstcause.core.arrays import Floats, Indices, Mask
from firstcause.simulation.messy.forms import log_uniform, pick

Kind = Literal["experiment", "cohort", "diagnosis", "process", "device"]

FACTOR, BACKGROUND, TRAIT, OUTCOME, CONSEQUENCE = range(5)
"""The stages, in time order. A factor is set by the experimenter."""

# Each kind's frequency, and the usual share of its columns in each stage.
_KINDS: dict[Kind, tuple[float, tuple[float, ...]]] = {
    "experiment": (0.27, (2.0, 0.9, 0.9, 0.9, 0.4)),
    "cohort": (0.40, (0, 1.8, 2.6, 0.5, 0.7)),
    "diagnosis": (0.10, (0, 0.7, 0.3, 0, 4.0)),
    "process": (0.15, (0, 0.7, 3.0, 0.7, 0.7)),
    "device": (0.08, (6.0, 0, 0, 5.0, 0)),
}
# (cause's stage, effect's stage): the usual chance of an edge, and its usual size beside the noise.
_CHANCES = np.array(
    [
        [0, 0, 0, 0.62, 0.25],
        [0, 0.15, 0.42, 0.55, 0.25],
        [0, 0, 0.3, 0.55, 0.18],
        [0, 0, 0, 0.55, 0.75],
        [0, 0, 0, 0, 0.25],
    ]
)
_SIZES = np.array(
    [
        [0, 0, 0, 0.36, 0.25],
        [0, 0.17, 0.3, 0.25, 0.25],
        [0, 0, 0.33, 0.3, 0.3],
        [0, 0, 0, 0.65, 0.7],
        [0, 0, 0, 0, 0.45],
    ]
)


@dataclass(frozen=True, eq=False)
class Protocol:
    """Every parent comes before its children."""

    kind: Kind
    n_rows: int
    stage: Indices
    effects: Floats
    """(cause, effect): the size of each edge, in the effect's noise. Zero where there is none."""
    hidden: Mask
    derived: Mask
    """The columns that are computed from others, or are second readings of one."""
    outcome: int
    """The column that the study is about."""

    @property
    def edges(self) -> Mask:
        return np.asarray(self.effects != 0)


def draw_protocol(rng: Generator) -> Protocol:
    kind = list(_KINDS)[rng.choice(len(_KINDS), p=[chance for chance, _ in _KINDS.values()])]
    low, high = ((24, 150), (150, 1200), (1000, 6000), (5000, 25_000))[
        rng.choice(4, p=(0, 0.2, 0.45, 0.35) if kind == "device" else (0.12, 0.6, 0.25, 0.03))
    ]
    n_rows = int(log_uniform(rng, low, high))
    stage, hidden, derived = _columns(kind, n_rows, rng)
    (outcomes,) = np.nonzero((stage == OUTCOME) & ~hidden & ~derived)
    outcome = int(rng.choice(outcomes))
    effects = _effects(kind, stage, hidden, n_rows, rng)
    effects[outcome, stage == CONSEQUENCE] *= 1.3
    # Some columns have nothing to do with the rest.
    apart = (rng.random(len(stage)) < pick(rng, (0, 0.05, 0.15))) & (stage != OUTCOME)
    effects[apart] = effects[:, apart] = 0
    for node in np.flatnonzero(derived):
        _derive(effects, int(node), stage, hidden | derived, kind, rng)
    return Protocol(kind, n_rows, stage, effects, hidden, derived, outcome)


def _columns(kind: Kind, n_rows: int, rng: Generator) -> tuple[Indices, Mask, Mask]:
    """Each node's stage, and which are hidden and which derived."""
    wide = rng.random() < (0.5 if kind == "device" else 0.27) and n_rows > 120
    size = int(log_uniform(rng, 12, 32) if wide else rng.integers(2, 12))
    shares = rng.dirichlet(np.add(_KINDS[kind][1], 1e-9))
    counts = rng.multinomial(size, shares)
    counts[OUTCOME] += 1
    if kind == "experiment":
        extra = counts[FACTOR] - np.clip(counts[FACTOR], 1, int(pick(rng, (1, 6, 6))))
        counts[FACTOR] -= extra
        counts[TRAIT] += max(extra, 0)
    counts[FACTOR] = max(counts[FACTOR], kind == "device")
    stage = np.repeat(np.arange(5), counts)
    first = np.r_[True, np.diff(stage) > 0]
    derived = (
        (rng.random(len(stage)) < pick(rng, (0, 0.05, 0.12, 0.25))) & ~first & (stage != FACTOR)
    )
    if kind == "device":
        derived = (rng.random(len(stage)) < pick(rng, (0, 0.25, 0.4))) & ~first & (stage != FACTOR)
    # A hidden factor, such as body size or wealth, opens the stage that it mostly acts on.
    homes = [OUTCOME] if kind == "device" else [TRAIT, TRAIT, TRAIT, CONSEQUENCE]
    homes = [home for home in homes if counts[home] > 1] or [TRAIT]
    n_hidden = pick(rng, (0, 1, 1, 2) if kind in ("diagnosis", "process") else (0, 0, 1, 1, 2))
    added = np.sort(rng.choice(homes, int(n_hidden) * (1 + wide)))
    at = np.searchsorted(stage, added)
    hidden = np.insert(np.zeros(len(stage), bool), at, True)
    return np.insert(stage, at, added), hidden, np.insert(derived, at, False)


def _effects(kind: Kind, stage: Indices, hidden: Mask, n_rows: int, rng: Generator) -> Floats:
    size, by_stage = len(stage), np.ix_(stage, stage)
    odds = _CHANCES / (1 - _CHANCES) * np.exp(rng.normal(0, 0.4) + rng.normal(0, 0.6, (5, 5)))
    chance = (odds / (1 + odds))[by_stage]
    # A column of a wide table has more causes, but not in proportion.
    chance *= np.minimum(
        1, np.where(stage == OUTCOME, 6.5, 3.0) / (np.triu(chance, 1).sum(0) + 0.1)
    )
    strength = {"process": 1.9, "diagnosis": 1.2, "device": 1.0}.get(kind, 1.0)
    strength *= (n_rows / 600) ** (-0.15 * (kind != "device"))
    sizes = (_SIZES * strength * np.exp(rng.normal(0, 0.4) + rng.normal(0, 0.35, (5, 5))))[by_stage]
    if kind == "experiment":
        sizes[stage == FACTOR] *= pick(rng, (0.7, 1, 2, 3.5))
        if rng.random() < 0.55:
            # A trial is made just large enough to show the effect that is hoped for.
            sizes[stage == FACTOR] = 3.2 / np.sqrt(n_rows)
    if kind == "device":
        chance[stage == OUTCOME] *= pick(rng, (0, 0, 0.15, 0.5))
        chance[stage == FACTOR] = rng.beta(0.6, 0.9, (np.sum(stage == FACTOR), 1))
        sizes[stage == FACTOR] = log_uniform(rng, 0.5, 6)
    for node in np.flatnonzero(hidden):
        later = np.where(stage == OUTCOME, pick(rng, (0, 0, 0.5, 1)), pick(rng, (0, 0.3)))
        chance[node] = np.where(stage == stage[node], rng.uniform(0.3, 0.95), later)
        sizes[node] = np.where(stage == stage[node], log_uniform(rng, 0.4, 1.8), 0.4) * strength
        if kind == "device":
            chance[:, node], chance[node] = 0, rng.uniform(0.2, 0.9)
    signs = np.where(rng.random((size, size)) < pick(rng, (0.5, 0.8, 1)), 1, -1)
    sizes *= signs * np.exp(rng.normal(0, np.where(hidden, 0.35, 0.7)[:, None], (size, size)))
    return np.asarray(np.triu(rng.random((size, size)) < chance, 1) * sizes)


def _derive(
    effects: Floats, node: int, stage: Indices, unfit: Mask, kind: Kind, rng: Generator
) -> None:
    """Give `node` its inputs, mostly from its own stage. Few derived columns act on anything."""
    weights = np.where(stage == (FACTOR if kind == "device" else stage[node]), 5.0, 1.0) * ~unfit
    weights *= 1 + 2 * effects[:, stage == OUTCOME].any(axis=1) + 2 * (stage == OUTCOME)
    weights[node:] = 0
    effects[:, node] = 0
    if count := min(int(pick(rng, (1, 1, 1, 1, 2, 2, 3))), int(np.count_nonzero(weights))):
        count = 1 if kind == "device" else count
        effects[rng.choice(len(stage), count, replace=False, p=weights / weights.sum()), node] = 1
    effects[node] *= count > 1 and rng.random() < 0.4
