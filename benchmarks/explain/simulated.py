"""Incidents on random graphs, from a generator that shares nothing with the transformer's prior.

The true shares are exact Shapley values of the target's mean, over which mechanisms are swapped.
"""

from dataclasses import dataclass, replace
from itertools import permutations

import networkx
import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.special import expit

from benchmarks.explain.incident import Incident

CURVES = (
    lambda x: x,
    lambda x: 1.6 * np.tanh(x / 1.2),
    lambda x: 0.75 * np.logaddexp(0, 2 * x),
    lambda x: 0.8 * x + 0.25 * x**2 / (1 + (x / 6) ** 2),
)


@dataclass(frozen=True)
class Recipe:
    columns: tuple[int, ...] = (12, 20, 30, 50)
    baseline: int = 600
    changed: int = 200
    roots: int = 1
    shift: tuple[float, float] = (1.0, 3.0)
    """In standard deviations of the column."""
    how: str = "level"
    curved: bool = False
    amplified: bool = False
    """Some effect has a larger z-score than the root cause."""
    memory: tuple[float, float] = (0.0, 0.0)
    heavy: bool = False
    batches: int = 1
    missing: float = 0.0
    pass_fail: bool = False


CHANGES = {
    "A shift of 1 to 3 sd": Recipe(),
    "An effect is larger than its cause": Recipe(amplified=True),
    "Curved, heavy tails": Recipe(curved=True, heavy=True),
    "Three causes": Recipe(roots=3),
    "Spread": Recipe(how="spread"),
    "Response": Recipe(how="response"),
    "5 rows, 3 to 6 sd": Recipe(changed=5, shift=(3, 6)),
    "1 row, 6 to 12 sd": Recipe(changed=1, shift=(6, 12)),
    "15% of cells missing": Recipe(missing=0.15),
    "Pass or fail target": Recipe(baseline=2000, changed=1000, pass_fail=True),
    "Autocorrelated": Recipe(memory=(0.5, 0.9), shift=(2, 4)),
}
NOTHING = {
    "Independent rows": Recipe(roots=0),
    "5 rows, curved, heavy tails": Recipe(roots=0, changed=5, curved=True, heavy=True),
    "Autocorrelation 0.5 to 0.9": Recipe(roots=0, memory=(0.5, 0.9)),
    "Autocorrelation 0.9 to 0.99": Recipe(roots=0, memory=(0.9, 0.99)),
    "Six batches that drift": Recipe(roots=0, batches=6, changed=100),
}


@dataclass(frozen=True, eq=False)
class System:
    """Columns are in causal order, and each has about unit variance."""

    weights: np.ndarray
    curves: np.ndarray
    scales: np.ndarray
    shifts: np.ndarray

    def run(self, noise: np.ndarray) -> np.ndarray:
        values = noise * self.scales + self.shifts
        for cause, effect in sorted(np.argwhere(self.weights).tolist(), key=lambda edge: edge[1]):
            curve = CURVES[self.curves[cause, effect]]
            values[:, effect] += self.weights[cause, effect] * curve(values[:, cause])
        return values

    def swapped(self, other: "System", nodes: list[int]) -> "System":
        chosen = np.isin(np.arange(len(self.scales)), nodes)
        arrays = zip(vars(other).values(), vars(self).values(), strict=True)
        return System(*(np.where(chosen, theirs, ours) for theirs, ours in arrays))


def draw(recipe: Recipe, seed: int) -> Incident:
    rng = np.random.default_rng(seed)
    size = recipe.columns[seed % len(recipe.columns)]
    probe = _noise(recipe, 4000, size, rng)
    while (found := _draw_change(recipe, probe, rng)) is None:
        pass
    normal, faulty, target, roots = found

    rows = recipe.baseline + recipe.changed
    memory = rng.uniform(*recipe.memory, size)
    noise = _noise(recipe, rows + 500, size, rng).T
    noise = np.array(
        [lfilter([np.sqrt(1 - a * a)], [1, -a], e) for a, e in zip(memory, noise, strict=True)]
    ).T[500:]
    batch = np.minimum(np.arange(rows) * recipe.batches // recipe.baseline, recipe.batches)
    if recipe.batches > 1:
        noise += (rng.normal(size=(recipe.batches + 1, size)) * rng.uniform(0, 0.5, size))[batch]
    values = np.vstack([normal.run(noise[: recipe.baseline]), faulty.run(noise[recipe.baseline :])])
    units = 10 ** rng.uniform(-1, 2, size)
    recorded = (values + rng.normal(0, 5, size)) * units
    if recipe.pass_fail:
        recorded[:, target] = rng.random(rows) < _outcome(recipe, values[:, target])
    recorded[rng.random(recorded.shape) < recipe.missing] = np.nan
    names = [f"x{at}" for at in rng.permutation(size)]
    frame = pd.DataFrame(recorded, columns=names).sort_index(axis=1)
    frame["period"] = [f"normal {at}" if at < recipe.batches else "incident" for at in batch]

    shares = np.zeros(size)
    for order in permutations(roots):
        steps = [normal.swapped(faulty, list(order[:k])) for k in range(len(order) + 1)]
        shares[list(order)] += np.diff(
            [_outcome(recipe, s.run(probe)[:, target]).mean() for s in steps]
        )
    shared = roots if recipe.how == "level" else []
    return Incident(
        f"seed {seed}",
        frame,
        names[target],
        [names[root] for root in roots],
        [(names[a], names[b]) for a, b in np.argwhere(normal.weights)],
        {names[root]: shares[root] / shares.sum() for root in shared},
    )


def draw_pair(seed: int) -> Incident:
    """The target and one other column both change. Nothing shows which of them is the cause."""
    rng = np.random.default_rng(seed)
    slope, shifts = rng.uniform(0.4, 0.9), rng.uniform(0.5, 2, 2)
    changed = np.arange(800) >= 600
    cause, noise, *idle = rng.normal(size=(5, 800))
    cause += shifts[0] * changed
    effect = slope * cause + np.sqrt(1 - slope**2) * noise + shifts[1] * changed
    if seed % 2:
        columns, share = {"x": cause, "y": effect}, slope * shifts[0] / (shifts @ [slope, 1])
    else:
        columns, share = {"x": effect, "y": cause}, 0.0
    frame = pd.DataFrame({**columns, **dict(zip("abc", idle, strict=True))})
    frame["period"] = np.where(changed, "incident", "normal 0")
    roots = ["x", "y"] if share else ["y"]
    return Incident(f"seed {seed}", frame, "y", roots, [], {"x": share, "y": 1 - share})


def _noise(recipe: Recipe, rows: int, size: int, rng: np.random.Generator) -> np.ndarray:
    if recipe.heavy:
        return rng.standard_t(4, (rows, size)) / np.sqrt(2)
    return rng.normal(size=(rows, size))


def _outcome(recipe: Recipe, values: np.ndarray) -> np.ndarray:
    return expit(1.5 * values - 3) if recipe.pass_fail else values


def _draw_system(recipe: Recipe, probe: np.ndarray, rng: np.random.Generator) -> System:
    size = probe.shape[1]
    shape = size, size
    linked = np.triu(rng.random(shape) < 3 / (size - 1), 1)
    weights = linked * rng.uniform(0.5, 1.5, shape) * rng.choice([-1, 1], shape)
    curves = rng.integers(0, len(CURVES), shape) * recipe.curved
    scales, shifts, values = rng.uniform(0.3, 1, size), np.zeros(size), probe.copy()
    for node in range(size):
        total = scales[node] * probe[:, node]
        for cause in np.flatnonzero(linked[:, node]):
            total += weights[cause, node] * CURVES[curves[cause, node]](values[:, cause])
        values[:, node] = (total - total.mean()) / total.std()
        weights[:, node] /= total.std()
        scales[node], shifts[node] = scales[node] / total.std(), -total.mean() / total.std()
    return System(weights, curves, scales, shifts)


def _draw_change(
    recipe: Recipe, probe: np.ndarray, rng: np.random.Generator
) -> tuple[System, System, int, list[int]] | None:
    """None unless the change visibly moves the target. One in ten is the target's own."""
    normal = _draw_system(recipe, probe, rng)
    graph = networkx.DiGraph(normal.weights)
    ends = [node for node in graph if not (recipe.pass_fail and graph.out_degree(node))]
    target = max(ends, key=lambda node: len(networkx.ancestors(graph, node)) * rng.random())
    above = sorted(networkx.ancestors(graph, target))
    if len(above) < 3:
        return None
    if not recipe.roots:
        return normal, normal, target, []
    chances = np.array([*np.full(len(above), 0.9 / len(above)), 0.1])
    roots = rng.choice([*above, target], recipe.roots, replace=False, p=chances).tolist()
    shifts = rng.uniform(*recipe.shift, len(graph)) * rng.choice([-1, 1], len(graph))
    everywhere = {
        "level": replace(normal, shifts=normal.shifts + shifts),
        "spread": replace(normal, scales=normal.scales * rng.uniform(2.5, 5)),
        "response": replace(normal, weights=normal.weights * rng.uniform(2, 3)),
    }
    faulty = normal.swapped(everywhere[recipe.how], roots)
    after = faulty.run(probe)
    moved = np.abs(after.mean(axis=0))
    if recipe.how != "level":
        visible = after[:, target].std() > 1.4
    elif recipe.pass_fail:
        visible = after[:, target].mean() > 0.5
    else:
        visible = moved[target] > max(recipe.shift[0] / 2, recipe.roots / 3)
    if not visible or (recipe.amplified and moved.max() < 1.1 * moved[roots[0]]):
        return None
    return normal, faulty, target, roots
