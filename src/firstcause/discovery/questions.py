"""What to ask the user: the facts about time order that would settle most."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from firstcause.core.knowledge import Knowledge
from firstcause.core.text import in_words
from firstcause.evidence.dataset.dataset import Dataset
from firstcause.evidence.posterior import GraphPosterior


@dataclass(frozen=True)
class Question:
    """A question that is answered yes if all of `columns` came before the target."""

    column: str
    """Of `columns`, the one with most at stake."""
    question: str
    gain: float
    """The number of columns whose role an answer is expected to settle."""
    yes: str
    """The options that say yes, ready to paste."""
    no: str
    """The options that say no. Empty where a no does not say which column is meant."""
    columns: list[str]
    if_yes: dict[str, Any]
    """What a yes states, for `knowledge=` in Python."""
    if_no: dict[str, Any]


def ask_order(columns: Sequence[str], anchor: str, gain: float) -> Question:
    """The question whether `columns` were fixed before `anchor`, which the options speak of."""
    one = len(columns) == 1
    names = in_words(columns, most=len(columns))
    return Question(
        column=columns[0],
        question=f"Was {names} fixed before {anchor}?"
        if one
        else f"Were {names} all fixed before {anchor}?",
        gain=round(gain, 2),
        yes=shlex.join(word for column in columns for word in ("--before", column)),
        no=shlex.join(["--after", columns[0]]) if one else "",
        columns=list(columns),
        if_yes={"before": {anchor: list(columns)}},
        if_no={"after": {anchor: list(columns)}} if one else {},
    )


def choose_questions(
    dataset: Dataset, posterior: GraphPosterior, knowledge: Knowledge, target: str
) -> list[Question]:
    """The best first."""
    focus = posterior.node(dataset.place(target))
    forbidden = knowledge.edges_among(posterior.nodes)[1]
    free = ~(forbidden[focus] | forbidden[:, focus])
    gains = free * (posterior.linked[focus] - posterior.edges[:, focus])
    return [
        ask_order([dataset.members[posterior.nodes[node]][0]], target, float(gains[node]))
        for node in (-gains).argsort(kind="stable")[:5]
        if gains[node] > 0.2
    ]
