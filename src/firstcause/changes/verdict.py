"""From the posterior and the scorer to a status and ranked causes."""

from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Literal

import numpy as np
from scipy.special import expit, softmax

from firstcause.changes.account import Cause, CopyGroup, Readings, Role
from firstcause.changes.assessment import Assessment
from firstcause.changes.candidates import cosines
from firstcause.changes.description import CLEAR, POSSIBLE, Describer, mean_moved
from firstcause.changes.incident import MOVED_NATS
from firstcause.changes.readings import find_readings
from firstcause.changes.scorers import Scorers
from firstcause.changes.shares import share_intervals
from firstcause.core.arrays import Floats, Mask
from firstcause.discovery.answer import Edge
from firstcause.discovery.questions import Question

_SURE = 0.9
_LEAST_TRUST = 0.3
_FELT = 1.0
"""In the target's standard deviations."""
_SMALL_SHARE = 0.1
_NEAR_COPY = 0.97
"""The least correlation of near copies, in the baseline and in the changed rows."""
_MOST_PATHS = 6


@dataclass(frozen=True, eq=False)
class Split:
    """What happened to the target."""

    changed: bool
    measure: Literal["mean", "spread"] | None = None
    parts: Floats | None = None
    """(draw, variable): each one's contribution to the `measure`, if the target changed."""
    change: dict[str, float] | None = None
    offsetting: list[str] = field(default_factory=list)
    questions: list[Question] = field(default_factory=list)
    readings: list[Readings] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True, eq=False)
class Judgement:
    split: Split
    causes: list[Cause]
    groups: list[CopyGroup]
    edges: list[Edge]
    """Those on the likeliest path from each leading cause to the target."""


def judge(describer: Describer, scorers: Scorers, n_tried: int) -> Judgement:
    """`n_tried` periods were compared to find this one, so it takes that much more evidence."""
    assessment, names = describer.assessment, describer.names
    incident, posterior = assessment.incident, assessment.posterior
    log_odds, scores = scorers["column"](assessment.features)
    # The scorer saw only simulations, so the posterior keeps a say in what did not change at all.
    doubt = np.log(np.minimum(_LEAST_TRUST + 2 * posterior.p_departed, 1))
    p_changed, stated = expit(log_odds + doubt), list(incident.acted_on)
    p_changed[stated] = np.maximum(p_changed, posterior.p_departed)[stated]
    causes = [describer.cause(at, float(p_changed[at])) for at in range(len(names))]
    # Leaving the baseline is not enough: some change must be more than routine.
    real = bool(p_changed.sum() > 0.5)
    if incident.target is None:
        split = Split(real and _is_sure(posterior.changed, n_tried))
    else:
        split = _split(describer, incident.target, p_changed, real, n_tried)
        causes = _towards_target(describer, incident.target, causes, split)

    scores = _ranked_by_size(scores, causes, assessment.features["own_size"])
    causes = [replace(c, p_root=p) for c, p in zip(causes, softmax(scores).tolist(), strict=True)]

    groups = []
    for members in _near_copies(assessment, np.argsort(-scores, kind="stable").tolist()):
        share = [None] * 3
        if split.parts is not None:
            inside = split.parts[:, members].sum(axis=1)
            pair = np.column_stack([inside, split.parts.sum(axis=1) - inside])
            share = share_intervals(pair)[0].tolist()
        total = min(float(p_changed[members].sum()), float(max(p_changed[members].max(), 0.99)))
        groups.append(CopyGroup([names[at] for at in members], total, *share))
        # A group ranks as one, and its members follow each other.
        scores[members] = np.logaddexp.reduce(scores[members]) - 1e-9 * np.arange(len(members))
        for at in members:
            causes[at] = replace(causes[at], group=names[members[0]])
    whole = {
        group.columns[0]: group.standing_for(causes[names.index(group.columns[0])])
        for group in groups
    }
    causes = [causes[at] for at in np.argsort(-scores, kind="stable")]
    causes = [replace(c, role=_role(whole.get(c.name, c), split.changed)) for c in causes]
    leading = [cause for cause in causes if cause.role in ("cause", "possible")][:_MOST_PATHS]
    edges = [
        Edge(a, b, float(describer.edges[names.index(a), names.index(b)]), True)
        for a, b in dict.fromkeys(pair for cause in leading for pair in pairwise(cause.path))
    ]
    return Judgement(split, causes, groups, edges)


def _ranked_by_size(scores: Floats, causes: list[Cause], own_sizes: Floats) -> Floats:
    """Columns that surely changed trade scores, so that the larger share or change comes first."""
    sure = [at for at, cause in enumerate(causes) if cause.p_changed > _SURE]
    sizes = [own_sizes[at] if (share := causes[at].share) is None else abs(share) for at in sure]
    ranked = scores.copy()
    ranked[np.array(sure, np.intp)[np.argsort(sizes)]] = np.sort(scores[sure])
    return ranked


def _split(describer: Describer, target: int, p_changed: Floats, real: bool, n_tried: int) -> Split:
    assessment, names = describer.assessment, describer.names
    incident, effects, signal = (
        assessment.incident,
        assessment.contributions,
        assessment.shown[target],
    )
    signals, marginal = incident.signals, incident.marginals[target]
    index, scale = signal - signals.starts[target], signals.scale[signal]
    level, error, wider = (
        each[0, index] for each in (marginal.level, marginal.level_error, marginal.spread)
    )
    reach = 2 * np.sqrt(error**2 + max(wider - 1, 0) / len(signals.rows.changed))
    ends = (level + reach * np.array([0, -1, 1])) * scale
    change = dict(zip(("size", "low", "high"), ends.tolist(), strict=True))
    if not effects.mean.any():
        return Split(False, change=change)

    means = effects.mean.mean(axis=0)
    strong = np.flatnonzero((p_changed > 0.5) & (means**2 > CLEAR * error**2))
    cancel = means[strong].max(initial=0) > 2 * abs(level) < -means[strong].min(initial=0)
    offsetting = [names[at] for at in strong[np.argsort(-means[strong])]] if cancel else []
    # A sure change upstream counts once it shows in the target, if only in some of the rows.
    moved = incident.evidence[target] - np.log(n_tried)
    shows = not cancel and (moved > 0 or np.median(effects.net_size) > _FELT)
    felt = shows and _is_sure(assessment.posterior.changed & assessment.reaching, n_tried)
    if not (real and (felt or moved > MOVED_NATS)):
        return Split(False, change=change, offsetting=offsetting)

    in_spread = not mean_moved(marginal, 0) and marginal.surprise[0, 1] > CLEAR
    parts, warnings = effects.variance if in_spread else effects.mean, []
    explained = np.median(parts.sum(axis=1)) / (level or np.nan)
    if not in_spread and not cancel and (explained < 0.5 or explained > 2):
        warnings.append(
            f"The changed mechanisms add up to {explained:.0%} of the change that was seen in "
            f"{names[target]}. The shares split their part; the rest is chance or a poor fit."
        )
    readings = find_readings(assessment, target, parts, names)
    measure: Literal["mean", "spread"] = "spread" if in_spread else "mean"
    return Split(True, measure, parts, change, offsetting, *readings, warnings)


def _towards_target(
    describer: Describer, target: int, causes: list[Cause], split: Split
) -> list[Cause]:
    assessment, found = describer.assessment, []
    shares = (
        [[None] * 3] * len(causes) if split.parts is None else share_intervals(split.parts).tolist()
    )
    means = (
        assessment.contributions.mean * assessment.incident.signals.scale[assessment.shown[target]]
    )
    for at, (cause, (share, low, high)) in enumerate(zip(causes, shares, strict=True)):
        chance = float(assessment.p_reaches[at])
        likely = min(cause.p_changed, chance) > POSSIBLE
        path = describer.path(at, target) if likely else []
        added = float(means[:, at].mean()) if split.changed or split.offsetting else None
        shared = replace(cause, share=share, low=low, high=high, contribution=added)
        found.append(replace(shared, p_reaches=chance, path=path))
    return found


def _near_copies(assessment: Assessment, ranked: list[int]) -> list[list[int]]:
    """Among the columns that moved. Row-to-row steps are compared, so that creep makes no copy."""
    incident, signals = assessment.incident, assessment.incident.signals
    free = [at for at in ranked if incident.moved[at] and at != incident.target]
    before, after = np.split(signals.values[assessment.shown[free]], [signals.n_baseline], axis=1)
    constant = signals.constant[assessment.shown[free]]
    usual = np.where(constant[:, None] & constant, cosines(after, True), cosines(np.diff(before)))
    alike = np.minimum(np.abs(usual), np.abs(cosines(after))) >= _NEAR_COPY
    groups, left = [], np.ones(len(free), bool)
    for first in range(len(free)):
        if left[first] and len(members := np.flatnonzero(alike[first] & left)) > 1:
            groups.append([free[each] for each in members])
            left[members] = False
    return groups


def _is_sure(changes: Mask, n_tried: int) -> bool:
    return bool(1 - changes.any(axis=0).mean() < (1 - _SURE) / n_tried)


def _role(cause: Cause, changed: bool) -> Role:
    stakes = abs(cause.share or 0), (cause.p_root or 0) / 2
    matters = changed and max(stakes) >= _SMALL_SHARE
    if cause.p_changed <= POSSIBLE and not matters:
        return cause.role
    if cause.p_reaches is not None and cause.p_reaches < 0.5:
        if not matters:
            return "elsewhere" if cause.p_changed > 0.5 else cause.role
        if abs(cause.share or 0) < _SMALL_SHARE:
            return "possible"
    return "cause" if cause.p_changed > (0.5 if changed else _SURE) else "possible"
