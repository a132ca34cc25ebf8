"""The steps in order, from a typed table to an answer."""

from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from firstcause.core.arrays import Mask
from firstcause.core.column import Column
from firstcause.core.errors import InputError
from firstcause.core.knowledge import Knowledge, Pairs
from firstcause.core.progress import Progress, silent
from firstcause.core.table import Table
from firstcause.core.times import Times
from firstcause.discovery.advice import advise, unsettable
from firstcause.discovery.answer import LIKELY, Answer, Edge, Variable
from firstcause.discovery.arrangement import without_background
from firstcause.discovery.constraints import resolve, roots_of
from firstcause.discovery.delays import choose_delays
from firstcause.discovery.derived import without_derived
from firstcause.discovery.diagnostics import describe_jumps, describe_memory, diagnose
from firstcause.discovery.disagreements import (
    describe_disagreements,
    describe_reliance,
    describe_stated_bias,
)
from firstcause.discovery.experiments import Experiment, rank_experiments
from firstcause.discovery.links import size_links
from firstcause.discovery.questions import Question, choose_questions
from firstcause.discovery.remarks import describe_doubts, describe_handling
from firstcause.discovery.roles import NAMED, Verdict, judge_dynamics, judge_evidence
from firstcause.discovery.settings import Settings
from firstcause.dynamics.reading import Dynamics
from firstcause.evidence.dataset.dataset import Dataset, make_dataset
from firstcause.evidence.evidence import Evidence, Weigher
from firstcause.evidence.lags import LaggedEvidence, LaggedWeigher
from firstcause.evidence.posterior import GraphPosterior

_MOST_SUGGESTED = 8
_FOLLOWING_SHARE = 0.6
_MOSTLY_OBSERVED = 0.8
"""Below this share, the rows that lack the target are left out. Filled in, they overstate links."""
_thread_pools = cache(ThreadpoolController)


def gather(table: Table, settings: Settings, among: Mask | None = None) -> Weigher | LaggedWeigher:
    """What all the targets of `table` can share. Rows with memory look a step back unasked."""
    dataset = make_dataset(table, settings.max_rows, settings.lags, among)
    if table.times and table.series and not settings.lags and settings.method != "dynamics":
        following = np.mean(table.series.previous >= 0)
        if following > _FOLLOWING_SHARE and dataset.memory.any():
            dataset = make_dataset(table, settings.max_rows, 1, among)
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
    observed = table.columns[table.index(target)].observed
    among = observed if observed.mean() < _MOSTLY_OBSERVED else None
    # On matrices this small, more threads would only wait for each other.
    with _thread_pools().limit(limits=1, user_api="blas"):
        if weigher is None or among is not None:
            weigher = gather(table, settings, among)
        knowledge = resolve(table, weigher.dataset, target, settings)
        weighed = without_derived(
            table, target, partial(_precedes, weigher.dataset, knowledge, target)
        )
        if weighed is not table:
            weigher = gather(weighed, settings, among)
            knowledge = resolve(weighed, weigher.dataset, target, settings)
        answer = _discover(weighed, target, settings, weigher, knowledge, progress)
    return answer if weighed is table else _with_derived(answer, table)


def _precedes(dataset: Dataset, knowledge: Knowledge, target: str, first: str, second: str) -> bool:
    """Dummies of one variable, and the ends of required edges, are never taken to be derived."""
    one, other = dataset.index(first), dataset.index(second)
    required = first != target and bool(knowledge.neighbours(one))
    return one == other or required or (other, one) in knowledge.forbidden


def _with_derived(answer: Answer, table: Table) -> Answer:
    """The columns of `table` that the evidence did not see, as children."""
    judged = {variable.name: variable for variable in answer._variables}
    derived = [name for name in table.names if name not in (answer.target, *judged)]
    sure, zero = (None, None) if answer.settings["method"] == "dynamics" else (1.0, 0.0)
    child = Variable("", "child", zero, sure, sure, p_confounded=zero, p_linked=sure)
    judged |= {name: replace(child, name=name) for name in derived}
    return replace(
        answer,
        markov_boundary=sorted([*answer.markov_boundary, *derived]),
        set_aside={column.name: column.reason for column in table.set_aside},
        _variables=[judged[name] for name in table.names if name in judged],
        _edges=[*answer._edges, *(Edge(answer.target, name, sure, True) for name in derived)],
        _table=table,
    )


@dataclass(frozen=True)
class _Judgement:
    """What a method concludes. The method dynamics gives only a verdict."""

    verdict: Verdict
    shifts: dict[str, list[str]] = field(default_factory=dict)
    delays: dict[str, list[int]] = field(default_factory=dict)
    questions: list[Question] = field(default_factory=list)
    experiments: list[Experiment] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def _discover(
    table: Table,
    target: str,
    settings: Settings,
    weigher: Weigher | LaggedWeigher,
    knowledge: Knowledge,
    progress: Progress,
) -> Answer:
    dataset = weigher.dataset
    if len(dataset.columns) < 2:
        raise InputError(
            f"The other columns only spell out the same variable as {target}. Add possible causes."
        )
    required, forbidden = (
        _causes_of(dataset, target, e) for e in (knowledge.required, knowledge.forbidden)
    )
    fixed = unsettable(dataset, knowledge, roots_of(table, dataset, settings))
    dynamics = None
    if settings.method != "evidence" and not settings.lags:
        dynamics = _train(table, target, forbidden, settings, progress)
    if dynamics is not None and settings.method == "dynamics" and isinstance(weigher, Weigher):
        found = _Judgement(judge_dynamics(dynamics, weigher, target, required, forbidden))
    else:
        progress("Weighing the evidence", 0, 1)
        suggested = [dataset.index(name) for name in _suggested(dynamics)]
        evidence = weigher.weigh(dataset.index(target), knowledge, suggested)
        progress("Leaving each batch out", 0, 1)
        found = _judge(table, dataset, evidence, knowledge, target, settings, fixed)

    verdict, shifted = found.verdict, found.shifts.get(target, [])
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
    progress("Sizing the links", 0, 1)
    estimates = size_links(
        table,
        target,
        variables,
        dataset,
        knowledge,
        shifted=shifted,
        delays=found.delays,
        edges=verdict.edges,
    )
    doubts = describe_doubts(verdict, settings.method, table)
    doubts += describe_stated_bias(settings.knowledge, target, estimates.held)
    sizes = np.bincount(table.batch, minlength=len(table.batch_names)).tolist()
    change_points = []
    if table.times and table.series:
        change_points = [table.times.spell(each) for each in table.series.change_points]
    return Answer(
        target=target,
        parents=parents,
        markov_boundary=sorted(v.name for v in variables if _in_boundary(v)),
        target_shifts_in=shifted,
        indistinguishable=verdict.indistinguishable,
        shifts=found.shifts,
        dynamics=dynamics,
        advice=advise(dataset, knowledge, verdict, target, fixed),
        warnings=[*table.warnings, *found.warnings, *estimates.warnings, *doubts],
        notes=[*table.notes, *found.notes, *estimates.notes],
        set_aside={column.name: column.reason for column in table.set_aside},
        batches=dict(zip(table.batch_names, sizes, strict=True)),
        environments=_environments(table, dataset),
        settings=_recorded(settings, table, target),
        change_points=change_points,
        _variables=variables,
        _effects=[effect for effect in estimates.effects if effect.parent in parents],
        _edges=verdict.edges,
        _experiments=found.experiments,
        _links=estimates.effects,
        _questions=found.questions,
        _table=table,
        _delays=found.delays,
        _held=estimates.held,
        _left_out=estimates.left_out,
    )


def _judge(
    table: Table,
    dataset: Dataset,
    evidence: Evidence | LaggedEvidence,
    knowledge: Knowledge,
    target: str,
    settings: Settings,
    fixed: set[int],
) -> _Judgement:
    posterior, index = evidence.posterior, dataset.index(target)
    verdict = judge_evidence(dataset, evidence, knowledge, target, table.batch_names)
    shifts = _shifts(table, dataset, posterior, target)
    warnings, notes = [], []
    if knowledge != knowledge.unaided():
        warnings += describe_disagreements(dataset, evidence, knowledge, table.batch_names)
        notes += describe_reliance(dataset, evidence, knowledge, index)
    acted_on = [dataset.batches.ids[b] for b, each in knowledge.intervened if each == index]
    stated = {table.batch_names[batch] for batch in acted_on}
    warnings += diagnose(dataset, evidence, target, [b for b in shifts[target] if b not in stated])
    warnings += describe_memory(table, target, dataset)
    warnings += describe_jumps(dataset, table.rows)
    notes += describe_handling(
        table, dataset, verdict, target, len(evidence.optional_batches), settings.max_rows
    )
    return _Judgement(
        verdict=verdict,
        shifts=shifts,
        delays=choose_delays(dataset, posterior, target),
        questions=choose_questions(dataset, posterior, knowledge, target),
        experiments=rank_experiments(dataset, posterior, index, fixed),
        warnings=warnings,
        notes=notes,
    )


def _recorded(settings: Settings, table: Table, target: str) -> dict[str, Any]:
    roles: dict[str, Times | Column | None] = {"time": table.times, "subject": table.subjects}
    roles["event"] = table.event
    stated = replace(settings, knowledge=settings.knowledge.about(target))
    return stated.to_dict() | {role: c.name for role, c in roles.items() if c is not None}


def _causes_of(dataset: Dataset, target: str, edges: Pairs) -> list[str]:
    index = dataset.index(target)
    return sorted(
        name for cause, effect in edges if effect == index for name in dataset.members[cause]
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
        return variable.p_boundary >= LIKELY
    return variable.role != "unrelated"
