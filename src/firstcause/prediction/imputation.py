"""Filling the tokens of missing cells with their mean given the row's other tokens.

With the tokens' precision matrix P, that mean is x_m = -P_mm⁻¹ P_mo x_o. A linear model of all
columns then gives what a regression on the recorded ones would.
"""

import numpy as np
from numpy.typing import NDArray

from firstcause.prediction.encoding import Encoding

_PRIOR_ROWS = 20
_JITTER = 0.01


def fit_precision(cells: NDArray[np.float32], encoding: Encoding) -> NDArray[np.float64]:
    """Tokens are centred, and their correlations are shrunk towards zero."""
    tokens = cells[:, : encoding.used_slots].astype(np.float64)
    ridge = (_PRIOR_ROWS / len(tokens) + _JITTER) * np.eye(encoding.used_slots)
    return np.asarray(np.linalg.inv(tokens.T @ tokens / len(tokens) + ridge))


def impute(
    cells: NDArray[np.float32], encoding: Encoding, precision: NDArray[np.float64]
) -> NDArray[np.float32]:
    """`cells`, with the zero tokens of missing cells replaced."""
    missing, owner = encoding.missing(cells), encoding.owner[: encoding.used_slots]
    filled = cells.copy()
    incomplete = np.flatnonzero(missing.any(axis=1))
    patterns, kinds = np.unique(missing[incomplete], axis=0, return_inverse=True)
    for kind, pattern in enumerate(patterns):
        rows, slots = incomplete[kinds == kind], np.flatnonzero(pattern[owner])
        pull = precision[slots] @ cells[rows, : len(owner)].T
        filled[np.ix_(rows, slots)] = -np.linalg.solve(precision[np.ix_(slots, slots)], pull).T
    return filled
