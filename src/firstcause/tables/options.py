"""How to read a table, where the table cannot say so itself."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from firstcause.errors import InputError
from firstcause.tables.spelling import Names


@dataclass(frozen=True)
class ReadOptions:
    """Each field is a flag of the commands and a keyword in Python. None means "detect it".

    `missing` holds `"COL=VALUE"` strings, or maps a column to a code or a list of codes.
    A single string may stand for a list of one.
    """

    categorical: str | Sequence[str] = ()
    numeric: str | Sequence[str] = ()
    missing: str | Sequence[str] | Mapping[str, object] = ()
    sheet: str | int | None = None
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None


def listed(value: object) -> list[str]:
    """An option that takes nothing, one thing or several, as a list of strings."""
    if isinstance(value, Iterable) and not isinstance(value, str):
        return [str(item) for item in value]
    return [] if value is None else [str(value)]


def missing_codes(options: ReadOptions, names: Names) -> dict[str | None, tuple[str, ...]]:
    """The declared codes by column. Those under None hold for every column but the batch."""
    pairs: list[tuple[str | None, str]]
    if isinstance(options.missing, Mapping):
        items = options.missing.items()
        pairs = [(names.require(name), code) for name, codes in items for code in listed(codes)]
    else:
        pairs = [_declaration(text, names) for text in listed(options.missing)]
    codes: dict[str | None, tuple[str, ...]] = {}
    for name, code in pairs:
        codes[name] = (*codes.get(name, ()), code)
    return codes


def _declaration(text: str, names: Names) -> tuple[str | None, str]:
    if names.find(text) is not None:
        raise InputError(f"--missing needs the code as well as the column, as in {text}=-999.")
    splits = [(text[:at], text[at + 1 :]) for at, char in enumerate(text) if char == "="]
    if not splits:
        return None, text
    name, code = next((split for split in splits if names.find(split[0])), splits[0])
    return names.require(name), code
