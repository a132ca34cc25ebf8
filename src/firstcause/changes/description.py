"""What can be said of each column from the posterior: how it changed, its parents and its path."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import networkx
import numpy as np

from firstcause.changes.account import Cause
from firstcause.changes.hypotheses import HOW
from firstcause.changes.posterior import ChangePosterior
from firstcause.changes.signals import Signals
from firstcause.core.arrays import Floats, Mask

POSSIBLE = 0.1
MOVED_NATS = np.log(20)
"""The log Bayes factor at which a column has moved, whatever the others did."""


@dataclass(frozen=True, eq=False)
class Describer:
    signals: Signals
    posterior: ChangePosterior
    names: Sequence[str]
    units: Sequence[str]

    @cached_property
    def edges(self) -> Floats:
        """(cause, effect)"""
        return self._edges(np.ones(self.posterior.sets.shape[1], bool))

    def shown(self, variable: int) -> tuple[int, int]:
        """The signal that moved most surely, and its place among the variable's."""
        marginal = self.posterior.marginals[variable]
        place = int(np.abs(marginal.level[0] / marginal.level_error[0]).argmax())
        return self.signals.of(variable)[place], place

    def series(self, variable: int) -> tuple[Floats, Floats]:
        """That signal in its own units, in the baseline and in the changed rows."""
        signals, (signal, _) = self.signals, self.shown(variable)
        values = signals.centre[signal] + signals.scale[signal] * signals.values[signal]
        before, after, _ = signals.split(signal)
        return values[before], values[after]

    def path(self, start: int, end: int, draws: Mask) -> list[str]:
        """The likeliest in the `draws` that have one, by the product of its edges' frequencies."""
        chances, graph = self._edges(draws), networkx.DiGraph()
        graph.add_node(start)
        graph.add_weighted_edges_from(
            (a, b, 0.01 - np.log(chances[a, b])) for a, b in np.argwhere(chances).tolist()
        )
        return [self.names[each] for each in networkx.dijkstra_path(graph, start, end)]

    def cause(self, variable: int) -> Cause:
        """All that can be said without a target. The role says only whether the column moved."""
        posterior, (signal, place) = self.posterior, self.shown(variable)
        family, p_changed = posterior.families[variable], float(posterior.p_changed[variable])
        weights = posterior.if_changed[variable] / posterior.if_changed[variable].sum()
        moved = posterior.marginals[variable].log_bayes_factor[0] > MOVED_NATS
        before, after = self.series(variable)
        return Cause(
            name=self.names[variable],
            role="followed" if moved else "steady",
            p_changed=p_changed,
            share=None,
            low=None,
            high=None,
            how=HOW[(weights @ family.divergence).argmax()] if p_changed > POSSIBLE else None,
            p_reaches=None,
            outcome=self.signals.classes[signal],
            before=float(before.mean()),
            after=float(after.mean()),
            sd_before=_deviation(before),
            sd_after=_deviation(after),
            shift=float(weights @ family.level[:, place] * self.signals.scale[signal]),
            spread_ratio=float(np.exp(weights @ np.log(family.spread[:, place]) / 2)),
            unit=self.units[variable],
            parents=list(compress(self.names, self.edges[:, variable] > 0.5)),
            path=[],
        )

    def _edges(self, draws: Mask) -> Floats:
        counts = np.zeros((len(self.names),) * 2)
        for effect, sets in enumerate(self.posterior.sets[:, draws].tolist()):
            for chosen, count in Counter(sets).items():
                counts[list(self.posterior.families[effect].parents(chosen)), effect] += count
        return np.asarray(counts / draws.sum())


def _deviation(values: Floats) -> float:
    """Exactly zero for a constant, and safe from overflow."""
    width = float(np.ptp(values))
    return width and width * float(np.std(values / width))
