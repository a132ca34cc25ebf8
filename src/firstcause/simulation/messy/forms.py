"""Random curves, noises, and the processes that make rows depend on each other."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from scipy.signal import lfilter

from firstcause.core.arrays import Floats

_CURVES: tuple[Callable[[Floats], Floats], ...] = (
    lambda x: np.tanh(1.5 * x),
    lambda x: np.maximum(x, 0),
    lambda x: np.minimum(x, 0),
    lambda x: np.sin(1.3 * x),
    lambda x: np.cos(0.8 * x) ** 2,
    np.abs,
    lambda x: x * x,
    lambda x: x + 0.3 * x * x,
    lambda x: x + 0.3 * x * x * x,
    lambda x: np.exp(0.6 * np.minimum(x, 4)),
    lambda x: np.log(np.maximum(x + 3, 0.2)),
    lambda x: 1 / (1 + 2 * x * x),
    lambda x: np.tanh(6 * x),
)

_NOISES: tuple[Callable[[Generator, int], Floats], ...] = (
    lambda rng, n: rng.standard_normal(n),
    lambda rng, n: rng.laplace(0, 0.71, n),
    lambda rng, n: rng.uniform(-1.73, 1.73, n),
    lambda rng, n: (rng.standard_gamma(3, n) - 3) / 1.73,
    lambda rng, n: rng.standard_t(3.5, n) / 1.5,
    lambda rng, n: 0.5 * rng.standard_normal(n) + 1.8 * (rng.random(n) < 0.35) - 0.63,
    lambda rng, n: np.exp(rng.standard_normal(n)) / 2 - 0.8,
    lambda rng, n: 0.3 * rng.standard_normal(n) + (rng.random(n) < 0.03) * rng.exponential(4, n),
)
NOISE_SHAPES = len(_NOISES)
UNIFORM = 2


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())


def pick(rng: Generator, options: tuple[float, ...]) -> float:
    """One of `options`, which repeat to make one likelier."""
    return options[rng.integers(len(options))]


def curve(values: Floats, rng: Generator) -> Floats:
    shape, centre, width = _CURVES[rng.integers(len(_CURVES))], rng.normal(0, 0.5), rng.normal()
    return shape(np.clip((values - centre) * np.exp(0.25 * width), -6, 6))


def noise(shape: int, n_rows: int, rng: Generator) -> Floats:
    """Mean 0 and a spread near 1. Shape 0 is Gaussian."""
    return _NOISES[shape](rng, n_rows)


def remember(values: Floats, persistence: float) -> Floats:
    """A first-order autoregression driven by `values`, which keeps the spread of white noise."""
    return np.asarray(lfilter([np.sqrt(1 - persistence**2)], [1, -persistence], values))


def trend(n_rows: int, model: Generator, rows: Generator) -> Floats:
    """A slow change with spread 1: a random walk, a line, a season, or steps."""
    kind, cycles, time = model.integers(5), log_uniform(model, 2, 40), np.linspace(0, 1, n_rows)
    if kind < 2:
        path = np.cumsum(rows.standard_normal(n_rows))
    elif kind == 2:
        path = time
    elif kind == 3:
        path = np.sin(2 * np.pi * cycles * time) + 0.4 * np.sin(4 * np.pi * cycles * time + 1)
    else:
        path = rows.standard_normal(42)[np.searchsorted(np.sort(rows.random(int(cycles))), time)]
    return np.asarray((path - path.mean()) / (path.std() + 1e-9))
