"""What the user states about the columns, by name: from options, a dict or a TOML file."""

import os
import tomllib
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from firstcause.core.errors import InputError, unknown_name
from firstcause.core.spelling import column_name
from firstcause.reading.options import listed

Pairs = tuple[tuple[str, str], ...]
Source = str | os.PathLike[str] | Mapping[str, Any] | None

_EXAMPLES = {
    "tiers": 'tiers = [["age", "sex"], ["dose"], ["outcome"]]',
    "edges": 'edges = [["dose", "level"]], with the cause first',
    "no_edges": 'no_edges = [["level", "dose"]], with the cause first',
    "roots": 'roots = ["age"]',
    "leaves": 'leaves = ["scan"]',
    "intervened": 'intervened = {batch3 = ["dose"]}, or --intervened BATCH=COL',
}


@dataclass(frozen=True)
class Statements:
    tiers: tuple[tuple[str, ...], ...] = ()
    """No column causes one in an earlier tier."""
    edges: Pairs = ()
    no_edges: Pairs = ()
    roots: tuple[str, ...] = ()
    leaves: tuple[str, ...] = ()
    intervened: Pairs = ()
    """(batch, column)"""

    @property
    def linked(self) -> list[str]:
        """The ends of the required edges."""
        return [name for edge in self.edges for name in edge]

    def without(self, names: Collection[str]) -> "Statements":
        """Less what is said of the columns `names`, so that one file serves several runs."""
        gone = {name.casefold() for name in names}

        def kept(columns: Iterable[str]) -> tuple[str, ...]:
            return tuple(column for column in columns if column.casefold() not in gone)

        return Statements(
            tuple(map(kept, self.tiers)),
            self.edges,
            tuple(pair for pair in self.no_edges if kept(pair) == pair),
            kept(self.roots),
            kept(self.leaves),
            tuple(pair for pair in self.intervened if kept(pair[1:])),
        )

    def to_dict(self) -> dict[str, Any]:
        """The keys of a knowledge file that hold something, as plain lists."""
        acted_on: dict[str, list[str]] = {}
        for batch, column in self.intervened:
            acted_on.setdefault(batch, []).append(column)
        nested = {
            key: list(map(list, getattr(self, key))) for key in ("tiers", "edges", "no_edges")
        }
        found = {**nested, "roots": [*self.roots], "leaves": [*self.leaves], "intervened": acted_on}
        return {key: value for key, value in found.items() if value}


def read_statements(
    knowledge: Source = None, root: Any = (), leaf: Any = (), intervened: Any = None
) -> Statements:
    """`root`, `leaf` and `intervened` add to what `knowledge` holds."""
    document = _document(knowledge)
    keys = [each.name for each in fields(Statements)]
    for key in document:
        if key not in keys:
            raise unknown_name("knowledge key", str(key), keys)
    acted_on = [*_interventions(document.get("intervened")), *_interventions(intervened)]
    return Statements(
        tuple(_names(tier, "tiers") for tier in _lists(document, "tiers")),
        _pairs(document, "edges"),
        _pairs(document, "no_edges"),
        _names([*_names(document.get("roots"), "roots"), *listed(root)], "roots"),
        _names([*_names(document.get("leaves"), "leaves"), *listed(leaf)], "leaves"),
        tuple(dict.fromkeys(acted_on)),
    )


def _document(knowledge: Source) -> Mapping[str, Any]:
    if knowledge is None or isinstance(knowledge, Mapping):
        return knowledge or {}
    if not isinstance(knowledge, str | os.PathLike):
        raise InputError(
            "knowledge takes the path of a TOML file, or a dict with that file's keys."
        )
    path = Path(knowledge).expanduser()
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(
            f"Cannot read {path}: {error.strerror}. Give --knowledge the path of a TOML file."
        ) from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text, as TOML must be. Save it as that.") from error
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f"{path} is not valid TOML: {error}. Put names in quotes, as in {_EXAMPLES['roots']}."
        ) from error


def _misshapen(key: str) -> InputError:
    return InputError(f"Cannot read the knowledge under {key!r}. Write it as {_EXAMPLES[key]}.")


def _names(value: Any, key: str) -> tuple[str, ...]:
    several = isinstance(value, Iterable) and not isinstance(value, str)
    if isinstance(value, Mapping) or (several and any(isinstance(v, list | dict) for v in value)):
        raise _misshapen(key)
    return tuple(dict.fromkeys(listed(value)))


def _lists(document: Mapping[str, Any], key: str) -> list[Any]:
    value = document.get(key) or ()
    if isinstance(value, str | Mapping) or not isinstance(value, Iterable):
        raise _misshapen(key)
    found = list(value)
    if not all(isinstance(each, Collection) and not isinstance(each, str) for each in found):
        raise _misshapen(key)
    return found


def _pairs(document: Mapping[str, Any], key: str) -> Pairs:
    pairs = _lists(document, key)
    if any(len(pair) != 2 or not isinstance(pair, list | tuple) for pair in pairs):
        raise _misshapen(key)
    return tuple(
        dict.fromkeys((column_name(cause), column_name(effect)) for cause, effect in pairs)
    )


def _interventions(value: Any) -> list[tuple[str, str]]:
    if isinstance(value, Mapping):
        return [
            (str(b), name) for b, names in value.items() for name in _names(names, "intervened")
        ]
    parts = [text.rpartition("=") for text in _names(value, "intervened")]
    if not all(batch and column for batch, _, column in parts):
        raise _misshapen("intervened")
    return [(batch, column) for batch, _, column in parts]
