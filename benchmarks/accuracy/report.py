"""The printed report, and the file of every score behind it."""

from collections.abc import Callable, Sequence
from dataclasses import asdict

import pandas as pd

from benchmarks.accuracy.markdown import figure, table
from benchmarks.accuracy.ours import OURS
from benchmarks.accuracy.peers import PEERS
from benchmarks.accuracy.records import Store
from benchmarks.accuracy.rows import Row
from benchmarks.accuracy.scoring import Score, ceiling
from benchmarks.accuracy.trust import (
    calibration,
    checks,
    pooled,
    reliance,
    steadiness,
    transformer_gain,
)

_TITLES = {method: method for method in OURS} | {name: peer.title for name, peer in PEERS.items()}
_NO_SCORE = {"timeout": "time", "failed": "failed", "inapplicable": "n/a"}
_LEGEND = "(a/b): it finished a of the b tables that it was given."


def leading_method(rows: Sequence[Row]) -> str:
    """The one of our methods with probabilities that has the most records. Of equals, `auto`."""
    return max(("auto", "evidence"), key=lambda m: sum(len(row.records[m]) for row in rows))


def report(rows: Sequence[Row], store: Store, seeds: range) -> str:
    lead = leading_method(rows)
    sections = {
        "Parent F1": f"{_parent_f1(rows, seeds)}\n\n{_LEGEND}",
        "Families pooled": pooled(rows, _TITLES),
        f"The probabilities of {lead}": reliance(rows, lead),
        f"Calibration of {lead} on simulated tables": calibration(rows, lead),
        f"Checks of {lead}": checks(rows, store, lead),
        f"{lead} / the peer with the best parent F1": _details(rows, lead),
        "Median CPU seconds a table": _seconds(rows),
        f"Where {lead} loses": _shortfalls(rows, lead),
        "What Algorithm 1 adds to evidence": transformer_gain(rows),
        "Tables whose parents / boundary change": steadiness(store, seeds),
        "The peers' settings": _settings(rows),
    }
    return "\n\n".join(f"## {title}\n\n{text}" for title, text in sections.items() if text)


def all_scores(rows: Sequence[Row]) -> pd.DataFrame:
    return pd.DataFrame(
        {"family": row.family.name, "method": method, "setting": row.settings.get(method)}
        | asdict(found)
        for row in rows
        for method, found in row.scores.items()
    )


def _parent_f1(rows: Sequence[Row], seeds: range) -> str:
    lines = []
    for row in rows:
        family = row.family

        def shown(found: Score, asked: int = len(family.seeds(seeds))) -> str:
            finished = found.tables - found.unfinished
            count = f" ({finished}/{found.tables})" if finished < asked else ""
            return f"{found.f1:.2f}{count}"

        best = ceiling(max(row.records.values(), key=len))
        lines.append([family.title, figure(best), *_cells(row, shown)])
    return table(["Family", "Ceiling", *_TITLES.values()], lines)


def _details(rows: Sequence[Row], method: str) -> str:
    columns = {
        "Precision": ("precision", ".2f"),
        "Boundary F1": ("boundary_f1", ".2f"),
        "Names a non-parent": ("wrong_runs", ".0%"),
        "Parents undecided": ("undecided", ".0%"),
        "Lenient F1": ("lenient_f1", ".2f"),
    }
    lines = []
    for row in (row for row in rows if method in row.scores):
        best = row.best_peer or ""
        pair = [row.scores.get(method), row.scores.get(best)]
        cells = [
            " / ".join(figure(getattr(one, name, None), form) or "-" for one in pair)
            for name, form in columns.values()
        ]
        lines.append([row.family.title, _TITLES.get(best, ""), *cells])
    return table(["Family", "Peer", *columns], lines)


def _seconds(rows: Sequence[Row]) -> str:
    def shown(found: Score) -> str:
        return figure(found.cpu_seconds, ".2f" if found.cpu_seconds < 10 else ".0f")

    return table(["Family", *_TITLES.values()], [[r.family.title, *_cells(r, shown)] for r in rows])


def _shortfalls(rows: Sequence[Row], method: str) -> str:
    return "\n".join(
        f"- {row.family.title}: {'; '.join(found)}."
        for row in rows
        if (found := row.shortfalls(method))
    )


def _settings(rows: Sequence[Row]) -> str:
    lines = [
        [row.family.title, *(row.settings[peer] if peer in row.scores else "" for peer in PEERS)]
        for row in rows
        if row.best_peer
    ]
    return table(["Family", *(peer.title for peer in PEERS.values())], lines)


def _cells(row: Row, shown: Callable[[Score], str]) -> list[str]:
    """A cell for each method: its figure, or why it has none, or nothing if it was not run."""
    return [
        shown(row.scores[method])
        if method in row.scores
        else next((_NO_SCORE[record.status] for record in row.records[method]), "")
        for method in _TITLES
    ]
