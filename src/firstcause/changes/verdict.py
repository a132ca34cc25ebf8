"""From the posterior to a status and ranked causes."""

from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Literal

import numpy as np

from firstcause.changes.account import Cause, Role
from firstcause.changes.description import MOVED_NATS, POSSIBLE, Describer
from firstcause.changes.posterior import ChangePosterior
from firstcause.changes.shares import attribute, share_intervals
from firstcause.core.arrays import Floats, Mask
from firstcause.discovery.answer import Edge

_SURE = 0.9
_FELT = 1.0
"""In the target's standard deviations."""
_SUSPICION = 0.15
_SMALL_SHARE = 0.1
_MOST_PATHS = 6


@dataclass(frozen=True, eq=False)
class Verdict:
    changed: bool
    causes: list[Cause]
    measure: Literal["mean", "spread"] | None = None
    edges: list[Edge] = field(default_factory=list)
    """Those on the likeliest path from each leading cause to the target."""
    warnings: list[str] = field(default_factory=list)


def judge_all(describer: Describer, n_tried: int) -> Verdict:
    """`n_tried` periods were compared to find this one, so it takes that much more evidence."""
    posterior = describer.posterior
    changed = _is_sure(posterior.changed, n_tried)
    pairs = zip(posterior.if_changed, posterior.families, strict=True)
    sizes = np.array([weights @ np.log1p(each.surprise.sum(axis=1)) for weights, each in pairs])
    scores = sizes / (sizes.max() + 1e-300) * posterior.p_changed.max()
    causes = [describer.cause(variable) for variable in range(len(scores))]
    return Verdict(changed, _ranked(causes, scores, posterior, changed))


def judge_target(
    describer: Describer, target: int, n_tried: int, rng: np.random.Generator
) -> Verdict:
    posterior, names = describer.posterior, describer.names
    marginal, (signal, place) = posterior.marginals[target], describer.shown(target)
    reaching = posterior.ancestors(target)
    acting = posterior.changed & reaching
    effects = attribute(describer.signals, posterior, reaching, signal, rng)
    level, wider, _ = marginal.surprise[0]
    measure: Literal["mean", "spread"] = "spread" if level < min(wider, 9) else "mean"
    parts, totals = effects.mean if measure == "mean" else effects.variance, effects.size.sum(1)

    moved = marginal.log_bayes_factor[0] - np.log(n_tried)
    # A sure change upstream counts once it shows in the target, if only in some of the rows.
    felt = _is_sure(acting, n_tried) and (moved > 0 or np.median(totals) > _FELT)
    changed = bool(parts.sum(axis=1).any() and (felt or moved > MOVED_NATS))
    shares = share_intervals(parts).tolist() if changed else [[None] * 3] * len(names)
    given = posterior.changed + 1e-9  # all draws stand in where none has a change
    p_reaches = (reaching * given).sum(axis=1) / given.sum(axis=1)
    causes = []
    for at, ((share, low, high), chance) in enumerate(zip(shares, p_reaches.tolist(), strict=True)):
        likely = min(posterior.p_changed[at], chance) > POSSIBLE
        path = describer.path(at, target, reaching[at]) if likely else []
        own = describer.cause(at)
        causes.append(replace(own, share=share, low=low, high=high, p_reaches=chance, path=path))

    influence = (effects.size / (totals[:, None] + 1e-300)).sum(axis=0) / max(len(totals), 1)
    scores = influence * acting.any(axis=0).mean() + _SUSPICION * posterior.p_changed * p_reaches
    causes = _ranked(causes, scores, posterior, changed)
    leading = [cause for cause in causes if cause.role in ("cause", "possible")][:_MOST_PATHS]
    edges = [
        Edge(a, b, float(describer.edges[names.index(a), names.index(b)]), True)
        for a, b in dict.fromkeys(pair for cause in leading for pair in pairwise(cause.path))
    ]
    warnings = []
    if changed and measure == "mean":
        explained = np.median(parts.sum(axis=1)) / (marginal.level[0, place] or np.nan)
        if explained < 0.5 or explained > 2:
            warnings.append(
                f"The changed mechanisms add up to {explained:.0%} of the change that was seen in "
                f"{names[target]}. The shares split their part; the rest is chance or a poor fit."
            )
    return Verdict(changed, causes, measure if changed else None, edges, warnings)


def _is_sure(changes: Mask, n_tried: int) -> bool:
    return bool(1 - changes.any(axis=0).mean() < (1 - _SURE) / n_tried)


def _ranked(
    causes: list[Cause], scores: Floats, posterior: ChangePosterior, changed: bool
) -> list[Cause]:
    """The graph may be wrong, so among unlikely causes the one that moved most comes first."""
    moves = np.log1p([marginal.surprise.sum() for marginal in posterior.marginals])
    suspicion = _SUSPICION * (1 - posterior.p_changed) * (moves / (moves.max() + 1e-300)) ** 2
    order = np.argsort(-scores - suspicion, kind="stable")
    return [replace(causes[at], role=_role(causes[at], changed)) for at in order]


def _role(cause: Cause, changed: bool) -> Role:
    matters = abs(cause.share or 0) >= _SMALL_SHARE
    if cause.p_changed <= POSSIBLE and not matters:
        return cause.role
    if cause.p_reaches is not None and cause.p_reaches < 0.5 and not matters:
        return "elsewhere" if cause.p_changed > 0.5 else cause.role
    return "cause" if cause.p_changed > (0.5 if changed else _SURE) else "possible"
