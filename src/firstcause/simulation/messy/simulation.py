"""`simulate(mess=...)`: the graph and the changes that the options ask for, in a messy table."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from string import ascii_lowercase

import numpy as np
import pandas as pd

from firstcause.core.errors import unknown_name
from firstcause.simulation.graphs import Graph
from firstcause.simulation.messy.recipe import COLUMN_KINDS, MESSES, Blueprint, Mess, make_recipe
from firstcause.simulation.messy.setting import BatchPlan, Setting
from firstcause.simulation.messy.world import direct_causes, draw_world, versions
from firstcause.simulation.model import CausalModel
from firstcause.simulation.simulation import Simulation, check_size, numbered, seeded
from firstcause.simulation.truth import Truth

_SHARES: dict[Mess, float] = {
    **dict.fromkeys(("curves", "outliers", "autocorrelation", "lags", "repeated"), 1.0),
    **dict.fromkeys(("products", "noisy-sensors", "missing", "drift"), 0.5),
    **dict.fromkeys((*COLUMN_KINDS, "recalibrated"), 0.3),
}
"""The share of the columns that have each kind, beside the target or one of its parents."""


@dataclass(frozen=True, eq=False)
class MessySimulation(Simulation):
    """`model` holds the graph and the rates of change. The mechanisms are those of `setting`."""

    setting: Setting

    def new_rows(self, rows: int = 1000, *, seed: int = 0) -> "MessySimulation":
        design, names = self.setting.design, list(self.truth.environments)
        check_size(len(names), rows, len(self.setting.recipe.edges))
        design = replace(design, sizes=np.full(len(names), rows))
        setting = replace(self.setting, design=design, seed=_seed(seed, "new rows"))
        return _draw(self.model, setting, self.truth.batch, names)

    def new_environments(
        self, batches: int = 1, rows: int = 1000, *, seed: int = 0
    ) -> "MessySimulation":
        recipe = self.setting.recipe
        check_size(batches, rows, len(recipe.edges))
        rng = seeded(seed, "new environments")
        model = self.model.with_environments(self.model.draw_changes(batches, rng), rng)
        design = _design(model, recipe, np.arange(batches), rows, _seed(seed, "new changes"))
        setting = replace(self.setting, design=design, seed=_seed(seed, "new environments"))
        return _draw(model, setting, self.truth.batch, numbered("new", batches))


def draw_messy(
    model: CausalModel,
    kinds: Sequence[str],
    batch: str,
    environment: Sequence[int],
    rows: int,
    seed: int,
) -> MessySimulation:
    """A batch of `rows` rows for each entry of `environment`."""
    for kind in kinds:
        if kind not in MESSES:
            raise unknown_name("kind of mess", kind, MESSES)
    recipe = _recipe(model, [kind for kind in MESSES if kind in kinds], seeded(seed, "mess"))
    design = _design(model, recipe, np.array(environment), rows, _seed(seed, "changes"))
    setting = Setting(recipe, design, _seed(seed, "rows"))
    return _draw(model, setting, batch, numbered("b", len(environment)))


def _recipe(model: CausalModel, kinds: list[Mess], rng: np.random.Generator) -> Blueprint:
    graph, nodes = model.graph, np.arange(len(model.graph.names))
    edges = np.array([np.isin(nodes, parents) for parents in graph.parents]).T
    shares = {kind: _SHARES.get(kind, 0.0) for kind in kinds}
    hidden = np.isin(nodes, list(graph.hidden))
    recipe = make_recipe(edges, hidden, shares, rng, target=model.target)
    # Only one kind of column can fall on the target. The others each take a column of their own.
    asked = [kind for kind in kinds if kind in COLUMN_KINDS]
    others = [kind for kind in asked if not recipe.has(kind, model.target)]
    for kind, node in zip(others, model.predictors, strict=False):
        for each in asked:
            recipe.mess[each][node] = each == kind
    if "feedback" in kinds and not recipe.feedback.any():
        recipe.feedback[model.target, list(graph.parents[model.target][-1:])] = True
    return recipe


def _design(
    model: CausalModel, recipe: Blueprint, environment: np.ndarray, rows: int, seed: int
) -> BatchPlan:
    changed = np.pad(model.versions > 0, ((0, 0), (0, len(recipe.edges) - len(model.mechanisms))))
    return BatchPlan(np.full(len(environment), rows), environment, changed, model.strength, seed)


def _seed(seed: int, purpose: str) -> int:
    return int(seeded(seed, purpose).integers(2**62))


def _draw(
    model: CausalModel, setting: Setting, batch: str, batch_names: list[str]
) -> MessySimulation:
    recipe, world, names = setting.recipe, draw_world(setting), list(model.graph.names)
    for node in range(len(names), len(recipe.edges)):
        stem = "formula" if recipe.has("formulas", node) else "sensor"
        names.append(next(f"{stem}{n}" for n in range(1, node + 2) if f"{stem}{n}" not in names))
    order = [*model.predictors, *range(len(model.graph.names), len(names)), model.target]
    labels = pd.Categorical.from_codes(setting.batch[world.rows], pd.Index(batch_names))
    frame = pd.DataFrame({batch: labels})
    for node in order:
        frame[names[node]] = world.columns[node]
        if states := world.states[node]:
            codes = np.nan_to_num(world.columns[node], nan=-1).astype(np.intp)
            frame[names[node]] = pd.Categorical.from_codes(
                codes, pd.Index([*ascii_lowercase[:states]])
            )

    def named(nodes: np.ndarray) -> list[str]:
        return [names[node] for node in order if nodes[node]]

    causes, target = direct_causes(recipe, recipe.edges), model.target
    hidden = {names[node]: causes[node] for node in sorted(model.graph.hidden)}
    parents = tuple(
        tuple(np.flatnonzero(each).tolist()) for each in (recipe.edges | recipe.feedback).T
    )
    boundary = Graph(tuple(names), parents, model.graph.hidden).markov_boundary(target)
    numbers = versions(setting)
    shifted = (numbers > 0) & (numbers != numbers[0]).any(axis=0)
    truth = Truth(
        target=names[target],
        batch=batch,
        parents=named(causes[:, target]),
        children=named(causes[target]),
        markov_boundary=[names[node] for node in order if node in boundary],
        edges=[(cause, names[node]) for node in order for cause in named(causes[:, node])],
        hidden={name: named(children) for name, children in hidden.items()},
        shifts={
            names[node]: np.array(batch_names)[shifted[:, node]].tolist()
            for node in (*order, *sorted(model.graph.hidden))
        },
        environments=dict(zip(batch_names, setting.design.environment.tolist(), strict=True)),
    )
    return MessySimulation(frame, truth, model, setting)
