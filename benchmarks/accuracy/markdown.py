"""Tables that read well in a terminal and can be pasted into the docs."""

from collections.abc import Sequence
from itertools import compress


def table(header: Sequence[str], lines: Sequence[Sequence[str]]) -> str:
    """Empty where there are no lines. A column with nothing in it is left out."""
    if not lines:
        return ""
    used = [any(column) for column in zip(*lines, strict=True)]
    header, *lines = (list(compress(line, used)) for line in (header, *lines))
    widths = [max(map(len, column)) for column in zip(header, *lines, strict=True)]
    rule = ["-" * width for width in widths]
    return "\n".join(
        "| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in (header, rule, *lines)
    )


def figure(value: float | None, form: str = ".2f") -> str:
    return "" if value is None else format(value, form)
