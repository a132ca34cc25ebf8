"""The four steps in order, from a typed table to an answer."""

from dataclasses import replace
from importlib import import_module

import numpy as np

from firstcause.discovery.checks import check
from firstcause.discovery.dynamics_reading import Dynamics
from firstcause.discovery.effects import estimate_effects
from firstcause.discovery.evidence import weigh
from firstcause.discovery.graphs import Question
from firstcause.discovery.remarks import advise, describe_doubts, describe_handling
from firstcause.discovery.resources import for_small_arrays
from firstcause.discovery.result import Discovery, Variable
from firstcause.discovery.sample import FEWEST_ROWS_A_BATCH, arrange, information
from firstcause.discovery.scores.local import LocalScores
from firstcause.discovery.screening import MOST_CANDIDATES
from firstcause.discovery.settings import Settings
from firstcause.discovery.verdict import judge_dynamics, judge_evidence
from firstcause.errors import InputError
from firstcause.progress import Progress, silent
from firstcause.tables.table import Table

_MOST_ROWS = 200_000
_MOST_ROWS_IF_APPROXIMATE = 10_000
"""Regressions and the scatter of tiny batches are never exactly right. More rows would mostly make
their misfit significant."""
_RARE = 0.5
_MOST_SUGGESTED = 8


def gather(table: Table, settings: Settings) -> LocalScores:
    """The statistics of `table`, which all of its targets can share."""
    numeric = any(column.is_numeric for column in table.columns)
    if numeric:
        import_module("scipy.linalg")  # so that `for_small_arrays` finds its threads
    tiny_batches = table.n_rows <= FEWEST_ROWS_A_BATCH * len(table.batch_names)
    most = settings.max_rows or (
        _MOST_ROWS_IF_APPROXIMATE if numeric or tiny_batches else _MOST_ROWS
    )
    return LocalScores(arrange(table, most))


@for_small_arrays()
def discover_table(
    table: Table,
    target: str,
    settings: Settings = Settings(),  # noqa: B008 (frozen)
    *,
    scores: LocalScores | None = None,
    progress: Progress = silent,
) -> Discovery:
    """The direct causes of `target`. `scores`, if given, is what `gather` returned."""
    scores = scores or gather(table, settings)
    names = scores.sample.names
    question = _question(table, names, target, settings)
    target = names[question.target]
    worth = information(table.columns[table.index(target)])
    if worth < _RARE and settings.max_rows is None and scores.sample.n_rows < table.n_rows:
        more = round(scores.sample.n_rows / max(worth, _RARE / 5))
        scores = gather(table, replace(settings, max_rows=more))
    dynamics = None
    if settings.method != "evidence" and len(names) > 1:
        dynamics = _train(table, target, [names[c] for c in question.forbidden], settings, progress)

    shifts: dict[str, list[str]] = {}
    warnings: list[str] = []
    if dynamics is not None and settings.method == "dynamics":
        verdict = judge_dynamics(dynamics, scores, question)
        target_moves = False
    else:
        evidence = weigh(scores, question, [names.index(n) for n in _suggested(dynamics)], progress)
        progress("Checking the answer", 0, 1)
        verdict = judge_evidence(evidence, table.batch_names)
        for name, shift in zip(evidence.names, evidence.average.shifts, strict=True):
            shifts[name] = [table.batch_names[batch] for batch in sorted(shift.changed)]
        warnings = check(evidence, shifts[target])
        target_moves = any(evidence.average.shifts[0])

    zero = None if settings.method == "dynamics" else 0.0
    variables = [
        replace(
            verdict.variables.get(name, Variable(name, "unrelated", zero, zero, zero)),
            learned_at=dynamics.learned_at[name] if dynamics else None,
        )
        for name in table.names
        if name != target
    ]
    parents = sorted(v.name for v in variables if v.role == "parent")
    sizes = np.bincount(table.batch, minlength=len(table.batch_names)).tolist()
    return Discovery(
        target=target,
        parents=parents,
        markov_boundary=sorted(v.name for v in variables if _in_boundary(v)),
        target_shifts_in=shifts.get(target, []),
        indistinguishable=verdict.indistinguishable,
        shifts=shifts,
        dynamics=dynamics,
        advice=advise(target, verdict, shifts, len(sizes)),
        warnings=[*table.warnings, *warnings, *describe_doubts(verdict, settings, len(sizes))],
        notes=describe_handling(table, scores.sample.n_rows, verdict, settings),
        set_aside={column.name: column.reason for column in table.set_aside},
        batches=dict(zip(table.batch_names, sizes, strict=True)),
        settings=settings.to_dict(),
        _variables=variables,
        _effects=estimate_effects(table, target, parents, target_moves),
        _edges=verdict.edges,
        _table=table,
    )


def _question(table: Table, names: list[str], target: str, settings: Settings) -> Question:
    def place(name: str) -> int:
        return names.index(table.columns[table.index(name)].name)

    set_aside = {column.name for column in table.set_aside}
    required = sorted({place(name) for name in settings.require})
    forbidden = sorted({place(name) for name in settings.forbid if name not in set_aside})
    if both := set(required) & set(forbidden):
        raise InputError(f"{names[min(both)]!r} is both required and forbidden. Choose one.")
    if place(target) in required:
        raise InputError(f"The target {target!r} cannot cause itself. Take it out of --require.")
    if len(required) > MOST_CANDIDATES:
        raise InputError(
            f"At most {MOST_CANDIDATES} columns can be required, and {len(required)} were. "
            "Combine some of them into one column."
        )
    return Question(
        place(target), tuple(required), tuple(c for c in forbidden if c != place(target))
    )


def _train(
    table: Table, target: str, forbid: list[str], settings: Settings, progress: Progress
) -> Dynamics:
    from firstcause.discovery.dynamics import read_dynamics  # JAX is slow to import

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
    """The columns that the transformer learned, best first, and the next two in its ranking."""
    if dynamics is None:
        return []
    learned = {*dynamics.parents, *dynamics.boundary}
    ranked = sorted(dynamics.ranking, key=lambda name: name not in learned)
    return ranked[: min(len(learned) + 2, _MOST_SUGGESTED)]


def _in_boundary(variable: Variable) -> bool:
    if variable.role == "undecided" and variable.p_boundary is not None:
        return variable.p_boundary >= 0.5
    return variable.role != "unrelated"
