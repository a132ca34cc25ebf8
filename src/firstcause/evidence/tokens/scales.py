"""Putting statistics on scales that a network can read, and stacking them under their names."""

import numpy as np
from numpy.typing import ArrayLike

from firstcause.core.arrays import Floats

Named = dict[str, ArrayLike]

_LARGEST = 6.0


def signed_log(values: Floats) -> Floats:
    return np.asarray(np.sign(values) * np.log1p(np.abs(values)) / 3)


def t_token(t: Floats) -> Floats:
    """A t statistic on a scale that is fine where a link is in doubt, from 1 to 4."""
    return np.asarray(3 * np.tanh((t - 2) / 3))


def correlation_tokens(name: str, correlations: Floats, n_rows: float) -> Named:
    """A correlation's size and its significance. Its sign depends on units, and is dropped."""
    squares = np.minimum(correlations**2, 1 - 1e-5)
    return gain_tokens(name, -np.log1p(-squares), n_rows)


def gain_tokens(name: str, gains: Floats, n_rows: float) -> Named:
    """`gains` are logs of variance ratios."""
    return {
        f"{name}: size": np.sqrt(np.maximum(gains, 0)) * 1.5,
        f"{name}: significance": signed_log(n_rows * gains),
        f"{name}: t": t_token(np.sqrt(np.maximum(n_rows * gains, 0))),
    }


def stack(named: Named, shape: tuple[int, ...]) -> Floats:
    """(*shape, token), rounded to the half precision in which pretraining stores them."""
    tokens = np.empty((len(named), *shape), np.float32)
    for index, values in enumerate(named.values()):
        tokens[index] = values
    tokens[np.isnan(tokens)] = 0
    return np.moveaxis(tokens.clip(-_LARGEST, _LARGEST), 0, -1).astype(np.float16, order="C")
