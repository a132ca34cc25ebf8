"""`simulate`: from options to a model, its environments and a table."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from string import ascii_lowercase
from typing import Literal, get_args

import numpy as np

from firstcause.core.arrays import Floats
from firstcause.core.errors import InputError, unknown_name
from firstcause.simulation import graphs
from firstcause.simulation.bif import read_bif
from firstcause.simulation.graphs import Graph
from firstcause.simulation.mechanisms import Additive, Integers, Mechanism
from firstcause.simulation.model import Appearance, CausalModel
from firstcause.simulation.random_mechanisms import Kind, random_mechanisms
from firstcause.simulation.simulation import (
    Simulation,
    at_least,
    check_size,
    draw,
    numbered,
    seeded,
)

TargetShift = Literal["none", "one", "all"]

_BATCH = "batch"
_MOST_STATES = 1000
_SOFT_STRENGTH = 0.5
_MESS_OF_KINDS = {"nonlinear": ["curves", "products"], "mixed": ["curves", "nominal"]}


def simulate(
    *,
    nodes: int = 6,
    kind: Kind = "categorical",
    states: int = 3,
    batches: int = 5,
    rows: int = 1000,
    environments: int | None = None,
    environment_weights: Sequence[float] | None = None,
    shift_share: float = 1.0,
    shift_strength: float | None = None,
    target_shift: TargetShift = "none",
    target_parents: int | None = None,
    joint: bool = False,
    hidden: int = 0,
    heavy_tails: float = 0.0,
    arbitrary_units: bool = False,
    degree: float = 2.5,
    max_parents: int = 4,
    graph: str | Iterable[tuple[str, str]] | None = None,
    network: str | PathLike[str] | None = None,
    target: str | None = None,
    mess: str | Sequence[str] = (),
    seed: int = 0,
) -> Simulation:
    """Draw a causal model and a table from it. The defaults are the training-dynamics paper's task.

    Args:
        nodes: Columns of a random graph, the target included.
        kind: `categorical`, `linear`, `nonlinear` or `mixed` columns.
        states: States of each categorical column.
        batches: Batches in the table.
        rows: Rows in each batch.
        environments: Distinct environments behind the batches. By default each batch has its own.
        environment_weights: P(E), from which each batch then draws its environment.
        shift_share: Each mechanism's chance of changing in an environment, the target's aside.
        shift_strength: How far a mechanism changes, up to 1. A table is mixed with this share of
            a fresh one. The default is 1, or 0.5 for a `network`.
        target_shift: Whether the target's mechanism changes in `none`, `one` or `all` environments.
        target_parents: The target's exact number of parents. With 0 it has a child.
        joint: Make the target's parents act only jointly.
        hidden: Unobserved common causes. The first acts on the target.
        heavy_tails: The share of numeric columns whose noise is Student's t with 3 degrees.
        arbitrary_units: Give each numeric column a random unit and origin.
        degree: The mean number of neighbours in a random graph.
        max_parents: The most parents of a node in a random graph.
        graph: Your own edges, as (cause, effect) pairs or as `"a -> y -> c, b -> c"`.
        network: A BIF file, which gives both the graph and its usual tables.
        target: The target in `graph` or `network`. By default Y, or a random node with parents.
        mess: Faults of real tables, such as `counts`, `noisy-sensors` or `drift`. Columns are then
            numbers, unless `kind` is `mixed` or the mess makes them something else.
        seed: Equal options and seeds give equal tables.
    """
    for name, count, least in (
        ("nodes", nodes, 2),
        ("states", states, 2),
        ("hidden", hidden, 0),
        ("max_parents", max_parents, 1),
    ):
        at_least(name, count, least)
    check_size(batches, rows, nodes + hidden)
    if shift_strength is None:
        shift_strength = 1.0 if network is None else _SOFT_STRENGTH
    for name, value, most in (
        ("shift_share", shift_share, 1),
        ("shift_strength", shift_strength, 1),
        ("heavy_tails", heavy_tails, 1),
        ("degree", degree, np.inf),
        ("states", states, _MOST_STATES),
    ):
        if not 0 <= value <= most:
            raise InputError(f"{name} must lie between 0 and {most}, not {value}.")
    if shift_strength == 0:
        raise InputError("shift_strength must be above 0. For equal batches, set shift_share to 0.")
    if kind not in get_args(Kind):
        raise unknown_name("kind", kind, get_args(Kind))
    if target_shift not in get_args(TargetShift):
        raise unknown_name("target_shift", target_shift, get_args(TargetShift))
    if joint and hidden:
        raise InputError(
            "A hidden cause would let joint parents act alone. Ask for one of the two."
        )
    messes = [mess] if isinstance(mess, str) else list(mess)
    if messes and (network is not None or joint or heavy_tails or arbitrary_units):
        raise InputError(
            "A messy table draws its own mechanisms. Leave out network, joint, heavy_tails and "
            "arbitrary_units, or leave out mess."
        )
    if messes:
        messes += _MESS_OF_KINDS.get(kind, [])
        kind = "linear"

    rng = seeded(seed, "model")
    mechanisms: Sequence[Mechanism]
    if network is not None:
        if graph is not None or joint or hidden or kind != "categorical":
            raise InputError(
                "A network fixes the graph and its tables. Leave out graph, kind, joint and hidden."
            )
        given = read_bif(Path(network))
        dag, mechanisms = given.graph, given.mechanisms
        focus = _choose_target(dag, target, target_parents, rng)
        appearances = [Appearance(names) for names in given.states]
    else:
        if graph is None:
            count_of_parents = 2 if joint and target_parents is None else target_parents
            dag = _random_graph(nodes, degree, max_parents, count_of_parents, target, rng)
            focus = dag.index("Y")
            dag = graphs.with_root_parents(dag, focus) if joint else dag
        else:
            dag = graphs.graph_from_edges(graph)
            focus = _choose_target(dag, target, target_parents, rng)
        causes = dag.parents[focus]
        if joint and (len(causes) < 2 or any(dag.parents[cause] for cause in causes)):
            raise InputError(
                "To act only jointly, the target needs two or more parents without parents of "
                "their own. Change the graph or target_parents."
            )
        dag, focus = graphs.with_confounders(dag, focus, hidden, rng), focus + hidden
        mechanisms = random_mechanisms(
            dag, kind, states, heavy_tails, focus if joint else None, rng
        )
        appearances = [_appearance(m, states, arbitrary_units, rng) for m in mechanisms]
    if _BATCH in dag.names:
        raise InputError(f"The batch column is called {_BATCH!r}. Give that node another name.")

    rates = np.full(len(dag.names), float(shift_share))
    rates[focus] = target_shift == "all"
    if joint:
        # Each parent would act alone in a batch where the others were no longer balanced.
        rates[list(dag.parents[focus])] = 0
    usual = CausalModel(
        graph=dag,
        target=focus,
        columns=_column_order(dag, focus),
        mechanisms=tuple(mechanisms),
        appearances=tuple(appearances),
        change_rates=rates,
        strength=shift_strength,
        versions=np.zeros((1, len(rates)), np.int32),
        weights=np.ones(1),
    )

    rng = seeded(seed, "environments")
    weights, environment = _assign(batches, environments, environment_weights, rng)
    changed = usual.draw_changes(len(weights), rng)
    if target_shift == "one":
        changed[rng.choice(environment), focus] = True
    model = replace(usual.with_environments(changed, rng), weights=weights)
    if messes:
        from firstcause.simulation.messy.simulation import draw_messy  # it needs scipy.signal

        return draw_messy(model, messes, _BATCH, environment.tolist(), rows, seed)
    return draw(model, _BATCH, numbered("b", batches), environment, rows, seeded(seed, "rows"))


def _random_graph(
    nodes: int,
    degree: float,
    max_parents: int,
    target_parents: int | None,
    target: str | None,
    rng: np.random.Generator,
) -> Graph:
    if target not in (None, "Y"):
        raise InputError("A random graph's target is Y. Give a graph or a network to name another.")
    if target_parents is not None and not 0 <= target_parents < nodes:
        raise InputError(
            f"The target of {nodes} nodes has 0 to {nodes - 1} parents, not {target_parents}."
        )
    return graphs.random_graph(nodes, degree, max_parents, target_parents, rng)


def _choose_target(
    graph: Graph, name: str | None, parents: int | None, rng: np.random.Generator
) -> int:
    if name is not None or (parents is None and "Y" in graph.names):
        return graph.index("Y" if name is None else name)
    counts = np.array([len(family) for family in graph.parents])
    suitable = np.flatnonzero(counts > 0 if parents is None else counts == parents)
    if not len(suitable):
        wanted = "any" if parents is None else parents
        raise InputError(f"No node of the graph has {wanted} parents. Name the target.")
    return int(rng.choice(suitable))


def _appearance(
    mechanism: Mechanism, states: int, arbitrary_units: bool, rng: np.random.Generator
) -> Appearance:
    if not isinstance(mechanism, Additive):
        few = states <= len(ascii_lowercase)
        return Appearance(tuple(ascii_lowercase[:states] if few else numbered("s", states)))
    unit, origin = 10 ** rng.uniform(-3, 3), rng.uniform(-20, 20)
    return Appearance(offset=unit * origin, unit=unit) if arbitrary_units else Appearance()


def _column_order(graph: Graph, target: int) -> tuple[int, ...]:
    """By name, X2 before X10, with the target last. The causal order plays no part."""

    def key(node: int) -> tuple[bool, str, int, str]:
        name = graph.names[node]
        return node == target, name.rstrip("0123456789"), len(name), name

    return tuple(sorted(graph.observed, key=key))


def _assign(
    batches: int,
    environments: int | None,
    weights: Sequence[float] | None,
    rng: np.random.Generator,
) -> tuple[Floats, Integers]:
    """P(E) and each batch's environment. Without weights, the environments share batches evenly."""
    if weights is None:
        count = batches if environments is None else environments
        at_least("environments", count, 1)
        even = np.arange(batches) % count
        return np.full(count, 1 / count), rng.permutation(even) if count < batches else even
    chances = np.array(weights, float)
    if environments not in (None, len(chances)):
        raise InputError(f"{environments} environments need as many weights, not {len(chances)}.")
    if not (np.all(chances >= 0) and 0 < chances.sum() < np.inf):
        raise InputError("environment_weights must be finite, not negative and not all 0.")
    chances /= chances.sum()
    return chances, rng.choice(len(chances), batches, p=chances)
