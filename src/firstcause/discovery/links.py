"""Which columns get a size, what each size holds fixed, and which batches it leaves out."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from firstcause.core.knowledge import Knowledge
from firstcause.core.lagged import Delays
from firstcause.core.table import Table
from firstcause.core.text import in_words
from firstcause.discovery.answer import Edge, Variable
from firstcause.discovery.effects import Estimates, estimate_sizes
from firstcause.discovery.mechanism import Held, plan_mechanisms
from firstcause.evidence.dataset.dataset import Dataset
from firstcause.reading.checks.exactness import FunctionSearch
from firstcause.regression.fit import fit_model

_STOPPED = 0.5
"""Causes have stopped acting where they surely have less than this share of their usual effect."""
_CLEARLY = 0.6
_SURELY = 3.0
"""In standard errors."""


def size_links(
    table: Table,
    target: str,
    variables: Sequence[Variable],
    dataset: Dataset,
    knowledge: Knowledge,
    *,
    shifted: Collection[str] = (),
    delays: Delays | None = None,
    edges: Sequence[Edge] = (),
) -> Estimates:
    """The size of each linked or randomised column that may be a cause, if it is one.

    Each holds the other such columns fixed, but for the probable consequences. A randomised column
    holds fixed only those that cannot follow it. In the batches `shifted`, the evidence says that
    the target's mechanism differs.
    """
    index = {name: at for at, members in enumerate(dataset.members) for name in members}
    focus = index[target]
    randomised = [v.name for v in variables if index.get(v.name) in knowledge.randomised]
    causes = [
        v
        for v in variables
        if v.name in randomised
        or (_may_be_cause(v) and (index[v.name], focus) not in knowledge.forbidden)
    ]
    earlier = {name for name in index if (focus, index[name]) in knowledge.forbidden}
    derived = _derived(table, target, variables, earlier.union(randomised))
    causes = [v for v in causes if v.name != derived or v.role == "parent"]
    parents = {v.name for v in causes if v.role == "parent"}
    ends = [{edge.cause, edge.effect} for edge in edges if (edge.probability or 0) > 0.5]
    beside = {name for pair in ends if pair & parents for name in pair}
    doubtful = [v.name for v in causes if v.name == derived or _is_consequence(v, v.name in beside)]
    common = [v.name for v in causes if v.name in randomised or v.name not in doubtful]

    held, notes = {}, []
    for name in (v.name for v in causes):
        others = [*common, target]
        if name in randomised:
            after = _may_follow(index[name], knowledge, len(dataset.members))
            others = [other for other in common if index[other] not in after]
            notes.append(
                f"{name} was randomised, so its size holds fixed nothing that may follow it."
            )
        held[name] = list(dict.fromkeys([*others, *dataset.members[index[name]]]))
    if doubtful and len(causes) > 1:
        notes.append(
            f"Other sizes do not hold {in_words(doubtful)} fixed, which may follow {target}."
        )

    ids = dataset.batches.ids
    left_out = sorted({table.batch_names[ids[b]] for b, at in knowledge.intervened if at == focus})
    if len(left_out) == len(table.batch_names):
        left_out = []
    if left_out and held:
        notes.append(f"Sizes leave out {in_words(left_out)}, where {target} was intervened on.")
    # Dropping the sites where a treatment did nothing would flatter a trial.
    suspects = [] if randomised else [batch for batch in shifted if batch not in left_out]
    main = dict.fromkeys(common, (*common, target))
    if suspects and (stopped := _stopped_in(table, target, main, suspects, left_out, delays)):
        notes.append(f"Sizes leave out {in_words(stopped)}, where {target} ignores its causes.")
        left_out += stopped
    estimates = estimate_sizes(table, target, held, left_out, delays)
    return replace(estimates, notes=[*notes, *estimates.notes])


def _may_be_cause(variable: Variable) -> bool:
    if variable.role == "parent" or variable.p_linked is None:
        return variable.role in ("parent", "undecided")
    return variable.p_linked > 0.5 and (variable.role != "child" or (variable.p_child or 0) <= 0.5)


def _is_consequence(variable: Variable, linked_to_a_parent: bool) -> bool:
    """With feedback, a parent can be a child too.

    One that is linked to a parent may as well pass that parent's effect on, so it takes more.
    """
    bar = max(_CLEARLY if linked_to_a_parent else 0.5, variable.p_parent or 0)
    return variable.role != "parent" and (variable.p_child or 0) > bar


def _derived(
    table: Table, target: str, variables: Sequence[Variable], earlier: Collection[str]
) -> str | None:
    """Of columns that give the target exactly, the one most likely computed from it.

    None is, if all are known to come earlier, or all are parents of which nothing is known.
    """
    related = {v.name: v for v in variables if v.role != "unrelated" or (v.p_linked or 0) > 0.5}
    if len(related) < 2:
        return None
    columns = [column for column in table.columns if column.name in (target, *related)]
    inputs = FunctionSearch(columns, table.schema.columns).inputs(
        table.columns[table.index(target)]
    )
    free = [related[name] for name in inputs if name not in earlier]
    if not free or (len(free) == len(inputs) > 1 and all(v.role == "parent" for v in free)):
        return None
    return max(free, key=lambda v: (v.p_child or 0) - (v.p_parent or 0)).name


def _may_follow(cause: int, knowledge: Knowledge, n_variables: int) -> set[int]:
    """The variables to which some path that is not ruled out leads from `cause`."""
    unreached, frontier = set(range(n_variables)) - knowledge.randomised, [cause]
    found: set[int] = set()
    while frontier:
        start = frontier.pop()
        frontier += (ends := {end for end in unreached if (start, end) not in knowledge.forbidden})
        found, unreached = found | ends, unreached - ends
    return found


def _stopped_in(
    table: Table,
    target: str,
    held: Held,
    suspects: Sequence[str],
    left_out: Collection[str],
    delays: Delays | None,
) -> list[str]:
    """The `suspects` in which the target's slope on its own prediction is surely near 0, not 1."""
    plans = (m for m, _ in plan_mechanisms(table, target, held, left_out, delays))
    mechanism = next((m for m in plans if not m.between_batches), None)
    if mechanism is None or mechanism.family == "cox" or not mechanism.outcomes:
        return []
    equation = mechanism.fit(mechanism.outcomes[0])
    fit, batch, stopped = equation.fit, table.batch[equation.rows], []
    scale = np.abs(fit.residuals).max() or 1.0
    residuals = fit.residuals / scale
    signal = fit.predict(fit.design, np.unique(batch, return_inverse=True)[1]) / scale
    for name in suspects:
        rows = np.flatnonzero(batch == table.batch_names.index(name))
        if len(rows) > 2 and (
            slope := fit_model(signal[rows, None], residuals[rows]).contrast([1])
        ):
            # A batch with no event has no noise of its own to judge by.
            error = max(slope.error, residuals.std() / signal[rows].std() / np.sqrt(len(rows)))
            if abs(1 + slope.size) + _SURELY * error < _STOPPED:
                stopped.append(name)
    return stopped
