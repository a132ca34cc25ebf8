"""One table of a family: the problem that methods see, and the truth that they do not."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from benchmarks.accuracy.families import Family
from firstcause.discovery.orientation import compelled_parents, members
from firstcause.errors import InputError
from firstcause.simulation.generate import simulate
from firstcause.simulation.simulation import Simulation

Edges = list[tuple[str, str]]


@dataclass(frozen=True, eq=False)
class Problem:
    frame: pd.DataFrame
    batch: str
    targets: list[str]
    categorical: list[str]
    """The columns that hold categories, the batch among them."""


@dataclass(frozen=True)
class Expected:
    parents: list[str]
    boundary: list[str]
    identified: list[str] | None = None
    """The parents that the true graph and the true shifts orient. None for real data."""


def load_case(family: Family, seed: int, data: Path | None) -> tuple[Problem, dict[str, Expected]]:
    """The problem, and the truth for each of its targets."""
    files = public_files(family, data)
    if family.batch is not None:
        frame, known = map(pd.read_csv, files)
        edges = list(zip(known["from"], known["to"], strict=True))
        targets = [name for name in frame.columns if name != family.batch]
        if family.roots_are_inputs:
            targets = [name for name in targets if parents_in(edges, name)]
        categorical = list(frame.columns) if family.kind == "categorical" else [family.batch]
        truth = {t: Expected(parents_in(edges, t), boundary_in(edges, t)) for t in targets}
        return Problem(frame, family.batch, targets, categorical), truth

    network = files[seed % len(files)] if files else None
    drawn = simulate(kind=family.kind, network=network, seed=seed, **family.keywords)
    told = drawn.truth
    categorical = list(drawn.frame.select_dtypes("category").columns)
    expected = Expected(sorted(told.parents), sorted(told.markov_boundary), _identified(drawn))
    return Problem(drawn.frame, told.batch, [told.target], categorical), {told.target: expected}


def public_files(family: Family, data: Path | None) -> list[Path]:
    """The files that `family` reads, checked to exist."""
    names = [f"networks/{name}.bif" for name in family.networks]
    if family.is_real:
        names = [f"{family.name}/measurements.csv", f"{family.name}/edges.csv"]
    paths = []
    for name in names:
        if data is None or not (data / name).is_file():
            raise InputError(
                f"The family {family.name} needs {name}. Pass the folder that holds it as --data, "
                "or choose other families with --families."
            )
        paths.append(data / name)
    return paths


def parents_in(edges: Iterable[tuple[str, str]], node: str) -> list[str]:
    return sorted(cause for cause, effect in edges if effect == node)


def boundary_in(edges: Edges, node: str) -> list[str]:
    """The parents and children of `node`, and its children's other parents."""
    children = {effect for cause, effect in edges if cause == node}
    spouses = {cause for cause, effect in edges if effect in children}
    return sorted({*parents_in(edges, node), *children, *spouses} - {node})


def compelled(edges: Edges, shifts: Mapping[str, tuple[str, ...]]) -> Edges:
    """The edges that colliders and shifts orient. `shifts` has an entry for every node."""
    names = list(shifts)
    masks = [sum(1 << names.index(p) for p in parents_in(edges, name)) for name in names]
    fixed = compelled_parents(masks, list(shifts.values()), [0] * len(names))
    return [
        (names[p], name) for name, mask in zip(names, fixed, strict=True) for p in members(mask)
    ]


def _identified(drawn: Simulation) -> list[str]:
    """With a hidden cause the oracle sees that column too, so its ceiling is generous."""
    truth = drawn.truth
    hidden = [(cause, child) for cause, children in truth.hidden.items() for child in children]
    shifts = {name: tuple(batches) for name, batches in truth.shifts.items()}
    oriented = parents_in(compelled([*truth.edges, *hidden], shifts), truth.target)
    return [name for name in oriented if name in truth.parents]
