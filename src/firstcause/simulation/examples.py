"""Named tables with a story."""

from collections.abc import Callable
from functools import partial

import numpy as np

from firstcause.core.errors import unknown_name
from firstcause.simulation.graphs import graph_of
from firstcause.simulation.mechanisms import Additive, Lookup, Term
from firstcause.simulation.model import Appearance, CausalModel
from firstcause.simulation.simulation import Simulation, draw, seeded


def example(name: str, *, rows: int = 1000, seed: int = 0) -> Simulation:
    """The named example, with `rows` rows a batch. The seed changes the rows alone."""
    if name not in _EXAMPLES:
        raise unknown_name("example", name, _EXAMPLES)
    return _EXAMPLES[name](rows, seeded(seed, "rows"))


def _factory(rows: int, rng: np.random.Generator, incident: bool = False) -> Simulation:
    """Lots of circuit boards from five lines. What drives the defect rate?

    A hot soldering oven and one supplier's paste do. The time spent on rework predicts the rate
    best, but it is an effect, and trainees take longer over it. A faster belt only matters
    because the oven is turned up to match. Humidity differs by line and causes nothing.

    The `incident` is eight weeks on one line. In the last, the oven runs 9 degrees hotter, more of
    the paste comes from the worst supplier, and the air is more humid.
    """
    graph = graph_of(
        {
            "oven_temp": ["belt_speed"],
            "defect_rate": ["oven_temp", "supplier"],
            "crew": ["shift"],
            "rework_minutes": ["defect_rate", "crew"],
            "humidity": [],
        }
    )
    node = graph.index

    def slope(parent: str, weight: float) -> Term:
        return Term((node(parent),), "linear", np.array([weight]))

    def levels(parent: str, *weights: float) -> Term:
        return Term((node(parent),), "levels", np.array(weights)[:, None])

    def numeric(means: list[float], scales: list[float], *terms: Term) -> Additive:
        return Additive(terms, np.array(means, float), np.array(scales, float))

    # Each column's mechanism, the version that each line uses, and how the column is written.
    story: dict[str, tuple[Additive | Lookup, list[int], Appearance]] = {
        "belt_speed": (
            numeric([0, 0.8, -0.7], [1, 0.7, 1.1]),
            [0, 1, 0, 2, 0],
            Appearance(offset=90, unit=6, decimals=1),
        ),
        "oven_temp": (
            numeric(
                [0, 2.25 if incident else 0.9, -0.6], [0.7, 0.9, 0.5], slope("belt_speed", 0.6)
            ),
            [0, 0, 1, 0, 2],
            Appearance(offset=245, unit=4, decimals=1),
        ),
        "supplier": (
            Lookup((), np.array([[0.5, 0.3, 0.2], [0.2, 0.2, 0.6], [0.3, 0.6, 0.1]])),
            [0, 0, 0, 1, 2],
            Appearance(("alder", "birch", "cedar")),
        ),
        "shift": (Lookup((), np.array([[0.6, 0.4]])), [0] * 5, Appearance(("day", "night"))),
        "crew": (
            Lookup(
                (node("shift"),), np.array([[[0.85, 0.15], [0.5, 0.5]], [[0.6, 0.4], [0.2, 0.8]]])
            ),
            [0, 1, 0, 0, 0],
            Appearance(("experienced", "trainee")),
        ),
        "humidity": (
            numeric([0, 0.4, 1.4, 0.6, -1.1], [1, 0.8, 0.9, 1.1, 0.8]),
            [0, 1, 2, 3, 4],
            Appearance(offset=48, unit=5, decimals=1),
        ),
        "defect_rate": (
            numeric([0], [0.65], slope("oven_temp", 0.55), levels("supplier", -0.3, -0.2, 0.6)),
            [0] * 5,
            Appearance(offset=5, unit=0.9, decimals=2),
        ),
        "rework_minutes": (
            numeric(
                [0, 0.35, -0.3], [0.3, 0.4, 0.25], slope("defect_rate", 0.9), levels("crew", 0, 0.5)
            ),
            [0, 0, 0, 1, 2],
            Appearance(offset=60, unit=11, decimals=1),
        ),
    }
    mechanisms, by_line, appearances = zip(*(story[name] for name in graph.names), strict=True)
    batch, labels, versions = "line", [f"line_{c}" for c in "ABCDE"], np.array(by_line).T
    if incident:
        batch, labels = "week", [f"week_{number}" for number in range(1, 9)]
        versions = np.zeros((len(labels), len(story)), int)
        versions[-1, [node("oven_temp"), node("supplier"), node("humidity")]] = 1, 1, 2
    target = node("defect_rate")
    model = CausalModel(
        graph=graph,
        target=target,
        columns=(*(node(name) for name in sorted(story) if node(name) != target), target),
        mechanisms=mechanisms,
        appearances=appearances,
        change_rates=(versions > 0).mean(axis=0),
        strength=0.7,
        versions=versions,
        weights=np.full(len(labels), 1 / len(labels)),
    )
    return draw(model, batch, labels, np.arange(len(labels)), rows, rng)


_EXAMPLES: dict[str, Callable[[int, np.random.Generator], Simulation]] = {
    "factory": _factory,
    "factory-incident": partial(_factory, incident=True),
}
