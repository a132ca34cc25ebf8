"""What the user can do to settle the undecided columns."""

import shlex
from collections.abc import Collection

from firstcause.core.knowledge import Knowledge
from firstcause.core.text import in_words
from firstcause.discovery.answer import LIKELY
from firstcause.discovery.roles import POSSIBLE, Verdict
from firstcause.discovery.traits import is_balanced, is_trait
from firstcause.evidence.dataset.dataset import Dataset

_MOST_NAMED = 4


def unsettable(dataset: Dataset, knowledge: Knowledge, roots: Collection[int]) -> set[int]:
    """The variables for which no experiment is advised: it cannot be run, or it has been."""
    given = {*roots, *knowledge.randomised, *(variable for _, variable in knowledge.intervened)}
    columns = enumerate(zip(dataset.columns, dataset.counts, strict=True))
    return given | {index for index, (c, counts) in columns if is_trait(c) or is_balanced(counts)}


def advise(
    dataset: Dataset, knowledge: Knowledge, verdict: Verdict, target: str, fixed: Collection[int]
) -> list[str]:
    """No experiment is advised on the variables `fixed`."""
    alike = {name for group in verdict.indistinguishable for name in group}
    designed: list[str] = []
    unoriented: list[str] = []
    confounded: list[str] = []
    faint: list[str] = []
    for v in sorted(verdict.variables.values(), key=lambda v: (-(v.p_parent or 0), v.name)):
        if v.role != "undecided" or v.name in alike:
            continue
        index = dataset.index(v.name)
        factor = is_balanced(dataset.counts[index]) and not is_trait(dataset.columns[index])
        if v.p_linked is not None and v.p_linked <= LIKELY:
            faint.append(v.name)
        elif factor and index not in knowledge.randomised:
            designed.append(v.name)
        elif index not in fixed:
            # Time orients a delayed link.
            oriented = v.lag or (v.p_child is not None and v.p_child < POSSIBLE)
            (confounded if oriented else unoriented).append(v.name)

    advice = []
    if designed:
        options = shlex.join(word for name in designed for word in ("--randomised", name))
        advice.append(
            f"The levels of {_listed(designed)} have equally many rows, as in an experiment. If "
            f"they were assigned at random, add {options}."
        )
    if unoriented:
        advice.append(
            f"If nobody knows the order, an experiment can tell. Add a batch in which "
            f"{_listed(unoriented, 'or')} is set by hand, while nothing acts on {target} directly."
        )
    elif confounded:
        advice.append(
            f"A hidden cause may explain the link to {_listed(confounded)}. Name what was assigned "
            "at random with --randomised, or add a batch in which you set what you can by hand."
        )
    if faint and not advice:
        advice.append(f"More rows would settle whether {_listed(faint, 'or')} is linked at all.")
    return advice + [
        f"Add a batch in which {in_words(group)} move apart."
        for group in verdict.indistinguishable
        if any(dataset.index(name) not in fixed for name in group)
    ]


def _listed(names: list[str], word: str = "and") -> str:
    """The first few."""
    *others, last = names[:_MOST_NAMED]
    return f"{', '.join(others)} {word} {last}" if others else last
