"""What the pair transformer believes of the graph on a few variables."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from firstcause.core.arrays import Floats, Indices
from firstcause.evidence.dataset.basis import WIDTH
from firstcause.evidence.network import Network
from firstcause.evidence.tokens.tokens import Tokens
from firstcause.models.pair import Logits, forward, shift_logits

_TWINS = 0.995
"""Their correlation within batches."""
_SWAPPED = 0.22


@dataclass(frozen=True, eq=False)
class GraphPosterior:
    """Arrays are indexed by node, and `nodes` gives each one's index in the dataset."""

    nodes: Indices
    edges: Floats
    """(cause, effect)"""
    confounded: Floats
    """(node, node): a hidden cause acts on both."""
    linked: Floats
    """(node, node): they have an edge either way, or a hidden common cause."""
    boundary: Floats
    """(node, node): each is in the other's Markov boundary."""
    shifts: Floats
    """(batch, node): the mechanism differs there."""
    unusual: dict[int, str]
    """For each variable that is unlike any in the prior, the token that is most so."""

    def node(self, variable: int) -> int:
        return int(np.flatnonzero(self.nodes == variable)[0])


def infer(network: Network, tokens: Tokens) -> GraphPosterior:
    statistics, logits = tokens.models.statistics, _run(network, tokens)
    links, apart = np.exp(logits.links[0].astype(float)), 1 - np.eye(len(tokens.nodes))
    edges = _with_twins_swapped(_edges(logits), tokens)
    observational = apart * np.outer(~tokens.randomised, ~tokens.randomised)
    hidden = observational * expit(logits.hidden_link[0])
    if statistics.dataset.lags:
        # The prior's hidden causes join every lag of two columns, even those with no dependence.
        plain = tokens.models.edges
        hidden = np.minimum(hidden, (plain + plain.swapaxes(0, 1)).max(axis=2))
    linked = apart * (1 - links[..., 0] * (1 - hidden))
    linked = np.maximum(linked, (edges + edges.T).clip(0, 1))
    groups = tokens.groups(edges > 0.5).astype(np.float32)[None]
    present = np.ones(groups.shape[:2], np.float32)
    shifts = expit(shift_logits(np, network.weights, logits.nodes, groups, present)[0])
    departures = network.departures(tokens.nodes)
    far = np.linalg.norm(departures, axis=1) > network.about["unusual_distance"]
    return GraphPosterior(
        statistics.nodes,
        edges,
        np.minimum(observational * expit(logits.confounded[0]), linked),
        linked,
        np.maximum(apart * (1 - links[..., 0] * expit(-logits.spouses[0])), linked),
        shifts[np.searchsorted(statistics.groups, statistics.group)] * (len(shifts) > 1),
        {
            int(statistics.nodes[node]): tokens.node_names[np.abs(departures[node]).argmax()]
            for node in np.flatnonzero(far)
        },
    )


def infer_edges(network: Network, tokens: Tokens) -> Floats:
    """The `edges` of `infer` alone."""
    return _with_twins_swapped(_edges(_run(network, tokens)), tokens)


def combine(posteriors: Sequence[GraphPosterior]) -> GraphPosterior:
    """Several neighbourhoods as one graph. The first that holds a pair speaks for it."""
    nodes = np.unique(np.concatenate([posterior.nodes for posterior in posteriors]))
    pairs = np.zeros((4, len(nodes), len(nodes)))
    shifts = np.zeros((len(posteriors[0].shifts), len(nodes)))
    unusual: dict[int, str] = {}
    for posterior in reversed(posteriors):
        at = np.searchsorted(nodes, posterior.nodes)
        pairs[:, at[:, None], at] = (
            posterior.edges,
            posterior.confounded,
            posterior.linked,
            posterior.boundary,
        )
        shifts[:, at] = posterior.shifts
        unusual |= posterior.unusual
    return GraphPosterior(nodes, pairs[0], pairs[1], pairs[2], pairs[3], shifts, unusual)


def _run(network: Network, tokens: Tokens) -> Logits:
    pairs, nodes = (values.astype(np.float32)[None] for values in (tokens.pairs, tokens.nodes))
    return forward(np, network.weights, pairs, nodes, tokens.required[None], tokens.forbidden[None])


def _with_twins_swapped(edges: Floats, tokens: Tokens) -> Floats:
    """A mixture with the graph in which two nearly equal columns trade places.

    What parts a setting from its sensor is the sensor's tiny error, whose form the prior cannot
    foresee. So neither is ever sure, unless the user's knowledge tells them apart.
    """
    statistics = tokens.models.statistics
    values = slice(0, len(edges) * WIDTH, WIDTH)
    within = statistics.moments.within[values, values]
    twins = within**2 > _TWINS**2 * np.outer(within.diagonal(), within.diagonal()) + 1e-9
    for pair in () if statistics.dataset.lags else np.argwhere(np.triu(twins, 1)):
        order = np.arange(len(edges))
        order[pair] = pair[::-1]
        swap = np.ix_(order, order)
        if all(np.array_equal(each, each[swap]) for each in (tokens.required, tokens.forbidden)):
            edges = (1 - _SWAPPED) * edges + _SWAPPED * edges[swap]
    return edges


def _edges(logits: Logits) -> Floats:
    links = np.exp(logits.links[0].astype(float))
    return np.asarray((links[..., 1] + links[..., 3]).clip(0, 1) * (1 - np.eye(len(links))))
