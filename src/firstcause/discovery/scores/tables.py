"""Scores for a categorical column with categorical parents, from Dirichlet-multinomial tables.

For counts n_k of the child's states under one parent configuration, with prior weights a_k,

    log P = log G(sum a) - log G(sum a + sum n) + sum_k [log G(a_k + n_k) - log G(a_k)].

A mechanism that shifts does so in one of two ways. Either some batches share a table and each of
the others has its own, or all batches scatter around a common table.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import gammaln

from firstcause.discovery.sample import Floats, Indices, Mask, Sample
from firstcause.discovery.scores.counts import Counts, count
from firstcause.discovery.scores.family import FamilyScore, Parents, Shifts, log_prior_of_changed

PRIOR_COUNT = 0.7
"""The Dirichlet weight of each state."""
CONCENTRATIONS = (3.0, 12.0, 60.0)
"""How tightly scattered batches keep to the common table, as a number of rows."""
_SLIGHT = 30.0
"""Scatter tighter than this is drift; anything looser changes every batch."""
_CLEARLY_ALIKE = 5.0
_MOST_STEPS = 8
_ENTRIES_AT_ONCE = 2_000_000


class TableScorer:
    """Scores many families of one child at a time."""

    def __init__(self, sample: Sample) -> None:
        self._sample = sample
        self._rising: dict[float, Floats] = {}

    def score(
        self, child: int, requests: Sequence[tuple[Parents, Mask | None]]
    ) -> list[FamilyScore]:
        """One score for each (parents, rows). No request's rows may be empty or hold a gap."""
        at_once = max(1, _ENTRIES_AT_ONCE // self._sample.n_rows)
        scores = []
        for start in range(0, len(requests), at_once):
            scores += self._score(count(self._sample, child, requests[start : start + at_once]))
        return scores

    def _score(self, counts: Counts) -> list[FamilyScore]:
        steady = counts.by_family(self._evidence(counts.by_configuration(counts.cells)))
        if counts.n_batches == 1:
            return [FamilyScore(float(value), -np.inf, Shifts()) for value in steady]
        margins = np.stack([counts.by_batch(row) for row in counts.cells]).astype(np.intp)
        present = margins.sum(axis=0) > 0
        # An experiment that sets a column cuts it off from its parents in that batch.
        cut = self._evidence(margins)
        own = np.logaddexp(counts.by_batch(self._evidence(counts.cells)), cut) - np.log(2)
        stories = [
            self._some_batches_differ(counts, own, present),
            *(self._batches_scatter(counts, own, present, tight) for tight in CONCENTRATIONS),
        ]
        weights = np.log([0.5] + [0.5 / len(CONCENTRATIONS)] * len(CONCENTRATIONS))
        evidence = np.stack([value for value, _ in stories]) + weights[:, None]
        shifting = np.where(present.sum(axis=1) > 1, np.logaddexp.reduce(evidence), -np.inf)
        alike = shifting > np.maximum(own.sum(axis=1) + _CLEARLY_ALIKE, steady)
        scores = []
        for family, story in enumerate(evidence.argmax(axis=0)):
            changed = self._sample.batches.ids[stories[story][1][family]]
            drifts = bool(story) and CONCENTRATIONS[story - 1] > _SLIGHT
            shifts = Shifts(frozenset(changed.tolist()), drifts)
            scores.append(
                FamilyScore(
                    float(steady[family]), float(shifting[family]), shifts, bool(alike[family])
                )
            )
        return scores

    def _some_batches_differ(
        self, counts: Counts, own: Floats, present: Mask
    ) -> tuple[Floats, Mask]:
        """Evidence that some batches have their own table, and the best such set.

        Of the 2^B sets, this sums the nested ones met by taking the worst-fitting batches out of
        the shared table in turn. Each term is exact, so the sum is a lower bound.
        """
        n_batches = present.sum(axis=1)
        # A mechanism that differs everywhere is common, so it gets a third of the prior.
        total = own.sum(axis=1) + np.log(1 / 3)
        best, best_changed = total.copy(), present.copy()
        shared = present.copy()
        stride = -(-counts.n_batches // _MOST_STEPS)
        leave_in_turn = [1] + [stride] * ((counts.n_batches - 3) // stride)
        cells = counts.cells
        pooled = counts.by_configuration(cells)
        evidence = self._evidence(pooled)
        for leaving in leave_in_turn if counts.n_batches > 2 else ():
            without = self._evidence(pooled.take(counts.configuration, axis=1) - cells)
            misfit = own - counts.by_batch(evidence[counts.configuration] - without)
            order = np.argsort(np.where(shared, -misfit.round(8), np.inf), axis=1, kind="stable")
            np.put_along_axis(shared, order[:, :leaving], False, axis=1)
            cells = counts.cells * shared.ravel()[counts.slot]
            pooled = counts.by_configuration(cells)
            evidence = self._evidence(pooled)
            changed = present & ~shared
            value = counts.by_family(evidence) + (own * changed).sum(axis=1) + np.log(2 / 3)
            value += log_prior_of_changed(changed.sum(axis=1), n_batches)
            value[shared.sum(axis=1) < 2] = -np.inf
            total = np.logaddexp(total, value)
            better = value > best
            best[better], best_changed[better] = value[better], changed[better]
        return total, best_changed

    def _batches_scatter(
        self, counts: Counts, own: Floats, present: Mask, concentration: float
    ) -> tuple[Floats, Mask]:
        """Evidence that each batch's table is Dirichlet around a common one, bar a few outliers.

        Each batch is predicted from the ones before it, which keeps this a true probability. A
        batch of n rows tells as much about the common table as n / (1 + (n - 1) / (c + 1))
        independent rows would, for concentration c.
        """
        rows = counts.rows
        worth = counts.cells * ((concentration + 1) / (concentration + rows))
        earlier = np.cumsum(worth, axis=1, dtype=float) - worth
        earlier -= earlier.take(counts.first_entry[counts.configuration], axis=1)
        earlier += PRIOR_COUNT
        known = earlier.sum(axis=0)
        # The Dirichlet whose variance is the scatter's plus that of the common table's posterior.
        weight = known * concentration / (known + concentration + 1)
        place, entry, filled = counts.filled
        prior = earlier.ravel()[place] * (weight / known)[entry]
        evidence = np.bincount(entry, _log_rising(prior, filled), len(rows))
        near = counts.by_batch(evidence - _log_rising(weight, rows))
        rate = 1 / (1 + np.maximum(present.sum(axis=1, keepdims=True), 4))
        near, far = near + np.log1p(-rate), own + np.log(rate)
        total = (np.logaddexp(near, far) * present).sum(axis=1)
        return total, (present & (far > near) if concentration > _SLIGHT else present)

    def _evidence(self, cells: Indices | Floats) -> Floats:
        """The formula above for whole counts, with the states along the first axis."""
        counts = np.asarray(cells, np.intp)
        each = self._looked_up(PRIOR_COUNT).take(counts).sum(axis=0)
        return np.asarray(each - self._looked_up(PRIOR_COUNT * len(cells)).take(counts.sum(0)))

    def _looked_up(self, start: float) -> Floats:
        if start not in self._rising:
            self._rising[start] = gammaln(start + np.arange(self._sample.n_rows + 1))
            self._rising[start] -= gammaln(start)
        return self._rising[start]


def _log_rising(start: Floats, steps: Indices) -> Floats:
    """log G(start + steps) - log G(start), for steps from 1 up. Small batches have 1 or 2."""
    result = np.log(start * np.where(steps == 2, start + 1, 1.0))
    long = np.flatnonzero(steps > 2)
    result[long] = gammaln(start[long] + steps[long]) - gammaln(start[long])
    return np.asarray(result)
