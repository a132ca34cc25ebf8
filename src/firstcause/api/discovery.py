"""`Discovery`: an answer that can also draw and export itself."""

from dataclasses import dataclass, fields
from typing import Any, Self

from firstcause.api.presentation import Presented
from firstcause.discovery.answer import Answer
from firstcause.report import export


@dataclass(frozen=True, repr=False)
class Discovery(Answer, Presented):
    """The direct causes of one target, with the evidence for them."""

    @classmethod
    def _of(cls, answer: Answer) -> Self:
        return cls(**{each.name: getattr(answer, each.name) for each in fields(Answer)})

    def to_networkx(self, *, undecided: bool = False, batch: str | None = None) -> Any:
        """The local graph as a `networkx.DiGraph`, such as DoWhy takes.

        Args:
            undecided: Add the links that the data leave open, each as two opposite arrows.
            batch: Add a node of this name, with an arrow to each mechanism that it changes.
        """
        return export.to_networkx(*export.local_graph(self, undecided, batch))

    def to_dot(self, *, undecided: bool = False, batch: str | None = None) -> str:
        """The graph of `to_networkx` in Graphviz's language, where an open link is dashed."""
        return export.to_dot(*export.local_graph(self, undecided, batch))

    def to_dagitty(self, *, undecided: bool = False, batch: str | None = None) -> str:
        """The graph of `to_networkx` as text to paste into DAGitty, where an open link is `--`."""
        return export.to_dagitty(*export.local_graph(self, undecided, batch))

    def _page(self) -> str:
        from firstcause.report.page import render_page

        return render_page(self)
