"""What to ask the user: the facts about time order that would settle most.

A column's stake is the probability that it is linked to the target with its direction in doubt.
Either answer settles a question on one column, so its gain is that stake. Only a yes settles a
question on a set S:

    gain(S) = P(all of S came before the target) * sum of the stakes in S

Targets are often the last thing measured, so that probability is far above a product of chances.
Each question is chosen for the case that the earlier ones on several columns got no yes.
"""

import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from firstcause.core.arrays import Floats, Indices, Mask
from firstcause.core.knowledge import Knowledge
from firstcause.core.text import in_words
from firstcause.discovery.traits import is_trait
from firstcause.evidence.dataset.dataset import Dataset
from firstcause.evidence.lags import LaggedPosterior
from firstcause.evidence.posterior import GraphPosterior

_TARGET_LAST = 0.5
"""The prior probability that every other column came before the target."""
_TRUST = 0.6
"""The weight of the data's direction against even odds. On real tables it is often wrong."""
_PARENT_DOUBT, _CHILD_DOUBT = 2.0, 5.0
"""A yes would overturn a child, and only confirm a parent, so doubt in a child counts for more."""
_LEAST_GAIN = 0.2
_LEAST_STAKE = 0.1
_MOST_LISTED = 8
_MOST_QUESTIONS = 8
_ORDERS = 2000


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
    """The question whether `columns` came before `anchor`, of which the options speak."""
    one = len(columns) == 1
    subject = f"Was {columns[0]}" if one else f"Were {in_words(columns, len(columns))} all"
    subject = f"Were both {in_words(columns)}" if len(columns) == 2 else subject
    return Question(
        column=columns[0],
        question=f"{subject} determined before {anchor}?",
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
    """The best first. None speaks of a column whose side of the target is stated."""
    centre, focus = dataset.index(target), posterior.node(dataset.index(target))
    stated = knowledge.forbidden | knowledge.required
    free = [
        variable
        for variable in range(len(dataset.columns))
        if variable != centre and not {(variable, centre), (centre, variable)} & stated
    ]
    stakes, earlier = np.zeros(len(dataset.columns)), np.full(len(dataset.columns), 0.5)
    stakes[posterior.nodes], earlier[posterior.nodes] = _stakes(posterior, focus)
    earlier[[is_trait(column) for column in dataset.columns]] = 1.0
    asked = np.array([variable for variable in free if stakes[variable] >= _LEAST_STAKE], np.intp)
    asked = asked[np.lexsort((-stakes[asked].round(3), -earlier[asked].round(3)))]
    others = np.prod([earlier[variable] for variable in free if stakes[variable] < _LEAST_STAKE])
    orders = _draw_orders(np.append(earlier[asked], others))

    def names(variables: Iterable[int]) -> list[str]:
        return [dataset.members[variable][0] for variable in variables]

    questions = []
    for chosen, gain in _plan(np.append(stakes[asked], 0), orders):
        variables = asked[chosen[chosen < len(asked)]].tolist()
        if len(asked) not in chosen:
            questions.append(ask_order(names(variables), target, gain))
            continue
        columns = names(dict.fromkeys([*variables, *free]))
        questions.append(_ask_all(columns, target, gain, len(free) == len(dataset.columns) - 1))
    return questions


def _ask_all(columns: list[str], target: str, gain: float, whole: bool) -> Question:
    """`columns` are all that are not yet placed: if `whole`, every column but the target."""
    question = ask_order(columns, target, gain)
    if not whole:
        return replace(
            question, question=f"Were all the remaining columns determined before {target}?"
        )
    return replace(
        question,
        question=f"Was every other column determined before {target}?",
        yes="--before '*'",
        if_yes={"before": {target: ["*"]}},
    )


def _stakes(posterior: GraphPosterior, focus: int) -> tuple[Floats, Floats]:
    """Each node's stake, and its chance of coming first if the target is not the last of all."""
    parent, child = posterior.edges[:, focus], posterior.edges[focus]
    doubt = np.minimum(_PARENT_DOUBT * (1 - parent), _CHILD_DOUBT * (1 - child)).clip(0, 1)
    if isinstance(posterior, LaggedPosterior):  # Time orients a delayed link.
        doubt = doubt * np.maximum(posterior.by_lag[0, :, focus], posterior.by_lag[0, focus])
    return posterior.linked[focus] * doubt, (1 + _TRUST * (parent - child)) / 2


def _draw_orders(earlier: Floats) -> Mask:
    """(order, column): whether the column came before the target."""
    draws = np.random.default_rng(0).random((len(earlier) + 1, _ORDERS)).T
    return np.asarray((draws[:, :1] < _TARGET_LAST) | (draws[:, 1:] < earlier))


def _plan(stakes: Floats, orders: Mask) -> list[tuple[Indices, float]]:
    """The columns of each question, the one with most at stake first, and its gain.

    Columns come sorted by their chance of coming first. The last stands for all with no stake.
    """
    plan: list[tuple[Indices, float]] = []
    left, everything = np.arange(len(stakes) - 1), np.arange(len(stakes))
    while len(left) and len(plan) < _MOST_QUESTIONS:
        sets = [left[:size] for size in range(2, min(len(left), _MOST_LISTED) + 1)]
        sets += [everything] if len(left) > _MOST_LISTED and not plan else []
        gains = [orders[:, each].all(axis=1).mean() * stakes[each].sum() for each in sets]
        sets += [left[[index]] for index in range(len(left))]
        gains += stakes[left].tolist()
        best = int(np.round(gains, 2).argmax())
        if gains[best] < _LEAST_GAIN:
            break
        chosen = sets[best][np.argsort(-stakes[sets[best]].round(2), kind="stable")]
        plan.append((chosen, float(gains[best])))
        if len(chosen) == 1:
            left = left[left != chosen[0]]
        elif (denied := ~orders[:, chosen].all(axis=1)).any():
            orders = orders[denied]
        else:
            left = left[~np.isin(left, chosen)]
    return plan


@dataclass
class Interview:
    """The replies so far. They rule out some of the questions that a new answer brings."""

    _denied: list[set[str]] = field(default_factory=list)
    """Sets of columns that got no yes."""

    def next(self, questions: Iterable[Question]) -> Question | None:
        """The first of `questions` that could still get a yes."""
        for question in questions:
            if not any(denied <= {*question.columns} for denied in self._denied):
                return question
        return None

    def record(self, question: Question, reply: bool | None) -> dict[str, Any]:
        """What `reply` states, as knowledge. None means that the user does not know."""
        if not reply:
            self._denied.append({*question.columns})
            return {} if reply is None else question.if_no
        # The last column of a denied set is still worth asking, since a no would place it.
        rests = [denied - {*question.columns} for denied in self._denied]
        self._denied = [r for r, d in zip(rests, self._denied, strict=True) if len(r) > 1 or r == d]
        return question.if_yes
