"""Named tables with a story."""

from collections.abc import Callable
from functools import partial

import numpy as np

from firstcause.core.errors import unknown_name
from firstcause.simulation.graphs import Graph, graph_of
from firstcause.simulation.mechanisms import Additive, Integers, Lookup, Mechanism, Softmax, Term
from firstcause.simulation.model import Appearance, CausalModel
from firstcause.simulation.simulation import Simulation, draw, seeded


def example(name: str, *, rows: int = 1000, seed: int = 0) -> Simulation:
    """A simulated table with a story, and its true causes.

    Args:
        name: `factory` (five production lines), `factory-incident` (eight weeks, of which the last
            went wrong) or `nestlings` (a field study in one batch).
        rows: The rows in each batch.
        seed: Changes the rows, but not the mechanisms.
    """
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
    node, slope, levels = graph.index, partial(_slope, graph), partial(_levels, graph)
    # Each column's mechanism, the version that each line uses, and how the column is written.
    story: dict[str, tuple[Mechanism, list[int], Appearance]] = {
        "belt_speed": (
            _numeric([0, 0.8, -0.7], [1, 0.7, 1.1]),
            [0, 1, 0, 2, 0],
            Appearance(offset=90, unit=6, decimals=1),
        ),
        "oven_temp": (
            _numeric(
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
            _numeric([0, 0.4, 1.4, 0.6, -1.1], [1, 0.8, 0.9, 1.1, 0.8]),
            [0, 1, 2, 3, 4],
            Appearance(offset=48, unit=5, decimals=1),
        ),
        "defect_rate": (
            _numeric([0], [0.65], slope("oven_temp", 0.55), levels("supplier", -0.3, -0.2, 0.6)),
            [0] * 5,
            Appearance(offset=5, unit=0.9, decimals=2),
        ),
        "rework_minutes": (
            _numeric(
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
    model = _model(graph, "defect_rate", mechanisms, appearances, versions)
    return draw(model, batch, labels, np.arange(len(labels)), rows, rng)


def _nestlings(rows: int, rng: np.random.Generator) -> Simulation:
    """One spring's survey of nest boxes. What decides the mass of the chicks?

    Caterpillars do, until there are plenty, and so do the size of the brood and mites in the nest.
    Oaks matter only through the caterpillars, and the mother's age through her brood. Heavy chicks
    grow longer wings and more often survive. The height of the box does nothing.
    """
    graph = graph_of(
        {
            "caterpillars": ["oaks"],
            "brood_size": ["mother"],
            "mass": ["caterpillars", "brood_size", "mites"],
            "wing": ["mass"],
            "survived": ["mass"],
            "box_height": [],
        }
    )
    slope, levels = partial(_slope, graph), partial(_levels, graph)
    plenty = Term((graph.index("caterpillars"),), "hinge", np.array([-0.9]), knot=0.2)
    survival = Term((graph.index("mass"),), "linear", np.array([0, 0.9]))
    food = slope("caterpillars", 0.9), plenty
    story: dict[str, tuple[Mechanism, Appearance]] = {
        "oaks": (_numeric([0], [1]), Appearance(offset=22, unit=5, decimals=0)),
        "box_height": (_numeric([0], [1]), Appearance(offset=2.6, unit=0.4, decimals=1)),
        "mother": (Lookup((), np.array([[0.6, 0.4]])), Appearance(("older", "yearling"))),
        "mites": (Lookup((), np.array([[0.7, 0.3]])), Appearance(("no", "yes"))),
        "caterpillars": (
            _numeric([0], [0.75], slope("oaks", 0.65)),
            Appearance(offset=60, unit=14, decimals=0),
        ),
        "brood_size": (
            _numeric([0], [0.9], levels("mother", 0.3, -0.5)),
            Appearance(offset=8, unit=1.8, decimals=0),
        ),
        "mass": (
            _numeric([0.4], [0.8], *food, slope("brood_size", -0.3), levels("mites", 0, -0.45)),
            Appearance(offset=17.5, unit=1.3, decimals=1),
        ),
        "wing": (
            _numeric([0], [0.7], slope("mass", 0.7)),
            Appearance(offset=48, unit=3, decimals=1),
        ),
        "survived": (Softmax((survival,), np.array([[0, -0.5]])), Appearance(("no", "yes"))),
    }
    mechanisms, appearances = zip(*(story[name] for name in graph.names), strict=True)
    model = _model(graph, "mass", mechanisms, appearances, np.zeros((1, len(story)), int))
    return draw(model, "year", ["2024"], np.zeros(1, int), rows, rng)


def _slope(graph: Graph, parent: str, weight: float) -> Term:
    return Term((graph.index(parent),), "linear", np.array([weight]))


def _levels(graph: Graph, parent: str, *weights: float) -> Term:
    return Term((graph.index(parent),), "levels", np.array(weights)[:, None])


def _numeric(means: list[float], scales: list[float], *terms: Term) -> Additive:
    return Additive(terms, np.array(means, float), np.array(scales, float))


def _model(
    graph: Graph,
    target: str,
    mechanisms: tuple[Mechanism, ...],
    appearances: tuple[Appearance, ...],
    versions: Integers,
) -> CausalModel:
    """The columns come in alphabetical order, and the target last."""
    names = sorted(graph.names, key=lambda name: (name == target, name))
    return CausalModel(
        graph=graph,
        target=graph.index(target),
        columns=tuple(map(graph.index, names)),
        mechanisms=mechanisms,
        appearances=appearances,
        change_rates=(versions > 0).mean(axis=0),
        strength=0.7,
        versions=versions,
        weights=np.full(len(versions), 1 / len(versions)),
    )


_EXAMPLES: dict[str, Callable[[int, np.random.Generator], Simulation]] = {
    "factory": _factory,
    "factory-incident": partial(_factory, incident=True),
    "nestlings": _nestlings,
}
