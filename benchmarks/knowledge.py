"""What true knowledge gains, and what it costs when a tenth of it is wrong, beside GIES.

    python -m benchmarks.knowledge [--data DIR] [--tables N]

Every column with a known parent set is a target, and F1 pools the edges of `likely_parents`.
"""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gies
import networkx
import numpy as np
import pandas as pd
from gies.scores.gauss_int_l0_pen import GaussIntL0Pen

import firstcause
from benchmarks.accuracy.markdown import table
from benchmarks.accuracy.scoring import f1

FIRST_SEED = 1000
WRONG_SHARE = 0.1
GIES_PENALTIES = (1, 4, 16, 64)
"""Multiples of the Bayesian information criterion's. Each row takes its best in hindsight."""

Edges = list[tuple[str, str]]


@dataclass(frozen=True, eq=False)
class Case:
    frame: pd.DataFrame
    batch: str
    edges: Edges
    intervened: dict[str, list[str]]
    targets: list[str] | None = None

    @property
    def columns(self) -> list[str]:
        return [name for name in self.frame if name != self.batch]


def simulated(seed: int, **options: Any) -> Case:
    """Few shifts, so that the data alone leave directions open."""
    drawn = firstcause.simulate(
        nodes=8, batches=3, rows=300, shift_share=0.15, seed=seed, **options
    )
    shifts = drawn.truth.shifts
    acted_on = {b: [name for name in shifts if b in shifts[name]] for b in drawn.truth.environments}
    return Case(drawn.frame, "batch", drawn.truth.edges, acted_on)


def real(data: Path) -> Iterator[tuple[str, Case]]:
    def read(folder: str) -> tuple[pd.DataFrame, Edges]:
        edges = pd.read_csv(data / folder / "edges.csv").itertuples(index=False, name=None)
        return pd.read_csv(data / folder / "measurements.csv"), list(edges)

    frame, edges = read("light-tunnel")
    names = frame["environment"].unique()
    acted_on = {name: [name.rsplit("_", 1)[0]] for name in names if name != "reference"}
    sensors = sorted({effect for _, effect in edges})
    yield "Light tunnel", Case(frame, "environment", edges, acted_on, sensors)
    frame, edges = read("sachs-continuous")
    told = pd.read_csv(data / "sachs-continuous" / "batches.csv").dropna()
    acted_on = dict(zip(told["condition"], told["intervened"].str.split(";"), strict=True))
    yield "Sachs, continuous", Case(frame, "condition", edges, acted_on)


def tiers_of(case: Case) -> list[list[str]]:
    """At most three tiers, by depth in the true graph."""
    graph = networkx.DiGraph(case.edges)
    graph.add_nodes_from(case.columns)
    layers = [sorted(layer) for layer in networkx.topological_generations(graph)]
    parts = np.array_split(np.arange(len(layers)), min(3, len(layers)))
    return [[name for at in part for name in layers[at]] for part in parts]


def spoiled(case: Case, rng: np.random.Generator) -> dict[str, Any]:
    """A tenth of the columns in a wrong tier, and of the interventions on a wrong column."""

    def chosen(count: int) -> set[int]:
        return set(rng.permutation(count)[: int(WRONG_SHARE * count + rng.random())].tolist())

    tiers = tiers_of(case)
    level = {name: at for at, tier in enumerate(tiers) for name in tier}
    for at in chosen(len(level)) if len(tiers) > 1 else ():
        name = case.columns[at]
        level[name] = (level[name] + int(rng.integers(1, len(tiers)))) % len(tiers)
    pairs = [(batch, name) for batch, names in case.intervened.items() for name in names]
    wrong, acted_on = chosen(len(pairs)), {}
    for at, (batch, name) in enumerate(pairs):
        others = [each for each in case.columns if each not in case.intervened[batch]]
        acted_on.setdefault(batch, []).append(str(rng.choice(others)) if at in wrong else name)
    moved = [[name for name in level if level[name] == at] for at in range(len(tiers))]
    return {"tiers": moved, "intervened": acted_on}


def ours(case: Case, knowledge: dict[str, Any]) -> Edges:
    found = firstcause.discover_all(
        case.frame, case.targets, case.batch, "evidence", knowledge=knowledge
    )
    return [(cause, t) for t, result in found.results.items() for cause in result.likely_parents]


def by_gies(case: Case, intervened: dict[str, list[str]], penalty: float, logs: bool) -> Edges:
    """Its directed edges. It takes interventions but no tiers."""
    names, values = case.columns, case.frame[case.columns].to_numpy(float)
    values = np.log(values) if logs else values
    values, labels = (values - values.mean(axis=0)) / values.std(axis=0), case.frame[case.batch]
    parts = [values[labels == label] for label in labels.unique()]
    acted_on = [sorted({names.index(n) for n in intervened.get(b, [])}) for b in labels.unique()]
    # GIES refuses a column that is acted on in every batch, so the first is its reference.
    acted_on[0] = [at for at in acted_on[0] if not all(at in each for each in acted_on)]
    graph, _ = gies.fit(GaussIntL0Pen(parts, acted_on, penalty * np.log(len(values)) / 2))
    edges = [(names[a], names[b]) for a, b in np.argwhere((graph != 0) & (graph.T == 0))]
    return [edge for edge in edges if edge[1] in (case.targets or names)]


def row(title: str, cases: list[Case]) -> list[str]:
    rng = np.random.default_rng(0)
    told = [
        [{}, {"tiers": tiers}, {"intervened": acted_on}, {"tiers": tiers, "intervened": acted_on}]
        for tiers, acted_on in ((tiers_of(case), case.intervened) for case in cases)
    ]
    told = [[*true, spoiled(case, rng)] for true, case in zip(told, cases, strict=True)]
    pairs = list(zip(cases, told, strict=True))
    scores = [np.mean([f1(ours(c, each[at]), c.edges) for c, each in pairs]) for at in range(5)]
    positive = all((case.frame[case.columns] > 0).all(axis=None) for case in cases)
    settings = [(p, logs) for p in GIES_PENALTIES for logs in {False, positive}]

    def peer(at: int, setting: tuple[int, bool]) -> float:
        found = [by_gies(c, each[at]["intervened"], *setting) for c, each in pairs]
        return float(np.mean([f1(edges, c.edges) for edges, c in zip(found, cases, strict=True)]))

    best, setting = max((peer(3, setting), setting) for setting in settings)
    return [title, *(f"{score:.2f}" for score in (*scores, best, peer(4, setting)))]


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.knowledge", description=__doc__)
    parser.add_argument("--data", type=Path, metavar="DIR", help="holds the real data sets")
    parser.add_argument("--tables", type=int, default=20, metavar="N", help="a simulated row")
    options = parser.parse_args()
    seeds = range(FIRST_SEED, FIRST_SEED + options.tables)
    rows = [
        row(kind.title(), [simulated(seed, kind=kind) for seed in seeds])
        for kind in ("linear", "nonlinear")
        if seeds
    ]
    rows += [row(title, [case]) for title, case in real(options.data)] if options.data else []
    header = ["Tables", "None", "Tiers", "Interventions", "Both", "A tenth wrong"]
    print(table([*header, "GIES", "GIES, a tenth wrong"], rows))


if __name__ == "__main__":
    main()
