"""The few special functions that a table of categories needs.

SciPy has them all, but importing `scipy.special` takes as long as answering such a table.
"""

from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

_LARGE_FREEDOM = 100


def expit(logit: Floats) -> Floats:
    """1 / (1 + exp(-logit))."""
    return np.asarray(1 / (1 + np.exp(np.minimum(-logit, 700.0))))


def normal_quantile(share: float) -> float:
    return NormalDist().inv_cdf(share)


def t_quantile(share: float, freedom: float) -> float:
    """Student's quantile, by Fisher's series in 1 / freedom where that has nine digits."""
    if freedom < _LARGE_FREEDOM:
        from scipy.special import stdtrit

        return float(stdtrit(freedom, share))
    z = normal_quantile(share)
    terms = (
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
        (79 * z**9 + 776 * z**7 + 1482 * z**5 - 1920 * z**3 - 945 * z) / 92160,
    )
    return z + sum(term / float(freedom) ** power for power, term in enumerate(terms, 1))


def log_rising(start: Floats, steps: Floats) -> Floats:
    """log G(start + steps) - log G(start), for 2 steps or more, in half the time of `gammaln`.

    Stirling's series is good to 1e-6 from 2 up, and G(x) = G(x + 2) / [x (x + 1)].
    """
    result = start + 1
    result *= start
    np.log(result, out=result)
    result += _stirling(start + steps)
    result -= _stirling(start + 2)
    return result


def _stirling(x: Floats) -> Floats:
    """log G(x), less a constant."""
    inverse = 1 / x
    square = inverse * inverse
    series = square * (-1 / 2300)  # -1 / 1680, less what the later terms take back near 2
    series += 1 / 1260
    series *= square
    series -= 1 / 360
    series *= square
    series += 1 / 12
    series *= inverse
    series -= x
    leading = np.log(x)
    leading *= x - 0.5
    leading += series
    return np.asarray(leading)
