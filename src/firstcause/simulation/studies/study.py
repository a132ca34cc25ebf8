"""Drawing a whole study's table, and saying what is true of it."""

from dataclasses import dataclass, field

import numpy as np
from numpy.random import Generator

from firstcause.core.arrays import Floats, Indices, Mask
from firstcause.simulation.messy import forms
from firstcause.simulation.messy.forms import log_uniform, pick
from firstcause.simulation.studies import measures
from firstcause.simulation.studies.measures import SCALE_SHARES, SCALES, Measure, standard
from firstcause.simulation.studies.protocol import (
    BACKGROUND,
    FACTOR,
    OUTCOME,
    Protocol,
    draw_protocol,
)
from firstcause.simulation.studies.sampling import Sampling, cases_and_controls, draw_sampling

_NOTABLE_OFFSET = 0.12


@dataclass(frozen=True, eq=False)
class SimulatedStudy:
    """Every node's column, the hidden ones too. Missing cells are NaN."""

    protocol: Protocol
    columns: list[Floats]
    states: list[int]
    batch: Indices
    differs: Mask
    """(batch, node): whether its law given its parents is not the usual one."""


@dataclass(eq=False)
class _Draw:
    protocol: Protocol
    sampling: Sampling
    rng: Generator
    differs: Mask
    scale_shares: Floats
    """(stage, scale). A table's columns tend to be of a few kinds."""
    factorial: bool
    curved_share: float
    nodes: list[Measure] = field(default_factory=list)
    cells: list[int] = field(default_factory=lambda: [1, 1])
    """How many cells the factors so far make, within clusters and between them."""

    def factor(self, node: int) -> Measure:
        rng, batch, cluster = self.rng, self.sampling.batch, self.sampling.cluster
        if self.protocol.kind == "device":
            return self.setting(node)
        levels = int(pick(rng, (2, 2, 2, 2, 2, 3, 3, 3, 4, 4, 5, 6, 8, 12)))
        # An arm may be fixed for each subject.
        between = bool(self.sampling.cluster_spread and cluster[-1] > 15 and rng.random() < 0.6)
        unit = cluster if between else np.arange(len(batch))
        if self.factorial and self.cells[between] * levels <= unit[-1] + 1:
            codes = unit // self.cells[between] % levels
            self.cells[between] *= levels
        elif rng.random() < 0.4:
            codes = rng.permutation(np.arange(unit[-1] + 1) % levels)[unit]
        else:
            shares = rng.dirichlet(np.full(levels, pick(rng, (1e4, 1e4, 10))))
            codes = rng.choice(levels, unit[-1] + 1, p=shares)[unit]
        if levels > 2 and rng.random() < 0.5:
            return measures.categories(codes, rng)
        return Measure(2.0**codes if rng.random() < 0.3 else codes * 1.0, standard(codes * 1.0))

    def setting(self, node: int) -> Measure:
        """Drawn evenly from a range, which some batches move."""
        rng, batch = self.rng, self.sampling.batch
        moved = rng.random(self.sampling.n_batches) < pick(rng, (0.3, 1, 2)) / len(self.differs)
        moved[0] = False
        self.differs[:, node] = moved
        steps = int(pick(rng, (5, 50, 86, 256, 1000)))
        values = rng.integers(steps, size=len(batch)) + steps * (moved * rng.integers(1, 3))[batch]
        return Measure(values * 1.0, standard(values * 1.0) * (1 + moved.any() / 2))

    def signals(self, node: int) -> list[Floats]:
        """What each parent adds, and what two of them add together."""
        rng, batch, effects = self.rng, self.sampling.batch, self.protocol.effects[:, node]
        shapes = []
        for parent in np.flatnonzero(effects):
            cause = self.nodes[parent]
            shape = cause.acting
            if cause.states:
                shape = measures.categories(cause.shown.astype(np.intp), rng).acting
            elif rng.random() < self.curved_share:
                bend = standard(forms.curve(shape, rng))
                shape = standard(shape + pick(rng, (0.3, 0.6, 2)) * bend)
            shapes.append(shape.clip(-5, 5))
        wobble = pick(rng, (0, 0, 0.4)) * self.sampling.batch_spread
        signals = [
            size * shape * (1 + rng.normal(0, wobble, self.sampling.n_batches))[batch]
            for size, shape in zip(effects[effects != 0], shapes, strict=True)
        ]
        if len(shapes) > 1 and rng.random() < self.curved_share:
            one, other = rng.permutation(len(shapes))[:2]
            if len(shapes) > 2 and self.protocol.kind == "device":
                # The gap between two settings scales what the others add up to.
                gate = standard(forms.curve(shapes[one] - shapes[other], rng)).clip(-3, 3)
                rest = [each for at, each in enumerate(signals) if at not in (one, other)]
                level = np.sum(rest, axis=0)
                return [(level + 2.5 * level.std()) * np.exp(log_uniform(rng, 0.05, 0.5) * gate)]
            signals.append(signals[one] * shapes[other].clip(-2, 2) * rng.normal(0, 0.5))
        return signals

    def shared(self, node: int) -> Floats:
        """The offsets of the node's batch and cluster."""
        rng, sampling = self.rng, self.sampling
        spread = sampling.batch_spread * np.exp(rng.normal(0, 0.6)) * (rng.random() < 0.8)
        self.differs[:, node] = spread > _NOTABLE_OFFSET
        offsets = rng.normal(0, spread, sampling.n_batches)[sampling.batch]
        spread = sampling.cluster_spread * np.exp(rng.normal(0, 0.6)) * (rng.random() < 0.8)
        return np.asarray(
            offsets + rng.normal(0, spread, sampling.cluster[-1] + 1)[sampling.cluster]
        )

    def observed(self, node: int) -> Measure:
        rng, protocol, sampling = self.rng, self.protocol, self.sampling
        stage, signals = protocol.stage[node], self.signals(node)
        scale = SCALES[rng.choice(len(SCALES), p=self.scale_shares[stage])]
        if protocol.hidden[node] or protocol.kind == "device":
            scale = "number"
        elif node == protocol.outcome and sampling.case_control:
            scale = "binary"
        elif node == protocol.outcome and protocol.kind == "diagnosis" and rng.random() < 0.8:
            scale = "binary" if rng.random() < 0.65 else "nominal"
        shared = self.shared(node)
        shape = int(rng.integers(forms.NOISE_SHAPES)) if rng.random() < 0.3 else 0
        noise = forms.noise(shape, len(shared), rng)
        signal = sum(signals, np.zeros(len(shared)))
        if signals and rng.random() < (0.7 if protocol.kind == "device" else 0.2):
            noise *= np.exp(rng.uniform(-0.2, 0.45) * standard(signal).clip(-2.5, 2.5))
        if scale == "nominal":
            found = measures.choice(signals, shared, rng)
        else:
            found = measures.measure(scale, standard(signal + shared + noise), rng)
        if stage == BACKGROUND and not signals:
            # It may describe the subject or the site, and not the row.
            units = [sampling.cluster] * 3 * bool(sampling.cluster_spread)
            units += [sampling.batch] * (sampling.n_batches > 5)
            if (at := rng.integers(4)) < len(units):
                rows = np.searchsorted(units[at], units[at])
                self.differs[:, node] |= units[at] is sampling.batch
                return Measure(found.shown[rows], standard(found.acting[rows]), found.states)
        return found

    def derived(self, node: int) -> Measure:
        inputs = [self.nodes[parent] for parent in np.flatnonzero(self.protocol.edges[:, node])]
        if not inputs:
            return self.observed(node)
        return measures.derive(inputs, self.protocol.kind == "device", self.rng)


def draw_study(rng: Generator) -> SimulatedStudy:
    protocol = draw_protocol(rng)
    sampling = draw_sampling(protocol, rng)
    habits = rng.gamma(pick(rng, (0.5, 2, 8)), size=len(SCALES)) + 1e-9
    habits[:2] *= 4 if protocol.kind in ("process", "diagnosis") else 1
    shares = SCALE_SHARES * habits
    differs = np.zeros((sampling.n_batches, len(protocol.stage)), bool)
    shares /= shares.sum(axis=1, keepdims=True)
    draw = _Draw(protocol, sampling, rng, differs, shares, rng.random() < 0.55, rng.uniform(0, 0.6))
    for node, stage in enumerate(protocol.stage):
        step = draw.derived if protocol.derived[node] else draw.observed
        draw.nodes.append(draw.factor(node) if stage == FACTOR else step(node))

    columns, batch = [node.shown for node in draw.nodes], sampling.batch
    outcome, rows = columns[protocol.outcome], np.arange(len(batch))
    if sampling.case_control:
        rows = cases_and_controls(outcome, batch, rng)
    elif sampling.cut_on_outcome:
        rank = (standard(outcome) + rng.normal(0, pick(rng, (1e-6, 0.5)), len(rows))).argsort()
        batch = rank.argsort() * rng.integers(2, 7) // len(rows)
        differs = np.zeros((batch.max() + 1, len(columns)), bool)
    elif rng.random() < (0.35 if draw.factorial else 0.1):
        rows = rows[rng.random(len(rows)) > log_uniform(rng, 0.005, 0.15)]
    if sampling.case_control or sampling.cut_on_outcome:
        differs[:, protocol.edges[:, protocol.outcome]] = differs[:, protocol.outcome] = True
    rows = _in_file_order(rows, columns, protocol, sampling, rng)
    gaps = log_uniform(rng, 0.005, 0.3) * (rng.random() < 0.25)
    gappy = (protocol.stage != FACTOR) & (rng.random(len(columns)) < 0.4)
    for node in np.flatnonzero(gappy).tolist():
        lost = rng.random(len(batch)) < gaps * rng.random() * (
            1 - (protocol.stage[node] == OUTCOME) / 2
        )
        columns[node] = np.where(lost, np.nan, columns[node])
    states = [node.states for node in draw.nodes]
    return SimulatedStudy(protocol, [each[rows] for each in columns], states, batch[rows], differs)


def _in_file_order(
    rows: Indices, columns: list[Floats], protocol: Protocol, sampling: Sampling, rng: Generator
) -> Indices:
    """As collected, shuffled, or roughly sorted by a column."""
    kind = rng.random()
    if kind < 0.14:
        node = protocol.outcome if kind < 0.08 else rng.integers(len(columns))
        key = standard(columns[node][rows]) + rng.normal(0, pick(rng, (0, 0.5, 1.2)), len(rows))
        return rows[np.argsort(key, kind="stable")]
    return rng.permutation(rows) if kind > (0.92 if sampling.cluster_spread else 0.6) else rows
