"""The steps in order, from a typed table to an answer."""

from dataclasses import replace
from functools import cache

import numpy as np
from threadpoolctl import ThreadpoolController

from firstcause.core.column import Column
from firstcause.core.errors import InputError
from firstcause.core.knowledge import Pairs
from firstcause.core.progress import Progress, silent
from firstcause.core.table import Table
from firstcause.core.times import Times
from firstcause.discovery.answer import Answer, Variable
from firstcause.discovery.arrangement import without_background
from firstcause.discovery.constraints import resolve, roots_of
from firstcause.discovery.delays import advise_on_lags, choose_delays
from firstcause.discovery.diagnostics import describe_jumps, describe_memory, diagnose
from firstcause.discovery.disagreements import describe_disagreements, describe_reliance
from firstcause.discovery.effects import estimate_effects
from firstcause.discovery.experiments import rank_experiments
from firstcause.discovery.questions import choose_questions
from firstcause.discovery.remarks import advise, describe_doubts, describe_handling
from firstcause.discovery.roles import NAMED, judge_dynamics, judge_evidence
from firstcause.discovery.settings import Settings
from firstcause.dynamics.reading import Dynamics
from firstcause.evidence.dataset.dataset import Dataset, make_dataset
from firstcause.evidence.evidence import Weigher
from firstcause.evidence.lags import LaggedWeigher
from firstcause.evidence.posterior import GraphPosterior

_MOST_SUGGESTED = 8
_FOLLOWING_SHARE = 0.6
_thread_pools = cache(ThreadpoolController)


def gather(table: Table, settings: Settings) -> Weigher | LaggedWeigher:
    """What all the targets of `table` can share. Rows with memory look a step back unasked."""
    dataset = make_dataset(table, settings.max_rows, settings.lags)
    if table.times and table.series and not settings.lags and settings.method != "dynamics":
        following = np.mean(table.series.previous >= 0)
        if following > _FOLLOWING_SHARE and dataset.memory.any():
            dataset = make_dataset(table, settings.max_rows, 1)
    return LaggedWeigher(Weigher(dataset)) if dataset.lags else Weigher(dataset)


def discover_table(
    table: Table,
    target: str,
    settings: Settings = Settings(),  # noqa: B008 (frozen)
    *,
    weigher: Weigher | LaggedWeigher | None = None,
    progress: Progress = silent,
) -> Answer:
    """The direct causes of `target`. `weigher`, if given, is what `gather` returned."""
    target = table.names[table.index(target)]
    # On matrices this small, more threads would only wait for each other.
    with _thread_pools().limit(limits=1, user_api="blas"):
        return _discover(table, target, settings, weigher or gather(table, settings), progress)


def _discover(
    table: Table,
    target: str,
    settings: Settings,
    weigher: Weigher | LaggedWeigher,
    progress: Progress,
) -> Answer:
    dataset = weigher.dataset
    if len(dataset.columns) < 2:
        raise InputError(
            f"The other columns only spell out the same variable as {target}. Add possible causes."
        )
    knowledge, place = resolve(table, dataset, target, settings), dataset.place(target)
    required, forbidden = (
        _causes_of(dataset, target, e) for e in (knowledge.required, knowledge.forbidden)
    )
    dynamics = None
    if settings.method != "evidence" and not settings.lags:
        dynamics = _train(table, target, forbidden, settings, progress)

    shifts: dict[str, list[str]] = {}
    experiments, questions = [], []
    delays: dict[str, list[int]] = {}
    warnings, notes = list(table.warnings), list(table.notes)
    if dynamics is not None and settings.method == "dynamics" and isinstance(weigher, Weigher):
        verdict = judge_dynamics(dynamics, weigher, target, required, forbidden)
    else:
        progress("Weighing the evidence", 0, 1)
        suggested = [dataset.place(name) for name in _suggested(dynamics)]
        evidence = weigher.weigh(place, knowledge, suggested)
        progress("Leaving each batch out", 0, 1)
        verdict = judge_evidence(dataset, evidence, knowledge, target, table.batch_names)
        shifts = _shifts(table, dataset, evidence.posterior, target)
        if knowledge != knowledge.unaided():
            warnings += describe_disagreements(dataset, evidence, knowledge, table.batch_names)
            notes += describe_reliance(dataset, evidence, knowledge, place)
        stated = {
            table.batch_names[dataset.batches.ids[b]]
            for b, each in knowledge.intervened
            if each == place
        }
        unexplained = [batch for batch in shifts[target] if batch not in stated]
        warnings += diagnose(dataset, evidence, verdict, target, unexplained)
        roots = roots_of(table, dataset, settings)
        questions = choose_questions(dataset, evidence.posterior, knowledge, target)
        experiments = rank_experiments(dataset, evidence.posterior, place, roots)
        warnings += describe_memory(table, dataset, evidence.posterior.nodes, target)
        delays = choose_delays(dataset, evidence.posterior, target)
        warnings += describe_jumps(dataset, table.rows)
        notes += describe_handling(
            table, dataset, verdict, target, len(evidence.leavable), settings.max_rows
        )

    zero = None if settings.method == "dynamics" else 0.0
    unrelated = Variable("", "unrelated", zero, zero, zero, p_confounded=zero, p_linked=zero)
    variables = [
        replace(
            verdict.variables.get(name, unrelated),
            name=name,
            learned_at=dynamics.learned_at[name] if dynamics else None,
            lag=verdict.variables.get(name, unrelated).lag if settings.lags else None,
        )
        for name in table.names
        if name != target
    ]
    parents = sorted(v.name for v in variables if v.role == "parent")
    changed_in = shifts.get(target, [])
    likely = [v.name for v in variables if (v.p_parent or 0) > 0.5 and v.name not in parents]
    estimates = estimate_effects(
        table, target, parents, likely, dataset.members, changed_in, delays
    )
    warnings += estimates.warnings
    notes += estimates.notes
    sizes = np.bincount(table.batch, minlength=len(table.batch_names)).tolist()
    roles: dict[str, Times | Column | None] = {"time": table.times, "subject": table.subjects}
    change_points = []
    if table.times and table.series:
        change_points = [table.times.spell(each) for each in table.series.change_points]
    stated_settings = replace(settings, knowledge=settings.knowledge.about(target))
    return Answer(
        target=target,
        parents=parents,
        markov_boundary=sorted(v.name for v in variables if _in_boundary(v)),
        target_shifts_in=changed_in,
        indistinguishable=verdict.indistinguishable,
        shifts=shifts,
        dynamics=dynamics,
        advice=[
            *advise(target, verdict, shifts, len(sizes)),
            *advise_on_lags(verdict, settings.lags),
        ],
        warnings=[*warnings, *describe_doubts(verdict, settings.method, table)],
        notes=notes,
        set_aside={column.name: column.reason for column in table.set_aside},
        batches=dict(zip(table.batch_names, sizes, strict=True)),
        environments=_environments(table, dataset),
        settings=stated_settings.to_dict()
        | {role: c.name for role, c in roles.items() if c is not None},
        change_points=change_points,
        _variables=variables,
        _effects=estimates.effects,
        _edges=verdict.edges,
        _experiments=experiments,
        _links=estimates.effects,
        _questions=questions,
        _table=table,
        _delays=delays,
    )


def _causes_of(dataset: Dataset, target: str, edges: Pairs) -> list[str]:
    place = dataset.place(target)
    return sorted(
        name for cause, effect in edges if effect == place for name in dataset.members[cause]
    )


def _train(
    table: Table, target: str, forbid: list[str], settings: Settings, progress: Progress
) -> Dynamics:
    from firstcause.dynamics.training import read_dynamics  # JAX is slow to import

    return read_dynamics(
        without_background(table),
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
        differs = [table.batch_names[at] for at in sorted(dataset.batches.ids[chances >= NAMED])]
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
