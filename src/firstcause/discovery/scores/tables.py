"""Scores for a categorical column with categorical parents, from Dirichlet-multinomial tables.

For counts n_k of the child's states under one parent configuration, with prior weights a_k,

    log P = log G(sum a) - log G(sum a + sum n) + sum_k [log G(a_k + n_k) - log G(a_k)].

A mechanism that shifts does so in one of two ways. Either some batches share a table and each of
the others has its own, or all batches scatter around a common table.
"""

from collections.abc import Sequence

import numpy as np

from firstcause.discovery.sample import Floats, Indices, Mask, Sample
from firstcause.discovery.scores.counts import Counts, Tally
from firstcause.discovery.scores.family import (
    NO_EVIDENCE,
    Family,
    FamilyScore,
    Shifts,
    log_prior_of_changed,
    log_products,
)
from firstcause.discovery.special import log_rising

PRIOR_COUNT = 0.7
"""The Dirichlet weight of each state."""
CONCENTRATIONS = (3.0, 12.0, 60.0)
"""How tightly scattered batches keep to the common table, as a number of rows."""
_SLIGHT = 30.0
"""Scatter tighter than this is drift; anything looser changes every batch."""
_CLEARLY_ALIKE = 5.0
_MOST_STEPS = 8
_LOG_PRIOR_OF_STORIES = np.log([0.5] + [0.5 / len(CONCENTRATIONS)] * len(CONCENTRATIONS))
_DRIFTS = (False, *(concentration > _SLIGHT for concentration in CONCENTRATIONS))


class TableScorer:
    """Scores many families at a time."""

    def __init__(self, sample: Sample) -> None:
        self._sample = sample
        self._tally: Tally | None = None

    def score(self, families: Sequence[Family]) -> list[FamilyScore]:
        """No family's rows may be empty or hold a gap."""
        if not families:
            return []
        columns = {c for each in families for c in (each.child, *each.parents, *each.whole)}
        if self._tally is None or not self._tally.covers(columns):
            self._tally = Tally(self._sample, sorted(columns))
        scores = [NO_EVIDENCE] * len(families)
        for places, counts in self._tally.count(families):
            for place, score in zip(places, self._score(counts), strict=True):
                scores[place] = score
        return scores

    def _score(self, counts: Counts) -> list[FamilyScore]:
        pooled = counts.by_configuration(counts.cells)
        steady = counts.by_family(self._evidence(pooled))
        if counts.n_batches == 1:
            return [FamilyScore(value, -np.inf, Shifts()) for value in steady.tolist()]
        margins = np.array([counts.by_batch(row) for row in counts.cells]).astype(np.intp)
        present = margins.sum(axis=0) > 0
        # An experiment that sets a column cuts it off from its parents in that batch.
        cut = self._evidence(margins)
        own = np.logaddexp(counts.by_batch(self._evidence(counts.cells)), cut) - np.log(2)
        differ = self._some_batches_differ(counts, pooled, own, present)
        scatter = _batches_scatter(counts, own, present)
        evidence = np.vstack([differ[0], scatter[0]]) + _LOG_PRIOR_OF_STORIES[:, None]
        shifting = np.where(present.sum(axis=1) > 1, np.logaddexp.reduce(evidence), -np.inf)
        alike = shifting > np.maximum(own.sum(axis=1) + _CLEARLY_ALIKE, steady)
        story = evidence.argmax(axis=0)
        changed = np.concatenate([differ[1][None], scatter[1]])[story, np.arange(len(story))]
        shifts = self._shifts(changed, story)
        return list(map(FamilyScore, steady.tolist(), shifting.tolist(), shifts, alike.tolist()))

    def _shifts(self, changed: Mask, stories: Indices) -> list[Shifts]:
        keys = list(zip(map(np.ndarray.tobytes, changed), stories.tolist(), strict=True))
        ids = self._sample.batches.ids
        shifts = {
            (mask, story): Shifts(
                frozenset(ids[np.frombuffer(mask, bool)].tolist()), _DRIFTS[story]
            )
            for mask, story in set(keys)
        }
        return [shifts[key] for key in keys]

    def _some_batches_differ(
        self, counts: Counts, pooled: Indices, own: Floats, present: Mask
    ) -> tuple[Floats, Mask]:
        """Evidence that some batches have their own table, and the best such set.

        Of the 2^B sets, this sums the nested ones met by taking the worst-fitting batches out of
        the shared table in turn. Each term is exact, so the sum is a lower bound.
        """
        stride = -(-counts.n_batches // _MOST_STEPS)
        leave_in_turn = [1] + [stride] * ((counts.n_batches - 3) // stride)
        families = np.arange(counts.n_families)
        # The first set is empty: every batch has its own table.
        sets, together = [np.zeros_like(present)], [np.zeros(counts.n_families)]
        shared, cells, evidence = present, counts.cells, self._evidence(pooled)
        for leaving in leave_in_turn if counts.n_batches > 2 else ():
            without = self._evidence(pooled.take(counts.configuration, axis=1) - cells)
            fit = counts.by_batch(evidence[counts.configuration] - without) - own
            order = np.where(shared, fit.round(8), np.inf).argsort(axis=1, kind="stable")
            shared = shared.copy()
            shared[families[:, None], order[:, :leaving]] = False
            cells = counts.cells * shared.ravel()[counts.slot]
            pooled = counts.by_configuration(cells)
            evidence = self._evidence(pooled)
            sets.append(shared)
            together.append(counts.by_family(evidence))
        changed = present & ~np.array(sets)
        n_changed, n_batches = changed.sum(axis=2), present.sum(axis=1)
        prior = log_prior_of_changed(n_changed, n_batches) + np.log(2 / 3)
        prior[n_batches - n_changed < 2] = -np.inf
        # A mechanism that differs everywhere is common, so it gets a third of the prior.
        prior[0] = np.log(1 / 3)
        value = np.array(together) + (own * changed).sum(axis=2) + prior
        return np.logaddexp.reduce(value), changed[value.argmax(axis=0), families]

    def _evidence(self, cells: Indices) -> Floats:
        """The formula above, with the states along the first axis."""
        most = self._sample.n_rows
        each = log_products(PRIOR_COUNT, most).take(cells).sum(axis=0)
        return np.asarray(each - log_products(PRIOR_COUNT * len(cells), most).take(cells.sum(0)))


def _batches_scatter(counts: Counts, own: Floats, present: Mask) -> tuple[Floats, Mask]:
    """Evidence that each batch's table is Dirichlet around a common one, bar a few outliers.

    Each batch is predicted from the ones before it, which keeps this a true probability. A batch
    of n rows tells as much about the common table as n / (1 + (n - 1) / (c + 1)) independent rows
    would, for concentration c. The first axis of both results is the concentration.
    """
    concentration = np.array(CONCENTRATIONS)[:, None]
    worth = counts.cells * ((concentration + 1) / (concentration + counts.rows))[:, None]
    earlier = worth.cumsum(axis=2)
    earlier -= worth
    earlier -= earlier.take(counts.first_entry[counts.configuration], axis=2)
    earlier += PRIOR_COUNT
    known = earlier.sum(axis=1)
    # The Dirichlet whose variance is the scatter's plus that of the common table's posterior.
    earlier *= (concentration / (known + concentration + 1))[:, None]
    near = _summed_log_rising(earlier, counts.cells, counts)
    near -= _summed_log_rising(earlier.sum(axis=1), counts.rows, counts)
    rate = 1 / (1 + np.maximum(present.sum(axis=1, keepdims=True), 4))
    near, far = near + np.log1p(-rate), own + np.log(rate)
    total = (np.logaddexp(near, far) * present).sum(axis=2)
    return total, present & ((far > near) | (concentration <= _SLIGHT)[:, None])


def _summed_log_rising(starts: Floats, steps: Indices, counts: Counts) -> Floats:
    """Sum log G(start + steps) - log G(start) into (concentration, family, batch)."""
    slots = np.broadcast_to(counts.slot, steps.shape).ravel()
    starts, steps = starts.reshape(len(starts), -1), steps.ravel()
    # Small batches and large families mostly have one row in a cell, or none.
    single, several = (steps == 1).nonzero()[0], (steps > 1).nonzero()[0]
    terms = np.hstack(
        [
            np.log(starts.take(single, axis=1)),
            log_rising(starts.take(several, axis=1), steps[several].astype(float)),
        ]
    )
    slots = slots[np.concatenate([single, several])]
    totals = [np.bincount(slots, row, counts.n_families * counts.n_batches) for row in terms]
    return np.reshape(totals, (len(starts), counts.n_families, counts.n_batches))
