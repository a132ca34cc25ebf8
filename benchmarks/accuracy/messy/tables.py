"""From a family's name and a seed to a table and its truth."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from numpy.random import Generator

from benchmarks.accuracy.messy import columns, processes, recording
from benchmarks.accuracy.messy.system import (
    BATCH,
    TARGET,
    Floats,
    Integers,
    System,
    add_shifts,
    random_graph,
    some,
    standardised,
    unshifted,
)

Mess = Callable[[System, Generator], None]

_MIXED: tuple[tuple[Mess, ...], ...] = (
    (
        columns.survey,
        columns.counts,
        columns.zero_inflated,
        columns.floored,
        columns.skewed,
        columns.curves,
    ),
    (
        processes.hidden_cause,
        processes.drift,
        processes.autocorrelation,
        processes.repeated_measures,
        processes.selection,
    ),
    (
        recording.formulas,
        recording.noisy_sensors,
        recording.second_sensor,
        recording.recalibrated,
        recording.outliers,
        recording.missing_cells,
    ),
)


@dataclass(frozen=True, eq=False)
class Drawn:
    frame: pd.DataFrame
    """The target is `TARGET`, and the batch is `BATCH`."""
    system: System


def draw(family: str, seed: int) -> Drawn:
    rng = np.random.default_rng([seed, *family.encode()])
    system = SYSTEMS[family](rng)
    values = system.run()
    frame = pd.DataFrame(
        {
            name: (system.nodes[name].reading or partial(_in_units, rng=rng))(values[name])
            for name in system.observed
        }
    ).round(6)
    for step in system.recording:
        frame = step(frame)
    frame = frame[some(rng, list(frame.columns), frame.shape[1])]
    labels = [f"b{number + 1:03}" for number in system.batch[frame.index]]
    frame = frame.reset_index(drop=True).assign(**{BATCH: pd.Categorical(labels)})
    return Drawn(frame, system)


def _in_units(values: Floats, rng: Generator) -> Floats:
    return 10 ** rng.uniform(-1, 2) * (standardised(values) + rng.uniform(0, 10))


def _shifted(rng: Generator, sizes: Integers, environment: Integers) -> System:
    graph = random_graph(rng, columns=int(rng.integers(6, 11)), parents=int(rng.integers(1, 4)))
    system = unshifted(rng, graph, sizes, environment)
    add_shifts(system, rng)
    return system


def _with(
    *messes: Mess, batches: tuple[int, int] = (4, 8), rows: tuple[int, int] = (200, 600)
) -> Callable[[Generator], System]:
    """Each batch is an environment of its own. The ranges include both ends."""

    def build(rng: Generator) -> System:
        count = rng.integers(*batches, endpoint=True)
        system = _shifted(rng, rng.integers(*rows, count, endpoint=True), np.arange(count))
        for mess in messes:
            mess(system, rng)
        return system

    return build


def _several(system: System, rng: Generator) -> None:
    """One kind of column, one kind of process and one fault of recording."""
    for messes in _MIXED:
        messes[rng.integers(len(messes))](system, rng)


def _tiny_batches(rng: Generator) -> System:
    """100 to 300 batches of 3 to 12 rows, each unlike the others or from 4 to 8 environments."""
    count = int(rng.integers(100, 301))
    environments = count if rng.random() < 0.5 else rng.integers(4, 9)
    return _shifted(rng, rng.integers(3, 13, count), rng.permutation(count) % environments)


def _environments(rng: Generator) -> System:
    """200 batches of 30 to 70 rows, from 4 environments."""
    return _shifted(rng, rng.integers(30, 71, 200), rng.permutation(200) % 4)


def _many_parents(rng: Generator) -> System:
    """20 parents among 30 columns, in 6 batches of 800 rows."""
    system = unshifted(rng, random_graph(rng, 30, 20), np.full(6, 800), np.arange(6))
    add_shifts(system, rng)
    return system


def _random_labels(rng: Generator) -> System:
    """Three Gaussian chains of two or three columns, cut into batches that do not differ.

    Without a collider or a shift, every link fits equally well in the other direction.
    """
    lengths = rng.integers(2, 4, 3)
    names = some(rng, [TARGET, *(f"x{n}" for n in range(1, lengths.sum()))], lengths.sum())
    starts = lengths.cumsum() - lengths
    graph = {name: [] if at in starts else [names[at - 1]] for at, name in enumerate(names)}
    count = rng.integers(4, 9)
    system = unshifted(rng, graph, rng.integers(200, 601, count), np.zeros(count, np.int64))
    system.batch = rng.permutation(system.batch)
    return system


SYSTEMS: dict[str, Callable[[Generator], System]] = {
    "survey": _with(columns.survey),
    "counts": _with(columns.counts),
    "zero-inflated": _with(columns.zero_inflated),
    "floored": _with(columns.floored),
    "skewed": _with(columns.skewed),
    "rare-event": _with(columns.rare_event, rows=(600, 1200)),
    "curves": _with(columns.curves),
    "formulas": _with(recording.formulas),
    "hidden-cause": _with(processes.hidden_cause),
    "noisy-sensors": _with(recording.noisy_sensors),
    "second-sensor": _with(recording.second_sensor),
    "recalibrated": _with(recording.recalibrated),
    "outliers": _with(recording.outliers),
    "missing-cells": _with(recording.missing_cells),
    "drift": _with(processes.drift),
    "autocorrelation": _with(processes.autocorrelation),
    "repeated-measures": _with(processes.repeated_measures),
    "selection": _with(processes.selection, rows=(400, 1200)),
    "feedback": _with(processes.feedback),
    "batch-constant": _with(processes.batch_constant, batches=(8, 16), rows=(100, 300)),
    "tiny-batches": _tiny_batches,
    "several": _with(_several),
    "many-parents": _many_parents,
    "environments": _environments,
    "random-labels": _random_labels,
}
