"""What the pair transformer should answer for a simulated table, and what a user might tell it.

Reversing a covered edge whose ends change in the same batches gives a graph that some other
mechanisms would fit equally well. Only the form of a mechanism tells the two apart, and real
mechanisms keep to our forms only so often. So the label is a mixture: the drawn graph, and graphs
met on a random walk of such reversals. No direction that rests on form alone can then be sure.
"""

import numpy as np
from numpy.random import Generator

from firstcause.core.arrays import Floats, Indices, Mask
from firstcause.simulation.messy.forms import pick
from firstcause.simulation.messy.setting import Setting
from firstcause.simulation.messy.world import direct_causes, versions

_AS_DRAWN = 6
_WALKED = 8
_STEPS_BETWEEN = 6


def equivalent_graphs(setting: Setting, rng: Generator) -> Mask:
    """(graph, cause, effect): equally likely truths."""
    recipe = setting.recipe
    edges, none = recipe.edges, np.zeros(len(recipe.edges), bool)
    fixed = recipe.hidden | recipe.feedback.any(axis=0) | recipe.delays.any(axis=0)
    for kind in ("formulas", "batch-constant"):
        fixed = fixed | recipe.mess.get(kind, none)
    changed = setting.design.changed[np.unique(setting.design.environment)]
    if len(changed) < 2:
        changed = changed[:0]
    reversible = (changed[:, :, None] == changed[:, None]).all(axis=0) & np.outer(~fixed, ~fixed)
    return np.array([direct_causes(recipe, each) for each in reversals(edges, reversible, rng)])


def reversals(edges: Mask, reversible: Mask, rng: Generator) -> list[Mask]:
    """`edges` several times, then graphs met on a random walk that reverses covered edges."""
    graphs, edges = [edges] * _AS_DRAWN, edges.copy()
    for _ in range(_WALKED):
        for _ in range(_STEPS_BETWEEN + rng.integers(2)):
            tails, heads = np.nonzero(edges & reversible)
            covered = np.flatnonzero((edges[:, tails] != edges[:, heads]).sum(axis=0) == 1)
            if not len(covered):
                break
            at = covered[rng.integers(len(covered))]
            edges[tails[at], heads[at]], edges[heads[at], tails[at]] = False, True
        graphs.append(edges.copy())
    return graphs


def differing(setting: Setting) -> Mask:
    """(batch, node): whether the mechanism is not the usual one. If none is usual, all differ."""
    found = []
    for numbers in versions(setting).T:
        counts = np.bincount(numbers)
        usual = counts.argmax() if 2 * counts.max() > len(numbers) or counts[0] < 2 else 0
        alone = counts[usual] < 2 <= len(numbers)
        found.append((numbers != usual) | alone)
    return np.array(found).T


def draw_knowledge(
    graph: Mask, target: int, time_order: Floats | None, rng: Generator
) -> tuple[Mask, Mask]:
    """Required and forbidden edges that are true of `graph`: tiers, roots, leaves, single pairs."""
    size = len(graph)
    required, forbidden = np.zeros((2, size, size), bool)
    if time_order is None:
        time_order = rng.random(size)
        for _ in range(size):
            time_order = np.maximum(time_order, (graph * (time_order[:, None] + 0.2)).max(axis=0))
    if (kind := rng.random()) < 0.7:
        if kind < 0.25:
            cuts = np.sort(np.quantile(time_order, rng.random(rng.integers(1, 4))))
            tier: Indices = np.searchsorted(cuts, time_order)
        else:
            # What came before the target, and what after it.
            tier = np.sign(time_order - time_order[target]).astype(np.intp)
            tier = np.floor(time_order).astype(np.intp) if kind < 0.35 else tier
        told = rng.random(size) < pick(rng, (1, 1, 1, 0.6, 0.25))
        told[target] = True
        forbidden |= (tier[:, None] > tier) & np.outer(told, told)
        if rng.random() < 0.65:
            return required, forbidden & ~graph
    if rng.random() < 0.3:
        forbidden[:, ~graph.any(axis=0) & (rng.random(size) < 0.6)] = True
    if rng.random() < 0.3:
        forbidden[~graph.any(axis=1) & (rng.random(size) < 0.6)] = True
    if rng.random() < 0.5:
        about = rng.random(size) < pick(rng, (0.2, 1))
        forbidden |= about & (rng.random((size, size)) < 0.08 + 0.2 * graph.T)
    if rng.random() < 0.4:
        required |= graph & (rng.random((size, size)) < pick(rng, (0.15, 0.5)))
    return required, forbidden & ~graph & ~np.eye(size, dtype=bool)
