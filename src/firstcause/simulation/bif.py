"""Reading a Bayesian network in the Bayesian Interchange Format (BIF)."""

import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, unquote

import numpy as np

from firstcause.core.arrays import Floats
from firstcause.core.errors import InputError
from firstcause.simulation.graphs import Graph, graph_of
from firstcause.simulation.mechanisms import Lookup

_QUOTED_OR_COMMENT = re.compile(r'"([^"\n]*)"|(?<!:)//[^\n]*|/\*.*?\*/', re.DOTALL)
_PROPERTY = re.compile(r"(?<=[{;])\s*property\s[^;]*;")
_VARIABLE = re.compile(r"\bvariable\s+(\S+?)\s*\{\s*type\s+discrete\s*\[[^\]]*\]\s*\{([^}]*)\}")
_PROBABILITY = re.compile(r"\bprobability\s*\(([^)]*)\)\s*\{([^}]*)\}")
_ENTRY = re.compile(r"(table|default|\(.*\))(.*)", re.DOTALL)
_ROUNDING = 0.02


@dataclass(frozen=True, eq=False)
class BayesianNetwork:
    """A graph with each node's states and table."""

    graph: Graph
    states: list[tuple[str, ...]]
    mechanisms: list[Lookup]


def read_bif(path: Path) -> BayesianNetwork:
    try:
        text = path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    text = _PROPERTY.sub("", _QUOTED_OR_COMMENT.sub(_escaped, text))
    states = {_words(name)[0]: _words(listed) for name, listed in _VARIABLE.findall(text)}
    if len(states) < 2:
        raise InputError(f"{path} declares fewer than two discrete variables. Give a BIF file.")
    parents, tables = {}, {}
    for heading, body in _PROBABILITY.findall(text):
        try:
            name, *given = _words(heading.replace("|", " "))
            tables[name] = _table(body, [states[node] for node in (*given, name)])
        except (KeyError, ValueError) as error:
            reason = f"{error} is not declared" if isinstance(error, KeyError) else error
            raise InputError(
                f"{path} has a bad table for ({unquote(heading.strip())}): {reason}. "
                "Correct that block."
            ) from error
        parents[name] = given
    if missing := [name for name in states if name not in tables]:
        raise InputError(f"{path} has no table for {missing[0]!r}. Add its probability block.")
    graph = graph_of(parents)
    families = zip(graph.names, graph.parents, strict=True)
    return BayesianNetwork(
        graph,
        [states[name] for name in graph.names],
        [Lookup(family, tables[name][None]) for name, family in families],
    )


def _escaped(match: re.Match[str]) -> str:
    """A comment as a space, and a quoted name as one word that holds none of BIF's punctuation."""
    return " " if match[1] is None else f' "{quote(match[1], safe="")}" '


def _words(text: str) -> tuple[str, ...]:
    words = re.findall(r"[^\s,]+", text)
    return tuple(unquote(word[1:-1]) if word.startswith('"') else word for word in words)


def _table(body: str, states: list[tuple[str, ...]]) -> Floats:
    """Axes: each parent, then the node itself."""
    if any(len(set(names)) < len(names) for names in states):
        raise ValueError("a variable lists a state twice")
    shape = [len(names) for names in states]
    table = np.full(shape, np.nan)
    default = np.full(shape[-1], np.nan)
    for entry in filter(None, map(str.strip, body.split(";"))):
        if not (match := _ENTRY.fullmatch(entry)):
            raise ValueError(f"{entry!r} is not a row")
        numbers = np.array(_words(match[2]), float)
        needed = table.size if match[1] == "table" else shape[-1]
        if len(numbers) != needed:
            raise ValueError(f"{entry!r} needs {needed} numbers")
        if match[1] == "table":
            # In this form the node's own state varies slowest.
            table[...] = np.moveaxis(numbers.reshape(shape[-1], *shape[:-1]), 0, -1)
        elif match[1] == "default":
            default = numbers
        else:
            given = _words(match[1][1:-1])
            row = [
                names.index(s) for names, s in zip(states[:-1], given, strict=False) if s in names
            ]
            if not len(row) == len(given) == len(states) - 1:
                raise ValueError(f"{unquote(match[1])} does not name one state of each parent")
            table[tuple(row)] = numbers
    table = np.where(np.isnan(table), default, table)
    totals = table.sum(axis=-1, keepdims=True)
    if not (np.all(table >= 0) and np.all(np.abs(totals - 1) <= _ROUNDING)):
        raise ValueError("each setting of the parents needs probabilities that sum to 1")
    return np.asarray(table / totals)
