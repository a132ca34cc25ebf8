"""Keeping users' text as text in terminals, plots and spreadsheets, and listing it in prose."""

import unicodedata
from collections.abc import Sequence

FEWEST_SHOWN = 5
"""No page or saved file shows a category, or a point of a chart, that has fewer rows."""

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_BIDI_CONTROLS = frozenset("\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069")


class Remark(str):
    """A message that names no cell, and so may be saved. The terminal adds its `quotation`."""

    quotation = ""

    def quoting(self, quotation: str) -> "Remark":
        self.quotation = quotation
        return self


def printable(text: str) -> str:
    """`text` on one line, with control characters spelled out so that they do nothing."""
    return "".join(
        ascii(char)[1:-1]
        if char in _BIDI_CONTROLS or unicodedata.category(char) in ("Cc", "Cs", "Zl", "Zp")
        else char
        for char in text
    )


def plot_label(text: str, width: int = 28) -> str:
    """`text` cut to `width` characters and safe from Matplotlib's mathtext."""
    text = printable(text)
    if len(text) > width:
        text = text[: width - 1] + "…"
    return text.replace("$", r"\$")


def spreadsheet_cell(text: str) -> str:
    """`text` with a leading apostrophe where a spreadsheet would run it as a formula."""
    if not text.lstrip(" ").startswith(_FORMULA_STARTS):
        return text
    try:
        float(text)
    except ValueError:
        return "'" + text
    return text


def in_words(names: Sequence[str], most: int = 8) -> str:
    """`a, b and c`, or `a, b and 5 more` when there are over `most` names."""
    if len(names) > most:
        return f"{', '.join(names[:most])} and {len(names) - most} more"
    if len(names) < 2:
        return "".join(names)
    return f"{', '.join(names[:-1])} and {names[-1]}"
