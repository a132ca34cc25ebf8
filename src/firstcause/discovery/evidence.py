"""The evidence step: screen the columns, then average over all causal graphs on the candidates."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from firstcause.discovery.averaging import Average, average
from firstcause.discovery.contenders import Contenders, is_slow
from firstcause.discovery.graphs import Graphs, Question
from firstcause.discovery.orientation import members
from firstcause.discovery.scores.family import Parents
from firstcause.discovery.scores.local import LocalScores
from firstcause.discovery.screening import screen
from firstcause.discovery.search import search
from firstcause.discovery.siblings import echoes_of, find_siblings
from firstcause.progress import Progress, silent

_CLEAR_GAIN = 15.0
_MANY_BATCHES = 100
_TINY = 50


@dataclass(frozen=True, eq=False)
class Evidence:
    graphs: Graphs
    average: Average
    siblings: list[str]
    """Columns that looked like parents but may only share noise with the target. They are not
    among the nodes."""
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
        graphs = Graphs(scores, question, [c for c in found.candidates if c not in siblings])
        averaged, more = _settle(graphs, progress)
        if more:
            # Without them, the causes that they stood in for come forward.
            siblings += more
            echoes = echoes_of(graphs, averaged, more)
            question = replace(question, forbidden=(*question.forbidden, *echoes))
        elif indirect := _stand_ins(graphs, averaged):
            question = replace(question, unlinked=(*question.unlinked, *indirect))
        elif question.steady is None and (steady := _steady_parents(graphs, averaged)) is not None:
            question = replace(question, steady=steady)
        else:
            names = [scores.sample.names[column] for column in sorted(siblings)]
            return Evidence(graphs, averaged, names, found.crowded)


def _settle(graphs: Graphs, progress: Progress) -> tuple[Average, list[int]]:
    """The average over graphs, and the siblings among the target's parents."""
    if not graphs.has_numbers:
        search(graphs, progress)
        return average(graphs), []
    contenders = Contenders(graphs, progress)
    # Siblings have many parents, which makes them slow to settle, so a first look comes early.
    for briefly in (True, False) if is_slow(graphs) else (False,):
        contenders.improve(briefly=briefly)
        averaged = average(graphs)
        if siblings := find_siblings(graphs, averaged):
            break
    return averaged, siblings


def _steady_parents(graphs: Graphs, averaged: Average) -> Parents | None:
    """Fewer parents that make the target invariant, if it shifts in the best graph.

    A tiny batch says little of its environment, so every shifting column helps to predict every
    other. Over many such batches that gain can outweigh the target's invariance.
    """
    sample = graphs.scores.sample
    tiny = len(sample.batches) > _MANY_BATCHES and sample.n_rows < _TINY * len(sample.batches)
    return graphs.steady_subset(averaged.best[0]) if tiny and any(averaged.shifts[0]) else None


def _stand_ins(graphs: Graphs, averaged: Average) -> list[int]:
    """A neighbour of the target that only stands in for another one where that is missing.

    On the rows where both were seen, it clearly predicts the target, and no longer does given
    the other.
    """
    parents = averaged.best[0]
    linked = parents | sum((mask & 1) << node for node, mask in enumerate(averaged.best))
    for patchy in members(linked):
        if not graphs.scores.has_gaps([graphs.columns[patchy]]):
            continue
        for node in members(linked & ~graphs.required & ~(1 << patchy)):
            one, other = 1 << node, 1 << patchy
            rest = parents & ~one & ~other
            masks = [rest | one | other, rest | other, rest | one, rest]
            both, only_other, only_one, neither = graphs.weigh_on_like_rows(0, masks)
            # Few like rows make any column fail, so its gain alone must dwarf its cost.
            cost, gain = only_other - both, only_one - neither
            if cost > 0 and only_other > only_one and gain > max(cost, _CLEAR_GAIN):
                return [graphs.columns[node]]
    return []
