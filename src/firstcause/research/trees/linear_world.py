"""Linear Gaussian graphs in batches, with their exact posterior, and ways to break that model.

The nodes are put in a random order, and each takes each earlier one as a parent with one
probability. In batch e, a node with noise variance v is

    x = c + shift_e + slopes . parents + noise,     v ~ InverseGamma(a, a).

c, the slopes and the shifts are normal, with variances proportional to v, and each shift is 0 with
some probability. Given the parents and the batches that shift, let X be their columns, each scaled
by its coefficient's prior deviation. Then, up to a constant, n rows have the log likelihood

    -log det(I + X'X) / 2 - (a + n / 2) log(a + (x'x - x'X (I + X'X)⁻¹ X'x) / 2).
"""

import numpy as np
from scipy.signal import lfilter
from scipy.special import logsumexp

from firstcause.core.arrays import Floats, Indices, Mask
from firstcause.evidence.averaging import average, edge_probabilities, members
from firstcause.evidence.scores.families import others

EDGE_CHANCE = 0.4
AS_MODELLED = "as modelled"
DEPARTURES = ("curves", "outliers", "hidden causes", "noisy sensors", "changing noise", "drift")
_SHIFT_CHANCE = 0.25
_SHAPE = 5.0
_SLOPE, _INTERCEPT, _SHIFT = 0.7, 1.0, 1.0


def draw_table(
    world: str, nodes: int, batch: Indices, rng: np.random.Generator
) -> tuple[Floats, Mask]:
    """Values by row and node, and the edges by cause and effect."""
    rows, batches = len(batch), batch.max() + 1
    values, edges = np.zeros((rows, nodes)), np.zeros((nodes, nodes), bool)
    order, hidden = rng.permutation(nodes), rng.normal(size=(rows, 2))
    for index, node in enumerate(order):
        edges[order[:index], node] = rng.random(index) < EDGE_CHANCE
        shifts = _SHIFT * rng.normal(size=batches) * (rng.random(batches) < _SHIFT_CHANCE)
        noise, causes = rng.normal(size=rows), values[:, edges[:, node]]
        if world == "curves":
            causes = np.where(rng.random(causes.shape[1]) < 0.5, 2 * np.tanh(causes), abs(causes))
        elif world == "hidden causes":
            noise += hidden @ (rng.normal(size=2) * (rng.random(2) < 0.4))
        elif world == "changing noise":
            noise *= np.exp(0.5 * rng.normal(size=batches))[batch]
        elif world == "drift":
            noise = lfilter([np.sqrt(1 - 0.95**2)], [1, -0.95], noise)
        signal = causes @ (_SLOPE * rng.normal(size=causes.shape[1]))
        deviation = rng.gamma(_SHAPE, 1 / _SHAPE) ** -0.5
        values[:, node] = deviation * (_INTERCEPT * rng.normal() + shifts[batch] + signal + noise)
    errors = values.std(axis=0) * rng.normal(size=values.shape)
    if world == "noisy sensors":
        values += 0.5 * errors
    elif world == "outliers":
        values += 6 * errors * (rng.random((rows, 1)) < 0.02)
    return values, edges


def exact_edges(values: Floats, batch: Indices) -> Floats:
    """(cause, effect): the average over all graphs and all sets of batches that shift."""
    (rows, nodes), batches = values.shape, batch.max() + 1
    offered, sets, shifting = others(nodes), members(nodes - 1), members(batches)
    used = np.ones((len(sets), len(shifting), nodes + batches))
    used[..., : nodes - 1], used[..., nodes:] = sets[:, None], shifting
    scales = used * np.r_[np.full(nodes - 1, _SLOPE), _INTERCEPT, np.full(batches, _SHIFT)]
    prior = sets.sum(axis=1)[:, None] * np.log(EDGE_CHANCE / (1 - EDGE_CHANCE))
    prior = prior + shifting.sum(axis=1) * np.log(_SHIFT_CHANCE / (1 - _SHIFT_CHANCE))
    weights = []
    for x, candidates in zip(values.T, offered, strict=True):
        design = np.c_[values[:, candidates], np.ones(rows), np.eye(batches)[batch]]
        gram = scales[..., None] * (design.T @ design) * scales[..., None, :]
        gram += np.eye(design.shape[1])
        moments = scales * (design.T @ x)
        explained = (moments * np.linalg.solve(gram, moments[..., None])[..., 0]).sum(axis=-1)
        fit = -(_SHAPE + rows / 2) * np.log(_SHAPE + (x @ x - explained) / 2)
        weights.append(logsumexp(prior + fit - np.linalg.slogdet(gram).logabsdet / 2, axis=1))
    chances = average(np.transpose(weights)[..., None], offered)
    return edge_probabilities(chances, offered)[..., 0]
