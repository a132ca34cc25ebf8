"""Where the data, weighed alone, differ from what the user stated."""

from collections.abc import Collection

import numpy as np

from firstcause.core.knowledge import Knowledge
from firstcause.core.spelling import fold
from firstcause.core.text import in_words
from firstcause.discovery.roles import NAMED
from firstcause.discovery.statements import Statements
from firstcause.evidence.dataset.dataset import Dataset
from firstcause.evidence.evidence import Evidence
from firstcause.evidence.lags import LaggedEvidence

_STRONG = 0.9
_CHECK = "The answer obeys what you stated; check that it is true."


def describe_disagreements(
    dataset: Dataset,
    evidence: Evidence | LaggedEvidence,
    knowledge: Knowledge,
    batch_names: tuple[str, ...],
) -> list[str]:
    """Warnings. Only edges whose ends were judged side by side can be contradicted."""
    unaided = evidence.unaided
    names = [dataset.columns[variable].name for variable in unaided.nodes]
    required, forbidden = knowledge.edges_among(unaided.nodes)
    edges, links = unaided.edges, unaided.edges + unaided.edges.T

    def arrows(chosen: np.ndarray, chances: np.ndarray) -> str:
        found = sorted(np.argwhere(chosen).tolist(), key=lambda at: -chances[at[0], at[1]])
        return in_words([f"{names[a]} -> {names[b]} ({chances[a, b]:.2f})" for a, b in found], 5)

    warnings = []
    if denied := arrows(forbidden & (edges >= _STRONG), edges):
        warnings.append(f"The data alone strongly suggest what you ruled out: {denied}. {_CHECK}")
    if absent := arrows(required & (links > 0) & (links <= 1 - _STRONG), edges):
        warnings.append(f"The data alone show no sign of what you required: {absent}. {_CHECK}")
    idle = knowledge.interventions(len(dataset.batches), unaided.nodes) & (
        unaided.shifts <= 1 - _STRONG
    )
    if idle.any() and len(dataset.batches) > 1:
        where = [
            f"{names[n]} in {batch_names[dataset.batches.ids[b]]}" for b, n in np.argwhere(idle)
        ]
        warnings.append(
            f"The data alone show no sign of the intervention on {in_words(where, 5)}. {_CHECK}"
        )
    return warnings


def describe_reliance(
    dataset: Dataset, evidence: Evidence | LaggedEvidence, knowledge: Knowledge, target: int
) -> list[str]:
    """A note of the parents that were not required, but are named only given the knowledge."""
    posterior, node = evidence.posterior, evidence.posterior.node(target)
    alone = evidence.unaided.edges[:, node]
    helped = [
        f"{dataset.columns[variable].name} ({alone[at]:.2f})"
        for at, variable in enumerate(posterior.nodes.tolist())
        if alone[at] < NAMED <= posterior.edges[at, node]
        and (variable, target) not in knowledge.required
    ]
    if not helped:
        return []
    return [f"Without what you stated, the data alone would not name {in_words(helped)}."]


def describe_stated_bias(stated: Statements, target: str, sized: Collection[str]) -> list[str]:
    """A warning of the `sized` columns that are stated to share a hidden cause with the target."""
    hidden = {frozenset(map(fold, pair)) for pair in stated.hidden}
    if not (biased := [name for name in sized if {fold(name), fold(target)} in hidden]):
        return []
    return [
        f"You stated that a hidden cause links {target} to {in_words(biased)}. The sizes include "
        "its part, so they are not effects."
    ]
