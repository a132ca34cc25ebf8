"""The one exception raised for input that cannot be used."""

import re
from collections.abc import Iterable
from difflib import get_close_matches

_MOST_LISTED = 8
_QUOTED_OR_FLAG = re.compile(
    r"""`[^`]*`|(?<!\w)(?:'[^']*'|"[^"]*")(?!\w)"""
    r"|(?<![^\s(])--(?P<flag>[a-z]+(?:-[a-z]+)*)(?: (?P<value>[.,](?= )|'[^']*'|DIR\b))?"
)
_SWITCHES = ("force", "fit_predictor", "keep_duplicates")


class InputError(ValueError):
    """The data or an option cannot be used. The message gives the cause and the remedy.

    A message is written with the command's flags, and stays so in `for_command`. As a Python
    exception it names the keywords instead: `max_rows=` for `--max-rows`.
    """

    def __init__(self, message: str = "", *more: object) -> None:
        super().__init__(_QUOTED_OR_FLAG.sub(_keyword, str(message)), *more)
        self.for_command = str(message)


def _keyword(match: re.Match[str]) -> str:
    if match["flag"] is None:
        return match[0]
    name, value = match["flag"].replace("-", "_"), match["value"] or ""
    if name in _SWITCHES:
        return f"{name}=True"
    return f"{name}={value!r}" if value in (".", ",") else f"{name}={value}"


def unknown_name(kind: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a name that is not among `known`, suggesting the nearest one."""
    names = list(known)
    folded = {candidate.casefold(): candidate for candidate in names}
    nearest = get_close_matches(name.casefold(), folded, n=1, cutoff=0.5)
    if nearest:
        return InputError(f"There is no {kind} {name!r}. Did you mean {folded[nearest[0]]!r}?")
    listed = ", ".join(map(repr, names[:_MOST_LISTED]))
    more = f" and {len(names) - _MOST_LISTED} more" if len(names) > _MOST_LISTED else ""
    return InputError(f"There is no {kind} {name!r}. Choose from {listed}{more}.")
