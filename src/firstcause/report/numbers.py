"""Numbers as a reader wants them: few digits, and seldom an exponent."""

import math
from decimal import Decimal


def readable_number(value: float, digits: int, sign: str = "") -> str:
    """4,900 and 0.000012. Only a number that would be hard to read has an exponent."""
    rounded = f"{value + 0.0:{sign}.{digits}g}"
    return f"{Decimal(rounded):{sign},f}" if 1e-7 <= abs(value) < 1e15 else rounded


def with_interval(size: float, low: float, high: float, ratio: bool = False) -> tuple[str, str]:
    """An estimate and its interval, such as `+3.4` and `+2.4 to +4.4`. A ratio has no sign.

    All three end at the second significant digit of the interval's width. NaN gives blanks.
    """
    if math.isnan(size):
        return "", ""
    sign, width = "" if ratio else "+", min(high - low, size if ratio else math.inf)
    largest = max(abs(low), abs(high))
    if 1e-6 < width <= 2 * largest < 1e15 and width > 1e-5 * largest:
        decimals = max(1 - math.floor(math.log10(width)), 2 if ratio else -15)
        shape = f"{sign},.{max(decimals, 0)}f"
        middle, start, end = (format(round(n, decimals), shape) for n in (size, low, high))
    else:
        middle, start, end = (readable_number(n, 3, sign) for n in (size, low, high))
    return middle, f"{start} to {end}"


def span(low: float, high: float) -> str:
    """A range of values, such as `1,181 to 1,220`, with enough digits to tell its ends apart."""
    digits = next((n for n in range(3, 15) if f"{low:.{n}g}" != f"{high:.{n}g}"), 3)
    digits += high - low < 0.1 * abs(high)
    return f"{readable_number(low, digits)} to {readable_number(high, digits)}"
