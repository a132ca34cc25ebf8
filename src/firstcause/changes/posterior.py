"""The posterior over the graph and over which of its mechanisms changed.

    P(G, C | rows) ~ prod_j prior(G_j) baseline(G_j) P(C_j) likelihood(changed rows | G_j, C_j)

Few mechanisms change at once, so a graph on which one change accounts for every column that moved
outweighs one that needs several. That is how an incident orients links that the baseline cannot.
"""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit, logit

from firstcause.changes.candidates import make_offers, weigh_edges
from firstcause.changes.families import Family, score_family
from firstcause.changes.orders import CHAINS, draw, sample_orders, set_probabilities, subset_sums
from firstcause.changes.signals import Signals
from firstcause.core.arrays import Floats, Indices, Mask
from firstcause.core.knowledge import Knowledge
from firstcause.core.progress import Progress
from firstcause.evidence.averaging import members
from firstcause.evidence.evidence import Weigher

_MOST_WEIGHED = 12
"""Of the variables that moved most, so many get a neighbourhood from the pair transformer."""
_MOST_JUDGED = 150
"""So many are offered parents."""
_LEAST_TRUST = 0.3
_STATED_PRIOR = 0.999


@dataclass(frozen=True, eq=False)
class ChangePosterior:
    families: list[Family]
    marginals: list[Family]
    """Each variable with no parents: whether it moved at all."""
    if_changed: list[Floats]
    """For each variable, the probability of each parent set together with a change."""
    keys: Floats
    """(variable, draw): numbers that rise along the order."""
    sets: Indices
    """(variable, draw): the parent set."""
    changed: Mask
    """(variable, draw)"""
    slack: Indices
    """(variable, draw): a place in `SLACKS`."""

    @cached_property
    def p_changed(self) -> Floats:
        return np.array([each.sum() for each in self.if_changed]).clip(0, 1)

    def parents(self, variable: int, sample: int) -> tuple[int, ...]:
        return self.families[variable].parents(int(self.sets[variable, sample]))

    def ancestors(self, target: int) -> Mask:
        """(variable, draw): whether a path leads from it to `target`, which counts as its own."""
        found = np.zeros(self.sets.shape, bool)
        found[target] = True
        for sample, order in enumerate(np.argsort(-self.keys, axis=0).T.tolist()):
            for variable in order:
                if found[variable, sample]:
                    found[list(self.parents(variable, sample)), sample] = True
        return found


def infer_changes(
    signals: Signals,
    weigher: Weigher,
    knowledge: Knowledge,
    target: int | None,
    acted_on: Collection[int],
    rng: np.random.Generator,
    progress: Progress,
) -> ChangePosterior:
    """`acted_on` are the variables that the user says were intervened on in the changed rows."""
    size = len(weigher.dataset.columns)
    marginals = [score_family(signals, variable) for variable in range(size)]
    evidence = np.array([each.log_bayes_factor[0] for each in marginals])
    first = [*acted_on, *([] if target is None else [target])]
    judged = np.argsort(-(evidence + 1e9 * np.isin(np.arange(size), first)), kind="stable")
    n_weighed = np.clip(len(first) + np.count_nonzero(evidence > 0), 1, _MOST_WEIGHED)
    edges = weigh_edges(weigher, knowledge, judged[:n_weighed], progress)
    offers = make_offers(
        signals,
        weigher.associations,
        edges,
        knowledge,
        judged[:_MOST_JUDGED],
        expit(evidence),
        target,
    )
    families = []
    for variable, offer in enumerate(offers):
        progress("Testing each mechanism", variable, size)
        alone = not offer.required and not offer.offered
        parents = offer.required, offer.offered
        families.append(marginals[variable] if alone else score_family(signals, variable, *parents))

    # Before the rows are seen, it is as likely as not that nothing changed.
    prior = np.full(size, 1 - 0.5 ** (1 / size))
    prior[list(acted_on)] = _STATED_PRIOR
    graphs, log_weights, log_odds = [], [], []
    for family, offer, chance in zip(families, offers, prior, strict=True):
        log_odds.append(family.log_bayes_factor + logit(chance))
        graphs.append(family.baseline + members(len(offer.offered)) @ offer.log_odds)
        log_weights.append(graphs[-1] + family.likelihood[:, 0] + np.logaddexp(0, log_odds[-1]))
    # Where rows have memory, feedback and shared drifts mislead the baseline about the order.
    distrust = 1 - max(signals.independence, _LEAST_TRUST)
    pairs = zip(log_weights, graphs, strict=True)
    sums = [subset_sums(whole) - distrust * subset_sums(part) for whole, part in pairs]
    keys = sample_orders(families, sums, rng)

    if_changed = []
    sets, changed, slack = np.zeros((3, size, CHAINS), np.intp)
    for at, family in enumerate(families):
        chances = set_probabilities(keys, at, family, log_weights[at])
        if_changed.append(chances.mean(axis=0) * expit(log_odds[at]) + 1e-300)
        sets[at] = draw(np.log(chances + 1e-300), rng)
        changed[at] = rng.random(CHAINS) < expit(log_odds[at][sets[at]])
        slack[at] = draw(np.log(family.slack[sets[at], changed[at]] + 1e-300), rng)
    return ChangePosterior(families, marginals, if_changed, keys, sets, changed > 0, slack)
