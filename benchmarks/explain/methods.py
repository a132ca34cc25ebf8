"""The methods that are compared. Each ranks the columns of an incident."""

from dataclasses import dataclass, field

import networkx
import numpy as np
import pandas as pd

import firstcause
from benchmarks.explain.incident import Incident


@dataclass(frozen=True)
class Ranking:
    columns: list[str]
    shares: dict[str, float] = field(default_factory=dict)
    intervals: dict[str, tuple[float, float]] = field(default_factory=dict)
    changed: bool = True
    sure: list[str] = field(default_factory=list)
    """The columns whose mechanism changed with a probability of 0.9 or more."""


def ours(incident: Incident) -> Ranking:
    knowledge = {"edges": incident.edges} if incident.told else None
    result = firstcause.explain(
        incident.frame, incident.target, "period", "incident", knowledge=knowledge
    )
    causes = result.causes
    intervals = dict(zip(causes.index, zip(causes.low, causes.high, strict=True), strict=True))
    shares = causes.share.dropna().to_dict()
    sure = list(causes.index[causes.p_changed >= 0.9])
    return Ranking(list(causes.index), shares, intervals, result.status == "changed", sure)


def z_score(incident: Incident, constants: bool) -> Ranking:
    """The changed rows' root mean square z-score, which sees a change of level or of spread."""
    before, after = incident.periods()
    scores = ((after - before.mean()) ** 2).mean() / (before.var() + 1e-18)
    return _by(scores * (constants | (before.nunique() > 1)))


def baro(incident: Incident, constants: bool) -> Ranking:
    """BARO's scorer, given the true start. It sees only rises, so each column is mirrored too.

    It drops a column that is constant in either period. To keep such `constants`, the changed rows
    are given twice, and every cell gets a tiny jitter.
    """
    from baro.root_cause_analysis import robust_scorer

    before, after = incident.periods()
    values = pd.concat([before, *[after] * (1 + constants)]).fillna(before.median()).dropna(axis=1)
    values += (
        constants
        * np.random.default_rng(0).normal(size=values.shape)
        * 1e-6
        * values.std().to_numpy()
    )
    mirrored = pd.concat([values.add_prefix("+"), -values.add_prefix("-")], axis=1)
    ranks = robust_scorer(mirrored, anomalies=[len(before)])["ranks"]
    return Ranking(list(dict.fromkeys(name[1:] for name in ranks)))


def dowhy_true(incident: Incident) -> Ranking:
    return _dowhy(incident, incident.edges)


def dowhy_learned(incident: Incident) -> Ranking:
    """The graph is one of those that PC finds in the baseline."""
    from causallearn.search.ConstraintBased.PC import pc

    before, _ = incident.periods()
    marks, graph = pc(before.to_numpy(), 0.01, show_progress=False).G.graph, networkx.DiGraph()
    graph.add_nodes_from(range(len(marks)))
    # Arrows go in first. The other links then follow a causal order of those.
    for a, b in np.argwhere((marks == -1) & (marks.T == 1)).tolist():
        if not networkx.has_path(graph, b, a):
            graph.add_edge(a, b)
    order = list(networkx.topological_sort(graph))
    links = [sorted(pair, key=order.index) for pair in np.argwhere(np.triu(marks)).tolist()]
    return _dowhy(incident, [(before.columns[a], before.columns[b]) for a, b in links])


def _dowhy(incident: Incident, edges: list[tuple[str, str]]) -> Ranking:
    """`distribution_change` with its defaults, on the target's ancestors, for the mean."""
    from dowhy import gcm

    gcm.config.disable_progress_bars()
    gcm.config.set_default_n_jobs(1)  # so that this process's CPU time is all of it
    gcm.util.general.set_random_seed(0)
    graph = networkx.DiGraph(edges)
    graph.add_node(incident.target)
    nodes = [incident.target, *sorted(networkx.ancestors(graph, incident.target))]
    before, after = (period[nodes] for period in incident.periods())
    model = gcm.ProbabilisticCausalModel(networkx.DiGraph(graph.subgraph(nodes)))
    gcm.auto.assign_causal_mechanisms(model, before)
    parts = pd.Series(
        gcm.distribution_change(
            model,
            before,
            after,
            incident.target,
            difference_estimation_func=lambda old, new: np.mean(new) - np.mean(old),
        )
    )
    return Ranking(_by(parts.abs()).columns, (parts / parts.sum()).to_dict())


def _by(scores: pd.Series) -> Ranking:
    return Ranking(list(scores.sort_values(ascending=False, kind="stable").index))
