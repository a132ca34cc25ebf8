"""The other packages, each behind one call: a problem and a setting in, an answer a target out.

Each is imported when it is first needed, since they belong to the `benchmark` extra.
"""

# mypy: disable-error-code="import-untyped, import-not-found"

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations

import numpy as np
import pandas as pd
from sklearn.linear_model import lars_path

from benchmarks.accuracy.cases import Edges, Problem, boundary_in, compelled, parents_in
from benchmarks.accuracy.records import Answer

Answers = dict[str, Answer]

_BOSS_SCORES = {
    "bdeu": "local_score_BDeu",
    "bic": "local_score_BIC_categorical",
    "cg": "local_score_cond_gauss",
    "dg": "local_score_degen_gauss",
}
_BINS = 5
_ICP_COLUMNS = 8


class Inapplicable(Exception):
    """The peer is not meant for this kind of problem. The message says why."""


@dataclass(frozen=True)
class Peer:
    title: str
    module: str
    """What to import before the clock starts."""
    run: Callable[[Problem, str], Answers]


def boss(problem: Problem, setting: str, *, invariant: bool) -> Answers:
    """`setting` is a score and its penalty, such as `bic:2`."""
    import andrey

    if invariant and len(problem.targets) > 1:
        # A graph can hold only one target invariant, so each gets its own.
        return {
            target: boss(replace(problem, targets=[target]), setting, invariant=True)[target]
            for target in problem.targets
        }
    score, _, penalty = setting.partition(":")
    found = andrey.boss(
        _coded(problem),
        score_func=_BOSS_SCORES[score],
        lambda_value=float(penalty or 1),
        seed=0,
        categorical=problem.categorical if score in ("cg", "dg") else None,
        knowledge=andrey.Knowledge(forbidden=_forbidden(problem, invariant)),
    )
    edges = found.structure.oriented_edges()
    directed = [(str(a), str(b)) for a, b, mark in edges if mark == "directed"]
    undirected = [(str(a), str(b)) for a, b, mark in edges if mark != "directed"]
    return _read_graph(problem, directed, undirected)


def hill_climbing(problem: Problem, setting: str) -> Answers:
    """`setting` is pgmpy's name for a score, then `:invariant` to keep the batch off the target."""
    from pgmpy.causal_discovery import ExpertKnowledge, HillClimbSearch

    score, _, invariant = setting.partition(":")
    frame = _coded(problem).astype(dict.fromkeys(problem.categorical, "category"))
    search = HillClimbSearch(
        scoring_method=score,
        expert_knowledge=ExpertKnowledge(forbidden_edges=_forbidden(problem, bool(invariant))),
        return_type="dag",
        show_progress=False,
    )
    found = list(search.fit(frame).causal_graph_.edges())
    # pgmpy's own CPDAG forgets that the batch is a root, and would lose directions that it found.
    edges = [edge for edge in found if problem.batch not in edge]
    shifts = {
        name: (problem.batch,) if (problem.batch, name) in found else ()
        for name in frame.columns.drop(problem.batch)
    }
    directed = compelled(edges, shifts)
    return _read_graph(problem, directed, [edge for edge in edges if edge not in directed])


def cdnod(problem: Problem, setting: str) -> Answers:
    """`setting` is a test and its level, such as `chisq:0.01`. Chi-squared bins any numbers."""
    from causallearn.search.ConstraintBased.CDNOD import cdnod as search

    test, alpha = setting.split(":")
    frame = _coded(problem)
    if test == "chisq":
        for name in frame.columns.difference(problem.categorical):
            frame[name] = pd.qcut(frame[name], _BINS, labels=False, duplicates="drop")
    batch = frame.pop(problem.batch).to_numpy(float)[:, None]
    found = search(frame.to_numpy(float), batch, float(alpha), test, show_progress=False)
    marks, names = found.G.graph, list(frame.columns)
    directed, undirected = [], []
    for i, j in combinations(range(len(names)), 2):
        if marks[i, j] != marks[j, i]:
            directed.append((names[i], names[j]) if marks[j, i] == 1 else (names[j], names[i]))
        elif marks[i, j]:
            undirected.append((names[i], names[j]))
    return _read_graph(problem, directed, undirected)


def icp(problem: Problem, setting: str) -> Answers:
    """`setting` is the level. Among many columns, the lasso first picks the ones to be tried."""
    import causalicp

    unordered = problem.frame.drop(columns=problem.batch).select_dtypes("category")
    if (unordered.nunique() > 2).any():
        raise Inapplicable("its linear model cannot take unordered categories")
    frame = _coded(problem)
    batch = frame.pop(problem.batch).to_numpy()
    values = ((frame - frame.mean()) / frame.std()).fillna(0.0).to_numpy(float)
    samples = [values[batch == label] for label in np.unique(batch)]
    names, answers = list(frame.columns), {}
    for target in problem.targets:
        place = names.index(target)
        others = np.delete(np.arange(len(names)), place)
        if len(others) > _ICP_COLUMNS:
            others = others[lars_path(values[:, others], values[:, place])[1][:_ICP_COLUMNS]]
        pool = others.tolist()
        sets = [set(some) for size in range(len(pool) + 1) for some in combinations(pool, size)]
        estimate = causalicp.fit(samples, place, alpha=float(setting), sets=sets).estimate
        answers[target] = Answer(sorted(names[i] for i in estimate or ()), boundary=None)
    return answers


PEERS = {
    "boss": Peer("BOSS", "andrey.search.boss", partial(boss, invariant=False)),
    "boss-invariant": Peer("BOSS-inv", "andrey.search.boss", partial(boss, invariant=True)),
    "icp": Peer("ICP", "causalicp", icp),
    "cdnod": Peer("CD-NOD", "causallearn.search.ConstraintBased.CDNOD", cdnod),
    "hill-climbing": Peer("HC", "pgmpy.causal_discovery", hill_climbing),
}


def _coded(problem: Problem) -> pd.DataFrame:
    """Categories as whole numbers, and numbers standardised."""
    return pd.DataFrame(
        {
            name: pd.factorize(column, sort=True)[0]
            if name in problem.categorical
            else (column - column.mean()) / column.std()
            for name, column in problem.frame.items()
        }
    )


def _forbidden(problem: Problem, invariant: bool) -> Edges:
    """Nothing causes the batch, and the batch does not act on an `invariant` target."""
    edges = [(name, problem.batch) for name in problem.frame.columns.drop(problem.batch)]
    return edges + [(problem.batch, target) for target in problem.targets if invariant]


def _read_graph(problem: Problem, directed: Edges, undirected: Edges) -> Answers:
    directed = [edge for edge in directed if problem.batch not in edge]
    links = [edge for edge in undirected if problem.batch not in edge]
    links += [(b, a) for a, b in links]
    return {
        target: Answer(
            parents=parents_in(directed, target),
            undecided=parents_in(links, target),
            boundary=sorted({*boundary_in(directed, target), *parents_in(links, target)}),
        )
        for target in problem.targets
    }
