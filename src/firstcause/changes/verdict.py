"""From the posterior to a status and ranked causes."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal

import networkx
import numpy as np
from scipy.special import expit

from firstcause.answers.account import Cause, Role
from firstcause.answers.result import Edge
from firstcause.changes.families import HOW
from firstcause.changes.posterior import ChangePosterior
from firstcause.changes.shares import attribute
from firstcause.changes.signals import Signals
from firstcause.evidence.arrays import Floats, Mask

_SURE = 0.9
_MOVED_NATS = np.log(20)
"""The log Bayes factor at which a column has moved, whatever the others did."""
_FELT = 1.0
"""In the target's standard deviations."""
_POSSIBLE = 0.1
_DOUBT = 0.15
_INTERVAL = (0.025, 0.975)
_MOST_PATHS = 6


@dataclass(frozen=True, eq=False)
class Verdict:
    changed: bool
    measure: Literal["mean", "spread"] | None
    causes: list[Cause]
    edges: list[Edge]
    """Those on the likeliest path from each leading cause to the target."""
    warnings: list[str]
    series: dict[str, tuple[Floats, Floats]]


def judge(
    signals: Signals,
    posterior: ChangePosterior,
    names: Sequence[str],
    units: Mapping[str, str],
    target: int | None,
    n_tried: int,
    rng: np.random.Generator,
) -> Verdict:
    """`n_tried` periods were compared to find this one, so it takes that much more evidence."""
    size = len(names)
    shown = [_shown_signal(signals, posterior, variable) for variable in range(size)]
    series = {name: _series(signals, signal) for name, signal in zip(names, shown, strict=True)}
    graph = _edge_chances(posterior)
    causes = [
        _describe(signals, posterior, graph, names, shown[at], series[name], units.get(name, ""))
        for at, name in enumerate(names)
    ]
    p_changed = np.exp(posterior.log_changed)
    sizes_if_changed = [
        weights @ np.log1p(family.parts.sum(axis=1))
        for weights, family in zip(posterior.if_changed, posterior.families, strict=True)
    ]
    strength = np.array(sizes_if_changed)
    moves = np.log1p([marginal.parts.sum() for marginal in posterior.marginals])
    # The graph may be wrong, so among unlikely causes the one that moved most comes first.
    suspicion = _DOUBT * (1 - p_changed) * (moves / (moves.max() + 1e-300)) ** 2
    reaching = np.ones_like(posterior.changed) if target is None else posterior.ancestors(target)
    found = (posterior.changed & reaching).any(axis=0).mean()
    changed = bool(1 - found < (1 - _SURE) / n_tried)
    if target is None:
        score = strength / (strength.max() + 1e-300) * p_changed.max() + suspicion
        ranked = [causes[at] for at in np.argsort(-score, kind="stable")]
        return Verdict(changed, None, _with_roles(ranked, changed), [], [], series)

    marginal = posterior.marginals[target]
    moved = marginal.log_bayes_factor[0] - np.log(n_tried)
    level, wider, _ = marginal.parts[0]
    measure: Literal["mean", "spread"] = "spread" if level < min(wider, 9) else "mean"
    effects = attribute(signals, posterior, reaching, shown[target], rng)
    parts = effects.mean if measure == "mean" else effects.variance
    sizes = effects.size / (effects.size.sum(axis=1, keepdims=True) + 1e-300)
    influence = found * sizes.sum(axis=0) / max(len(sizes), 1)
    p_reaches = _given(reaching, posterior.changed)
    shares: Sequence[Sequence[float | None]] = [[None] * 3] * size
    # A sure change upstream counts once it shows in the target, if only in some of the rows.
    felt = changed and (moved > 0 or np.median(effects.size.sum(axis=1)) > _FELT)
    if changed := bool(parts.sum()) and bool(felt or moved > _MOVED_NATS):
        shares = _shares(parts).tolist()
    for at, cause in enumerate(causes):
        own, least, most = shares[at]
        causes[at] = replace(cause, share=own, low=least, high=most, p_reaches=float(p_reaches[at]))
        if p_changed[at] > _POSSIBLE and p_reaches[at] > _POSSIBLE:
            path = _likeliest_path(posterior, at, target, reaching[at])
            causes[at] = replace(causes[at], path=[names[each] for each in path])
    score = influence + _DOUBT * p_changed * p_reaches + suspicion
    ranked = _with_roles([causes[at] for at in np.argsort(-score, kind="stable")], changed)
    leading = [cause for cause in ranked if cause.role in ("cause", "possible")][:_MOST_PATHS]
    edges = [
        Edge(a, b, float(graph[names.index(a), names.index(b)]), True)
        for a, b in dict.fromkeys(pair for cause in leading for pair in pairwise(cause.path))
    ]
    warnings = []
    if changed and measure == "mean":
        explained = parts.sum(axis=1).mean() / (marginal.level[0] @ _which(signals, shown[target]))
        if not 0.5 < explained < 2:
            warnings.append(
                f"The changed mechanisms add up to {explained:.0%} of the change that was seen in "
                f"{names[target]}. The shares split their part; the rest is drift or a poor fit."
            )
    return Verdict(changed, measure if changed else None, ranked, edges, warnings, series)


def _shares(parts: Floats) -> Floats:
    """(variable, share or an end of its interval), from the `parts` of each draw.

    A ratio is wild where a draw's parts nearly cancel, so such a draw counts for less.
    """
    totals = parts.sum(axis=1, keepdims=True) + 1e-300
    ratios, weights = parts / totals, (totals[:, 0] / (np.abs(parts).sum(axis=1) + 1e-300)) ** 2
    weights *= parts.any(axis=1)
    share = np.average(ratios, axis=0, weights=weights)
    low, high = np.quantile(ratios, _INTERVAL, axis=0, weights=weights, method="inverted_cdf")
    return np.column_stack([share, np.minimum(low, share), np.maximum(high, share)])


def _which(signals: Signals, signal: int) -> Mask:
    """The place of `signal` among its variable's."""
    return np.array(signals.of(int(signals.variable[signal]))) == signal


def _shown_signal(signals: Signals, posterior: ChangePosterior, variable: int) -> int:
    """Of a variable's classes, the one that rose most surely."""
    marginal = posterior.marginals[variable]
    return signals.of(variable)[np.abs(marginal.level[0] / marginal.level_error[0]).argmax()]


def _series(signals: Signals, signal: int) -> tuple[Floats, Floats]:
    values = signals.centre[signal] + signals.scale[signal] * signals.values[signal]
    before, after, _ = signals.split(signal)
    return values[before], values[after]


def _given(event: Mask, condition: Mask) -> Floats:
    """For each variable, the share of the draws with `condition` that have `event`, or of all."""
    weights = condition + 1e-9
    return np.asarray((event * weights).sum(axis=1) / weights.sum(axis=1))


def _edge_chances(posterior: ChangePosterior) -> Floats:
    chances = np.zeros((len(posterior.sets),) * 2)
    for effect, sets in enumerate(posterior.sets.tolist()):
        for chosen, count in Counter(sets).items():
            chances[list(posterior.families[effect].parents(chosen)), effect] += count
    return chances / posterior.sets.shape[1]


def _likeliest_path(posterior: ChangePosterior, start: int, end: int, draws: Mask) -> list[int]:
    """Among the `draws` that have a path, by the product of its edges' frequencies."""
    chances = _edge_chances(replace(posterior, sets=posterior.sets[:, draws]))
    graph = networkx.DiGraph()
    graph.add_node(start)
    graph.add_weighted_edges_from(
        (a, b, 0.01 - np.log(chances[a, b])) for a, b in np.argwhere(chances).tolist()
    )
    return list(networkx.dijkstra_path(graph, start, end))


def _describe(
    signals: Signals,
    posterior: ChangePosterior,
    graph: Floats,
    names: Sequence[str],
    signal: int,
    series: tuple[Floats, Floats],
    unit: str,
) -> Cause:
    """All that can be said without a target. The role says only whether the column moved."""
    variable, (before, after) = int(signals.variable[signal]), series
    family, weights = posterior.families[variable], posterior.if_changed[variable]
    weights, own = weights / weights.sum(), _which(signals, signal)
    p_changed = float(np.exp(posterior.log_changed[variable]))
    moved = expit(posterior.marginals[variable].log_bayes_factor[0] - _MOVED_NATS) > 0.5
    return Cause(
        name=names[variable],
        role="followed" if moved else "steady",
        p_changed=p_changed,
        share=None,
        low=None,
        high=None,
        how=HOW[(weights @ family.divergence).argmax()] if p_changed > _POSSIBLE else None,
        p_reaches=None,
        outcome=signals.classes[signal],
        before=float(before.mean()),
        after=float(after.mean()),
        sd_before=float(before.std()),
        sd_after=float(after.std()),
        shift=float(weights @ family.level @ own * signals.scale[signal]),
        spread_ratio=float(np.exp(weights @ np.log(family.spread) @ own / 2)),
        unit=unit,
        parents=[names[each] for each in np.flatnonzero(graph[:, variable] > 0.5)],
        path=[],
    )


def _with_roles(ranked: list[Cause], changed: bool) -> list[Cause]:
    def role(cause: Cause) -> Role:
        if cause.p_changed <= _POSSIBLE:
            return cause.role
        if cause.p_reaches is not None and cause.p_reaches < 0.5 and abs(cause.share or 0) < 0.1:
            return "elsewhere" if cause.p_changed > 0.5 else cause.role
        if cause.p_changed > 0.5 and (changed or cause.p_changed > _SURE):
            return "cause"
        return "possible"

    return [replace(cause, role=role(cause)) for cause in ranked]
