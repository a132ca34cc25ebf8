"""What goes wrong between the system and the table. None of it changes the target's parents."""

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.special import expit, logit

from benchmarks.accuracy.messy.system import TARGET, System, signed, some, standardised


def formulas(system: System, rng: Generator) -> None:
    """Two or three columns are computed exactly from two others. The first uses the target."""
    rules = (
        lambda a, b: a + b * 10 ** np.round(np.log10(a.std() / b.std())),
        lambda a, b: a - b * 10 ** np.round(np.log10(a.std() / b.std())),
        lambda a, b: a * b,
        lambda a, b: a / (b - b.min() + b.std()),
        lambda a, b: ((a > a.quantile(0.8)) | (b < b.quantile(0.1))).astype(float),
    )
    inputs = {f"f{n}": some(rng, system.observed, 2) for n in range(1, rng.integers(3, 5))}
    inputs["f1"] = [TARGET, *some(rng, system.others, 1)]
    chosen = dict(zip(inputs, rng.permutation(len(rules)), strict=False))
    system.other_edges += [(source, name) for name, pair in inputs.items() for source in pair]
    system.recording.append(
        lambda frame: frame.assign(
            **{name: rules[chosen[name]](frame[a], frame[b]) for name, (a, b) in inputs.items()}
        )
    )


def noisy_sensors(system: System, rng: Generator) -> None:
    """A parent, and half the other columns, are read with errors of 30% to 70% of their spread."""
    parent = some(rng, system.parents, 1)[0]
    names = [name for name in system.observed if name == parent or rng.random() < 0.5]
    system.recording.append(
        lambda frame: frame.assign(**{n: _blurred(frame[n], rng, 0.3, 0.7) for n in names})
    )


def second_sensor(system: System, rng: Generator) -> None:
    """A second, noisier sensor on a parent, and in half the tables one on the target."""
    names = [*some(rng, system.parents, 1), *[TARGET] * int(rng.integers(2))]
    copies = {f"s{number}": name for number, name in enumerate(names, 1)}
    system.other_edges += [(name, copy) for copy, name in copies.items()]

    def record(frame: pd.DataFrame) -> pd.DataFrame:
        return frame.assign(
            **{
                c: rng.uniform(0.5, 2) * _blurred(frame[n], rng, 0.1, 0.5)
                for c, n in copies.items()
            }
        )

    system.recording.append(record)


def recalibrated(system: System, rng: Generator) -> None:
    """Two to four sensors, which may include the target's, are offset in half the batches."""

    def record(frame: pd.DataFrame) -> pd.DataFrame:
        batches = len(system.environment)
        for name in some(rng, system.observed, rng.integers(2, 5)):
            moved = rng.permutation(batches) < batches // 2
            offsets = moved * [signed(rng, 0.3, 1.2) for _ in range(batches)]
            frame[name] += frame[name].std() * offsets[system.batch[frame.index]]
        return frame

    system.recording.append(record)


def outliers(system: System, rng: Generator) -> None:
    """0.5% to 2% of cells jump by 4 to 15 standard deviations: alone, or a whole row at once."""

    def record(frame: pd.DataFrame) -> pd.DataFrame:
        shape = (len(frame), 1) if rng.random() < 0.5 else frame.shape
        hit = rng.random(shape) < rng.uniform(0.005, 0.02)
        jumps = rng.uniform(4, 15, shape) * rng.choice([-1, 1], shape, p=[0.25, 0.75])
        return frame + hit * jumps * frame.std().to_numpy()

    system.recording.append(record)


def missing_cells(system: System, rng: Generator) -> None:
    """70% of columns lose about 5% to 25% of cells: by chance, by another column, or by their own
    value. In half the tables one column is also absent from a whole batch."""

    def record(frame: pd.DataFrame) -> pd.DataFrame:
        names, whole = list(frame.columns), frame.rank()
        for name in some(rng, names, round(0.7 * len(names))):
            reason = (None, name, some(rng, names, 1)[0])[rng.integers(3)]
            push = standardised(whole[reason].to_numpy()) if reason else 0.0
            chance = expit(logit(rng.uniform(0.05, 0.25)) + push)
            frame[name] = frame[name].mask(rng.random(len(frame)) < chance)
        if rng.random() < 0.5:
            absent = system.batch[frame.index] == rng.integers(len(system.environment))
            frame.loc[absent, some(rng, system.others, 1)] = np.nan
        return frame

    system.recording.append(record)


def _blurred(column: pd.Series, rng: Generator, low: float, high: float) -> pd.Series:
    return column + rng.uniform(low, high) * column.std() * rng.standard_normal(len(column))
