"""What `discover_all` returns: each target's answer, and the graph that they make together."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from firstcause.api.discovery import Discovery
from firstcause.core.files import atomic_path
from firstcause.core.spelling import column_name
from firstcause.discovery.combined import CombinedGraph, combine
from firstcause.report import export


@dataclass(frozen=True, eq=False)
class Discoveries(Mapping[str, Discovery]):
    """Maps each target to its answer."""

    results: dict[str, Discovery]

    def __getitem__(self, target: str) -> Discovery:
        return self.results[column_name(target)]

    def __iter__(self) -> Iterator[str]:
        return iter(self.results)

    def __len__(self) -> int:
        return len(self.results)

    @property
    def edges(self) -> pd.DataFrame:
        """A row for each linked pair: cause, effect, probability, directed, assumed and lag."""
        return self._graph.edge_frame()

    @property
    def adjacency(self) -> pd.DataFrame:
        """The probability of each edge: rows are causes, and columns are effects.

        A pair that was not weighed has 0. The method dynamics gives no probabilities, so there an
        arrow has 1, and a direction that is undecided has 0.5.
        """
        return self._graph.adjacency()

    def to_networkx(self, *, undecided: bool = False, batch: str | None = None) -> Any:
        """The whole graph as a `networkx.DiGraph`. Only lags or `undecided` give it a cycle.

        Args:
            undecided: Add the links that the data leave open, each as two opposite arrows.
            batch: Add a node of this name, with an arrow to each mechanism that it changes.
        """
        return export.to_networkx(*export.whole_graph(self._graph, self, undecided, batch))

    def to_dot(self, *, undecided: bool = False, batch: str | None = None) -> str:
        """The graph of `to_networkx` in Graphviz's language, where an open link is dashed."""
        return export.to_dot(*export.whole_graph(self._graph, self, undecided, batch))

    def to_dagitty(self, *, undecided: bool = False, batch: str | None = None) -> str:
        """The graph of `to_networkx` as text to paste into DAGitty, where an open link is `--`."""
        return export.to_dagitty(*export.whole_graph(self._graph, self, undecided, batch))

    def to_html(self, path: str | os.PathLike[str] | None = None) -> str:
        """The drawn graph as one page that works offline. With `path`, it is also written there."""
        page = self._page({})
        if path is not None:
            with atomic_path(Path(path)) as scratch:
                scratch.write_bytes(page.encode())
        return page

    def _repr_html_(self) -> str:
        from firstcause.report.page import inline  # Matplotlib is slow to import

        return inline(self.to_html())

    def _page(self, links: Mapping[str, str]) -> str:
        from firstcause.report.overview import render_overview

        return render_overview(list(self.values()), self._graph, links)

    @cached_property
    def _graph(self) -> CombinedGraph:
        return combine(list(self.values()))
