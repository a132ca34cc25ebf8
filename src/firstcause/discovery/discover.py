"""The steps in order, from a typed table to an answer."""

from dataclasses import replace
from functools import cache

import numpy as np
from threadpoolctl import ThreadpoolController

from firstcause.answers.diagnostics import describe_jumps, diagnose
from firstcause.answers.effects import estimate_effects
from firstcause.answers.remarks import advise, describe_doubts, describe_handling
from firstcause.answers.result import Variable
from firstcause.answers.roles import judge_dynamics, judge_evidence
from firstcause.discovery.result import Discovery
from firstcause.discovery.settings import Settings
from firstcause.dynamics.reading import Dynamics
from firstcause.errors import InputError
from firstcause.evidence.dataset.dataset import Dataset, make_dataset
from firstcause.evidence.dataset.knowledge import Knowledge
from firstcause.evidence.evidence import Weigher
from firstcause.evidence.posterior import GraphPosterior
from firstcause.evidence.screening import MOST_CANDIDATES
from firstcause.progress import Progress, silent
from firstcause.tables.table import Table

_MOST_SUGGESTED = 8
_thread_pools = cache(ThreadpoolController)


def gather(table: Table, settings: Settings) -> Weigher:
    """What all the targets of `table` can share."""
    return Weigher(make_dataset(table, settings.max_rows))


def discover_table(
    table: Table,
    target: str,
    settings: Settings = Settings(),  # noqa: B008 (frozen)
    *,
    weigher: Weigher | None = None,
    progress: Progress = silent,
) -> Discovery:
    """The direct causes of `target`. `weigher`, if given, is what `gather` returned."""
    target = table.names[table.index(target)]
    # On matrices this small, more threads would only wait for each other.
    with _thread_pools().limit(limits=1, user_api="blas"):
        return _discover(table, target, settings, weigher or gather(table, settings), progress)


def _discover(
    table: Table, target: str, settings: Settings, weigher: Weigher, progress: Progress
) -> Discovery:
    dataset = weigher.dataset
    required, forbidden = _known(table, target, settings)
    knowledge = _knowledge(dataset, target, required, forbidden)
    dynamics = None
    if settings.method != "evidence":
        dynamics = _train(table, target, forbidden, settings, progress)

    shifts: dict[str, list[str]] = {}
    warnings, notes = list(table.warnings), list(table.notes)
    if dynamics is not None and settings.method == "dynamics":
        verdict = judge_dynamics(dynamics, weigher, target, required, forbidden)
    else:
        progress("Weighing the evidence", 0, 1)
        suggested = [dataset.place(name) for name in _suggested(dynamics)]
        evidence = weigher.weigh(dataset.place(target), knowledge, suggested)
        progress("Leaving each batch out", 0, 1)
        verdict = judge_evidence(dataset, evidence, target, table.batch_names)
        shifts = _shifts(table, dataset, evidence.posterior, target)
        warnings += diagnose(dataset, evidence, verdict, target, shifts[target])
        warnings += describe_jumps(dataset, table.rows)
        notes += describe_handling(table, dataset, verdict, target, len(evidence.leavable))

    zero = None if settings.method == "dynamics" else 0.0
    unrelated = Variable("", "unrelated", zero, zero, zero, p_confounded=zero)
    variables = [
        replace(
            verdict.variables.get(name, unrelated),
            name=name,
            learned_at=dynamics.learned_at[name] if dynamics else None,
        )
        for name in table.names
        if name != target
    ]
    parents = sorted(v.name for v in variables if v.role == "parent")
    changed_in = shifts.get(target, [])
    likely = [v.name for v in variables if (v.p_parent or 0) > 0.5 and v.name not in parents]
    estimates = estimate_effects(table, target, parents, likely, dataset.members, changed_in)
    warnings += estimates.warnings
    notes += estimates.notes
    sizes = np.bincount(table.batch, minlength=len(table.batch_names)).tolist()
    return Discovery(
        target=target,
        parents=parents,
        markov_boundary=sorted(v.name for v in variables if _in_boundary(v)),
        target_shifts_in=changed_in,
        indistinguishable=verdict.indistinguishable,
        shifts=shifts,
        dynamics=dynamics,
        advice=advise(target, verdict, shifts, len(sizes)),
        warnings=[*warnings, *describe_doubts(verdict, settings.method, len(sizes))],
        notes=notes,
        set_aside={column.name: column.reason for column in table.set_aside},
        batches=dict(zip(table.batch_names, sizes, strict=True)),
        environments=_environments(table, dataset),
        settings=settings.to_dict(),
        _variables=variables,
        _effects=estimates.effects,
        _edges=verdict.edges,
        _table=table,
    )


def _known(table: Table, target: str, settings: Settings) -> tuple[list[str], list[str]]:
    """The required and the forbidden parents, as the table spells them."""
    set_aside = {column.name for column in table.set_aside}
    required, forbidden = (
        sorted({table.names[table.index(name)] for name in names})
        for names in (settings.require, set(settings.forbid) - set_aside)
    )
    if target in required:
        raise InputError(f"The target {target!r} cannot cause itself. Take it out of --require.")
    if len(required) > MOST_CANDIDATES:
        raise InputError(
            f"At most {MOST_CANDIDATES} columns can be required, and {len(required)} were. "
            "Combine some of them into one column."
        )
    return required, [name for name in forbidden if name != target]


def _knowledge(
    dataset: Dataset, target: str, required: list[str], forbidden: list[str]
) -> Knowledge:
    """What is said of one dummy holds for its whole variable."""
    place, ruled_out = dataset.place(target), {dataset.place(name): name for name in forbidden}
    if len(dataset.columns) < 2:
        raise InputError(
            f"The other columns only spell out the same variable as {target}. Add possible causes."
        )
    for name in required:
        if (other := ruled_out.get(dataset.place(name))) == name:
            raise InputError(f"{name!r} is both required and forbidden. Choose one.")
        if other is not None or dataset.place(name) == place:
            raise InputError(
                f"{name!r} and {other or target!r} spell out one variable, so they share one role. "
                f"Take {name!r} out of --require."
            )
    return Knowledge(
        required=frozenset((dataset.place(name), place) for name in required),
        forbidden=frozenset((cause, place) for cause in ruled_out if cause != place),
    )


def _train(
    table: Table, target: str, forbid: list[str], settings: Settings, progress: Progress
) -> Dynamics:
    from firstcause.dynamics.training import read_dynamics  # JAX is slow to import

    return read_dynamics(
        table,
        target,
        seed=settings.seed,
        window=settings.window,
        threshold=settings.threshold,
        forbid=forbid,
        device=settings.device,
        progress=progress,
    )


def _suggested(dynamics: Dynamics | None) -> list[str]:
    """The columns that the row transformer learned, best first, and the next two in its ranking."""
    if dynamics is None:
        return []
    learned = {*dynamics.parents, *dynamics.boundary}
    ranked = sorted(dynamics.ranking, key=lambda name: name not in learned)
    return ranked[: min(len(learned) + 2, _MOST_SUGGESTED)]


def _shifts(
    table: Table, dataset: Dataset, posterior: GraphPosterior, target: str
) -> dict[str, list[str]]:
    """The batches in which each candidate's mechanism probably differs. The target comes first."""
    shifts: dict[str, list[str]] = {target: []}
    for variable, chances in zip(posterior.nodes, posterior.shifts.T, strict=True):
        differs = [table.batch_names[batch] for batch in sorted(dataset.batches.ids[chances > 0.5])]
        shifts |= {name: list(differs) for name in dataset.members[variable]}
    return shifts


def _environments(table: Table, dataset: Dataset) -> list[list[str]]:
    """A batch from which `max_rows` took no row stands alone."""
    labels = dict(zip(dataset.batches.ids.tolist(), dataset.environments.tolist(), strict=True))
    groups: dict[int, list[str]] = {}
    for batch, name in enumerate(table.batch_names):
        groups.setdefault(labels.get(batch, -1 - batch), []).append(name)
    return sorted(groups.values(), key=len, reverse=True)


def _in_boundary(variable: Variable) -> bool:
    if variable.role == "undecided" and variable.p_boundary is not None:
        return variable.p_boundary >= 0.5
    return variable.role != "unrelated"
