"""What can be said of each column from the posterior: how it changed, its parents and its path."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import networkx
import numpy as np

from firstcause.changes.account import Cause
from firstcause.changes.assessment import Assessment
from firstcause.changes.families import ParentSets
from firstcause.changes.hypotheses import HOW
from firstcause.changes.signals import expand
from firstcause.core.arrays import Floats, Mask
from firstcause.core.column import Column

POSSIBLE = 0.1
CLEAR = 9.0
"""Three standard errors, squared."""


@dataclass(frozen=True, eq=False)
class Describer:
    assessment: Assessment
    columns: Sequence[Column]
    names: Sequence[str]
    units: Sequence[str]

    @cached_property
    def edges(self) -> Floats:
        """(cause, effect)"""
        return self._edges(np.ones(self.assessment.reaching.shape[1], bool))

    def series(self, variable: int) -> tuple[str | None, Floats]:
        """The class that moved most surely, if it has classes, and its values in the rows used."""
        signals, signal = self.assessment.incident.signals, self.assessment.shown[variable]
        index = 0 if signals.of_mix[signal] else signal - signals.starts[variable]
        return expand(self.columns[variable], signals.rows.both, signals.n_baseline)[index]

    def path(self, start: int, end: int) -> list[str]:
        """The likeliest in the draws that have one, by the product of its edges' frequencies."""
        chances, graph = self._edges(self.assessment.reaching[start]), networkx.DiGraph()
        graph.add_node(start)
        graph.add_weighted_edges_from(
            (a, b, 0.01 - np.log(chances[a, b])) for a, b in np.argwhere(chances).tolist()
        )
        return [self.names[each] for each in networkx.dijkstra_path(graph, start, end)]

    def cause(self, variable: int, p_changed: float) -> Cause:
        """All that can be said without a target. The role says only whether the column moved."""
        incident, posterior = self.assessment.incident, self.assessment.posterior
        signals, signal = incident.signals, self.assessment.shown[variable]
        family, index = posterior.families[variable], signal - signals.starts[variable]
        weights = posterior.if_changed[variable] / posterior.if_changed[variable].sum()
        outcome, values = self.series(variable)
        before, after = (part[~np.isnan(part)] for part in np.split(values, [signals.n_baseline]))
        how = HOW[(weights @ family.divergence).argmax()]
        if how == "spread" and mean_moved(family, int(weights.argmax())):
            how = "level"
        shift = weights @ family.level[:, index] * signals.scale[signal]
        return Cause(
            name=self.names[variable],
            role="followed" if incident.moved[variable] else "steady",
            p_changed=p_changed,
            share=None,
            low=None,
            high=None,
            how=how if p_changed > POSSIBLE else None,
            p_reaches=None,
            outcome=outcome,
            before=float(before.mean()),
            after=float(after.mean()),
            sd_before=_deviation(before),
            sd_after=_deviation(after),
            shift=float(after.mean() - before.mean() if signals.of_mix[signal] else shift),
            spread_ratio=float(np.exp(weights @ np.log(family.spread[:, index]) / 2)),
            unit=self.units[variable],
            parents=list(compress(self.names, self.edges[:, variable] > 0.5)),
            path=[],
        )

    def _edges(self, draws: Mask) -> Floats:
        causes, effects, present = self.assessment.posterior.edges
        chances = np.zeros((len(self.names),) * 2)
        chances[causes, effects] = present[:, draws].mean(axis=1)
        return chances


def mean_moved(family: ParentSets, chosen: int) -> bool:
    """Whether the level moved by more than a wider spread would explain."""
    surprise, wider = family.surprise[chosen, 0], max(family.spread[chosen].max(), 1)
    large = family.divergence[chosen, 0] > wider / 4
    return bool(surprise > CLEAR * (1 if large else wider))


def _deviation(values: Floats) -> float:
    """Exactly zero for a constant, and safe from overflow."""
    width = float(np.ptp(values))
    return width and width * float(np.std(values / width))
