"""The delays at which causes act, and which of them to hold fixed in a fit."""

import numpy as np

from firstcause.discovery.roles import POSSIBLE
from firstcause.evidence.dataset.dataset import Dataset
from firstcause.evidence.lags import LaggedPosterior
from firstcause.evidence.posterior import GraphPosterior


def choose_delays(dataset: Dataset, posterior: GraphPosterior, target: str) -> dict[str, list[int]]:
    """Each possible cause's main lag, then the others to hold fixed, and so for the target's past.

    An earlier value cannot be an effect, so it is safe to hold fixed. The present must be likely.
    """
    if not isinstance(posterior, LaggedPosterior):
        return {}
    focus = posterior.node(dataset.index(target))
    delays: dict[str, list[int]] = {}
    for node, variable in enumerate(posterior.nodes.tolist()):
        chances = posterior.by_lag[:, node, focus]
        main = 0 if node == focus else int(posterior.lags[node, focus])
        held = (chances > POSSIBLE) | (np.arange(len(chances)) == main + 1)
        held[0], held[main] = chances[0] > 0.5, False
        if node == focus or posterior.edges[node, focus] >= POSSIBLE:
            names = (target,) if node == focus else dataset.members[variable]
            delays |= {name: [main, *np.flatnonzero(held).tolist()] for name in names}
    return delays
