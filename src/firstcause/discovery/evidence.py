"""The evidence step: screen the columns, then average over all causal graphs on the candidates."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from firstcause.discovery.averaging import Average, average
from firstcause.discovery.graphs import Graphs, Question
from firstcause.discovery.scores.local import LocalScores
from firstcause.discovery.screening import screen
from firstcause.discovery.search import search
from firstcause.discovery.siblings import find_siblings
from firstcause.progress import Progress, silent


@dataclass(frozen=True, eq=False)
class Evidence:
    graphs: Graphs
    average: Average
    siblings: tuple[int, ...]
    """Nodes that looked like parents but may only share noise with the target."""
    crowded: bool
    """Whether columns that seem linked to the target found no room among the candidates."""

    @property
    def names(self) -> list[str]:
        """The name of each node. The target comes first."""
        return [self.graphs.scores.sample.names[column] for column in self.graphs.columns]


def weigh(
    scores: LocalScores,
    question: Question,
    suggested: Sequence[int] = (),
    progress: Progress = silent,
) -> Evidence:
    """`suggested` columns become candidates beside those that screening finds."""
    progress("Screening columns", 0, 1)
    found = screen(scores, question, suggested)
    siblings: list[int] = []
    while True:
        asked = replace(question, forbidden=(*question.forbidden, *siblings))
        graphs = Graphs(scores, asked, found.candidates)
        search(graphs, progress)
        averaged = average(graphs)
        more = find_siblings(graphs, averaged)
        if not more:
            nodes = tuple(sorted(graphs.columns.index(column) for column in siblings))
            return Evidence(graphs, averaged, nodes, found.crowded)
        # Without them, the causes that they stood in for come forward.
        siblings += more
