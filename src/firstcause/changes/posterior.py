"""The posterior over the graph and over which of its mechanisms departed from the baseline.

    P(G, C | rows) ~ prod_j prior(G_j) baseline(G_j) P(C_j) likelihood(changed rows | G_j, C_j)

Few mechanisms change at once, so a graph on which one change accounts for every column that moved
outweighs one that needs several. That is how an incident orients links that the baseline cannot.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np
from scipy import sparse
from scipy.special import expit, logit

from firstcause.changes.candidates import make_offers
from firstcause.changes.families import ParentSets, score_family, sets_to_test
from firstcause.changes.incident import Incident
from firstcause.changes.orders import CHAINS, draw, sample_orders, set_probabilities, subset_sums
from firstcause.changes.scorers import Scorers
from firstcause.core.arrays import Floats, Indices, Mask
from firstcause.core.progress import Progress, silent
from firstcause.evidence.averaging import IMPOSSIBLE

_LEAST_TRUST = 0.3
_STATED_PRIOR = 0.999
_OFTEN = 0.3
_LEAST_DOUBT = 0.06
_DIRECTION_TRUST = 0.5
"""The weight of the evidence for the direction of the target's links."""


@dataclass(frozen=True, eq=False)
class ChangePosterior:
    families: list[ParentSets]
    if_changed: list[Floats]
    """For each variable, the probability of each parent set together with a change."""
    keys: Floats
    """(variable, draw): numbers that rise along the order."""
    sets: Indices
    """(variable, draw): the parent set."""
    changed: Mask
    """(variable, draw)"""
    slack: Indices
    """(variable, draw): an index into `SLACKS`."""

    @cached_property
    def p_departed(self) -> Floats:
        """Of leaving the baseline in any way, which includes a gauge's routine creep."""
        return np.array([each.sum() for each in self.if_changed]).clip(0, 1)

    def parents(self, variable: int, sample: int) -> tuple[int, ...]:
        return self.families[variable].parents(int(self.sets[variable, sample]))

    @cached_property
    def edges(self) -> tuple[Indices, Indices, Mask]:
        """Each possible edge's cause, its effect, and the draws that have it."""
        causes, effects, present = list[int](), list[int](), list[Mask]()
        for effect, (family, sets) in enumerate(zip(self.families, self.sets, strict=True)):
            causes += [*family.required, *family.offered]
            effects += [effect] * (len(causes) - len(effects))
            present += [np.ones((len(family.required), CHAINS), bool)]
            present += [family.holds[sets].T]
        return np.array(causes, np.intp), np.array(effects, np.intp), np.vstack(present)

    def passed_along(self, values: Floats, upstream: bool) -> Floats:
        """(variable, draw): the sum of `values` over each variable's children, or its parents."""
        causes, effects, present = self.edges
        ends, starts = (causes, effects) if upstream else (effects, causes)
        cells = np.ones(len(ends)), (ends, np.arange(len(ends)))
        gather = sparse.csr_array(cells, (len(self.families), len(ends)))
        return np.asarray(gather @ (present * values[starts]))

    def related(self, variable: int, upstream: bool) -> Mask:
        """(variable, draw): its ancestors, or its descendants. It counts as its own."""
        found = np.zeros(self.sets.shape, bool)
        found[variable] = True
        while (new := (self.passed_along(found * 1.0, upstream) > 0) & ~found).any():
            found |= new
        return found


def infer_changes(
    incident: Incident, scorers: Scorers, rng: np.random.Generator, progress: Progress = silent
) -> ChangePosterior:
    signals, size, target = incident.signals, incident.size, incident.target
    moved = set(signals.of(*np.flatnonzero(incident.moved).tolist()))
    families, graphs = list[ParentSets](), list[Floats]()
    for variable, offer in enumerate(make_offers(incident, scorers)):
        progress("Testing each mechanism", variable, size)
        holds = sets_to_test(signals, variable, offer.required, offer.offered, incident.moved)
        used = np.asarray(holds.any(axis=0))
        offered, family = list(compress(offer.offered, used)), incident.marginals[variable]
        if offer.required or offered:
            family = score_family(signals, variable, offer.required, offered, holds[:, used], moved)
        families.append(family)
        graphs.append(family.baseline + holds @ offer.log_odds)
    # Before the rows are seen, it is as likely as not that nothing changed.
    prior = np.full(size, 1 - 0.5 ** (1 / size))
    prior[list(incident.acted_on)] = _STATED_PRIOR
    # Where rows have memory, feedback and shared drifts mislead the baseline about the order.
    sampler = _Sampler(families, graphs, logit(prior), max(signals.independence, _LEAST_TRUST), rng)
    found, log_evidence = sampler.sample(np.zeros((size, size), bool))
    if target is None:
        return found

    start = 0
    for ruled_out, always in _rival_readings(incident, found, target):
        other, log_evidence_if_so = sampler.sample(ruled_out)
        lead = max(log_evidence - log_evidence_if_so, 0)
        doubt = max(expit(-_DIRECTION_TRUST * np.sqrt(lead)), _LEAST_DOUBT)
        count = round(CHAINS * (doubt if always else expit(-_DIRECTION_TRUST * lead)))
        found, start = _mix(found, other, range(start, start + count)), start + count
    return found


def _rival_readings(
    incident: Incident, found: ChangePosterior, target: int
) -> list[tuple[Mask, bool]]:
    """The edges that each rules out, and whether it keeps a share however well `found` fits.

    To blame the target is to rely on the direction of its links, which real tables often get
    wrong. So it may have no effects, or its changed cause may be none. To blame only its causes is
    to rely on one change fitting better than two, which can be chance.
    """
    blamed, (causes, effects, present) = found.changed[target], found.edges
    followers = found.related(target, upstream=False)[incident.moved & ~incident.is_target]
    free = (effects == target) & np.isin(causes, found.families[target].offered)
    fed = (present & found.changed[causes] & blamed).mean(axis=1) * free
    readings = np.zeros((3, incident.size, incident.size), bool)
    readings[0, target] = (blamed & followers.any(axis=0)).mean() >= 0.5
    readings[1, causes[fed >= max(fed.max(initial=0), _OFTEN)], target] = True
    if not readings.any():
        carries = free & incident.moved[causes] & (present.mean(axis=1) > 0.5)
        readings[2, causes[carries], target] = True
    return [(each, index < 2) for index, each in enumerate(readings) if each.any()]


@dataclass(frozen=True, eq=False)
class _Sampler:
    families: list[ParentSets]
    graphs: list[Floats]
    """For each variable and parent set, the log prior plus the baseline's score."""
    prior_odds: Floats
    trust: float
    """The weight of the baseline in the choice of an order."""
    rng: np.random.Generator

    def sample(self, ruled_out: Mask) -> tuple[ChangePosterior, float]:
        """Draws, and the log evidence. `ruled_out` is (cause, effect): the edges to leave out."""
        rng, log_odds, log_weights, sums = self.rng, [], [], []
        parts = zip(self.families, self.graphs, self.prior_odds, ruled_out.T, strict=True)
        for family, graph, prior, barred in parts:
            log_odds.append(family.log_bayes_factor + prior)
            weights = graph + family.likelihood[:, 0] + np.logaddexp(0, log_odds[-1])
            excluded = family.holds[:, barred[list(family.offered)]].any(axis=1)
            log_weights.append(np.where(excluded, IMPOSSIBLE, weights))
            allowed = np.where(excluded, IMPOSSIBLE, graph)
            sums.append(subset_sums(family, log_weights[-1]))
            sums[-1] -= (1 - self.trust) * subset_sums(family, allowed)
        keys, log_evidence = sample_orders(self.families, sums, rng)

        if_changed = []
        sets, changed, slack = np.zeros((3, *keys.shape), np.intp)
        for at, family in enumerate(self.families):
            chances = set_probabilities(keys, at, family, log_weights[at])
            if_changed.append(chances.mean(axis=0) * expit(log_odds[at]) + 1e-300)
            sets[at] = draw(np.log(chances + 1e-300), rng)
            changed[at] = rng.random(CHAINS) < expit(log_odds[at][sets[at]])
            slack[at] = draw(np.log(family.slack[sets[at], changed[at]] + 1e-300), rng)
        found = ChangePosterior(self.families, if_changed, keys, sets, changed > 0, slack)
        return found, log_evidence


def _mix(first: ChangePosterior, second: ChangePosterior, chains: range) -> ChangePosterior:
    """The draws of those `chains` come from `second`."""
    taken, share = np.isin(np.arange(CHAINS), chains), len(chains) / CHAINS
    pairs = zip(first.if_changed, second.if_changed, strict=True)
    names = "keys", "sets", "changed", "slack"
    draws = [np.where(taken, getattr(second, name), getattr(first, name)) for name in names]
    return ChangePosterior(first.families, [(1 - share) * a + share * b for a, b in pairs], *draws)
