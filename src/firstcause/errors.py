"""The one exception raised for input that cannot be used."""

from collections.abc import Iterable
from difflib import get_close_matches

_MOST_LISTED = 8


class InputError(ValueError):
    """The data or an option cannot be used. The message gives the cause and the remedy."""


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
