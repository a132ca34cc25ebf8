"""What all nodes of one messy table share: its style, its batches, and its random streams."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from firstcause.core.arrays import Floats, Indices, Mask
from firstcause.simulation.messy.forms import log_uniform, pick, trend
from firstcause.simulation.messy.recipe import Blueprint

_SHARED = 2**20
"""The stream that belongs to no node."""


@dataclass(frozen=True, eq=False)
class BatchPlan:
    """The batches of a table, and what changes in them."""

    sizes: Indices
    environment: Indices
    """Each batch's."""
    changed: Mask
    """(environment, node): whether it leaves its usual mechanism."""
    strength: float
    seed: int
    """Of how mechanisms change."""


@dataclass(frozen=True)
class Style:
    """Habits of a whole table, so that its nodes resemble each other as real columns do."""

    weakest_edge: float
    quietest_noise: float
    gaussian_share: float
    positive_share: float
    """Of the effects."""
    growing_noise_share: float
    acts_as_recorded: float
    """The chance that children follow a count or a category, not the quantity behind it."""
    moves: tuple[bool, bool, bool, bool]
    """Whether changes touch the mean, the noise and the slopes, and cut parents off."""
    common_shift: float
    """How far the changes of different nodes follow one factor of the environment."""
    concentration: float
    """Of the Dirichlet rows of look-up tables."""
    persistence: float
    sensor_noise: float
    glitch_share: float
    whole_rows_glitch: bool
    missing_share: float
    rows_a_subject: int
    common_subject: float

    @staticmethod
    def draw(rng: Generator, precise: bool) -> "Style":
        mean, spread, slopes, cut = (rng.random(4) < [0.9, 0.55, 0.25, 0.25]).tolist()
        style = Style(
            weakest_edge=pick(rng, (0.5, 0.5, 0.5, 0.35, 0.25, 0.15, 0.03)),
            quietest_noise=pick(rng, (0.6, 0.6, 0.5, 0.4, 0.25, 0.1, 0.02)),
            gaussian_share=pick(rng, (1, 1, 0.7, 0.4, 0.1)),
            positive_share=pick(rng, (0.5, 0.5, 0.5, 0.9)),
            growing_noise_share=pick(rng, (0, 0, 0, 0.2, 0.7)),
            acts_as_recorded=pick(rng, (1, 1, 0.5, 0)),
            moves=(mean or not (spread or slopes or cut), spread, slopes, cut),
            common_shift=pick(rng, (0, 0, 0, 0, 0.6, 0.9)),
            concentration=pick(rng, (1, 1, 1, log_uniform(rng, 0.15, 2.5), 0.3)),
            persistence=1 - log_uniform(rng, 0.004, 0.6),
            sensor_noise=log_uniform(rng, 0.2, 1.0),
            glitch_share=log_uniform(rng, 0.002, 0.03),
            whole_rows_glitch=bool(rng.random() < 0.5),
            missing_share=log_uniform(rng, 0.03, 0.4),
            rows_a_subject=int(log_uniform(rng, 3, 40)),
            common_subject=pick(rng, (0, 0, 0.7)),
        )
        if not precise:
            return style
        return replace(
            style,
            weakest_edge=pick(rng, (0.3, 0.1, 0.02)),
            quietest_noise=pick(rng, (0.1, 0.03, 0.01)),
            positive_share=pick(rng, (0.5, 0.9, 1)),
            growing_noise_share=pick(rng, (0, 0.7)),
            moves=(True, spread and slopes, False, False),
            common_shift=0,
        )


class Streams(NamedTuple):
    """Draws from `model` depend on neither rows nor batches, so a model can be sampled anew."""

    model: Generator
    changes: Generator
    rows: Generator


@dataclass(frozen=True, eq=False)
class Setting:
    recipe: Blueprint
    design: BatchPlan
    seed: int
    """Of the rows."""
    constants: dict[Hashable, Any] = field(default_factory=dict)
    """Scales and cut points, fixed by the model's first table and kept for later ones."""

    def streams(self, node: int, purpose: int = 0) -> Streams:
        seeds = (self.recipe.seed, self.design.seed, self.seed)
        return Streams(
            *(np.random.default_rng([seed, at, node, purpose]) for at, seed in enumerate(seeds))
        )

    @cached_property
    def style(self) -> Style:
        return Style.draw(self.streams(_SHARED).model, self.recipe.precise)

    @cached_property
    def rounded(self) -> Mask:
        """The nodes that are written to few digits."""
        return self.streams(_SHARED, 5).model.random(len(self.recipe.edges)) < 0.08

    @cached_property
    def background(self) -> Floats:
        """The faint cause that every node of a rough table shares."""
        return self.streams(_SHARED, 6).rows.standard_normal(self.n_rows)

    @cached_property
    def batch(self) -> Indices:
        return np.repeat(np.arange(len(self.design.sizes)), self.design.sizes)

    @cached_property
    def environment(self) -> Indices:
        return self.design.environment[self.batch]

    @property
    def n_rows(self) -> int:
        return len(self.batch)

    @cached_property
    def environment_factor(self) -> Floats:
        return self.streams(_SHARED, 1).changes.standard_normal(len(self.design.changed))

    @cached_property
    def drift(self) -> Floats:
        model, _, rows = self.streams(_SHARED, 2)
        return trend(self.n_rows, model, rows)

    @cached_property
    def subject(self) -> Indices:
        """Consecutive rows of a batch share a subject."""
        starts = np.cumsum(self.design.sizes) - self.design.sizes
        index = np.arange(self.n_rows) - starts[self.batch]
        return np.asarray(np.cumsum(index % self.style.rows_a_subject == 0) - 1)

    @cached_property
    def subject_factor(self) -> Floats:
        return self.streams(_SHARED, 3).rows.standard_normal(int(self.subject[-1]) + 1)

    @cached_property
    def glitches(self) -> Mask:
        return self.streams(_SHARED, 4).rows.random(self.n_rows) < self.style.glitch_share

    def fixed(self, key: Hashable, value: Any) -> Any:
        return self.constants.setdefault(key, value)

    def standard(self, key: Hashable, values: Floats) -> Floats:
        """Mean 0 and spread 1. Otherwise the variance would grow along the causal order."""
        if key not in self.constants:
            self.constants[key] = values.mean(), max(values.std(), 1e-6)
        mean, spread = self.constants[key]
        return np.asarray((values - mean) / spread)

    def cut(self, key: Hashable, values: Floats, shares: Floats) -> Floats:
        """The number of cut points below each value, for points at the quantiles `shares`."""
        probe = np.sort(values[:: 1 + len(values) // 2000])
        points = self.fixed(key, probe[(shares * (len(probe) - 1)).astype(np.intp)])
        return np.searchsorted(points, values).astype(float)
