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

from benchmarks.accuracy.cases import Problem
from benchmarks.accuracy.graphs import Edges, boundary_in, compelled, parents_in
from benchmarks.accuracy.records import Answer

Answers = dict[str, Answer]

_SCORES = {
    "bdeu": "local_score_BDeu",
    "bic": "local_score_BIC_categorical",
    "cg": "local_score_cond_gauss",
    "dg": "local_score_degen_gauss",
}
_TESTS = {"bdeu": "gsq", "bic": "gsq", "cg": "cond_gauss", "dg": "degen_gauss"}
_GFCI_DEPTH = 3
_FLOP_RESTARTS = 20
_FLOP_MOST_INDICATORS = 30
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
        return _one_by_one(partial(boss, invariant=True), problem, setting)
    score, _, penalty = setting.partition(":")
    frame, forbidden = _coded(problem), _forbidden(problem, invariant)
    if frame[problem.batch].nunique() == 1:
        frame, forbidden = frame.drop(columns=problem.batch), []
    categorical = [name for name in problem.categorical if name in frame]
    found = andrey.boss(
        frame,
        score_func=_SCORES[score],
        lambda_value=float(penalty or 1),
        seed=0,
        categorical=categorical if score in ("cg", "dg") else None,
        knowledge=andrey.Knowledge(forbidden=forbidden),
    )
    edges = found.structure.oriented_edges()
    directed = [(str(a), str(b)) for a, b, mark in edges if mark == "directed"]
    undirected = [(str(a), str(b)) for a, b, mark in edges if mark != "directed"]
    return _read_graph(problem, directed, undirected)


def gfci(problem: Problem, setting: str) -> Answers:
    """`setting` is a score, its penalty and the tests' level, then `:invariant` to keep the batch
    off the target. An edge `a o-> b` names `a` as a parent, and `a <-> b` names neither."""
    import andrey

    score, penalty, alpha, *invariant = setting.split(":")
    if invariant and len(problem.targets) > 1:
        return _one_by_one(gfci, problem, setting)
    found = andrey.gfci(
        _coded(problem),
        score_func=_SCORES[score],
        lambda_value=float(penalty),
        indep_test=_TESTS[score],
        alpha=float(alpha),
        categorical=problem.categorical if score in ("cg", "dg") else None,
        max_depth=_GFCI_DEPTH,
        knowledge=andrey.Knowledge(forbidden=_forbidden(problem, bool(invariant))),
    )
    edges = [(str(a), str(b), mark) for a, b, mark in found.structure.oriented_edges()]
    arrows = ("directed", "partially_directed")
    directed = [(a, b) for a, b, mark in edges if mark in arrows]
    undirected = [(a, b) for a, b, mark in edges if mark not in (*arrows, "bidirected")]
    return _read_graph(problem, directed, undirected)


def flop(problem: Problem, setting: str) -> Answers:
    """`setting` says what becomes of the batch, then the penalty, such as `centred:2`.

    FLOP's restarts cannot be seeded, so its answer may vary from run to run.

    It takes no background knowledge. The batch is `pooled` (left out), `centred` (its means are
    subtracted), or given as `indicators`, a 0/1 column for each batch but the first. `contrasts`
    are those made uncorrelated, so that they meet as colliders in a column that shifts.
    """
    import flopsearch

    _refuse_unordered(problem)
    handling, penalty = setting.split(":")
    frame = _coded(problem)
    batch = frame.pop(problem.batch)
    names = list(frame.columns)
    if handling == "centred":
        frame -= frame.groupby(batch).transform("mean")
    elif handling != "pooled":
        if batch.nunique() > _FLOP_MOST_INDICATORS:
            raise Inapplicable("there are too many batches to give each a column")
        added = pd.get_dummies(batch, drop_first=True).to_numpy(float)
        if handling == "contrasts":
            added = np.linalg.svd(added - added.mean(axis=0), full_matrices=False).U
        frame = frame.join(pd.DataFrame(added, index=frame.index))
    values = frame.to_numpy(float)
    values = (values - values.mean(axis=0)) / values.std(axis=0)
    marks = flopsearch.flop(values, float(penalty), restarts=_FLOP_RESTARTS)
    marks = marks[: len(names), : len(names)]
    directed = [(names[i], names[j]) for i, j in np.argwhere(marks == 1)]
    undirected = [(names[i], names[j]) for i, j in np.argwhere(marks == 2) if i < j]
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

    _refuse_unordered(problem)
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
    "flop": Peer("FLOP", "flopsearch", flop),
    "gfci": Peer("GFCI", "andrey.search.gfci", gfci),
    "icp": Peer("ICP", "causalicp", icp),
    "cdnod": Peer("CD-NOD", "causallearn.search.ConstraintBased.CDNOD", cdnod),
    "hill-climbing": Peer("HC", "pgmpy.causal_discovery", hill_climbing),
}


def _one_by_one(run: Callable[[Problem, str], Answers], problem: Problem, setting: str) -> Answers:
    """A graph can hold only one target invariant, so each gets its own."""
    return {t: run(replace(problem, targets=[t]), setting)[t] for t in problem.targets}


def _refuse_unordered(problem: Problem) -> None:
    unordered = problem.frame.drop(columns=problem.batch).select_dtypes("category")
    if (unordered.nunique() > 2).any():
        raise Inapplicable("its linear model cannot take unordered categories")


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
