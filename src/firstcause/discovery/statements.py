"""What the user states about the columns, by name: from options, a dict, a TOML file or a graph."""

import os
import tomllib
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from firstcause.core.errors import InputError, unknown_name
from firstcause.core.spelling import column_name
from firstcause.discovery.stated_graph import is_graph_text, read_graph
from firstcause.reading.options import listed

Pairs = tuple[tuple[str, str], ...]
Source = Any
"""A path, a dict with a knowledge file's keys, a graph, `Statements`, None, or a list of those."""

TARGET = ""
"""In `before` and `after`, stands for the target of the run."""

_EXAMPLES = {
    "tiers": 'tiers = [["age", "sex"], ["dose"], ["outcome"]]',
    "edges": 'edges = [["dose", "level"]], with the cause first',
    "no_edges": 'no_edges = [["level", "dose"]], with the cause first',
    "hidden": 'hidden = [["dose", "outcome"]], the pairs that share a hidden cause',
    "roots": 'roots = ["age"]',
    "leaves": 'leaves = ["scan"]',
    "randomised": 'randomised = ["arm"]',
    "before": 'before = {outcome = ["age", "pre_*"]}',
    "after": 'after = {outcome = ["scan"]}',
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
    randomised: tuple[str, ...] = ()
    before: Pairs = ()
    """(column or `TARGET`, a column or pattern that was fixed before it)"""
    after: Pairs = ()
    """(column or `TARGET`, a column or pattern that came after it)"""
    hidden: Pairs = ()
    """The pairs that share a cause which the table lacks."""

    def about(self, column: str) -> "Statements":
        """With `column` in the place of `TARGET`."""
        before, after = (
            tuple(dict.fromkeys((anchor or column, name) for anchor, name in pairs))
            for pairs in (self.before, self.after)
        )
        return replace(self, before=before, after=after)

    @property
    def linked(self) -> list[str]:
        """The ends of the required edges."""
        return [name for edge in self.edges for name in edge]

    @property
    def names(self) -> list[str]:
        """Every column, pattern and batch that is spoken of."""
        groups = (*self.tiers, *self.edges, *self.no_edges, *self.hidden, *self.intervened)
        groups += (*self.before, *self.after, self.roots, self.leaves, self.randomised)
        return [name for group in groups for name in group]

    def without(self, names: Collection[str]) -> "Statements":
        """Less what is said of the columns `names`, so that one file serves several runs."""
        gone = {name.casefold() for name in names}

        def kept(columns: Iterable[str]) -> tuple[str, ...]:
            return tuple(column for column in columns if column.casefold() not in gone)

        def whole(pairs: Pairs) -> Pairs:
            return tuple(pair for pair in pairs if kept(pair) == pair)

        return Statements(
            tiers=tuple(map(kept, self.tiers)),
            edges=self.edges,
            no_edges=whole(self.no_edges),
            roots=kept(self.roots),
            leaves=kept(self.leaves),
            intervened=tuple(pair for pair in self.intervened if kept(pair[1:])),
            randomised=kept(self.randomised),
            before=whole(self.before),
            after=whole(self.after),
            hidden=whole(self.hidden),
        )

    def to_dict(self) -> dict[str, Any]:
        """The keys of a knowledge file that hold something, as plain lists and dicts."""
        found: dict[str, Any] = {}
        for key in ("tiers", "edges", "no_edges", "hidden"):
            found[key] = list(map(list, getattr(self, key)))
        for key in ("roots", "leaves", "randomised"):
            found[key] = list(getattr(self, key))
        for key in ("before", "after", "intervened"):
            found[key] = {}
            for owner, name in getattr(self, key):
                found[key].setdefault(owner, []).append(name)
        return {key: value for key, value in found.items() if value}


def read_statements(
    knowledge: Source = None, root: Any = (), leaf: Any = (), intervened: Any = None
) -> Statements:
    """All that the sources in `knowledge` state. `root`, `leaf` and `intervened` add to it."""
    added = {"roots": listed(root), "leaves": listed(leaf), "intervened": intervened}
    parts = _read([knowledge, added])
    if len({part.tiers for part in parts if part.tiers}) > 1:
        raise InputError("Two parts of the knowledge have tiers. Merge them into one order.")
    merged = {key: [each for part in parts for each in getattr(part, key)] for key in _EXAMPLES}
    return Statements(**{key: tuple(dict.fromkeys(found)) for key, found in merged.items()})


def _read(source: Source) -> list[Statements]:
    if isinstance(source, Statements):
        return [source]
    if isinstance(source, list | tuple):
        return [part for each in source for part in _read(each)]
    document = _document(source)
    for key in document:
        if key not in (*_EXAMPLES, "randomized"):
            raise unknown_name("knowledge key", str(key), _EXAMPLES)
    randomised = [_names(document.get(key), "randomised") for key in ("randomised", "randomized")]
    return [
        Statements(
            tiers=tuple(_names(tier, "tiers") for tier in _lists(document, "tiers")),
            edges=_pairs(document, "edges"),
            no_edges=_pairs(document, "no_edges"),
            roots=_names(document.get("roots"), "roots"),
            leaves=_names(document.get("leaves"), "leaves"),
            intervened=tuple(_interventions(document.get("intervened"))),
            randomised=(*randomised[0], *randomised[1]),
            before=_around(document, "before"),
            after=_around(document, "after"),
            hidden=_pairs(document, "hidden"),
        )
    ]


def _document(knowledge: Source) -> Mapping[str, Any]:
    if knowledge is None or isinstance(knowledge, Mapping):
        return knowledge or {}
    if hasattr(knowledge, "is_directed") or (
        isinstance(knowledge, str) and is_graph_text(knowledge)
    ):
        return read_graph(knowledge)
    if not isinstance(knowledge, str | os.PathLike):
        raise InputError(
            "knowledge takes the path of a TOML file, a dict with that file's keys, or a graph: "
            "a NetworkX object, or a file or text in DOT or DAGitty."
        )
    path = Path(knowledge).expanduser()
    try:
        text = path.read_text(encoding="utf-8-sig")
        return read_graph(text) if is_graph_text(text) else tomllib.loads(text)
    except OSError as error:
        raise InputError(
            f"Cannot read {path}: {error.strerror}. Give --knowledge a TOML, DOT or DAGitty file."
        ) from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as that.") from error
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


def _around(document: Mapping[str, Any], key: str) -> Pairs:
    """A plain list speaks of the target, and a table of each of its keys."""
    value = document.get(key)
    table = value if isinstance(value, Mapping) else {TARGET: value}
    return tuple((column_name(of), name) for of in table for name in _names(table[of], key))


def _interventions(value: Any) -> list[tuple[str, str]]:
    if isinstance(value, Mapping):
        return [
            (str(b), name) for b, names in value.items() for name in _names(names, "intervened")
        ]
    parts = [text.rpartition("=") for text in _names(value, "intervened")]
    if not all(batch and column for batch, _, column in parts):
        raise _misshapen("intervened")
    return [(batch, column) for batch, _, column in parts]
