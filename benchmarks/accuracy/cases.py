"""One table of a family: the problem that methods see, and the truth that they do not."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

import firstcause
from benchmarks.accuracy.families import FAMILIES, Family
from benchmarks.accuracy.graphs import boundary_in, compelled, parents_in
from benchmarks.accuracy.messy.system import BATCH, TARGET
from benchmarks.accuracy.messy.tables import SYSTEMS, draw
from firstcause import InputError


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
    """The parents that the true graph and the true shifts orient. None for real data.

    That oracle sees hidden causes too, and reads every column exactly, so it is generous.
    """
    environments: dict[str, int] | None = None
    """Each batch's environment, in the family that is scored on them."""


Case = tuple[Problem, dict[str, Expected]]
"""The problem, and the truth for each of its targets."""


def simulated_table(family: str, seed: int) -> tuple[pd.DataFrame, str, str, list[str]]:
    """The frame, its target, its batch column and the true parents."""
    problem, truth = load_case(FAMILIES[family], seed, None)
    (target,) = problem.targets
    return problem.frame, target, problem.batch, truth[target].parents


def load_case(family: Family, seed: int, data: Path | None) -> Case:
    files = public_files(family, data)
    if family.is_real:
        return _measured(family, *files)
    if family.name in SYSTEMS:
        return _drawn(family, seed)
    return _simulated(family, seed, files[seed % len(files)] if files else None)


def public_files(family: Family, data: Path | None) -> list[Path]:
    """The files that `family` reads, checked to exist."""
    names = [f"networks/{name}.bif" for name in family.networks]
    if family.is_real:
        names = [f"{family.folder}/measurements.csv", f"{family.folder}/edges.csv"]
    paths = []
    for name in names:
        if data is None or not (data / name).is_file():
            raise InputError(
                f"The family {family.name} needs {name}. Pass the folder that holds it as --data, "
                "or choose other families with --families."
            )
        paths.append(data / name)
    return paths


def _measured(family: Family, measurements: Path, graph: Path) -> Case:
    frame, known = (
        pd.read_csv(measurements).drop(columns="time", errors="ignore"),
        pd.read_csv(graph),
    )
    edges = list(zip(known["from"], known["to"], strict=True))
    targets = [name for name in frame.columns if name != family.batch]
    if family.roots_are_inputs:
        targets = [name for name in targets if parents_in(edges, name)]
    categorical = list(frame.columns) if family.kind == "categorical" else [family.batch]
    truth = {t: Expected(parents_in(edges, t), boundary_in(edges, t)) for t in targets}
    return Problem(frame, family.batch, targets, categorical), truth


def _drawn(family: Family, seed: int) -> Case:
    drawn = draw(family.name, seed)
    frame, system = drawn.frame, drawn.system
    oriented = compelled(system.edges, {name: node.shifts for name, node in system.nodes.items()})
    environments = dict(zip(frame[BATCH].cat.categories, system.environment.tolist(), strict=True))
    expected = Expected(
        sorted(system.parents),
        [name for name in boundary_in(system.edges + system.other_edges, TARGET) if name in frame],
        [name for name in parents_in(oriented, TARGET) if name in frame],
        environments if family.name == "environments" else None,
    )
    binary = [name for name in frame.columns if frame[name].nunique() == 2]
    return Problem(frame, BATCH, [TARGET], [BATCH, *binary]), {TARGET: expected}


def _simulated(family: Family, seed: int, network: Path | None) -> Case:
    drawn = firstcause.simulate(kind=family.kind, network=network, seed=seed, **family.keywords)
    truth = drawn.truth
    hidden = [(cause, child) for cause, children in truth.hidden.items() for child in children]
    shifts = {name: tuple(batches) for name, batches in truth.shifts.items()}
    oriented = parents_in(compelled([*truth.edges, *hidden], shifts), truth.target)
    identified = [name for name in oriented if name in truth.parents]
    expected = Expected(sorted(truth.parents), sorted(truth.markov_boundary), identified)
    categorical = list(drawn.frame.select_dtypes("category").columns)
    return Problem(drawn.frame, truth.batch, [truth.target], categorical), {truth.target: expected}
